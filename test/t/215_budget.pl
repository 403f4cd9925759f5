# Hot statements get the memory, and the views say what does not fit and how far a load has come.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'weir.memory = 16MB');
my $total = $node->sql('SELECT total_bytes FROM weir.arena');

sub status
{
	my ($columns, $name) = @_;

	return $node->sql("SELECT $columns FROM weir.statements WHERE name = '$name'");
}

# The table takes a kilobyte a row, and so does its statement.
sub add
{
	my ($name, $rows) = @_;

	$node->sql(
		"CREATE TABLE $name AS
		   SELECT n AS id, repeat(md5(n::text), 32) AS v FROM generate_series(1, $rows) n;
		 CREATE INDEX ON $name (id)");
	$node->accelerate($name => "SELECT v FROM $name WHERE id = \$1");
}

# SQL that calls the statements in turn, and fails on a wrong answer
sub calls
{
	my ($rounds, @names) = @_;
	my $body = join '', map {
		"SELECT v INTO answer FROM $_ WHERE id = n; ASSERT answer = repeat(md5(n::text), 32);"
	} @names;

	return "DO \$\$ DECLARE answer text; BEGIN FOR n IN 1..$rounds LOOP $body END LOOP; END \$\$";
}

sub heat
{
	my ($name) = @_;

	return $node->poll_query_until('postgres',
		"\\set QUIET on\n" . calls(1000, $name)
		  . "; SELECT state = 'ready' FROM weir.statements WHERE name = '$name'");
}

note 'there is room for one statement with its table, and not for two statements';
add(first => 6000);
$node->from_memory(calls(10, 'first'));
add(second => 6000);
is(status('state', 'first') . ' ' . status('state', 'second'),
	'ready no_memory', 'a statement that was never called evicts no other');
cmp_ok(status('bytes_needed', 'second'), '>', 0, 'it says what it would need');
is(status('coalesce(bytes_needed, 0)', 'first'), 0, 'one that fits needs nothing');

ok(heat('second'), 'a hot statement gets in');
is($node->error_of('SET weir.require = on; ' . calls(10, 'second')), '', 'and is served');
is(status('state, bytes', 'first'), 'no_memory|0', 'the cold one made room');
cmp_ok(status('bytes_needed', 'first'), '>', 6e6, 'and says what it would need');

my $builds = $node->sql('SELECT sum(builds) FROM weir.statements');
my $hits = $node->sql('SELECT sum(hits) FROM weir.statements');
for (1 .. 20)
{
	$node->sql(calls(500, qw(first second)));
	$node->sync;
}
cmp_ok($node->sql('SELECT sum(builds) FROM weir.statements'),
	'<=', $builds + 1, 'two that are equally hot do not take turns');
cmp_ok($node->sql('SELECT sum(hits) FROM weir.statements'), '>=', $hits + 9000, 'one is served');

$node->sql(q{SELECT weir.decelerate('second'); DROP TABLE second});
$node->wait_for_state(first => 'ready');
is($node->error_of('SET weir.require = on; ' . calls(10, 'first')), '', 'freed room is used');

note 'what can never fit';
$builds = status('builds', 'first');
add(huge => 40000);
$node->sql(calls(5000, 'huge'));
$node->sync;
my ($state, $needed) = split /\|/,
  $node->sql(q{SELECT state, bytes_needed FROM weir.tables WHERE relation = 'huge'::regclass});
is($state, 'no_memory', 'a table larger than the budget');
ok($needed > 30e6 && $needed < 60e6, "of 41 MB of values says that it needs $needed bytes");
cmp_ok(status('bytes_needed', 'huge'), '>', $total, 'its statement needs more than there is');
is(status('state, builds', 'first'), "ready|$builds", 'and nothing is evicted in vain');

note 'progress';
$node->sql(
	q{SELECT weir.decelerate(name) FROM weir.statements; DROP TABLE first, huge;
	  CREATE TABLE long AS SELECT n % 2 AS v FROM generate_series(1, 500000) n});

# A load may pass between two looks, so it is repeated until one is caught.
is( $node->error_of(
		qq{SET statement_timeout = '$PostgreSQL::Test::Utils::timeout_default s';
		   DO \$\$ DECLARE t record; caught boolean := false; BEGIN
			 WHILE NOT caught LOOP
			   SET LOCAL client_min_messages = warning;
			   PERFORM weir.detach_all();
			   PERFORM weir.attach('long');
			   COMMIT;
			   LOOP
				 SELECT * INTO t FROM weir.tables;
				 ASSERT coalesce(t.progress BETWEEN 0 AND 1, true), t;
				 EXIT WHEN t.state = 'ready';
				 caught := caught OR coalesce(t.progress > 0 AND t.progress < 1, false);
			   END LOOP;
			 END LOOP;
		   END \$\$}),
	'',
	'a load shows its progress, between 0 and 1');

done_testing();
