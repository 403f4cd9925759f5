-- A database in which weir is at work, and a table that has nothing to do with it.
CREATE EXTENSION weir;

CREATE TABLE reference (id int PRIMARY KEY, label text);
INSERT INTO reference SELECT n, md5(n::text) FROM generate_series(1, 1000) n;

CREATE TABLE unrelated (id int PRIMARY KEY, label text);
INSERT INTO unrelated TABLE reference;

VACUUM (FREEZE, ANALYZE) reference, unrelated;

SELECT weir.accelerate('lookup', 'SELECT label FROM reference WHERE id = $1');
SELECT weir.sync('1 min');
