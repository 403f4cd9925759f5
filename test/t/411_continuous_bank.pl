# A bank: every transaction balances, so every state of every total must be 0, whatever the chain
# of queries that it comes through, and whatever holds up a stream or a query.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use List::Util qw(pairs);
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');

# Each has a column "n" that keeps changing, so that its stream has a row for every state.
my @totals = pairs(
	one_stream => 'TABLE entry',
	two_streams => 'TABLE debit UNION ALL SELECT account, -amount FROM credit',
	of_table => 'TABLE balance',
	diamond => 'TABLE debit UNION ALL SELECT account, -amount FROM debited',
	through_stream => 'TABLE debit UNION ALL SELECT account, amount FROM refund',
	of_two_results => 'TABLE debited UNION ALL SELECT account, amount FROM refund',
	of_unequal_chains => 'TABLE debited UNION ALL TABLE refunded UNION ALL TABLE entry');

$node->sql(
	q{CREATE TABLE entry (account int, amount bigint) USING weir_stream;
	  CREATE TABLE debit (LIKE entry) PARTITION BY RANGE (account);
	  CREATE TABLE high_debit PARTITION OF debit FOR VALUES FROM (10) TO (20) USING weir_stream;
	  CREATE TABLE low_debit PARTITION OF debit FOR VALUES FROM (0) TO (10) USING weir_stream;
	  CREATE TABLE credit (LIKE entry) USING weir_stream;
	  CREATE TABLE unrelated (n int) USING weir_stream;
	  CREATE TABLE counted WITH (weir.continuous) AS SELECT count(*) FROM unrelated;
	  CREATE PROCEDURE transfer(size int) LANGUAGE plpgsql AS $$
	  DECLARE
	      amount int = 1 + random() * 1000;
	  BEGIN
	      INSERT INTO entry SELECT g % 20, amount FROM generate_series(1, size) g;
	      INSERT INTO debit SELECT (g + amount) % 20, amount FROM generate_series(1, size) g;
	      INSERT INTO credit VALUES (amount % 7, amount::bigint * size);
	      INSERT INTO entry VALUES (amount % 20, -amount::bigint * size);
	  END $$;
	  CREATE TABLE balance WITH (weir.continuous, weir.latency = '10 ms') AS
	    SELECT account, sum(amount)::bigint AS amount FROM entry GROUP BY 1;
	  CREATE TABLE debited WITH (weir.continuous, weir.latency = '30 ms') AS
	    SELECT account, sum(amount)::bigint AS amount FROM debit GROUP BY 1;
	  CREATE TABLE refund USING weir_stream WITH (weir.continuous, weir.latency = '70 ms') AS
	    SELECT account, -amount AS amount FROM credit;
	  CREATE TABLE refunded WITH (weir.continuous, weir.latency = '110 ms') AS
	    SELECT account, sum(amount)::bigint AS amount FROM refund GROUP BY 1});

sub create_totals
{
	my ($suffix) = @_;

	return $node->sql(
		join ';',
		map {
			qq{CREATE TABLE $_->[0]$suffix USING weir_stream WITH (weir.continuous, weir.latency = '10 ms') AS
			     SELECT sum(amount) AS total, sum(abs(amount)) AS n FROM ($_->[1]) t}
		} @totals);
}

# The totals that were ever wrong, or that are not their definition now
sub faults
{
	my ($suffix, $database) = @_;

	$node->sync($database);
	return $node->sql(
		join(
			' UNION ALL ',
			map {
				qq{SELECT '$_', count(*) FROM $_ WHERE total <> 0 HAVING count(*) > 0
				   UNION ALL SELECT '$_ lags', sum(n * weir_diff) FROM $_
				      HAVING sum(n * weir_diff) IS DISTINCT FROM (SELECT n FROM ${_}_weir_query)}
			} map { "$_->[0]$suffix" } @totals),
		$database);
}

sub states
{
	my ($total) = @_;

	return $node->sql("SELECT count(*) FROM $total WHERE weir_diff = 1");
}

