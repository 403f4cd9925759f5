# A worker that cannot start is tried again ever more rarely, shows its error, and recovers.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $call = 'SELECT v FROM t WHERE id = 1';

$node->sql(q{CREATE TABLE t AS SELECT id, 'old' AS v FROM generate_series(1, 1000) id});
$node->accelerate(by_id => 'SELECT v FROM t WHERE id = $1');
$node->from_workers($call);

# Without this file no process can enter the database; a session that is in it carries on.
my $session = $node->session;
my $file = sprintf '%s/base/%d/PG_VERSION', $node->data_dir,
  $session->query_safe('SELECT oid FROM pg_database WHERE datname = current_database()');

sub await_error
{
	my ($role) = @_;

	return $session->query_safe(
		qq{SET statement_timeout = '$PostgreSQL::Test::Utils::timeout_default s';
		   DO \$\$ DECLARE answer text; BEGIN
			 WHILE NOT EXISTS (SELECT FROM weir.workers WHERE role = '$role' AND error > '') LOOP
			   SELECT v INTO answer FROM t WHERE id = 1;
			 END LOOP;
		   END \$\$;
		   SELECT error FROM weir.workers WHERE role = '$role' AND error > ''});
}

rename $file, "$file.away" or die "could not rename $file: $!";
$session->query_safe(
	q{SET weir.placement = worker;
	  SELECT pg_terminate_backend(pid, 60000) FROM weir.workers WHERE role = 'server' AND pid > 0});
like(await_error('server'), qr/not a valid data directory/, "a serving worker's error shows");
is($session->query_safe("SET weir.require = on; $call; RESET weir.require"),
	'old', 'calls run fused meanwhile');

$session->query_safe(
	q{SET weir.placement = fused;
	  SELECT pg_terminate_backend(pid, 60000) FROM weir.workers WHERE role = 'loader' AND pid > 0});
my $offset = -s $node->logfile;
is($session->query_safe("UPDATE t SET v = 'new' WHERE id = 1; $call"),
	'new', 'a write shows without a loader');
like(await_error('loader'), qr/not a valid data directory/, "a loader's error shows");
like(
	$session->query_safe(
		q{SET ROLE pg_monitor; SELECT string_agg(DISTINCT error, '') FROM weir.workers; RESET ROLE}),
	qr/^hidden[^\n]*read$/,
	'but not to a role that may not read all rows');

# A pause can only come out longer on a busy machine, so a lower bound is safe.
my $failure = qr/^\S+ (\d+):(\d+):([\d.]+) .*"weir loader" .* exited with exit code 1/m;
my @seconds;
while (@seconds < 5)
{
	$node->wait_for_log($failure, $offset);
	my $log = PostgreSQL::Test::Utils::slurp_file($node->logfile, $offset);

	$log =~ $failure or die 'the log shrank';
	push @seconds, $1 * 3600 + $2 * 60 + $3;
	$offset += $+[0];
}
cmp_ok(1000 * ($seconds[-1] - $seconds[-2]) % 86_400_000, '>=', 350, 'the pauses grow');
like(
	$session->query_safe(
		q{SET ROLE pg_monitor;
		  DO $$ DECLARE detail text; BEGIN PERFORM weir.sync(); EXCEPTION WHEN insufficient_resources THEN
			GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
			PERFORM set_config('test.detail', detail, false);
		  END $$;
		  SHOW test.detail}),
	qr/ended with: hidden/,
	'weir.sync gives up, and hides the error too');

rename "$file.away", $file or die "could not restore $file: $!";
$session->quit;
$node->wait_for_state(by_id => 'ready');
is($node->from_memory($call), 'new', 'the loader returns by itself');
ok( $node->poll_query_until(
		'postgres',
		"\\set QUIET on\nSET weir.placement = worker; $call \\gset\n"
		  . q{SELECT sum(requests) > 0 AND count(error) = 0 FROM weir.workers}),
	'so do the serving workers, and the errors clear');

done_testing();
