# A base backup and a standby carry all of a stream, and a standby never returns wrong rows.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $primary = WeirTest->launch('primary', 'wal_consistency_checking = generic', 'autovacuum = off');
my $state = q{SELECT rows, first_offset, next_offset, watermark, event_time, lateness FROM weir.streams
			   WHERE stream = 's'::regclass;
			  SELECT name, position, state FROM weir.consumers ORDER BY name;
			  SELECT count(*), md5(string_agg(s::text, ' ')) FROM s};

sub insert
{
	my ($first, $last) = @_;

	return "INSERT INTO s SELECT n, md5(n::text), timestamptz '2020-01-01' + n * interval '1 s'
			  FROM generate_series($first, $last) n;";
}

$primary->sql(
	q{CREATE TABLE s (id int, v text, ts timestamptz) USING weir_stream
		WITH (weir.event_time = ts, weir.lateness = '5 s');
	  SELECT weir.create_consumer('s', 'c');}
	  . insert(0, 9999)
	  . q{SELECT count(*) FROM weir.read(NULL::s, 'c', 100)});
$primary->sync;
$primary->backup('base');

my $standby = WeirTest->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

sub replicate
{
	my ($sql, $name) = @_;

	$primary->sql($sql);
	$primary->sync;
	$primary->wait_for_catchup($standby);
	is($standby->sql($state), $primary->sql($state), $name);
}

replicate('', 'the base backup');
replicate(insert(10000, 29999) . join('', map { insert($_, $_) } 30000 .. 30099), 'large and small writes');
replicate('BEGIN;' . insert(0, 9999) . 'ROLLBACK', 'a rollback');
replicate(q{SELECT count(*) FROM weir.read(NULL::s, 'c', 9000); SELECT weir.advance('s', '2021-01-01')},
	'a position and a watermark');
replicate(q{SELECT weir.erase('s', 'id = 8000'); VACUUM s}, 'an erasure');
is($standby->sql('SELECT id FROM weir.slice(NULL::s, 7999, 8002)'), "7999\n8001", 'weir.slice works');
like($standby->error_of("SELECT weir.$_"), qr/read-only|recovery/, "weir.$_ is refused")
  for q{read(NULL::s, 'c')}, q{seek('s', 'c')}, q{create_consumer('s', 'd')}, q{erase('s', 'true')},
  q{advance('s', now())};

note 'pages are reused under a reader';
$primary->sql('CREATE TABLE r USING weir_stream AS SELECT generate_series(1, 50000) AS id');
$primary->sync;
$primary->wait_for_catchup($standby);
$standby->append_conf('postgresql.conf', 'max_standby_streaming_delay = 0');
$standby->reload;

my $reader = $standby->session;
my $size = $primary->sql(q{SELECT pg_relation_size('r')});

$reader->query_safe('BEGIN; DECLARE c CURSOR FOR TABLE r; FETCH 1 FROM c');
$primary->sql(
	q{ALTER TABLE r SET (weir.retention = '1 us'); SELECT weir.sync(); VACUUM r; SELECT weir.sync();
	  ALTER TABLE r RESET (weir.retention); INSERT INTO r SELECT -generate_series(1, 50000)});
cmp_ok($primary->sql(q{SELECT pg_relation_size('r')}), '<', 1.5 * $size, 'the primary reuses them');
$primary->wait_for_catchup($standby);

# A conflict with recovery may have ended the session.
my $fetched = eval { $standby->send_to($reader, 'FETCH ABSOLUTE 40000 FROM c'); $standby->result_of($reader) }
  // $reader->{stderr};
like($fetched, qr/^(?!-).*(ERROR|FATAL)/s, 'the reader gets an error');
eval { $reader->quit; 1 } or note 'the session was gone';
is($standby->digest('r'), $primary->digest('r'), 'the next one gets the new rows');

note 'promotion';
$primary->sql('BEGIN;' . insert(30100, 39999) . q{PREPARE TRANSACTION 'inherited'});
my $open = $primary->session;
$open->query_safe('BEGIN;' . insert(-20000, -1));
$primary->sql(insert(50000, 50000));
$primary->wait_for_catchup($standby);
$standby->promote;
$open->quit;

$standby->sql(insert(50001, 60000) . q{COMMIT PREPARED 'inherited'});
$standby->wait_until(q{SELECT pending_rows = 0 FROM weir.streams WHERE stream = 's'::regclass});
is( $standby->sql(q{SELECT count(*), count(DISTINCT id), min(id) FROM weir.read(NULL::s, 'c')}),
	'40901|40901|9100', 'ticks resume unasked, and the consumer goes on where it was');

done_testing();
