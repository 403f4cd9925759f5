# Random continuous queries and materialized views over tables that several sessions change and
# migrate at once.  Each committed state of a result equals its plain SELECT as of some commit, and
# the last is as of the last.  WEIR_SEED is the first seed and WEIR_ROUNDS the number of seeds.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use List::Util qw(any);
use PostgreSQL::Test::Utils;
use Test::More;

use Continuous::TableRound;
use Differential::Session;

my $first_seed = $ENV{WEIR_SEED} // 1;
my $rounds = $ENV{WEIR_ROUNDS} // 3;

my $node = start_cluster(
	'differential', 'restart_after_crash = on', 'statement_timeout = 2min', 'deadlock_timeout = 20ms',
	'max_prepared_transactions = 4', 'timezone = UTC', 'client_min_messages = error', 'weir.debug_merge_entries = 20',
	'weir.max_workers = 6', 'weir.max_workers_per_query = 3');
my (%count, %compared);

$node->safe_psql('postgres', 'CREATE ROLE keeper');

sub start_writer
{
	my ($script) = @_;
	my $writer = { output => '', errors => '' };
	my $file = PostgreSQL::Test::Utils::tempdir() . '/writer.sql';

	append_to_file($file, $script);
	$writer->{run} = IPC::Run::start([ qw(psql -XAtq -v VERBOSITY=terse -f), $file, '-d', $node->connstr('postgres') ],
		\undef, \$writer->{output}, \$writer->{errors});
	return $writer;
}

# Returns the first failure of each query, and those of the sessions.
sub judge
{
	my (@steps) = @_;
	my (%is_over, @found);

	for my $step (@steps)
	{
		my $query = $step->{query};
		my @rows = map { join ' | ', @$_ } @{ $step->{rows} };

		next if $query && any { $is_over{$_} } $query->{name}, keys %{ $query->{reads} };
		$count{queries}++ if $step->{creates};
		$count{ $step->{counts} } += @rows if $step->{counts};
		%compared = (%compared, %{ $query->{constructs} }) if $step->{counts} && @rows;
		next if $step->{state} ? $step->{message} =~ $Continuous::TableRound::races : !($step->{fault} && @rows);

		$is_over{ $query->{name} } = 1 if $query;
		if ($step->{creates} && $step->{state} eq '0A000')
		{
			$count{refused}++;
			note "refused: $step->{message}\n$query->{sql}";
			next;
		}
		push @found, join "\n", $query ? "$query->{name}: $query->{sql}" : $step->{sql}, $step->{message} // "$step->{fault}:", @rows;
	}
	return @found;
}

for my $seed ($first_seed .. $first_seed + $rounds - 1)
{
	my $round = Continuous::TableRound->new($seed);

	$node->safe_psql('postgres', 'ALTER SYSTEM SET weir.min_split_rows = ' . $seed % 2 * 1000
		  . '; ALTER SYSTEM SET weir.debug_shuffle_plans = ' . ($seed % 3 == 0 ? 'on' : 'off') . '; SELECT pg_reload_conf()');
	$node->safe_psql('postgres', $round->{setup});

	my @writers = map { start_writer($_) } @{ $round->{writers} };
	my @checks = $round->checks;

	run_steps($node, @{ $round->{steps} });
	$_->{run}->finish for @writers;
	run_steps($node, @checks);

	my @found = (judge(@{ $round->{steps} }, @checks), grep { $_ !~ $Continuous::TableRound::races } map { split /\n/, $_->{errors} } @writers);

	is(join("\n\n", @found), '', "seed $seed: every state of every result is its SELECT");
	$node->poll_query_until('postgres', 'SELECT true') or BAIL_OUT("no server after seed $seed");
	$count{commits} += $node->safe_psql('postgres', 'SELECT count(DISTINCT step) FROM history');
}
diag join ', ', map { ($count{$_} //= 0) . " $_" =~ tr/_/ /r } qw(queries refused with_rows commits states);

SKIP:
{
	skip 'too few seeds to judge the coverage', 5 if $rounds < 3;

	cmp_ok($count{refused}, '<', 0.1 * $count{queries}, 'few queries are refused');
	cmp_ok($count{with_rows}, '>', $count{queries} / 2, 'most results have rows');
	cmp_ok($count{commits}, '>', 30 * $rounds, 'most transactions commit');
	cmp_ok($count{states}, '>', 3 * $count{queries}, 'many committed states were judged');
	is_deeply([ grep { !$compared{$_} } qw(is_table is_stream is_view is_view_in_place result_table with_stream) ],
		[], 'every kind of result and of input was compared');
}

is(join("\n", grep { /terminated by signal|PANIC|WARNING:  (?!PID|materialized view)/ } split /\n/, slurp_file($node->logfile)),
	'', 'the server had no trouble');
$node->stop;
done_testing();
