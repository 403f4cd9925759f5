-- A change of access method, together with any other subcommand, gives what a heap table gives or is refused.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql
SET client_min_messages = warning;

CREATE TYPE pair AS (x int, y text);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE referenced (id int PRIMARY KEY);
INSERT INTO referenced SELECT generate_series(1, 40);

-- Rows from before and after columns came and went: some ticked, some pending, and some still in the writer's buffer
CREATE PROCEDURE fill(name text, method text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($sql$
        CREATE TABLE %1$I (gone text, a int, b bigint, t text, n numeric, u uuid, p pair) USING %2$I;
        INSERT INTO %1$I SELECT 'gone', n, nullif(n, 3), 10 * n, n / 4.0, md5(n::text)::uuid, (n, 'y')::pair
          FROM generate_series(1, 20) n;
        ALTER TABLE %1$I DROP gone, ADD c int DEFAULT 7, ADD long text DEFAULT 'short';
        INSERT INTO %1$I (a, t, c, long) SELECT 21, '0', 8, string_agg(md5(n::text), '') FROM generate_series(1, 300) n
    $sql$, name, method);
END $$;

-- The SQLSTATE of a refusal, or else whether the rows are those of a heap table.  It is all undone.
CREATE FUNCTION outcome(source text, target text, change text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    own text = 'from_' || source;
    expected text[];
BEGIN
    INSERT INTO twin (a, t) VALUES (22, '1');
    EXECUTE 'ALTER TABLE twin ' || change;
    expected = rows_of('TABLE twin');
    EXECUTE format('INSERT INTO %I (a, t) VALUES (22, %L)', own, 1);
    BEGIN
        EXECUTE format('ALTER TABLE %I SET ACCESS METHOD %I, %s', own, target, change);
    EXCEPTION WHEN feature_not_supported THEN
        RAISE 'refused';
    END;
    RAISE '%', CASE WHEN rows_of('TABLE ' || own) = expected AND method_of(own) = target THEN 'same' ELSE 'WRONG' END;
EXCEPTION WHEN raise_exception THEN
    RETURN SQLERRM;
END $$;

CALL fill('twin', 'heap');
CALL fill('from_heap', 'heap');
CALL fill('from_weir', 'weir');
CALL fill('from_weir_stream', 'weir_stream');
SELECT weir.sync();

-- The outcomes are for leaving a stream, for entering one, and for staying one.
SELECT change,
       outcome('weir_stream', 'heap', change), outcome('weir_stream', 'weir', change),
       outcome('heap', 'weir_stream', change), outcome('weir', 'weir_stream', change),
       outcome('weir_stream', 'weir_stream', change)
  FROM unnest(ARRAY[
    'ALTER a TYPE numeric', 'ALTER a TYPE bigint USING a + b, DROP b', 'ALTER t TYPE int USING t::int',
    'ALTER c TYPE text', 'ALTER n TYPE float8, ALTER u TYPE text', 'ALTER p TYPE int USING (p).x',
    'ALTER long DROP DEFAULT, ALTER long TYPE int USING length(long)', 'ALTER a TYPE positive', 'ALTER a TYPE oid', 'ALTER t TYPE varchar',
    'ALTER b TYPE text USING t || c || long, DROP t, DROP c', 'DROP a, ADD a text DEFAULT ''new''',
    'ADD d int DEFAULT 5, ALTER a TYPE bigint', 'ADD d serial', 'ADD d int GENERATED ALWAYS AS IDENTITY',
    'ADD d bigint GENERATED ALWAYS AS (a * c) STORED', 'ADD d positive DEFAULT 1',
    'ALTER a TYPE numeric, ADD CHECK (a < 30), ALTER c SET NOT NULL', 'ALTER a TYPE numeric, ADD PRIMARY KEY (a)',
    'ALTER a TYPE bigint, ADD FOREIGN KEY (a) REFERENCES referenced', 'ADD d int DEFAULT 1 REFERENCES referenced',
    'ALTER a TYPE text, SET UNLOGGED', 'ALTER long SET STORAGE external, ALTER c SET DEFAULT 9']) change;
SELECT rows_of('TABLE from_weir_stream') = rows_of('TABLE twin');

-- An attached table that is retyped as it leaves, and comes back, is not served from its old blocks.
CALL accelerate('by_a', 'SELECT t FROM from_weir WHERE a = $1');
ALTER TABLE from_weir SET ACCESS METHOD heap, ALTER t TYPE int USING -t::int;
ALTER TABLE from_weir SET ACCESS METHOD weir, ALTER t TYPE numeric USING t / 4.0;
SELECT weir.sync();
SELECT ask('SELECT t FROM from_weir WHERE a = 1');

-- Through a parent or a type, a stream cannot be rewritten.  With its own change of method it can.
CREATE TABLE parent (id int, v int) PARTITION BY LIST (id);
CREATE TABLE part PARTITION OF parent DEFAULT USING weir_stream;
CREATE TABLE elder (id int, v int) USING weir_stream;
CREATE TABLE heir (own text) INHERITS (elder) USING weir_stream;
CREATE TYPE shape AS (id int, v int);
CREATE TABLE typed OF shape USING weir_stream;
INSERT INTO parent VALUES (1, 10);
INSERT INTO elder VALUES (1, 10);
INSERT INTO heir VALUES (2, 20, '2');
INSERT INTO typed VALUES (1, 10);
SELECT command, split_part(error_of(command), E'\n', 1) FROM unnest(ARRAY[
    'ALTER TABLE parent ALTER v TYPE numeric', 'ALTER TABLE parent ADD d serial',
    'ALTER TABLE elder SET ACCESS METHOD heap, ALTER v TYPE numeric',
    'ALTER TYPE shape ALTER ATTRIBUTE v TYPE numeric CASCADE', 'ALTER TYPE shape ADD ATTRIBUTE d positive CASCADE',
    'ALTER TYPE shape ADD ATTRIBUTE d text CASCADE', 'ALTER TABLE typed SET ACCESS METHOD heap, NOT OF',
    'ALTER TABLE heir SET ACCESS METHOD heap, ALTER own TYPE int USING own::int + v',
    'ALTER TABLE elder SET ACCESS METHOD heap, ALTER v TYPE numeric']) command;
SELECT rows_of('TABLE parent'), rows_of('TABLE elder'), rows_of('TABLE heir'), rows_of('TABLE typed');

-- The event time is retyped on the way out.
CREATE TABLE timed (ts timestamp, v text) USING weir_stream WITH (weir.event_time = ts);
INSERT INTO timed VALUES (at(1), '1');
SELECT weir.sync();
INSERT INTO timed VALUES (at(2), '2');
ALTER TABLE timed SET ACCESS METHOD heap, ALTER ts TYPE text USING ts::time, ALTER v TYPE int USING v::int;
SELECT rows_of('TABLE timed');

-- A change of type that needs no rewrite leaves blocks whose bounds were taken in the old type.
CREATE TABLE signed (n int) USING weir_stream;
INSERT INTO signed VALUES (-1), (1);
SELECT weir.sync();
ALTER TABLE signed ALTER n TYPE oid;
INSERT INTO signed VALUES (4294967295);
SELECT count(*) FROM signed WHERE n > 5::oid;
SELECT count(*) FROM signed WHERE n = 4294967295::oid;
SELECT n, count(*) FROM signed GROUP BY n ORDER BY n;

-- A stream's pages hold no transaction ids, however it was made.  Its directory's do.
CREATE VIEW horizons AS
  SELECT c.relfrozenxid <> 0 AS xid, c.relminmxid::text <> '0' AS multixact, t.relfrozenxid <> 0 AS directory
    FROM pg_class c LEFT JOIN pg_class t ON t.oid = c.reltoastrelid WHERE c.relname = 'converted';
CREATE TABLE converted AS SELECT 1 AS a;
BEGIN;
ALTER TABLE converted SET ACCESS METHOD weir_stream;
ROLLBACK;
TABLE horizons;
ALTER TABLE converted SET ACCESS METHOD weir_stream;
TABLE horizons;
TRUNCATE converted;
TABLE horizons;
SELECT weir.detach('converted');
SELECT xid, multixact FROM horizons;

-- A query's position goes when its stream is detached, so the stream cannot come back under it.
CREATE TABLE followed USING weir_stream AS SELECT 1 AS n;
CREATE TABLE total WITH (weir.continuous) AS SELECT sum(n) FROM followed;
SELECT result('total');
SELECT weir.detach('followed');
CALL while_restoring('total_weir', $$SELECT weir.detach('total_weir_state')$$);
SELECT error_of('ALTER TABLE followed SET ACCESS METHOD weir_stream');
SELECT left(error_of('ALTER TABLE total_weir_state SET ACCESS METHOD weir_stream'), 5);
DROP TABLE total;
ALTER TABLE followed SET ACCESS METHOD weir_stream;
