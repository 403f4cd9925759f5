# Random scalar expressions, none of which can fail.
#
# An expression has "sql" and a "kind".  It is "loose" if plans may differ over which of several
# equal values it has; then only comparisons may use it as it is.  A column may also have a "type",
# "samples" of its values, and a guess at how many are "distinct".
#
# A scope has the "columns" of its own query level, the "outer" ones, and "parameters" unless only
# constants may be used.
package Differential::Expression;

use strict;
use warnings;
use Exporter 'import';
use List::Util qw(pairs);

use Differential::Kinds;
use Differential::Parameters;
use Differential::Random;

our @EXPORT = qw(argument columns_of compared_value exact expression expression_of fill list_value
  small_number value_like without_parameters);

sub without_parameters
{
	my ($scope) = @_;
	return { %$scope, parameters => undef, outer => [] };
}

sub columns_of
{
	my ($kind, $columns) = @_;
	return grep { $_->{kind} eq $kind } @$columns;
}

# SQL for a value that is the same under every plan
sub exact
{
	my ($expression) = @_;
	my $canonical = $expression->{loose} && kind($expression->{kind})->{canonical};

	return $canonical ? $canonical =~ s/@/$expression->{sql}/gr : $expression->{sql};
}

# A parameter, or a constant drawn in the same way
sub argument
{
	my ($scope, %parameter) = @_;

	return $scope->{parameters}->add(%parameter) if $scope->{parameters} && chance(0.85);
	return Differential::Parameters::typed_literal(scalar $parameter{draw}->(0), $parameter{type});
}

sub small_number
{
	my ($scope, @choices) = @_;
	return argument($scope, type => 'int8', draw => sub { pick(@choices) });
}

sub type_like
{
	my ($like) = @_;

	return pick(qw(int2 int4 int4 int8)) if $like->{kind} eq 'int';
	return $like->{type} if ($like->{type} // '') =~ /^(varchar|float4)$/ && chance(0.5);
	return kind($like->{kind})->{parameter};
}

# A value from outside this query level that may well equal the expression
sub value_like
{
	my ($scope, $like) = @_;
	my $type = type_like($like);
	my $outer = pick(columns_of($like->{kind}, $scope->{outer}));
	my $again = $scope->{parameters} && $scope->{parameters}->reuse($like->{kind});

	return exact($outer) if $outer && chance(0.25);
	return $again if $again && chance(0.15);
	return argument($scope, kind => $like->{kind}, type => $type,
		draw => sub { Differential::Parameters::draw_like($like, $type, @_) });
}

sub compared_value
{
	my ($scope, $like) = @_;
	return value_like($scope, $like) =~ s/^(\$\d+)$/$1!/r;
}

sub list_value
{
	my ($scope, $like) = @_;
	my $type = type_like($like);
	my $draw = sub {
		my ($row) = @_;
		return if chance(0.04);
		return [ map { Differential::Parameters::draw_like($like, $type, $row + $_) }
			  1 .. pick(0, 1, 2, 3, 5, 8, 40) ];
	};

	return argument($scope, type => "$type\[]", draw => $draw);
}

sub expression_of
{
	my ($scope, $kind) = @_;
	my $column = pick(columns_of($kind, $scope->{columns}));

	return $column if $column && chance(0.85);
	return { sql => value_like($scope, { kind => $kind }), kind => $kind };
}

sub prefix_like
{
	my ($like, $row) = @_;
	my $value = Differential::Parameters::draw_like($like, 'text', $row);

	return defined $value ? substr($value =~ s/[^ -~].*|\\.*//sr, 0, pick(0, 1, 2, 2, 3, 9)) : undef;
}

sub operand
{
	my ($scope, $subject, $name, $from_outside) = @_;
	my %draws = (
		element => [ int4 => sub { pick(undef, 0 .. 7, 299, map { between(0, $_) } (30, 600) x 4) } ],
		prefix => [ text => sub { prefix_like($subject, @_) } ],
		pattern => [
			text => sub {
				my $prefix = prefix_like($subject, @_);
				defined $prefix ? sprintf(pick(('%s%%') x 5, '%s', '%s_', '%%%s%%', '%s\%%%%', '%s%%1'), $prefix) : undef;
			}
		]);

	return argument($scope, type => $draws{$name}[0], draw => $draws{$name}[1]) if $draws{$name};
	return value_like($scope, $name eq $subject->{kind} ? $subject : { kind => $name })
	  if $from_outside || chance(0.4);
	return exact(expression_of($scope, $name));
}

# Fills in a template from Kinds.pm.  An @ that is part of an operator stays.
sub fill
{
	my ($scope, $template, $subject, $from_outside) = @_;
	my $sql = exact($subject);

	return $template =~
	  s/(?<![<^])@(?!>)|\{(\w+)\}/defined $1 ? operand($scope, $subject, "$1", $from_outside) : $sql/ger;
}

sub derive
{
	my ($scope, $input) = @_;
	my $own = $input->{kind};
	my @for_any_kind = (
		$own => "coalesce(@, {$own})", $own => "nullif(@, {$own})", $own => "greatest(@, {$own})",
		$own => "CASE WHEN @ < {$own} THEN @ ELSE {$own} END", bool => '(@ IS NULL)',
		int => "CASE @ WHEN {$own} THEN 1 WHEN {$own} THEN 2 ELSE 0 END");
	my ($kind, $template) = @{ pick(pairs chance(0.7) ? @{ kind($own)->{derive} } : @for_any_kind) };

	return {
		sql => fill($scope, $template, $input),
		kind => $kind,
		samples => $kind eq $own ? $input->{samples} : undef,
		distinct => 2
	};
}

# It always uses a column of the scope's own level.
sub expression
{
	my ($scope, $derived_share) = @_;
	my $expression = pick(@{ $scope->{columns} });

	$expression = derive($scope, $expression) while chance($derived_share // 0.3);
	return $expression;
}

1;
