# Random FROM clauses.
#
# A context has the "relations" that can be named, the "outer" columns, how many times this level
# may be "repeated", the "depth" of nesting still allowed, and "query", which makes a subquery.
# Sizes are guessed so that the stock plan, nested loops and all, stays quick.
package Differential::From;

use strict;
use warnings;
use Exporter 'import';
use List::Util qw(max min);

use Differential::Expression;
use Differential::Predicate;
use Differential::Random;

our @EXPORT = qw(can_nest from_clause nested_context);

my $max_rows = 4000;
my $max_work = 150_000;

sub row_allowance
{
	my ($context) = @_;
	return min($max_rows, $max_work / $context->{repeated});
}

sub can_nest
{
	my ($scope) = @_;
	return $scope->{depth} > 0 && $scope->{repeated} * $scope->{rows} * 10 < $max_work;
}

# The context of a subquery, which is correlated if it may see the scope's columns
sub nested_context
{
	my ($scope, $correlated) = @_;
	my %context = map { $_ => $scope->{$_} } qw(relations parameters outer repeated query names);

	$context{depth} = $scope->{depth} - 1;
	return \%context if !$correlated;
	$context{outer} = [ @{ $scope->{outer} }, grep { !$_->{stays_in_level} } @{ $scope->{columns} } ];
	$context{repeated} *= max(1, $scope->{rows});
	$context{correlated} = 1;
	return \%context;
}

