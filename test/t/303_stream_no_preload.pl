# Without shared_preload_libraries a stream can be read, dumped and detached, but not written.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $hint = qr/HINT: .*shared_preload_libraries/;

sub restart_preloading
{
	my ($libraries) = @_;

	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	$node->restart;
}

$node->sql(
	q{CREATE TABLE h AS SELECT n AS id, md5(n::text) AS v FROM generate_series(1, 10000) n;
	  CREATE TABLE s USING weir_stream WITH (weir.retention = '1 day') AS TABLE h;
	  CREATE TABLE leaving USING weir_stream AS TABLE h;
	  SELECT weir.create_consumer('s', 'c');
	  SELECT count(*) FROM weir.read(NULL::s, 'c', 9999);
	  BEGIN; INSERT INTO s VALUES (0); INSERT INTO h VALUES (0); PREPARE TRANSACTION 'p'});
restart_preloading('');
$node->sql(q{COMMIT PREPARED 'p'});

is($node->digest('s'), $node->digest('h'), 'sealed and pending rows can be read');
$node->command_like([qw(pg_dump postgres)], qr/COPY public\.s .*^10000\t/ms, 'and dumped');
like($node->error_of($_), $hint, "$_ has a hint")
  for 'INSERT INTO s VALUES (1)', "COPY s (id) FROM stdin;\n1\n\\.\n",
  q{SELECT weir.read(NULL::s, 'c')}, q{SELECT weir.erase('s', 'true')};
like($node->error_of($_), qr/ERROR: .*(stream|server start)/, "$_ is still refused")
  for 'DELETE FROM s', 'CREATE INDEX ON s (id)', 'VACUUM FULL s', 'ALTER TABLE s ALTER id TYPE bigint',
  'DROP EXTENSION weir CASCADE';
is($node->error_of('VACUUM ANALYZE'), '', 'VACUUM works');

$node->sql(q{SELECT weir.detach('leaving'); DELETE FROM leaving WHERE id = 1});
is($node->sql('SELECT count(*) FROM leaving'), 9999, 'a stream can be detached');

restart_preloading('weir');
is($node->sql(q{SELECT id FROM weir.read(NULL::s, 'c')}), "10000\n0", 'the other works again');

restart_preloading('');
$node->sql(q{SELECT weir.detach('s'); DROP EXTENSION weir});
is($node->digest('s'), $node->digest('h'), 'weir can be removed');
is($node->sql('SELECT count(*) FROM pg_seclabel'), 0, 'and leaves no label that a dump could not restore');

done_testing();
