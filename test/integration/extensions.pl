# weir beside pgaudit, pglogical, pg_repack, pg_partman, pg_cron, PostGIS, pgvector, hll and tdigest,
# all in one server.  The oracle is the same command with weir.enabled off, or on a heap table.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use ClientTest qw(need output_of);
use WeirTest;

my $shared = output_of('pg_config', '--sharedir');

need(-e "$shared/extension/$_.control", $_) for qw(pgaudit pglogical pg_repack pg_partman pg_cron postgis vector hll tdigest);

my $node = WeirTest->launch(
	'main',
	"shared_preload_libraries = 'weir, pgaudit, pglogical, pg_cron'",
	'wal_level = logical',
	'max_worker_processes = 24',
	'log_statement = none',
	'autovacuum = off',
	'jit = off',
	'cron.use_background_workers = on',
	"pglogical.conflict_resolution = 'error'",    # with which it inserts in batches
	"pgaudit.log = 'all'");

# Once memory has caught up, it must give the stock answer, which must have rows.
sub agrees
{
	my ($sql, $name) = @_;
	my $stock = $node->from_stock($sql);

	die "no rows from $sql" if $stock eq '';
	is($node->sql($sql), $stock, "$name: at once");
	$node->sync;
	is($node->sql("SET weir.require = on; $sql"), $stock, "$name: from memory");
	return;
}

sub is_current
{
	my ($result, $select, $name) = @_;

	$node->sync;
	is($node->digest($result), $node->from_stock("SELECT count(*), sum(hashtextextended(x::text, 0)) FROM ($select) x"), $name);
	return;
}

