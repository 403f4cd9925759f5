# Replay calls no access method, so a standby runs the stock plan until it is promoted.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $primary = WeirTest->launch('primary');
my $call = 'SELECT sum(v) FROM t WHERE k = 1';

$primary->sql('CREATE TABLE t (k, v) AS VALUES (1, 1)');
$primary->accelerate(total => 'SELECT sum(v) FROM t WHERE k = $1');
$primary->backup('base');

my $standby = WeirTest->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

my $session = $standby->session;
$session->query_safe(
	'SET plan_cache_mode = force_generic_plan; PREPARE q AS SELECT sum(v) FROM t WHERE k = $1');
is($session->query_safe('EXECUTE q(1)'), 1, 'a standby answers');

$primary->sql('INSERT INTO t VALUES (1, 10)');
$primary->wait_for_catchup($standby);
is($session->query_safe('EXECUTE q(1)'), 11, 'and sees what is replayed');
like($standby->error_of("SET weir.require = on; $call"), qr/recovery|standby/, 'weir.require says why');
is($standby->sql('SELECT name, hits FROM weir.statements'), 'total|0', 'the views work');
unlike($standby->error_of(q{SET statement_timeout = '1 min'; SELECT weir.sync()}),
	qr/timeout/, 'weir.sync does not wait for a loader that cannot come');

$primary->sql(q{BEGIN; INSERT INTO t VALUES (1, 100); PREPARE TRANSACTION 'inherited'});
$primary->wait_for_catchup($standby);
$standby->promote;
is($standby->sql($call), 11, 'right after promotion');
is($standby->sql("COMMIT PREPARED 'inherited'; $call"), 111, "and after the old primary's commit");

$standby->wait_for_state(total => 'ready');
is($standby->from_workers($call), 111, 'memory warms up after promotion');
is($session->query_safe('SET weir.require = on; EXECUTE q(1)'), 111, 'for old sessions too');
$session->quit;

done_testing();
