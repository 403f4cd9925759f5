# Aggregates over many rows follow a change by retraction, and read their rows again only when
# that cannot be exact.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../stress";

use Stress::Watch;
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'autovacuum = off', 'log_min_messages = debug1');

$node->sql(
	q{CREATE TABLE shop (id int PRIMARY KEY, region int, label text);
	  INSERT INTO shop SELECT n, n % 3, 'shop ' || n FROM generate_series(0, 9999) n;
	  CREATE TABLE sale (id int PRIMARY KEY, shop int, status text, units int, serial bigint,
		price numeric, took interval, paid bool, rare int, weight float8);
	  INSERT INTO sale
		SELECT n, n % 2000, (ARRAY['new', 'sent', NULL])[1 + n % 3], n % 100, n, n % 50 * 0.25,
			   n * interval '1 s', true, NULL, n % 8
		  FROM generate_series(1, 30000) n;
	  CREATE TABLE owner (id int PRIMARY KEY, name text);
	  INSERT INTO owner VALUES (0, 'first'), (1, 'second'), (2, 'third');
	  ANALYZE});

my $exact = 'count(*), count(rare), sum(rare), avg(rare), sum(units), avg(units), sum(serial),
	avg(serial), var_pop(units), sum(took), avg(took), count(*) FILTER (WHERE units > 50)';
my $join = 'sale s JOIN shop p ON p.id = s.shop';
my $watch = Stress::Watch->new(
	$node,
	whole => [ "SELECT $exact FROM sale", 0 ],
	grouped => [ "SELECT status, $exact FROM sale GROUP BY status", 0 ],
	keyed => [ "SELECT $exact FROM sale WHERE status = \$1", q{'new'}, q{'sent'}, q{'lost'} ],
	by_status => [ 'SELECT status, count(*), sum(rare), max(units) FROM sale GROUP BY 1', 0 ],
	one_status => [ 'SELECT sum(units), min(units) FROM sale WHERE status = $1', q{'new'}, q{'lost'} ],
	having => [ 'SELECT status FROM sale GROUP BY status HAVING count(*) > 10000', 0 ],
	distinct => [ 'SELECT DISTINCT status FROM sale', 0 ],
	prices => [ 'SELECT sum(price), avg(price) FROM sale', 0 ],
	spread => [ 'SELECT stddev(price) FROM sale', 0 ],
	different => [
		q{SELECT status, count(DISTINCT serial), count(DISTINCT 'n' || units), count(DISTINCT price),
				 sum(DISTINCT units), max(DISTINCT units) FROM sale GROUP BY 1}, 0
	],
	visitors => [ 'SELECT count(DISTINCT shop) FROM sale WHERE status = $1', q{'new'}, q{'sent'} ],
	extremes => [ 'SELECT min(serial), max(serial), max(units), max(status), bool_and(paid) FROM sale', 0 ],
	joined => [ "SELECT count(*), sum(s.units * (p.region + 1)) FROM $join", 0 ],
	regions => [ "SELECT s.status, sum(s.units) FROM $join WHERE p.region = \$1 GROUP BY 1", 0, 1 ],
	pairs => [ 'SELECT count(*), sum(a.units * b.units) FROM sale a JOIN sale b ON b.id = a.id + 1', 0 ],
	stacked => [
		'SELECT count(*), sum(n) FROM (SELECT units FROM sale UNION ALL SELECT region FROM shop) u (n)', 0
	],
	except => [ 'SELECT units / 10 FROM sale EXCEPT SELECT region FROM shop', 0 ],
	owners => [
		'SELECT o.id, o.name, count(*) FROM owner o JOIN shop p ON p.region = o.id GROUP BY o.id', 0
	]);
my @all = qw(whole grouped keyed);

unlike($node->sql("SELECT weir.explain('$_')"), qr/to keep others current/, "$_ keeps no copy of the table")
  for @all;

sub retracted
{
	my ($change, @altered) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return $watch->cheap(200, [], $change, @altered);
}

sub recounted
{
	my ($costly, $change, @altered) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return $watch->cheap(200, $costly, $change, @altered);
}

note 'one row, from the first change on';
retracted('UPDATE sale SET units = 7, price = 1.25 WHERE id = 300', @all, qw(one_status prices joined regions pairs stacked));
retracted(q{INSERT INTO sale VALUES (30001, 1, 'new', 60, 17, 2.50, '1 day', true)},
	@all, qw(having prices joined regions pairs stacked));
retracted('DELETE FROM sale WHERE id = 30001', @all, 'having');

