-- A small table, the same at every scale, so that nearly all the time goes before execution.
CREATE TABLE setting (owner int, kind int, a int, b int, c int, d int, e int, f int, value text,
                      PRIMARY KEY (owner, kind));
INSERT INTO setting
SELECT i / 4, i % 4, i, i, i, i, i, i, md5(i::text) FROM generate_series(0, 3999) i;
VACUUM (FREEZE, ANALYZE) setting;
