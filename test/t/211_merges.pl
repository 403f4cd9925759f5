# Changes do not pile up for ever: they are merged in the background, and no answer suffers.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../stress";

use Stress::Watch;
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');

$node->sql(
	q{CREATE TABLE t AS
		SELECT n AS id, n % 1000 AS k, 0 AS v, md5(n::text) AS note
		  FROM generate_series(0, 19999) n;
	  CREATE INDEX ON t (id); CREATE INDEX ON t (k); ANALYZE t});

my $watch = Stress::Watch->new(
	$node,
	plain => [ 'SELECT id, v, note FROM t WHERE k = $1', 0, 499, 999 ],
	totals => [ 'SELECT count(*), sum(v), max(v) FROM t WHERE k = $1', 0, 499, 999 ]);
my $loaded = $node->used_bytes;

# Each step changes 1% of the rows, and all the steps replace the table five times over.  A read
# that falls back, as during a merge that took the old version away, is an error.
$node->sql(
	qq{DO \$\$
	   DECLARE probe int; memory record; stock record;
	   BEGIN
		 FOR step IN 0..499 LOOP
		   probe := step % 100 * 10;
		   UPDATE t SET v = step + id, note = md5(note) WHERE k BETWEEN probe AND probe + 9;
		   COMMIT;
		   PERFORM weir.sync('$PostgreSQL::Test::Utils::timeout_default s');
		   SET LOCAL weir.require = on;
		   SELECT count(*), sum(v), max(v) INTO memory FROM t WHERE k = probe;
		   SET LOCAL weir.require = off;
		   SET LOCAL weir.enabled = off;
		   SELECT count(*), sum(v), max(v) INTO stock FROM t WHERE k = probe;
		   ASSERT memory = stock, format('step %s: %s, not %s', step, memory, stock);
		   COMMIT;
		 END LOOP;
	   END \$\$});
is($node->sql(q{SELECT hits >= 500 AND fallbacks = 0 FROM weir.statements WHERE name = 'totals'}),
	't', 'every step was served');
$watch->agrees('500 changes', qw(plain totals));
cmp_ok($node->sql('SELECT max(builds) FROM weir.statements'), '<', 125, 'most were patched in');
ok($node->poll_query_until('postgres', "SELECT used_bytes < 2.5 * $loaded FROM weir.arena"),
	'memory does not grow with the number of changes');

note 'an old version lives only while it is pinned';
my $session = $node->session;
my $call = 'SELECT id, v, note FROM t WHERE k = 0';
my $old = join "\n", sort split /\n/, $node->from_stock($call);
my $first = $session->query_safe(
	"BEGIN; SET LOCAL weir.require = on; DECLARE c NO SCROLL CURSOR FOR $call; FETCH c");

$watch->served('UPDATE t SET v = -1', qw(plain totals));
my $pinned = $node->used_bytes;
is(join("\n", sort split /\n/, "$first\n" . $session->query_safe('FETCH ALL c')),
	$old, 'a cursor keeps the rows of its snapshot');
$session->query_safe('COMMIT');
ok($node->poll_query_until('postgres', "SELECT used_bytes < $pinned FROM weir.arena"),
	'and its version is freed when it closes');
$session->quit;

note 'of many identical rows, as many go as were deleted';
$node->sql('CREATE TABLE u AS SELECT n AS id, n / 5000 AS k, n % 2 AS v FROM generate_series(0, 99999) n');
Stress::Watch->new($node, alike => [ 'SELECT v FROM u WHERE k = $1', 0, 1 ])
  ->patched('DELETE FROM u WHERE id < 3000 OR id BETWEEN 5000 AND 5100', 'alike');

done_testing();
