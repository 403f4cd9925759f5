# A call that is cancelled or loses its session ends cleanly, and leaks nothing.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $empty = $node->used_bytes;

# With a bound of 3000, this would run for hours.
my $statement = 'SELECT count(*) FROM t a, t b, t c, t d
	WHERE a.v <= $1 AND b.v <= $1 AND c.v <= $1 AND d.v <= $1 AND (a.v + b.v + c.v + d.v) % $1 = 0';
my $prepare = "SET weir.require = on; PREPARE q AS $statement";

$node->sql('CREATE TABLE t AS SELECT v FROM generate_series(1, 3000) v');
$node->accelerate(q => $statement);
my $loaded = $node->used_bytes;

sub start_endless_call
{
	my ($placement) = @_;
	my $session = $node->session;
	my $pid = $session->query_safe("$prepare; SET weir.placement = $placement; SELECT pg_backend_pid()");

	$node->send_to($session, 'EXECUTE q(3000)');
	$node->wait_until(
		"SELECT state = 'active' AND query LIKE 'EXECUTE%'
			AND ('$placement' = 'fused' OR wait_event_type = 'Extension')
		   FROM pg_stat_activity WHERE pid = $pid");
	return ($session, $pid);
}

for my $placement (qw(fused worker))
{
	my ($session, $pid) = start_endless_call($placement);

	$node->sql("SELECT pg_cancel_backend($pid)");
	like($node->result_of($session), qr/canceling statement/, "$placement: cancelled");
	is($session->query_safe('EXECUTE q(2)'), 8, "$placement: the session goes on");
	is($node->from_workers("$prepare; EXECUTE q(2)"), 8, "$placement: workers are free");
	ok($node->arena_returns_to($loaded), "$placement: a cancel leaks nothing");
	$session->quit;

	($session, $pid) = start_endless_call($placement);
	$node->terminate($pid);
	$session->{run}->finish;
	is($node->from_workers("$prepare; EXECUTE q(2)"), 8, "$placement: workers outlive a session");
}

# A pin that was left behind would show only now.
$node->sql(q{SELECT weir.decelerate('q'); DROP TABLE t});
ok($node->arena_returns_to($empty), 'all memory is returned');

done_testing();
