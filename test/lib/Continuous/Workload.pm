# A fixed set of continuous queries, one for each kind of state, with writers to feed them and a
# judge of their results.
#
# Streams "click" and "sale" have heap twins in schema "twin", written in the same transaction.
# Events come up to 3 s out of order, so some are late, and no two have the same time.  The
# queries have little memory, so their state is read from disk.
package Continuous::Workload;

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use List::Util qw(pairs);
use PostgreSQL::Test::Utils ();

my $per_window = q{SELECT k, weir.tumble(ts, '2 s') AS w, count(*) AS n, avg(v) FROM click GROUP BY 1, 2};

# Results whose name ends in "_log" are streams.  "final" is the condition for a row to be there.
my @queries = pairs(
	copy_log => { sql => 'SELECT k, v, ts FROM click WHERE v <> 3' },
	totals => { sql => 'SELECT k, count(*) AS n, sum(v::numeric), count(DISTINCT v) AS kinds FROM click GROUP BY k' },
	ranking_log => { sql => 'SELECT k, n FROM totals ORDER BY n DESC, k LIMIT 3' },
	windows => { sql => $per_window },
	windows_log => { sql => $per_window, final => q{upper(w) <= weir.watermark('public.click')} },
	busy_windows => { sql => "$per_window HAVING count(*) > 20" },
	peaks => { sql => 'SELECT w, max(n) FROM windows GROUP BY w' },
	closed_count => { sql => 'SELECT count(*), sum(n) FROM windows_log' },
	medians => {
		sql => q{SELECT w, percentile_disc(0.5) WITHIN GROUP (ORDER BY v) FROM sale, weir.hop(ts, '6 s', '2 s') w GROUP BY w}
	},
	sessions_log => {
		sql => q{SELECT k, w, count(*) FROM (SELECT k, weir.session(ts, '300 ms') OVER (PARTITION BY k ORDER BY ts) AS w
											   FROM click) s GROUP BY k, w},
		final => q{upper(w) <= weir.watermark('public.click')}
	},
	recent => { sql => q{SELECT k, max(v), count(*) FROM sale WHERE ts > weir.watermark('public.sale') - interval '3 s' GROUP BY k} },
	moving => { sql => 'SELECT ts, sum(v) OVER (PARTITION BY k ORDER BY ts ROWS 3 PRECEDING) FROM sale' },
	running => { sql => 'SELECT ts, sum(v::numeric) OVER w, rank() OVER w FROM sale WINDOW w AS (PARTITION BY k ORDER BY ts)' },
	unmatched => { sql => 'SELECT k, v FROM click EXCEPT ALL SELECT k, v FROM sale' },
	matches_log => {
		sql => q{SELECT c.ts, s.v FROM click c LEFT JOIN sale s ON c.k = s.k AND s.ts BETWEEN c.ts AND c.ts + interval '500 ms'}
	},
	triples_log => {
		sql => q{SELECT c.ts, s.v, r.ts AS again FROM click c, sale s, click r
				  WHERE c.k = s.k AND s.ts BETWEEN c.ts AND c.ts + interval '500 ms' AND c.v < 30 AND c.v > 2
					AND r.v = s.v AND r.ts BETWEEN s.ts AND s.ts + interval '700 ms'}
	},
	subtotals => {
		sql => q{SELECT n, sum(v) FROM generate_series(10, 13) n
				   LEFT JOIN (SELECT k, weir.last(v, ts) AS v FROM sale GROUP BY k) s ON k = n GROUP BY ROLLUP (n)}
	},
	reached_log => {
		sql => q{WITH RECURSIVE latest AS (SELECT k, weir.last(v, ts) % 12 AS v FROM click GROUP BY k),
								walk AS (SELECT v FROM latest WHERE k < 2 UNION SELECT l.v FROM walk w JOIN latest l ON k = w.v) TABLE walk}
	},
	quotients => { sql => 'SELECT sum(1000 / v), max(ts) FROM sale', options => ', weir.on_error = skip' },

	# The rate keeps changing, so only its retractions can be judged.
	priced_log => {
		sql => 'SELECT DISTINCT ON (k) k, ts, rate FROM sale, rate ORDER BY k, ts DESC',
		options => ', weir.on_table_change = ignore',
		unjudged => 'rate'
	});

