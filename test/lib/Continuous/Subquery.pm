# Random subqueries, nested and correlated, for the relations of Continuous::Query.
#
# Each function takes the text of a relation to read, and the aliases of the queries around it,
# outermost first.  It may refer to any of those, and mostly does to the innermost.
package Continuous::Subquery;

use strict;
use warnings FATAL => 'all';
use Exporter 'import';

use Continuous::Expression;
use Differential::Random;

our @EXPORT = qw(lateral_subquery subquery_test subquery_value);

my $deepest = 3;

sub correlation
{
	my ($inner, @outer) = @_;
	my $t = chance(0.7) ? $outer[-1] : pick(@outer);

	return weighted(
		6 => "$inner.k = $t.k",
		1 => "$inner.v = $t.k + 1",
		1 => "$inner.x = $t.x",
		1 => "$inner.g IS NOT DISTINCT FROM $t.g AND $inner.k = $t.v",
		2 => "$inner.k = $t.k AND $inner.v " . pick(qw(< >= <>)) . " $t.v",
		1 => "$inner.k = $t.k AND $inner.ts BETWEEN $t.ts - " . seconds(between(1, 20)) . " AND $t.ts",
		1 => "$inner.k = $t.k AND " . condition($t),
		1 => "$inner.v > $t.k + 5",
		1 => "$inner.k = $outer[0].v AND ($inner.v = $t.v OR $t.k IS NULL)",
		1 => "$inner.k = 2 AND " . condition($inner));
}

# The alias of a subquery's relation, and its FROM and WHERE
sub rows
{
	my ($source, @outer) = @_;
	my $inner = 's' . @outer;
	my $nested = @outer < $deepest && chance(0.2) ? ' AND ' . subquery_test($source, @outer, $inner) : '';

	return $inner, "FROM $source $inner WHERE " . correlation($inner, @outer) . $nested;
}

sub subquery_test
{
	my ($source, @outer) = @_;
	my ($s, $rows) = rows($source, @outer);
	my $t = $outer[-1];
	my $test = chance(0.2) ? "$t.v " . pick(qw(< = >=)) . ' ' . subquery_value($source, @outer) : weighted(
		3 => pick('', 'NOT ') . "EXISTS (SELECT $rows)",
		2 => "$t.v " . pick('IN', 'NOT IN', '> ALL', '<= ANY') . " (SELECT $s.v $rows)",
		1 => "($t.v, $t.g) " . pick('IN', 'NOT IN') . " (SELECT $s.v, $s.g $rows)",
		1 => "$t.k " . pick('IN', 'NOT IN') . " (SELECT count(*) $rows" . pick('', " GROUP BY $s.g") . ')');

	return weighted(3 => $test, 2 => "($test OR " . condition($t) . ')', 1 => "($test) IS NULL");
}

# Of type int
sub subquery_value
{
	my ($source, @outer) = @_;
	my ($s, $rows) = rows($source, @outer);
	my $t = $outer[-1];

	return 'CASE WHEN ' . subquery_test($source, @outer) . " THEN $t.k ELSE 7 END" if chance(0.25);
	return weighted(
		4 => '(SELECT ' . pick('count(*)::int', "max($s.v)", "odd_sum($s.v)", "sum($s.v * $t.k)::int % 100") . " $rows"
		  . weighted(5 => '', 1 => ' HAVING count(*) <> 1') . ')',
		2 => "(SELECT coalesce($s.v, $t.k) $rows ORDER BY $s.ts DESC, $s.v LIMIT 1)",
		1 => "(SELECT DISTINCT $s.v $rows AND $s.v = $t.k)",
		1 => "(ARRAY(SELECT $s.v $rows ORDER BY $s.v DESC))[2]",
		1 => "CASE WHEN $t.k <> 0 THEN (SELECT min($s.v / $t.k) $rows) END");
}

# With columns v and x
sub lateral_subquery
{
	my ($source, @outer) = @_;
	my ($s, $rows) = rows($source, @outer);
	my $t = $outer[-1];

	return 'LATERAL (' . weighted(
		3 => "SELECT $s.v, $s.x $rows ORDER BY " . pick("$s.ts DESC", "abs($s.v - $t.v)") . ", $s.v, $s.x LIMIT "
		  . pick(1, 3, '2 OFFSET 1'),
		2 => "SELECT count(*)::int + $t.k AS v, sum($s.x) AS x $rows",
		1 => "SELECT min($s.v) AS v, max($s.x) AS x $rows GROUP BY $s.g",
		1 => "SELECT DISTINCT rank() OVER (ORDER BY $s.v)::int AS v, sum($s.x) OVER () AS x $rows",
		1 => "SELECT $t.k AS v, $t.x " . pick('UNION', 'EXCEPT ALL', 'INTERSECT') . " SELECT $s.v, $s.x $rows") . ')';
}

1;
