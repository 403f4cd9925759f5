-- Cursors, and the other ways to consume a statement's rows.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE TABLE t AS SELECT n AS id, 'v' || n AS v FROM generate_series(1, 5000) n;
CALL accelerate('q', 'SELECT id, v FROM t WHERE id > $1 ORDER BY id');
SET weir.require = on;

BEGIN;
DECLARE scrolling SCROLL CURSOR FOR SELECT id, v FROM t WHERE id > 0 ORDER BY id;
FETCH 3 FROM scrolling;
FETCH PRIOR FROM scrolling;
FETCH LAST FROM scrolling;
FETCH ABSOLUTE 2000 FROM scrolling;
FETCH FIRST FROM scrolling;
COMMIT;

-- Stock PostgreSQL lets this plan run backward without SCROLL.
BEGIN;
DECLARE implicit CURSOR FOR SELECT id, v FROM t WHERE id > 0 ORDER BY id;
FETCH 3 FROM implicit;
FETCH PRIOR FROM implicit;
COMMIT;

-- Open cursors share nothing, and keep their rows through later writes.
BEGIN;
SET LOCAL weir.placement = worker;
DECLARE a NO SCROLL CURSOR FOR SELECT id, v FROM t WHERE id > 10 ORDER BY id;
DECLARE b NO SCROLL CURSOR FOR SELECT id, v FROM t WHERE id > 20 ORDER BY id;
DECLARE held CURSOR WITH HOLD FOR SELECT id, v FROM t WHERE id > 4997 ORDER BY id;
FETCH a;
FETCH b;
FETCH held;
UPDATE t SET v = 'changed';
MOVE 3000 IN a;
FETCH a;
FETCH b;
COMMIT;
SELECT weir.sync();
FETCH ALL FROM held;
CLOSE held;

-- A cursor survives the rollback of a savepoint in which it was first read.
BEGIN;
DECLARE c CURSOR FOR SELECT id, v FROM t WHERE id > 0 ORDER BY id;
SAVEPOINT s;
FETCH c;
ROLLBACK TO s;
MOVE 3000 IN c;
FETCH c;
COMMIT;

COPY (SELECT id, v FROM t WHERE id > 4998 ORDER BY id) TO stdout;
CREATE TABLE copied AS SELECT id, v FROM t WHERE id > 4998 ORDER BY id;
SELECT * FROM copied;
CREATE FUNCTION first_after(bound int) RETURNS int LANGUAGE plpgsql STABLE AS $$
DECLARE
    r record;
BEGIN
    FOR r IN SELECT id, v FROM t WHERE id > bound ORDER BY id LOOP
        RETURN r.id;
    END LOOP;
END $$;
SELECT sum(first_after(n)) FROM generate_series(1, 10) n;
SELECT hits, fallbacks FROM weir.statements;

-- WHERE CURRENT OF needs a scan of the table itself.
RESET weir.require;
CALL accelerate('unsorted', 'SELECT v FROM t WHERE id = $1');
BEGIN;
DECLARE c CURSOR FOR SELECT v FROM t WHERE id = 1;
FETCH c;
UPDATE t SET v = 'current' WHERE CURRENT OF c RETURNING id, v;
COMMIT;
