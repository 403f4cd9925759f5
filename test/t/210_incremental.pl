# A small change reaches every kind of synopsis without a load or a build.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../stress";

use Stress::Watch;
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'autovacuum = off');

$node->sql(
	q{CREATE TABLE shop (id int PRIMARY KEY, region int, label text);
	  INSERT INTO shop SELECT n, n % 500, 'label ' || n % 3 FROM generate_series(0, 9999) n;
	  CREATE TABLE sale (id int, shop int, amount int, code text, note text) WITH (fillfactor = 90);
	  INSERT INTO sale SELECT n, n % 10000, n, 'code ' || n % 9000 FROM generate_series(1, 50000) n;
	  CREATE INDEX ON sale (id); CREATE INDEX ON sale (shop); CREATE INDEX ON sale (code);
	  CREATE VIEW large_sale AS SELECT id, shop, amount FROM sale WHERE amount > 20000;
	  CREATE TABLE graph AS
		SELECT n / 10 AS src, n / 100 * 10 + n % 10 AS dst FROM generate_series(0, 29999) n;
	  CREATE INDEX ON graph (src);
	  CREATE TABLE event (k int, v int) PARTITION BY RANGE (k);
	  CREATE TABLE event_low PARTITION OF event FOR VALUES FROM (0) TO (5000);
	  CREATE TABLE event_high PARTITION OF event DEFAULT;
	  INSERT INTO event SELECT n % 10000, n FROM generate_series(1, 40000) n;
	  CREATE INDEX ON event (k);
	  ANALYZE});

my $watch = Stress::Watch->new(
	$node,
	plain => [ 'SELECT id, amount, code, note FROM sale WHERE shop = $1', 1, 2, 20000, -7, 'NULL' ],
	text_key => [ 'SELECT id, shop FROM sale WHERE code = $1', q{'code 1'}, q{'new'}, q{''} ],
	top => [ 'SELECT amount FROM sale WHERE shop = $1 ORDER BY amount DESC LIMIT 2', 1, 20000 ],
	totals => [
		'SELECT count(*), count(amount), sum(amount), avg(amount), min(amount), max(amount)
		   FROM sale WHERE shop = $1', 1, 2, 20000
	],
	grouped => [
		'SELECT shop, min(code), max(amount) FROM sale WHERE shop = $1 GROUP BY shop', 1, 2, 20000
	],
	joined => [
		'SELECT s.id, p.label FROM sale s JOIN shop p ON p.id = s.shop WHERE p.region = $1', 1, 2
	],
	outer => [
		'SELECT s.id, p.label FROM sale s LEFT JOIN shop p ON p.id = s.shop WHERE s.shop = $1',
		1, 20000
	],
	by_region => [
		'SELECT p.label, count(*), sum(s.amount), max(s.amount)
		   FROM sale s JOIN shop p ON p.id = s.shop WHERE p.region = $1 GROUP BY p.label', 1, 2, 777
	],
	long_run => [
		'SELECT count(*) FROM shop WHERE label = $1 AND region > length($1)', q{'label 1'}
	],
	keyless => [ 'SELECT label, count(*), max(region) FROM shop GROUP BY label', 'unused' ],
	view => [ 'SELECT id, amount FROM large_sale WHERE shop = $1', 1, 20000 ],
	spam => [
		'SELECT count(*) FROM graph WHERE src IN (SELECT dst FROM graph WHERE src = $1)
			AND dst IN (SELECT dst FROM graph WHERE src = $1)', 1, 11, 5000
	],
	partitions => [ 'SELECT v FROM event WHERE k = $1', 1, 6000, 20000 ],
	partition_totals => [ 'SELECT count(*), max(v) FROM event WHERE k = $1', 1, 6000, 20000 ]);
my @sales = qw(plain totals grouped by_region);
my @events = qw(partitions partition_totals);

note 'one row';
$watch->patched(q{INSERT INTO sale VALUES (60001, 1, 90000, 'code 1')},
	@sales, qw(text_key top joined outer view));
$watch->patched('UPDATE sale SET amount = 95000 WHERE id = 60001', @sales, qw(top view));
$watch->patched('UPDATE sale SET shop = 2 WHERE id = 10001', qw(plain totals joined by_region));
$watch->patched('DELETE FROM sale WHERE id = 60001', @sales, qw(text_key top joined outer view));

note 'the extremes of a group, and its last row';
$watch->patched('DELETE FROM sale WHERE id = 40001', @sales, 'top');
$watch->patched('DELETE FROM sale WHERE id = 1', 'totals', 'grouped');
$watch->patched('DELETE FROM sale WHERE shop = 2', @sales);

note 'keys and values outside what was loaded';
$watch->patched(q{INSERT INTO sale VALUES (60002, 20000, 2147483647, 'new')},
	qw(plain text_key top totals grouped outer view));
$watch->patched(q{INSERT INTO sale VALUES (60003, -7, -2147483648, '')}, qw(plain text_key));