sub await_states
{
	my ($count) = @_;

	$node->wait_until("SELECT count(*) >= $count + ${\ states($_->[0])} FROM $_->[0] WHERE weir_diff = 1")
	  for @totals[ -2, -1 ];
	return;
}

# Its transactions stay open for a while, so that they overlap the other writer's and the ticks.
sub start_writer
{
	my $output = '';

	return IPC::Run::start(
		[
			qw(psql -XAtq -d), $node->connstr('postgres') . ' application_name=writer',
			'-c', q{DO $$ BEGIN FOR i IN 1..20000 LOOP
			           CALL transfer(1 + i % 3); PERFORM pg_sleep(random() / 100); COMMIT;
			       END LOOP; END $$}
		],
		\undef, \$output, \$output);
}

create_totals('');
my @writers = map { start_writer() } 1 .. 2;

await_states(5);
pass('queries of different latencies find moments in common while writers go on');

# The first fill of these is cut from the same history.
create_totals('_late');
$node->sql(
	q{CREATE TABLE first_debit (LIKE debit) USING weir_stream;
	  ALTER TABLE debit ATTACH PARTITION first_debit FOR VALUES FROM (-10) TO (0)});
$node->sql('BEGIN; INSERT INTO debit VALUES (-1, 5); INSERT INTO credit VALUES (1, 5); COMMIT');

my $session = $node->session;
my $unrelated = 0;
for my $obstacle (q{SELECT weir.erase('credit', 'false')}, q{LOCK refund})
{
	$session->query_safe("BEGIN; $obstacle");
	my $before = states('one_stream');

	$node->sql('INSERT INTO unrelated VALUES (1)');
	$unrelated++;
	$node->wait_until("SELECT count = $unrelated FROM counted");
	$node->wait_until("SELECT count(*) > $before + 3 FROM one_stream WHERE weir_diff = 1");
	pass("$obstacle does not hold up other streams");
	$session->query_safe('COMMIT');
}

$node->sql(q{SELECT weir.pause('debited')});
$session->query_safe(q{BEGIN; CALL transfer(2); PREPARE TRANSACTION 'slow'});
$node->sql('CALL transfer(140000)');
$node->sql(q{SELECT pg_terminate_backend(pid) FROM weir.workers WHERE role = 'sealer' AND pid > 0});
$node->sql(q{SELECT weir.resume('debited')});
await_states(2);
$node->sql(q{COMMIT PREPARED 'slow'});

my $turnover = $node->sql('SELECT sum(amount) FROM debit');
$node->sync;
is($node->sql("SELECT max(n) >= 2 * $turnover FROM of_two_results"), 't', 'weir.sync waits for a moment in common');

# A dump keeps no ticks, and catches each query at a moment of its own.
my $dump = $node->basedir . '/bank.dump';
$node->sql(q{SELECT weir.pause('refund'), weir.pause('two_streams')});
$node->sql('CALL transfer(3)');
$node->command_ok([ qw(pg_dump -Fc -f), $dump, 'postgres' ], 'the bank is dumped while it is open');
$node->sql(q{SELECT weir.resume('refund'), weir.resume('two_streams')});

$session->query_safe(q{BEGIN; CALL transfer(2); PREPARE TRANSACTION 'across'});
$session->quit;
$node->stop('immediate');
$_->finish for @writers;
$node->start;
$node->sql(q{COMMIT PREPARED 'across'; CALL transfer(1)});
is(faults(''), '', 'no total was ever wrong');
is(faults('_late'), '', 'nor one that was filled beside the writers');

$node->sql('CREATE DATABASE copy');
$node->command_ok([ qw(pg_restore -j 2 -d copy), $dump ], 'it is restored');
$node->sql(q{SELECT weir.resume('refund'), weir.resume('two_streams'); CALL transfer(1)}, 'copy');
is(faults('', 'copy') . faults('_late', 'copy'), '', 'nor one in the restored database');

done_testing();
