# What weir_shards carries over, what it refuses, and what it leaves behind when it fails.
use strict;
use warnings FATAL => 'all';

use Test::More;

use ShardTest;

my $node = WeirTest->launch('main', "listen_addresses = '127.0.0.1'", 'enable_partitionwise_aggregate = on');

sub refuses
{
	my ($sql, $code, $message) = @_;

	like($node->error_of("\\set VERBOSITY verbose\n$sql"), qr/ERROR:  $code: .*$message.*\n(.*\n)*HINT:/,
		"refused: $message");
	return;
}

sub on_shards
{
	my ($sql) = @_;

	return join ' ', map { $node->sql($sql, $_) } qw(a b);
}

$node->sql('CREATE EXTENSION weir_shards; CREATE DATABASE a TEMPLATE postgres; CREATE DATABASE b TEMPLATE postgres');
$node->sql(
	join ';', 'CREATE EXTENSION postgres_fdw; CREATE TABLE t (k int, v int); CREATE ROLE app',
	(map { ShardTest::server_commands($_, $node, $_) } qw(a b template1)),
	ShardTest::server_commands('a_again', $node, 'a'), ShardTest::server_commands('itself', $node));

refuses(q{SELECT weir_shards.distribute('t', 'k')}, 55000, 'list of shards is empty');
refuses(q{SELECT weir_shards.use_servers('a', 'none')}, 42704, 'no server "none"');
refuses(q{SELECT weir_shards.use_servers('a', 'a')}, 22023, 'all different');
refuses(q{SELECT weir_shards.use_servers('a', 'a_again')}, 22023, '"a" is given twice');
refuses(q{SELECT weir_shards.use_servers('a', 'itself')}, 22023, '"postgres" is given twice');
refuses(q{SELECT weir_shards.use_servers('a', 'template1')}, 55000, 'lacks the extension');
$node->sql(q{SELECT weir_shards.use_servers('a', 'b')});
like($node->error_of(q{SET ROLE app; SELECT weir_shards.run('SELECT 1')}), qr/permission denied/, 'other roles have no access');

my $distribute = q{SELECT weir_shards.distribute('t', 'k')};
refuses(q{SELECT weir_shards.distribute('t', 'k', 'none')}, 42703, 'one or more columns');
refuses("BEGIN ISOLATION LEVEL REPEATABLE READ; $distribute", 25000, 'READ COMMITTED');
refuses("BEGIN; $_->[0]; $distribute", '0A000', $_->[1])
  for [ 'CREATE VIEW v AS TABLE t', 'view public.v depends' ], [ 'ALTER TABLE t ADD UNIQUE (v)', 'lacks a column' ],
  [ 'CREATE UNIQUE INDEX ON t (v) INCLUDE (k)', 'lacks a column' ],
  [ 'ALTER TABLE t ADD UNIQUE (k), ADD FOREIGN KEY (v) REFERENCES t (k)', 'cannot hold across shards' ],
  [ 'ALTER TABLE t ENABLE ROW LEVEL SECURITY', 'row security' ],
  [ 'ALTER TABLE t ADD g int GENERATED ALWAYS AS (k) STORED', 'is generated' ],
  [ q{ALTER TABLE t SET ACCESS METHOD weir_stream; SELECT weir.create_consumer('t', 'c')}, 'has consumer' ];

$node->sql('CREATE TABLE t ()', 'b');
like($node->error_of($distribute), qr/already exists/, 'an error on the last shard');
is($node->sql(q{SELECT to_regclass('t')}, 'a') . $node->sql(q{SELECT relkind FROM pg_class WHERE relname = 't'}),
	'r', 'leaves the first, and the coordinator, as they were');

my $odd = q{"My ""schema'"."a%s; table"};
my $odd_literal = $odd =~ s/'/''/gr;
$node->sql(
	qq{CREATE SCHEMA "My ""schema'";
	   CREATE TABLE $odd (id bigint GENERATED ALWAYS AS IDENTITY, gone int, "the key" text COLLATE "C" NOT NULL,
	                      n serial, price numeric(6, 2) DEFAULT 5 CHECK (price > 0), PRIMARY KEY ("the key", id));
	   ALTER TABLE $odd DROP gone;
	   CREATE INDEX ON $odd (price);
	   INSERT INTO $odd ("the key") SELECT 'key ' || n FROM generate_series(1, 50) n;
	   GRANT SELECT ("the key"), INSERT ON $odd TO app;
	   ALTER DEFAULT PRIVILEGES GRANT DELETE ON TABLES TO app});
