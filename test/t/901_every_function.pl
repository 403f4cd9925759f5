# A role with no grants calls every function and reads every view.  It learns no secret and changes
# nothing; nor does pg_monitor learn a row's.  Then the secrets' owner makes the calls, with the first
# role's twins of the built-in names first on their path.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use AdviceTest;
use Differential::Session qw(run_steps);
use EveryCall;
use ShardTest;

my $node = AdviceTest->launch('main', "listen_addresses = '127.0.0.1'");
my $features = slurp_file('test/lib/every_feature.sql');

# Returns the steps of the calls.
sub run_calls
{
	my ($setup, @calls) = @_;
	my @steps = map { +{ sql => "$_;" } } @calls;

	run_steps($node, { sql => "SET statement_timeout = '1 min'; $setup;" }, @steps);
	return @steps;
}

# Each function once, and undone
sub run_as_owner
{
	my (@calls) = @_;
	my @once = grep { !/^SELECT \* FROM/ } @calls;

	return grep { $_->{sql} =~ /weir/ } run_calls('SET ROLE owner', map { ('BEGIN', $_, 'ROLLBACK') } @once);
}

sub outcome
{
	my ($step) = @_;

	return join ' ', $step->{state} // 'ok', $step->{message} // '', map { @$_ } @{ $step->{rows} };
}

sub listed
{
	my (@steps) = @_;

	return join "\n", map { "$_->{sql} " . outcome($_) } @steps;
}

sub state_of_things
{
	$node->sync;
	return $node->sql(
		q{SELECT relname, relam, relfilenode FROM pg_class WHERE relnamespace = 'private'::regnamespace ORDER BY 1;
		  TABLE pg_seclabel; TABLE weir.declaration; TABLE weir.consumers;
		  SELECT stream, rows, watermark FROM weir.streams;
		  SELECT name, state, pg_get_viewdef(definition) FROM weir.queries;
		  TABLE private.item; TABLE private.event; TABLE private.result;
		  TABLE weir_shards.shards; TABLE weir_shards.declaration; TABLE weir_shards.foreign_tables});
}

