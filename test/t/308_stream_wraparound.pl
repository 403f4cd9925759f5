# While the server refuses to assign transaction ids, VACUUM gets past streams, mends one that holds back
# freezing, and so ends the refusal.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use WeirTest;

my $node = WeirTest->launch('main', 'autovacuum = off');
my $next_xid = 2_145_000_000;

# The stream has pages to free, and the horizon that weir 0.1.0 left on a converted one.
$node->sql(
	q{ALTER DATABASE template0 ALLOW_CONNECTIONS true;
	  CREATE TABLE s USING weir_stream AS SELECT n, md5(n::text) FROM generate_series(1, 20000) n;
	  SELECT weir.sync();
	  BEGIN; INSERT INTO s TABLE s; ROLLBACK;
	  UPDATE pg_class SET relfrozenxid = xmin, relminmxid = '1' WHERE relname = 's'});

my $rows = $node->digest('s');

# The jump stands in for two billion transactions.  A segment of pg_xact has 2^20, at two bits each.
$node->stop;
system_or_bail('pg_resetwal', '-x', $next_xid, '-D', $node->data_dir);
append_to_file(sprintf('%s/pg_xact/%04X', $node->data_dir, $next_xid >> 20), "\0" x 2**18);

my $offset = -s $node->logfile;

$node->start;
ok($node->log_contains(qr/must be vacuumed within [0-2]\d{6} transactions/, $offset), 'the server is past its limit');

# An emergency autovacuum may come to the stream first.
is($node->error_of('SET client_min_messages = error; VACUUM', $_), '', "VACUUM of $_") for qw(postgres template0 template1);
ok(!$node->log_contains(qr/CONTEXT: +automatic vacuum/, $offset), 'autovacuum has not failed either');
is($node->sql(q{SELECT relfrozenxid, relminmxid FROM pg_class WHERE relname = 's'}), '0|0', 'the horizon is gone');
is($node->digest('s'), $rows, 'the rows are there');
is($node->error_of('INSERT INTO s VALUES (0)'), '', 'and writes work again');

done_testing();
