# "make installcheck" against a server that is in use: it names the settings that are missing, passes
# twice in a row, and leaves the server's other databases and roles as they were.
use strict;
use warnings FATAL => 'all';

use Test::More;

use Installation;
use WeirTest;

my $node = WeirTest->new('own');
my $others = q{SELECT array_agg(rolname ORDER BY rolname) FROM pg_roles;
			   SELECT array_agg(spcname ORDER BY spcname) FROM pg_tablespace;
			   SELECT count(*) FROM pg_prepared_xacts;
			   SELECT pid FROM weir.workers WHERE database = 'shop' AND role = 'runner'};

# Of the regress tests, one makes roles and one ends runners.
sub installcheck
{
	my @variables = @_;
	local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);

	return eval {
		Installation::run_in(
			'.', qw(make installcheck PG_CONFIG=pg_config),
			'REGRESS=privileges continuous_joins', 'ISOLATION=prepared', 'PROVE_TESTS=', @variables);
	} // "failed: $@";
}

$node->init;
$node->start;
like(installcheck(), qr/\Afailed: .*^shared_preload_libraries = 'weir'$/ms, 'it asks for the library');

$node->append_conf('postgresql.conf', "shared_preload_libraries = 'weir'\nweir.enable_scan = off");
$node->restart;
my $output = installcheck();

like($output, qr/\Afailed: .*^max_prepared_transactions = 2\nmax_worker_processes = 9$/ms,
	'then for prepared transactions and processes');
like($output, qr/^weir.enable_scan = 'on'$/m, "and for weir's defaults");
is($node->sql(q{SELECT count(*) FROM pg_database WHERE datname ~ 'regression'}), 0, 'before it starts any test');

$node->append_conf('postgresql.conf', "max_prepared_transactions = 2\nmax_worker_processes = 9\nweir.enable_scan = on");
$node->restart;
$node->sql('CREATE ROLE clerk; CREATE DATABASE shop OWNER clerk');
$node->sql(
	q{CREATE EXTENSION weir;
	  CREATE TABLE sale (n int) USING weir_stream;
	  CREATE TABLE total WITH (weir.continuous) AS SELECT sum(n) FROM sale;
	  INSERT INTO sale VALUES (1);
	  SELECT weir.sync()}, 'shop');
like(installcheck(), qr/\Afailed: .*^weir.max_workers = 8\nmax_worker_processes = 12$/ms,
	'and for room beside the workers of another database');

$node->append_conf('postgresql.conf', "weir.max_workers = 8\nmax_worker_processes = 12");
$node->restart;
$node->sql('INSERT INTO sale VALUES (2); SELECT weir.sync()', 'shop');
my $before = $node->sql($others, 'shop');

like(installcheck(), qr/\A(?!failed).*All 2 tests passed.*All 1 tests passed/s, 'it passes');
$output = installcheck('PROVE_TESTS=test/t/900_exports.pl test/t/003_no_preload.pl');
like($output, qr/\A(?!failed).*All 2 tests passed.*All 1 tests passed/s, 'and passes again');
like($output, Installation::configured('configure') =~ /--enable-tap-tests/ ? qr/Files=2,.*PASS/s : qr/not enabled/,
	'with the TAP tests, where PostgreSQL has them');
is($node->sql($others, 'shop'), $before, "roles, tablespaces and another database's runner are as they were");

done_testing();
