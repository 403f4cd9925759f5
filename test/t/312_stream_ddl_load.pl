# Streams and consumers come and go under load, with no deadlock and no lost row.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'log_statement = none', 'deadlock_timeout = 100ms');
my $empty = $node->used_bytes;
my $transactions = 150 * ($ENV{WEIR_ROUNDS} // 1);

$node->sql(
	q{CREATE TABLE s (id bigserial, ts timestamptz DEFAULT now()) USING weir_stream WITH (weir.event_time = ts);
	  SELECT weir.create_consumer('s', 'c');
	  CREATE TABLE ledger (id bigint);
	  CREATE TABLE got (id bigint)});

my $write = 'WITH added AS (INSERT INTO s SELECT FROM generate_series(1, :n) RETURNING id) INSERT INTO ledger TABLE added;';
my %scripts = (
	'small@30' => "\\set n 1\n$write",
	'large@3' => "\\set n random(1, 5000)\n$write",
	'read@10' => q{INSERT INTO got SELECT id FROM weir.read(NULL::s, 'c', 3000) WHERE id > 0;},
	'compare@5' => 'SELECT 1 / ((SELECT count(*) FROM s WHERE id > 0) = (SELECT count(*) FROM ledger))::int;',
	'views@3' => 'SELECT * FROM weir.streams; SELECT * FROM weir.consumers;',
	'consumer@3' => q{SELECT weir.create_consumer('s', 'c' || :client_id);
		SELECT count(*) FROM weir.read(NULL::s, 'c' || :client_id, 10);
		SELECT weir.seek('s', 'c' || :client_id); SELECT weir.drop_consumer('s', 'c' || :client_id);},
	'column@2' => 'ALTER TABLE s ADD x:client_id int DEFAULT 1; ALTER TABLE s DROP x:client_id;',
	'option@2' => q{ALTER TABLE s SET (weir.retention = '1 day'); ALTER TABLE s RESET (weir.retention);},
	'erase@3' => q{INSERT INTO s VALUES (-1); SELECT weir.erase('s', 'id < 0');},
	'advance@2' => q{SELECT weir.advance('s', now());},
	'truncate@1' => 'BEGIN; TRUNCATE s; ROLLBACK;',
	'vacuum@2' => 'VACUUM ANALYZE s;',
	'stream@3' => q{CREATE TABLE s:client_id USING weir_stream WITH (weir.retention = '1 ms')
		AS SELECT generate_series(1, 9000); TRUNCATE s:client_id; INSERT INTO s:client_id VALUES (1);
		DROP TABLE s:client_id;});

$node->pgbench("--no-vacuum --client=5 --transactions=$transactions --random-seed=" . ($ENV{WEIR_SEED} // 1),
	0, [qr{processed: (\d+)/\1}], [qr/\A.*random seed.*\n\z/], 'every command succeeds', \%scripts);

$node->sql(q{INSERT INTO got SELECT id FROM weir.read(NULL::s, 'c') WHERE id > 0});
is($node->digest('(SELECT id FROM s)'), $node->digest('ledger'), 'the stream has every row once');
is($node->digest('got'), $node->digest('ledger'), 'and so has the consumer');
unlike(PostgreSQL::Test::Utils::slurp_file($node->logfile), qr/ERROR|WARNING/, 'the sealer met no error');
$node->sql('DROP TABLE s');
ok($node->arena_returns_to($empty), 'all memory is returned');

done_testing();
