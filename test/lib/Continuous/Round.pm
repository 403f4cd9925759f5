# One seed's history: two streams, their events, and queries that are made, upset and checked
# along the way.
#
# Heap table "history" has every event, with its offset ("place"), the step that wrote it, and the
# least and the greatest watermark that its tick can have started from.  The watermarks are worked
# out here, not read from the server.  A stream's column "unread" marks the rows that are behind the
# greatest.
#
# In a round that goes in lockstep, every query has had all that was written before more is.  So it
# is known which of a row's windows were closed when it came.
package Continuous::Round;

use strict;
use warnings FATAL => 'all';
use List::Util qw(any max min shuffle);

use Continuous::Query;
use Continuous::States qw(states_table watch_states states_seen wrong_states);
use Differential::Random;

my $queries_per_round = 12;
my $start = '2020-01-01 00:00:00';
my $no_watermark = -1e6;

my $unread = "CASE WHEN ts < ${\ time_at('greatest_mark')} THEN 'late' END";

my $preamble = <<'SQL';
SET client_min_messages = error; SET timezone = UTC; DROP SCHEMA public CASCADE; CREATE SCHEMA public;
CREATE FUNCTION add_odd(int, int) RETURNS int LANGUAGE sql IMMUTABLE STRICT RETURN $1 + $2 % 2;
CREATE AGGREGATE odd_sum(int) (sfunc = add_odd, stype = int, initcond = 0);
CREATE FUNCTION widen(int[], int) RETURNS int[] LANGUAGE sql IMMUTABLE RETURN ARRAY[least($1[1], $2), greatest($1[2], $2)];
CREATE FUNCTION width(int[]) RETURNS int LANGUAGE sql IMMUTABLE RETURN $1[2] - $1[1];
CREATE AGGREGATE spread(int) (sfunc = widen, stype = int[], finalfunc = width);
SQL

sub preamble { return $preamble }

sub new
{
	my ($class, $seed) = @_;

	srand $seed;
	my $self = bless {
		time_type => weighted(5 => 'timestamptz', 1 => 'timestamp'),
		scale => weighted(12 => 1, 1 => 8),
		disorder => pick(3, 15, 40, 90),
		in_lockstep => $seed % 4 == 1,

		# A trigger keeps a result stream from being written by the block, so it is in some rounds only.
		watches_streams => $seed % 2,
		clock => 0,
		steps => [],
		queries => []
	}, $class;
	my $transactions = between(6, 18);
	my @births = map { chance(0.6) ? 1 : between(2, $transactions) } 1 .. $queries_per_round;

	$self->create_tables;
	for my $number (1 .. $transactions)
	{
		$self->create_query for grep { $_ == $number } @births;
		$self->sync if chance(0.6);
		$self->insert($_, 130 / $transactions) for some(between(1, 2), qw(a b));
		$self->${ \weighted(4 => 'advance', 2 => 'restart', 1 => 'pause', 3 => 'check') } for 1 .. between(0, 2);
	}
	$self->check;
	$self->restart if chance(0.5);
	$self->advance($_, $self->{clock} + 1000) for qw(a b);
	$self->check('at the end');
	return $self;
}

sub queries { return @{ $_[0]{queries} } }    ## no critic (RequireArgUnpacking)

# Steps for Differential::Session that concern the queries given, and those that they read
sub steps
{
	my ($self, @queries) = @_;
	my %wanted = map { ($_->{name} => 1, %{ $_->{reads} }) } @queries;

	return map { +{%$_} } grep { !$_->{query} || $wanted{ $_->{query}{name} } } @{ $self->{steps} };
}

sub add
{
	my ($self, $sql, %properties) = @_;

	push @{ $self->{steps} }, { sql => "$sql;", number => scalar @{ $self->{steps} }, %properties };
	return;
}

sub time_at
{
	my ($seconds) = @_;

	return "timestamptz '$start+00' + $seconds * interval '1 s'";
}

sub random_key
{
	my ($self) = @_;

	return chance(0.08) ? 'NULL' : int(rand() * rand() * 7 * $self->{scale});
}

sub random_word { return pick(qw('a' 'a' 'ab' 'b' 'c' '' NULL), q{repeat('long', 40)}) }

