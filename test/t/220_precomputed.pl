# Results that pass through LIMIT, DISTINCT, set operations, windows and subqueries, and runs that
# are searched by interval, follow a change with little work and no rebuild.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../stress";

use Stress::Watch;
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'autovacuum = off', 'log_min_messages = debug1');

$node->sql(
	q{CREATE TABLE shop (id int PRIMARY KEY, label text, opened int);
	  INSERT INTO shop SELECT n, 'shop ' || n, n FROM generate_series(0, 5999) n;
	  CREATE TABLE sale (id int PRIMARY KEY, shop int, amount int, price numeric);
	  INSERT INTO sale SELECT n, n % 5000, n, n % 10000 * 1.0 FROM generate_series(1, 30000) n;
	  CREATE TABLE refund (sale int, reason int);
	  INSERT INTO refund SELECT n * 10, n FROM generate_series(1, 2000) n;
	  CREATE INDEX ON sale (shop); CREATE INDEX ON refund (sale);
	  ANALYZE});

my $top = 'SELECT id, shop, amount FROM sale ORDER BY amount DESC, id LIMIT 5';
my $totals = 'SELECT shop, sum(amount) AS total FROM sale GROUP BY shop';
my %statements = (
	top_joined => 'SELECT s.id, p.label FROM sale s JOIN shop p ON p.id = s.shop
		ORDER BY s.amount + p.opened DESC, s.id LIMIT 5',
	top_sum => "SELECT sum(amount) FROM ($top) t",
	top_labels => "SELECT string_agg(p.label, ',' ORDER BY t.id) FROM ($top) t JOIN shop p ON p.id = t.shop",
	top_totals => "SELECT p.label, t.total FROM ($totals) t JOIN shop p ON p.id = t.shop
		ORDER BY 2 DESC, 1 LIMIT 3",
	distinct => 'SELECT DISTINCT shop FROM sale WHERE amount > 29900',
	spelling => 'SELECT DISTINCT price FROM sale WHERE amount % 10000 = 7',
	latest => 'SELECT * FROM (SELECT DISTINCT ON (shop) shop, amount FROM sale ORDER BY shop, amount DESC) l
		LIMIT 3',
	union => 'SELECT id FROM shop WHERE id > 5990 UNION SELECT shop FROM sale WHERE amount > 29990',
	stacked => 'SELECT id FROM shop UNION ALL SELECT amount FROM sale ORDER BY 1 DESC LIMIT 3',
	except => 'SELECT id FROM shop WHERE id < 5010 EXCEPT SELECT shop FROM sale',
	intersect_all => 'SELECT id FROM shop WHERE id > 4990 INTERSECT ALL SELECT shop FROM sale',
	ranked => 'SELECT * FROM (SELECT id, rank() OVER (PARTITION BY shop ORDER BY amount) AS place, amount
		FROM sale) r WHERE place = 1 AND amount > 4990',
	correlated => 'SELECT id FROM shop p WHERE (SELECT sum(amount) FROM sale WHERE shop = p.id) > 104900',
	ordered_by => 'SELECT id FROM shop p
		ORDER BY (SELECT max(amount) FROM sale WHERE shop = p.id) DESC NULLS LAST, id LIMIT 3',
	in_a_sum => 'SELECT shop, sum((SELECT max(reason) FROM refund WHERE sale = s.id)) FROM sale s
		WHERE shop < 30 GROUP BY shop',
	either => 'SELECT id FROM sale s WHERE amount < 30 AND (id = 1 OR EXISTS (SELECT FROM refund WHERE sale = s.id))',
	chain => 'SELECT p.id, count(r.reason) FROM shop p LEFT JOIN sale s ON s.shop = p.id
		LEFT JOIN refund r ON r.sale = s.id WHERE p.id < 30 GROUP BY p.id',
	not_in => 'SELECT shop, count(*) FROM sale WHERE shop < 30 AND id NOT IN (SELECT sale FROM refund) GROUP BY shop',
	greatest => 'SELECT id FROM sale WHERE amount >= (SELECT max(amount) FROM sale)');
my $watch = Stress::Watch->new(
	$node,
	(map { $_ => [ $statements{$_}, 0 ] } keys %statements),
	in_top => [ "SELECT id, amount FROM ($top) t WHERE shop = \$1", 0, 1, 4996, 5005 ],
	by_total => [ "SELECT shop FROM ($totals) t WHERE total = \$1", 75006, 175006, 90000 ]);

sub followed
{
	my ($change, @altered) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return $watch->cheap(1500, [], $change, @altered);
}

followed('UPDATE sale SET amount = 100001 WHERE id = 1',
	qw(top_joined top_sum top_labels top_totals distinct latest union stacked ranked correlated
	  ordered_by either greatest in_top by_total));