$node->sql('CREATE EXTENSION weir_shards; CREATE DATABASE shard TEMPLATE postgres; CREATE EXTENSION postgres_fdw');
$node->sql(ShardTest::server_commands('shard', $node, 'shard') . "; SELECT weir_shards.use_servers('shard')");
$node->sql(
	'CREATE ROLE owner; CREATE ROLE stranger; CREATE ROLE watcher IN ROLE pg_monitor;
	 CREATE SCHEMA private AUTHORIZATION owner; CREATE SCHEMA trap AUTHORIZATION stranger;
	 GRANT USAGE ON SCHEMA private, trap TO PUBLIC;
	 GRANT USAGE ON SCHEMA weir_shards TO stranger; GRANT SELECT ON weir_shards.shards, weir_shards.foreign_tables TO stranger');
$node->sql("SET ROLE owner; $features");

# Tuning needs a request to go by.
$node->from_memory(q{SELECT secret, 'hush' FROM private.item WHERE id = 2});

my @calls = every_call($node);
my $before = state_of_things();
my @as_stranger = run_calls('SET SESSION AUTHORIZATION stranger',
	@calls, q{INSERT INTO weir.dumped_position VALUES ('private.event', 'consumer', 3, '2030-01-01', '2030-01-01', 4)});

note scalar(@calls) . " calls\n" . listed(@as_stranger);
is(listed(grep { outcome($_) =~ /hush/ } @as_stranger), '', 'a stranger sees no secret');
is(listed(grep { outcome($_) =~ /^(XX|lost)/ } @as_stranger), '', 'meets no internal error');
is(state_of_things(), $before, 'and changes nothing');

my @as_watcher = run_calls('SET SESSION AUTHORIZATION watcher', @calls);

is(listed(grep { outcome($_) =~ /hush \w/ } @as_watcher), '', "pg_monitor sees no row's value");
like(listed(@as_watcher), qr/^TABLE weir.queries; ok .*paused.*hidden/m, 'though it sees that a query has failed');

my @as_owner = run_as_owner(@calls);

cmp_ok(scalar(grep { outcome($_) =~ /hush/ } @as_owner), '>=', 5, 'the same calls show the owner its secrets');
is(listed(grep { outcome($_) =~ /^(XX|lost)/ } @as_owner), '', 'and give it no internal error');

# A twin for each operator, for the functions of common types, and for the catalogs and types
$node->sql(
	q{SET ROLE stranger;
	  SET check_function_bodies = off;
	  CREATE TEMP VIEW twin AS
	    SELECT oid, proname, pg_get_function_identity_arguments(oid) AS arguments, pg_get_function_result(oid) AS result
	      FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace AND prokind = 'f' AND proargmodes IS NULL
	       AND NOT (proargtypes::oid[] || prorettype) && ARRAY(
	             SELECT oid FROM pg_type WHERE typtype = 'p' AND typname !~ '^any.' AND typname <> 'void');
	  DO $do$ DECLARE command text; BEGIN
	    FOR command IN
	      SELECT format($$CREATE FUNCTION trap.%I(%s) RETURNS %s IMMUTABLE LANGUAGE plpgsql AS
	                      'BEGIN RAISE ''trapped in %1$s''; END'$$, proname, arguments, result) FROM twin
	      UNION ALL
	      SELECT format('CREATE OPERATOR trap.%s (leftarg = %s, rightarg = %s, function = trap.%I)',
	                    oprname, oprleft::regtype, oprright::regtype, proname)
	        FROM pg_operator JOIN twin ON twin.oid = oprcode WHERE oprkind = 'b'
	      UNION ALL
	      SELECT format('CREATE TYPE trap.%I AS (trapped int)', typname) FROM pg_type
	       WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype <> 'p' AND typname !~ '^_'
	    LOOP
	      BEGIN EXECUTE command; EXCEPTION WHEN feature_not_supported OR syntax_error_or_access_rule_violation THEN END;
	    END LOOP;
	  END $do$});
cmp_ok($node->sql("SELECT count(*) FROM pg_operator WHERE oprnamespace = 'trap'::regnamespace"), '>', 600, 'most have twins');
like($node->error_of('SET search_path = trap, pg_catalog; SELECT 1 + 1'), qr/trapped/, 'the trap is set');

my $offset = -s $node->logfile;

$node->sql(
	'SET client_min_messages = warning;
	 DROP SCHEMA private CASCADE; CREATE SCHEMA private AUTHORIZATION owner;
	 ALTER SYSTEM SET search_path = trap, pg_catalog');
$node->restart;
$node->sql("SET ROLE owner; $features");
is($node->from_memory(q{SELECT secret, 'hush' FROM private.item WHERE id OPERATOR(pg_catalog.=) 2}),
	'hush 2|hush', 'under that path a statement is served');
is($node->sql('SELECT sum FROM private.result ORDER BY minute'), "1\n4", 'and a query runs');

{
	local $ENV{PGOPTIONS} = '-c search_path=public';
	@calls = every_call($node);
}
my @in_trap = run_as_owner(@calls);

is(listed(@in_trap[ grep { ($in_trap[$_]{state} // '') ne ($as_owner[$_]{state} // '') } 0 .. $#in_trap ]),
	'', 'every call ends as it did before');

$node->sql(
	q{SET client_min_messages = warning;
	  DROP EXTENSION weir_shards CASCADE; CREATE EXTENSION weir_shards;
	  SELECT weir_shards.use_servers('shard');
	  CREATE TABLE private.fact (id pg_catalog.int4 PRIMARY KEY, n pg_catalog.int4 GENERATED ALWAYS AS IDENTITY);
	  CREATE TABLE private.kind (id pg_catalog.int4 PRIMARY KEY);
	  CREATE TABLE private.feed (id pg_catalog.int4) USING weir_stream WITH (weir.max_size = '1 GB');
	  SELECT weir_shards.distribute('private.fact', 'id'), weir_shards.distribute('private.feed', 'id'),
	         weir_shards.replicate('private.kind');
	  INSERT INTO private.fact VALUES (1); INSERT INTO private.feed VALUES (1);
	  INSERT INTO private.kind VALUES (2); UPDATE private.kind SET id = 1;
	  SELECT weir_shards.replicate('private.kind'),
	         weir_shards.create_view('private.joined',
	           'SELECT f.* FROM private.fact f JOIN private.kind k ON k.id OPERATOR(pg_catalog.=) f.id'),
	         weir_shards.create_query('private.counted', 'SELECT id, pg_catalog.count(*) FROM private.feed GROUP BY id'),
	         weir_shards.accelerate('fact', 'SELECT n FROM private.fact WHERE id OPERATOR(pg_catalog.=) $1');
	  SELECT weir_shards.refresh(), weir_shards.sync()});
is($node->sql('TABLE private.joined; TABLE private.counted; SELECT name, state FROM weir_shards.statements'),
	"1|1\n1|1\nfact|ready", 'the shards are set up and written to');
$node->sql(q{SELECT weir_shards.decelerate('fact')});
ok(!$node->log_contains(qr/trapped/, $offset), 'and no twin ran, in a session or a worker');

done_testing();
