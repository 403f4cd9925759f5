# Continuous queries with every kind of state that weir 0.1.0 logs.  They are what a user of that
# release may have, so they do not follow what later ones accept or refuse.
package Upgrade::Workload;

use strict;
use warnings FATAL => 'all';
use parent 'Continuous::Workload';

use List::Util qw(pairs);

my $window = q{weir.tumble(ts, '2 s')};
my $is_closed = q{upper(w) <= weir.watermark('public.click')};
my $soon = q{c.k = s.k AND s.ts BETWEEN c.ts AND c.ts + interval '500 ms'};
my $sessions = q{(SELECT k, v, weir.session(ts, '300 ms') OVER (PARTITION BY k ORDER BY ts) AS w FROM click) s};

# "plan" has the lines that 0.1.0's weir.explain must show.  The floats are sums of few bits, and so exact.
my @queries = pairs(
	copy_log => { sql => 'SELECT k, v, ts FROM click WHERE v <> 3', plan => ['Read click'] },
	totals => {
		sql => q{SELECT k, count(*) AS n, sum(v), avg(v), min(v), max(ts) AS last, bit_xor(v), bool_or(v = 7),
						count(*) FILTER (WHERE v > 20) AS high, max('v' || v) AS word FROM click GROUP BY k},
		plan => ['Group: kept']
	},
	sums => {
		sql => q{SELECT k, sum(v::bigint) AS big, sum(v * 1.25) AS exact, avg(v::numeric), var_pop(v), sum(v / 4::float8) AS double,
						avg(v::float8) AS mean, sum(v::real) AS single, sum(v * interval '1 s') AS span,
						avg(v * interval '1 s') AS usual, sum(v::money) AS cash FROM click GROUP BY k},
		plan => ['Group: kept']
	},
	changing => {
		sql => q{SELECT n % 3 AS third, count(*), sum(n), avg(n), min(n), max(word), sum(avg) AS exact, avg(avg) AS usual,
						sum(n::float8) AS double, avg(n::float8) AS mean, sum(n::real) AS single, count(DISTINCT high) AS kinds
				   FROM totals GROUP BY 1},
		plan => [ 'Group: kept', 'Distinct: kept' ]
	},
	repeated => {
		sql => qq{SELECT k, $window AS w, array_agg(v ORDER BY ts), mode() WITHIN GROUP (ORDER BY v) FROM click GROUP BY 1, 2},
		plan => ["Group: kept until time passes, computed again from a group's rows"]
	},
	medians => {
		sql => q{SELECT w, percentile_disc(0.5) WITHIN GROUP (ORDER BY v), percentile_cont(0.25) WITHIN GROUP (ORDER BY v)
				   FROM sale, weir.hop(ts, '6 s', '2 s') w GROUP BY w},
		plan => [ 'Hop', 'Group: kept until time passes' ]
	},
	sliced => {
		sql => q{SELECT k, w, count(*), max(v) FROM sale, weir.hop(ts, '6 s', '2 s') w GROUP BY k, w},
		plan => [ 'Slice', 'Hop' ]
	},
	kinds => {
		sql => qq{SELECT $window AS w, count(DISTINCT v) FROM click GROUP BY 1},
		plan => ['Distinct: kept until time passes']
	},
	windows => { sql => qq{SELECT k, $window AS w, count(*) AS n, avg(v) FROM click GROUP BY 1, 2}, plan => ['Group: kept until time passes'] },
	changes_log => { sql => 'SELECT k, count(*), sum(v) FROM sale GROUP BY k', plan => ['Group: kept'] },
	closed_log => {
		sql => qq{SELECT k, $window AS w, count(*) AS n, avg(v) FROM click GROUP BY 1, 2},
		final => $is_closed,
		plan => ['Group: kept until time passes']
	},
	leaders_log => {
		sql => qq{SELECT DISTINCT ON (w) w, k, n FROM (SELECT k, $window AS w, count(*) AS n FROM click GROUP BY 1, 2) c
				   ORDER BY w, n DESC, k},
		final => $is_closed,
		plan => [ 'Final: kept until time passes', 'Top: kept until time passes' ]
	},
	peaks => { sql => 'SELECT w, max(n) FROM windows GROUP BY w', plan => ['Group: kept'] },
	closed_count => { sql => 'SELECT count(*), sum(n) FROM closed_log', plan => ['Read closed_log'] },
	ranking_log => { sql => 'SELECT k, n FROM totals ORDER BY n DESC, k LIMIT 3', plan => ['Top: kept'] },
	best => {
		sql => 'SELECT * FROM (SELECT k, v, ts, rank() OVER (PARTITION BY k ORDER BY v DESC) FROM sale) s WHERE rank <= 4',
		plan => ['Top: kept']
	},
	sessions_log => {
		sql => qq{SELECT k, w, count(*), max(v) FROM $sessions GROUP BY k, w},
		final => $is_closed,
		plan => ['Session: kept until time passes']
	},
	visits => { sql => qq{SELECT k, w, array_agg(v ORDER BY v) FROM $sessions GROUP BY k, w}, plan => ['Window: kept until time passes'] },
	recent => {
		sql => q{SELECT k, max(v), count(*) FROM sale WHERE ts > weir.watermark('public.sale') - interval '3 s' GROUP BY k},
		plan => ['Expire: kept until time passes']
	},
	aged => {
		sql => q{SELECT k, count(*) FROM sale WHERE ts < weir.watermark('public.sale') - interval '1 s' GROUP BY k},
		plan => ['Delay: kept until time passes']
	},
	moving => {
		sql => 'SELECT ts, sum(v) OVER (PARTITION BY k ORDER BY ts ROWS 3 PRECEDING) FROM sale',
		plan => ['Window: kept until time passes']
	},
	shares => {
		sql => 'SELECT k, cume_dist() OVER (ORDER BY n), n FROM totals',
		plan => ["Window: kept, computed again from a partition's rows"]
	},
	running => {
		sql => 'SELECT ts, sum(v::numeric) OVER w, max(v) OVER w, rank() OVER w FROM sale WINDOW w AS (PARTITION BY k ORDER BY ts)',
		plan => ['Running: kept until time passes']
	},
	unmatched => { sql => 'SELECT k, v FROM click EXCEPT ALL SELECT k, v FROM sale', plan => ['Except'] },
	common => { sql => 'SELECT k, v FROM click INTERSECT ALL SELECT k, v FROM sale', plan => ['Intersect'] },
	either => { sql => 'SELECT k, v FROM click UNION SELECT k, v FROM sale', plan => [ 'Union', 'Group: kept' ] },
	for_good => {
		sql => 'SELECT c.ts, s.ts AS sold FROM click c JOIN sale s USING (k, v) WHERE v < 10',
		plan => ['Join: kept, kept']
	},
	matches_log => {
		sql => "SELECT c.ts, s.v FROM click c LEFT JOIN sale s ON $soon",
		plan => ['Left Join: kept until time passes, kept until time passes']
	},
	followed => { sql => "SELECT ts FROM click c WHERE EXISTS (SELECT FROM sale s WHERE $soon)", plan => ['Semi Join'] },
	forgotten => { sql => "SELECT ts FROM click c WHERE NOT EXISTS (SELECT FROM sale s WHERE $soon)", plan => ['Anti Join'] },
	triples_log => {
		sql => qq{SELECT c.ts, s.v, r.ts AS again FROM click c, sale s, click r
				   WHERE $soon AND r.v = s.v AND r.ts BETWEEN s.ts AND s.ts + interval '700 ms'},
		plan => [ 'Join', 'Join' ]
	},
	last_sales => {
		sql => q{SELECT c.ts, s.v FROM click c,
					LATERAL (SELECT v FROM sale WHERE k = c.k AND ts <= c.ts ORDER BY ts DESC LIMIT 1) s},
		plan => ['As-of Join']
	},
	named_log => { sql => 'SELECT ts, name FROM click JOIN kind USING (k)', plan => ['Lookup kind: by a synopsis'] },
	named_totals => { sql => 'SELECT name, n FROM totals JOIN kind USING (k)', plan => ['Lookup: kept'] },
	quotients => {
		sql => 'SELECT sum(1000 / v), max(ts) FROM sale',
		options => ', weir.on_error = skip',
		plan => ['Group: kept']
	});

