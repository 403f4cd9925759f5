# Random choices.  All come from rand(), so srand() makes them repeat.
package Differential::Random;

use strict;
use warnings;
use Exporter 'import';
use List::Util qw(min shuffle sum);

our @EXPORT = qw(between chance pick some weighted);

sub chance { return rand() < $_[0] }    ## no critic (RequireArgUnpacking)

sub between
{
	my ($low, $high) = @_;
	return $low + int rand($high - $low + 1);
}

sub pick
{
	my @choices = @_;
	return $choices[ rand @choices ];
}

# Up to $count different choices
sub some
{
	my ($count, @choices) = @_;
	return (shuffle @choices)[ 0 .. min($count, scalar @choices) - 1 ];
}

# Takes pairs of a weight and a choice.
sub weighted
{
	my @pairs = @_;
	my $left = rand sum @pairs[ grep { $_ % 2 == 0 } 0 .. $#pairs ];

	while (my ($weight, $choice) = splice @pairs, 0, 2)
	{
		return $choice if ($left -= $weight) < 0;
	}
	die 'no choice has any weight';
}

1;