my $rows = $node->digest($odd);
$node->sql("SELECT weir_shards.distribute('$odd_literal', 'the key'); ALTER DEFAULT PRIVILEGES REVOKE DELETE ON TABLES FROM app");
is($node->digest($odd), $rows, 'a table with odd names keeps its rows');
is($node->sql(qq{INSERT INTO $odd ("the key") VALUES ('new') RETURNING *}), '51|new|51|5.00', 'its sequences and defaults');
is( $node->sql(
		"SELECT has_column_privilege('app', t, 'the key', 'SELECT'), has_table_privilege('app', t, 'SELECT'),
		        has_table_privilege('app', t, 'INSERT'), has_table_privilege('app', t, 'DELETE')
		   FROM text('$odd_literal') t"),
	't|f|t|f', 'and just its privileges');
is(on_shards("SELECT count(*) FROM pg_index WHERE indrelid = '$odd_literal'::regclass"), '2 2', 'the shards have its indexes');
like($node->error_of("UPDATE $odd SET price = 0"), qr/violates check constraint/, 'and its constraints');
refuses(qq{UPDATE $odd SET "the key" = 'moved' WHERE id = 1}, '0A000', 'cannot change the distribution key');
is($node->sql(qq{UPDATE $odd SET price = 6, "the key" = "the key" WHERE id = 1 RETURNING price}), '6.00', 'other updates work');
refuses(q{SELECT weir_shards.use_servers('a')}, 55000, 'cannot change while');

$node->sql(q{CREATE TABLE kind (id int, name text); INSERT INTO kind VALUES (1, 'one'), (2, 'two'), (3, NULL)});
refuses(q{SELECT weir_shards.replicate('kind')}, 55000, 'no primary key');
$node->sql(
	q{ALTER TABLE kind ADD PRIMARY KEY (id) DEFERRABLE; SELECT weir_shards.replicate('kind');
	  UPDATE kind SET id = 3 - id WHERE id < 3; DELETE FROM kind WHERE id = 3; INSERT INTO kind VALUES (4, 'four');
	  BEGIN; TRUNCATE kind; ROLLBACK});
my $kinds = q{SELECT string_agg(id || name, ',' ORDER BY id) FROM kind};
is(on_shards($kinds), '1two,2one,4four 1two,2one,4four', 'replicas follow writes');
$node->sql('DELETE FROM kind WHERE id = 4', 'b');
refuses('DELETE FROM kind WHERE id = 4', 40001, 'lacks a row');
$node->sql(q{SELECT weir_shards.replicate('kind')});
is(on_shards($kinds), '1two,2one,4four 1two,2one,4four', 'and can be copied afresh');

$node->sql(
	q{CREATE TABLE pair AS SELECT n % 7 AS x, n % 5 AS y, n % 6 AS kind FROM generate_series(1, 500) n;
	  SELECT weir_shards.distribute('pair', 'x', 'y')});
refuses(q{SELECT weir_shards.create_view('v', 'SELECT * FROM pair, t')}, 55000, 'do not have public.t');
refuses(q{SELECT weir_shards.create_view('v', 'SELECT * FROM kind')}, '0A000', 'no distributed table');
refuses("SELECT weir_shards.$_('v', 'SELECT * FROM pair; DROP TABLE t')", '0A000', 'a single SELECT')
  for qw(create_view accelerate);

# Pruning by a key that a row does not really have would hide the row.
for (
	[ 'SELECT name, y AS b, x AS a FROM pair LEFT JOIN kind ON id = kind', 'HASH (a, b)' ],
	[ 'SELECT x, y, count(*) FROM (SELECT * FROM pair) p GROUP BY 1, 2', 'HASH (x, y)' ],
	[ 'SELECT x, kind AS y FROM pair', '' ],
	[ 'SELECT x + 1 AS x, y FROM pair', '' ],
	[ 'SELECT x, y FROM kind LEFT JOIN pair ON id = kind', '' ],
	[ 'SELECT x, y FROM pair GROUP BY ROLLUP (x, y)', '' ],
	[ 'SELECT p.x, q.y FROM pair p JOIN pair q USING (kind)', '' ],
	[ 'SELECT x, y FROM pair UNION ALL SELECT y, x FROM pair', '' ])
{
	is($node->sql("BEGIN; SELECT FROM weir_shards.create_view('v', '$_->[0]'); SELECT pg_get_partkeydef('v'::regclass)"),
		$_->[1], "the key of $_->[0]");
}

refuses(q{SELECT weir_shards.accelerate('local', 'SELECT * FROM kind WHERE id = $1')}, '0A000', 'reads nothing from');
like($node->error_of(q{SELECT weir_shards.accelerate('slow', 'SELECT * FROM pair JOIN kind ON id = kind WHERE name = $1')}),
	qr/WARNING: .*fetches a whole table/, 'a statement that would fetch a whole table gets a warning');
is($node->sql('SELECT count(*) FROM weir_shards.statements'), 0, 'and no memory');

my $sum = 'SELECT x, y, sum(kind) FROM pair WHERE x = ANY ($1) GROUP BY x, y';
my $sent = 'SELECT DISTINCT name, sql ~ \'GROUP BY\' FROM weir_shards.statements';
$node->sql("SELECT weir_shards.accelerate('sum', '$sum')");
is($node->sql($sent), 'sum|t', 'the shards are given the statement that they will be sent');
$node->sql('SET enable_partitionwise_aggregate = off; SELECT weir_shards.refresh()');
is($node->sql($sent), 'sum|f', 'and the new one when the plan changes');

$node->sql(
	q{CREATE ROLE owner; CREATE SCHEMA own AUTHORIZATION owner; GRANT USAGE ON SCHEMA own TO app;
	  SET ROLE owner;
	  SET client_min_messages = warning;
	  CREATE TABLE own.big (k int); CREATE TABLE own.small (k int PRIMARY KEY); CREATE TABLE own.bait (x int);
	  INSERT INTO own.small VALUES (1);
	  GRANT SELECT ON own.big, own.small TO app;
	  CREATE FUNCTION own.fail() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RAISE 'run as %', current_user; END $$;
	  SELECT weir.accelerate('mine', 'SELECT * FROM own.big WHERE k = $1'),
	         weir.accelerate('sum', 'SELECT * FROM own.big WHERE k = $1'),
	         weir.accelerate('failing', 'SELECT * FROM own.big WHERE k = $1 + own.fail()'),
	         weir.accelerate('borrowed', 'SELECT * FROM own.bait WHERE x = $1');
	  DROP TABLE own.bait;
	  CREATE VIEW own.bait AS SELECT x FROM public.pair});
my $warnings = $node->error_of(q{SELECT weir_shards.distribute('own.big', 'k'), weir_shards.replicate('own.small')});
like($warnings, qr/"failing" is left as it was: run as owner/, 'a declaration is planned as its owner, and stops no other');
like($warnings, qr/"borrowed" is left as it was: must be owner/, 'it cannot reach the tables of others');
is($node->sql(q{SELECT name, owner = 'owner'::regrole FROM weir_shards.declaration ORDER BY name}),
	"mine|t\nslow|f\nsum|f", 'or take the place of their declarations');

my $readable = q{SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class
                  WHERE relnamespace = 'own'::regnamespace AND has_table_privilege('app', oid, 'SELECT')};
is($node->sql($readable), 'big small small_shard0 small_shard1', 'partitions get no grants');
$node->sql(
	q{SET ROLE owner;
	  REVOKE SELECT ON own.big, own.small FROM app;
	  ALTER FOREIGN TABLE own.small_shard0 OPTIONS (SET schema_name 'public', SET table_name 'kind');
	  ALTER FOREIGN TABLE own.small_shard0 RENAME k TO id;
	  RESET ROLE;
	  SELECT weir_shards.replicate('own.small')});
is($node->sql($readable), '', 'replicas get those of their table again when it is copied afresh');
is(on_shards('TABLE own.small'), '1 1', 'and the rows go where they should');
refuses(q{ALTER TABLE own.small RENAME TO other; SELECT weir_shards.replicate('own.other')}, 55000, 'had another name');
$node->sql(q{SELECT weir_shards.decelerate('mine')});

# Since 16, postgres_fdw analyzes a table of over 30,000 rows with TABLESAMPLE.
$node->sql(
	q{CREATE TABLE long USING weir_stream AS SELECT generate_series(1, 70000) AS id;
	  SELECT weir_shards.distribute('long', 'id');
	  ANALYZE long});
is($node->sql(q{SELECT n_distinct FROM pg_stats WHERE tablename = 'long'}), -1, 'a long stream is analyzed');

$node->sql('CREATE DATABASE no_role');
$node->command_ok([ qw(pg_dump --format custom --file), $node->basedir . '/dump', 'postgres' ], 'a coordinator is dumped');
$node->sql('ALTER ROLE owner RENAME TO gone');

# User mappings of the missing role fail.
PostgreSQL::Test::Utils::run_log(
	[ qw(pg_restore --no-owner --no-privileges --dbname), $node->connstr('no_role'), @$_, $node->basedir . '/dump' ])
  for ['--schema-only'], [qw(--data-only --disable-triggers --schema weir_shards)];
$node->sql('ALTER ROLE gone RENAME TO owner');
is( $node->sql('SELECT name, owner FROM weir_shards.declaration ORDER BY name', 'no_role'),
	$node->sql('SELECT name, current_user FROM weir_shards.declaration ORDER BY name'),
	'the declarations of a missing role pass to the one that restores');

$node->sql('CREATE DATABASE restored');
$node->command_ok([ 'sh', '-c', 'pg_dump postgres | psql -qXv ON_ERROR_STOP=1 restored' ], 'a coordinator is dumped and restored');
is($node->digest('pair', 'restored'), $node->digest('pair'), 'and reads the same shards');
$node->sql(q{SELECT weir_shards.decelerate('sum'); INSERT INTO kind VALUES (5, 'five')}, 'restored');
is($node->sql($sent) . on_shards('SELECT name FROM kind WHERE id = 5'), 'five five', 'and commands them');
refuses(q{SELECT weir_shards.decelerate('none')}, 42704, 'does not exist');

done_testing();