sub create_tables
{
	my ($self) = @_;
	my $columns = "k int, g text, v int, x numeric, ts $self->{time_type}";

	$self->add($preamble
		  . "CREATE TABLE history (stream text, place int, step int, least_mark int, greatest_mark int, $columns)");
	$self->add(states_table());
	$self->add('CREATE TABLE d (k int, g text, v int)' . pick('', ' USING weir') . ';'
		  . pick('', ' CREATE INDEX ON d (k);') . ' INSERT INTO d VALUES '
		  . join ', ', map { '(' . join(', ', $self->random_key, random_word(), between(0, 8)) . ')' } 1 .. 6);
	for my $name (qw(a b))
	{
		my $lateness = pick(undef, 0, 3, 10, 10, 30);

		$self->{streams}{$name} = { lateness => $lateness, rows => 0, mark => $no_watermark, sealed_mark => $no_watermark };
		$self->add("CREATE TABLE $name (gone int, $columns, unread text) USING weir_stream WITH (weir.event_time = ts"
			  . (defined $lateness ? ", weir.lateness = '$lateness s'" : '') . "); ALTER TABLE $name DROP gone");
	}
	return;
}

sub insert
{
	my ($self, $name, $mean) = @_;
	my $stream = $self->{streams}{$name};

	$self->sync if $self->{in_lockstep};
	my $marks = join ', ', scalar @{ $self->{steps} }, @$stream{qw(sealed_mark mark)};
	my @rows;

	for (1 .. weighted(1 => 1, 4 => between(1, 2 * $mean * $self->{scale})))
	{
		$self->{clock} += weighted(20 => 0, 20 / $self->{scale} => 1, 1 / $self->{scale} => 15);
		my $time = $self->{clock} - (chance(0.4) ? between(0, $self->{disorder}) : 0);
		my $row = join ', ', $self->random_key, random_word(), chance(0.1) ? 'NULL' : between(-1, 9),
		  pick(qw(1 1.0 1.00 2.5 -0.125 0 7 NULL)), "'$start'::timestamp + '$time s'";

		push @rows, ($row) x weighted(9 => 1, 1 => 2);
		$stream->{mark} = max($stream->{mark}, $time - $stream->{lateness}) if defined $stream->{lateness};
	}
	$self->add(
		'WITH added AS (INSERT INTO history VALUES '
		  . join(', ', map { "('$name', ${\ $stream->{rows}++}, $marks, $_)" } shuffle @rows)
		  . " RETURNING k, g, v, x, ts, $unread) INSERT INTO $name TABLE added");
	return;
}

