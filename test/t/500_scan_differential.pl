# The differential test's random statements, undeclared, give stock PostgreSQL's answers from the
# blocks: alone and in parallel, inside a writing transaction, and just after its commit.
# WEIR_SEED is the first seed and WEIR_ROUNDS the number of seeds.
use strict;
use warnings;

use List::Util qw(first min);
use PostgreSQL::Test::Utils;
use Test::More;

use Differential::Random;
use Differential::Round;
use Differential::Session;
use Differential::Trial qw(judge);

my $first_seed = $ENV{WEIR_SEED} // 1;
my $rounds = $ENV{WEIR_ROUNDS} // 3;
my $statements_per_round = 28;

# Under weir.require, a table that is read in any other way is an error.  Dear rows make the planner
# prefer batches, however small the tables.
my $with_blocks = 'SET weir.enabled = on; SET weir.require = on; SET cpu_tuple_cost = 1e4;'
  . ' SET enable_nestloop = off; SET enable_mergejoin = off;';
my @variations = (
	'SET weir.enable_simd = off;', q{SET work_mem = '64kB';}, 'SET plan_cache_mode = force_generic_plan;');
my $in_parallel = 'SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;'
  . ' SET min_parallel_table_scan_size = 0; SET max_parallel_workers_per_gather = 1;';

# To disable an index only raises its cost, which a subquery's can dwarf.
my $prepare_tables = q{
	SELECT 'DROP INDEX ' || indexrelid::regclass FROM pg_index WHERE indrelid::regclass::text ~ '^t\d$' \gexec
	SELECT weir.attach('t' || n) FROM generate_series(0, 4) n;
	SELECT weir.sync();};

my $node = start_cluster('scans', 'restart_after_crash = on', 'client_min_messages = warning',
	'statement_timeout = 1min', 'timezone = UTC', 'max_parallel_workers_per_gather = 0');

$node->safe_psql(
	'postgres', q{CREATE SCHEMA explained;
	CREATE FUNCTION explained.plan(query text) RETURNS SETOF text LANGUAGE plpgsql
	  AS $$ BEGIN RETURN QUERY EXECUTE 'EXPLAIN (VERBOSE) ' || query; END $$});

my (%count, @failures);

sub comparison_steps
{
	my ($calls, $switch) = @_;
	my @stock = map { +{ sql => "$_->{literal};", is_batch => $_->{is_batch} } } @$calls;
	my @runs = map {
		+{
			stock => $stock[$_],
			sql => $stock[$_]{is_batch} || chance(0.5) ? $stock[$_]{sql} : "EXECUTE s$calls->[$_]{arguments};"
		}
	} 0 .. $#stock;

	return { sql => 'RESET ALL; SET weir.enabled = off;' }, @stock, { sql => $switch }, @runs,
	  { sql => 'SET weir.require = off;' };
}

sub write_steps
{
	my ($statement, $switch) = @_;
	my @calls = grep { !$_->{is_batch} } @{ $statement->{calls} };
	my @steps;

	for my $transaction (@{ $statement->{writes} // [] })
	{
		push @steps, map { +{ sql => $_ } } 'RESET ALL; BEGIN;', @$transaction;

		# An error would end the transaction, and a parallel worker would turn to the heap.
		push @steps, comparison_steps(\@calls, $with_blocks) if !%{ $statement->{hazard} };
		push @steps, { sql => 'COMMIT;' }, comparison_steps(\@calls, $switch);
	}
	return @steps;
}

# Returns what is wrong, if anything, as a script.
sub try_statement
{
	my ($statement) = @_;
	my $types = join ', ', @{ $statement->{types} };
	my $switch = join ' ', $with_blocks, some(between(0, 2), @variations), chance(0.2) ? $in_parallel : ();
	my $witness = $statement->{hazard}{witness} && { sql => "$statement->{hazard}{witness};" };
	my $prepare = { sql => 'PREPARE s' . ($types && " ($types)") . " AS $statement->{text};" };
	my $explain = { sql => "SELECT explained.plan(\$\$EXECUTE s$statement->{calls}[0]{arguments}\$\$);" };
	my @steps = (
		$prepare, { sql => $switch }, $explain,
		comparison_steps($statement->{calls}, $switch), write_steps($statement, $switch));
	my %outcome;

	run_steps($node, $witness || (), @steps);
	$node->poll_query_until('postgres', 'SELECT true') if first { ($_->{state} // '') eq 'lost' } @steps;
	return if $prepare->{state};

	my $plan = join "\n", map { @$_ } @{ $explain->{rows} };
	$count{$_} += $plan =~ /\Q$_\E/ for qw(WeirScan WeirJoin WeirAggregate WeirTop Gather);
	$count{statements}++;
	for my $at (0 .. $#steps)
	{
		my $step = $steps[$at];
		my $problem = $step->{stock} ? judge($statement, $step, $witness, \%outcome)
		  : ($step->{state} // '') =~ /^(lost|XX)/ && "error $step->{state}: $step->{message}";

		return "$problem\n" =~ s/^/-- /gmr . Differential::Round::reproduction($statement,
			{ script => [ $prepare_tables, map { $_->{sql} } @steps[ 0 .. $at ] ] })
		  if $problem;
		last if $outcome{invalid};
	}
	$count{$_} += $outcome{$_} // 0 for qw(comparisons with_rows same_error);
	return;
}

for my $seed ($first_seed .. $first_seed + $rounds - 1)
{
	my $round = Differential::Round->new($node, $seed);
	my $failures_before = @failures;

	$node->safe_psql('postgres', $prepare_tables);
	for my $number (1 .. $statements_per_round)
	{
		my $failure = try_statement($round->statement($number)) or next;

		push @failures, "-- WEIR_SEED=$seed\n$failure";
		note $failures[-1];
	}
	is(@failures - $failures_before, 0, "seed $seed: stock's answers, from the blocks");
}

diag $_ for (sort { length $a <=> length $b } @failures)[ 0 .. min(3, scalar @failures) - 1 ];
diag join ', ', map { "$count{$_} $_" =~ tr/_/ /r } sort keys %count;

SKIP:
{
	skip 'too few seeds to judge the coverage', 6 if $rounds < 3;

	cmp_ok($count{WeirScan}, '>', 0.8 * $count{statements}, 'nearly all plans scan blocks');
	cmp_ok($count{$_}, '>', 0.1 * $count{statements}, "many have $_") for qw(WeirJoin WeirAggregate);
	cmp_ok($count{$_}, '>', 0.02 * $count{statements}, "some have $_") for qw(WeirTop Gather);
	cmp_ok($count{with_rows}, '>', $count{comparisons} / 3, 'many answers have rows');
}

is(join("\n", grep { /terminated by signal|PANIC|WARNING/ } split /\n/, slurp_file($node->logfile)),
	'', 'the server had no trouble');
$node->stop;
done_testing();
