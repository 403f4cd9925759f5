# Materialized views and queries over tables go on after pg_dump and pg_restore, whole or in part,
# and after failover.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'log_statement = none', 'weir.max_workers = 16', 'max_worker_processes = 20');
my $dump = $node->basedir . '/dump';

# The view "by_key" is grouped by a primary key, so a dump makes it only after the data.
$node->sql('CREATE ROLE keeper LOGIN; CREATE DATABASE shop OWNER keeper');
$node->sql(
	q{CREATE EXTENSION weir; SET ROLE keeper; SET client_min_messages = warning;
	  CREATE SCHEMA app; CREATE SCHEMA other; SET search_path = app;
	  CREATE TABLE customer (gone int, id int PRIMARY KEY, region text); ALTER TABLE customer DROP gone;
	  CREATE TABLE sale (id int, customer int, amount numeric) PARTITION BY HASH (id);
	  CREATE TABLE sale_0 PARTITION OF sale FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	  CREATE TABLE sale_1 PARTITION OF sale FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	  CREATE TABLE click (customer int, word text) USING weir_stream;
	  INSERT INTO customer SELECT n, 'r' || n % 3 FROM generate_series(1, 10) n;
	  INSERT INTO sale SELECT n, n % 10, n FROM generate_series(1, 100) n;
	  INSERT INTO click SELECT n % 10, E'a "quoted",\t(word) \\\\' || n FROM generate_series(1, 20) n;
	  CREATE TABLE revenue WITH (weir.continuous) AS
		SELECT region, sum(amount) FROM sale JOIN customer c ON c.id = customer GROUP BY 1;
	  CREATE MATERIALIZED VIEW spent WITH (weir.continuous) AS SELECT customer, sum(amount) FROM sale GROUP BY 1;
	  CREATE UNIQUE INDEX ON spent (customer);
	  CREATE MATERIALIZED VIEW best WITH (weir.continuous) AS SELECT * FROM spent ORDER BY sum DESC, customer LIMIT 3;
	  CREATE MATERIALIZED VIEW by_key WITH (weir.continuous) AS
		SELECT c.id, region, count(*) FROM sale JOIN customer c ON c.id = customer GROUP BY c.id;
	  CREATE MATERIALIZED VIEW clicks WITH (weir.continuous) AS
		SELECT region, count(*), max(word) FROM click JOIN customer ON id = customer GROUP BY 1;
	  CREATE TABLE regions USING weir_stream WITH (weir.continuous) AS SELECT region, count(*) FROM customer GROUP BY 1;
	  CREATE TABLE other.brief (n int) USING weir_stream WITH (weir.retention = '1 ms');
	  CREATE MATERIALIZED VIEW other.history WITH (weir.continuous) AS SELECT 'hush' || n AS word FROM other.brief;
	  INSERT INTO other.brief SELECT generate_series(1, 30000);
	  SELECT weir.sync()}, 'shop');
$node->wait_until('SELECT count(*) = 0 FROM other.brief', 'shop');

my $changes = q{SET search_path = app;
	UPDATE customer SET region = region || 'x' WHERE id % 4 = 0; DELETE FROM sale WHERE id = (SELECT min(id) FROM sale);
	UPDATE sale SET amount = amount * 3 WHERE id % 7 = 0; INSERT INTO click VALUES (4, 'z')};

# The dump has changes that two of the queries have not seen.
$node->sql(qq{SELECT weir.pause('app.revenue'), weir.pause('app.clicks'); $changes; SELECT weir.sync()}, 'shop');

my @judges = map {
	my $rows = $_ eq 'regions' ? 'SELECT region, count FROM app.regions GROUP BY 1, 2 HAVING sum(weir_diff) <> 0' : "TABLE app.$_";

	"SELECT '$_', * FROM (($rows EXCEPT ALL TABLE app.${_}_weir_query) UNION ALL (TABLE app.${_}_weir_query EXCEPT ALL $rows)) t"
} qw(revenue spent best by_key clicks regions);