# Gives a table, view or query an alias.  Only a table's rows have an id to tell them apart.
sub aliased
{
	my ($context, $sql, $relation, $names) = @_;
	my $alias = 'a' . ++${ $context->{names} };
	my $is_table = defined $relation->{last_id};
	my @columns = map {
		+{ %$_, sql => "$alias.$_->{name}", loose => !$is_table, stays_in_level => 0,
			in_table => $is_table && $relation->{name} }
	} @{ $relation->{columns} };

	return {
		sql => "$sql $alias" . ($names // ''),
		columns => \@columns,
		rows => $relation->{rows},
		identity => [ $is_table ? "$alias.id" : map { $_->{sql} } @columns ],
		tables_in_from => [ $is_table ? $alias : () ]
	};
}

sub named_item
{
	my ($context) = @_;
	my @relations = @{ $context->{relations} };
	my $relation = pick(grep { $_->{rows} <= row_allowance($context) && ($_->{rows} > 1 || chance(0.4)) } @relations)
	  // $relations[0];

	$relation = $relations[-1] if $relations[-1]{is_with_query} && $relations[-1]{rows} <= row_allowance($context) && chance(0.6);
	return aliased($context, $relation->{name}, $relation);
}

sub item
{
	my ($context) = @_;

	return named_item($context) if $context->{depth} <= 0 || chance(0.7);
	my $query = $context->{query}->(nested_context($context, 0));
	return aliased($context, "($query->{sql})", $query);
}

# Rows that come from no table
sub generator_item
{
	my ($scope) = @_;
	my $like = pick(grep { $_->{kind} ne 'array' } @{ $scope->{columns} }) // { kind => 'int' };
	my $number = exact(expression_of($scope, 'int'));
	my $values = join ', ', map { '(' . value_like($scope, $like) . ", $_)" } 1 .. 3;
	my ($sql, $column) = @{
		pick(
			[ 'unnest(' . list_value($scope, $like) . ') WITH ORDINALITY', $like ],
			[ "(VALUES $values)", $like ],
			[ "generate_series(1, $number % 4) WITH ORDINALITY", { kind => 'int' } ],
			[ 'unnest(' . exact(expression_of($scope, 'array')) . ') WITH ORDINALITY', { kind => 'int' } ])
	};
	my @columns = ({ %$column, name => 'v', distinct => 3 }, { name => 'n', kind => 'int', distinct => 3 });

	return aliased($scope, $sql, { columns => \@columns, rows => 4 }, ' (v, n)');
}

sub combined
{
	my ($left, $right, $sql, $rows) = @_;

	return {
		sql => $sql,
		rows => $rows,
		map { $_ => [ @{ $left->{$_} }, @{ $right->{$_} } ] } qw(columns identity tables_in_from)
	};
}

# Returns an equality between the sides and the rows that it gives, or nothing.
sub join_equality
{
	my ($context, $left, $right) = @_;

	for my $inner (some(8, @{ $right->{columns} }))
	{
		my $outer = pick(columns_of($inner->{kind}, $left->{columns})) or next;
		my $rows = $left->{rows} * $right->{rows} / max(1, map { $_->{distinct} // 1 } $inner, $outer);

		return ("$outer->{sql} = $inner->{sql}", max($rows, $left->{rows}, $right->{rows}))
		  if $rows <= row_allowance($context);
	}
	return;
}

sub plain_join
{
	my ($context, $left, $right) = @_;
	my $type = weighted(10 => 'JOIN', 7 => 'LEFT JOIN', 1 => 'RIGHT JOIN', 1 => 'FULL JOIN');
	my $product = $left->{rows} * $right->{rows};
	my $both = combined($left, $right);
	my ($condition, $rows) = join_equality($context, $left, $right);

	($condition, $rows) = (predicate({ %$context, %$both }), max($product, $left->{rows}, $right->{rows}))
	  if $type ne 'FULL JOIN' && $product <= row_allowance($context) && chance(0.25);
	return $left if !defined $condition;

	$condition .= ' AND ' . predicate({ %$context, %{ pick($right, $both) } }) if chance(0.25);
	$condition .= ' AND ' . ((join_equality($context, $left, $right))[0] // 'true') if chance(0.08);
	return combined($left, $right, "$left->{sql} $type $right->{sql} ON $condition", $rows);
}

sub using_join
{
	my ($context, $left) = @_;
	my $right = named_item($context);
	my $alias = 'a' . ++${ $context->{names} };
	my $type = pick('JOIN', 'LEFT JOIN', 'FULL JOIN');

	return $left if grep { !@{ $_->{tables_in_from} } || $_->{sql} =~ /JOIN/ } $left, $right;
	my $both = combined($left, $right, "$left->{sql} $type $right->{sql} USING (id) AS $alias",
		max($left->{rows}, $right->{rows}));
	push @{ $both->{columns} }, { %{ $left->{columns}[0] }, sql => "$alias.id", in_table => 0 };
	return $both;
}

sub lateral_join
{
	my ($context, $left) = @_;
	my $scope = { %$context, %$left };
	my $query = can_nest($scope) && chance(0.75) && $context->{query}->(nested_context($scope, 1));
	my $right = $query ? aliased($context, "($query->{sql})", $query) : generator_item($scope);
	my $rows = $left->{rows} * max(1, $right->{rows});
	my $condition = chance(0.7) ? 'true' : (join_equality($context, $left, $right))[0] // 'true';

	return $left if $rows > 3 * row_allowance($context);
	return combined($left, $right,
		"$left->{sql} " . pick('JOIN', 'LEFT JOIN') . " LATERAL $right->{sql} ON $condition", $rows);
}

sub bushy_join
{
	my ($context, $left) = @_;
	my $first = named_item($context);
	my $right = plain_join($context, $first, item($context));

	$right->{sql} = "($right->{sql})" if $right != $first;
	return plain_join($context, $left, $right);
}

# Returns a scope whose "sql" is the clause.
sub from_clause
{
	my ($context) = @_;
	my $from = item($context);
	my $joins = weighted(($context->{is_top} ? 8 : 25) => 0, 7 => 1, 3 => 2, 1 => 4);

	for (1 .. $joins)
	{
		$from = weighted(
			12 => sub { plain_join($context, $from, item($context)) },
			4 => sub { lateral_join($context, $from) },
			1 => sub { using_join($context, $from) },
			1 => sub { bushy_join($context, $from) })->();
	}
	return { %$context, %$from, tested => [] };
}

1;
