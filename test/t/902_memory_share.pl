# The tables and statements of one role that is no superuser leave part of weir.memory, and of the
# other fixed tables, to others; and its queries have only so much private memory.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'weir.memory = 8MB', 'weir.max_memory_per_role = 50');
my $half = 4 * 1024 * 1024;

# About 70 bytes a row
sub create_table
{
	my ($role, $name, $rows) = @_;

	$node->sql(
		"SET ROLE $role;
		 CREATE TABLE $name USING weir AS
		   SELECT n, md5(n::text) || md5((-n)::text) AS body FROM generate_series(1, $rows) n;
		 SELECT weir.sync()");
	return;
}

sub status_of
{
	my ($table) = @_;

	return $node->sql("SELECT state, reason FROM weir.tables WHERE relation = '$table'::regclass");
}

$node->sql('CREATE ROLE greedy; CREATE ROLE modest; GRANT CREATE ON SCHEMA public TO PUBLIC');
my $empty = $node->used_bytes;

create_table('greedy', 'large', 80_000);
like(status_of('large'), qr/^no_memory\|.*owner's share/, 'a table that would fit the memory, but not the share');
$node->sql('DROP TABLE large');

create_table('greedy', "small_$_", 10_000) for 1 .. 8;
cmp_ok($node->used_bytes - $empty, '<=', $half, 'many small ones stop at the share');
cmp_ok($node->used_bytes - $empty, '>', $half * 0.8, 'which they can use');

create_table('modest', 'theirs', 20_000);
is(status_of('theirs'), 'ready|', 'another role finds room');

$node->sql(
	qq{SET ROLE greedy; SELECT weir.accelerate('s$_', 'SELECT body FROM small_$_ WHERE n = \$1'), weir.sync()})
  for 1 .. 8;
is($node->sql("SELECT state, loads FROM weir.tables WHERE relation = 'theirs'::regclass"),
	'ready|1', "statements past the share evict nothing of another role's");
is($node->from_memory('SELECT body FROM small_1 WHERE n = 1'), $node->from_stock('SELECT body FROM small_1 WHERE n = 1'),
	"but do make room among their own role's tables");
cmp_ok($node->sql("SELECT sum(bytes) FROM (SELECT bytes FROM weir.statements UNION ALL
					SELECT bytes FROM weir.tables WHERE relation <> 'theirs'::regclass) own"),
	'<=', $half, 'and count against it');

$node->sql('SELECT weir.decelerate(name) FROM weir.statements; DROP OWNED BY greedy, modest');
ok($node->arena_returns_to($empty), 'the memory is returned');
$node->sql('GRANT CREATE ON SCHEMA public TO PUBLIC');
create_table('greedy', 'again', 50_000);
is(status_of('again'), 'ready|', 'and so is the share');
$node->sql('DROP TABLE again');

create_table('NONE', 'large', 80_000);
is(status_of('large'), 'ready|', 'a superuser has no limit');

$node->sql('DROP TABLE large');

sub as_greedy
{
	my ($sql) = @_;

	return $node->sql("SET ROLE greedy; $sql");
}

as_greedy("CREATE TABLE keys USING weir AS SELECT n FROM generate_series(1, 10) n;
	SELECT weir.accelerate('listed', 'SELECT count(*) FROM keys WHERE n = ANY (\$1)'), weir.sync()");
my $listed = "SET weir.placement = worker; PREPARE listed(int[]) AS SELECT count(*) FROM keys WHERE n = ANY (\$1);
	SELECT array_agg(n) AS list FROM generate_series(1, 300000) n \\gset
	EXECUTE listed(:'list'); SELECT hits, worker_hits FROM weir.statements";

# Each server gets a copy.
$node->append_conf('postgresql.conf', "weir.max_memory_per_role = 10\nweir.max_workers = 3");
$node->restart;
$node->sync;
is($node->sql($listed), "10\n1|1", "a superuser's long list of parameters goes to a worker");
is(as_greedy($listed), "10\n2|1", 'but one that is past the share stays in the backend');
as_greedy("SELECT weir.decelerate('listed'); DROP TABLE keys");

$node->append_conf('postgresql.conf',
	"weir.max_workers = 5\nweir.memory = 64MB\nweir.max_memory_per_role = 50\nweir.max_tables = 6\nweir.max_statements = 4");
$node->restart;
create_table('greedy', "tiny_$_", 1) for 1 .. 6;
is( $node->sql('SELECT count(*), state, reason FROM weir.tables GROUP BY 2, 3 ORDER BY 2'),
	"3|no_memory|the owner's share of weir.max_tables is in use\n3|ready|",
	'a role has its share of weir.max_tables');
create_table('modest', 'theirs', 1);
is(status_of('theirs'), 'ready|', 'and leaves the rest');
is(as_greedy('UPDATE tiny_6 SET n = 7; SELECT n FROM tiny_6'), 7, 'a table without a place can be written');
as_greedy('DROP TABLE tiny_1; SELECT weir.sync()');
is($node->sql("SELECT count(*) FROM weir.tables WHERE state = 'ready'"), 4, 'and takes one that is given up');

my $declare = q{SELECT weir.accelerate('s' || n, 'SELECT n + ' || n || ' FROM tiny_2') FROM generate_series(%d, %d) n};

as_greedy(sprintf $declare, 1, 2);
like($node->error_of('SET ROLE greedy;' . sprintf $declare, 3, 3),
	qr/more than 2 accelerated statements\nHINT: .*max_memory_per_role/, 'likewise of weir.max_statements');
$node->sql('SELECT weir.sync(); CREATE DATABASE second');
$node->sql(
	'CREATE EXTENSION weir; GRANT CREATE ON SCHEMA public TO greedy; SET ROLE greedy;
	 CREATE TABLE tiny_2 AS SELECT 1 AS n;' . sprintf($declare, 3, 3) . '; SELECT weir.sync()', 'second');
is($node->sql('SELECT reason FROM weir.statements', 'second'),
	"the owner's share of weir.max_statements is in use", 'in all databases together');
$node->sql('DROP DATABASE second');

my $grouping = 'CREATE TABLE %s WITH (weir.continuous, weir.max_memory = \'1TB\') AS
	SELECT repeat(md5((n + %d)::text), 3) AS n, count(*) FROM event GROUP BY 1; SELECT weir.sync()';
my $held = q{SELECT sum(memory_bytes) / 1024 FROM weir.queries WHERE owner = 'greedy'::regrole};

# Looking the same keys up again brings them into the cache.
sub add_events
{
	$node->sql('INSERT INTO event SELECT generate_series(1, 15000); SELECT weir.sync()') for 1 .. 3;
	return;
}

$node->sql('CREATE TABLE event (n int) USING weir_stream; GRANT SELECT ON event TO PUBLIC');
as_greedy(sprintf $grouping, 'a', 1);
as_greedy(sprintf $grouping, 'b', 2);
$node->sql(sprintf $grouping, 'c', 3);
add_events();
cmp_ok($node->sql($held), '>', 3072, "a role's queries hold their state in memory");

$node->append_conf('postgresql.conf', 'weir.max_state_per_role = 2MB');
$node->restart;
add_events();
ok($node->poll_query_until('postgres', "SELECT ($held) <= 2048"),
	'but no more of it than weir.max_state_per_role, whatever their weir.max_memory');
is($node->sql(q{SELECT count(*) FROM weir.queries WHERE state = 'running'}), 3, 'none is paused for that');
is($node->digest($_), $node->digest("${_}_weir_query"), "and $_ is right") for qw(a b c);

$node->append_conf('postgresql.conf', 'weir.max_memory_per_role = 1');
$node->restart;
like(
	$node->error_of(
		join ';', 'SET ROLE greedy', map { "CREATE TABLE q$_ WITH (weir.continuous) AS SELECT n FROM event WHERE n = 0" } 2 .. 11),
	qr/more than 10 continuous queries/, 'a role has its share of the queries');

done_testing();
