# Amid the replay of random writes, and through a promotion, a standby's statements and scans equal
# stock's under the same snapshot.  WEIR_SEED seeds the writers, and WEIR_SECONDS is how long they run.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use WeirTest;

my $primary = WeirTest->launch('primary', 'log_statement = none', 'jit = off', 'autovacuum = off',
	"wal_consistency_checking = 'generic'");
my $by_branch = 'SELECT count(*), sum(balance), sum(id * rate) FROM account JOIN branch USING (branch) WHERE branch = $1';
my $digest = 'SELECT count(*), sum(balance), sum(id::int8 * balance) FROM account';

$primary->sql(
	q{CREATE TABLE account AS SELECT n AS id, n % 4 AS branch, 100 AS balance FROM generate_series(1, 4000) n;
	  CREATE TABLE branch AS SELECT n AS branch, 1 AS rate FROM generate_series(0, 3) n;
	  CREATE TABLE unrelated (n int);
	  CREATE INDEX ON account (id);
	  ANALYZE});
$primary->declare(by_branch => $by_branch);

my $standby = $primary->launch_standby('standby', 'hot_standby_feedback = on');
$standby->sync;

# Transfers keep the total.  Seventy savepoints overflow a snapshot's list of subtransactions.
my $script = PostgreSQL::Test::Utils::tempdir() . '/transfer.pgbench';
append_to_file(
	$script, q{\set a random(1, 300) * 13
\set b :a + random(1, 2)
\set kind random(1, 20)
BEGIN;
SELECT pg_advisory_xact_lock(:a);
\if :kind = 1
DO $$ BEGIN FOR i IN 1 .. 70 LOOP
  BEGIN INSERT INTO unrelated VALUES (i); EXCEPTION WHEN others THEN NULL; END; END LOOP; END $$;
\endif
SAVEPOINT s;
UPDATE account SET balance = balance + CASE id WHEN :a THEN 7 ELSE -7 END WHERE id IN (:a, :b);
\if :kind = 2
ROLLBACK TO s;
\elif :kind < 6
WITH gone AS (DELETE FROM account WHERE id = :a RETURNING *)
INSERT INTO account SELECT id, (branch + 1) % 4, balance FROM gone;
\elif :kind = 6
UPDATE branch SET rate = rate + 1 WHERE branch = :a % 4;
\endif
\if :kind = 7
ROLLBACK;
\elif :kind < 11
PREPARE TRANSACTION 'p:client_id';
\sleep 3 ms
COMMIT PREPARED 'p:client_id';
\else
COMMIT;
\endif
\if :kind = 11
VACUUM (SKIP_LOCKED, TRUNCATE off) account;
\endif
});

my $reader = $standby->session;
$reader->set_query_timer_restart;
$reader->query_safe("PREPARE by_branch AS $by_branch");

# Reads while the writers run on a server.
sub compare_amid_writers
{
	my ($node, $seconds, $name) = @_;
	my $writers = IPC::Run::start(
		[
			qw(pgbench -n -c 3 -R 300 -T), $seconds, '--random-seed', $ENV{WEIR_SEED} // 1,
			'-f', $script, $node->connstr('postgres')
		],
		'>', \my $report, '2>', \my $complaints);
	my $hits = $standby->sql('SELECT hits FROM weir.statements');
	my ($reads, $scans, @wrong) = (0, 0);

	while ($writers->pumpable && $writers->pump_nb)
	{
		my $both = 'EXECUTE by_branch(' . $reads++ % 4 . "); $digest";
		my $answers = $reader->query_safe(
			join ';', 'BEGIN ISOLATION LEVEL REPEATABLE READ', $both, 'SET LOCAL weir.enabled = off', $both,
			'SET LOCAL weir.enabled = on', $both, "EXPLAIN ANALYZE $digest", 'COMMIT');
		my ($first, $stock, $again) = $answers =~ /^(.*\n.*)\n/mg;

		push @wrong, $answers if $first ne $stock || $again ne $stock || $stock !~ /\n4000\|400000\|/;
		$scans += $answers =~ /Blocks Read/;
	}
	ok($writers->finish, "$name: the writers ran") or diag $complaints;
	is_deeply(\@wrong, [], "$name: $reads reads agree with stock");
	cmp_ok($scans, '>', 0.9 * $reads, "$name: nearly all scans come from the blocks");
	$hits = $standby->sql('SELECT hits FROM weir.statements') - $hits;
	cmp_ok($hits, '>', 0, "$name: $hits calls come from memory");
	return;
}

sub compare_at_rest
{
	my ($name) = @_;
	my $all = join ';', map { $by_branch =~ s/\$1/$_/r } 0 .. 3;

	$standby->sync;
	is($standby->from_memory($all), $standby->from_stock($all), "$name: memory ends up right");
	is($standby->sql('SELECT max(loads) FROM weir.tables'), 1, "$name: with no table loaded again");
	return;
}

compare_amid_writers($primary, $ENV{WEIR_SECONDS} // 2, 'replay');
$primary->wait_for_catchup($standby, 'replay', $primary->lsn('write'));
compare_at_rest('replay');
is($standby->sql($digest), $primary->from_stock($digest), 'and equal to the primary');

$standby->promote;
compare_amid_writers($standby, 1, 'promoted');
compare_at_rest('promoted');
$reader->quit;

done_testing();
