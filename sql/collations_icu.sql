-- Text is compared and sorted by its collation, not by its bytes.
SELECT NOT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu') AS lacks_icu \gset
\if :lacks_icu
\echo skipped: this PostgreSQL has no ICU
\quit
\endif
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

SET client_min_messages = warning;
CREATE COLLATION folded (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
RESET client_min_messages;
CREATE TABLE city (id int, name text COLLATE folded, plain text, sorted text COLLATE "und-x-icu");
INSERT INTO city SELECT n, v, v, v FROM unnest('{Oslo, OSLO, bergen, Zürich, Århus}'::text[]) WITH ORDINALITY u (v, n);

CALL verify('SELECT name FROM city WHERE name = $1', $$ 'oslo'; 'BERGEN'; 'Rome' $$);
SELECT ask($$ SELECT name FROM city WHERE name = 'oslo' $$);
CALL verify('SELECT name FROM city WHERE name = ANY ($1)', $$ '{oslo, OsLo}' $$);
CALL verify('SELECT count(*) FROM city WHERE id > $1 GROUP BY name', '0');
CALL verify('SELECT b.id FROM city a JOIN city b USING (name) WHERE a.id = $1', '1; 3');

-- The collation is the comparison's, which need not be the column's.
CALL verify('SELECT id FROM city WHERE plain = $1 COLLATE folded', $$ 'oslo' $$);
CALL verify('SELECT id FROM city WHERE name COLLATE "C" = $1', $$ 'oslo'; 'Oslo' $$);
SELECT ask($$ SELECT id FROM city WHERE name = 'Oslo' $$);

CALL verify('SELECT sorted FROM city WHERE sorted > $1 ORDER BY sorted', $$ 'a'; 'C' $$, ordered => true);
CALL verify('SELECT min(sorted), max(sorted), min(plain), max(plain) FROM city WHERE id > $1', '0');
CALL verify('SELECT id FROM city WHERE sorted LIKE $1', $$ 'Z_rich'; '_rhus'; '%\%' $$);
