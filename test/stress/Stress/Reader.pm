# Actors that compare weir's answers with stock's.
package Stress::Reader;

use strict;
use warnings FATAL => 'all';

use Stress::Dice;

my $PROBES_PER_STEP = 30;

# A step that compares one statement for many parameters, and counts them in the tally
sub comparison
{
	my ($tally) = @_;
	my $name = one_of(sort keys %{ $tally->{comparisons} });
	my $probes = join ',', map { below(210) } 1 .. $PROBES_PER_STEP;

	return [
		"SELECT compare('$name', '{$probes}')",
		sub {
			$tally->{comparisons}{$name} += $PROBES_PER_STEP;
			return $_[0] eq 'same' ? undef : $_[0];
		}
	];
}

sub actor
{
	my ($placement, $tally) = @_;
	my $plan = sub {
		my $plans = chance(0.9) ? 'force_generic_plan' : 'auto';
		my @steps = map { comparison($tally) } 1 .. 8;

		# An old snapshot must not be served what was committed after it.
		splice @steps, 0, 3, 'BEGIN ISOLATION LEVEL REPEATABLE READ', @steps[ 0 .. 2 ], 'COMMIT'
		  if chance(0.3);
		return "SET weir.placement = $placement; SET plan_cache_mode = $plans", @steps;
	};

	return { name => "cancellable_$placement", plan => $plan, tolerates => qr/57014/ };
}

1;
