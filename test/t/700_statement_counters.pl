# weir.statements counts fallbacks by reason, and times a fair sample of the hits.
use strict;
use warnings;

use Test::More;

use WeirTest;

my $node = WeirTest->launch('main');

sub counters
{
	my ($name, $columns) = @_;

	return $node->sql("SELECT $columns FROM weir.statements WHERE name = '$name'");
}

$node->sql(
	q{
	CREATE TABLE t AS SELECT n AS id, n % 2 AS parity FROM generate_series(1, 2000) n;
	CREATE FUNCTION slowly(n int) RETURNS int STABLE LANGUAGE plpgsql
	  AS 'BEGIN IF n = 2000 THEN PERFORM pg_sleep(0.005); END IF; RETURN n; END'});
$node->declare(by_id => 'SELECT parity FROM t WHERE id = $1');
$node->declare(total => 'SELECT sum(id) FROM t WHERE parity = $1');
$node->accelerate(slow => 'SELECT slowly(id) FROM t WHERE parity = $1 ORDER BY id');

is(counters(by_id => 'fallback_reasons, timed_hits, mean_ms'), '{}|0|', 'nothing is counted yet');

$node->sql(
	q{
	DO $$ BEGIN FOR i IN 1 .. 1600 LOOP
		PERFORM parity FROM t WHERE id = i;
		PERFORM sum(id) FROM t WHERE parity = i;
	END LOOP; END $$});
for my $name (qw(by_id total))
{
	is(counters($name => 'hits, timed_hits BETWEEN 80 AND 120, mean_ms > 0'),
		'1600|t|t', "$name is sampled fairly, though it takes turns with another");
}
is( $node->sql(
		q{
		SELECT sum(n) = timed_hits,
		       1000 * mean_ms * timed_hits BETWEEN sum(n * floor(2 ^ (i - 2))) - timed_hits
		                                       AND sum(n * 2 ^ (i - 1))
		  FROM weir.statements, unnest(time_histogram) WITH ORDINALITY h(n, i)
		 WHERE name = 'by_id' GROUP BY timed_hits, mean_ms}),
	't|t',
	'the histogram agrees with the count and the mean');

$node->sql('SELECT slowly(id) FROM t WHERE parity = 0 ORDER BY id;' x 32);
is(counters(slow => 'hits, mean_ms >= 5'), '32|t', 'work after the first batch is timed');

my $lookup = 'SELECT parity FROM t WHERE id = 1;';
my $timed = counters(by_id => 'timed_hits');

$node->sql("BEGIN ISOLATION LEVEL SERIALIZABLE; ${\ ($lookup x 40)} COMMIT");
$node->sql("BEGIN; DELETE FROM t WHERE id = 9; $lookup $lookup ROLLBACK");
is( counters(by_id => 'fallbacks, fallback_reasons, timed_hits'),
	qq(42|{"the transaction is serializable": 40, "this transaction has written to a table": 2}|$timed),
	'fallbacks are counted by reason, and not timed');

$node->accelerate(by_id => 'SELECT id FROM t WHERE id = $1');
is(counters(by_id => 'fallback_reasons, timed_hits, mean_ms'), '{}|0|', 'replacing starts afresh');

$node->stop;
done_testing();
