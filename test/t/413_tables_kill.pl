# Money moves between two tables and a stream, while queries are made, tables are reloaded, logs
# overflow, processes are killed and a standby takes over.  No result may ever show another total.
# WEIR_KILLS is the number of kills.
use strict;
use warnings FATAL => 'all';

use IPC::Run ();
use Test::More;
use WeirTest;

my $kills = $ENV{WEIR_KILLS} // 3;
my @victims = qw(runner sealer postmaster);
my $total = 2_000_000;
my $node = WeirTest->launch('primary', 'restart_after_crash = on', 'log_statement = none');
my $made = 0;

$node->sql(
	q{CREATE TABLE account (id int, branch int, balance bigint) PARTITION BY RANGE (branch);
	  CREATE TABLE north PARTITION OF account FOR VALUES FROM (0) TO (5);
	  CREATE TABLE south PARTITION OF account DEFAULT;
	  CREATE INDEX ON account (id);
	  CREATE TABLE vault (id int PRIMARY KEY, balance bigint);
	  CREATE TABLE withdrawal (amount bigint) USING weir_stream;
	  INSERT INTO account SELECT n, n % 10, 100 FROM generate_series(1, 10000) n;
	  INSERT INTO vault SELECT n, 10000 FROM generate_series(1, 100) n;
	  CREATE TABLE seen (query name, total numeric);
	  CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
	    AS 'BEGIN INSERT INTO public.seen VALUES (TG_TABLE_NAME, NEW.total); RETURN NULL; END';

	  -- Each writer has accounts of its own, and takes the vault first, so none deadlocks.
	  CREATE PROCEDURE work(writer int) LANGUAGE plpgsql AS $$
	  BEGIN
	    FOR n IN 1 .. 1000000 LOOP
	      IF writer = 0 AND n % 150 = 0 THEN
	        LOCK vault;
	        CREATE TEMP TABLE saved ON COMMIT DROP AS TABLE vault;
	        TRUNCATE vault;
	        INSERT INTO vault TABLE saved;
	      END IF;
	      UPDATE vault SET balance = balance + 3 WHERE id = 1 + writer + 2 * (n % 50);
	      UPDATE account SET balance = balance - 3, branch = (branch + 1) % 10 WHERE id = 1 + writer + 2 * (n % 5000);
	      BEGIN
	        INSERT INTO withdrawal VALUES (1);
	        UPDATE account SET balance = balance - 1 WHERE id = 1 + writer;
	        INSERT INTO account VALUES (0, 0, 1);
	        IF n % 3 = 0 THEN RAISE 'undone'; END IF;
	      EXCEPTION WHEN raise_exception THEN
	      END;
	      IF n % 7 = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
	      PERFORM pg_sleep(0.001);
	    END LOOP;
	  END $$});

# Account 0 has what was withdrawn.
my $tables = 'SELECT balance FROM account UNION ALL SELECT balance FROM vault';
my @definitions = (
	"SELECT sum(balance) AS total, count(*) FROM ($tables) b",
	'SELECT sum(balance) AS total, count(*) FROM (SELECT balance FROM account WHERE id > 0
	   UNION ALL SELECT balance FROM vault UNION ALL SELECT amount FROM withdrawal) b',
	'SELECT sum(balance) AS total, max(balance) FROM (SELECT sum AS balance FROM branches
	   UNION ALL SELECT balance FROM vault) b');

sub make_queries
{
	for my $sql (@definitions)
	{
		my $name = 'q' . ++$made;

		$node->sql(
			qq{BEGIN ISOLATION LEVEL REPEATABLE READ;
			   CREATE TABLE $name WITH (weir.continuous, weir.latency = '20 ms') AS $sql;
			   CREATE TRIGGER note AFTER INSERT ON $name FOR EACH ROW EXECUTE FUNCTION note();
			   COMMIT});
	}
	return;
}

sub start_writers
{
	return map {
		IPC::Run::start([ 'psql', '-XAtq', '-d', $node->connstr('postgres'), '-c', "CALL work($_)" ], '>&', \my $output)
	} 0, 1;
}

# Until every query has shown so many more states
sub await_states
{
	my ($count) = @_;
	my $before = $node->sql('SELECT pg_current_xact_id()::xid');

	$node->wait_until(
		qq{SELECT count(*) = $made FROM (SELECT FROM seen WHERE age(xmin) < age('$before'::xid)
		                                  GROUP BY query HAVING count(*) >= $count) s});
	return;
}

sub check
{
	my ($when) = @_;

	$node->sync;
	is($node->sql("SELECT DISTINCT query, total FROM seen WHERE total IS DISTINCT FROM $total"), '', "$when: every state had the total");
	is($node->sql(q{SELECT name, error FROM weir.queries WHERE state <> 'running'}), '', "$when: no query has stopped");
	is($node->sql(join ';', map { "TABLE q$_" } 1 .. $made), $node->sql(join ';', map { "TABLE q${_}_weir_query" } 1 .. $made),
		"$when: the results are their definitions");
	return;
}

$node->sql('CREATE TABLE branches WITH (weir.continuous) AS SELECT branch, sum(balance) FROM account GROUP BY 1');
my $standby = $node->launch_standby('standby');

for my $round (0 .. $kills - 1)
{
	my $victim = $victims[ $round % @victims ];
	my @writers = start_writers();
	my $offset = -s $node->logfile;

	make_queries() if $round < 2;
	await_states(5);
	if ($round % 3 == 1)
	{
		my $log = $node->sql(q{SELECT 'weir.changes_' || 'account'::regclass::oid});

		$node->sql("SELECT weir.pause('q1'), weir.pause('q2'); ALTER TABLE $log SET (weir.max_size = '8 kB')");
		my $end = $node->sql("SELECT next_offset FROM weir.streams WHERE stream = '$log'::regclass");
		$node->wait_until("SELECT first_offset > $end FROM weir.streams WHERE stream = '$log'::regclass");
		$node->sql("SELECT weir.resume('q1'), weir.resume('q2'); ALTER TABLE $log SET (weir.max_size = '256 MB')");
		await_states(2);
	}
	if ($victim eq 'postmaster')
	{
		my @processes = split /\n/, $node->sql('SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()');

		$node->kill9;
		kill 'KILL', @processes;
		$_->finish for @writers;
		$node->start_after(@processes);
	}
	else
	{
		kill('KILL', $node->pids($victim)) or die "no $victim to kill";
		$_->finish for @writers;
	}
	$node->wait_for_log(qr/ready to accept connections/, $offset);
	check("after killing the $victim");
}

$node->sql(
	q{BEGIN; INSERT INTO vault VALUES (101, 7); INSERT INTO account VALUES (10001, 1, -7);
	  PREPARE TRANSACTION 'inherited'});
$node->wait_for_catchup($standby);

# The prepared transaction would hold up the writer that reloads the vault.
my $writer = IPC::Run::start([ 'psql', '-XAtq', '-d', $node->connstr('postgres'), '-c', 'CALL work(1)' ], '>&', \my $output);

await_states(3);
$node->stop('immediate');
$writer->finish;
$standby->promote;
$node = $standby;
check('after failover');
my $before = $node->sql('SELECT count FROM q1');
$node->sql(q{COMMIT PREPARED 'inherited'});
check('after a prepared transaction of the old primary');
is($node->sql('SELECT count FROM q1'), $before + 2, 'which has counted');

done_testing();