note 'the null group, and a new one';
retracted('UPDATE sale SET status = NULL WHERE id = 303', qw(grouped keyed having));
retracted('UPDATE sale SET units = 200 WHERE id = 302', qw(whole grouped by_status extremes except));
retracted(q{UPDATE sale SET status = 'lost' WHERE id = 305}, qw(grouped keyed distinct));
retracted(q{UPDATE sale SET status = 'sent' WHERE id = 305}, qw(grouped keyed distinct));

note 'a sum whose last input leaves is null';
retracted('UPDATE sale SET rare = 0 WHERE id = 306', @all);
retracted('UPDATE sale SET rare = NULL WHERE id = 306', @all);

note 'numeric keeps the scale that stock gives';
retracted('UPDATE sale SET price = 0.00001 WHERE id IN (309, 312)', qw(prices spread));
retracted('UPDATE sale SET price = 1 WHERE id = 309', 'prices');
recounted(['spread'], 'UPDATE sale SET price = 1 WHERE id = 312', qw(prices spread));
retracted("UPDATE sale SET price = '$_' WHERE id = 309", 'prices') for qw(NaN Infinity 1e-30);
recounted(['spread'], 'UPDATE sale SET price = 1e30 WHERE id = 309', 'prices');
retracted('UPDATE sale SET price = 2 WHERE id = 309', 'prices');

note 'an extreme that goes is followed by the next, until all that were kept have gone';
retracted('UPDATE sale SET serial = 40000 WHERE id = 30000', 'extremes');
retracted('UPDATE sale SET paid = false WHERE id IN (1, 2)', 'extremes');
retracted('UPDATE sale SET paid = true WHERE id = 1');
retracted('UPDATE sale SET paid = true WHERE id = 2', 'extremes');
retracted("DELETE FROM sale WHERE id = $_", 'extremes') for 30000, 29999, 29998;
recounted(['extremes'], 'DELETE FROM sale WHERE id > 29860', 'extremes');
retracted('DELETE FROM sale WHERE id = 29860', 'extremes');

note 'a distinct value counts from its first row to its last';
retracted('UPDATE sale SET shop = 7777, units = 555, price = 0.123 WHERE id = 900', qw(different visitors));
retracted('UPDATE sale SET shop = 7777, units = 555, price = 0.1230 WHERE id = 903');
retracted('UPDATE sale SET shop = 1, units = 1, price = 1 WHERE id = 900');
recounted(['spread'], 'UPDATE sale SET serial = 900, shop = 1, units = 1, price = 1 WHERE id = 903', qw(different visitors));
$watch->patched('UPDATE sale SET serial = serial - 100000 WHERE id BETWEEN 1000 AND 9000 AND id % 3 = 0');
retracted('UPDATE sale SET serial = 12 WHERE id = 3000', 'different');

note 'several tables, and both sides of one, at once';
retracted('UPDATE shop SET region = 0 WHERE id = 1', qw(joined regions owners));
retracted(
	q{BEGIN; UPDATE shop SET region = 1 WHERE id = 2; UPDATE sale SET units = 3 WHERE id IN (2002, 2003);
	  DELETE FROM shop WHERE id = 3; INSERT INTO shop VALUES (50000, 1);
	  UPDATE sale SET shop = 50000 WHERE id = 4003; COMMIT}, qw(joined regions pairs));
recounted(['owners'], q{UPDATE owner SET name = 'renamed' WHERE id = 1}, 'owners');

note 'the states outlast the loader';
$node->terminate($node->pids('loader'));
retracted('UPDATE sale SET units = 9, price = 3 WHERE id = 600', @all, qw(prices joined));

note 'groups that empty, and fill again';
$watch->patched(q{INSERT INTO sale (id, status, units) SELECT n, 'lost', n FROM generate_series(40001, 40600) n},
	@all, 'distinct');
retracted('UPDATE sale SET units = 5 WHERE id = 40300', @all);
$watch->patched('DELETE FROM sale WHERE id > 40000', @all, 'distinct');
$watch->patched(q{UPDATE sale SET status = 'lost' WHERE id = 305}, qw(grouped keyed distinct));

note 'a large float that has gone leaves no error behind';
$node->sql('SELECT weir.decelerate(name) FROM weir.statements');
$watch = Stress::Watch->new(
	$node,
	floats => [ 'SELECT status, sum(weight), avg(weight) FROM sale GROUP BY status ORDER BY 2', 0 ],
	outer => [ 'SELECT count(*), count(p.id) FROM sale s LEFT JOIN shop p ON p.id = s.shop', 0 ]);
retracted("UPDATE sale SET weight = '$_' WHERE id = 5", 'floats') for qw(1e100 Infinity NaN 0.5);

note 'the optional side of a join has no signed rows';
recounted(['outer'], 'DELETE FROM shop WHERE id = 5', 'outer');
retracted('DELETE FROM sale WHERE id = 7', qw(floats outer));

done_testing();
