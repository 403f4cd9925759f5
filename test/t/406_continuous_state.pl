# Where late rows are skipped, the state of a windowed query does not grow with the events that it has seen.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

# A result table has its window or its event time, without which each of its rows takes memory.
my $node = WeirTest->launch('main', 'log_statement = none');
my $tumble = q{weir.tumble(ts, '10 s')};
my %queries = (
	tumbling => "SELECT k, $tumble, count(DISTINCT v) FROM a GROUP BY 1, 2",
	tumbling_in_from => "SELECT k, w, count(*) FROM a, $tumble w GROUP BY k, w",
	hopping => q{SELECT k, w, max(v) FROM a, weir.hop(ts, '20 s', '5 s') w GROUP BY k, w},
	sessions => q{SELECT k, w, count(*) FROM (SELECT k, weir.session(ts, '1 s') OVER (PARTITION BY k ORDER BY ts) AS w FROM a) s
				   GROUP BY k, w},
	sliding => q{SELECT k, min(v) FROM a WHERE ts > weir.watermark('a') - interval '10 s' GROUP BY k},
	row_frame => 'SELECT ts, sum(v) OVER (PARTITION BY k % 10 ORDER BY ts ROWS 5 PRECEDING) FROM a',
	running_sum => 'SELECT ts, sum(v) OVER (PARTITION BY k % 10 ORDER BY ts) FROM a',
	session_rows => q{SELECT weir.session(ts, '1 s') OVER (PARTITION BY k ORDER BY ts), v FROM a},
	range_frame => q{SELECT ts, max(v) OVER (PARTITION BY k ORDER BY ts RANGE '5 s' PRECEDING) FROM a},
	window_top => "SELECT * FROM (SELECT $tumble, v, rank() OVER (PARTITION BY $tumble ORDER BY v) FROM a) s WHERE rank <= 3",
	window_peak => "SELECT w, max(n) FROM (SELECT k, $tumble AS w, count(*) AS n FROM a GROUP BY 1, 2) s GROUP BY w",
	window_distinct => "SELECT DISTINCT k, $tumble FROM a",
	latest => 'SELECT DISTINCT ON (k % 10) k % 10, v FROM a ORDER BY k % 10, ts DESC',
	window_join => q{SELECT a.v FROM a JOIN b ON a.v = b.v AND weir.tumble(a.ts, '10 s') = weir.tumble(b.ts, '10 s')},
	join_to_groups => "SELECT w, n FROM (SELECT k, w FROM a, $tumble w) l
						 LEFT JOIN (SELECT k, w, count(*) AS n FROM b, $tumble w GROUP BY k, w) r USING (k, w)",
	hopping_peak => q{WITH c AS (SELECT k, w, count(*) AS n FROM a, weir.hop(ts, '20 s', '5 s') w GROUP BY k, w)
					  SELECT k, w FROM c JOIN (SELECT w, max(n) AS n FROM c GROUP BY w) m USING (w, n)},
	window_except => "SELECT k, $tumble FROM a EXCEPT SELECT k + 1, $tumble FROM b",
	window_of_a_result => 'SELECT tumble, max(count) FROM tumbling GROUP BY 1',
	bounded_join => q{SELECT a.ts, b.v FROM a LEFT JOIN b ON a.v = b.v AND b.ts BETWEEN a.ts AND a.ts + interval '5 s'},
	bounded_anti_join => q{SELECT ts FROM a WHERE NOT EXISTS (
							 SELECT FROM b WHERE k = a.k AND ts > a.ts AND ts < a.ts + interval '5 s')},
	as_of_join => 'SELECT a.ts, b.v FROM a, LATERAL (SELECT v FROM b WHERE k % 10 = a.k % 10 AND ts <= a.ts ORDER BY ts DESC LIMIT 1) b');

$node->sql("CREATE TABLE $_ (k int, v int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '5 s')")
  for qw(a b);
$node->sql(join ';', map { "CREATE TABLE $_ WITH (weir.continuous, weir.on_late = skip) AS $queries{$_}" } sort keys %queries);

# Each minute is like the last, but for its keys.  Returns each query's rows of state, and its bytes.
sub state_after
{
	my (@minutes) = @_;
	my $events = q{SELECT n / 30 * 10 + n % 3, n, timestamptz '2020-01-01' + n * interval '100 ms'
					 FROM generate_series(600 * :minute, 600 * :minute + 599) n};

	$node->sql(join '', map { "\\set minute $_\nINSERT INTO a $events; INSERT INTO b $events; SELECT weir.sync();\n" } @minutes);
	return map { my ($name, @sizes) = split /\|/; ($name => \@sizes) } split /\n/,
	  $node->sql('SELECT name, state_rows, memory_bytes FROM weir.queries');
}

my %early = state_after(0 .. 2);
my %late = state_after(3 .. 29);

for my $name (sort keys %queries)
{
	cmp_ok($early{$name}[0], '>', 0, "$name has state");
	cmp_ok($late{$name}[0], '<=', 1.2 * $early{$name}[0], 'no more rows of it at ten times the events');

	# The keys of closed windows are forgotten some thousands at a time.
	cmp_ok($late{$name}[1], '<=', 2 * $early{$name}[1] + 2**18, 'and little more memory');
}

# Late rows are counted at once, but a flood of them is logged only once.
$node->sql(q{INSERT INTO a VALUES (1, 1, '2020-01-01'); SELECT weir.sync();}) for 1 .. 3;
is($node->sql(q{SELECT rejected_rows FROM weir.queries WHERE name = 'tumbling'::regclass}), 3, 'late rows are counted');
is(scalar(() = PostgreSQL::Test::Utils::slurp_file($node->logfile) =~ /late rows? of continuous query "tumbling"/g),
	1, 'and logged at a bounded rate');

done_testing();
