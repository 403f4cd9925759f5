# A standby runs the primary's simulations.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use WeirTest;

my $primary = WeirTest->launch('primary', 'weir.tuning_interval = 0', 'weir.tuning_budget = 2s');
my $sales = 'SELECT count(*) FROM orders o JOIN customers c ON c.id = o.customer WHERE product = $1 AND region = $2 AND customer <> $2';

$primary->sql(q{
	CREATE ROLE alice;
	GRANT CREATE ON SCHEMA public TO alice;
	SET ROLE alice;
	CREATE TABLE s (gone int, v int, note text, tags text[], ts timestamptz) USING weir_stream WITH (weir.event_time = ts);
	ALTER TABLE s DROP gone;
	CREATE FUNCTION is_wanted(text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
	BEGIN
		ASSERT current_user = 'alice';
		RETURN md5($1) < '01';
	END $$;
	CREATE TABLE found WITH (weir.continuous) AS SELECT tags, count(*) FROM s WHERE is_wanted(note) AND v > 98 GROUP BY 1;
	INSERT INTO s SELECT n % 100, E'"\n' || n, CASE WHEN n % 2 = 0 THEN '{a,NULL}'::text[] END,
						 timestamptz '2020-01-01' + n * interval '1 ms' FROM generate_series(1, 5000) n;
	CREATE TABLE orders AS SELECT CASE WHEN n % 2 = 0 THEN 0 ELSE n END AS product, n % 5000 AS customer
	  FROM generate_series(1, 60000) n;
	CREATE TABLE customers AS SELECT n AS id, n % 500 AS region FROM generate_series(0, 4999) n;
	SET client_min_messages = warning;
	SELECT weir.accelerate('sales', $$} . $sales . '$$)');
$primary->sync;
$primary->from_memory(join ';', map { $sales =~ s/\$1/0/r =~ s/\$2/$_/gr } 2, 4, 6);

$primary->backup('base');
my $standby = WeirTest->new('standby');

$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'log_parameter_max_length = 0');
$standby->start;
$standby->wait_for_state('sales', 'ready');
$primary->sql('ALTER DATABASE postgres SET weir.tuning_server = $$' . $standby->connstr('postgres') . '$$');

sub as_alice
{
	my ($sql) = @_;

	return $primary->sql("SET ROLE alice; $sql");
}

is(as_alice(q{SELECT keeps_up, round(simulated_rate), abs(rows / 20000.0 - 1) < 0.1 FROM weir.simulate('found', 2, '10 s')}),
	't|2000|t', 'a forecast comes back');
is(as_alice("SELECT outcome, plan ~ '$_->[1]', speedup > 2 FROM weir.optimize('$_->[0]') WHERE chosen"), 'migrated|t|t',
	"the primary migrates $_->[0] on the standby's figures")
  for [qw(found filters)], [qw(sales join)];
is(scalar(() = slurp_file($standby->logfile) =~ /weir\.run_trials/g), 3, 'the standby ran all three');

$primary->wait_for_catchup($standby);
$standby->sync;
like($standby->sql(q{SELECT plan FROM weir.plans WHERE name = 'sales'}), qr/join/, 'and serves with the new plan too');

$primary->sql('ALTER DATABASE postgres SET weir.tuning_server = $$' . $standby->connstr('template1') . '$$');
like($primary->error_of(q{SELECT weir.optimize('found')}), qr/on weir.tuning_server: schema "weir" does not exist/,
	'a database without weir is a clear error');
$standby->stop;
my $error = $primary->error_of(q{SET ROLE alice; SELECT weir.optimize('found')});

like($error, qr/weir.tuning_server did not answer/, 'so is a server that is down');
unlike($error, qr/socket|port/, 'whose address only a superuser is told');

done_testing();
