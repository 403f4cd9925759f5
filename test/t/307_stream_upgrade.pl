# A stream survives a crash with minimal WAL and page checksums, and then pg_upgrade.
# So do queries over a table, with the changes that they have yet to read.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my ($old, $new) = map { WeirTest->new($_) } qw(old new);
my $state = q{SELECT rows, first_offset, next_offset, watermark, event_time, retention FROM weir.streams WHERE stream = 's'::regclass;
			  SELECT name, position, state FROM weir.consumers WHERE stream = 's'::regclass;
			  SELECT count(*), md5(string_agg(s::text, ' ')) FROM s};

for my $node ($old, $new)
{
	$node->init(extra => ['--data-checksums']);
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = 'weir'\nweir.memory = 16MB\nwal_level = minimal\nwal_skip_threshold = 100kB");
}
$old->start;
$old->sql(
	q{CREATE EXTENSION weir;
	  BEGIN;
	  CREATE TABLE s (gone text, id int, ts timestamptz DEFAULT '2020-01-01') USING weir_stream
		WITH (weir.event_time = ts, weir.lateness = '1 min', weir.retention = '1 day');
	  INSERT INTO s SELECT 'gone', generate_series(0, 9999);
	  COMMIT;
	  BEGIN;
	  TRUNCATE s;
	  INSERT INTO s SELECT md5(n::text), n FROM generate_series(10000, 29999) n;
	  COMMIT;
	  ALTER TABLE s DROP gone, ADD added int DEFAULT 7;
	  SELECT weir.create_consumer('s', 'c'), weir.erase('s', 'id = 20000');
	  SELECT count(*) FROM weir.read(NULL::s, 'c', 100);
	  SELECT weir.sync()});
$old->sql(
	q{CREATE SCHEMA app;
	  CREATE TABLE app.t (gone int, id int PRIMARY KEY, v int); ALTER TABLE app.t DROP gone;
	  INSERT INTO app.t VALUES (1, 1), (2, 2);
	  CREATE MATERIALIZED VIEW app.keyed WITH (weir.continuous) AS SELECT v, count(*) FROM app.t GROUP BY id;
	  CREATE TABLE app.total WITH (weir.continuous) AS SELECT sum(v) FROM app.t;
	  SELECT weir.sync(); SELECT weir.pause('app.total'); UPDATE app.t SET v = 10 WHERE id = 1; SELECT weir.sync()});
my $expected = $old->sql($state);

$old->stop('immediate');
$old->start;
is($old->sql($state), $expected, 'after a crash');
$old->stop;

chdir $new->basedir or die "chdir: $!";
$new->command_ok(
	[
		'pg_upgrade', '--no-sync', '--socketdir', $new->host,
		'--old-bindir', $old->config_data('--bindir'),
		'--old-datadir', $old->data_dir, '--old-port', $old->port,
		'--new-datadir', $new->data_dir, '--new-port', $new->port
	],
	'pg_upgrade');
$new->start;
is($new->sql($state), $expected, 'after pg_upgrade');
is( $new->sql(
		q{INSERT INTO s SELECT generate_series(30000, 39999); VACUUM s;
		  SELECT count(*), min(id), max(id), sum(added) FROM weir.read(NULL::s, 'c')}),
	'29899|10100|39999|209293',
	'the consumer goes on');
$new->sql(q{SELECT weir.resume('app.total'); INSERT INTO app.t VALUES (3, 100); SELECT weir.sync()});
is($new->sql('TABLE app.total; SELECT v FROM app.keyed ORDER BY 1'), "112\n2\n10\n100", 'the queries over the table go on');
my $log = $new->sql(q{SELECT 'weir.changes_' || 'app.t'::regclass::oid});
like($new->error_of("INSERT INTO $log VALUES (1)"), qr/logs a table's changes/, 'its log is still guarded');
$new->sql('DROP MATERIALIZED VIEW app.keyed; DROP TABLE app.total, app.t');
chdir '/' or die "chdir: $!";

done_testing();
