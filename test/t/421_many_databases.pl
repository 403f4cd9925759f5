# More databases have continuous queries than there are workers, and the workers do not thrash.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'log_min_messages = debug1', 'weir.tuning_interval = 0');
my %rows;

sub add_databases
{
	my (@names) = @_;

	for my $name (@names)
	{
		$node->sql("CREATE DATABASE $name");
		$node->sql(
			q{CREATE EXTENSION weir; CREATE TABLE s (n int) USING weir_stream;
			  CREATE TABLE r WITH (weir.continuous) AS SELECT count(*) FROM s; SELECT weir.sync()}, $name);
		$rows{$name} = 0;
	}
	return;
}

sub starts
{
	my ($offset) = @_;

	return
	  scalar(() = PostgreSQL::Test::Utils::slurp_file($node->logfile, $offset) =~
		  /starting background worker process "weir (?:runner|sealer)"/g);
}

# Commits rows in all databases by turns.  Returns how many workers were started meanwhile, and the seconds.
sub feed
{
	my ($count) = @_;
	my %sessions = map { $_ => $node->session($_) } keys %rows;
	my $offset = -s $node->logfile;
	my $began = time;

	for my $name (keys %rows)
	{
		$rows{$name} += $count;
		$node->send_to($sessions{$name},
			"DO 'BEGIN FOR n IN 1..$count LOOP INSERT INTO s VALUES (n); COMMIT; PERFORM pg_sleep(0.02); END LOOP; END'");
	}
	$node->result_of($_) for values %sessions;
	$_->quit for values %sessions;

	# No weir.sync: a database must get its turn unasked.
	$node->wait_until("SELECT count = $rows{$_} FROM r", $_) for keys %rows;
	return (starts($offset), time - $began + 1);
}

add_databases(qw(a b c d));
feed(10);
is((feed(25))[0], 0, 'four databases settle in five slots');
cmp_ok($node->sql(q{SELECT count(*) FROM weir.workers WHERE role = 'sealer'}), '<=', 1, 'since runners do the ticks');

note 'a runner that does the ticks is slow';
my $database = $node->sql(
	q{SELECT min(database) FROM (SELECT database FROM weir.workers WHERE role = 'runner'
	  EXCEPT SELECT database FROM weir.workers WHERE role = 'sealer') d});

$node->sql(
	q{CREATE FUNCTION endless(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN LOOP PERFORM pg_sleep(1); END LOOP; END';
	  CREATE TABLE t (n int) USING weir_stream;
	  CREATE TABLE stuck WITH (weir.continuous) AS SELECT endless(n) FROM t;
	  INSERT INTO t VALUES (1)}, $database);
$node->wait_until(q{SELECT count(*) = 1 FROM pg_stat_activity WHERE query = 'stepping public.stuck' AND wait_event = 'PgSleep'});
$node->sql('INSERT INTO t VALUES (2)', $database);
ok($node->poll_query_until($database, q{SELECT pending_rows = 0 FROM weir.streams WHERE stream = 't'::regclass}),
	'its streams are still sealed');
$node->sql('DROP TABLE stuck', $database);

# A slower machine is allowed more turns, so it cannot fail this.
add_databases(qw(e f g));
my ($starts, $seconds) = feed(50);

cmp_ok($starts, '>', 0, 'seven databases take turns');
cmp_ok($starts, '<=', 15 + 2 * $seconds, 'at a bounded pace');

done_testing();