# What pgaudit logs for the SQL, without its numbering
sub audit_of
{
	my ($settings, $sql) = @_;
	my $messages = $node->error_of(
		"SET pgaudit.log_statement = off; SET pgaudit.log_catalog = off; SET pgaudit.log_level = notice;
		 $settings; SET pgaudit.log_client = on; $sql");

	die $messages if $messages =~ /ERROR/;
	return join "\n", map { s/,\d+,\d+//r } $messages =~ /AUDIT: (.*)/g;
}

my $totals = 'SELECT k, count(*), sum(id) FROM event GROUP BY k';
my $ranks = 'SELECT k, id, rank() OVER (PARTITION BY k ORDER BY id) FROM event';
my $rank = 'SELECT r FROM (SELECT id, rank() OVER (PARTITION BY k ORDER BY id) AS r FROM item) x WHERE id = ';

$node->sql(
	"CREATE EXTENSION pgaudit;
	 CREATE TABLE item (id int PRIMARY KEY, k int, v text);
	 INSERT INTO item SELECT i, i % 10, 'v' || i FROM generate_series(1, 20000) i;
	 CREATE VIEW item_view AS TABLE item;
	 CREATE TABLE event (id int, k int) USING weir_stream;
	 CREATE TABLE totals WITH (weir.continuous) AS $totals;
	 CREATE TABLE ranks WITH (weir.continuous) AS $ranks;
	 SELECT weir.create_consumer('event', 'c');
	 CREATE ROLE auditor; GRANT SELECT (v) ON item TO auditor; GRANT SELECT (k), INSERT, DELETE ON event TO auditor;
	 ANALYZE item");
$node->declare(by_id => 'SELECT v FROM item WHERE id = $1');
$node->declare(by_view => 'SELECT v, k FROM item_view WHERE id = $1');
$node->declare(lagged => 'SELECT lag(v) OVER (ORDER BY id) FROM item WHERE k = $1 AND id < 30');
$node->accelerate(rank => "$rank\$1");

my @audits = (
	"SET pgaudit.log = 'read, write'",
	"SET pgaudit.log = 'read, write'; SET pgaudit.log_relation = on",
	"SET pgaudit.log = 'read, write'; SET pgaudit.log_relation = on; SET pgaudit.log_rows = on",
	"SET pgaudit.log = 'none'; SET pgaudit.role = auditor");

sub pgaudit_sees_all
{
	my $served = "SELECT v FROM item WHERE id = 1;
				  SELECT v, k FROM item_view WHERE id = 1;
				  SELECT lag(v) OVER (ORDER BY id) FROM item WHERE k = 1 AND id < 30;
				  ${rank}11;
				  PREPARE p AS SELECT v FROM item WHERE id = \$1; EXECUTE p(1);
				  SELECT x.v FROM generate_series(1, 3) n, LATERAL (SELECT v FROM item WHERE id = n) x;
				  SELECT k, max(v) FROM item GROUP BY k;
				  SELECT sum(k) FROM event";
	my $fallback = 'BEGIN; UPDATE item SET k = k WHERE id = 1; SELECT v FROM item WHERE id = 1; ROLLBACK';
	my $copy = "COPY event FROM STDIN;\n1\t1\n\\.\n";

	$node->sql('INSERT INTO event SELECT i, i % 3 FROM generate_series(1, 50) i');
	is_current('totals', $totals, 'a continuous query runs');
	is_current('ranks', $ranks, 'and one with a window function');
	for my $audit (@audits)
	{
		for my $sql ($served, $fallback, $copy)
		{
			my $stock = audit_of("$audit; SET weir.enabled = off", $sql);
			my $require = $sql eq $served ? 'on' : 'off';

			die "nothing is audited of $sql" if $stock eq '';
			is(audit_of("$audit; SET weir.require = $require; SET weir.placement = $_", $sql), $stock, "$audit, $_")
			  for qw(fused worker);
		}
	}
	for my $audit (@audits[ 1, 3 ])
	{
		my $select = audit_of($audit, 'TABLE event');

		like($select, qr/READ,SELECT,TABLE,public\.event/, 'a SELECT from a stream is audited');
		is(audit_of($audit, "SELECT * FROM $_"), $select, "and $_ is the same")
		  for 'weir.slice(NULL::event)', q{weir.read(NULL::event, 'c')};
		is(scalar(() = audit_of($audit, q{SELECT * FROM weir.progressive('SELECT max(v) FROM item')}) =~ /public\.item/g),
			1, 'weir.progressive is one read');
		like(audit_of($audit, q{SELECT weir.erase('event', 'id < 0')}),
			qr/WRITE,DELETE,TABLE,public\.event/, 'weir.erase is a DELETE');
	}
	unlike(audit_of($audits[1], q{SELECT * FROM weir.match('SELECT v FROM item WHERE id = 1')}),
		qr/public\.item/, 'weir.match reads nothing');
	return;
}

subtest 'pgaudit, loaded after weir' => \&pgaudit_sees_all;
$node->append_conf('postgresql.conf', "shared_preload_libraries = 'pg_cron, pglogical, pgaudit, weir'");
$node->restart;
subtest 'pgaudit, loaded before weir' => \&pgaudit_sees_all;

subtest pglogical => sub {
	my $dsn = $node->connstr;

	# Recent releases load only the output plugins that are listed.
	if ($node->sql(q{SELECT count(*) FROM pg_settings WHERE name = 'output_plugin_libraries'}))
	{
		$node->append_conf('postgresql.conf', "output_plugin_libraries = 'pglogical_output'");
		$node->reload;
	}
	$node->sql('CREATE DATABASE provider');
	$node->sql("CREATE EXTENSION pglogical; SELECT pglogical.create_node('$_', '$dsn dbname=$_')", $_)
	  for qw(provider postgres);
	$node->sql(
		q{CREATE TABLE item (id int PRIMARY KEY, k int, v text);
		  INSERT INTO item SELECT i, i % 10, 'v' || i FROM generate_series(1, 20000) i;
		  CREATE TABLE event (id int, k int);
		  SELECT pglogical.replication_set_add_table('default', 'item'),
				 pglogical.replication_set_add_table('default_insert_only', 'event')}, 'provider');
	$node->sql("SELECT pglogical.create_subscription('feed', '$dsn dbname=provider', synchronize_data => false)");
	$node->wait_until(q{SELECT status = 'replicating' FROM pglogical.show_subscription_status()});

	my $replicate = sub {
		my ($change, $applied) = @_;

		$node->sync;
		$node->sql($change, 'provider');
		local $ENV{PGOPTIONS} = '-c weir.enabled=off';
		$node->wait_until("SELECT $applied");
	};

	$replicate->('DELETE FROM item WHERE id = 7', 'NOT EXISTS (SELECT FROM item WHERE id = 7)');
	is($node->sql('SELECT v FROM item WHERE id = 7'), '', 'a deleted row is not served');
	agrees("${rank}17", 'a delete');
	$replicate->(
		q{BEGIN; UPDATE item SET v = 'new' WHERE id = 1; DELETE FROM item WHERE id = 2;
		  INSERT INTO item SELECT i, 0, 'w' FROM generate_series(20001, 20100) i; COMMIT},
		'max(id) = 20100 FROM item');
	agrees('SELECT v FROM item WHERE id = 20100; SELECT count(*), min(v) FROM item', 'a batch');
	$replicate->('INSERT INTO event SELECT i, 9 FROM generate_series(1, 100) i', 'count(*) > 0 FROM event WHERE k = 9');
	is($node->sql('SELECT count(*) FROM event WHERE k = 9'), 100, 'a stream keeps a whole batch');
	is_current('totals', $totals, 'and its query follows');
	$node->sql(q{SELECT pglogical.drop_subscription('feed')});
};

subtest pg_repack => sub {
	$node->sql(q{CREATE EXTENSION pg_repack; DELETE FROM item WHERE id % 4 = 0; CREATE UNIQUE INDEX ON totals (k);
				 ALTER TABLE totals ALTER k SET NOT NULL});
	$node->sync;
	for my $table (qw(item totals))
	{
		my $file = "SELECT pg_relation_filenode('$table')";
		my $before = $node->sql($file);

		$node->command_ok([ 'pg_repack', '--dbname=postgres', "--table=$table", '--order-by=k DESC' ], "$table is repacked");
		isnt($node->sql($file), $before, 'into a new file');
	}
	$node->sql(q{UPDATE item SET v = 'repacked' WHERE id = 5; INSERT INTO event VALUES (1, 1), (2, 9)});
	agrees('SELECT v FROM item WHERE id = 5; SELECT count(*), min(v) FROM item', 'the table');
	is_current('totals', $totals, 'the result goes on');
};

subtest pg_partman => sub {
	my $sum = 'SELECT count(*), sum(id) FROM reading WHERE k = ';

	$node->sql(
		q{CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman;
		  CREATE TABLE reading (id int NOT NULL, k int) PARTITION BY RANGE (id);
		  SELECT partman.create_parent('public.reading', 'id', 'native', '1000', p_premake => 1);
		  INSERT INTO reading SELECT i, i % 5 FROM generate_series(1, 1900) i});
	$node->accelerate(readings => "$sum\$1");
	$node->sql('SELECT partman.run_maintenance(); INSERT INTO reading SELECT i, i % 5 FROM generate_series(2000, 4500) i');
	agrees("${sum}1", 'a new partition, and rows in the default one');
	$node->sql(q{CALL partman.partition_data_proc('public.reading', p_wait => 0, p_quiet => true)});
	is($node->sql('SELECT count(*) FROM reading_default'), 0, 'the default partition is emptied');
	agrees("${sum}1", 'rows that moved');
	$node->sql(q{UPDATE partman.part_config SET retention = '2000', retention_keep_table = false;
				 SELECT partman.run_maintenance()});
	cmp_ok($node->sql('SELECT min(id) FROM reading'), '>', 1, 'old partitions are dropped');
	agrees("${sum}1", 'retention');
};

subtest PostGIS => sub {
	my $areas = 'SELECT k, count(*), max(ST_X(spot)) FROM ping WHERE ST_DWithin(spot, ST_Point(0, 0), 50) GROUP BY k';

	$node->sql(
		"SET pgaudit.log = 'none'; CREATE EXTENSION postgis; RESET pgaudit.log;
		 CREATE TABLE place AS SELECT i AS id, i % 10 AS k, ST_Buffer(ST_Point(i % 50, i / 50), 1, 1 + i % 100) AS shape
		   FROM generate_series(1, 2000) i;
		 CREATE TABLE ping (k int, spot geometry) USING weir_stream;
		 CREATE TABLE areas WITH (weir.continuous) AS $areas");
	$node->accelerate(near => 'SELECT id, md5(shape::text) FROM place WHERE k = $1 AND ST_Intersects(shape, $2::geometry) ORDER BY id');
	$node->sql(
		'CREATE INDEX ON place USING gist (shape); ANALYZE place;
		 UPDATE place SET shape = ST_Translate(shape, 1, 1) WHERE id % 3 = 0;
		 INSERT INTO ping SELECT k, ST_Centroid(shape) FROM place; ANALYZE ping');
	agrees(
		q{SELECT id, md5(shape::text) FROM place
		   WHERE k = 1 AND ST_Intersects(shape, 'LINESTRING(0 0, 40 40)'::geometry) ORDER BY id}, 'a statement');
	agrees('SELECT k, max(ST_Area(shape)), ST_Extent(shape) FROM place GROUP BY k ORDER BY k', 'a scan');
	is_current('areas', $areas, 'a continuous query');
};

subtest pgvector => sub {
	my $nearest = 'SELECT id, embedding FROM document WHERE k = $1 ORDER BY embedding <-> $2::vector, id LIMIT 3';
	my $centres = 'SELECT k, sum(embedding) FROM seen GROUP BY k';
	my $indexed = q{SET enable_seqscan = off; SELECT id FROM document ORDER BY embedding <-> '[500, 3, 6]' LIMIT 1};

	$node->sql(
		"CREATE EXTENSION vector;
		 CREATE TABLE document AS SELECT i AS id, i % 10 AS k, ARRAY[i, i % 7, i % 13]::vector(3) AS embedding
		   FROM generate_series(1, 1000) i;
		 CREATE TABLE seen (k int, embedding vector(3)) USING weir_stream;
		 CREATE TABLE centres WITH (weir.continuous) AS $centres");
	$node->accelerate(nearest => $nearest);
	for my $method (qw(ivfflat hnsw))
	{
		$node->sql("CREATE INDEX by_distance ON document USING $method (embedding vector_l2_ops)");
		is($node->sql("$indexed; DROP INDEX by_distance"), 500, "$method indexes an attached table");
	}
	$node->sql(q{UPDATE document SET embedding = '[500, 0, 0]' WHERE id = 1; INSERT INTO seen SELECT k, embedding FROM document});
	agrees($nearest =~ s/\$1/1/r =~ s/\$2/'[500, 0, 0]'/r, 'a statement');
	is_current('centres', $centres, 'a continuous query');
};

subtest 'hll and tdigest' => sub {
	my $visitors = 'SELECT page, hll_add_agg(hll_hash_integer(visitor)) AS seen FROM visit GROUP BY page';
	my $visit = 'INSERT INTO visit SELECT n % 2000, n * 7 % 5003, n % 1000 FROM generate_series(%d, %d) n' =~ s/% /%% /gr;

	$node->sql(
		"CREATE EXTENSION hll; CREATE EXTENSION tdigest;
		 CREATE TABLE visit (page int, visitor int, ms float8) USING weir_stream;
		 CREATE TABLE visitors WITH (weir.continuous, weir.max_memory = '64 MB') AS $visitors;
		 CREATE TABLE median WITH (weir.continuous) AS SELECT tdigest_percentile(ms, 100, 0.5) FROM visit");
	for my $round (0 .. 2)
	{
		$node->sql(sprintf $visit, 20000 * $round + 1, 20000 * ($round + 1));
		is_current('visitors', $visitors, 'the sketches are those of the plain query');
		cmp_ok($node->sql('SELECT abs(tdigest_percentile - 500) FROM median'), '<', 10, 'the median is close');
		$node->terminate($node->pids('runner')) if $round == 0;
	}
	is($node->sql(q{SELECT state_rows FROM weir.queries WHERE name::text IN ('median', 'visitors') ORDER BY 1}),
		"1\n2000", 'they keep a state for each group, and no rows');
};

subtest pg_cron => sub {
	$node->sync;

	# A job for "@reboot" spares the wait for the next minute.
	$node->sql(
		q{CREATE EXTENSION pg_cron; CREATE TABLE archive (LIKE event);
		  SELECT cron.schedule('@reboot', job) FROM unnest(ARRAY[
			$$INSERT INTO event VALUES (1, 77)$$,
			$$UPDATE item SET v = 'cron' WHERE id = 1$$,
			$$INSERT INTO archive SELECT * FROM weir.read(NULL::event, 'c')$$]) job});
	$node->restart;
	$node->wait_until(q{SELECT count(*) >= 3 FROM cron.job_run_details WHERE status IN ('succeeded', 'failed')});
	is($node->sql(q{SELECT return_message FROM cron.job_run_details WHERE status = 'failed'}), '', 'the jobs succeed');
	is($node->sql('SELECT count(*) FROM archive WHERE k = 9'), 101, 'one consumes a stream');
	$node->wait_until('SELECT count(*) = 1 FROM totals WHERE k = 77');
	agrees('SELECT v FROM item WHERE id = 1', 'one writes to a table');
};

is($node->sql(q{SELECT name, error FROM weir.queries WHERE state <> 'running'}), '', 'every query still runs');
unlike(slurp_file($node->logfile), qr/terminated by signal|pgaudit stack/, 'nothing crashed');

done_testing();
