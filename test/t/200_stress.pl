# Readers compare weir with stock, each in one snapshot, amid writes, DDL, vacuum, cancels, lost
# workers and eviction.  WEIR_SEED and WEIR_SECONDS choose the run.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../stress";

use File::Spec;
use List::Util qw(sum);
use PostgreSQL::Test::Utils;
use Stress::Reader;
use Stress::Scheduler;
use Stress::Upsets;
use Stress::Writer;
use Test::More;
use WeirTest;

my $seed = $ENV{WEIR_SEED} // 1;
my $seconds = $ENV{WEIR_SECONDS} // 10;
my $node = WeirTest->launch(
	'main', 'weir.memory = 24MB', 'log_statement = none', 'client_min_messages = error',
	'deadlock_timeout = 50ms', 'jit = off');
my $empty = $node->used_bytes;

$node->sql(slurp_file("$FindBin::RealBin/../stress/schema.sql"));
$node->sync;

my @names = split /\n/, $node->sql('SELECT name FROM statement');
my @events = qw(own_reads migrations cancels terminations evictions);
my %tally = (comparisons => { map { $_ => 0 } @names });
my @readers = map { Stress::Reader::actor($_, \%tally) } qw(fused worker);
my @writers = map { Stress::Writer::actor($_, File::Spec->rel2abs($node->basedir), \%tally) }
  0 .. $Stress::Writer::COUNT - 1;
my $lacking = sub {
	return join ' ', grep { ($tally{$_} // 0) < 3 } @events;
};
my @faults =
  Stress::Scheduler->new($node, $seed, @readers, @writers, Stress::Upsets::actors(\%tally))
  ->run($seconds, sub { !$lacking->() });

if (!is(join("\n", @faults), '', "seed $seed: no difference, stray error, deadlock or hang"))
{
	done_testing();
	exit;
}

my $comparisons = sum(values %{ $tally{comparisons} });
my ($hits, $worker_hits) =
  split /\|/, $node->sql('SELECT sum(hits), sum(worker_hits) FROM weir.statements');

diag "seed $seed: $comparisons comparisons, $hits reads from memory ($worker_hits in workers)";
diag join ', ', map { ($tally{$_} // 0) . " $_" } @events;
is($lacking->(), '', 'every kind of upset took place');
note $node->sql('SELECT name, hits, fallbacks, builds, state, reason FROM weir.statements');
cmp_ok($hits, '>', $comparisons / 5, 'memory served a fair share');
cmp_ok($worker_hits, '>', $hits / 10, 'in workers');
cmp_ok($hits - $worker_hits, '>', $hits / 10, 'and fused');

# With all quiet, no difference can hide behind a fallback.
$node->sql('DROP TABLE ballast_a, ballast_b');
$node->sync;
for my $placement (qw(fused worker))
{
	is( $node->from_memory(
			"SET weir.placement = $placement;
			 SELECT string_agg(name || ': ' || outcome, E'\n')
			   FROM statement, compare(name, ARRAY(SELECT generate_series(0, 209))) outcome
			  WHERE outcome <> 'same'"),
		'',
		"afterwards every statement is served, $placement, and is right");
}

$node->sql(
	'SELECT weir.decelerate(name) FROM weir.statements;
	 DROP TABLE item, category, graph, event CASCADE');
ok($node->arena_returns_to($empty), 'all memory is returned');
ok(!$node->log_contains(qr/terminated by signal|leak|was not closed|TRAP/), 'no crash and no leak');

done_testing();
