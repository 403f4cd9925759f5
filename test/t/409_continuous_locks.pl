# A long step gives way to any command that waits for one of its locks, and still comes to an end.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $patience = "SET lock_timeout = '$PostgreSQL::Test::Utils::timeout_default s'";

# The function does not return until the gate is opened.
$node->sql(
	q{CREATE SEQUENCE gate;
	  CREATE TABLE inside (k int);
	  CREATE FUNCTION slow(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
	  BEGIN
	      PERFORM FROM public.inside;
	      WHILE (SELECT last_value FROM public.gate) = 1 LOOP PERFORM pg_sleep(0.01); END LOOP;
	      RETURN n;
	  END $$;
	  CREATE TABLE d (k int PRIMARY KEY, v int);
	  INSERT INTO d VALUES (1, 1);
	  CREATE TABLE s (k int, n int) USING weir_stream;
	  CREATE TABLE r WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT k, slow(n + v) FROM s JOIN d USING (k)});
$node->sync;
$node->sql('INSERT INTO s SELECT 1, generate_series(1, 1000)');

for my $command (
	'ALTER TABLE d ADD x int',
	'REINDEX INDEX d_pkey',
	'TRUNCATE inside',
	'CREATE INDEX ON r (k)',
	'CREATE TABLE total WITH (weir.continuous) AS SELECT count(*), sum(slow) FROM r',
	'ALTER TABLE s ADD x int')
{
	$node->wait_until(q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
	is($node->error_of("$patience; $command"), '', "a step gives way to $command");
}

# Else a command that comes often would keep a large transaction from ever being applied.
my $migration = $node->session;

$node->wait_until(q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
$node->send_to($migration, 'ALTER TABLE d ADD y int; SELECT count(*) FROM r');
$node->wait_until(q{SELECT count(*) = 1 FROM pg_locks WHERE waitstart < clock_timestamp() - interval '1.5 s'});
$node->sql(q{SELECT setval('gate', 2)});
cmp_ok($node->result_of($migration), '>', 0, 'a step that has given way often is let finish');
$migration->quit;
$node->sync;
is($node->sql('SELECT count(*), sum(slow) FROM r'), '1000|501500', 'each row is applied once');
is($node->sql('TABLE total'), '1000|501500', 'and reaches the query that was made meanwhile');

done_testing();