sub advance
{
	my ($self, $name, $time) = @_;
	my $stream = $self->{streams}{ $name //= pick(qw(a b)) };

	$time //= $self->{clock} - between(0, 15);
	$stream->{mark} = max($stream->{mark}, $time);
	return $self->add("SELECT weir.advance('$name', ${\ time_at($time)})");
}

sub sync
{
	my ($self) = @_;

	$_->{sealed_mark} = $_->{mark} for values %{ $self->{streams} };
	$_->{live_from} //= @{ $self->{steps} } for grep { !$_->{paused} } $self->queries;
	return $self->add("SELECT weir.sync('1 min')");
}

sub restart
{
	my ($self) = @_;

	return $self->add("SELECT pg_terminate_backend(pid) FROM weir.workers WHERE role = 'runner' AND pid > 0");
}

sub pause
{
	my ($self) = @_;

	return if $self->{in_lockstep};
	for my $query (some(3, grep { !$_->{paused} } $self->queries))
	{
		$query->{paused} = 1;
		$self->add("SELECT weir.pause('$query->{name}')", query => $query);
	}
	return;
}

# Something for a definition to read: mostly a stream
sub source
{
	my ($self, $query) = @_;
	my $name = pick(qw(a a b));
	my $stream = { name => $name, timed => 1, settles => 'at once', streams => { $name => 1 }, constructs => {} };
	my $result = pick(grep { $_->{has_all_columns} && !$_->{large} } $self->queries);

	if ($result && chance(0.15))
	{
		$query->{reads} = { %{ $query->{reads} }, %{ $result->{reads} }, $result->{name} => 1 };
		return { %$result{qw(name has_w)}, settles => 'never', streams => {},
			constructs => { $result->{is_stream} ? 'result_stream' : 'result_table' => 1 } };
	}
	return $stream if !$query->{skips_errors} || chance(0.3);
	return { %$stream, name => undef, sql => "SELECT k, g, v, x, ts FROM $name WHERE 60 / v <> 10" };
}

# A row that is behind the watermark still counts in its open hopping windows, and no reject
# tells which those were.  So the judge is told, or else the definition leaves such rows out.
sub settle_open_windows
{
	my ($self, $query) = @_;
	my $call = $query->{hop};

	if ($call && $self->{in_lockstep})
	{
		my $is_open = "t.step < $query->{born} OR upper(hop) > " . time_at('t.greatest_mark');

		$query->{plain} = $query->{sql} =~ s/\Q$call hop\E/LATERAL (SELECT hop FROM $call hop WHERE $is_open) open/r;
	}
	elsif ($query->{sql} =~ /weir\.hop/)
	{
		$query->{sql} =~ s/\b([ab]) +(?=(?:[tuyz]|s\d)\b)/(SELECT k, g, v, x, ts FROM $1 WHERE unread IS NULL) /g;
		$query->{sql} =~ s/WHERE (?=60 \/ v)/WHERE unread IS NULL AND /g;
	}
	return;
}

sub create_query
{
	my ($self) = @_;
	my $query = { name => 'q' . ($self->queries + 1), reads => {}, skips_errors => chance(0.1) };
	my $twin = chance(0.25) && pick(grep { !$_->{skips_errors} } $self->queries);
	my $definition = $twin ? with_last_step($twin->{definition}) : random_definition(
		{ time_type => $self->{time_type}, is_large => $self->{scale} > 1, source => sub { $self->source($query) } });

	%$query = (%$definition, %$query, definition => $definition, is_stream => chance(0.35), born => scalar @{ $self->{steps} });
	$query->{is_final} = $query->{settles} ne 'never' && chance(0.45);
	# What a query skips of another's changes cannot be told from that one's result.
	$query->{skips_late} = $query->{is_final}
	  || chance(0.35) && !any { $query->{reads}{ $_->{name} } && !$_->{skips_late} } $self->queries;
	$query->{latency} = pick(1, 10, 100);
	%$query = (%$query, %$twin{qw(reads is_final skips_late latency)}, skips_errors => 0) if $twin;
	$query->{has_all_columns} = $query->{is_final} || chance(0.8);
	$query->{columns} = join ', ', $query->{has_all_columns} ? columns_of($query) : some(between(1, 3), columns_of($query));
	if (!$query->{has_all_columns})
	{
		$query->{sql} = "SELECT $query->{columns} FROM ($query->{sql}) t";
		delete $query->{late};
	}
	$self->settle_open_windows($query) if $query->{skips_late};
	$query->{constructs} = { %{ $query->{constructs} }, $query->{skips_late} ? () : (updates_late => 1),
		map { $_ => 1 } grep { $query->{$_} } qw(is_stream is_final skips_late skips_errors) };

	my $options = join ', ', 'weir.continuous', 'weir.on_table_change = ignore', "weir.latency = '$query->{latency} ms'",
	  $query->{is_final} ? 'weir.emit = final' : $query->{skips_late} ? 'weir.on_late = skip' : (),
	  $query->{skips_errors} ? 'weir.on_error = skip' : (),

	  # With so little, every row is read from disk and every batch is a round of its own.
	  $self->queries % 4 < 3 ? q{weir.max_memory = '1 kB'} : ();

	push @{ $self->{queries} }, $query;
	$query->{is_watched} = $self->follows_events($query) && (!$query->{is_stream} || $self->{watches_streams});
	return $self->add(
		join("\\;\n",
			"CREATE TABLE $query->{name}" . ($query->{is_stream} ? ' USING weir_stream' : '') . " WITH ($options) AS\n  $query->{sql}",
			$query->{is_watched} ? watch_states($query) : ()),
		query => $query, creates => 1);
}

sub sources
{
	my ($self, $query) = @_;

	return grep { $query->{reads}{ $_->{name} } } $self->queries;
}

# Do the events alone say what the result holds, without the watermark or the ends of others' steps?
sub follows_events
{
	my ($self, $query) = @_;
	my @sources = $self->sources($query);

	return 0 if any { $_->{is_stream} } @sources;
	return !any { $_->{is_final} || $_->{sql} =~ /weir\.watermark/ } $query, @sources;
}

sub rejected
{
	my ($query, $stream, $reason) = @_;

	return qq{SELECT "offset" FROM weir.rejects WHERE query = '$query->{name}'::regclass AND stream = $stream}
	  . ($reason ? " AND reason = '$reason'" : '');
}

# WITH queries for the events that meet a condition, less those that the query may leave out
sub applied
{
	my ($query, $condition) = @_;

	return join ', ', map {
		"$_ AS MATERIALIZED (SELECT *, $unread AS unread FROM history WHERE stream = '$_' AND $condition AND place NOT IN ("
		  . rejected($query, "'$_'", $query->{skips_late} ? () : 'error') . '))'
	} qw(a b);
}

sub plain
{
	my ($query) = @_;

	return ($query->{plain} // $query->{sql}) =~ s{60 / v}{60 / nullif(v, 0)}gr;
}

# The definition over the events up to step "moment", as are the results that it reads
sub as_of_moment
{
	my ($self, $query) = @_;
	my @results = map { "$_->{name} ($_->{columns}) AS (${\ $self->as_of_moment($_)})" } $self->sources($query);

	return 'WITH ' . join(', ', @results, applied($query, 'step <= moment')) . "\nSELECT * FROM (${\ plain($query)}) t";
}

# The rows that a result has too many or too few of, with their number
sub wrong_rows
{
	my ($self, $query, $at_the_end) = @_;
	my $mark = min map { $self->{streams}{$_}{mark} } keys %{ $query->{streams} };
	my $applied = applied($query, 'true');
	my $sign = $query->{is_stream} && !$query->{is_final} ? 'weir_diff' : 1;
	my $settles = $query->{is_final} && !$at_the_end ? $query->{settles} : 'at once';
	my $plain = plain($query);

	return "WITH $applied\nSELECT sum(n), $query->{columns} FROM (SELECT $sign AS n, $query->{columns} FROM $query->{name}"
	  . " UNION ALL SELECT -1, * FROM ($plain) t" . ($settles eq 'with w' ? ' WHERE upper(w) <= ' . time_at($mark) : '')
	  . ") t GROUP BY $query->{columns} HAVING sum(n) " . ($settles eq 'in time' ? '>' : '<>') . ' 0 LIMIT 8';
}

# The rows that were rejected without cause or twice, and the late ones that were not rejected
sub wrong_rejects
{
	my ($query) = @_;
	my $late_at = sub { ($query->{late} // 't.ts < mark') =~ s/\bmark\b/time_at($_[0])/ger };
	my $may_be_late = !$query->{skips_late} ? 'false' : "step > $query->{born} AND " . $late_at->('greatest_mark');
	my $is_late = $query->{late} && $query->{skips_late} ? "step > $query->{live_from} AND " . $late_at->('least_mark') : 'false';

	return qq{SELECT r.reason, r.stream, r."offset", r.row, t.*
  FROM (SELECT *, count(*) OVER (PARTITION BY stream, "offset") FROM weir.rejects WHERE query = '$query->{name}'::regclass) r
       LEFT JOIN history t ON t.stream = r.stream AND place = r."offset"
 WHERE (count = 1 AND to_jsonb(t) @> (r.row - 'unread') AND CASE reason WHEN 'late' THEN $may_be_late ELSE v = 0 END) IS NOT TRUE
UNION ALL SELECT 'not rejected', NULL, NULL, NULL, * FROM history t
 WHERE stream = '${\ ((sort keys %{ $query->{streams} })[0] // '')}' AND $is_late AND place NOT IN (${\ rejected($query, 't.stream')})};
}

sub early_retractions
{
	my ($query) = @_;

	return "SELECT * FROM (SELECT *, sum(weir_diff) OVER (PARTITION BY $query->{columns} ORDER BY place) AS held"
	  . " FROM (SELECT *, row_number() OVER () AS place FROM $query->{name}) t) t WHERE held < 0 OR abs(weir_diff) <> 1";
}

# A step with a "fault" must return no rows.
sub check
{
	my ($self, $at_the_end) = @_;

	$self->add("SELECT weir.resume('$_->{name}')", query => $_) for grep { delete $_->{paused} } $self->queries;
	$self->sync;
	for my $query ($self->queries)
	{
		my $name = $query->{name};

		$self->add("SELECT state, error FROM weir.queries WHERE name = '$name'::regclass AND state <> 'running'",
			query => $query, fault => 'it stopped');
		$self->add($self->wrong_rows($query, $at_the_end), query => $query, fault => 'rows in excess');
		$self->add("SELECT FROM $name LIMIT 1", query => $query, counts => 'with_rows');
		next if !$at_the_end;
		if ($query->{is_watched})
		{
			$self->add(wrong_states($query, $self->as_of_moment($query)), query => $query, fault => 'states of no moment');
			$self->add(states_seen($query), query => $query, counts => 'states');
		}
		$self->add(wrong_rejects($query), query => $query, fault => 'wrong rejects');
		$self->add("SELECT FROM weir.rejects WHERE query = '$name'::regclass", query => $query, counts => 'rejects');
		$self->add(early_retractions($query), query => $query, fault => 'a row is retracted before it is there')
		  if $query->{is_stream} && !$query->{is_final};
	}
	return;
}

1;
