# Random statements over random tables give stock PostgreSQL's answers, from memory, in both
# placements, before and after random writes.  WEIR_SEED is the first seed and WEIR_ROUNDS the
# number of seeds; each seed makes a schema and its statements.  WEIR_WRITES is the share of
# statements that are compared again after writes.  With every fifth seed, each statement gets a
# random plan, and another after each transaction.
use strict;
use warnings;

use List::Util qw(min);
use PostgreSQL::Test::Utils;
use Test::More;

use Differential::Round;
use Differential::Session;
use Differential::Trial;

my $first_seed = $ENV{WEIR_SEED} // 1;
my $rounds = $ENV{WEIR_ROUNDS} // 10;
my $statements_per_round = 28;
my $failures_shown = 3;

# Ten seeds are enough for each of these to be in a statement that returns rows.
my @constructs = (
	'= \$', 'lower\(', ' IN \(\$', '= ANY \(\$', 'BETWEEN', '\.lo <= ', '\) [<>]=? \(\$', ' LIKE ',
	'@>|<@', '>>|<<', '\$\d+ IS NULL OR', 'LEFT JOIN', 'RIGHT JOIN', 'FULL JOIN', 'LATERAL \(SELECT',
	'(?<!NOT )EXISTS', 'NOT EXISTS', 'NOT IN \(SELECT', ', \(SELECT', '\bv\d ', '^WITH', 'UNION',
	'INTERSECT', 'EXCEPT', 'GROUP BY', 'HAVING', '\(DISTINCT', 'FILTER', 'json_agg', 'DISTINCT ON',
	' OVER ', 'LIMIT \$', 'OFFSET \$', '^[^$]*$');
my @operators = (
	'Semi Join', 'Anti Join', 'Left Join', 'Apply', 'Unnest', 'Subplan', 'searching', 'sorted by',
	'on the code of', 'Split by', 'Stock executor');

my $node = start_cluster('differential', 'restart_after_crash = on', 'client_min_messages = warning',
	'statement_timeout = 1min', 'timezone = UTC');

my (%count, %refusals, @failures, @texts, @plans);

sub is_shuffled { return $_[0] % 5 == 0 }    ## no critic (RequireArgUnpacking)

sub record
{
	my ($seed, $statement, $outcome) = @_;

	$count{statements}++;
	delete @$outcome{qw(written followed)} if is_shuffled($seed);
	$count{$_} += $outcome->{$_} // 0 for qw(comparisons with_rows same_error excused by_worker written followed);
	$count{$_} += defined $outcome->{$_} for qw(refused invalid);
	$refusals{ $outcome->{refused} }++ if $outcome->{refused};
	note "stock rejects this ($outcome->{invalid}): $statement->{text}" if $outcome->{invalid};
	push @texts, $statement->{text} if $outcome->{with_rows};
	push @plans, @{ $outcome->{plans}[0] } if $outcome->{with_rows};
	return if !$outcome->{problem};

	push @failures, "-- WEIR_SEED=$seed: $outcome->{problem}" =~ s/\n/\n-- /gr . "\n"
	  . Differential::Round::reproduction($statement, $outcome);
	note $failures[-1];
}

for my $seed ($first_seed .. $first_seed + $rounds - 1)
{
	my $round = Differential::Round->new($node, $seed);
	my $failures_before = @failures;

	$node->safe_psql('postgres',
		'ALTER SYSTEM SET weir.debug_shuffle_plans = ' . (is_shuffled($seed) ? 'on' : 'off') . '; SELECT pg_reload_conf()');

	for my $number (1 .. $statements_per_round)
	{
		my $statement = $round->statement($number);
		my $logged = -s $node->logfile;
		my $outcome = run_trial($node, $statement);

		note "a patch failed for: $statement->{text}" if slurp_file($node->logfile, $logged) =~ /weir will rebuild/;
		record($seed, $statement, $outcome);
		next if !$outcome->{lost};
		$node->poll_query_until('postgres', 'SELECT true') or BAIL_OUT("no server after:\n$failures[-1]");
	}
	is(@failures - $failures_before, 0, "seed $seed: stock's answers, from memory");
}

# The log has them all.
diag $_ for (sort { length $a <=> length $b } @failures)[ 0 .. min($failures_shown, scalar @failures) - 1 ];
diag join ', ', map { "$count{$_} $_" =~ tr/_/ /r }
  qw(statements comparisons with_rows same_error excused by_worker written followed refused invalid);
note "refused $refusals{$_} times: $_" for sort keys %refusals;

SKIP:
{
	skip 'too few seeds to judge the coverage', 8 if $rounds < 10;

	my $plans = join "\n", @plans;
	cmp_ok($count{refused}, '<', 0.03 * $count{statements}, 'few statements are refused');
	cmp_ok($count{invalid}, '<', 0.03 * $count{statements}, 'few statements fail under stock');
	cmp_ok($count{by_worker}, '>', 0.5 * $count{statements}, 'workers serve most statements');
	cmp_ok($count{written}, '>', $count{statements} * 4 / 5 / 5, 'many statements see writes');
	cmp_ok($count{followed}, '>', 0.95 * $count{written}, 'nearly all follow them without a rebuild');
	cmp_ok($count{with_rows}, '>', $count{comparisons} / 3, 'many answers have rows');
	is_deeply([ grep { my $construct = $_; !grep { /$construct/ } @texts } @constructs ],
		[], 'every construct was compared');
	is_deeply([ grep { index($plans, $_) < 0 } @operators ], [], 'every operator was compared');
}

my @log = split /\n/, slurp_file($node->logfile);
is(join("\n", grep { /weir will rebuild/ } @log), '', 'no write met an internal error on its way');
is(join("\n", grep { /terminated by signal|PANIC|WARNING/ } @log), '', 'the server had no trouble');
$node->stop;
done_testing();
