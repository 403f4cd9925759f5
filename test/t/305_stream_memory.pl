# Ingest needs no room in the arena, gives back what it takes, and holds little in its backend.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'weir.memory = 16MB', 'log_statement = none', 'autovacuum = off');
my $empty = $node->used_bytes;
my $rows = '(SELECT n AS id, md5(n::text) AS v FROM generate_series(1, 100000) n)';
my $expected = $node->digest($rows);

sub ingest
{
	my ($name) = @_;

	$node->sql("CREATE TABLE s USING weir_stream AS $rows; SELECT weir.create_consumer('s', 'c')");
	is($node->digest(q{weir.read(NULL::s, 'c')}), $expected, "$name: a consumer gets the rows");
	is($node->digest('s'), $expected, "$name: so does a scan");
}

ingest('an empty arena');
cmp_ok($node->sql('SELECT memory_bytes FROM weir.streams'), '>', 0, 'recent blocks are in memory');
$node->sql('DROP TABLE s');
ok($node->arena_returns_to($empty), 'DROP TABLE returns it');

ingest('again');
$node->sql('TRUNCATE s; INSERT INTO s VALUES (1); SELECT weir.sync(); SELECT weir.detach(\'s\'); DROP TABLE s');
ok($node->arena_returns_to($empty), 'so do TRUNCATE and weir.detach');

note 'tables fill the arena';
my $number = 0;
for my $kilobytes (6000, 3000, 2000, 1000, 1000, 500, 500, 250, 250, 100, 100, 100)
{
	my $table = 't' . ++$number;

	$node->sql(
		"CREATE TABLE $table AS
		   SELECT n AS id, repeat(md5(n::text), 32) AS v FROM generate_series(1, $kilobytes) n;
		 SELECT weir.accelerate('$table', 'SELECT sum(length(v)) FROM $table WHERE id = \$1'); SELECT weir.sync()");
}
ingest('a full arena');
is($node->sql('SELECT memory_bytes FROM weir.streams'), 0, 'which had no room for one block');

note "a backend's own memory";
my $session = $node->session;

# Kilobytes of private memory that the backend holds
sub private_memory
{
	my $pid = $session->query_safe('SELECT pg_backend_pid()');

	return (PostgreSQL::Test::Utils::slurp_file("/proc/$pid/status") =~ /RssAnon:\s*(\d+)/)[0];
}

# The growth of the backend's memory contexts between the first and the last rows of a statement
sub growth
{
	my ($statement, $last) = @_;

	return $session->query_safe(
		($statement =~ s/\@/CASE WHEN id IN (20000, $last) THEN sample(id) ELSE id END/r)
		  . q{; SELECT current_setting('test.last')::bigint - current_setting('test.first')::bigint});
}

$session->query_safe(
	q{CREATE TABLE big (id int, v text) USING weir_stream;
	  DO $$ BEGIN PERFORM weir.create_consumer('big', 'c'); END $$;
	  CREATE FUNCTION sample(id int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN
		PERFORM set_config(CASE id WHEN 20000 THEN 'test.first' ELSE 'test.last' END,
						   sum(total_bytes)::text, false) FROM pg_backend_memory_contexts;
		RETURN id;
	  END $$});
cmp_ok(growth($_->[1], 500000), '<', 8_000_000, "stays flat in $_->[0]")
  for (
	[ INSERT => q{INSERT INTO big SELECT @, repeat('x', 90) || id FROM (SELECT generate_series(1, 500000) AS id) g} ],
	[ SELECT => 'DO $$ BEGIN PERFORM count(@), max(v) FROM big; END $$' ],
	[ 'weir.read' => q{DO $$ BEGIN PERFORM count(@) FROM weir.read(NULL::big, 'c'); END $$} ],
	[ 'weir.erase' => q{DO $$ BEGIN PERFORM weir.erase('big', '@ % 1000 = 0'); END $$} ]);

my $transactions = q{DO $$ BEGIN FOR n IN 1..3000 LOOP
	INSERT INTO big VALUES (n, 'v');
	BEGIN INSERT INTO big VALUES (n), (1 / (n % 2)); EXCEPTION WHEN division_by_zero THEN END;
	IF n % 3 = 0 THEN ROLLBACK; ELSE COMMIT; END IF;
  END LOOP; END $$};

$session->query_safe($transactions);
my $before = private_memory();
$session->query_safe($transactions);
cmp_ok(private_memory() - $before, '<', 1000, 'and over many transactions');
$session->quit;

done_testing();