note 'NULLs';
$watch->patched('INSERT INTO sale VALUES (60004, 1, NULL, NULL)', qw(plain top totals));
$watch->patched('UPDATE sale SET shop = NULL WHERE id = 60004', qw(plain top totals));
$watch->patched('UPDATE sale SET shop = 2 WHERE id = 60004', qw(plain totals grouped));

note 'duplicates';
$watch->patched('INSERT INTO sale SELECT s.* FROM sale s, generate_series(1, 2) WHERE id = 30001',
	qw(plain top totals joined));
$watch->patched('DELETE FROM sale WHERE ctid = (SELECT min(ctid) FROM sale WHERE id = 30001)',
	qw(plain totals joined));

note 'TOAST, out of line and compressed';
$watch->patched(
	q{UPDATE sale SET note = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 900) n)
	   WHERE id = 20001}, 'plain');
$watch->patched('UPDATE sale SET amount = 5 WHERE id = 20001', qw(plain view));
$watch->patched(q{UPDATE sale SET note = repeat('ab', 9000) WHERE id = 20001; VACUUM sale},
	'plain');
$watch->patched('DELETE FROM sale WHERE id = 20001; VACUUM sale', 'plain');

note 'the other side of a join, and both at once';
$watch->patched(q{UPDATE shop SET label = 'other' WHERE id = 1}, qw(joined outer by_region));
$watch->patched('UPDATE shop SET region = 777 WHERE id = 501', qw(joined by_region));
$watch->patched(q{INSERT INTO shop VALUES (20000, 1, 'late')}, qw(joined outer by_region));
$watch->patched('DELETE FROM shop WHERE id = 20000', qw(joined outer by_region));
$watch->patched(
	q{BEGIN; INSERT INTO shop VALUES (20001, 2, 'both'); INSERT INTO sale VALUES (60005, 20001, 1);
	  DELETE FROM shop WHERE id = 1001; DELETE FROM sale WHERE id = 1001; COMMIT},
	qw(joined by_region));

note 'thousands of rows under one key, and no key at all';
$watch->patched(q{INSERT INTO shop VALUES (20002, 999, 'label 1')}, qw(long_run keyless));
$watch->patched('UPDATE shop SET region = 0 WHERE id = 20002', qw(long_run keyless));
$watch->patched('DELETE FROM shop WHERE id = 400', qw(long_run keyless));

note 'a table joined to itself';
$watch->patched('INSERT INTO graph VALUES (1, 11)', 'spam');
$watch->patched('INSERT INTO graph VALUES (5000, 5000)', 'spam');
$watch->patched('UPDATE graph SET dst = 12 WHERE src = 1 AND dst = 2', 'spam');
$watch->patched('DELETE FROM graph WHERE src = 1 AND dst = 1', 'spam');

note 'partitions';
$watch->patched('INSERT INTO event VALUES (20000, 1)', @events);
$watch->patched('UPDATE event SET k = 6000 WHERE k = 1 AND v = 30001', @events);
$watch->patched('DELETE FROM event_high WHERE k = 6000 AND v = 36000', @events);

note 'other ways to write';
$watch->patched("COPY sale (id, shop, amount) FROM STDIN;\n60006\t1\t7\n60007\t2\t8\n\\.\n",
	'plain');
$watch->patched(
	'MERGE INTO sale USING (VALUES (60006), (60007), (60008)) v (n) ON id = n
	   WHEN MATCHED AND n = 60006 THEN DELETE WHEN MATCHED THEN UPDATE SET amount = 9
	   WHEN NOT MATCHED THEN INSERT VALUES (n, 1, 10)', 'plain');
$watch->patched(
	q{INSERT INTO shop VALUES (1, 1, 'upsert')
	    ON CONFLICT (id) DO UPDATE SET label = excluded.label},
	'joined');
$watch->patched(
	q{BEGIN; INSERT INTO sale VALUES (60009, 1, 11); SAVEPOINT s; DELETE FROM sale WHERE shop = 1;
	  ROLLBACK TO s; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'}, 'plain');
$watch->patched('BEGIN; DELETE FROM sale WHERE shop = 1; ROLLBACK');

note 'a few hundred rows';
$watch->patched(
	q{INSERT INTO sale SELECT 70000 + n, n % 5, 70000 + n, 'new' FROM generate_series(1, 300) n},
	@sales, qw(text_key top joined outer view));
$watch->patched('UPDATE sale SET shop = shop + 1, amount = amount + 1 WHERE id > 70000', @sales);
$watch->patched('DELETE FROM sale WHERE id > 70000', @sales);
$watch->patched('UPDATE shop SET region = region + 1 WHERE id < 300', qw(joined by_region));
$watch->patched('DELETE FROM graph WHERE src BETWEEN 5 AND 34', 'spam');
$watch->patched('UPDATE event SET k = 20000 WHERE k < 75', @events);

done_testing();
