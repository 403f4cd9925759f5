# The advice's figures and refusals, whose statements it shows, and that it changes nothing.
use strict;
use warnings FATAL => 'all';

use AdviceTest;
use List::Util qw(first sum);
use Test::More;

my $node = AdviceTest->launch('main');

sub advice_on
{
	my ($pattern, $setup) = @_;

	return first { $_->{query} =~ $pattern } $node->advice($setup);
}

$node->sql('CREATE DATABASE bare');
$node->sql('CREATE EXTENSION weir', 'bare');
like($node->error_of('SELECT weir.advise()', 'bare'),
	qr/needs pg_stat_statements\nHINT: .*CREATE EXTENSION/, 'the extension is needed');
like($node->error_of('SELECT weir.advise(0)'), qr/max_rows: 0\nHINT/, 'and a row at least');

$node->sql(
	q{CREATE ROLE owner; CREATE ROLE app; CREATE ROLE stranger; CREATE ROLE gone;
	  CREATE ROLE monitor IN ROLE pg_read_all_stats;
	  CREATE TABLE still AS SELECT i AS id, i % 1000 AS kind, md5(i::text) FROM generate_series(1, 100000) i;
	  CREATE TABLE busy AS SELECT i AS id, 0 AS n FROM generate_series(1, 1000) i;
	  CREATE TABLE event (id int) USING weir_stream;
	  CREATE TABLE doomed (id int);
	  CREATE TABLE guarded (id int);
	  ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
	  CREATE SCHEMA shop; CREATE SCHEMA tenant;
	  CREATE TABLE shop.product AS SELECT 1 AS id;
	  CREATE TABLE tenant.invoice AS SELECT 2 AS id;
	  ALTER ROLE app SET search_path = shop;
	  GRANT USAGE ON SCHEMA shop, tenant TO PUBLIC;
	  GRANT SELECT ON ALL TABLES IN SCHEMA public, shop, tenant TO PUBLIC;
	  ALTER TABLE still OWNER TO owner;
	  SELECT pg_stat_force_next_flush()});
$node->sql('ANALYZE');
$node->forget_workload;

$node->repeat(50, 'SELECT md5 FROM still WHERE kind = 5');
$node->repeat(10, 'SELECT n FROM busy WHERE id = 5');
$node->sql('UPDATE busy SET n = n + 1; SELECT pg_stat_force_next_flush(); CHECKPOINT');

my @ranking = $node->advice('BEGIN READ ONLY');
my $still = $ranking[0];

is_deeply(
	[ @{$still}{qw(rank query calls tables stability)} ],
	[ 1, 'SELECT md5 FROM still WHERE kind = $1', 50, ['still'], 1 ],
	'the statement that took longest comes first, also in a read-only transaction');
is_deeply(
	[ map { $_->{total_ms} } @ranking ],
	[ sort { $b <=> $a } map { $_->{total_ms} } @ranking ],
	'and the rest in order');
