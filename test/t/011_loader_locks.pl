# The loader gives way to DDL, and a locked table holds up no other.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $ddl = $node->session;
my $patience = "SET lock_timeout = '$PostgreSQL::Test::Utils::timeout_default s'";

$node->sql(
	q{CREATE TABLE t AS SELECT v FROM generate_series(1, 3000) v;
	  CREATE TABLE other (v) AS VALUES (1)});
$node->accelerate(t => 'SELECT count(*) FROM t WHERE v > $1');
$node->accelerate(other => 'SELECT count(*) FROM other WHERE v > $1');

$ddl->query_safe('BEGIN; TRUNCATE t; INSERT INTO t SELECT generate_series(1, 4000)');
$node->sql('INSERT INTO other VALUES (2)');
$node->wait_for_state(other => 'ready');
is($node->from_memory('SELECT count(*) FROM other WHERE v > 0'), 2, 'other tables are kept current');
$ddl->query_safe('COMMIT');
$node->wait_for_state(t => 'ready');
$node->sync;
is($node->from_memory('SELECT count(*) FROM t WHERE v > 0'), 4000, 'the locked one follows');

# Columns that were added with a default make a table slow to load, yet small on disk.
$node->sql('CREATE TABLE wide AS SELECT v FROM generate_series(1, 1000000) v');
$node->sql('ALTER TABLE wide ' . join ', ', map { "ADD c$_ int DEFAULT 0" } 1 .. 500);
$node->sql(q{SELECT weir.attach('wide')});
$node->wait_until(q{SELECT state = 'building' FROM weir.tables WHERE relation::text = 'wide'});
$ddl->query_safe('BEGIN; TRUNCATE wide; INSERT INTO wide VALUES (7)');
is($ddl->query_safe(q{SELECT loads FROM weir.tables WHERE relation::text = 'wide'}),
	0, 'DDL gets its lock before a load is finished');

# The deadlock detector cannot see this wait.
$node->send_to($ddl, 'SAVEPOINT s; SELECT weir.sync(); ROLLBACK TO s');
like($node->result_of($ddl), qr/holding an exclusive lock/, 'weir.sync does not wait for its caller');
like($node->error_of(q{SELECT weir.sync('10 ms')}), qr/timed out/, 'and times out for others');
$ddl->query_safe('COMMIT');
$ddl->quit;
$node->accelerate(wide => 'SELECT v FROM wide WHERE v > $1');
is($node->from_memory('SELECT v FROM wide WHERE v > 0'), 7, 'the load is made again');

# This build would take many minutes.
$node->declare(endless => 'SELECT v FROM t WHERE v = $1 AND factorial(25000 + v) > 0');
$node->wait_for_state(endless => 'building');
is($node->error_of("$patience; ALTER TABLE t ADD w int"), '', 'a build does not block DDL');
$node->sql(q{SELECT weir.decelerate('endless')});
$node->sync;
is($node->from_memory('SELECT count(*) FROM t WHERE v > 0'), 4000, 'and ends with its declaration');

done_testing();
