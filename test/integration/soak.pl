# Reads, writes, ingest, continuous queries and DDL go on side by side for WEIR_SECONDS, and neither a
# process nor weir.memory grows.  Use rises and falls, so the least in the last quarter of the run is
# set against the most in the second.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use List::Util qw(max min);
use PostgreSQL::Test::Utils;
use Test::More;
use WeirTest;

my $seconds = $ENV{WEIR_SECONDS} // 20;
my $slack_bytes = ($seconds < 600 ? 2048 : 256) * 1024;    # caches are still filling in a short run
my $node = WeirTest->launch('main', 'log_statement = none', 'client_min_messages = warning', 'weir.max_workers = 6');
my $empty = $node->used_bytes;
my $by_key = 'SELECT i.n, k.name FROM item i JOIN kind k ON k.id = i.kind WHERE i.id = ';
my $by_kind = 'SELECT count(*), sum(n) FROM item WHERE kind = ';
my $totals = 'SELECT kind, count(*) FROM event JOIN item ON id = item GROUP BY 1';

$node->sql(
	qq{CREATE ROLE app LOGIN; GRANT CREATE ON SCHEMA public TO app; SET ROLE app;
	   CREATE TABLE kind AS SELECT n AS id, 'kind ' || n AS name FROM generate_series(0, 49) n;
	   CREATE TABLE item AS SELECT n AS id, n % 50 AS kind, 0 AS n FROM generate_series(1, 5000) n;
	   ALTER TABLE item ADD PRIMARY KEY (id);
	   SELECT weir.accelerate('by_key', '$by_key \$1'), weir.accelerate('by_kind', '$by_kind \$1');
	   CREATE TABLE event (item int, ts timestamptz DEFAULT clock_timestamp()) USING weir_stream
	     WITH (weir.event_time = ts, weir.lateness = '1 s', weir.retention = '1 s');
	   SELECT weir.create_consumer('event', 'reader');
	   CREATE TABLE totals WITH (weir.continuous) AS $totals;
	   CREATE TABLE seconds USING weir_stream WITH (weir.continuous, weir.emit = final, weir.retention = '1 s') AS
	     SELECT item, weir.tumble(ts, '1 s'), count(*) FROM event GROUP BY 1, 2;
	   SELECT weir.sync()});

my %scripts = (
	'read@40' => "$by_key :id; $by_kind :id % 50;",
	'in_workers@5' => "BEGIN; SET LOCAL weir.placement = worker; $by_key :id; COMMIT;",
	'scan@3' => 'SELECT kind, max(n) FROM item GROUP BY 1; SELECT count(*) FROM event;',
	'write@10' => 'UPDATE item SET n = n + 1 WHERE id = :id;',
	'ingest@20' => 'INSERT INTO event SELECT generate_series(:id, :id + 9);',
	'consume@3' => q{SELECT count(*) FROM weir.read(NULL::event, 'reader');},
	'views@1' => 'TABLE weir.statements; TABLE weir.queries; TABLE weir.streams;');
my %ddl_scripts = (
	'table_ddl@1' => q{CREATE TABLE t:client_id USING weir AS TABLE kind;
		SELECT weir.accelerate('s:client_id', 'SELECT name FROM t:client_id WHERE id = $1'); SELECT weir.sync();
		SELECT name FROM t:client_id WHERE id = 1; SELECT weir.decelerate('s:client_id'); DROP TABLE t:client_id;},
	'query_ddl@1' => q{CREATE TABLE q:client_id WITH (weir.continuous) AS SELECT item, count(*) FROM event GROUP BY 1;
		SELECT weir.sync(); DROP TABLE q:client_id;});
my $directory = PostgreSQL::Test::Utils::tempdir();

sub start_load
{
	my ($name, $scripts, $report, @options) = @_;

	for my $script (sort keys %$scripts)
	{
		append_to_file("$directory/" . $script =~ s/\@.*//r, "\\set id random(1, 4991)\n$scripts->{$script}\n");
		push @options, '--file', "$directory/$script";
	}
	return IPC::Run::start(
		[   qw(pgbench --no-vacuum --latency-limit 2000 --time), $seconds, @options,
			$node->connstr('postgres') . " application_name=$name user=app"
		], '>&', $report);
}

# Bytes by process, and of the arena
sub sample
{
	my %bytes = (arena => $node->used_bytes);
	my $processes = $node->sql(
		"SELECT pid, backend_type FROM pg_stat_activity WHERE backend_type ~ '^weir' OR application_name = 'soak'");

	for my $process (split /\n/, $processes)
	{
		my $status = eval { slurp_file('/proc/' . ($process =~ s/\|.*//r) . '/status') } // '';

		$bytes{$process} = 1024 * $1 if $status =~ /^RssAnon:\s*(\d+)/m;
	}
	return \%bytes;
}

my $load = start_load('soak', \%scripts, \my $report, qw(--client 4 --rate 400));

# PostgreSQL's own caches keep about 1 kB in a session for each table that it has made and dropped, so
# these sessions do not last.
my $ddl = start_load('ddl', \%ddl_scripts, \my $ddl_report, qw(--client 2 --rate 10 --connect));
my @samples;

for (; $load->pumpable; $load->pump_nb)
{
	push @samples, sample();
	$node->sql('SELECT pg_sleep(' . min($seconds / 40, 10) . ')');
}
ok($load->finish, 'every command succeeds') or diag $report;
ok($ddl->finish, 'the DDL too') or diag $ddl_report;
like($ddl_report, qr/actually processed: [1-9]/, 'which ran');
note $report, $ddl_report;

my @early = @samples[ @samples / 4 .. @samples / 2 ];
my @late = @samples[ @samples * 3 / 4 .. $#samples ];
my @lasting = sort grep { exists $late[0]{$_} } keys %{ $early[0] };

cmp_ok(scalar @lasting, '>=', 9, 'the arena, the sessions and the workers were there throughout');
for my $name (@lasting)
{
	my $before = max(map { $_->{$name} // () } @early);
	my $after = min(map { $_->{$name} // () } @late);

	cmp_ok($after, '<=', $before + $slack_bytes, "$name does not grow: $before bytes, then $after");
}

my ($batches) = $report =~ /ingest\n - weight.*\n - (\d+) transactions/;

$node->sync;
is($node->sql('SELECT sum(count) FROM totals'), 10 * $batches, 'each event was counted once');
is($node->from_memory("$by_kind 7"), $node->from_stock("$by_kind 7"), 'memory has followed the writes');
cmp_ok($node->sql('SELECT min(hits) FROM weir.statements'), '>', 0, 'and served during them');
$node->sql('SELECT weir.decelerate(name) FROM weir.statements; DROP TABLE item, kind, event CASCADE');
ok($node->arena_returns_to($empty), 'all memory is returned');
ok(!$node->log_contains(qr/terminated by signal|leak|was not closed/), 'no crash and no leak');

done_testing();