# Pairs of a result's name and its query.  A subclass may have others.
sub queries
{
	return @queries;
}

# Makes the streams, with more options if any are given.
sub new
{
	my ($class, $node, $database, @options) = @_;
	my $options = join ', ', 'weir.event_time = ts', q{weir.lateness = '1 s'}, @options;

	$node->sql(
		qq{SET client_min_messages = warning;
		   DROP SCHEMA IF EXISTS public, twin CASCADE; CREATE SCHEMA public; CREATE SCHEMA twin;
		   CREATE TABLE click (k int, v int, ts timestamptz) USING weir_stream WITH ($options);
		   CREATE TABLE sale (LIKE click) USING weir_stream WITH ($options);
		   CREATE TABLE twin.click (LIKE click);
		   CREATE TABLE twin.sale (LIKE click);
		   CREATE TABLE rate AS SELECT 1 AS rate;
		   CREATE SEQUENCE id;
		   CREATE FUNCTION events(count int) RETURNS SETOF twin.click LANGUAGE sql BEGIN ATOMIC
			 SELECT abs(hashint8(id) % 12), abs(hashint8(-id) % 997 % 40),
					timestamptz '2020-01-01' + (id * 10000 + id % 10000) * interval '1 us'
					  - greatest(hashint8(id) % 29 - 25, 0) * interval '1 s'
			   FROM (SELECT nextval('id') AS id FROM generate_series(1, count)) n;
		   END;
		   CREATE PROCEDURE write(count int) LANGUAGE sql BEGIN ATOMIC
			 WITH added AS (INSERT INTO click SELECT * FROM events(count) RETURNING *) INSERT INTO twin.click TABLE added;
			 WITH added AS (INSERT INTO sale SELECT * FROM events(count) RETURNING *) INSERT INTO twin.sale TABLE added;
		   END},
		$database);
	return bless { node => $node, database => $database }, $class;
}

# The same workload in a copy of its database
sub in
{
	my ($self, $node, $database) = @_;

	return bless { node => $node, database => $database }, ref $self || $self;
}

sub sql
{
	my ($self, $sql) = @_;

	return $self->{node}->sql($sql, $self->{database});
}

