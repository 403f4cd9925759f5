-- A list of integers that is tested for each row, and not probed, gives stock's true, false or null.
\pset format unaligned
\pset tuples_only on
CREATE TABLE listed USING weir AS
  SELECT 1 AS k, v::int8 AS wide, v::int2 AS narrow
    FROM unnest('{NULL, -32768, -1, 0, 1, 2, 32767}'::int[] || ARRAY(SELECT generate_series(3, 700))) v
  UNION ALL VALUES (1, -9223372036854775808, NULL::int2), (1, 4294967295, 5::int2);
CREATE TABLE list (elements int8[]);
INSERT INTO list VALUES (NULL), ('{}'), ('{NULL}'), ('{0}'), ('{1}'), ('{1, NULL, 1}'), ('{-1, 65535, 4294967296}'),
  ('{{2, 3}, {-32768, -9223372036854775808}}'), (ARRAY(SELECT generate_series(-9000, 9000, 3)));

SELECT $$SELECT string_agg(concat(wide = ANY ($2), '/', wide <> ALL ($2), '/', narrow = ANY ($2), '/',
                                  wide = ANY ('{-1, 0, 7}'::int2[]), '/', wide <> ANY ($2), '/', wide = ALL ($2)),
                           ' ' ORDER BY wide)
           FROM listed WHERE k = $1$$ AS sql \gset
SELECT weir.accelerate('listed', :'sql', '{int, int8[]}');
SELECT weir.sync();
CREATE FUNCTION tested(sql text, elements int8[], enabled boolean) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  answer text;
BEGIN
  PERFORM set_config('weir.enabled', enabled::text, true);
  EXECUTE sql INTO answer USING 1, elements;
  RETURN answer;
END $$;
SELECT count(*), bool_and(tested(:'sql', elements, false) = tested(:'sql', elements, true)) FROM list;
SELECT hits, fallbacks FROM weir.statements WHERE name = 'listed';

SELECT weir.decelerate('listed');
DROP TABLE listed, list;
DROP FUNCTION tested;
