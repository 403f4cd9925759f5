# Random queries whose answers do not depend on the plan.
#
# A query has "sql", "columns" and a guess at its "rows", and is "ordered" if its order is total.
# Besides what From.pm describes, a context may ask for columns of certain "kinds", or for a
# "single_row".
package Differential::Query;

use strict;
use warnings;
use Exporter 'import';
use List::Util qw(max min shuffle);

use Differential::Aggregate;
use Differential::Expression;
use Differential::From;
use Differential::Predicate;
use Differential::Random;

our @EXPORT = qw(random_query);

sub subquery
{
	my ($scope, $correlated, %wishes) = @_;
	return query({ %{ nested_context($scope, $correlated && can_nest($scope)) }, %wishes });
}

sub scalar_subquery
{
	my ($scope, $kind) = @_;
	my $query = subquery($scope, chance(0.8), single_row => 1, $kind ? (kinds => [$kind]) : ());

	return { %{ $query->{columns}[0] }, sql => "($query->{sql})", loose => 1, in_table => 0 };
}

sub subquery_test
{
	my ($scope) = @_;
	my @subjects = map { expression($scope, 0.1) } 1 .. pick(1, 1, 1, 1, 2);
	my $row = '(' . join(', ', map { $_->{sql} } @subjects) . ')';
	my $operator = weighted(10 => 'IN', 4 => 'NOT IN', 1 => '> ANY', 1 => '<= ALL');

	return pick('', 'NOT ') . 'EXISTS (' . subquery($scope, 1)->{sql} . ')' if chance(0.4);
	return "$subjects[0]{sql} " . pick(qw(= < >=)) . ' ' . scalar_subquery($scope, $subjects[0]{kind})->{sql}
	  if chance(0.2);
	return "$row $operator ("
	  . subquery($scope, chance(0.25), kinds => [ map { $_->{kind} } @subjects ])->{sql} . ')';
}

sub condition
{
	my ($scope) = @_;

	return predicate($scope) if $scope->{depth} <= 0 || chance(0.7);
	return chance(0.85) ? subquery_test($scope) : '(' . predicate($scope) . ' OR ' . subquery_test($scope) . ')';
}