sub faults
{
	my ($server, $database) = @_;

	$server->sync($database);
	return $server->sql(join(';', q{SELECT name, state, error FROM weir.queries WHERE state <> 'running'}, @judges), $database);
}

sub check
{
	my ($database, $server) = @_;

	$server //= $node;
	$server->sql(q{SELECT weir.resume(name) FROM weir.queries WHERE state = 'paused' AND error IS NULL}, $database);
	is(faults($server, $database), '', "$database: the results are right");
	$server->sql($changes, $database);
	is(faults($server, $database), '', "$database: and follow changes");
	return;
}

sub check_history
{
	my ($database) = @_;

	is($node->sql('INSERT INTO other.brief VALUES (0); REFRESH MATERIALIZED VIEW other.history; SELECT count(DISTINCT word), count(*) FROM other.history',
			$database), '30001|30001', "$database: a view keeps the rows whose input has expired");
	return;
}

sub restore
{
	my ($database, @options) = @_;

	$node->command_ok([ qw(pg_restore --exit-on-error --dbname), $database, @options, $dump ], "$database: restored");
	return;
}

sub in_new_database
{
	my ($database, $work) = @_;

	$node->sql("CREATE DATABASE $database OWNER keeper");
	$work->($database);
	$node->sql("DROP DATABASE $database");
	return;
}

$node->command_ok([ qw(pg_dump --format directory --jobs 2 --username keeper --file), $dump, 'shop' ], 'the owner dumps in parallel');

in_new_database(parallel => sub { restore('parallel', '--jobs=3'); check('parallel'); check_history('parallel') });
in_new_database(
	owned => sub {
		$node->sql('CREATE EXTENSION weir', 'owned');
		restore('owned', qw(--username keeper --no-owner --no-privileges --no-comments));
		check('owned');
		check_history('owned');
	});
in_new_database(
	two_steps => sub {
		restore('two_steps', '--schema-only');
		restore('two_steps', '--data-only');
		$node->wait_until(q{SELECT bool_and(state <> 'restoring') FROM weir.queries}, 'two_steps');
		check('two_steps');
		check_history('two_steps');
	});

# A table that differs from the dump's is read again.
in_new_database(
	edited => sub {
		restore('edited', qw(--section pre-data --section data));
		$node->sql(q{UPDATE app.customer SET region = 'edited' WHERE id < 5; TRUNCATE app.sale_1}, 'edited');
		restore('edited', qw(--section post-data));
		check('edited');
	});

$node->command_ok([ qw(pg_dump --schema app --schema weir --extension weir --file), "$dump.sql", 'shop' ], 'one schema is dumped as SQL');
unlike(slurp_file("$dump.sql"), qr/hush/, "the dump has no rows of another schema's view");
in_new_database(one_schema => sub { $node->sql("BEGIN;\n\\i $dump.sql\nCOMMIT", 'one_schema'); check('one_schema') });

$node->command_ok([ qw(pg_dump --schema-only --file), "$dump.sql", 'shop' ], 'the definitions are dumped');
in_new_database(
	bare => sub {
		$node->sql("\\i $dump.sql", 'bare');
		is( $node->sql(
				q{INSERT INTO app.sale VALUES (1, 1, 5); REFRESH MATERIALIZED VIEW app.spent; TABLE app.spent;
				  UPDATE app.sale SET amount = 6; SELECT weir.sync(); TABLE app.spent}, 'bare'),
			"1|5\n\n1|6", 'REFRESH starts a view that was restored without data');
	});

my $standby = $node->launch_standby('standby');

$node->sql("$changes; BEGIN; DELETE FROM sale WHERE id = 90; PREPARE TRANSACTION 'inherited'", 'shop');
$node->wait_for_catchup($standby);
$node->stop('immediate');
$standby->promote;
check('shop', $standby);
$standby->sql(q{COMMIT PREPARED 'inherited'}, 'shop');
is(faults($standby, 'shop'), '', 'a transaction that was prepared before the failover counts');

done_testing();
