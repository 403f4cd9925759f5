# Random choices.  The scheduler seeds them before it asks an actor for a plan.
package Stress::Dice;

use strict;
use warnings FATAL => 'all';
use Exporter 'import';

our @EXPORT = qw(below chance one_of);

sub below
{
	my ($limit) = @_;

	return int rand $limit;
}

sub chance
{
	my ($probability) = @_;

	return rand() < $probability;
}

sub one_of
{
	my (@choices) = @_;

	return $choices[ rand @choices ];
}

1;
