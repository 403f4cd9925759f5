-- The three statements of Zou et al. (VLDB 2010), and the same in other guises.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

\set scale 0.005
\set ECHO none
\i :top/bench/workloads/paper/load.sql
\unset ON_ERROR_STOP
\set ECHO all

CALL verify($$ SELECT path, length FROM map WHERE src = $1 AND dst = $2 AND path LIKE $3 ORDER BY length $$,
            for_n(0, 40, $$ n % 6, n, '%:20:%:5:%' $$) || $$; 1, 1, '%'; 1, 1, ':_::%'; 1, 1, ''; 1, 1, NULL $$,
            ordered => true, in_workers => true);

CALL verify($$ SELECT webpage.*, rootsite.* FROM webpage, rootsite
                WHERE webpage.language = 'en' AND webpage.root_site_id = rootsite.id
                  AND webpage.id IN ($1, $2, $3, $4, $5, $6) $$,
            for_n(0, 40, 'n, n, n * 7, n * 60, -n, NULL'), in_workers => true);
CALL compare($$ SELECT webpage.*, rootsite.* FROM webpage, rootsite
                 WHERE webpage.language = 'en' AND webpage.root_site_id = rootsite.id
                   AND webpage.id = ANY ($1) $$,
             format('%L', ARRAY[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]), in_workers => true);

\set spam 'SELECT count(*) FROM graph WHERE src IN (SELECT dst FROM graph WHERE src = $1) AND dst IN (SELECT dst FROM graph WHERE src = $1)'
\set joined 'SELECT count(*) FROM graph e JOIN graph a ON a.dst = e.src JOIN graph b ON b.dst = e.dst WHERE a.src = $1 AND b.src = $1'
\set exists 'SELECT count(*) FROM graph e WHERE EXISTS (SELECT FROM graph a WHERE a.src = $1 AND a.dst = e.src) AND EXISTS (SELECT FROM graph b WHERE b.src = $1 AND b.dst = e.dst)'
CALL verify(:'spam', for_n(0, 20, 'n * 50'), in_workers => true);
CALL verify(:'joined', for_n(0, 20, 'n * 50'), in_workers => true);
CALL verify(:'exists', for_n(0, 20, 'n * 50'), in_workers => true);

-- Text keys
CREATE TABLE mail AS SELECT 'user' || src AS sender, 'user' || dst AS recipient FROM graph;
CALL verify($$ SELECT count(*) FROM mail
                WHERE sender IN (SELECT recipient FROM mail WHERE sender = $1)
                  AND recipient IN (SELECT recipient FROM mail WHERE sender = $1) $$,
            for_n(0, 10, $$ 'user' || n * 100 $$), in_workers => true);

-- Keys spread over 64 bits, with the columns in the other order
CREATE TABLE phone AS SELECT hashint8extended(dst, 1) AS callee, hashint8extended(src, 1) AS caller FROM graph;
CALL verify($$ SELECT count(*) FROM phone
                WHERE caller IN (SELECT callee FROM phone WHERE caller = $1)
                  AND callee IN (SELECT callee FROM phone WHERE caller = $1) $$,
            for_n(0, 10, 'hashint8extended(n * 100, 1)'), in_workers => true);

-- Duplicates count in a join and not in a semi-join.  Nulls and loops join the graph too.
ALTER TABLE graph DROP CONSTRAINT graph_pkey, ALTER src DROP NOT NULL, ALTER dst DROP NOT NULL;
INSERT INTO graph SELECT * FROM graph WHERE (src + dst) % 3 = 0;
INSERT INTO graph SELECT a, b FROM generate_series(0, 999, 10) n,
                                   LATERAL (VALUES (n, NULL), (NULL, n), (n, n), (NULL, NULL)) v (a, b);
CREATE INDEX ON graph (src);
CALL verify(:'spam', for_n(0, 20, 'n * 50'), in_workers => true);
CALL compare(:'spam', 'NULL; -1');
CALL verify(:'joined', for_n(0, 20, 'n * 50'), in_workers => true);
CALL verify(:'exists', for_n(0, 20, 'n * 50'), in_workers => true);
