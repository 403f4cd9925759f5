# pg_dump and pg_restore carry a stream's rows in order, its options, offsets, watermark and
# positions.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'log_statement = none');
my $dump = $node->basedir . '/dump';
my @streams = qw(plain expired erased drained empty part);

$node->sql(
	q{CREATE ROLE alice LOGIN;
	  CREATE SCHEMA app AUTHORIZATION alice;
	  SET ROLE alice;
	  SET search_path = app;
	  CREATE TABLE plain (gone int, id serial, "Event Time" timestamptz, note text) USING weir_stream
		WITH (weir.event_time = 'Event Time', weir.lateness = '5 s', weir.retention = '1 day',
			  weir.max_size = '1 GB', weir.max_future = '10 years', weir.idle_timeout = '1 year');
	  ALTER TABLE plain DROP gone;
	  CREATE TABLE expired (id int, noise float DEFAULT random()) USING weir_stream;
	  CREATE TABLE erased (id int) USING weir_stream;
	  CREATE TABLE drained (id int) USING weir_stream;
	  CREATE TABLE empty (id int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts);
	  CREATE TABLE parent (id int) PARTITION BY LIST (id);
	  CREATE TABLE part PARTITION OF parent DEFAULT USING weir_stream WITH (weir.retention = '2 days');

	  INSERT INTO plain ("Event Time", note)
		SELECT timestamptz '2020-01-01' + n * interval '1 s', E'tab\t' || n FROM generate_series(1, 9000) n;
	  INSERT INTO plain ("Event Time") VALUES (now() + '1 year');
	  SELECT weir.advance('plain', now() + '1 year');
	  INSERT INTO expired SELECT generate_series(0, 19999);
	  INSERT INTO erased SELECT generate_series(0, 99);
	  INSERT INTO drained SELECT generate_series(0, 99);
	  INSERT INTO parent SELECT generate_series(9, 0, -1);
	  SELECT weir.create_consumer(s, c)
		FROM unnest('{plain, expired, erased, drained, empty, part}'::regclass[]) s,
			 unnest(ARRAY['start', 'a "b", c=''d'' \', 'end']) c;
	  SELECT weir.sync();
	  SELECT weir.seek(stream, name, CASE name WHEN 'end' THEN next_offset ELSE next_offset * 9 / 10 END)
		FROM weir.consumers JOIN weir.streams USING (stream) WHERE name <> 'start';

	  ALTER TABLE expired SET (weir.max_size = '150 kB');
	  SELECT weir.erase('erased', 'id IN (0, 50, 90, 95, 99)'), weir.advance('empty', '2021-01-01');
	  TRUNCATE drained});
$node->sync;
$node->sql('ALTER TABLE app.expired RESET (weir.max_size)');
is( $node->sql(q{SELECT stream, count(*) FROM weir.consumers WHERE state = 'lost' GROUP BY 1 ORDER BY 1}),
	"app.expired|1\napp.drained|2",
	'some consumers are lost');

my $options = 'SELECT stream, event_time, lateness, idle_timeout, retention, max_size, max_future
				 FROM weir.streams ORDER BY stream::text';

# All that must survive.  Offsets within a stream that has erased rows need not.
sub state_of
{
	my ($database) = @_;
	my $hash = q{count(*), md5(string_agg(r::text, ' '))};

	$node->sync($database);
	return $node->sql(
		join(
			";\n", $options,
			q{SELECT stream, rows, CASE WHEN stream::text <> 'app.erased' THEN first_offset END,
					 next_offset, watermark FROM weir.streams ORDER BY stream::text},
			q{SELECT stream, name, state, CASE WHEN stream::text <> 'app.erased' THEN position END
				FROM weir.consumers ORDER BY stream::text, name},
			(map { "SELECT '$_', $hash FROM app.$_ r" } @streams),
			'BEGIN',
			qq{SELECT format(\$\$SELECT %L, $hash FROM weir.read(NULL::%s, %1\$L) r\$\$, name, stream)
				 FROM weir.consumers WHERE state = 'active' ORDER BY stream::text, name \\gexec
			   ROLLBACK}),
		$database);
}

my $expected = state_of('postgres');

sub check_restored
{
	my ($database) = @_;

	is(state_of($database), $expected, "$database: the same state");
	is( $node->sql(
			q{INSERT INTO app.erased VALUES (100); INSERT INTO app.drained VALUES (100);
			  SELECT * FROM weir.read(NULL::app.erased, 'end');
			  SELECT * FROM weir.read(NULL::app.drained, 'end');
			  SELECT * FROM weir.slice(NULL::app.erased, 100, 101)}, $database),
		"100\n100\n100",
		"$database: new rows follow on");
}

sub via_script
{
	my ($database, $source, @options) = @_;

	$node->sql("CREATE DATABASE $database");
	$node->command_ok([ 'pg_dump', @options, '--file', "$dump.sql", $source ], "$database: dumped");
	$node->sql("\\i $dump.sql", $database);
}

sub restore
{
	my ($database, @options) = @_;

	$node->command_ok([ 'pg_restore', '--exit-on-error', @options, '--dbname', $database, $dump ],
		"$database: restored with @options");
}

via_script('script', 'postgres');
via_script('twice', 'script');
check_restored($_) for qw(script twice);

via_script('inserts', 'postgres', '--rows-per-insert=50');
check_restored('inserts');

$node->command_ok([ qw(pg_dump --format custom --file), $dump, 'postgres' ], 'dump as an archive');
$node->sql("CREATE DATABASE $_") for qw(parallel atomic staged unprivileged);
restore('parallel', '--jobs=4');
check_restored('parallel');
restore('parallel', '--clean', '--if-exists');
check_restored('parallel');
restore('atomic', '--single-transaction');
check_restored('atomic');

restore('staged', '--schema-only');
is($node->sql($options, 'staged'), $node->sql($options), 'the schema alone has the options');
is($node->sql('SELECT count(*) FROM app.plain', 'staged'), 0, 'and no rows');
restore('staged', '--data-only', '--disable-triggers');
check_restored('staged');

via_script('schema_only', 'postgres', '--schema-only');
is( $node->sql(
		q{INSERT INTO app.expired VALUES (1); SELECT id FROM weir.read(NULL::app.expired, 'end')},
		'schema_only'),
	1,
	'a copy of the schema is ready for use');

via_script('one_table', 'postgres', '--schema-only', '--exclude-table=app.erased');
$node->command_ok([ qw(pg_dump --table app.erased --file), "$dump.sql", 'postgres' ], 'dump one stream');
$node->sql("\\i $dump.sql", 'one_table');
is($node->digest(q{weir.read(NULL::app.erased, 'start')}, 'one_table'),
	$node->digest('app.erased'), 'one stream alone keeps its rows and consumers');

note 'a position and the rows that it counts';
$node->sql(
	q{CREATE TABLE counted (id int, extra int) USING weir_stream;
	  INSERT INTO counted VALUES (1, 1), (2, 2), (3, 3);
	  SELECT weir.sync(); SELECT weir.create_consumer('counted', 'c'); SELECT weir.read(NULL::counted, 'c', 2)});
via_script('migrated', 'postgres');
$node->sql('SELECT weir.sync()', 'migrated');
is($node->sql("BEGIN; ALTER TABLE counted $_; SELECT id FROM weir.read(NULL::counted, 'c'); ROLLBACK", 'migrated'),
	3, "a consumer reads on after $_")
  for 'ADD more int DEFAULT 7', 'DROP extra, ADD extra int';
via_script('no_rows', 'postgres', '--exclude-table-data=counted');
like(
	$node->error_of(
		q{INSERT INTO counted SELECT generate_series(4, 9); SELECT weir.read(NULL::counted, 'c')}, 'no_rows'),
	qr/position of consumer "c" does not fit/, 'and does not skip new rows in place of missing ones');
$node->sql('DROP TABLE counted');

$node->sql('CREATE EXTENSION weir; GRANT CREATE ON DATABASE unprivileged TO alice', 'unprivileged');
$node->command_ok(
	[ qw(pg_dump --role alice --format custom --file), $dump, 'postgres' ],
	'the owner dumps');

restore('unprivileged', '--role=alice', '--jobs=2', '--no-owner', '--no-comments');
check_restored('unprivileged');

note 'rows that have no offsets yet when the dump begins';
my $holder = $node->session;
my $snapshot = $holder->query_safe(
	q{CREATE TABLE app.busy USING weir_stream AS SELECT generate_series(1, 3) AS id;
	  DO $$ BEGIN PERFORM weir.create_consumer('app.busy', 'c'); END $$;
	  DO $$ BEGIN PERFORM weir.read(NULL::app.busy, 'c'); END $$;
	  INSERT INTO app.busy VALUES (4), (5);
	  BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()});

$node->sql(q{INSERT INTO app.busy VALUES (-1); SELECT weir.read(NULL::app.busy, 'c')});
$node->command_ok([ qw(pg_dump --format directory --jobs 2 --snapshot), $snapshot, '--file', $dump .= '.d', 'postgres' ],
	'dump while the stream moves on');
$holder->quit;
$node->sql('CREATE DATABASE busy');
restore('busy', '--jobs=2');
is( $node->sql(
		q{INSERT INTO app.busy VALUES (6);
		  SELECT array_agg(id) FROM weir.read(NULL::app.busy, 'c'); SELECT count(*) FROM app.busy},
		'busy'),
	"{4,5,6}\n6",
	'rows and positions are those of one moment');

done_testing();
