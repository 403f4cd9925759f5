# pg_dump and pg_restore keep access methods and declarations.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $dump = $node->basedir . '/dump';
my $call = 'SELECT sum(v) FROM app.t WHERE k = 1';
my $declarations = 'SELECT name, owner, state, types, sql FROM weir.statements';

$node->sql(
	q{CREATE ROLE alice;
	  CREATE SCHEMA app AUTHORIZATION alice;
	  SET ROLE alice;
	  SET search_path = app;
	  CREATE TABLE t (k int, v int PRIMARY KEY);
	  INSERT INTO t SELECT n % 10, n FROM generate_series(1, 1000) n;
	  SELECT weir.accelerate('total', 'SELECT sum(v) FROM t WHERE k = $1', '{bigint}')});
$node->sync;

sub check_restored
{
	my ($database) = @_;

	$node->wait_for_state(total => 'ready', $database);
	$node->sync($database);
	is($node->sql($declarations, $database), $node->sql($declarations), "$database: declarations");
	is($node->from_memory($call, $database), $node->from_stock($call), "$database: served");
}

$node->sql("CREATE DATABASE $_") for qw(from_script from_archive without_weir);

$node->command_ok([ 'pg_dump', '--file', "$dump.sql", 'postgres' ], 'dump as SQL');
$node->sql("\\i $dump.sql", 'from_script');
check_restored('from_script');

$node->command_ok([ qw(pg_dump --format custom --file), $dump, 'postgres' ], 'dump as an archive');
$node->command_ok([ qw(pg_restore --exit-on-error --jobs 2 --dbname from_archive), $dump ],
	'parallel restore');
check_restored('from_archive');

$node->sql('CREATE SCHEMA app', 'without_weir');
$node->command_ok(
	[ qw(pg_restore --exit-on-error --no-table-access-method --schema app --dbname without_weir), $dump ],
	'restore without the extension');
is($node->sql($call, 'without_weir'), $node->from_stock($call), 'the rows are all there');

# Its OID could be any role's where the dump is restored.
$node->sql('REASSIGN OWNED BY alice TO CURRENT_USER', $_) for qw(postgres from_script from_archive without_weir);
$node->sql('DROP ROLE alice');
$node->command_like([qw(pg_dump postgres)], qr/^COPY weir.declaration .*\n\\\.$/m,
	'the declaration of a role that was dropped is left out');

$node->sql('CREATE ROLE bob; CREATE SCHEMA weir AUTHORIZATION bob', 'without_weir');
like($node->error_of('CREATE EXTENSION weir', 'without_weir'),
	qr/WARNING:  schema "weir" belongs to role "bob"/, 'a schema that another role has made gets a warning');

done_testing();
