# A query's state is on disk: how much of it is read, how much memory a step takes, and that the
# room of old runs is used again.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'log_statement = none', 'shared_buffers = 4MB', 'weir.max_workers_per_query = 1');
my $keys = 200_000;
my $wrong = 'SELECT count(*) FROM (TABLE counts UNION ALL TABLE counts_weir_query) r GROUP BY r HAVING count(*) <> 2';

sub runner_peak_mb
{
	my ($pid) = $node->pids('runner');

	return slurp_file("/proc/$pid/status") =~ /^VmHWM:\s*(\d+)/m ? $1 / 1024 : die 'no peak';
}

$node->sql(
	q{CREATE TABLE s (k bigint, ts timestamptz) USING weir_stream;
	  CREATE TABLE counts WITH (weir.continuous, weir.max_memory = '4 MB', autovacuum_enabled = off) AS
		SELECT k, count(*) FROM s GROUP BY k;
	  CREATE TABLE hops USING weir_stream WITH (weir.continuous, weir.max_memory = '4 MB') AS
		SELECT count(*) FROM (SELECT DISTINCT k, w FROM s, weir.hop(ts, '1 day', '1 min') w) d;
	  CREATE TABLE pairs WITH (weir.continuous, weir.max_memory = '4 MB') AS
		SELECT count(*) FROM s a JOIN s b ON b.k < 0 AND a.k % 1 = b.k % 1;
	  INSERT INTO s VALUES (0); SELECT weir.sync()});

SKIP:
{
	skip 'no /proc', 1 unless -e '/proc/self/status';
	my $before = runner_peak_mb();

	$node->sql(
		"INSERT INTO s SELECT k, CASE WHEN k <= 150 THEN now() END FROM generate_series(1, $keys) k;
		 INSERT INTO s VALUES (-1); SELECT weir.sync()");
	cmp_ok(runner_peak_mb() - $before, '<', 25, 'large steps take little more memory than the queries have');
}
is($node->sql('SELECT sum(count * weir_diff) FROM hops; TABLE pairs'), 150 * 1440 . "\n" . ($keys + 2), 'and are right');
$node->sql('DROP TABLE hops, pairs');

note 'after a restart';
$node->restart;
$node->sql(q{SELECT pg_stat_reset(); INSERT INTO s VALUES (77); SELECT weir.sync()});
is($node->sql('SELECT state_rows FROM weir.queries'), $keys + 2, 'the query knows its state');
$node->restart;

my ($state_read, $state_pages, $result_scans) = split /\|/, $node->sql(
	q{SELECT heap_blks_read + heap_blks_hit, pg_relation_size(relid) / 8192, pg_stat_get_numscans('counts'::regclass)
		FROM pg_statio_user_tables WHERE relname = 'counts_weir_state'});

cmp_ok($state_read, '<', $state_pages / 4, "one row reads $state_read of its $state_pages pages");
is($result_scans, 0, 'and the result is not scanned');
is($node->sql($wrong), '', 'the result is right');

$node->sql('VACUUM FULL counts; INSERT INTO s SELECT generate_series(1, 1000); SELECT weir.sync()');
is($node->sql($wrong), '', 'its rows are found again after a rewrite');

note 'the same keys again and again';
$node->sql('DROP TABLE counts');
$node->sql(q{CREATE TABLE sums USING weir_stream WITH (weir.continuous) AS
			   SELECT k, sum(hashint8(k)) FROM s WHERE k <= 5000 GROUP BY k});

my $rounds = "INSERT INTO s SELECT generate_series(1, 5000); SELECT weir.sync();\n" x 25;

$node->sql($rounds);
my $early = $node->sql('SELECT disk_bytes FROM weir.queries');

$node->sql($rounds x 2);
cmp_ok($node->sql('SELECT disk_bytes FROM weir.queries'), '<', 1.5 * $early, 'take no more disk');

note 'damage, which PostgreSQL 18 finds first, by its checksums';
my $file = $node->data_dir . '/' . $node->sql(q{SELECT pg_relation_filepath('sums_weir_state')});

$node->stop;
open my $pages, '+<:raw', $file or die "$file: $!";
for (my $place = 4000; $place < -s $file; $place += 8192)
{
	seek $pages, $place, 0;
	print {$pages} 'damage';
}
close $pages;
$node->start;
$node->sql('INSERT INTO s SELECT generate_series(1, 5000); SELECT weir.sync()');
like($node->sql('SELECT state, error FROM weir.queries'), qr/^paused\|(.*is damaged|invalid page)/, 'stops the query');

done_testing();
