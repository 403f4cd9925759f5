# Random expressions over the columns that every relation of the generator has:
# k int, g text, v int, x numeric and ts.  None depends on the order of rows or on a numeric's scale.
package Continuous::Expression;

use strict;
use warnings FATAL => 'all';
use Exporter 'import';

use Differential::Random;

our @EXPORT = qw(aggregate condition scalar_for seconds total_order window_call);

sub seconds { return "interval '$_[0] s'" }    ## no critic (RequireArgUnpacking)

sub condition
{
	my ($t) = @_;

	return '(' . condition($t) . pick(' AND ', ' OR ', ' OR NOT ') . condition($t) . ')' if chance(0.2);
	return pick(
		"$t.v " . pick(qw(< <= > >= <>)) . ' ' . between(0, 6), "$t.v % 2 = 0",
		"$t.k IS NOT NULL", "$t.k <> $t.v",
		"$t.k IN (0, 1, 3)", "$t.g >= 'b'",
		"$t.g NOT LIKE 'a%'", "$t.x > 1",
		"$t.x IS DISTINCT FROM 1", "coalesce($t.v, 9) > $t.k");
}

# A value of a column's type
sub scalar_for
{
	my ($column) = @_;
	my %choices = (
		k => [ 't.k % 3', 'coalesce(t.k, 0)', 'abs(t.v) % 4', 'nullif(t.k, 1)' ],
		g => [ 'upper(t.g)', 'left(t.g, 1)', "t.g || t.k % 2", "CASE WHEN t.v > 3 THEN t.g ELSE 'low' END" ],
		v => [ 't.v + t.k', '-t.v', 'length(t.g)', 'CASE WHEN t.k <> 0 THEN t.v / t.k END', 'greatest(t.v, t.k)' ],
		x => [ 't.x * 2', 't.x + t.v', 'round(t.x)', 't.v::numeric' ]);

	return pick(@{ $choices{$column} });
}

# Only rows that are equal throughout are tied.
sub total_order
{
	my ($relation, @first) = @_;
	my %is_first = map { (split)[0] => 1 } @first;
	my @others = grep { !$is_first{$_} } map { "t.$_" } some(6, qw(k g v x ts), $relation->{has_w} ? 'w' : ());

	return join ', ', @first, map { $_ . weighted(6 => '', 2 => ' DESC', 1 => ' NULLS FIRST') } @others;
}

# Pairs of a call and what makes it the column's type, and keeps it small
my %plain_calls = (
	int => [
		(map { [ $_, '(%s %% 1000)::int' ] } qw{count(*) count(*) count(t.v) sum(t.v) sum(t.v) sum(t.v::int8)}),
		(map { [ $_, '%s' ] } qw{min(t.v) max(t.v) max(t.k) bit_or(t.v) bit_xor(t.v) odd_sum(t.v)}),
		[ 'bool_and(t.v > 0)', '%s::int' ], [ 'bool_or(t.v > 7)', '%s::int' ]
	],
	numeric => [
		(map { [ $_, '%s' ] } qw{sum(t.x) min(t.x) max(t.x)}),
		map { [ $_, 'round(%s::numeric, 3)' ] }
		  qw{avg(t.v) avg(t.x) var_pop(t.v) stddev(t.x) sum(t.v::float8) avg(t.v::float8) spread(t.v)}
	],
	text => [ [ 'min(t.g)', '%s' ], [ 'max(t.g)', '%s' ] ]);
my %sorting_calls = (
	int => [
		(map { [ $_, '%s::int' ] } 'count(DISTINCT t.v)', 'count(DISTINCT t.x)', 'count(DISTINCT t.g)',
			'sum(DISTINCT t.v)', 'odd_sum(DISTINCT t.v)', 'mode() WITHIN GROUP (ORDER BY t.v)',
			(map { "percentile_disc($_) WITHIN GROUP (ORDER BY t.v DESC)" } 0, 0.3, 0.5, 1),
			'rank(3) WITHIN GROUP (ORDER BY t.v)'),
		(map { [ "weir.$_(t.v, t.ts + t.v * interval '1 us')", '%s' ] } qw(first last)),
		[ 'array_agg(t.v ORDER BY t.ts DESC, t.v)', '(%s)[1]' ]
	],
	numeric => [
		map { [ $_, 'round(%s::numeric, 3)' ] } 'avg(DISTINCT t.x)',
		'percentile_cont(0.25) WITHIN GROUP (ORDER BY t.v)', 'percentile_cont(0.9) WITHIN GROUP (ORDER BY t.x DESC)'
	],
	text => [
		map { [ $_, 'left(md5(%s::text), 2)' ] } q{string_agg(t.g, ',' ORDER BY t.ts, t.g)},
		q{string_agg(DISTINCT t.g, ',' ORDER BY t.g)}, 'array_agg(t.v ORDER BY t.v DESC)',
		'jsonb_agg(t.k ORDER BY t.k)', 'percentile_disc(0.6) WITHIN GROUP (ORDER BY t.g)'
	]);
