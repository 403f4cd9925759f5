-- Takes the advice, and pastes its first three calls.
SELECT clock_timestamp() AS started \gset
CREATE TABLE advice AS SELECT *, 0::bigint AS bytes_taken FROM weir.advise();
SELECT round(1000 * extract(epoch FROM clock_timestamp() - :'started')) AS ms, count(*) AS statements,
       sum(calls) AS calls
  FROM advice \gset
\echo weir.advise() took :ms ms, for :statements statements with :calls calls
\pset footer off
SELECT rank, left(regexp_replace(query, '\s+', ' ', 'g'), 40) AS query, calls,
       round(100 * share::numeric, 1) AS percent, round(stability::numeric, 2) AS stability,
       coalesce(left(reason, 50), CASE WHEN verified THEN 'verified' ELSE 'guessed' END) AS verdict
  FROM advice WHERE rank <= 8 ORDER BY rank;

\o /dev/null
SELECT unnest(ARRAY[
         format('UPDATE advice SET bytes_taken = -used_bytes FROM weir.arena WHERE rank = %s', rank),
         call, 'SELECT weir.sync()',
         format('UPDATE advice SET bytes_taken = bytes_taken + used_bytes FROM weir.arena WHERE rank = %s', rank)])
  FROM advice WHERE rank <= 3 ORDER BY rank \gexec
