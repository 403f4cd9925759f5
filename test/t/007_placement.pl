# Workers share a heavy call, and "auto" tries both placements.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $spam = 'SELECT count(*) FROM graph
	WHERE src IN (SELECT dst FROM graph WHERE src = $1)
	  AND dst IN (SELECT dst FROM graph WHERE src = $1)';
my $prepare = "PREPARE spam AS $spam";

# Sender 0 has 20,000 neighbours, each of which has 11.
$node->sql(
	q{CREATE TABLE graph AS
	  SELECT 0 AS src, n AS dst FROM generate_series(1, 20000) n UNION ALL
	  SELECT n, n + step FROM generate_series(1, 20000) n, generate_series(0, 10) step;
	  ANALYZE graph});
$node->accelerate(spam => $spam);
my $heavy = $node->from_stock("$prepare; EXECUTE spam(0)");
my $light = $node->from_stock("$prepare; EXECUTE spam(1)");

sub counters
{
	return split /\|/, $node->sql('SELECT hits, worker_hits FROM weir.statements');
}

# How many workers have a part in one call
sub workers_used
{
	my ($sender) = @_;

	return $node->sql(
		qq{CREATE TEMP TABLE before AS SELECT pid, batches FROM weir.workers;
		   SET weir.require = on; SET weir.placement = worker;
		   $prepare; EXECUTE spam($sender) \\gset
		   SELECT count(*) FROM weir.workers w LEFT JOIN before b USING (pid)
			WHERE role = 'server' AND w.batches > coalesce(b.batches, 0)});
}

is($node->from_workers("$prepare; EXECUTE spam(0)"), $heavy, 'a heavy call in workers');
SKIP:
{
	skip 'one processor', 2 if qx(getconf _NPROCESSORS_ONLN) < 2;
	$node->wait_until(q{SELECT count(*) > 1 FROM weir.workers WHERE role = 'server' AND pid > 0});
	cmp_ok(workers_used(0), '>', 1, 'is split');
	is($node->from_workers("$prepare; EXECUTE spam(0)"), $heavy, 'and its shares add up');
}
is(workers_used(1), 1, 'a light call is not split');

# Which placement wins depends on the machine, but each has to be measured.
$node->accelerate(spam => $spam);
is( $node->from_memory("$prepare;" . 'EXECUTE spam(0); EXECUTE spam(1);' x 100),
	join("\n", ($heavy, $light) x 100),
	'auto gives the same answers');
my ($hits, $worker_hits) = counters();
is($hits, 200, 'all from memory');
cmp_ok($worker_hits, '>', 0, 'some in workers');
cmp_ok($worker_hits, '<', $hits, 'and some fused');

# The only slot is the loader's.
$node->append_conf('postgresql.conf', 'weir.max_workers = 1');
$node->restart;
$node->sync;
is($node->from_memory("SET weir.placement = worker; $prepare; EXECUTE spam(0)"),
	$heavy, 'with no worker to be had, a call is answered');
is_deeply([ counters() ], [ 1, 0 ], 'fused');

done_testing();
