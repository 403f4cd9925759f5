# Queries follow what reaches a table by other ways than SQL: a subscription, C code that calls heap
# directly, and a server that has not preloaded weir.  A fill is exact beside such writers.
use strict;
use warnings FATAL => 'all';

use ClientTest qw(compile output_of);
use Test::More;
use WeirTest;

my ($compiler, $headers) = map { scalar output_of($ENV{PG_CONFIG} // 'pg_config', "--$_") } qw(cc includedir-server);
local $ENV{CC} = $compiler;
my $module = compile('heap_writer', qw(-shared -fPIC -D_GNU_SOURCE), "-I$headers");
my $publisher = PostgreSQL::Test::Cluster->new('publisher');
my $node = WeirTest->launch('subscriber', 'wal_retrieve_retry_interval = 50ms');

$publisher->init(allows_streaming => 'logical');
$publisher->append_conf('postgresql.conf', "logical_decoding_work_mem = 64kB\nmax_prepared_transactions = 2");
$publisher->start;
$publisher->safe_psql(
	'postgres',
	q{CREATE TABLE t (k int PRIMARY KEY, v text);
	  INSERT INTO t SELECT n, n FROM generate_series(1, 1000) n;
	  CREATE PUBLICATION everything FOR TABLE t});
$node->sql(
	qq{CREATE TABLE t (k int PRIMARY KEY, v text) PARTITION BY RANGE (k);
	   CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (500);
	   CREATE TABLE high PARTITION OF t DEFAULT;
	   CREATE TABLE raw (k int, v text);
	   CREATE TABLE s (k int) USING weir_stream;
	   INSERT INTO s VALUES (1), (2);
	   CREATE TABLE of_t WITH (weir.continuous) AS SELECT count(*), sum(k), sum(length(v)) AS length FROM t;
	   CREATE TABLE of_raw WITH (weir.continuous) AS SELECT string_agg(v, ' ' ORDER BY v) FROM raw;
	   CREATE TABLE joined WITH (weir.continuous) AS SELECT string_agg(v, ' ' ORDER BY v) FROM s JOIN raw USING (k);
	   CREATE FUNCTION raw_insert(regclass, int, text) RETURNS void LANGUAGE c AS '$module';
	   CREATE FUNCTION raw_delete(regclass, tid) RETURNS void LANGUAGE c AS '$module';
	   CREATE SUBSCRIPTION feed CONNECTION '${\ $publisher->connstr} dbname=postgres' PUBLICATION everything
	     WITH (streaming, two_phase)});
$node->wait_for_subscription_sync($publisher, 'feed');
$node->wait_until(q{SELECT subtwophasestate = 'e' FROM pg_subscription});

# It does not call weir.sync, since the apply worker must wake the others by itself.
for my $change (
	'SELECT',
	q{UPDATE t SET v = repeat(md5(k::text), 1000) WHERE k = 1},
	'UPDATE t SET k = k + 1000 WHERE k < 10; DELETE FROM t WHERE k = 600',
	'BEGIN; INSERT INTO t SELECT n, n FROM generate_series(2000, 5000) n; SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; COMMIT',
	q{BEGIN; DELETE FROM t WHERE k = 20; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'},
	q{BEGIN; TRUNCATE t; INSERT INTO t VALUES (7, 'seven'); COMMIT})
{
	$publisher->safe_psql('postgres', $change);
	my $expected = $publisher->safe_psql('postgres', 'SELECT count(*), sum(k), sum(length(v)) FROM t');
	ok($node->poll_query_until('postgres', 'TABLE of_t', $expected), "a subscription applies: $change");
}
$node->sql('DROP SUBSCRIPTION feed');
$publisher->stop;

sub results_after
{
	my ($change) = @_;

	$node->sql($change);
	$node->sync;
	return $node->sql('SELECT * FROM of_raw, joined');
}

is(results_after(q{BEGIN; INSERT INTO raw VALUES (1, 'a'); SELECT raw_insert('raw', 2, 'b'), raw_insert('raw', 3, 'c'); COMMIT}),
	'a b c|a b', 'rows that are inserted past the access method count');
is(results_after(q{SELECT raw_delete('raw', ctid) FROM raw WHERE k = 1}), 'b c|b', 'and so do deletions');
is(results_after(q{SET track_counts = off; SELECT raw_insert('raw', 1, 'd')}), 'b c d|b d', 'even without statistics');

# Every commit of this writer is a reset, so no tick ever finds the last one.
$node->sql(q{CREATE TABLE busy (k int, v text); CREATE TABLE of_busy WITH (weir.continuous) AS SELECT count(*) FROM busy});
my $writer = $node->session;
$node->send_to(
	$writer, q{SET synchronous_commit = off;
	  DO $$ BEGIN WHILE (SELECT count(*) = 0 FROM of_busy WHERE count > 1000) LOOP PERFORM raw_insert('busy', 1, 'a'); COMMIT; END LOOP; END $$;});
$node->wait_until('SELECT count > 1000 FROM of_busy');
is($node->result_of($writer), '', 'a result moves on while resets never cease');
$writer->quit;

# With the sealer stopped, the table is ahead of every cut.
$node->sql(
	q{BEGIN;
	  CREATE TABLE ahead AS SELECT n AS k, (n % 2)::text AS v FROM generate_series(1, 2000) n;
	  CREATE TABLE of_ahead WITH (weir.continuous) AS SELECT v, count(*), sum(k) FROM ahead GROUP BY v;
	  SELECT weir.pause('of_ahead');
	  COMMIT;
	  SELECT weir.sync()});
my ($sealer) = $node->pids('sealer');
$node->freeze($sealer);
$node->sql(
	q{DELETE FROM ahead WHERE k <= 700; UPDATE ahead SET v = NULL WHERE k % 3 = 0; INSERT INTO ahead TABLE ahead;
	  SELECT weir.resume('of_ahead')});
$node->wait_until('SELECT EXISTS (TABLE of_ahead)');
is($node->sql('TABLE of_ahead ORDER BY v'), "0|1000|1001000\n1|1000|1000000", 'a fill undoes the changes after its cut');
kill 'CONT', $sealer;
$node->sql(
	q{SET allow_in_place_tablespaces = on; CREATE TABLESPACE elsewhere LOCATION '';
	  ALTER TABLE ahead SET TABLESPACE elsewhere; DELETE FROM ahead WHERE k = 2000; SELECT weir.sync()});
is($node->sql('TABLE of_ahead ORDER BY v'), $node->sql('TABLE of_ahead_weir_query ORDER BY v'),
	'and later steps count them, in any tablespace');

# An old snapshot fills the first pages of the log's directory, whose records have no index entry.
my $log = $node->sql(q{SELECT 'weir.changes_' || 'ahead'::regclass::oid});
my $reader = $node->session;
$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$node->freeze($sealer);
$node->sql(
	qq{SET synchronous_commit = off;
	   DO \$\$ BEGIN FOR n IN 1 .. 1500 LOOP
	     INSERT INTO ahead SELECT n, string_agg(md5(i::text), '') FROM generate_series(1, 50) i; COMMIT;
	   END LOOP; END \$\$;
	   REINDEX TABLE $log; INSERT INTO ahead VALUES (1, '1')});
kill 'CONT', $sealer;
$node->sync;
cmp_ok($node->sql("SELECT pg_relation_size(reltoastrelid) / 8192 FROM pg_class WHERE oid = '$log'::regclass"),
	'>', 256, 'small commits overflow those pages');
is($node->sql('TABLE of_ahead ORDER BY v'), $node->sql('TABLE of_ahead_weir_query ORDER BY v'), 'and each counts once, after REINDEX too');
$reader->quit;
$node->sql(
	q{DROP TABLE of_busy, of_ahead;
	  CREATE MATERIALIZED VIEW live WITH (weir.continuous) AS SELECT count(*) FROM raw;
	  CREATE MATERIALIZED VIEW nightly AS SELECT count(*) FROM raw;
	  CREATE TABLE of_nightly WITH (weir.continuous) AS TABLE nightly});

$node->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
$node->restart;
like($node->error_of($_), qr/cannot change "raw" while weir is not preloaded/, "without weir, a change is refused: $_")
  for q{INSERT INTO raw VALUES (1, 'e')}, 'DELETE FROM raw', 'TRUNCATE raw';
like($node->error_of("REFRESH MATERIALIZED VIEW $_"), qr/"$_" while weir is not preloaded/, "so is a refresh of $_")
  for qw(live nightly);
is($node->error_of('DROP VIEW live_weir_query, of_nightly_weir_query; REFRESH MATERIALIZED VIEW live'), '', 'until the query is ended');
$node->sql(q{SELECT weir.detach('raw'); UPDATE raw SET v = 'e' WHERE k = 1});
$node->append_conf('postgresql.conf', q{shared_preload_libraries = 'weir'});
$node->restart;
$node->sync;
is($node->sql(q{SELECT DISTINCT state, error FROM weir.queries WHERE name <> 'of_t'::regclass}),
	'paused|a table that the continuous query follows was detached from weir', 'once the table is detached, its queries stop');
is(results_after(q{SELECT weir.resume('of_raw'); SELECT weir.resume('joined')}), 'b c e|b e', 'until they are resumed');
is(results_after('DELETE FROM raw WHERE k = 2'), 'c e|e', 'and they follow it again');

done_testing();
