# Random continuous queries over random events equal their plain SELECT over all rows, or
# with weir.on_late = skip over those that were not late, whatever the ticks, pauses and restarts.
# WEIR_SEED is the first seed and WEIR_ROUNDS the number
# of seeds.  Three in four split every query that can be over three workers, and every third
# migrates each query to a random plan at every tick.
use strict;
use warnings FATAL => 'all';

use List::Util qw(any min);
use PostgreSQL::Test::Utils;
use Test::More;

use Continuous::Query;
use Continuous::Round;
use Differential::Session;

my $first_seed = $ENV{WEIR_SEED} // 1;
my $rounds = $ENV{WEIR_ROUNDS} // 12;
my $failures_shown = 3;

my $node = start_cluster('differential', 'restart_after_crash = on', 'statement_timeout = 2min',
	'weir.debug_merge_entries = 20', 'weir.max_workers = 6', 'weir.max_workers_per_query = 3');
my (%count, %compared, %refusals, @failures);

sub failure
{
	my ($seed, $round, $query, $step, $problem) = @_;
	my @steps = $round->steps($query);

	pop @steps while $steps[-1]{number} > $step->{number};
	return {
		size => length $query->{sql},
		text => join("\n",
			"-- WEIR_SEED=$seed, $query->{name}: $problem" =~ s/\n/\n-- /gr,
			'CREATE EXTENSION weir;',
			map { $_->{sql} } grep { !$_->{fault} && !$_->{counts} || $_ == $steps[-1] } @steps)
	};
}

# Runs a round with some of its queries, and returns the first failure of each.
sub run_round
{
	my ($seed, $round, @queries) = @_;
	my @steps = $round->steps(@queries);
	my (%is_over, @found);

	run_steps($node, @steps);

	# What ends the session, or fails a step that all share, is traced by running each query alone.
	if (my ($fatal) = grep { $_->{state} && (!$_->{query} || $_->{state} eq 'lost') } @steps)
	{
		$node->poll_query_until('postgres', 'SELECT true') or BAIL_OUT("no server after seed $seed");
		@found = map { run_round($seed, $round, $_) } @queries if @queries > 1;
		return @found ? @found : failure($seed, $round, $queries[0], $fatal, substr $fatal->{message}, -500);
	}
	for my $step (grep { $_->{query} } @steps)
	{
		my $query = $step->{query};
		my @rows = map { join ' | ', @$_ } @{ $step->{rows} };

		next if any { $is_over{$_} } $query->{name}, keys %{ $query->{reads} };
		$count{queries}++ if $step->{creates};
		$count{comparisons}++ if ($step->{counts} // '') eq 'with_rows';
		$count{ $step->{counts} } += @rows if $step->{counts};
		%compared = (%compared, %{ $query->{constructs} }) if $step->{counts} && @rows;
		next if !$step->{state} && !($step->{fault} && @rows);

		$is_over{ $query->{name} } = 1;
		if ($step->{creates} && $step->{state} eq '0A000')
		{
			$count{refused}++;
			push @{ $refusals{ $step->{message} } }, $step->{sql};
			next;
		}
		push @found, failure($seed, $round, $query, $step, $step->{message} // join "\n", "$step->{fault}:", @rows);
	}
	return @found;
}

for my $seed ($first_seed .. $first_seed + $rounds - 1)
{
	my $round = Continuous::Round->new($seed);
	my $splits = $seed % 4 != 1;

	# Only one runner has assistants at a time.
	$node->safe_psql('postgres', 'ALTER SYSTEM SET weir.enable_side_runners = ' . ($splits ? 'off' : 'on'));
	$node->safe_psql('postgres', 'ALTER SYSTEM SET weir.min_split_rows = ' . ($splits ? 0 : 1000)
		  . '; ALTER SYSTEM SET weir.debug_shuffle_plans = ' . ($seed % 3 == 0 ? 'on' : 'off') . '; SELECT pg_reload_conf()');
	my @found = run_round($seed, $round, $round->queries);

	note $_->{text} for @found;
	push @failures, @found;
	$count{split} += $node->safe_psql('postgres', 'SELECT count(*) FROM weir.queries WHERE workers = 3');
	$count{sharing} += $node->safe_psql('postgres', 'SELECT count(shares_with) FROM weir.plans');
	$count{probes} += $node->safe_psql('postgres', 'SELECT coalesce(sum(hits), 0) FROM weir.lookups');
	is(scalar @found, 0, "seed $seed: every result equals its SELECT");
}

# The log has them all.
diag $_->{text} for (sort { $a->{size} <=> $b->{size} } @failures)[ 0 .. min($failures_shown, scalar @failures) - 1 ];
diag join ', ', map { ($count{$_} //= 0) . " $_" =~ tr/_/ /r } qw(queries refused comparisons with_rows states rejects split sharing probes);
for my $message (sort keys %refusals)
{
	my @refused = sort { length $a <=> length $b } @{ $refusals{$message} };

	note 'refused ', scalar @refused, " times: $message\n$refused[0]";
}

SKIP:
{
	skip 'too few seeds to judge the coverage', 8 if $rounds < 12;

	cmp_ok($count{refused}, '<', 0.03 * $count{queries}, 'few queries are refused');
	cmp_ok($count{with_rows}, '>', $count{comparisons} / 2, 'most results have rows');
	cmp_ok($count{states}, '>', $count{queries}, 'many committed states were judged');
	cmp_ok($count{rejects}, '>', 0, 'some rows are rejected');
	cmp_ok($count{split}, '>', $count{queries} / 5, 'many queries ended split');
	cmp_ok($count{sharing}, '>', 0, 'some ended sharing a part');
	cmp_ok($count{probes}, '>', 0, 'some tables were joined through synopses');
	is_deeply(
		[ grep { !$compared{$_} } constructs(), qw(result_table result_stream is_stream is_final skips_late updates_late skips_errors) ],
		[], 'every construct was compared');
}

# A runner may be gone by the time it is told to go.
is(join("\n", grep { /terminated by signal|PANIC|WARNING:  (?!PID)|(?:without assistants|for each alone): (?!.*(?:by zero|has exited|canceling))/ } split /\n/, slurp_file($node->logfile)),
	'', 'the server had no trouble');
$node->stop;
done_testing();