sub queries
{
	return @queries;
}

# 0.1.0 pauses a query whose state does not fit.
sub max_memory
{
	return '1 GB';
}

sub new
{
	my ($class, $node, $database) = @_;
	my $self = $class->SUPER::new($node, $database, q{weir.retention = '1 ms'});

	$self->sql(q{CREATE TABLE kind USING weir AS SELECT k, 'kind ' || k AS name FROM generate_series(0, 11) k});
	return $self;
}

# The lines of "plan" that weir.explain does not show
sub missing_operators
{
	my ($self) = @_;
	my @missing;

	for (@queries)
	{
		my ($name, $query) = @$_;
		my $plan = $self->sql("SELECT weir.explain('$name')");
		my $left = $plan;

		push @missing, map { "$name lacks \"$_\":\n$plan" } grep { $left !~ s/^ *\Q$_\E//m } @{ $query->{plan} };
	}
	return join "\n", @missing;
}

# Small transactions, so that the streams' event times interleave and their rows join
sub add_rows
{
	my ($self) = @_;

	$self->sql('CALL write(15);' x 14);
	return;
}

# A hash of each result's rows, by its name
sub digests
{
	my ($self) = @_;
	my $sql = join ';', map { "SELECT '$_->[0]', sum(hashtextextended(r::text, 0)) FROM $_->[0] r" } @queries;

	return { map { split /\|/, $_, -1 } split /\n/, $self->sql($sql) };
}

# The judge excuses rejected rows.  These are the ones that were neither late nor faulty.
sub wrongly_rejected
{
	my ($self) = @_;

	return $self->sql(
		q{WITH event AS (SELECT *, extract(microseconds FROM ts)::bigint % 10000 AS id FROM (TABLE twin.click UNION ALL TABLE twin.sale) e)
		  SELECT query, reason, "row" FROM weir.rejects LEFT JOIN event ON ts = ("row" ->> 'ts')::timestamptz
		   WHERE (hashint8(id) % 29 > 25 OR v = 0 AND query = 'quotients'::regclass) IS NOT TRUE LIMIT 3});
}

1;
