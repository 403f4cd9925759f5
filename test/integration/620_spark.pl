# spark/example.py over three shards: what Spark pushes down runs on their blocks, and its streaming
# source gives each row once although Spark is killed.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use POSIX ();
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes ();

use ClientTest;
use ShardTest;

my $python = $ENV{WEIR_SPARK_PYTHON};
need($python && find_program('java') && -f '/usr/share/java/postgresql.jar', 'Spark');

my ($coordinator, @shards) = ShardTest::launch(3);
my $directory = PostgreSQL::Test::Utils::tempdir();
my @example = ($python, '-B', 'spark/example.py', 'host=127.0.0.1 dbname=postgres user=' . getpwuid($<) . ' port=' . $coordinator->port, $directory);

# The run is too short to repay the optimising compiler.
local $ENV{JAVA_TOOL_OPTIONS} = '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC';

my $bid = 'INSERT INTO bid (auction, price) SELECT n, 1.25 FROM generate_series(1, 100) n';

$coordinator->sql(slurp_file('spark/example.sql') . 'SELECT weir_shards.sync()');
$_->sql(q{ALTER DATABASE postgres SET session_preload_libraries = auto_explain;
	ALTER DATABASE postgres SET auto_explain.log_min_duration = 0}) for @shards;

# In a process group of its own, so that the JVM is killed with it.  Should we die, it times out.
my $spark = IPC::Run::start(
	[ 'timeout', '--signal=KILL', $PostgreSQL::Test::Utils::timeout_default, @example, 'report', 'follow' ],
	'<', \undef, '>', \my $output, '2>', \my $errors, init => sub { POSIX::setsid() });
my $group = $spark->{KIDS}[0]{PID};

# Bids, too small for the report, keep coming until a batch is under way after two have committed.
until (-e "$directory/checkpoint/offsets/2")
{
	$spark->pump_nb;
	$spark->pumpable or BAIL_OUT("Spark ended: $errors");
	$coordinator->sql($bid);
	Time::HiRes::usleep(200_000);
}
kill 'KILL', -$group;
$spark->finish;

is( $coordinator->sql('SELECT category, bids, amount::numeric(20, 2) FROM category_total ORDER BY 1'),
	$coordinator->sql(
		'SELECT category, count(*), sum(price) FROM bid JOIN auction a ON a.id = auction
		  WHERE price > 100 AND is_open GROUP BY 1 ORDER BY 1'),
	'Spark has written the right totals into a stream');
for my $log (map { slurp_file($_->logfile) } @shards)
{
	like($log, qr/Query Text: SELECT "auction",COUNT\(\*\),SUM\("price"\) FROM .*"price" > 100.* GROUP BY "auction"\s*\n(\t.*\n)*?.*WeirAggregate.*\n(\t.*\n)*?.*WeirScan\) on bid/,
		'a shard ran the filter and the aggregate on a stream\'s blocks');
	like($log, qr/Query Text: SELECT "id","category" FROM .*"is_open".*\n.*WeirScan\) on auction/, 'and a filter on a table\'s');
}

$coordinator->sql("$bid; SELECT weir_shards.sync()");
is( scalar output_of(@example, 'drain'),
	'rows, ids, amount, length of notes, latest: '
	  . $coordinator->sql(
		q{SELECT concat_ws(' ', count(*), count(*), sum(price), sum(length(note::text)),
		                   (extract(epoch FROM max(ts)) * 1000000)::bigint) FROM bid}),
	'after a restart from the checkpoint, the files hold each row once');
is($_->sql('SELECT name, position > 0 FROM weir.consumers'), 'spark|t', 'a shard\'s consumer has moved') for @shards;

# The reader by itself, on what must not pass in silence
my $probe = <<'END';
import sys
sys.path.insert(0, "spark")
import weir_spark

source = weir_spark.StreamSource({"conninfo": sys.argv[1], "stream": "bid"})
reader = source.streamReader(source.schema())
latest = reader.latestOffset()
beyond = {**latest, "0": latest["0"] + 1}
for start, end in ({**latest, "0": 0}, latest), (latest, beyond), (beyond, latest), ({"0": 0}, latest):
    try:
        print([row for part in reader.partitions(start, end) for row in reader.read(part)])
    except Exception as error:
        print(str(error).splitlines()[0])
END
$shards[0]->sql('TRUNCATE bid');
my @refusals = split /\n/, output_of($python, '-B', '-c', $probe, $example[3]);
like($refusals[0], qr/no longer has offset 0/, 'rows that expired unread are an error');
like($refusals[$_], qr/ends before offset/, 'so is a checkpoint that is ahead of the stream') for 1, 2;
like($refusals[3], qr/of 1 shards, not 3/, 'or of other shards');

done_testing();
