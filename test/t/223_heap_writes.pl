# C code can write past the access methods.  A table then gives the stock answer, and a stream an error.
use strict;
use warnings FATAL => 'all';

use Test::More;

use ClientTest qw(compile output_of);
use WeirTest;

# The server's headers may suit only the compiler that built it.
my ($compiler, $headers) = map { scalar output_of($ENV{PG_CONFIG} // 'pg_config', "--$_") } qw(cc includedir-server);
local $ENV{CC} = $compiler;
my $module = compile('heap_writer', qw(-shared -fPIC -D_GNU_SOURCE), "-I$headers");
my $node = WeirTest->launch('main', 'autovacuum = off');

$node->sql(
	qq{CREATE FUNCTION raw_insert(regclass, int, text) RETURNS void LANGUAGE c AS '$module';
	   CREATE FUNCTION raw_delete(regclass, tid) RETURNS void LANGUAGE c AS '$module';
	   CREATE TABLE t AS SELECT i % 100 AS k, i::text AS v FROM generate_series(1, 20000) i;
	   CREATE TABLE s (k int, v text) USING weir_stream;
	   ANALYZE t});
$node->accelerate(by_k => 'SELECT count(*), max(v) FROM t WHERE k = $1');

my $standby = $node->launch_standby('standby');
my $statement = 'SELECT count(*), max(v) FROM t WHERE k = 1';
my $scan = 'SELECT count(*), sum(k) FROM t';
my $reads = "$statement; $scan";
my $insert = q{SELECT FROM raw_insert('t', 1, 'raw');};
my $delete = q{SELECT FROM (SELECT ctid FROM t WHERE k = 1 LIMIT 1) x, raw_delete('t', x.ctid);};
my $usual = q{INSERT INTO t VALUES (1, 'a'), (1, 'b');};

sub table_agrees
{
	my ($change, $name) = @_;
	my $before = $node->from_stock($reads);

	$standby->sync;
	my $at_once = $node->sql("$change; $reads");
	my $stock = $node->from_stock($reads);

	isnt($stock, $before, "$name: changes the answer");
	is($at_once, $stock, "$name: is seen at once");
	$node->sync;
	is($node->from_memory($statement) . "\n" . $node->sql("SET weir.require = on; $scan"),
		$stock, "$name: reaches memory");
	$node->wait_for_catchup($standby);
	is($standby->sql($reads), $stock, "$name: and the standby");
	return;
}

sub stream_refuses
{
	my ($change, $name) = @_;
	my $before = $node->digest('s');

	like($node->error_of($change), qr/ERROR: +stream "s" was written to as if it were a heap/, "$name: is refused");
	is($node->digest('s'), $before, "$name: leaves the stream whole");
	return;
}

my $stray = q{SELECT FROM raw_insert('s', 1, 'raw');};

for my $counts (qw(on off))
{
	my $begin = "SET track_counts = $counts; BEGIN;";

	table_agrees("$begin $insert COMMIT", "track_counts $counts, an insert");
	table_agrees("$begin $usual $delete COMMIT", "track_counts $counts, a delete among usual writes");
	stream_refuses("$begin INSERT INTO s VALUES (1, 'a'); $stray COMMIT", "track_counts $counts, a stream");
	is($node->error_of("$begin INSERT INTO s VALUES (1, 'a'); COMMIT"), '', "track_counts $counts, a usual insert");

	my ($through_weir, $stock) = split /--\n/,
	  $node->sql("$begin $insert $reads; SELECT '--'; SET weir.enabled = off; $reads; ROLLBACK") . "\n";
	is($through_weir, $stock, "track_counts $counts: a transaction sees its own writes");
}
table_agrees("BEGIN; SAVEPOINT a; $usual ROLLBACK TO a; $insert $insert RELEASE a; COMMIT", 'savepoints');
table_agrees("BEGIN; $delete PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'", 'a prepared transaction');

my $rebuilds = 'SELECT builds FROM weir.statements';
my $before = $node->sql($rebuilds);
table_agrees(
	"BEGIN; $usual SAVEPOINT a; $insert DELETE FROM t WHERE k = 2; ROLLBACK TO a; SAVEPOINT b; SAVEPOINT c;
	 UPDATE t SET v = 'z' WHERE k = 1; RELEASE b; DELETE FROM t WHERE k = 3; COMMIT",
	'usual writes');
is($node->sql($rebuilds), $before, 'which are not taken for a bypass');

stream_refuses("BEGIN; INSERT INTO s VALUES (1, 'a'); TRUNCATE s; $stray COMMIT", 'after TRUNCATE');
stream_refuses("BEGIN; SAVEPOINT a; $stray PREPARE TRANSACTION 'p'", 'PREPARE TRANSACTION');

# Heap adds its row to the last page if that has room, as it has after this block.
$node->sql(q{TRUNCATE s; INSERT INTO s SELECT 1, left(string_agg(md5(n::text), ''), 8500) FROM generate_series(1, 300) n});
stream_refuses($stray, 'a page with room');

is( $node->error_of(
		"BEGIN; INSERT INTO s VALUES (1, 'a'); SAVEPOINT a; TRUNCATE s; INSERT INTO s VALUES (2, 'b'); $stray
		 ROLLBACK TO a; SAVEPOINT b; TRUNCATE s; TRUNCATE s; INSERT INTO s VALUES (3, 'c'), (4, 'd'); RELEASE b;
		 SELECT weir.erase('s', 'k = 3');
		 CREATE TABLE converted AS TABLE s; ALTER TABLE converted SET ACCESS METHOD weir_stream;
		 INSERT INTO converted TABLE s; COMMIT"),
	'',
	'rollbacks, truncations, erasures and conversions are not taken for a bypass');
is($node->sql('TABLE converted'), "4|d\n4|d", 'and give the right rows');

done_testing();