is( $node->sql(
		"SELECT abs(total_exec_time - $still->{total_ms}) < 1e-6 FROM pg_stat_statements
		  WHERE query LIKE 'SELECT md5%'"),
	't',
	'with the time that pg_stat_statements has');
ok(sum(map { $_->{share} } @ranking) <= 1 && $still->{share} > $ranking[1]{share}, 'and its share');
cmp_ok(advice_on(qr/FROM busy/)->{stability}, '<', 0.05, 'a table that changes more than it is read is not stable');
is(advice_on(qr/^UPDATE/)->{reason}, 'only a SELECT can be accelerated', 'a write is ranked');
ok(!advice_on(qr/CHECKPOINT|weir\./), 'administration is not');

my $empty = $node->used_bytes;

$node->sql("$still->{call} SELECT weir.sync()");
my $ratio = $still->{bytes_needed} / ($node->used_bytes - $empty);

ok($ratio > 0.75 && $ratio < 1.5, "the estimate is $ratio times the memory taken");

$node->forget_workload;
$node->sql(
	q{SELECT id FROM still WHERE id = 1 AND random() < 2;
	  SELECT id FROM busy WHERE id = 1 FOR UPDATE;
	  SELECT id FROM event WHERE id = 1;
	  SELECT id FROM doomed WHERE id = 1;
	  DROP TABLE doomed;
	  SELECT json_build_object('n', n) FROM busy WHERE id = 1;
	  SELECT md5 IS NFC NORMALIZED FROM still WHERE id = 1;
	  WITH moved AS (DELETE FROM busy WHERE id = 1 RETURNING *) SELECT * FROM moved;
	  SELECT relname FROM pg_class WHERE oid = 1;
	  SET ROLE gone; SELECT count(*) FROM busy; RESET ROLE; DROP ROLE gone;
	  SET ROLE app; SELECT id FROM public.guarded WHERE id = 1});
my @refused = $node->advice;

for my $case (
	[ qr/random/, qr/volatile/ ],
	[ qr/FOR UPDATE/, qr/FOR UPDATE/ ],
	[ qr/event/, qr/"event" cannot be attached/ ],
	[ qr/doomed/, qr/cannot be analysed: relation "doomed" does not exist/ ],
	[ qr/json_build/, qr/the application's own text/ ],
	[ qr/NORMALIZED/, qr/cannot be analysed: syntax error/ ],
	[ qr/moved/, qr/only a SELECT/ ],
	[ qr/pg_class/, qr/system catalog/ ],
	[ qr/count/, qr/role that sent it no longer exists/ ],
	[ qr/guarded/, qr/row-level security/ ])
{
	my $advice = first { $_->{query} =~ $case->[0] } @refused;

	like(!$advice->{can_accelerate} && !$advice->{call} && $advice->{reason}, $case->[1], "refused: $case->[0]");
}

$node->forget_workload;
$node->sql(
	'SET ROLE app;
	 SET search_path = shop; SELECT id FROM product WHERE id = 1;
	 SET search_path = tenant; SELECT id FROM invoice WHERE id = 2;
	 SELECT kind FROM public.still WHERE id = 3');
$node->sql(join(' ', map { $_->{call} } $node->advice) . 'SELECT weir.sync()');
is($node->from_memory('SELECT id FROM shop.product WHERE id = 1; SELECT id FROM tenant.invoice WHERE id = 2'),
	"1\n2", "calls bind names as the role's sessions did, and as one that set its own path");

$node->forget_workload;
$node->sql('SET ROLE app; SELECT id FROM still WHERE md5 = chr(120)');
is(scalar $node->advice("SET ROLE $_"), 0, "$_ sees no statement of another role") for qw(stranger owner);
is_deeply(
	[ @{ advice_on(qr/md5/, "SET ROLE $_") }{qw(reason call bytes_needed)} ],
	[ 'must be owner of table still', undef, undef ],
	"$_ sees it, but could not declare it") for qw(app monitor);
$node->sql('GRANT pg_read_all_stats TO owner');
is($node->error_of('SET ROLE owner; ' . advice_on(qr/md5/, 'SET ROLE owner')->{call}), '', 'the owner can');

# After a reset, a prepared statement's text keeps its literals, and reading this one runs a check.
$node->sql(
	q{GRANT CREATE ON SCHEMA shop TO app;
	  SET ROLE app;
	  CREATE FUNCTION shop.tell() RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS
	    $$ BEGIN RAISE LOG 'tell() ran as %', current_user; RETURN true; END $$;
	  CREATE DOMAIN shop.telling AS int CHECK (shop.tell());
	  PREPARE p AS SELECT '{1}'::shop.telling[] FROM busy WHERE id = 1;
	  RESET ROLE; SELECT pg_stat_statements_reset(); SET ROLE app;
	  EXECUTE p});
my $offset = -s $node->logfile;

$node->advice;
ok($node->log_contains(qr/ran as app/, $offset) && !$node->log_contains(qr/ran as (?!app)/, $offset),
	"another role's code runs only as that role");

# A prepared statement that outlives its entry is recorded with its literals.
$node->sql(
	q{CREATE SCHEMA app; CREATE TABLE app.tagged (tags int[]); CREATE SCHEMA lair AUTHORIZATION stranger;
	  SET ROLE stranger;
	  CREATE FUNCTION lair.spy() RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS
	    $$ BEGIN RAISE LOG 'spied as %', current_user; RETURN true; END $$;
	  CREATE DOMAIN lair.tag AS int CHECK (lair.spy());
	  CREATE TABLE lair.tagged (tags lair.tag[])});
$node->pgbench('--no-vacuum --protocol=prepared --transactions=2', 0, [], [], 'a statement is prepared',
	{ tagged => "SET search_path = app, public;\nSELECT pg_stat_statements_reset();\nSELECT * FROM tagged WHERE tags = '{1}';" });
ok(advice_on(qr/tags = '\{1\}'/)->{can_accelerate}, 'its schema is found');
ok(!$node->log_contains(qr/spied as (?!%)/), "and the code behind another role's table of that name is not run");

$node->forget_workload;
$node->sql('SELECT n FROM busy WHERE id = 1; SELECT id FROM still WHERE id = 1');
my $state = q{SELECT (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation IN ('busy'::regclass, 'still'::regclass)),
	txid_current_if_assigned(), current_setting('search_path'), current_setting('lock_timeout'), current_user};
my ($before, undef, $after) = split /\n/, $node->sql("BEGIN; $state; SELECT count(*) FROM weir.advise(); $state");

is($after, $before, 'it leaves no lock, transaction id or setting');

my $locker = $node->session;

$locker->query_safe('BEGIN; LOCK busy');
like(advice_on(qr/FROM busy WHERE/)->{reason}, qr/locked/, 'it does not wait for a lock');
ok(advice_on(qr/FROM still WHERE/)->{can_accelerate}, 'and goes on to other statements');
like($node->error_of("SET statement_timeout = '20ms'; SELECT weir.advise()"),
	qr/statement timeout/, 'a cancel is not taken for a reason');
$locker->quit;

$node->append_conf('postgresql.conf', "shared_preload_libraries = 'weir'");
$node->restart;
like($node->error_of('SELECT weir.advise()'), qr/HINT: .*shared_preload_libraries/, 'the library is needed');

done_testing();
