# Random conditions without subqueries.  Each uses a column of the scope's own level.
package Differential::Predicate;

use strict;
use warnings;
use Exporter 'import';
use List::Util qw(first);

use Differential::Expression;
use Differential::Kinds;
use Differential::Random;

our @EXPORT = qw(inequality predicate);

sub inequality { return pick(qw(< <= > >=)) }

sub comparison
{
	my ($scope, $subject, $operator) = @_;
	my @sides = ($subject->{sql}, compared_value($scope, $subject));

	# The parser turns IS DISTINCT FROM NULL into another test.
	$sides[1] =~ s/!$// if $operator =~ /DISTINCT/;
	return join " $operator ", chance(0.15) ? reverse @sides : @sides;
}

sub list_test
{
	my ($scope, $subject) = @_;
	my $sql = $subject->{sql};

	return "$sql " . pick('IN', 'IN', 'IN', 'NOT IN') . ' ('
	  . join(', ', map { value_like($scope, $subject) } 1 .. between(2, 4)) . ')'
	  if $subject->{kind} eq 'array' || chance(0.35);

	my $list = list_value($scope, $subject);
	return "$sql " . pick('<> ALL', '< ANY', '>= ALL') . " ($list)" if chance(0.15);
	return "$sql = ANY (" . $list =~ s/^(\$\d+)$/$1!/r . ')';
}

sub range_test
{
	my ($scope, $subject) = @_;
	my $sql = $subject->{sql};
	my $low = compared_value($scope, $subject);
	my $high = compared_value($scope, { %$subject, samples => [ reverse @{ $subject->{samples} // [] } ] });

	return pick("$sql BETWEEN $low AND $high", "$sql >= $low AND $sql < $high",
		"$sql BETWEEN SYMMETRIC $low AND $high");
}

sub validity_test
{
	my ($scope, $subject) = @_;
	my $start = (first { $_->{sql} =~ /\.lo$/ } @{ $scope->{columns} }) // $subject;
	my $end = (first { $_->{sql} eq $start->{sql} =~ s/\.lo$/.hi/r } @{ $scope->{columns} });
	my $value = value_like($scope, $start);

	$end = pick(columns_of($start->{kind}, $scope->{columns})) // $start if !$end || $end == $start;
	my ($from, $to) = ($start->{sql}, $end->{sql});
	return pick("$from <= $value AND $to > $value", "$value BETWEEN $from AND $to",
		"$from <= $value AND ($to IS NULL OR $to > $value)");
}

sub row_comparison
{
	my ($scope, $subject) = @_;
	my @subjects = ($subject, some(between(1, 2), @{ $scope->{columns} }));

	return sprintf '(%s) %s (%s)', join(', ', map { $_->{sql} } @subjects),
	  pick(qw(< <= > > >= =)), join(', ', map { compared_value($scope, $_) } @subjects);
}

sub optional_filter
{
	my ($scope, $subject) = @_;
	my $type = kind($subject->{kind})->{parameter};
	my $value = argument($scope, type => $type,
		draw => sub { chance(0.4) ? undef : Differential::Parameters::draw_like($subject, $type, @_) });

	return "($value IS NULL OR $subject->{sql} " . pick(qw(= = = >=)) . " $value)";
}

sub predicate
{
	my ($scope) = @_;
	my $searchable = pick(grep { $_->{kind} =~ /^(text|english|range|inet)$/ } @{ $scope->{columns} });
	my $subject = $searchable && chance(0.2) ? $searchable : expression($scope, 0.2);
	my $tests = kind($subject->{kind})->{tests};
	my $sql = $subject->{sql};

	# ORDER BY favours these, as paging does.
	push @{ $scope->{tested} }, $subject if $sql =~ /^\w+\.\w+$/;

	return weighted(
		25 => sub { comparison($scope, $subject, '=') },
		10 => sub { comparison($scope, $subject, inequality()) },
		4 => sub { comparison($scope, $subject, pick('<>', 'IS DISTINCT FROM', 'IS NOT DISTINCT FROM')) },
		12 => sub { list_test($scope, $subject) },
		6 => sub { range_test($scope, $subject) },
		4 => sub { validity_test($scope, $subject) },
		5 => sub { row_comparison($scope, $subject) },
		6 => sub { optional_filter($scope, $subject) },
		($tests ? 70 : 0) => sub { fill($scope, pick(@$tests), $subject, 1) },
		3 => sub { "$sql IS " . pick('NULL', 'NOT NULL', 'NOT NULL') },
		3 => sub { "$sql " . pick(qw(= <> < >=)) . ' ' . expression_of($scope, $subject->{kind})->{sql} },
		4 => sub { '(' . comparison($scope, $subject, '=') . ' OR ' . comparison($scope, expression($scope, 0), '=') . ')' },
		4 => sub { '(' . predicate($scope) . ' OR ' . predicate($scope) . ')' },
		2 => sub { 'NOT (' . predicate($scope) . ')' })->();
}

1;
