# Scans amid writers and the loader's folds give their snapshot's rows, from the blocks.  A cancel
# is prompt.  WEIR_SECONDS is how long the writers run.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use WeirTest;

my $node = WeirTest->launch('main', 'log_statement = none', 'jit = off', 'autovacuum = off');
my $digest = 'SELECT count(*), sum(balance), sum(hashtext(note)), sum(id::int8 * balance) FROM account';
my $from_blocks = 'SET weir.require = on';

$node->sql(
	q{CREATE TABLE account USING weir AS
	    SELECT n AS id, 100 AS balance, 'note ' || n % 50 AS note FROM generate_series(1, 30000) n;
	  CREATE INDEX ON account (id);
	  ANALYZE account});
$node->sync;

# A snapshot from before a fold, and one that the loader has yet to reach
my $old = $node->session;
my $before = $old->query_safe("BEGIN ISOLATION LEVEL REPEATABLE READ; $from_blocks; $digest");
$node->sql('UPDATE account SET balance = 0 WHERE id = 1; UPDATE account SET balance = 200 WHERE id = 2');
$node->sync;
is($old->query_safe($digest), $before, 'an old snapshot sees the rows that have been folded away');
like($old->query_safe("EXPLAIN ANALYZE $digest"), qr/Changed Rows: 4\b/, 'and fetches only those');
$old->query_safe('COMMIT');

my ($loader) = $node->pids('loader');
kill 'STOP', $loader;
$node->sql(q{BEGIN; UPDATE account SET note = 'prepared' WHERE id = 3; PREPARE TRANSACTION 'p'});
$node->sql(q{UPDATE account SET note = 'new' WHERE id IN (2, 9000)});
my @unfolded = (scalar $old->query($digest), $node->from_stock($digest));
$node->sql(q{COMMIT PREPARED 'p'});
push @unfolded, scalar $old->query($digest), $node->from_stock($digest);
kill 'CONT', $loader;
is($unfolded[0], $unfolded[1], 'a commit is seen before it is folded, and a prepared one is not');
is($unfolded[2], $unfolded[3], 'until that commits');

# Transfers keep the total.  Rows also move, come and go, and vacuum frees their places for others.
my $script = PostgreSQL::Test::Utils::tempdir() . '/transfer.pgbench';
append_to_file(
	$script, q{\set a random(1, 300) * 97
\set b :a + random(1, 2)
\set kind random(1, 40)
BEGIN;
SELECT pg_advisory_xact_lock(:a);
UPDATE account SET balance = balance + CASE id WHEN :a THEN 7 ELSE -7 END WHERE id IN (:a, :b);
\if :kind < 8
WITH gone AS (DELETE FROM account WHERE id = :a RETURNING *) INSERT INTO account SELECT id, balance, 'moved' FROM gone;
\endif
\if :kind % 10 = 0
ROLLBACK;
\else
COMMIT;
\endif
\if :kind = 11
VACUUM (SKIP_LOCKED) account;
\endif
});
my $writers = IPC::Run::start(
	[ qw(pgbench -n -c 3 -R 1000 -T), $ENV{WEIR_SECONDS} // 2, '-f', $script, $node->connstr('postgres') ],
	'>', \my $report, '2>', \my $complaints);
my $parallel = 'SET LOCAL parallel_setup_cost = 0; SET LOCAL min_parallel_table_scan_size = 0';
my ($reads, $served, $with_changes, @wrong) = (0, 0, 0);

$old->query_safe('RESET weir.require');
while ($writers->pumpable && $writers->pump_nb)
{
	my $answers = $old->query_safe(
		join ';', 'BEGIN ISOLATION LEVEL REPEATABLE READ', $reads++ % 4 == 0 ? $parallel : (),
		$digest, 'SET LOCAL weir.enabled = off', $digest, 'SET LOCAL weir.enabled = on', $digest,
		"EXPLAIN ANALYZE $digest", 'COMMIT');
	my ($first, $stock, $again) = split /\n/, $answers;

	push @wrong, $answers if $first ne $stock || $again ne $stock || $stock !~ /^30000\|3000000\|/;
	$served += $answers =~ /Blocks Read/;
	$with_changes += $answers =~ /Changed Rows/;
}
ok($writers->finish, 'the writers ran') or diag $complaints;
is_deeply(\@wrong, [], "$reads reads amid them agree with stock");
cmp_ok($served, '>', 0.9 * $reads, 'nearly all come from the blocks');
cmp_ok($with_changes, '>', 0, 'with the changed rows beside them');

# More rows than the journal holds
my $whole = $node->sql("BEGIN; UPDATE account SET balance = 1; $digest; EXPLAIN ANALYZE $digest; COMMIT; $digest");
like($whole, qr/\A(30000\|30000\|.*)\n[\s\S]*Read From Heap: this transaction[\s\S]*\n\1\z/,
	'a transaction that rewrites the table reads the heap');
$node->sync;

# Each of these would take minutes.
my $pid = $old->query_safe('SELECT pg_backend_pid()');
for my $query (
	'SELECT count(*) FROM account a JOIN account b USING (balance) JOIN account c USING (balance)',
	'SELECT sum(length(md5(repeat(note, 1000000 + id)))) FROM account')
{
	like($node->sql("EXPLAIN $query"), qr/WeirAggregate/, 'a long query runs on batches');
	$node->send_to($old, $query);
	$node->wait_until("SELECT state = 'active' AND query ~ 'account' FROM pg_stat_activity WHERE pid = $pid");
	$node->sql("SELECT pg_cancel_backend($pid)");
	like($node->result_of($old), qr/canceling statement due to user request/, 'and can be cancelled');
}
$old->quit;

$node->sql('DROP TABLE account');
$node->sync;
ok($node->arena_returns_to(0), 'no scan has left a pin');
$node->stop;
done_testing();
