# A role that is no superuser cannot keep a worker from the others, whatever its functions do.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'weir.worker_timeout = 500ms', 'weir.tuning_interval = 0', 'weir.max_workers = 6');
my $overrun = 'the work took longer than weir.worker_timeout';

sub as_greedy
{
	my ($sql) = @_;

	return $node->sql("SET ROLE greedy; $sql");
}

sub configure
{
	my ($name, $value) = @_;

	$node->sql("ALTER SYSTEM SET weir.$name = '$value'; SELECT pg_reload_conf()");
	return;
}

# Makes misbehave(n) do this first, but only in a worker.
sub misbehave
{
	my ($statement) = @_;

	return as_greedy(
		"CREATE OR REPLACE FUNCTION misbehave(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS \$\$ BEGIN
		   IF current_setting('application_name') = '' THEN $statement; END IF; RETURN n; END \$\$");
}

sub state_of
{
	my ($name) = @_;

	return $node->sql(
		"SELECT state, error FROM weir.queries WHERE name::text = '$name'
		 UNION ALL SELECT state, reason FROM weir.statements WHERE name = '$name'");
}

my $endless = 'LOOP END LOOP';
my $trapping = "LOOP BEGIN $endless; EXCEPTION WHEN query_canceled THEN END; END LOOP";

$node->sql(
	'CREATE ROLE greedy; GRANT CREATE ON SCHEMA public TO greedy;
	 CREATE TABLE event (n int) USING weir_stream; GRANT SELECT ON event TO greedy;
	 CREATE TABLE theirs WITH (weir.continuous) AS SELECT count(*) FROM event;
	 CREATE TABLE item AS SELECT n FROM generate_series(1, 10) n');
$node->accelerate(item => 'SELECT n FROM item WHERE n = $1');
misbehave('NULL');

# Behind a STABLE function, a new misbehave() does not start the query afresh.
as_greedy(
	q{CREATE FUNCTION relay(n int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN misbehave(n); END';
	  CREATE TABLE mine WITH (weir.continuous, weir.processing_time) AS SELECT relay(n) AS n FROM event});

my $events = 0;

for my $case ([ 'never returns', $endless ], [ 'traps cancels', $trapping ])
{
	misbehave($case->[1]);
	$node->sql('INSERT INTO event VALUES (1)');
	$node->sync;
	is(state_of('mine'), "paused|$overrun", "a query whose function $case->[0] is paused");
	is($node->sql('TABLE theirs'), ++$events, "another role's goes on");
	misbehave('NULL');
	as_greedy("SELECT weir.resume('mine'), weir.sync()");
	is($node->sql('SELECT count(*) FROM mine'), $events, 'and it has lost nothing');
}

misbehave('PERFORM pg_sleep(0.005)');
as_greedy('DROP TABLE mine; CREATE TABLE mine WITH (weir.continuous) AS SELECT misbehave(n) AS n FROM event');
$node->sql('INSERT INTO event SELECT generate_series(1, 150)');
$node->sync;
is(state_of('mine'), 'running|', 'a query that is only slow gets the time that one transaction needs');
as_greedy(q{SELECT weir.pause('mine')});
$node->sql('INSERT INTO event SELECT generate_series(1, 30); SELECT weir.sync()') for 1 .. 5;
as_greedy(q{SELECT weir.resume('mine'); SELECT weir.sync()});
is($node->sql('SELECT count(DISTINCT xmin::text) > 2 FROM mine WHERE n = 30'), 't', 'and takes many in shorter steps');
is($node->digest('mine'), $node->digest('event'), 'with each row once');
as_greedy('DROP TABLE mine');

# The numbers keep them from sharing a step.
misbehave('PERFORM pg_sleep(0.15)');
$node->sql('CREATE TABLE ping (n int) USING weir_stream; GRANT SELECT ON ping TO greedy');
as_greedy("CREATE TABLE slow_$_ WITH (weir.continuous) AS SELECT misbehave(n + $_) FROM ping") for 1 .. 7;
$node->sql('CREATE TABLE last_made WITH (weir.continuous) AS TABLE ping; SELECT weir.sync()');
$node->sql('INSERT INTO ping VALUES (1)');
$node->sync;
my $slow = join ' UNION ALL ', map { "SELECT age(xmin) FROM slow_$_" } 1 .. 7;
is($node->sql("SELECT count(*), min(age) < (SELECT age(xmin) FROM last_made) FROM ($slow) slow"),
	'7|t', "many slow queries all run, but another role's does not wait for them all");
$node->sql('DROP TABLE ' . join ', ', 'last_made', map { "slow_$_" } 1 .. 7);

misbehave('PERFORM pg_sleep(0.7)');
$node->sql('CREATE TABLE unlimited WITH (weir.continuous) AS SELECT misbehave(n) FROM ping; SELECT weir.sync()');
is($node->sql('TABLE unlimited'), 1, 'a superuser has no limit');
$node->sql('DROP TABLE unlimited');

# Analysing the array runs the domain's constraint.
my $checked = q{$$SELECT n FROM wide WHERE n = $1 AND '{1}'::checked[] IS NOT NULL$$};

misbehave('NULL');
as_greedy(
	'CREATE DOMAIN checked AS int CHECK (misbehave(VALUE) > 0);
	 CREATE TABLE wide USING weir AS SELECT n FROM generate_series(1, 3000) n');
for my $case ([ 'never returns', $endless ], [ 'traps cancels', $trapping ])
{
	misbehave($case->[1]);
	as_greedy("SELECT weir.accelerate('bound', $checked)");
	$node->sql('UPDATE item SET n = n + 1');
	$node->sync;
	is(state_of('bound'), "invalid|$overrun", "a declaration whose function $case->[0] is invalid");
	is($node->from_memory('SELECT n FROM item WHERE n = 5'), 5, "another role's is served");
}
misbehave('NULL');
$node->sql('CREATE TABLE other_ddl USING weir AS SELECT 1');
$node->sync;
is(state_of('bound'), "invalid|$overrun", 'it is not tried again after DDL');
configure(worker_timeout => '20s');
$node->wait_for_state(bound => 'ready');
pass('but is once the limit is raised');

configure(worker_timeout => '500ms');
as_greedy(
	q{SELECT weir.accelerate('costly', $$SELECT count(*) FROM wide WHERE md5(repeat('x', 10000000 + n)) < '1'$$)});
$node->sync;
is(state_of('costly'), "invalid|$overrun", 'so is one that would take a minute to build');
$node->sql("SELECT weir.decelerate('costly')");

configure(worker_timeout => '0');
my $heavy = 'SELECT count(*) FROM wide a, wide b, wide c WHERE a.n > %s AND b.n > a.n - c.n AND c.n > a.n';
my $light = 'SELECT n FROM item WHERE n = 5';
my $holder = $node->session;

as_greedy("SELECT weir.accelerate('heavy', '" . sprintf($heavy, '$1') . "'), weir.sync()");
$node->from_workers($light);
$node->wait_until("SELECT count(*) >= 2 FROM weir.workers WHERE role = 'server' AND pid > 0");
my $batches = $node->sql("SELECT sum(batches) FROM weir.workers WHERE role = 'server'");
my $holder_pid = $holder->query_safe('SET ROLE greedy; SET weir.placement = worker; SELECT pg_backend_pid()');

$node->send_to($holder, sprintf($heavy, 0));
$node->wait_until("SELECT sum(batches) >= $batches + 2 FROM weir.workers WHERE role = 'server'");
is($node->from_memory("SET weir.placement = worker; $light"), 5, 'a request is answered while another holds the servers');
$node->sql("SELECT pg_cancel_backend($holder_pid)");
like($node->result_of($holder), qr/canceling statement/, 'which was still running');
$holder->quit;

misbehave("IF current_setting('transaction_read_only')::bool THEN $trapping; END IF");
configure(max_workers_per_query => 1);
configure(tuning_budget => '3s');
configure(tuning_interval => '100ms');
$node->sql('SELECT weir.decelerate(name) FROM weir.statements; DROP TABLE theirs');
as_greedy('CREATE TABLE mine WITH (weir.continuous) AS SELECT misbehave(n) AS n FROM ping');
$node->sql('INSERT INTO ping SELECT generate_series(1, 2000)');
ok($node->wait_for_log(qr/terminating background worker "weir tuner"/), 'a simulation that traps cancels loses its worker');

done_testing();