sub create_queries
{
	my ($self) = @_;

	return $self->sql(
		join ";\n",
		map {
			my ($name, $query) = @$_;

			"CREATE TABLE $name" . ($name =~ /_log$/ ? ' USING weir_stream' : '')
			  . " WITH (weir.continuous, weir.latency = '5 ms', weir.max_memory = '${\ $self->max_memory}'" . ($query->{final} ? ', weir.emit = final' : '')
			  . ($query->{options} // '') . ") AS $query->{sql}"
		} $self->queries);
}

# So little that the state is read from disk
sub max_memory
{
	return '64 kB';
}

# Counts the runs that a merge has begun and not finished, from the records that docs/format.md describes.
sub unfinished_merges
{
	my ($self) = @_;
	my $directories = $self->sql(q{SELECT reltoastrelid::regclass FROM pg_class WHERE relname ~ '_weir_state$'});
	my $runs = join ' UNION ALL ', map {
		"SELECT FROM $_ WHERE chunk_id::bigint >> 29 = 5 AND chunk_seq > 0
		  GROUP BY substr(chunk_data, 33, 8) HAVING max(get_byte(chunk_data, 87)) = 0"
	} split /\n/, $directories;

	return $self->sql("SELECT count(*) FROM ($runs) runs");
}

# Commits transactions of up to $size rows a stream until it is stopped, and counts them aloud.
# With so little memory the queries fall ever further behind, unless it waits for them after each $burst.
sub start_writer
{
	my ($self, $size, $burst) = @_;

	$burst //= 'NULL';
	return $self->start_script(qq{
		SELECT CASE WHEN n % $burst = 0 THEN 'SELECT FROM weir.sync(''3 min'')'
					WHEN n % 7 = 0 THEN 'BEGIN; CALL write($size); ROLLBACK'
					WHEN n % 5 = 0 THEN 'UPDATE rate SET rate = rate + 1'
					ELSE format('CALL write(%s)', 1 + abs(hashint4(n) % $size)) END, 'SELECT ' || n
		  FROM generate_series(1, 20000) n \\gexec\n});
}

# Likewise, migrates the queries to one candidate after another.
sub start_migrator
{
	my ($self) = @_;

	return $self->start_script(qq{
		SELECT format('SELECT weir.migrate(%L, plan) FROM weir.candidates(%1\$L) plan ORDER BY random() LIMIT 1',
					  (ARRAY['triples_log', 'windows', 'triples_log', 'totals', 'matches_log'])[1 + n % 5]),
			   'CALL write(30)'
		  FROM generate_series(1, 20000) n \\gexec\n});
}

sub start_script
{
	my ($self, $script) = @_;
	my $writer = { output => '', errors => '' };

	$script = "SELECT 'pid ' || pg_backend_pid(); $script";
	$writer->{run} = IPC::Run::start(
		[ qw(psql -XAtq -v ON_ERROR_STOP=1 -d), $self->{node}->connstr($self->{database}) ],
		\$script, \$writer->{output}, \$writer->{errors},
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	$writer->{run}->pump until ($writer->{pid}) = $writer->{output} =~ /^pid (\d+)\n/;
	return $writer;
}

sub await_transactions
{
	my ($self, $writer, $count) = @_;

	$writer->{run}->pump_nb;
	$count += $writer->{output} =~ tr/\n//;
	$writer->{run}->pump until $writer->{output} =~ tr/\n// >= $count;
	return;
}

sub stop_writers
{
	my ($self, @writers) = @_;

	$self->{node}->terminate(map { $_->{pid} } @writers);
	$_->{run}->finish for @writers;
	return;
}

sub judgement
{
	my ($name, $query) = @_;
	my $applied = join ', ', map {
		qq{$_ AS (SELECT * FROM twin.$_ WHERE ts NOT IN (
			SELECT ("row" ->> 'ts')::timestamptz FROM weir.rejects WHERE query = '$name'::regclass AND stream = '$_'))}
	} qw(click sale);
	my $sign = $name =~ /_log$/ && !$query->{final} ? 'weir_diff' : 1;
	my $unjudged = $query->{unjudged} // '';
	my $final = $query->{final} // 'true';

	return qq{
		WITH $applied,
			 net AS (SELECT to_jsonb(r) - 'weir_diff' AS r, sum($sign) AS n FROM $name r GROUP BY 1),
			 difference AS (TABLE net UNION ALL SELECT to_jsonb(q), -1 FROM ($query->{sql}) q WHERE $final)
		(SELECT '$name', 'in excess', sum(n), r - '$unjudged' FROM difference GROUP BY 4 HAVING sum(n) <> 0
		 UNION ALL SELECT '$name', 'retracted, but never there', n, r FROM net WHERE n < 0) LIMIT 3};
}

# What is wrong once all is applied; nothing, if all is well
sub faults
{
	my ($self) = @_;

	$self->{node}->sync($self->{database});
	return $self->sql(
		join ";\n",
		q{SET jit = off; SET work_mem = '64MB'},
		q{SELECT name, state, error FROM weir.queries WHERE state <> 'running'},
		q{SELECT query, 'rejected twice', "row" FROM weir.rejects GROUP BY query, stream, "row" HAVING count(*) > 1 LIMIT 3},
		map { judgement(@$_) } $self->queries);
}

1;
