-- A stream takes the constraints, triggers and changes of shape that a heap table takes.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/streams.sql

CALL make_twins($$id int GENERATED ALWAYS AS IDENTITY, k int NOT NULL CHECK (k > 0),
                  note varchar(5) DEFAULT 'none', twice int GENERATED ALWAYS AS (k * 2) STORED$$);
SELECT same('INSERT INTO @ (k) VALUES (1), (2) RETURNING *');
SELECT same($$INSERT INTO @ (k, note) VALUES (3, NULL) ON CONFLICT DO NOTHING RETURNING @, tableoid = '@'::regclass$$);
SELECT same('WITH added AS (INSERT INTO @ (k) VALUES (4) RETURNING k) SELECT sum(k), (TABLE added) FROM @');
SELECT same_error('INSERT INTO @ (k) VALUES (5), (NULL)'), same_error('INSERT INTO @ (k) VALUES (5), (0)'),
       same_error($$INSERT INTO @ (k, note) VALUES (5, 'too long')$$),
       same_error('INSERT INTO @ (k) SELECT 20000 - n FROM generate_series(1, 20000) n');
CALL on_both('MERGE INTO @ t USING (VALUES (4), (5)) v (k) ON t.k = v.k WHEN NOT MATCHED THEN INSERT (k) VALUES (v.k)');
SELECT same('SELECT k, note, twice FROM @');

-- New constraints are checked against the rows, those of the same transaction too.
SELECT same_error('ALTER TABLE @ ADD CHECK (k < 5)'), same_error('ALTER TABLE @ ALTER note SET NOT NULL'),
       same_error('INSERT INTO @ (k) VALUES (9); ALTER TABLE @ ADD CHECK (k < 9)'),
       same_error('ALTER TABLE @ ADD required int NOT NULL'), same_error('ALTER TABLE @ ADD CHECK (k < 9)');

-- A column added later reads as its first default in old rows, and a NULL stays a NULL.
CALL make_twins('id int, gone text');
CALL on_both($$INSERT INTO @ SELECT n, 'v' || n FROM generate_series(1, 10000) n$$);
CALL on_both($$INSERT INTO @ VALUES (-1, 'small')$$);
CALL on_both($$ALTER TABLE @ ADD seven int DEFAULT 7, ADD word text DEFAULT 'old', ADD nothing date$$);
CALL on_both($$ALTER TABLE @ ALTER seven SET DEFAULT 8, ALTER word DROP DEFAULT, DROP gone$$);
CALL on_both('INSERT INTO @ (id) VALUES (-2); INSERT INTO @ (id, seven) VALUES (-3, NULL)');
SELECT same('SELECT seven, word, nothing, count(*) FROM @ GROUP BY 1, 2, 3');
SELECT same('SELECT count(*) FROM @ WHERE ' || c)
  FROM unnest('{seven = 7, seven > 7, seven IS NULL, nothing IS NULL, nothing IS NOT NULL}'::text[]) c;
CALL tick();
SELECT same('SELECT * FROM @ WHERE id < 2');
SELECT weir.create_consumer('s', 'c');
SELECT * FROM weir.read(NULL::s, 'c') WHERE id < 2;

-- The same name with another type, within the transaction that wrote both
BEGIN;
CALL on_both('INSERT INTO @ (id) VALUES (-4); ALTER TABLE @ DROP seven; ALTER TABLE @ ADD seven text');
CALL on_both($$INSERT INTO @ (id, seven) VALUES (-5, 'seven'); ALTER TABLE @ RENAME id TO key$$);
COMMIT;
SELECT same('SELECT * FROM @ WHERE key < -2');

-- A dropped column's type may go too, and a type may change where no rewrite is needed.
CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE TYPE pair AS (a int, b text);
CALL on_both($$ALTER TABLE @ ADD mood mood, ADD pair pair, ADD code varchar(2);
               INSERT INTO @ (key, mood, pair, code) VALUES (-6, 'sad', (1, 'one'), 'ab')$$);
SET client_min_messages = warning;
DROP TYPE mood CASCADE;
RESET client_min_messages;
ALTER TYPE pair ADD ATTRIBUTE c int;
CALL on_both('ALTER TABLE @ ALTER code TYPE text; INSERT INTO @ (key) VALUES (-7)');
CALL tick();
SELECT same('SELECT * FROM @ WHERE key < -5'), same_rows();

-- Triggers
CALL make_twins('id int');
CREATE FUNCTION before_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.id < 0 THEN RETURN NULL; END IF;
    EXECUTE format('SELECT $1 + count(*) FROM %I', TG_TABLE_NAME) INTO NEW.id USING NEW.id;
    RETURN NEW;
