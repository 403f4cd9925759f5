-- The collations that every PostgreSQL has.  Those that differ from the order of bytes are in
-- collations_icu.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE TABLE city (id int, plain text, named text COLLATE "POSIX");
INSERT INTO city SELECT n, v, v FROM unnest('{Oslo, OSLO, bergen, Zürich, Århus}'::text[]) WITH ORDINALITY u (v, n);

-- The collation is the comparison's, which need not be the column's.
CALL verify('SELECT id FROM city WHERE named COLLATE "C" = $1', $$ 'oslo'; 'Oslo' $$);
SELECT ask($$ SELECT id FROM city WHERE named COLLATE "C" = 'Oslo' $$);
CALL verify('SELECT b.id FROM city a JOIN city b ON b.named = a.plain WHERE a.id = $1', '1; 5');

CALL verify('SELECT plain FROM city WHERE plain > $1 ORDER BY plain', $$ 'a'; 'C' $$, ordered => true);
CALL verify('SELECT named FROM city WHERE named > $1 ORDER BY named', $$ 'a'; 'C' $$, ordered => true);
CALL verify('SELECT min(named), max(named), min(plain), max(plain) FROM city WHERE id > $1', '0');
CALL verify('SELECT id FROM city WHERE named LIKE $1', $$ 'Z_rich'; '_rhus'; '%\%' $$);