followed('INSERT INTO sale VALUES (30001, 5005, 90000)', qw(top_sum except intersect_all in_top by_total));
followed('UPDATE sale SET shop = NULL WHERE id = 30001', qw(distinct union except in_top by_total));
followed('DELETE FROM sale WHERE id = 30001', qw(distinct union top_sum by_total));
followed(q{UPDATE shop SET label = 'renamed' WHERE id = 1}, qw(top_joined top_labels top_totals));
followed('DELETE FROM shop WHERE id IN (1, 5001, 5999)', qw(top_joined except union correlated chain));
followed('INSERT INTO refund VALUES (2, 7)', qw(in_a_sum either chain not_in));
followed('BEGIN; DELETE FROM refund WHERE sale = 20; DELETE FROM sale WHERE id IN (2, 20); COMMIT',
	qw(in_a_sum either chain));

note 'a group is spelt as one of its rows is';
followed('UPDATE sale SET price = 7.00 WHERE amount % 10000 = 7', 'spelling');
$watch->patched('INSERT INTO refund VALUES (NULL, 0)', 'not_in');

note 'what is still rebuilt says so';
my %rebuilt = (
	floats => 'SELECT round(var_pop(amount::float8)) FROM sale',
	in_order => 'SELECT cardinality(array_agg(amount ORDER BY id)) FROM sale',
	above_average => 'SELECT count(*) FROM sale WHERE amount <> (SELECT avg(amount) FROM sale)',
	running => 'SELECT sum(amount) OVER (ORDER BY id) FROM sale ORDER BY 1 LIMIT 3');
$node->sql('SELECT weir.decelerate(name) FROM weir.statements');
$watch = Stress::Watch->new($node, map { $_ => [ $rebuilt{$_}, 0 ] } keys %rebuilt);
like($node->sql("SELECT weir.explain('$_')"), qr/rebuilt on change/, $_) for sort keys %rebuilt;
$watch->served('DELETE FROM sale WHERE id = 3', keys %rebuilt);

note 'intervals and containment, in one long run and in keyed ones';
$node->sql(
	q{SELECT weir.decelerate(name) FROM weir.statements;
	  CREATE TABLE span AS
		SELECT n AS id, n % 100 AS k, n * 10 AS lo, n * 10 + 15 AS hi, int4range(n * 10, n * 10 + 15) AS r,
			   set_masklen('10.0.0.0'::inet + n * 256, 24)::cidr AS net
		  FROM generate_series(1, 20000) n;
	  ANALYZE span});
my @points = (-50, 5, 1002, 5004, 6001, 6999, 100012, 199999, 300001);
my @searches = qw(interval keyed range descending);
$watch = Stress::Watch->new(
	$node,
	interval => [ 'SELECT id FROM span WHERE lo <= $1 AND hi > $1', @points ],
	keyed => [ 'SELECT id FROM span WHERE k = $1 * 0 AND lo <= $1 AND hi > $1', @points ],
	range => [ 'SELECT id FROM span WHERE r @> ($1)::int', @points ],
	descending => [ 'SELECT id, r FROM span WHERE r @> ($1)::int ORDER BY r DESC', @points ],
	overlap => [ 'SELECT id FROM span WHERE r && int4range($1, $1 + 20)', @points ],
	network => [ 'SELECT id FROM span WHERE net >>= $1::inet', map { "'$_'" } qw(10.0.7.1 10.1.2.3 11.0.0.1) ]);
like($node->sql("SELECT weir.explain('$_')"), qr/searching.*searching/, "$_ is searched from both ends")
  for @searches, qw(overlap network);

sub span
{
	my ($id, $lo, $hi) = @_;

	return "INSERT INTO span VALUES ($id, 0, $lo, $hi, int4range($lo, $hi))";
}

$watch->patched(span(-1, 5000, 7000), @searches);
$watch->patched('UPDATE span SET hi = 6500, r = int4range(5000, 6500) WHERE id = -1', @searches);
$watch->patched('DELETE FROM span WHERE id IN (-1, 100)', @searches);
$watch->patched(span(-2, 1000, 1003) . ';' . span(-3, 1000, 1003), @searches);
$watch->patched(span(-4, 199990, 'NULL'), 'range');
$watch->patched(span(-5, 7, 7) . '; INSERT INTO span (id, k) VALUES (-6, 0)');
$watch->patched(q{UPDATE span SET net = '10.1.0.0/16' WHERE id = 7}, 'network');

# Each of these would fill the overlay if it were to rewrite the run.
for my $step (1 .. 3)
{
	$watch->patched(span(-10 - $step, 300000 - $step, 300001 + $step), @searches);
	$watch->patched(span(-20 - $step, -50 - $step, -49), @searches);
}
$watch->patched('UPDATE span SET hi = hi + 40, r = int4range(lo, hi + 40) WHERE id BETWEEN 450 AND 650',
	qw(interval range));

done_testing();
