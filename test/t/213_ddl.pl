# After any DDL, statements are served again by themselves, and later writes still reach them.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../stress";

use Stress::Watch;
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'allow_in_place_tablespaces = on');

$node->sql(
	q{CREATE TABLESPACE space LOCATION '';
	  CREATE TABLE t (id int PRIMARY KEY, k int, v int, spare text);
	  INSERT INTO t SELECT n, n % 500, n FROM generate_series(1, 5000) n;
	  CREATE TABLE p (k int, v int) PARTITION BY LIST (k);
	  CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
	  CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
	  INSERT INTO p SELECT n % 2 + 1, n FROM generate_series(1, 2000) n;
	  CREATE ROLE keeper SUPERUSER});

my $watch = Stress::Watch->new(
	$node,
	plain => [ 'SELECT id, v FROM t WHERE k = $1', 1, 2 ],
	totals => [ 'SELECT count(*), sum(v) FROM t WHERE k = $1', 1, 2 ],
	parts => [ 'SELECT count(*), sum(v) FROM p WHERE k = $1', 1 .. 4 ]);

# Many of these move rows, so that a write applied by an old TID would go astray.
for my $ddl (
	'VACUUM FULL t',
	'CLUSTER t USING t_pkey',
	'VACUUM (FREEZE, ANALYZE) t',
	'CREATE INDEX CONCURRENTLY t_k ON t (k); REINDEX TABLE CONCURRENTLY t',
	'DROP INDEX CONCURRENTLY t_k',
	'ALTER TABLE t ADD added int DEFAULT 7',
	'ALTER TABLE t ADD rewritten float8 DEFAULT random()',
	'ALTER TABLE t ADD generated int GENERATED ALWAYS AS (v + 1) STORED',
	'ALTER TABLE t DROP spare, DROP generated',
	'ALTER TABLE t RENAME added TO renamed',
	'ALTER TABLE t ALTER k SET NOT NULL, ADD CHECK (k >= 0), ADD FOREIGN KEY (id) REFERENCES t',
	'ALTER TABLE t DROP CONSTRAINT t_id_fkey, ALTER k DROP NOT NULL, ALTER v SET DEFAULT 1',
	'ALTER TABLE t SET (fillfactor = 50), ALTER k SET STATISTICS 10, REPLICA IDENTITY FULL',
	'ALTER TABLE t SET UNLOGGED',
	'ALTER TABLE t SET LOGGED',
	'ALTER TABLE t SET TABLESPACE space',
	'ALTER TABLE t OWNER TO keeper; GRANT SELECT ON t TO PUBLIC',
	'ALTER TABLE t SET ACCESS METHOD heap; ALTER TABLE t SET ACCESS METHOD weir',
	q{SELECT weir.detach('t'); DELETE FROM t WHERE id = 2; SELECT weir.attach('t')},
	'ALTER TABLE t RENAME TO away; DELETE FROM away WHERE id = 502; ALTER TABLE away RENAME TO t',
	'CREATE SCHEMA s; ALTER TABLE t SET SCHEMA s; ALTER TABLE s.t SET SCHEMA public',
	'BEGIN; TRUNCATE t; ALTER TABLE t DROP v; ROLLBACK')
{
	$watch->served($ddl);
	$watch->patched('UPDATE t SET v = v + 1 WHERE id = 1001', qw(plain totals));
}

$watch->served('ALTER TABLE t ALTER v TYPE numeric USING v / 4.0', qw(plain totals));
$watch->served('ALTER TABLE t ALTER k TYPE bigint USING k + 1', qw(plain totals));
$watch->served('ALTER TABLE t RENAME v TO old; ALTER TABLE t RENAME renamed TO v',
	qw(plain totals));
$watch->served('ALTER TABLE t DROP v, ADD v int DEFAULT 3', qw(plain totals));
$watch->served(
	'CREATE TABLE child () INHERITS (t) USING weir; INSERT INTO child (id, k) VALUES (0, 1)',
	qw(plain totals));
$watch->served('ALTER TABLE child NO INHERIT t', qw(plain totals));
$watch->served('BEGIN; TRUNCATE t; INSERT INTO t (id, k) VALUES (1, 1); COMMIT', qw(plain totals));

note 'a heap table takes the name of an attached one';
for my $retire ('ALTER TABLE t RENAME TO retired', 'DROP TABLE t')
{
	my $offset = length $retire;

	$node->sql("CREATE TABLE next AS
				SELECT n AS id, n % 500 AS k, n + $offset AS v FROM generate_series(1, 5000) n");
	like($node->error_of("BEGIN; $retire; ALTER TABLE next RENAME TO t; COMMIT"),
		qr/NOTICE: .*attach/, "after $retire, it is attached");
	$watch->agrees('the swap', qw(plain totals));
	$watch->patched('DELETE FROM t WHERE id = 1', qw(plain totals));
}
is($node->error_of('CREATE TABLE other (); ALTER TABLE other RENAME TO unrelated'),
	'', 'another rename says nothing');
is($node->sql(q{SELECT count(*) FROM weir.tables WHERE relation = 'unrelated'::regclass}),
	0, 'and attaches nothing');

note 'partitions';
like($node->error_of('CREATE TABLE p3 PARTITION OF p FOR VALUES IN (3)'),
	qr/NOTICE: .*attach/, 'a new partition is attached');
$watch->served('INSERT INTO p VALUES (3, 3)', 'parts');
$node->sql('CREATE TABLE p4 (v int, k int); INSERT INTO p4 VALUES (44, 4)');
like($node->error_of('ALTER TABLE p ATTACH PARTITION p4 FOR VALUES IN (4)'),
	qr/NOTICE: .*attach/, 'as is a table that becomes one');
$watch->agrees('ATTACH PARTITION', 'parts');
$watch->served('UPDATE p SET k = 4 WHERE v = 1', 'parts');
$watch->served('ALTER TABLE p DETACH PARTITION p1', 'parts');
$watch->served('DELETE FROM p1 WHERE v < 100; ALTER TABLE p ATTACH PARTITION p1 DEFAULT', 'parts');
$watch->served('DROP TABLE p1', 'parts');
$watch->served('ALTER TABLE p DETACH PARTITION p2 CONCURRENTLY', 'parts');
$watch->served('TRUNCATE p3', 'parts');
$watch->served('VACUUM FULL p; DELETE FROM p WHERE v = 44', 'parts');

done_testing();
