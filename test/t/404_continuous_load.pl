# Queries are made, changed and dropped while writers run, with no gap, duplicate or deadlock.
use strict;
use warnings FATAL => 'all';

use Continuous::Workload;
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'log_statement = none', 'deadlock_timeout = 100ms');
my $transactions = 40 * ($ENV{WEIR_ROUNDS} // 1);

note 'the order of commits, not of writes';
$node->sql(
	q{CREATE TABLE s (n int) USING weir_stream;
	  CREATE TABLE total WITH (weir.continuous) AS SELECT sum(n) FROM s});

my $early = $node->session;

$early->query_safe('BEGIN; INSERT INTO s VALUES (1)');
$node->sql('INSERT INTO s VALUES (10); CREATE TABLE later WITH (weir.continuous) AS SELECT sum(n) FROM s');
$node->sync;
is($node->sql('TABLE total; TABLE later'), "10\n10", 'an open writer holds up neither a tick nor a creation');
$early->query_safe('COMMIT');
$node->sync;
is($node->sql('TABLE total; TABLE later'), "11\n11", 'and its row counts when it commits');

$early->query_safe('BEGIN; LOCK total IN SHARE MODE');
$node->sql('INSERT INTO s VALUES (100)');
ok($node->poll_query_until('postgres', 'TABLE later', 111), 'a locked result holds up no other query');
$early->query_safe('COMMIT');
ok($node->poll_query_until('postgres', 'TABLE total', 111), 'and catches up unasked');

$early->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$node->sql('INSERT INTO s VALUES (1000)');
$node->sync;
$early->query_safe('CREATE TABLE from_old_snapshot WITH (weir.continuous) AS SELECT sum(n) FROM s; COMMIT');
$early->quit;
$node->sync;
is($node->sql('TABLE from_old_snapshot'), 1111, "backfill is not limited by its creator's snapshot");

note 'backfill under writers';
my $workload = Continuous::Workload->new($node, 'postgres');

$workload->sql('CALL write(2000)');
my @writers = map { $workload->start_writer($_) } 2, 10;

$workload->await_transactions($writers[0], 20);
$workload->create_queries;
$workload->await_transactions($writers[0], 50);
$workload->stop_writers(@writers);
is($workload->faults, '', 'no row is missed or applied twice');

note 'DDL under writers';
my $own = 'CREATE TABLE q:client_id WITH (weir.continuous, weir.latency = 1) AS';
my $drop = 'DROP TABLE q:client_id;';
my %scripts = (
	'write@20' => 'CALL write(3);',
	'brief@3' => "$own SELECT k, count(*) FROM click GROUP BY k; $drop",
	'synced@2' => "$own SELECT count(*) FROM sale; SELECT weir.sync('3 min');
		SELECT 1 / (count > 2000)::int FROM q:client_id; $drop",
	'chain@2' => "$own SELECT k, n FROM totals;
		CREATE TABLE r:client_id USING weir_stream WITH (weir.continuous) AS SELECT max(n) FROM q:client_id;
		CALL write(1); DROP TABLE q:client_id, r:client_id;",
	'rolled_back@1' => "BEGIN; $own SELECT k FROM click JOIN sale USING (k, ts); CALL write(1); ROLLBACK;",
	'replace@1' => "$own SELECT max(v) FROM sale; SELECT weir.replace('q:client_id', 'SELECT max(v) FROM click'); $drop",
	'own_stream@1' => "SET client_min_messages = warning; CREATE TABLE s:client_id (n int) USING weir_stream;
		$own SELECT sum(n) FROM s:client_id; INSERT INTO s:client_id VALUES (1); DROP TABLE s:client_id CASCADE;",
	'pause@2' => q{SELECT weir.pause('windows'); SELECT weir.resume('windows');},
	'option@1' => q{ALTER TABLE totals SET (weir.latency = '2 ms');},
	'column@1' => 'ALTER TABLE sale ADD x:client_id int; ALTER TABLE sale DROP x:client_id;',
	'index@1' => 'CREATE INDEX i:client_id ON totals (n); DROP INDEX i:client_id;',
	'vacuum@1' => 'VACUUM FULL peaks;',
	'views@2' => 'SELECT * FROM weir.queries; SELECT count(*) FROM weir.rejects;');

$node->pgbench("--no-vacuum --client=4 --transactions=$transactions --random-seed=" . ($ENV{WEIR_SEED} // 1),
	0, [qr{processed: (\d+)/\1}], [qr/\A.*random seed.*\n\z/], 'every command succeeds', \%scripts);
is($workload->faults, '', 'the other queries are unharmed');
is(join("\n", grep { /ERROR|WARNING/ } split /\n/, PostgreSQL::Test::Utils::slurp_file($node->logfile)),
	'', 'no process met an error');

done_testing();
