# pg_dump and pg_restore keep access methods and declarations, whoever dumps and whichever roles exist.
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

my $owners = 'SELECT name, owner FROM weir.statements ORDER BY name';

note 'the owner of a database dumps it';
$node->sql('ALTER DATABASE from_script OWNER TO alice');
$node->declare(others => 'SELECT k FROM app.t WHERE v = $1', 'from_script');
$node->command_checks_all(
	[qw(pg_dump --verbose --role alice from_script)], 0,
	[qr/^COPY weir.dumped_declaration .*\ntotal\talice\t.*\n\\\.$/m],
	[qr/statements of other roles are left out/],
	'with her own declarations, and a warning about the others');
$node->command_ok([ qw(pg_dump --format custom --file), $dump, 'from_script' ], 'a superuser dumps all');

my $superuser = $node->sql('SELECT current_user');

$node->sql("CREATE DATABASE $_") for qw(staged no_role);
$node->command_ok([ qw(pg_restore --exit-on-error --dbname staged), @$_, $dump ], "restore with @$_")
  for ['--schema-only'], [qw(--data-only --disable-triggers)];
is($node->sql($owners, 'staged'), "others|$superuser\ntotal|alice", 'declarations pass disabled triggers');

note 'a role is missing';
$node->sql('ALTER ROLE alice RENAME TO carol');
$node->command_checks_all([ qw(pg_restore --verbose --exit-on-error --no-owner --no-privileges --dbname no_role), $dump ],
	0, [qr/^$/], [qr/"total" now belongs to role "$superuser"/], 'the restore warns');
is($node->sql($owners, 'no_role'), "others|$superuser\ntotal|$superuser", 'and keeps all declarations');
$node->sync('no_role');
is($node->from_memory($call, 'no_role'), $node->from_stock($call), 'they are served');

$node->sql(qq{COPY weir.declaration (name, owner, declined, search_path, types, sql, plan) FROM stdin;
old\tgone\tf\tapp\t{}\tSELECT v FROM t WHERE v = \$1\t\\N
\\.
}, 'no_role');
is($node->sql(q{SELECT owner FROM weir.statements WHERE name = 'old'}, 'no_role'), $superuser, 'so it is with a dump of 0.1.0');

note 'roles come and go';
$node->sql('CREATE ROLE heir; REASSIGN OWNED BY carol TO heir');
is($node->sql($owners), 'total|heir', 'REASSIGN OWNED passes a declaration on');
$node->sync;
is($node->from_memory($call), $node->from_stock($call), 'which is still served');
$node->sql('DROP OWNED BY carol', $_) for qw(from_script from_archive staged without_weir);
is($node->sql($owners, 'staged'), "others|$superuser", 'DROP OWNED drops it');

# Its OID could be any role's where the dump is restored.
$node->sql(
	q{CREATE ROLE passing; SET ROLE passing;
	  INSERT INTO weir.declaration VALUES ('orphan', 'heir', false, 'app', '{}', 'SELECT v FROM t WHERE v = $1')});
is($node->sql(q{SELECT owner FROM weir.statements WHERE name = 'orphan'}), 'passing', 'a role restores only as itself');
$node->sql('DROP ROLE passing');
unlike((PostgreSQL::Test::Utils::run_command([ 'pg_dump', $node->connstr('postgres') ]))[0],
	qr/orphan/, 'the declaration of a role that was dropped is left out');
$node->sql(q{SET ROLE heir; SELECT weir.decelerate('orphan')});
is($node->sql($owners), 'total|heir', 'and any role can remove it');

note 'the schema goes with the extension';
my $schemas = q{SELECT count(*) FROM pg_namespace WHERE nspname = 'weir'};

is($node->sql("DROP EXTENSION weir; $schemas; DROP SCHEMA weir", 'staged'), 0, 'and a script may still drop it');
is($node->sql("CREATE TABLE weir.mine (); DROP EXTENSION weir; $schemas", 'no_role'), 1, 'unless it holds something else');

$node->sql('CREATE ROLE bob; CREATE SCHEMA weir AUTHORIZATION bob', 'without_weir');
like($node->error_of('CREATE EXTENSION weir', 'without_weir'),
	qr/WARNING:  schema "weir" belongs to role "bob"/, 'a schema that another role has made gets a warning');

done_testing();
