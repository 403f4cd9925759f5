# The sealer comes unasked, shares one worker, holds up no command on a database, and wakes readers.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'deadlock_timeout = 10ms');
my $empty = $node->used_bytes;
my $read = q{SELECT array_agg(id) FROM weir.read(NULL::s, 'c')};
my $sealed = 'SELECT bool_and(pending_rows = 0) FROM weir.streams';
my $setup = q{CREATE TABLE s (id int) USING weir_stream; SELECT weir.create_consumer('s', 'c')};

sub ticks_unasked
{
	my ($database, $id, $name) = @_;

	$node->sql("INSERT INTO s VALUES ($id)", $database);
	$node->wait_until($sealed, $database);
	is($node->sql($read, $database), "{$id}", $name);
}

$node->sql('CREATE DATABASE app');
$node->sql("CREATE EXTENSION weir; $setup", 'app');
ticks_unasked(app => 1, 'a sealer starts');
is($node->sql(q{SELECT database FROM weir.workers WHERE role = 'sealer'}), 'app', 'where there is a stream');
$node->terminate($node->pids('sealer'));
ticks_unasked(app => 2, 'and again after it is terminated');

note 'a reader that waits';
my $reader = $node->session('app');
my $pid = $reader->query_safe('SELECT pg_backend_pid()');

sub start_waiting
{
	$node->send_to($reader, q{SELECT id FROM weir.read(NULL::s, 'c', wait => '1 h')});
	$node->wait_until("SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = $pid");
}

start_waiting();
$node->sql('INSERT INTO s VALUES (3)', 'app');
is($node->result_of($reader), 3, 'is woken by a commit');
$node->sql(q{BEGIN; INSERT INTO s VALUES (4); PREPARE TRANSACTION 'p'}, 'app');
start_waiting();
$node->sql(q{COMMIT PREPARED 'p'}, 'app');
is($node->result_of($reader), 4, 'and by COMMIT PREPARED');
start_waiting();
$node->sql("SELECT pg_cancel_backend($pid)");
like($node->result_of($reader), qr/canceling statement/, 'and can be cancelled');

note 'weir.sync, while DDL waits for its caller';
my $migration = $node->session('app');

$reader->query_safe('BEGIN; SELECT FROM s');
$node->send_to($migration, 'ALTER TABLE s ALTER id SET NOT NULL');
$node->wait_until(q{SELECT count(*) > 0 FROM pg_locks WHERE NOT granted});
$node->send_to($reader, q{SELECT weir.sync('1 min'); ROLLBACK});
like($node->result_of($reader), qr/another session waits/, 'is an error, not a deadlock');
$_->quit for $reader, $migration;

note 'a consumer, while VACUUM keeps holding up ticks';
$node->sql(q{CREATE TABLE v (id int) USING weir_stream; SELECT weir.create_consumer('v', 'c')}, 'app');
$node->pgbench(
	'--no-vacuum --client=2 --transactions=300 app',
	0, [qr{processed: 600/600}], [qr/^$/],
	'gets what was committed before its call',
	{
		vacuum => q{\if :client_id
			VACUUM v; VACUUM v; VACUUM v;
			\else
			INSERT INTO v VALUES (1); SELECT 1 / count(*) FROM weir.read(NULL::v, 'c');
			\endif
			}
	});

note 'commands on a whole database';
$node->sql('INSERT INTO s VALUES (5)', 'app');
is($node->error_of('CREATE DATABASE copy TEMPLATE app'), '', 'CREATE DATABASE ... TEMPLATE');
is($node->sql($read, $_), '{5}', "$_ has the row") for qw(app copy);
$node->sql('INSERT INTO s SELECT generate_series(1, 20000)', 'app');
$node->sql('INSERT INTO s SELECT -generate_series(1, 20000)', 'copy');
is(join(' ', map { $node->sql(q{SELECT sum(id) FROM weir.read(NULL::s, 'c')}, $_) } qw(app copy)),
	'200010000 -200010000', 'and each has its own from then on');
is($node->error_of('ALTER DATABASE copy RENAME TO renamed'), '', 'RENAME');
ticks_unasked(renamed => 6, 'the sealer returns');
$node->sql(q{SET allow_in_place_tablespaces = on; CREATE TABLESPACE space LOCATION ''});
is($node->error_of('ALTER DATABASE renamed SET TABLESPACE space'), '', 'SET TABLESPACE');
ticks_unasked(renamed => 7, 'the sealer returns again');

my $before = $node->digest('s', 'app');
$node->sql('VACUUM FULL', 'app');
is($node->digest('s', 'app'), $before, 'VACUUM FULL passes over streams');
$node->sql('VACUUM FREEZE', 'app');
is( $node->sql(q{SELECT age(datfrozenxid) < 100 FROM pg_database WHERE datname = 'app'}),
	't', 'a stream does not hold back freezing');

note 'one worker for two databases, one of which also has a loader';
$node->sql('CREATE TABLE t AS SELECT 1 AS id', 'app');
$node->accelerate(by_id => 'SELECT id FROM t WHERE id = $1', 'app');
$node->sql(q{CREATE TABLE aging USING weir_stream WITH (weir.retention = '1 s') AS SELECT 1 AS id}, 'renamed');
$node->append_conf('postgresql.conf', 'weir.max_workers = 1');
$node->restart;
for my $id (8, 9)
{
	ticks_unasked($_ => $id, "$_ gets its turn") for qw(app renamed);
}
is( $node->sql(
		qq{UPDATE t SET id = 2; INSERT INTO s VALUES (10); SELECT weir.sync('1 min'); $sealed;
		   SET weir.require = on; SELECT id FROM t WHERE id = 2}, 'app'),
	"\nt\n2",
	'weir.sync waits for both');
ok($node->poll_query_until('renamed', 'SELECT count(*) = 0 FROM aging'), 'rows expire with no writer');
cmp_ok($node->sql(q{SELECT count(pid) FROM weir.workers WHERE role <> 'launcher'}), '<=', 1, 'within the limit');

is($node->error_of("DROP DATABASE $_"), '', "DROP DATABASE $_") for qw(app renamed);
ok($node->arena_returns_to($empty), 'all memory is returned');

note 'no worker at all';
$node->append_conf('postgresql.conf', 'max_worker_processes = 1');
$node->append_conf('postgresql.conf', 'max_logical_replication_workers = 0');
$node->restart;
is($node->sql("$setup; INSERT INTO s VALUES (1); TABLE s"), "\n1", 'rows can be written and selected');
like($node->error_of(q{SELECT weir.read(NULL::s, 'c', wait => '1 min')}),
	qr/max_worker_processes/, 'a consumer is told why it gets none');

done_testing();
