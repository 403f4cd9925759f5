# Logical replication can write into a stream.  It cannot read one, and says so.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $publisher = WeirTest->launch('publisher', 'wal_level = logical', 'logical_decoding_work_mem = 64kB');
my $subscriber = WeirTest->launch('subscriber', 'wal_retrieve_retry_interval = 50ms');
my $stream = q{CREATE TABLE s (id int) USING weir_stream; SELECT weir.create_consumer('s', 'c');};
my $warning = qr/WARNING: .*stream/;

$publisher->sql("$stream CREATE TABLE events AS SELECT generate_series(1, 10000) AS id");
$subscriber->sql(
	"$stream INSERT INTO s VALUES (-1);
	 CREATE TABLE events (id int) USING weir_stream; SELECT weir.create_consumer('events', 'c')");

like($publisher->error_of('CREATE PUBLICATION one FOR TABLE s'), $warning, 'FOR TABLE warns');
is($publisher->error_of('CREATE PUBLICATION other FOR TABLE events'), '', 'not for heap');
like($publisher->error_of('ALTER PUBLICATION other ADD TABLE s'), $warning, 'ADD TABLE warns');
like($publisher->error_of('CREATE PUBLICATION schema FOR TABLES IN SCHEMA public'),
	$warning, 'FOR TABLES IN SCHEMA warns');
like($publisher->error_of('CREATE PUBLICATION everything FOR ALL TABLES'), $warning, 'FOR ALL TABLES warns');
like($publisher->error_of('CREATE TABLE later (id int) USING weir_stream; DROP TABLE later'),
	$warning, 'so does a stream that is published from birth');

$publisher->sql(q{INSERT INTO s SELECT generate_series(1, 10); SELECT weir.read(NULL::s, 'c', 5)});
$subscriber->sql(
	"CREATE SUBSCRIPTION feed CONNECTION '@{[ $publisher->connstr ]} dbname=postgres'
	 PUBLICATION everything WITH (streaming = on)");
$subscriber->wait_until(q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});

sub replicate
{
	my ($change, $name) = @_;

	$publisher->sql($change);
	$publisher->wait_for_catchup('feed');
	is($subscriber->digest('events'), $publisher->digest('events'), $name);
}

replicate('', 'the initial copy');
replicate('INSERT INTO events VALUES (10001)', 'one row');
replicate(
	'BEGIN; INSERT INTO events SELECT generate_series(10002, 20000);
	 SAVEPOINT a; INSERT INTO events SELECT -generate_series(1, 5000); ROLLBACK TO a; COMMIT',
	'a streamed transaction');
is($subscriber->sql(q{SELECT count(*), max(id) FROM weir.read(NULL::events, 'c')}),
	'20000|20000', 'a consumer gets them');

is( $subscriber->sql(q{SELECT position, state FROM weir.consumers WHERE stream = 's'::regclass}),
	'0|active', "the publisher's positions are not copied");

my $before = $subscriber->digest('s');
replicate(
	q{INSERT INTO s SELECT generate_series(11, 20000); SELECT count(*) FROM weir.read(NULL::s, 'c');
	  SELECT weir.erase('s', 'id = 1'), weir.create_consumer('s', 'd'); VACUUM s;
	  INSERT INTO events VALUES (20001)},
	"a publisher's stream does not stop the subscription");
is($subscriber->digest(q{weir.read(NULL::s, 'c')}), $before, "nor touch the subscriber's stream");
replicate('TRUNCATE events; INSERT INTO events VALUES (1)', 'TRUNCATE');

# The worker applies COMMIT PREPARED without a command.  Nothing else may call for the tick.
$publisher->sql('CREATE TABLE orders (id int); CREATE PUBLICATION orders FOR TABLE orders');
$subscriber->sql(
	"CREATE TABLE orders (id int) USING weir_stream;
	 CREATE TABLE total WITH (weir.continuous) AS SELECT count(*) FROM orders;
	 CREATE SUBSCRIPTION phases CONNECTION '@{[ $publisher->connstr ]} dbname=postgres'
	   PUBLICATION orders WITH (two_phase = on, copy_data = off)");
$subscriber->wait_until(q{SELECT subtwophasestate = 'e' FROM pg_subscription WHERE subname = 'phases'});
$publisher->sql(q{BEGIN; INSERT INTO orders VALUES (1), (2), (3); PREPARE TRANSACTION 'p'});
$subscriber->wait_until('SELECT count(*) = 1 FROM pg_prepared_xacts');
$subscriber->sync;
$publisher->sql(q{COMMIT PREPARED 'p'});
{
	# A new sealer would find the rows, and this one stays for a minute.
	local $PostgreSQL::Test::Utils::timeout_default = 30;
	ok($subscriber->poll_query_until('postgres', 'TABLE total', '3'), 'a two-phase commit is followed by a tick');
}

my $offset = -s $subscriber->logfile;
$publisher->sql('ALTER TABLE events REPLICA IDENTITY FULL; DELETE FROM events');
$subscriber->wait_for_log(qr/ERROR: .*(stream|replica identity)/i, $offset);
is($subscriber->sql('TABLE events'), 1, 'a DELETE is an error in the log');

done_testing();