sub correlation
{
	my ($scope) = @_;

	for my $column (some(5, @{ $scope->{columns} }))
	{
		my $outer = pick(columns_of($column->{kind}, $scope->{outer})) or next;

		return "$column->{sql} " . inequality() . " $outer->{sql}" if chance(0.1);
		$scope->{rows} = 1 + $scope->{rows} / max(1, $column->{distinct} // 1) if $scope->{depth} <= 0;
		return "$column->{sql} = $outer->{sql}";
	}
	return;
}

# Fails on a zero in a column, which a plan may or may not come to.
sub hazardous_condition
{
	my ($scope) = @_;
	my $column = pick(grep { $_->{in_table} } columns_of('int', $scope->{columns})) or return;

	$scope->{hazard}{witness} = "SELECT count(100 / $column->{name}) FROM $column->{in_table}";
	return "100 / $column->{sql} < 60";
}

# Fails only on a row of the answer, and so under every plan or none.
sub hazardous_output
{
	my ($scope) = @_;
	my $column = pick(grep { $_->{in_table} } columns_of('int', $scope->{columns})) or return;
	my $sql = $column->{sql};

	$scope->{hazard}{certain} = 1;
	return {
		kind => 'int',
		sql => pick("100 / $sql", "$sql + 1", "$sql * $sql", "-$sql", "$sql\::int2",
			"(SELECT id FROM t0 WHERE grp = $sql)")
	};
}

sub where_clause
{
	my ($scope) = @_;
	my $count = $scope->{is_top} ? pick(0, 1, 1, 1, 1, 1, 2, 2, 3) : pick(0, 0, 0, 1, 1, 2);
	my @conditions = map { condition($scope) } 1 .. $count;

	push @conditions, correlation($scope) if $scope->{correlated};
	push @conditions, hazardous_condition($scope) if $scope->{hazard} && chance(0.04);
	return @conditions ? ' WHERE ' . join ' AND ', shuffle @conditions : '';
}

# Returns the clauses and the scope of the groups.
sub grouping
{
	my ($scope, $key_count) = @_;
	my @keys = map { +{ %$_, loose => 1, in_table => 0, stays_in_level => $_->{sql} !~ /^\w+\.\w+$/ || $_->{name} eq 'id' } }
	  map { expression(without_parameters($scope), 0.2) } 1 .. $key_count;
	my @aggregates = map { aggregate($scope) } 1 .. between(1, 3);
	my $groups = {
		%$scope,
		columns => [ @keys, @aggregates ],
		identity => [ map { $_->{sql} } @keys ],
		rows => @keys ? $scope->{rows} : 1,
		tables_in_from => [],
		tested => []
	};
	my $sql = @keys ? ' GROUP BY ' . join ', ', @{ $groups->{identity} } : '';

	# A subtotal can have the keys of a group whose key is null.
	if (@keys && chance(0.15))
	{
		my $list = join ', ', @{ $groups->{identity} };

		$sql = ' GROUP BY ' . pick('ROLLUP', 'CUBE') . " ($list)";
		push @{ $groups->{identity} }, "grouping($list)";
	}
	$groups->{favoured} = $groups->{columns};
	$sql .= ' HAVING ' . condition({ %$groups, columns => [ @keys, @aggregates ] }) if @keys && chance(0.25);
	return ($sql, $groups);
}

sub windowed
{
	my ($scope) = @_;
	my @functions = window_functions($scope);

	return {
		%$scope,
		columns => [ @{ $scope->{columns} }, @functions ],
		identity => [ @{ $scope->{identity} }, map { $_->{sql} } @functions ],
		favoured => [ @functions, some(2, @{ $scope->{columns} }) ]
	};
}

sub output
{
	my ($scope) = @_;
	my $nests = $scope->{depth} > 0;
	my $table = pick(@{ $scope->{tables_in_from} });

	return weighted(
		40 => sub { expression($scope) },
		2 => sub { +{ sql => '(' . predicate($scope) . ')', kind => 'bool' } },
		($table ? 1 : 0) => sub { +{ sql => "to_json($table)::text", kind => 'text' } },
		($nests ? 4 : 0) => sub { scalar_subquery($scope) },
		($nests ? 1 : 0) => sub { +{ sql => '(' . subquery_test($scope) . ')', kind => 'bool' } },
		($nests ? 1 : 0) => sub {
			my $query = subquery($scope, 1, kinds => ['int'], sorted => 1);
			+{ sql => "ARRAY($query->{sql})::text", kind => 'text' };
		})->();
}

sub outputs
{
	my ($scope) = @_;
	my @favoured = @{ $scope->{favoured} // [] };

	return map { expression_of($scope, $_) } @{ $scope->{kinds} } if $scope->{kinds};
	return $favoured[-1] // output($scope) if $scope->{single_row};
	return @favoured, map { output($scope) } 1 .. (@favoured ? pick(0, 0, 1) : between(1, 4));
}

# Returns the clause, and the most rows that it lets through.
sub limit_clause
{
	my ($context) = @_;
	my $count = small_number($context, 0, 1, 1, 3, 3, 10, 10, 50, $context->{is_top} ? undef : ());
	my $offset = chance(0.3) ? ' OFFSET ' . small_number($context, 0, 0, 1, 2, 30, undef) : '';

	return (" LIMIT 1$offset", 1) if $context->{single_row};
	return (" LIMIT $count$offset" =~ s/(\$\d+)/$1!/gr, 20);
}

sub add_order
{
	my ($context, $query, $order) = @_;

	$query->{sql} .= " ORDER BY $order";
	$query->{ordered} = 1;
	return $query if $context->{hazard} && $context->{hazard}{certain};
	return $query if !$context->{single_row} && chance($context->{is_top} ? 0.4 : 0.15);

	my ($limit, $rows) = limit_clause($context);
	$query->{sql} .= $limit;
	$query->{rows} = min($query->{rows}, $rows);
	return $query;
}

sub wants_order
{
	my ($context) = @_;
	return $context->{single_row} || $context->{sorted} || chance($context->{is_top} ? 0.5 : 0.25);
}

sub order_by_outputs
{
	my ($context, $query) = @_;

	return $query if !wants_order($context);
	return add_order($context, $query, join ', ', map { directed($_) } shuffle 1 .. @{ $query->{columns} });
}

sub projection
{
	my ($scope, $quantifier, $clauses, @outputs) = @_;
	my @columns = map { +{ %{ $outputs[$_] }, name => "o$_" } } 0 .. $#outputs;

	return {
		sql => "SELECT $quantifier" . join(', ', map { "$_->{sql} AS $_->{name}" } @columns) . $clauses,
		columns => \@columns,
		rows => $scope->{rows}
	};
}

sub loosened
{
	my ($query) = @_;

	$_->{loose} = 1 for @{ $query->{columns} };
	return $query;
}

sub select_query
{
	my ($context) = @_;
	my $scope = from_clause($context);
	my $clauses = " FROM $scope->{sql}" . where_clause($scope);
	my $groups = chance($context->{single_row} ? 0.6 : $context->{kinds} ? 0.1 : 0.3);
	my $key_count = $context->{single_row} ? 0 : pick(0, 0, 1, 1, 1, 2);

	if ($groups)
	{
		(my $grouping, $scope) = grouping($scope, $key_count);
		$clauses .= $grouping;
	}
	$scope = windowed($scope) if !$context->{kinds} && $scope->{rows} < 1500 && chance(0.12);

	my @outputs = outputs($scope);
	push @outputs, hazardous_output($scope) if $context->{hazard} && !%{ $context->{hazard} } && chance(0.08);
	return projection($scope, '', "$clauses HAVING count(*) >= 0", @outputs)
	  if $groups && $key_count == 0 && $context->{kinds};
	return projection($scope, '', $clauses, @outputs) if $groups && $key_count == 0 && chance(0.9);
	return finish_select($scope, $clauses, @outputs);
}

sub finish_select
{
	my ($scope, $clauses, @outputs) = @_;
	my $is_free = !$scope->{single_row} && !$scope->{sorted} && !($scope->{hazard} && $scope->{hazard}{certain});

	return order_by_outputs($scope, loosened(projection($scope, 'DISTINCT ', $clauses, @outputs)))
	  if chance(0.08);
	if ($is_free && chance(0.08))
	{
		my @keys = map { $_->{sql} } some(pick(1, 1, 2), @{ $scope->{columns} });
		my $query = projection($scope, 'DISTINCT ON (' . join(', ', @keys) . ') ', $clauses, @outputs);

		return add_order($scope, $query, join ', ', (map { directed($_) } @keys), total_order($scope));
	}

	my $query = projection($scope, '', $clauses, @outputs);
	if ($is_free && chance(0.03))
	{
		$query->{sql} .= sprintf ' ORDER BY %s FETCH FIRST (%s) ROWS WITH TIES', sort_keys($scope, 1),
		  small_number($scope, 0, 1, 4);
		return $query;
	}
	return wants_order($scope) ? add_order($scope, $query, total_order($scope)) : $query;
}

sub set_operation
{
	my ($context) = @_;
	my %branch = (%{ nested_context($context, 0) }, map { $_ => $context->{$_} } qw(correlated kinds));
	my $left = query(\%branch);
	my $right = query({ %branch, kinds => [ map { $_->{kind} } @{ $left->{columns} } ] });
	my $operator = pick('UNION', 'UNION ALL', 'UNION ALL', 'INTERSECT', 'INTERSECT ALL', 'EXCEPT', 'EXCEPT ALL');

	# Unrelated queries seldom have a row in common.
	$right->{sql} = "($right->{sql}) UNION ALL ($left->{sql})" if $operator =~ /INTERSECT/ && chance(0.6);
	return order_by_outputs(
		$context,
		loosened(
			{
				sql => "($left->{sql}) $operator ($right->{sql})",
				columns => [ map { +{ %$_, type => undef } } @{ $left->{columns} } ],
				rows => $left->{rows} + $right->{rows}
			}));
}

sub with_query
{
	my ($context) = @_;
	my $name = 'w' . ++${ $context->{names} };
	my $body = query(nested_context($context, 0));
	my $relation = { %$body, name => $name, is_with_query => 1 };
	my $query = select_query({ %$context, relations => [ @{ $context->{relations} }, $relation ] });

	$query->{sql} = "WITH $name AS " . pick('', '', 'MATERIALIZED ') . "($body->{sql}) $query->{sql}"
	  if $query->{sql} =~ /\b$name\b/;
	return $query;
}

sub query
{
	my ($context) = @_;

	return select_query($context) if $context->{depth} <= 0 || chance(0.8);
	return $context->{single_row} || chance(0.4) ? with_query($context) : set_operation($context);
}

# With no parameters, it is fit for a view.  A statement's "hazard" says how it may fail.
sub random_query
{
	my ($relations, $parameters) = @_;
	my $hazard = $parameters && {};
	my $query = query(
		{
			relations => $relations,
			parameters => $parameters,
			hazard => $hazard,
			is_top => defined $parameters,
			depth => $parameters ? weighted(4 => 0, 5 => 1, 2 => 2, 1 => 3) : 0,
			outer => [],
			repeated => 1,
			query => \&query,
			names => \(my $names = 0)
		});

	return { %$query, hazard => $hazard };
}

1;
