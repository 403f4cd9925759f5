# Random definitions of continuous queries.
#
# Every relation has the columns k, g, v, x and ts, and some a window, w, so any operator can take
# any other's output.  A relation is a hash:
#
#   name or sql   a stream or a result, or else a SELECT
#   has_w         it has column w
#   timed         ts is still a stream's event time
#   large         it may have many more rows than a stream, and is not joined again
#   settles       when a row can no longer change: 'at once', 'with w', 'in time' or 'never'
#   late          if it is known which rows are late: a condition on ts and the watermark, "mark"
#   hop           the call of weir.hop, if it does nothing but group a stream by that
#   streams       the streams that it reads, as keys
#   constructs    the operators in it, as keys
package Continuous::Query;

use strict;
use warnings FATAL => 'all';
use Exporter 'import';
use List::Util qw(any);

use Continuous::Expression;
use Continuous::Report;
use Continuous::Subquery;
use Differential::Random;

our @EXPORT = qw(columns_of constructs random_definition with_last_step);

my @columns = qw(k g v x ts);

sub columns_of
{
	my ($relation) = @_;

	return @columns, $relation->{has_w} ? 'w' : ();
}

sub from
{
	my ($relation, $alias) = @_;

	return ($relation->{name} // "($relation->{sql})") . ' ' . ($alias // 't');
}

# The columns of t, but for those given
sub targets
{
	my ($relation, %given) = @_;

	return join ', ', map { $given{$_} ? "$given{$_} AS $_" : "t.$_" } @columns,
	  $relation->{has_w} || $given{w} ? 'w' : ();
}

sub derive
{
	my ($inputs, $sql, %properties) = @_;

	return {
		sql => $sql,
		has_w => $inputs->[0]{has_w},
		large => scalar(any { $_->{large} } @$inputs),
		settles => 'never',
		streams => { map { %{ $_->{streams} } } @$inputs },
		constructs => { map { %{ $_->{constructs} } } @$inputs },
		%properties
	};
}

# For an operator that looks at one row at a time
sub row_by_row
{
	my ($input, $sql) = @_;

	return derive([$input], $sql, %$input{qw(timed settles)});
}

sub is_events
{
	my (@relations) = @_;

	return !any { !$_->{timed} || $_->{settles} ne 'at once' } @relations;
}

sub filter
{
	my ($input) = @_;

	return row_by_row($input, 'SELECT ' . targets($input) . ' FROM ' . from($input) . ' WHERE ' . condition('t'));
}

sub project
{
	my ($input) = @_;

	return row_by_row($input,
		'SELECT ' . targets($input, map { $_ => scalar_for($_) } some(2, qw(k g v x))) . ' FROM ' . from($input));
}

sub expand
{
	my ($input) = @_;
	my $call = pick('generate_series(1, t.v % 3)', 'unnest(ARRAY[t.k, t.v])');

	return row_by_row($input, 'SELECT ' . targets($input, v => $call) . ' FROM ' . from($input)) if chance(0.3);
	return row_by_row($input,
		'SELECT ' . targets($input, v => 'n') . ' FROM ' . from($input) . pick(", $call n", " LEFT JOIN $call n ON true"));
}

sub look_up
{
	my ($input) = @_;
	my $plain = 'SELECT ' . targets($input) . ' FROM ' . from($input);
	my $joined = 'SELECT ' . targets($input, g => 'd.g', v => 't.v + d.v') . ' FROM ';

	return row_by_row(
		$input,
		weighted(
			4 => $joined . from($input) . pick(' JOIN', ' LEFT JOIN') . ' d ON d.k = t.k' . pick('', '', ' AND d.v <= t.v'),
			1 => $joined . from($input) . pick(' JOIN', ' LEFT JOIN') . ' d ON d.g = t.g AND t.k / 2 = d.k',
			1 => $joined . 'd RIGHT JOIN ' . from($input) . ' ON d.k = t.k',
			1 => "$plain WHERE " . pick('', 'NOT ') . 'EXISTS (SELECT FROM d WHERE d.k = t.k AND d.v > 2)',
			1 => "$plain WHERE t.k " . pick('IN', 'NOT IN') . ' (SELECT k FROM d WHERE v > 4 AND k >= 0)',
			1 => 'SELECT ' . targets($input, v => '(SELECT max(d.v) FROM d WHERE d.k = t.k)') . ' FROM ' . from($input)));
}

sub slide
{
	my ($input) = @_;
	my $edge = sub { 'weir.watermark(\'' . (sort keys %{ $input->{streams} })[0] . '\') - ' . seconds($_[0]) };
	my ($newer, $older) = ('t.ts ' . pick('>', '>=') . ' ' . $edge->(between(10, 40)),
		't.ts ' . pick('<', '<=') . ' ' . $edge->(between(0, 9)));

	return derive([$input],
		'SELECT ' . targets($input) . ' FROM ' . from($input) . ' WHERE '
		  . weighted(4 => $newer, 1 => $older, 1 => "$newer AND $older"));
}

# A SELECT that groups by some columns of t, or expressions, and by the window given, if any
sub grouped
{
	my ($from, $window, @keys) = @_;
	my $adds_up = $window && chance(0.3);
	my %is_key = map { $_ => 1 } @keys;
	my @groups = ((map { /\W/ ? $_ : "t.$_" } @keys), $window // ());

	return 'SELECT ' . targets({}, w => $window, map { $_ => aggregate($_, $adds_up) } grep { !$is_key{$_} } @columns)
	  . " FROM $from" . (@groups ? ' GROUP BY ' . join ', ', @groups : '')
	  . (chance(0.2) ? ' HAVING ' . pick('count(*) > 1', 'sum(t.v) < 12', 'count(*) % 2 = 1', 'max(t.x) > 1') : '');
}

sub random_keys { return @{ weighted(4 => ['k'], 2 => [], 1 => ['g'], 1 => [qw(k g)], 1 => ['x'], 1 => ['v']) } }

sub settles_by_window
{
	my ($input) = @_;

	return $input->{settles} eq 'with w' ? 'with w' : 'never';
}

sub group
{
	my ($input) = @_;
	my $by_window = $input->{has_w} && chance(0.7);

	return derive([$input], grouped(from($input), $by_window ? 't.w' : undef, random_keys()),
		has_w => $by_window, large => 0, settles => $by_window ? settles_by_window($input) : 'never');
}

sub alignment { return weighted(6 => '', 1 => q{, origin => '2020-01-01 00:00:03+00'}, 1 => q{, timezone => 'Asia/Kathmandu'}) }

sub tumble_call { return q{weir.tumble(t.ts, '} . pick(1, 7, 10, 30) . q{ s'} . alignment() . ')' }

sub hop_call
{
	my ($size, $slide) = @{ pick([ 10, 5 ], [ 20, 5 ], [ 10, 4 ], [ 9, 9 ], [ 4, 10 ], [ 30, 10 ]) };

	return "weir.hop(t.ts, '$size s', '$slide s'" . alignment() . ')';
}

sub windowed
{
	my ($input, $sql, $late) = @_;

	# Above a join, a window stays open until its rows can find no more partners.
	my $settles = (any { $input->{constructs}{$_} } qw(bounded_join chain_join)) ? 'in time' : 'with w';

	return derive([$input], $sql, has_w => 1, settles => is_events($input) ? $settles : 'never',
		late => $input->{name} && $input->{timed} ? $late : undef);
}

sub tumble
{
	my ($input) = @_;
	my $call = tumble_call();

	return windowed($input, grouped(from($input), $call, random_keys()), "upper($call) <= mark");
}

sub hop
{
	my ($input) = @_;
	my $call = hop_call();
	my $relation = windowed($input, grouped(from($input) . ", $call hop", 'hop', random_keys()),
		"(SELECT max(upper(w)) FROM $call w) <= mark");

	return { %$relation, hop => $relation->{late} && $call };
}

# Groups by a window that is written without weir's functions
sub period
{
	my ($input) = @_;
	my $epoch = pick('extract(epoch FROM t.ts)', q{date_part('epoch', t.ts)});
	my $size = pick(2, 7, 10, 30);
	my ($key, $end) = @{ pick(
		[ q{date_trunc('minute', t.ts)}, q{$ + interval '1 min'} ],
		[ q{date_trunc('minute', t.ts AT TIME ZONE 'Asia/Kathmandu')}, undef ],
		[ "date_bin('$size s', t.ts, '2001-01-01 00:00:03')", "\$ + interval '$size s'" ],
		[ "floor($epoch / $size)", "to_timestamp((\$ + 1) * $size)" ],
		[ "to_timestamp(floor($epoch / $size) * $size)", "\$ + interval '$size s'" ],
		[ "floor($epoch)::bigint / $size * $size", "to_timestamp(\$ + $size)" ]) };
	my $relation = windowed($input, grouped(from($input), undef, $key, random_keys()),
		$end && ($end =~ s/\$/$key/r) . ' <= mark');

	return { %$relation, has_w => 0, settles => is_events($input) && $end ? 'in time' : 'never' };
}

# Groups windows by larger ones
sub rollup
{
	my ($input) = @_;
	my $call = q{weir.tumble(lower(t.w), '} . pick(7, 30, 60) . q{ s')};

	return derive([$input], grouped(from($input), $call, random_keys()), large => 0,
		settles => $input->{settles} eq 'with w' && !$input->{constructs}{session} ? 'in time' : 'never');
}

sub session
{
	my ($input) = @_;
	my @keys = @{ weighted(4 => ['k'], 1 => [], 1 => [qw(k g)]) };
	my $gap = pick(2, 5, 12);
	my $call = "weir.session(t.ts, '$gap s') OVER (" . partition(@keys) . ' ORDER BY t.ts)';
	my $rows = 'SELECT ' . targets($input, w => $call) . ' FROM ' . from($input);

	return windowed($input, chance(0.8) ? grouped("($rows) t", 't.w', @keys) : $rows, undef);
}

sub distinct
{
	my ($input) = @_;

	return derive([$input],
		'SELECT DISTINCT ' . targets($input, ts => "date_trunc('minute', t.ts)", v => 't.v % 2', g => 'left(t.g, 1)')
		  . ' FROM ' . from($input));
}

sub partition
{
	my (@keys) = @_;

	return @keys ? 'PARTITION BY ' . join ', ', map { "t.$_" } @keys : '';
}

sub partition_keys
{
	my ($input) = @_;

	return $input->{has_w} && chance(0.7) ? ('w', some(between(0, 1), 'g')) : random_keys();
}

sub over
{
	my ($input) = @_;
	my @keys = partition_keys($input);
	my $key = weighted(6 => 't.ts', 1 => 't.ts DESC', 1 => 't.v', 1 => 't.k DESC');
	my @replaced = some(between(1, 2), qw(v x));
	my %calls = map { $_ => window_call($input, $_, partition(@keys), $key, $_ ne $replaced[0]) } @replaced;

	return derive([$input], 'SELECT ' . targets($input, %calls) . ' FROM ' . from($input),
		settles => (any { $_ eq 'w' } @keys) ? settles_by_window($input) : 'never');
}

sub ranking_key { return pick('t.ts DESC', 't.ts DESC', 't.ts', 't.v DESC', 't.x') }

sub top
{
	my ($input) = @_;
	my @keys = partition_keys($input);
	my $function = weighted(3 => 'row_number', 1 => 'rank', 1 => 'dense_rank');
	my $order = $function eq 'row_number' ? total_order($input, ranking_key()) : ranking_key();
	my $ranked = 'SELECT ' . targets($input) . ", $function() OVER (" . partition(@keys) . " ORDER BY $order) AS place"
	  . ' FROM ' . from($input);

	return derive([$input],
		'SELECT ' . targets($input, chance(0.4) ? (v => 't.place::int') : ()) . " FROM ($ranked) t WHERE t.place "
		  . pick('= 1', '<= 1', '<= 3', '< 3', '= 2'),
		settles => (any { $_ eq 'w' } @keys) ? settles_by_window($input) : 'never');
}

sub distinct_on
{
	my ($input) = @_;
	my @keys = map { "t.$_" } $input->{has_w} ? 'w' : some(between(1, 2), qw(k g));

	return derive([$input],
		'SELECT DISTINCT ON (' . join(', ', @keys) . ') ' . targets($input) . ' FROM ' . from($input)
		  . ' ORDER BY ' . total_order($input, @keys, ranking_key()),
		large => 0, settles => settles_by_window($input));
}

sub limit
{
	my ($input) = @_;
	my $rows = 'SELECT ' . targets($input) . ' FROM ' . from($input) . ' ORDER BY ';

	return derive([$input],
		chance(0.15) ? $rows . ranking_key() . ' FETCH FIRST 3 ROWS WITH TIES'
		: $rows . total_order($input, ranking_key()) . ' LIMIT ' . pick(1, 3, 20) . pick('', '', ' OFFSET 2'),
		large => 0);
}

sub union_all
{
	my (@inputs) = @_;

	return derive(\@inputs, join(' UNION ALL ', map { 'SELECT ' . targets({}) . ' FROM ' . from($_) } @inputs),
		has_w => 0, is_events(@inputs) ? (timed => 1, settles => 'at once') : ());
}

# Coarse values, so that the sides have rows in common
sub set_operation
{
	my (@inputs) = @_;
	my $targets = targets({}, g => 'NULL::text', v => 't.v % 2', x => 'sign(t.x)', ts => "date_trunc('hour', t.ts)");

	return derive(\@inputs,
		join(pick(' UNION ', ' EXCEPT ', ' INTERSECT ', ' EXCEPT ALL ', ' INTERSECT ALL '),
			map { "SELECT $targets FROM " . from($_) } @inputs),
		has_w => 0);
}

sub join_keys
{
	return weighted(6 => 't.k = u.k', 1 => 't.k = u.k AND t.g = u.g', 1 => 't.k = u.v', 1 => 't.k = u.k AND t.x = u.x')
	  . weighted(5 => '', 1 => ' AND t.v < u.v', 1 => ' AND ' . condition(pick(qw(t u))));
}

sub time_bounds
{
	my ($before, $after) = map { seconds($_) } between(0, 12), between(1, 12);

	return pick("u.ts BETWEEN t.ts - $before AND t.ts + $after", "u.ts > t.ts AND u.ts < t.ts + $after",
		"t.ts >= u.ts AND t.ts - $after <= u.ts", "u.ts BETWEEN t.ts - interval '30 s' AND t.ts - $before");
}

# A join of any kind on a condition.  Returns its SQL, and the kind.
sub joined
{
	my ($left, $right, $condition, $has_w) = @_;
	my $kind = weighted(3 => 'INNER', 2 => 'LEFT', 1 => 'RIGHT', 2 => 'FULL', 1 => 'EXISTS', 2 => 'NOT EXISTS');
	my %window = $has_w ? (w => { RIGHT => 'u.w', FULL => 'coalesce(t.w, u.w)' }->{$kind} // 't.w') : ();

	return 'SELECT ' . targets({}, %window) . ' FROM ' . from($left)
	  . " WHERE $kind (SELECT FROM " . from($right, 'u') . " WHERE $condition)", $kind
	  if $kind =~ /EXISTS/;
	return 'SELECT ' . targets({}, k => 'coalesce(t.k, u.k)', v => 'u.v', %window) . ' FROM ' . from($left)
	  . " $kind JOIN " . from($right, 'u') . " ON $condition", $kind;
}

# weir.emit = final is refused for a full join.
sub settles_by_time
{
	my ($kind) = @_;

	return $kind eq 'FULL' ? 'never' : 'in time';
}

sub unbounded_join
{
	my (@inputs) = @_;
	my ($sql, $kind) = joined(@inputs, join_keys());

	return derive(\@inputs, $sql, has_w => 0, large => 1, $kind eq 'INNER' && is_events(@inputs) ? (settles => 'at once') : ());
}

sub bounded_join
{
	my (@inputs) = @_;
	my ($sql, $kind) = joined(@inputs, join_keys() . ' AND ' . time_bounds());

	return derive(\@inputs, $sql, has_w => 0,
		is_events(@inputs) ? (settles => $kind eq 'INNER' ? 'at once' : settles_by_time($kind), timed => $kind eq 'INNER') : (large => 1));
}

# Three or four inputs, each joined to an earlier one: by time bounds, by window, or by key alone
sub chain_join
{
	my (@inputs) = @_;
	my @aliases = qw(t u y z);
	my $kind = weighted(3 => 'bounds', 1 => 'window', 1 => 'keys', 1 => 'mixed');
	my $call = tumble_call();
	my @conditions;

	push @inputs, $inputs[0] if chance(0.25);
	for my $i (1 .. $#inputs)
	{
		my %alias = (t => $aliases[ rand $i ], u => $aliases[$i]);
		my $by_time = $kind eq 'bounds' || $kind eq 'mixed' && $i == 1 ? ' AND ' . time_bounds()
		  : $kind eq 'window' ? " AND $call = " . $call =~ s/t\.ts/u.ts/r : ' AND t.g = u.g AND t.v = u.v';

		push @conditions, (pick(join_keys(), join_keys(), 't.k + 1 = u.v') . $by_time) =~ s/\b([tu])\./$alias{$1}./gr;
	}
	return derive(\@inputs,
		'SELECT ' . targets({}, v => 'u.v', x => 'y.x') . ' FROM ' . join(', ', map { from($inputs[$_], $aliases[$_]) } 0 .. $#inputs)
		  . ' WHERE ' . join(' AND ', @conditions),
		has_w => 0, large => 1, is_events(@inputs) ? (settles => 'at once', timed => $kind eq 'bounds') : ());
}

sub window_join
{
	my (@inputs) = @_;
	my $call = chance(0.7) ? tumble_call() : hop_call();
	my @sides = map {
		my $from = from($_) . ", $call win";

		+{ sql => chance(0.5) ? grouped($from, 'win', 'k') : 'SELECT ' . targets({}, w => 'win') . " FROM $from" }
	} @inputs;
	my ($sql, $kind) = joined(@sides, 't.w = u.w AND ' . join_keys(), 1);

	return derive(\@inputs, $sql, has_w => 1, large => 1, is_events(@inputs) ? (settles => settles_by_time($kind)) : ());
}

sub as_of_join
{
	my ($left, $right) = @_;
	my $latest = 'LATERAL (SELECT u.v, u.x FROM ' . from($right, 'u') . ' WHERE ' . pick('u.k = t.k AND ', 'u.k = t.k AND ', '')
	  . 'u.ts ' . pick('<=', '<=', '<') . ' t.ts ORDER BY u.ts DESC, u.v, u.x LIMIT 1) u';

	return derive([ $left, $right ],
		'SELECT ' . targets($left, v => 'u.v', x => 'u.x') . ' FROM ' . from($left)
		  . pick(", $latest", " LEFT JOIN $latest ON true"),
		is_events($left, $right) ? (settles => 'in time') : ());
}

sub subquery
{
	my ($left, $right) = @_;
	my $from = from($right, 'u');
	my $value = '(SELECT ' . pick('max(u.v)', 'count(*)::int', 'avg(u.v)::int') . " FROM $from" . pick('', ' WHERE u.k = t.k') . ')';
	my $plain = 'SELECT ' . targets($left) . ' FROM ' . from($left);

	return derive([ $left, $right ],
		pick("$plain WHERE t.v IN (SELECT u.v FROM $from WHERE u.k = 1)", "$plain WHERE t.v " . pick('>=', '<') . " $value",
			'SELECT ' . targets($left, v => $value) . ' FROM ' . from($left)));
}

sub nested_subquery
{
	my ($left, $right) = @_;
	my $source = from($right, '');
	my $plain = 'SELECT ' . targets($left) . ' FROM ' . from($left);
	my $valued = 'SELECT ' . targets($left, v => subquery_value($source, 't')) . ' FROM ' . from($left);

	return derive([ $left, $right ],
		weighted(3 => "$plain WHERE " . subquery_test($source, 't'), 3 => $valued,
			1 => 'SELECT ' . targets($left, v => 'u.v') . ' FROM ' . from($left) . ' LEFT JOIN ' . from($right, 'u')
			  . ' ON t.k = u.v AND t.g = u.g AND ' . subquery_test($source, qw(t u))));
}

sub lateral_join
{
	my ($left, $right) = @_;
	my $lateral = lateral_subquery(from($right, ''), 't') . ' u';

	return derive([ $left, $right ],
		'SELECT ' . targets($left, v => 'u.v', x => 'u.x') . ' FROM ' . from($left)
		  . pick(", $lateral", " LEFT JOIN $lateral ON true", " LEFT JOIN $lateral ON u.v <= t.v"),
		large => 1);
}

sub report
{
	my ($input, $form, @arguments) = @_;

	return derive([$input], $form->(from($input, ''), @arguments), has_w => 0);
}

sub grouping_sets { my ($input) = @_; return report($input, \&subtotals) }
sub several_sets { my ($input) = @_; return report($input, \&set_calls) }
sub gap_filling { my ($input) = @_; return report($input, \&filled_gaps) }
sub recursion { my ($input) = @_; return report($input, \&recursive_rows) }
sub offset { my ($input) = @_; return report($input, \&skipped_rows) }

sub current_time
{
	my ($input) = @_;

	return report($input, \&moving_time, 'weir.watermark(\'' . (sort keys %{ $input->{streams} })[0] . '\')');
}

# The rows that have their window's, or their key's, greatest value
sub common_table
{
	my ($input) = @_;
	my $key = $input->{has_w} ? 'w' : 'k';

	return derive([$input],
		'WITH c AS (SELECT ' . targets($input) . ' FROM ' . from($input) . ') SELECT ' . targets($input)
		  . " FROM c t JOIN (SELECT $key, max(v) AS v FROM c GROUP BY $key) u ON t.$key = u.$key AND t.v >= u.v",
		settles => settles_by_window($input));
}

# Each operator's weight, and its number of inputs
my %operators = (
	filter => [ 2, 1 ], project => [ 2, 1 ], expand => [ 1, 1 ], look_up => [ 2, 1 ], slide => [ 2, 1 ],
	group => [ 5, 1 ], tumble => [ 3, 1 ], hop => [ 3, 1 ], session => [ 2, 1 ], distinct => [ 1, 1 ],
	period => [ 3, 1 ], rollup => [ 10, 1 ],
	over => [ 4, 1 ], top => [ 2, 1 ], distinct_on => [ 1, 1 ], limit => [ 1, 1 ], common_table => [ 2, 1 ],
	grouping_sets => [ 2, 1 ], several_sets => [ 1.5, 1 ], gap_filling => [ 1.5, 1 ], recursion => [ 3, 1 ], offset => [ 1, 1 ],
	current_time => [ 3, 1 ], nested_subquery => [ 4, 2 ], lateral_join => [ 2.5, 2 ],
	union_all => [ 1, 2 ], set_operation => [ 1.5, 2 ], unbounded_join => [ 2, 2 ], bounded_join => [ 2, 2 ],
	window_join => [ 1.5, 2 ], as_of_join => [ 1.5, 2 ], subquery => [ 1.5, 2 ], chain_join => [ 3, 3 ]);

sub constructs { return sort keys %operators }    ## no critic (ProhibitReturnSort)

sub fits
{
	my ($operator, $setting, @inputs) = @_;

	return $inputs[0]{timed} && $setting->{time_type} eq 'timestamptz' if $operator =~ /slide|current_time/;
	return 0 if $operator =~ /chain_join|nested_subquery|lateral_join|recursion/ && $setting->{is_large};
	return !any { $_->{large} } @inputs if $operator =~ /join|subquery|over|recursion/;
	return is_events(@inputs) || chance(0.3) if $operator =~ /tumble|hop|session|period/;
	return $inputs[0]{has_w} if $operator eq 'rollup';
	return 1;
}

sub relation
{
	my ($setting, $depth) = @_;

	return $setting->{source}->() if $depth == 0;
	my $operator = weighted(map { $operators{$_}[0] => $_ } constructs());
	my @inputs = some(3, map { relation($setting, $_ == 1 ? $depth - 1 : int rand $depth) } 1 .. $operators{$operator}[1]);

	return relation($setting, $depth) if !fits($operator, $setting, @inputs);
	my $relation = __PACKAGE__->can($operator)->(@inputs);

	$relation->{constructs}{$operator} = 1;
	return $relation;
}

# A relation with "sql".  The setting has the "time_type" of the streams, whether they are large,
# and a function, "source", that returns a relation to read.
sub random_definition
{
	my ($setting) = @_;

	return relation($setting, weighted(4 => 1, 4 => 2, 2 => 3));
}

# The relation with a step after it that looks at one row at a time
sub with_last_step
{
	my ($relation) = @_;

	return chance(0.5) ? filter($relation) : project($relation);
}

1;
