# Precomputed results agree with stock after each of a long series of random transactions, in which
# saved states and patches build on each other.  WEIR_SEED is the seed, and WEIR_ROUNDS the length.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../stress";

use PostgreSQL::Test::Utils;
use Stress::Watch;
use Test::More;
use WeirTest;

srand($ENV{WEIR_SEED} // 1);
my $rounds = $ENV{WEIR_ROUNDS} // 25;
my $node = WeirTest->launch('main');

sub number
{
	my ($below) = @_;

	return int rand $below;
}

sub one_of
{
	my @choices = @_;

	return $choices[ rand @choices ];
}

$node->sql(
	q{CREATE TABLE fact (id int, dim int, kind text, v int, price numeric, lo int, hi int)
		PARTITION BY HASH (id);
	  CREATE TABLE fact_0 PARTITION OF fact FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	  CREATE TABLE fact_1 PARTITION OF fact FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	  INSERT INTO fact SELECT n, n % 40, nullif('k' || n % 3, 'k0'), n % 97, n % 9 * 0.5, n, n + n % 7
		FROM generate_series(0, 2999) n;
	  CREATE TABLE dim AS SELECT n AS id, n % 3 AS region FROM generate_series(0, 44) n;
	  CREATE TABLE tag AS SELECT n * 3 AS dim, n AS v FROM generate_series(0, 14) n;
	  CREATE INDEX ON fact (id); CREATE INDEX ON fact (dim);
	  ANALYZE});

my $calls = 'count(*), count(f.v), sum(f.v), avg(f.v), sum(f.price), var_samp(f.price), min(f.v), max(f.kind)';
my $join = 'fact f JOIN dim d ON d.id = f.dim';
my $top = 'SELECT id, dim, v FROM fact ORDER BY v DESC NULLS LAST, id, dim LIMIT 7';
my %constant = (
	whole => "SELECT $calls FROM fact f",
	grouped => "SELECT kind, $calls FROM fact f GROUP BY kind",
	computed_key => "SELECT v / 50, $calls FROM fact f GROUP BY 1 HAVING count(*) > 1",
	joined => "SELECT d.region, f.kind, $calls FROM $join GROUP BY 1, 2",
	three => "SELECT $calls, sum(t.v) FROM $join JOIN tag t ON t.v = d.region",
	self => 'SELECT count(*), sum(a.v - b.v) FROM fact a JOIN fact b ON b.id = a.hi',
	outer => "SELECT d.region, $calls FROM fact f LEFT JOIN dim d ON d.id = f.dim GROUP BY 1",
	anti => "SELECT kind, $calls FROM fact f WHERE NOT EXISTS (SELECT FROM tag WHERE dim = f.dim) GROUP BY 1",
	not_in => 'SELECT dim, count(*) FROM fact WHERE dim NOT IN (SELECT dim FROM tag) GROUP BY 1',
	full => 'SELECT d.region, count(*), sum(t.v) FROM dim d FULL JOIN tag t ON t.dim = d.id GROUP BY 1',
	nested => 'SELECT n, count(*) FROM (SELECT dim, count(*) AS n FROM fact GROUP BY 1) c GROUP BY 1',
	floats => 'SELECT id % 400, sum(v::float8) FROM fact GROUP BY 1 ORDER BY 2, 1 LIMIT 20',
	top => "SELECT d.region, sum(t.v) FROM ($top) t LEFT JOIN dim d ON d.id = t.dim GROUP BY 1",
	top_joined => "SELECT f.v + d.region FROM $join ORDER BY 1 DESC NULLS LAST LIMIT 40",
	latest => 'SELECT * FROM (SELECT DISTINCT ON (id % 300) id % 300, v FROM fact ORDER BY id % 300, v) l LIMIT 200',
	lateral => 'SELECT d.region, sum(l.v) FROM dim d,
		LATERAL (SELECT v FROM fact WHERE dim = d.id ORDER BY v LIMIT 2) l GROUP BY 1',
	scalar => 'SELECT region, sum((SELECT max(v) FROM fact WHERE dim = d.id)) FROM dim d GROUP BY 1',
	except => 'SELECT v / 30 FROM fact EXCEPT SELECT region FROM dim',
	except_all => 'SELECT id FROM dim EXCEPT ALL SELECT dim FROM tag',
	union => 'SELECT dim FROM fact UNION SELECT dim FROM tag UNION SELECT region FROM dim');
my $watch = Stress::Watch->new(
	$node,
	(map { $_ => [ $constant{$_}, 0 ] } keys %constant),
	keyed => [ "SELECT f.kind, $calls FROM $join WHERE d.region = \$1 GROUP BY 1", 0 .. 3 ],
	in_top => [ "SELECT id FROM ($top) t WHERE dim = \$1", 0, 8, 16, 33 ],
	interval => [ 'SELECT id FROM fact WHERE lo <= $1 AND hi > $1', map { $_ * 250 } 0 .. 12 ],
	range => [ 'SELECT id FROM fact WHERE int4range(lo, greatest(lo, hi)) @> $1::int', map { $_ * 250 } 0 .. 12 ]);

sub random_change
{
	my $id = number(3000);
	my $rows = one_of("id = $id", "id BETWEEN $id AND $id + 9", "id % 97 = 96 AND id > $id");
	my ($dim, $other) = (number(46), one_of(number(46), number(46), number(46), 'NULL'));
	my $set = one_of(
		"dim = $other",
		'kind = ' . one_of('NULL', map { "'k$_'" } 1 .. 4),
		'v = ' . one_of('NULL', number(200) - 50, 'v + 1'),
		'price = ' . one_of('NULL', '1', '0.125', '2.50', q{'NaN'}),
		'hi = lo + ' . number(400),
		'id = id + 1');

	return one_of(
		("UPDATE fact SET $set WHERE $rows") x 5,
		"DELETE FROM fact WHERE $rows",
		"INSERT INTO fact SELECT * FROM fact WHERE id BETWEEN $id AND $id + 9",
		"UPDATE dim SET region = nullif(${\ number(5)}, 4) WHERE id = $dim",
		"DELETE FROM dim WHERE id = $dim",
		"INSERT INTO dim VALUES ($dim, ${\ number(3)})",
		"DELETE FROM tag WHERE dim = $dim OR dim IS NULL",
		"INSERT INTO tag VALUES ($other, ${\ number(4)})");
}

for (1 .. $rounds)
{
	$watch->served(join '; ', 'BEGIN', (map { random_change() } 0 .. number(4)), 'COMMIT');
}
cmp_ok($node->sql('SELECT avg(builds) - 1 FROM weir.statements'), '<', $rounds / 25, 'rebuilds are rare');
is(join("\n", slurp_file($node->logfile) =~ /weir will rebuild.*/g), '', 'and none follows an internal error');

done_testing();
