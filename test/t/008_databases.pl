# Workers hold up neither commands on a whole database nor a fast shutdown.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $empty = $node->used_bytes;
my $call = 'SELECT v FROM t WHERE id = 1';

# Leaves a loader in a build that would take many minutes, and serving workers beside it.
sub occupy
{
	my ($database) = @_;

	$node->sync($database);
	$node->from_workers($call, $database);
	$node->declare(
		endless => 'SELECT v FROM t WHERE id = $1 AND factorial(25000 + id) > 0',
		$database);
	$node->wait_for_state(endless => 'building', $database);
}

$node->sql('CREATE DATABASE app');
$node->sql(
	q{CREATE EXTENSION weir;
	  CREATE TABLE t AS SELECT id, 'original' AS v FROM generate_series(1, 3000) id}, 'app');
$node->accelerate(by_id => 'SELECT v FROM t WHERE id = $1', 'app');
$node->from_workers($call, 'app');

# A copy has the same table OIDs and file numbers as its template.
is($node->error_of('CREATE DATABASE copy TEMPLATE app'), '', 'CREATE DATABASE ... TEMPLATE');
$node->wait_for_state(by_id => 'ready', 'copy');
$node->sql(q{UPDATE t SET v = 'copy'}, 'copy');
$node->sync('copy');
is($node->from_workers($call, 'copy'), 'copy', 'the copy is served its own rows');
is($node->from_memory($call, 'app'), 'original', 'and so is the template');

is($node->error_of('ALTER DATABASE copy RENAME TO renamed'), '', 'RENAME');
is($node->from_workers($call, 'renamed'), 'copy', 'workers return');

$node->sql(q{SET allow_in_place_tablespaces = on; CREATE TABLESPACE space LOCATION ''});
is($node->error_of('ALTER DATABASE renamed SET TABLESPACE space'), '', 'SET TABLESPACE');
$node->sync('renamed');
is($node->from_workers($call, 'renamed'), 'copy', 'workers return again');

like($node->error_of('ALTER DATABASE renamed RENAME TO app'), qr/already exists/, 'a command fails');
is($node->from_workers($call, 'renamed'), 'copy', 'and does not keep workers away');

occupy('renamed');
is($node->error_of('DROP DATABASE renamed'), '', 'DROP DATABASE during a build');

# The owner may not signal the workers, so they must be gone before FORCE looks.
$node->sql('CREATE ROLE owner CREATEDB');
for my $round (1 .. 3)
{
	$node->sql('CREATE DATABASE forced TEMPLATE app OWNER owner');
	$node->sql('CREATE TABLE s USING weir_stream AS SELECT 1 AS id', 'forced');
	$node->sync('forced');
	is($node->error_of('SET ROLE owner; DROP DATABASE forced WITH (FORCE)'), '', "FORCE by the owner, round $round");
}

occupy('app');
ok($node->stop('fast', fail_ok => 1), 'a fast shutdown during a build');
$node->start;
is($node->error_of('DROP DATABASE app'), '', 'DROP DATABASE during warm-up');
ok($node->arena_returns_to($empty), 'all memory is returned');

done_testing();
