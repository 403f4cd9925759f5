# postgres_exporter takes prometheus/weir.yaml, and its figures are those of the views.
use strict;
use warnings;

use HTTP::Tiny;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

use WeirTest;

my $node = WeirTest->launch('main');
my $lookup = 'SELECT v FROM t WHERE id = 1;';

$node->sql(
	q{
	CREATE ROLE exporter LOGIN IN ROLE pg_monitor;
	CREATE TABLE t AS SELECT n AS id, n AS v FROM generate_series(1, 9) n;
	CREATE TABLE s (n int, ts timestamptz) USING weir_stream
	  WITH (weir.event_time = 'ts', weir.lateness = '0 s');
	CREATE TABLE total WITH (weir.continuous) AS SELECT sum(n) FROM s;
	CREATE TABLE faulty WITH (weir.continuous) AS SELECT sum(1 / n) FROM s;
	SELECT weir.create_consumer('s', 'billing');
	INSERT INTO s SELECT n, to_timestamp(1000) FROM generate_series(0, 6) n});
$node->declare(idle => 'SELECT id FROM t WHERE v = $1');
$node->accelerate('a "b"' => 'SELECT v FROM t WHERE id = $1');
$node->sql($lookup x 100 . "BEGIN ISOLATION LEVEL SERIALIZABLE; $lookup $lookup COMMIT");

my $port = PostgreSQL::Test::Cluster::get_free_port();
local $ENV{DATA_SOURCE_NAME} = $node->connstr('postgres') . ' user=exporter sslmode=disable';
my $exporter = IPC::Run::start(
	[
		'timeout', $PostgreSQL::Test::Utils::timeout_default, 'prometheus-postgres-exporter',
		"--web.listen-address=127.0.0.1:$port", '--extend.query-path=prometheus/weir.yaml'
	]);
my $response;

for (1 .. 100 * $PostgreSQL::Test::Utils::timeout_default)
{
	$response = HTTP::Tiny->new(no_proxy => '127.0.0.1')->get("http://127.0.0.1:$port/metrics");
	last if $response->{status} != 599;
	usleep(10_000);
}
$exporter->kill_kill;
is($response->{status}, 200, 'the exporter answers');

my $metrics = $response->{content};

# The value of the sample whose labels include those given
sub sample
{
	my ($name, @labels) = @_;
	my $wanted = join '', map { "(?=.*\Q$_\E)" } @labels;

	return $metrics =~ /^$name\b$wanted.* (\S+)$/m ? 0 + $1 : undef;
}

is(sample('pg_exporter_last_scrape_error'), 0, 'no query fails');
for (split /^(?=weir_)/m, slurp_file('prometheus/weir.yaml'))
{
	my ($prefix) = /^(weir_\w+):/ or next;
	my @missing = grep { $metrics !~ /^# TYPE ${prefix}_$_ /m } /- (\w+): \{usage: (?!LABEL)/g;

	is("@missing", '', "all of $prefix is exported");
}

my @unknown = grep { $metrics !~ /^$_\b/m } slurp_file('docs/monitoring.md') =~ /\bweir_\w+/g;
is("@unknown", '', "the metrics in the manual's expressions exist");

my $statement = 'statement="a \"b\""';
my ($timed, $seconds, $under_8_us) = split /\|/, $node->sql(
	q{SELECT timed_hits, mean_ms * timed_hits / 1000, (SELECT sum(n) FROM unnest(time_histogram[:4]) n)
	    FROM weir.statements WHERE hits > 0});

for (
	[ 64 << 20, 'weir_arena_total_bytes' ],
	[ 9, 'weir_table_rows', 'relation="t"' ],
	[ 1, 'weir_statement_in_memory', $statement ],
	[ 100, 'weir_statement_hits_total', $statement ],
	[ 2, 'weir_statement_fallbacks_total', $statement ],
	[ 2, 'weir_fallback_calls_total', $statement, 'reason="the transaction is serializable"' ],
	[ $timed, 'weir_statement_hit_seconds_bucket', $statement, 'le="+Inf"' ],
	[ $under_8_us, 'weir_statement_hit_seconds_bucket', $statement, 'le="8e-06"' ],
	[ 0 + $seconds, 'weir_statement_hit_seconds_sum', $statement ],
	[ 0, 'weir_statement_hit_seconds_count', 'statement="idle"' ],
	[ 7, 'weir_stream_ingested_rows_total', 'stream="s"' ],
	[ 1000, 'weir_stream_watermark_timestamp_seconds', 'stream="s"' ],
	[ 7, 'weir_consumer_lag_rows', 'consumer="billing"' ],
	[ 7, 'weir_query_read_rows_total', 'query="total"' ],
	[ 0, 'weir_query_failed', 'query="total"' ],
	[ 1, 'weir_query_failed', 'query="faulty"' ],
	[ 7, 'weir_query_lag_rows', 'query="faulty"' ],
	[ 0, 'weir_workers_failing', 'datname="postgres"' ])
{
	my ($expected, @sample) = @$_;

	is(sample(@sample), $expected, "@sample");
}

$node->stop;
done_testing();