my %type_of = (k => 'int', g => 'text', v => 'int', x => 'numeric');

sub filter_clause { return chance(0.15) ? ' FILTER (WHERE ' . condition('t') . ')' : '' }

# With $adds_up, it is one that can be combined from those of slices.
sub aggregate
{
	my ($column, $adds_up) = @_;

	return pick('min(t.ts)', 'max(t.ts)') if $column eq 'ts';
	return pick('min', 'max', $column eq 'g' ? () : ('sum', 'count')) . "(t.$column)" . filter_clause() . "::$type_of{$column}"
	  if $adds_up;
	my ($call, $format) = @{ pick(@{ (chance(0.2) ? \%sorting_calls : \%plain_calls)->{ $type_of{$column} } }) };

	return sprintf $format, $call . filter_clause();
}

sub frame
{
	my ($mode, $distance) = @_;
	my @bounds = ('UNBOUNDED PRECEDING', $distance->() . ' PRECEDING', 'CURRENT ROW',
		$distance->() . ' FOLLOWING', 'UNBOUNDED FOLLOWING');
	my ($start, $end) = @{ weighted(6 => [ 1, 2 ], 2 => [ 0, 2 ], 2 => [ 1, 3 ], 1 => [ 0, 1 ], 1 => [ 2, 3 ],
			1 => [ 0, 4 ], 1 => [ 2, 4 ], 1 => [ 3, 4 ], 1 => [ 1, 1 ], 1 => [ 3, 3 ]) };

	return " $mode BETWEEN $bounds[$start] AND $bounds[$end]"
	  . (chance(0.15) ? ' EXCLUDE ' . pick('CURRENT ROW', 'GROUP', 'TIES') : '');
}

# A window function for column v or x.  $key is the first, or only, column of its order.  Of two calls,
# only one may tell identical rows apart, or else how their values pair up would be left open.
sub window_call
{
	my ($relation, $column, $partition, $key, $sees_only_peers) = @_;
	my $total = "$partition ORDER BY " . total_order($relation, $key);
	my $tied = "$partition ORDER BY $key";
	my $rows = frame('ROWS', sub { between(0, 4) });
	my ($call, $format) = @{ pick(@{ $plain_calls{ $type_of{$column} } }) };
	my $over = sub { sprintf $format, $call . filter_clause() . " OVER ($_[0])" };

	return weighted(
		3 => $over->($tied . frame('RANGE', sub { $key =~ /ts/ ? seconds(between(0, 20)) : between(0, 3) })),
		1 => $over->($tied . frame('GROUPS', sub { between(0, 2) })),
		2 => $over->($tied),
		1 => $over->($partition),
		1 => $column eq 'v' ? pick('rank()', 'dense_rank()') . " OVER ($tied)::int"
		: 'round(' . pick('percent_rank()', 'cume_dist()') . " OVER ($tied)::numeric, 3)")
	  if $sees_only_peers || chance(0.45);
	return weighted(
		3 => $over->($total . $rows),
		1 => $over->("$total ROWS UNBOUNDED PRECEDING"),
		3 => pick("lag(t.$column)", "lag(t.$column, 2, t.$column)", "lead(t.$column)") . " OVER ($total)",
		1 => pick("first_value(t.$column)", "last_value(t.$column)", "nth_value(t.$column, 2)") . " OVER ($total$rows)",
		1 => pick('row_number()', 'ntile(3)') . " OVER ($total)::$type_of{$column}");
}

1;
