# Runs one statement with weir off and on, and judges the outcome.
package Differential::Trial;

use strict;
use warnings;
use Exporter 'import';
use List::Util qw(all first);

use Differential::Kinds;
use Differential::Random;
use Differential::Session;

our @EXPORT = qw(run_trial);
our @EXPORT_OK = qw(judge);

my @placements = qw(fused worker);

# None of these is what the workers have.
my @settings = (
	q{SET TimeZone = 'Asia/Tokyo';}, q{SET TimeZone = 'America/St_Johns';},
	'SET extra_float_digits = -3;', 'SET bytea_output = escape;',
	q{SET DateStyle = 'German';}, q{SET work_mem = '64kB';});

sub answer
{
	my ($statement, $step) = @_;
	my @folds = map { $_->{loose} && kind($_->{kind})->{fold} } @{ $statement->{columns} };

	return "ERROR $step->{state}" if $step->{state};
	my @rows = map {
		my $row = $_;
		join ' | ', map { $folds[$_] ? $folds[$_]->($row->[$_]) : $row->[$_] } 0 .. $#$row
	} @{ $step->{rows} };
	return $statement->{ordered} && !($step->{stock} // $step)->{is_batch} ? @rows : sort @rows;
}

sub difference
{
	my ($expected, $actual) = @_;
	my $at = first { ($expected->[$_] // '(none)') ne ($actual->[$_] // '(none)') } 0 .. @$expected;

	return if !defined $at;
	return sprintf "stock has %d rows and weir %d; row %d is\n  stock: %.300s\n  weir:  %.300s",
	  scalar @$expected, scalar @$actual, $at + 1,
	  map { $_->[$at] // '(none)' } $expected, $actual;
}

# The steps that run the calls under stock and then in each of the placements
sub comparison_steps
{
	my ($calls, $changes, @chosen) = @_;
	my @stock = map { +{ sql => "$_->{literal};", is_batch => $_->{is_batch} } } @$calls;
	my @steps = ({ sql => 'SET weir.require = off; SET weir.enabled = off;' }, @stock);

	for my $placement (@chosen)
	{
		my $switch = "SET weir.enabled = on; SET weir.require = on; SET weir.placement = $placement;";

		push @steps, { sql => $switch };
		for my $i (0 .. $#$calls)
		{
			my %run = (stock => $stock[$i], placement => $placement, before => [ @$changes, $switch ]);
			my $is_batch = $calls->[$i]{is_batch};

			push @steps, { %run, sql => "EXECUTE s$calls->[$i]{arguments};" } if !$is_batch;
			push @steps, { %run, sql => $stock[$i]{sql} } if $is_batch || chance(0.5);
		}
	}
	return @steps, { sql => 'SET weir.require = off;' };
}

# Is there a merge that every execution comes to?  A limit or a union above it may never ask.
sub needs_worker
{
	my @lines = @_;

	for my $depth (0 .. $#lines)
	{
		my ($indent, $operator) = $lines[$depth] =~ /^( *)(.*)/;

		return 0 if length $indent != 2 * $depth;
		return 1 if $operator =~ /^Union of partitions/;
		return 0 if $operator =~ /^(Limit|Union|Stock executor)/;
	}
	return 0;
}

# Returns what is wrong with a step that ran under weir, if anything.
sub judge
{
	my ($statement, $step, $witness, $outcome) = @_;
	my $stock = $step->{stock};
	my $state = $step->{state} // $stock->{state};

	# Whether a filter meets the zero that the witness found depends on the plan.
	if ($state && $witness && $state eq ($witness->{state} // ''))
	{
		$outcome->{excused}++;
		return;
	}
	if ($stock->{state} && !$statement->{hazard}{certain})
	{
		$outcome->{invalid} = $stock->{message};
		return;
	}
	$outcome->{comparisons}++;
	$outcome->{with_rows}++ if @{ $stock->{rows} };
	$outcome->{same_error}++ if $stock->{state};
	return "weir raised $step->{state}: $step->{message}" if $step->{state} && !$stock->{state};
	return difference([ answer($statement, $stock) ], [ answer($statement, $step) ]);
}

sub judge_counters
{
	my ($counters, $outcome, @runs) = @_;
	my ($hits, $worker_hits) = @{ $counters->{rows}[0] };
	my @answered = grep { !$_->{state} } @runs;
	my $for_workers = grep { $_->{placement} eq 'worker' } @answered;

	$outcome->{by_worker} = $worker_hits > 0;
	return "$hits hits for ${\ scalar @answered} answers" if $hits < @answered;
	return "$worker_hits worker hits for $for_workers answers in worker placement"
	  if $worker_hits < $for_workers && all { needs_worker(@$_) } @{ $outcome->{plans} };
	return;
}

# Any change may bring another plan.
sub plan_step
{
	return { sql => q{SELECT weir.explain('s');}, is_plan => 1 };
}

# The steps that commit each transaction and then compare again
sub write_steps
{
	my ($calls, @transactions) = @_;
	my (@steps, @so_far);

	for my $transaction (@transactions)
	{
		my @sql = ('BEGIN;', @$transaction, 'COMMIT;', 'SELECT weir.sync();');

		push @so_far, @sql;
		push @steps, (map { +{ sql => $_ } } @sql), plan_step(),
		  comparison_steps($calls, [@so_far], pick(@placements));
	}
	return @steps;
}

# The statement has "text", "types", "calls", and perhaps "writes": transactions to compare after.
# The outcome has counts, and one of "refused", "invalid", or "problem" with a "script" to show it.
sub run_trial
{
	my ($node, $statement) = @_;
	my ($text, $calls, $writes) = @$statement{qw(text calls writes)};
	my $types = join ', ', @{ $statement->{types} };
	my $accelerate = { sql => "SELECT weir.accelerate('s', \$\$$text\$\$, '{$types}');" };
	my @setup = (
		$accelerate,
		map { +{ sql => $_ } } 'SELECT weir.sync();', some(pick(0, 1, 2), @settings),
		'SET plan_cache_mode = ' . pick(qw(auto force_generic_plan force_generic_plan)) . ';',
		'PREPARE s' . ($types && " ($types)") . " AS $text;");

	my $counters = { sql => q{SELECT hits, worker_hits FROM weir.statements WHERE name = 's';} };
	my $witness = $statement->{hazard}{witness} && { sql => "$statement->{hazard}{witness};" };
	my @builds = map { +{ sql => q{SELECT builds FROM weir.statements WHERE name = 's';} } } 1 .. 2;
	my @steps = (
		@setup, plan_step(), comparison_steps($calls, [], @placements),
		$writes ? ($builds[0], write_steps([ grep { !$_->{is_batch} } @$calls ], @$writes), $builds[1]) : (),
		{ sql => 'SELECT weir.sync();' }, $counters, plan_step());

	run_steps($node, $witness || (), @steps, { sql => q{SELECT weir.decelerate('s');} });

	my %outcome = (plans => [ map { [ map { @$_ } @{ $_->{rows} } ] } grep { $_->{is_plan} } @steps ]);
	my $fail = sub {
		my ($problem, @sql) = @_;
		return { %outcome, problem => $problem, script => [ (map { $_->{sql} } @setup), @sql ] };
	};
	my $lost = first { ($_->{state} // '') eq 'lost' } @steps;

	return { %{ $fail->("connection lost: $lost->{message}", @{ $lost->{before} // [] }, $lost->{sql}) }, lost => 1 }
	  if $lost;
	return { invalid => $setup[-1]{message} } if $setup[-1]{state};
	return { refused => $accelerate->{message} } if ($accelerate->{state} // '') eq '0A000';

	my %is_stock = map { $_->{stock} ? ($_->{stock} => 1) : () } @steps;
	for my $step (grep { !$is_stock{$_} } @steps)
	{
		my $problem = $step->{stock} ? judge($statement, $step, $witness, \%outcome)
		  : $step->{state} && "error $step->{state}: $step->{message}";

		return $fail->($problem, @{ $step->{before} // [] }, $step->{sql},
			$step->{stock} ? ('SET weir.require = off; SET weir.enabled = off;', $step->{stock}{sql}) : ())
		  if $problem;
	}

	$outcome{written} = 1 if $writes;
	$outcome{followed} = $builds[0]{rows}[0][0] == $builds[1]{rows}[0][0] if $writes;

	my $problem = judge_counters($counters, \%outcome, grep { $_->{stock} } @steps);
	return $problem ? $fail->($problem, map { $_->{sql} } @steps[ @setup .. $#steps ]) : \%outcome;
}

1;
