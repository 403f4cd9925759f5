# Random aggregates and window functions whose results do not depend on the plan.
#
# A scope's "identity" lists expressions such that rows equal in all of them cannot be told apart.
# An order that ends with it is as good as total.
package Differential::Aggregate;

use strict;
use warnings;
use Exporter 'import';

use Differential::Expression;
use Differential::Predicate;
use Differential::Random;

our @EXPORT = qw(aggregate directed sort_keys total_order window_functions);

sub directed
{
	my ($sql) = @_;
	return $sql . weighted(10 => '', 5 => ' DESC', 1 => ' NULLS FIRST', 1 => ' DESC NULLS LAST');
}

sub sort_keys
{
	my ($scope, $count) = @_;
	my $tested = pick(@{ $scope->{tested} // [] });
	my @keys = map { expression(without_parameters($scope), 0.15) } 1 .. $count;

	$keys[0] = $tested if @keys && $tested && chance(0.5);
	return map { directed($_->{sql}) } @keys;
}

sub total_order
{
	my ($scope) = @_;
	my @identity = @{ $scope->{identity} };

	return join ', ', sort_keys($scope, between(@identity ? 0 : 1, 2)), map { directed($_) } @identity;
}

# Pairs of a kind and a call that gives the same for any order of the rows
sub orderless_calls
{
	my ($input) = @_;
	my ($kind, $sql) = ($input->{kind}, exact($input));
	my @calls = ([ int => 'count(*)' ], [ int => "count($sql)" ]);

	push @calls, map { [ $kind => "$_($input->{sql})" ] } qw(min max)
	  if $kind !~ /^(bool|uuid|bytea|range|jsonb)$/;
	push @calls, map { [ numeric => "$_($sql)" ] } qw(sum sum avg) if $kind =~ /^(int|numeric)$/;
	push @calls, [ float => "sum($sql)" ], [ real => "avg($sql)" ] if $kind eq 'float';
	push @calls, [ int => "bit_or($sql)" ] if $kind eq 'int';
	push @calls, map { [ bool => "$_($sql)" ] } qw(bool_and bool_or) if $kind eq 'bool';
	return @calls;
}

# Those of kind "any" give a type that has no kind.
sub other_calls
{
	my ($scope, $input) = @_;
	my ($kind, $sql) = ($input->{kind}, exact($input));
	my $canonical = exact({ %$input, loose => 1 });
	my $order = 'ORDER BY ' . total_order($scope);
	my @calls = (
		([ int => "count(DISTINCT $input->{sql})" ]) x 2,
		[ any => "json_agg($sql $order)" ],
		[ any => "jsonb_agg(DISTINCT $canonical)" ],
		[ any => "json_agg(json_build_object('v', $sql) $order)" ],
		[ any => "string_agg(($sql)::text, ',' $order)" ],
		[ $kind => "percentile_disc(0.5) WITHIN GROUP (ORDER BY $input->{sql})" ]);

	push @calls, [ any => "array_agg($sql $order)" ] if $kind ne 'array';
	push @calls, [ numeric => "sum(DISTINCT $canonical)" ] if $kind =~ /^(int|numeric)$/;
	push @calls, map { [ any => "json_agg($_ $order)" ] } @{ $scope->{tables_in_from} };
	return @calls;
}

sub aggregate
{
	my ($scope) = @_;
	my $input = expression($scope, 0.2);
	my ($kind, $sql) = @{ pick(chance(0.7) ? orderless_calls($input) : other_calls($scope, $input)) };

	$sql .= ' FILTER (WHERE ' . predicate({ %$scope, tested => [] }) . ')' if chance(0.15);
	($kind, $sql) = ('text', qq{(($sql)::text COLLATE "C")}) if $kind eq 'any';
	return { sql => $sql, kind => $kind, loose => 1, distinct => 2, stays_in_level => 1 };
}

sub partition_clause
{
	my ($scope) = @_;
	my @keys = map { $_->{sql} } some(pick(0, 1, 1, 2), @{ $scope->{columns} });

	return @keys ? 'PARTITION BY ' . join(', ', @keys) . ' ' : '';
}

# It treats rows that tie alike.
sub peer_function
{
	my ($scope) = @_;
	my ($kind, $call) = @{
		pick(orderless_calls(expression($scope, 0.1)), [ int => 'rank()' ], [ int => 'dense_rank()' ],
			[ real => 'cume_dist()' ])
	};
	my $order = chance(0.6) ? 'ORDER BY ' . join ', ', sort_keys($scope, 1) : '';

	return [ $kind, "$call OVER (" . partition_clause($scope) . "$order)" ];
}

sub positional_function
{
	my ($scope, $window) = @_;
	my $input = expression($scope, 0.1);
	my ($kind, $call) = @{
		pick(([ int => 'row_number()' ]) x 4, [ int => 'ntile(3)' ], pick(orderless_calls($input)),
			map { [ $input->{kind} => "$_($input->{sql})" ] } qw(lag lead first_value))
	};

	return [ $kind, "$call OVER ($window)" ];
}

# Positional functions share one window, since two could number twin rows differently.
sub window_functions
{
	my ($scope) = @_;
	my $frame = chance(0.3) ? ' ROWS ' . small_number($scope, 0, 1, 3) . ' PRECEDING' : '';
	my $window = partition_clause($scope) . 'ORDER BY ' . total_order($scope) . $frame;

	return map { +{ kind => $_->[0], sql => $_->[1], loose => 1, distinct => 2, stays_in_level => 1 } }
	  map { chance(0.6) ? positional_function($scope, $window) : peer_function($scope) } 1 .. between(1, 2);
}

1;
