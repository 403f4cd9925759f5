# The forms that reports use, for the relations of Continuous::Query: subtotals, sets, series with
# their gaps filled, recursion, and a moving time outside WHERE.
#
# Each function takes the text of a relation to read, and returns a SELECT of k, g, v, x and ts.
package Continuous::Report;

use strict;
use warnings FATAL => 'all';
use Exporter 'import';

use Continuous::Expression;
use Differential::Random;

our @EXPORT = qw(filled_gaps moving_time recursive_rows set_calls skipped_rows subtotals);

# The columns of an alias, but for those given
sub row_of
{
	my ($alias, %given) = @_;

	return join ', ', map { $given{$_} ? "$given{$_} AS $_" : "$alias.$_" } qw(k g v x ts);
}

sub subtotals
{
	my ($source) = @_;
	my $sets = pick('ROLLUP (t.k, t.g)', 'CUBE (t.k, t.g)', 't.g, ROLLUP (t.k)', 'GROUPING SETS (t.k, t.g, t.k)',
		'GROUPING SETS ((t.k, t.g), ())');

	return 'SELECT ' . row_of('t', (map { $_ => aggregate($_) } qw(v x ts)), chance(0.3) ? (v => 'grouping(t.g, t.k)') : ())
	  . " FROM $source t GROUP BY $sets" . (chance(0.2) ? ' HAVING t.k IS NULL OR count(*) > 1' : '');
}

sub set_calls
{
	my ($source) = @_;

	return pick(
		'SELECT ' . row_of('t', v => 'generate_series(1, generate_series(1, t.v % 3))') . " FROM $source t",
		'SELECT ' . row_of('t', k => 'generate_series(0, t.v % 3)', g => 'unnest(ARRAY[t.g, t.g || 1])') . " FROM $source t",
		'SELECT ' . row_of('t', v => 'r.a + r.n::int', g => 'r.b') . " FROM $source t,"
		  . ' ROWS FROM (generate_series(1, t.v % 3), unnest(ARRAY[t.g])) WITH ORDINALITY r (a, b, n)',
		'SELECT ' . row_of('t', v => 'generate_series(1, count(*)::int % 3)', map { $_ => aggregate($_) } qw(g x ts))
		  . " FROM $source t GROUP BY t.k");
}

sub filled_gaps
{
	my ($source) = @_;
	my $series = pick('generate_series(0, 8)', '(VALUES (1), (NULL), (3), (3))',
		"generate_series((SELECT min(u.k % 20) FROM $source u), (SELECT max(u.v % 20) FROM $source u))");
	my $groups = 'SELECT ' . row_of('t', map { $_ => aggregate($_) } qw(g v x ts)) . " FROM $source t GROUP BY t.k";

	return 'SELECT ' . row_of('t', k => 'n') . " FROM $series series (n) " . pick('LEFT', 'LEFT', 'FULL')
	  . " JOIN ($groups) t ON t.k = n";
}

# A row leads to those whose k is its v, so there are many cycles.
sub recursive_rows
{
	my ($source) = @_;
	my $base = "FROM $source t WHERE t.k = " . between(0, 2) . ' AND ' . condition('t');
	my $join = "FROM r JOIN $source u ON u.k = r.v" . pick('', ' AND ' . condition('u'));

	return 'SELECT ' . row_of('t', v => "(WITH RECURSIVE r (v) AS (SELECT t.k UNION SELECT u.v $join"
		  . pick('', ' AND u.v <> t.v') . ') SELECT sum(v % 100)::int FROM r)') . " FROM $source t"
	  if chance(0.25);
	return 'WITH RECURSIVE r AS (SELECT ' . row_of('t') . " $base UNION SELECT " . row_of('u') . " $join) TABLE r"
	  if chance(0.6);
	return 'WITH RECURSIVE r AS (SELECT ' . row_of('t') . ", 0 AS depth $base UNION " . pick('ALL', 'ALL', '') . ' SELECT '
	  . row_of('u') . ", depth + 1 $join AND u.g = r.g AND u.x = r.x WHERE depth < 3) SELECT " . row_of('r', v => 'depth') . ' FROM r';
}

sub skipped_rows
{
	my ($source) = @_;

	return 'SELECT ' . row_of('t') . " FROM $source t ORDER BY " . total_order({}) . ' OFFSET ' . pick(0, 1, 5);
}

# "time" is a watermark, which moves as the clock would.
sub moving_time
{
	my ($source, $time) = @_;
	my $is_recent = "t.ts > $time - " . seconds(between(5, 40));

	return pick(
		'SELECT ' . row_of('t') . " FROM $source t WHERE $is_recent OR " . condition('t'),
		'SELECT ' . row_of('t') . " FROM $source t WHERE date_trunc('minute', t.ts) = date_trunc('minute', $time)",
		'SELECT ' . row_of('t') . " FROM $source t WHERE extract(epoch FROM t.ts) + t.v > extract(epoch FROM $time)",
		'SELECT ' . row_of('t', v => "CASE WHEN $is_recent THEN t.v END") . " FROM $source t",
		'SELECT ' . row_of('t', k => "($is_recent)::int", map { $_ => aggregate($_) } qw(g v x ts)) . " FROM $source t GROUP BY 1");
}

1;
