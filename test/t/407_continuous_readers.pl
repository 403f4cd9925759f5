# Those who read a result: an accelerated statement, a listener, and a waiting consumer.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $lookup = 'SELECT value FROM latest WHERE sensor = ';

note 'a latest-value result as an in-memory index';
$node->sql(
	q{CREATE TABLE reading (sensor int, value int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts);
	  INSERT INTO reading SELECT n % 1000, n, to_timestamp(n) FROM generate_series(1, 10000) n;
	  CREATE TABLE latest USING weir WITH (weir.continuous) AS
		SELECT DISTINCT ON (sensor) * FROM reading ORDER BY sensor, ts DESC});
$node->accelerate(by_sensor => $lookup . '$1');
is($node->from_memory($lookup . 7), 9007, 'the backfilled value is served from memory');

my $builds = $node->sql('SELECT builds FROM weir.statements');

$node->sql('INSERT INTO reading VALUES (7, -1, to_timestamp(20000)), (8, -2, to_timestamp(0)), (5000, -3, to_timestamp(0))');
$node->sync;
is($node->from_workers(join ';', map { $lookup . $_ } 7, 8, 5000), "-1\n9008\n-3", 'and so are newer values, and new keys');
is($node->sql('SELECT builds FROM weir.statements'), $builds, 'without a rebuild');

$node->restart;
$node->sql('INSERT INTO reading VALUES (7, -4, to_timestamp(20001))');
$node->sync;
is($node->from_memory($lookup . 7), -4, 'and after a restart');

note 'notifications';
my $listener = $node->session;

sub channels_after
{
	my ($sql) = @_;

	$node->sql($sql);
	$node->sync;
	return join ' ', sort $listener->query_safe('SELECT') =~ /notification "(.*?)"/g;
}

$node->sql(q{CREATE TABLE "Alarm" USING weir_stream WITH (weir.continuous) AS SELECT sensor FROM reading WHERE value = 0});
$node->sync;
$listener->query_safe('LISTEN latest; LISTEN "Alarm"; LISTEN renamed');
is(channels_after('INSERT INTO reading VALUES (1, 1, to_timestamp(30000))'), 'latest', 'a change is announced');
is(channels_after('INSERT INTO reading VALUES (1, 1, to_timestamp(1))'), '', 'a row that changes nothing is not');
is(channels_after('INSERT INTO reading VALUES (2, 0, to_timestamp(30000))'), 'Alarm latest', 'each result has its channel');
is(channels_after('ALTER TABLE latest RENAME TO renamed; INSERT INTO reading VALUES (3, 1, to_timestamp(30000))'),
	'renamed', 'which follows its name');

note 'a consumer of a result stream';
$node->sql(q{SELECT weir.create_consumer('"Alarm"', 'pager'); SELECT weir.read(NULL::"Alarm", 'pager')});
$node->send_to($listener, q{UNLISTEN *; SELECT * FROM weir.read(NULL::"Alarm", 'pager', wait => '3 min')});
$node->sql('INSERT INTO reading VALUES (4, 0, to_timestamp(30000))');
is($node->result_of($listener), '4|1', 'is woken by a new row');
$listener->quit;

done_testing();