END $$;
CREATE FUNCTION after_statement() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% gained %, and holds %', TG_TABLE_NAME, (SELECT array_agg(id) FROM added),
        rows_of('SELECT count(*) FROM ' || TG_TABLE_NAME);
    RETURN NULL;
END $$;
CALL on_both('CREATE TRIGGER b BEFORE INSERT ON @ FOR EACH ROW EXECUTE FUNCTION before_row();
              CREATE TRIGGER a AFTER INSERT ON @ REFERENCING NEW TABLE AS added EXECUTE FUNCTION after_statement()');
CALL on_both('INSERT INTO @ VALUES (10), (-1), (20), (30)');
COPY s FROM stdin;
40
-1
50
\.

-- Partitions, made before and after a DROP COLUMN, beside a heap partition
CREATE TABLE parent (gone int, k int, v int) PARTITION BY LIST (k);
CREATE TABLE early PARTITION OF parent FOR VALUES IN (1) USING weir_stream;
ALTER TABLE parent DROP gone;
CREATE TABLE late PARTITION OF parent FOR VALUES IN (2) USING weir_stream;
CREATE TABLE plain PARTITION OF parent FOR VALUES IN (3);
INSERT INTO parent VALUES (1, 10), (2, 20), (3, 30) RETURNING tableoid::regclass, *;
COPY parent FROM stdin (FORMAT csv);
1,11
2,21
3,31
1,12
\.
UPDATE parent SET k = 2 WHERE k = 3 AND v = 31;
SELECT tableoid::regclass, * FROM parent ORDER BY v;
SELECT state_of('INSERT INTO early VALUES (2, 0)'), state_of('DELETE FROM parent');
ALTER TABLE parent DETACH PARTITION late;
SELECT state_of('ALTER TABLE parent ATTACH PARTITION late FOR VALUES IN (4)');
ALTER TABLE parent ATTACH PARTITION late DEFAULT;
TRUNCATE parent;
SELECT count(*) FROM parent;

-- Other ways to make one
CREATE TABLE made USING weir_stream WITH (weir.retention = '1 day') AS SELECT generate_series(1, 10000) AS id;
CREATE TABLE empty USING weir_stream AS TABLE made WITH NO DATA;
SET default_table_access_method = weir_stream;
CREATE TABLE by_default (LIKE made) WITH (weir.max_size = '1 GB');
RESET default_table_access_method;
CREATE TABLE child (extra text) INHERITS (made) USING weir_stream;
CREATE VIEW positive AS SELECT * FROM by_default WHERE id > 0 WITH CHECK OPTION;
INSERT INTO positive VALUES (1);
SELECT state_of('INSERT INTO positive VALUES (0)');
INSERT INTO child VALUES (10001, 'x');
SELECT runs('TABLE made'), runs('TABLE ONLY made'), runs('TABLE empty'), runs('TABLE by_default');
CALL tick();
SELECT stream, rows, retention, max_size FROM weir.streams
 WHERE stream::text IN ('made', 'empty', 'by_default', 'child') ORDER BY stream::text;
COPY child TO stdout;

-- Maintenance
ANALYZE made;
SELECT reltuples FROM pg_class WHERE oid = 'made'::regclass;
SELECT n_distinct, null_frac, correlation FROM pg_stats WHERE tablename = 'made' AND NOT inherited;
VACUUM made;
VACUUM (FREEZE, ANALYZE) made;
REINDEX TABLE made;
SELECT weir.create_consumer('made', 'c'), next_ids('made', 'c', 10);
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE regress_weir_space LOCATION '';
BEGIN;
INSERT INTO made SELECT generate_series(10001, 15000);
ALTER TABLE made SET TABLESPACE regress_weir_space;
INSERT INTO made SELECT generate_series(15001, 20000);
COMMIT;
BEGIN;
ALTER TABLE made SET TABLESPACE pg_default;
INSERT INTO made SELECT generate_series(1, 5000);
ROLLBACK;
SELECT runs('TABLE ONLY made'), next_ids('made', 'c');
ALTER TABLE made SET TABLESPACE pg_default;
DROP TABLESPACE regress_weir_space;
CREATE SCHEMA elsewhere;
ALTER TABLE made SET SCHEMA elsewhere;
ALTER TABLE elsewhere.made RENAME TO moved;
INSERT INTO elsewhere.moved VALUES (20001);
SELECT next_ids('elsewhere.moved', 'c');
SET client_min_messages = warning;
DROP SCHEMA elsewhere CASCADE;
SELECT stream FROM weir.consumers;
