# weir.auto_accelerate declares what qualifies, as the tables' owner, and never what has been undone.
use strict;
use warnings FATAL => 'all';

use AdviceTest;
use Test::More;

my $node = AdviceTest->launch('main', 'weir.memory = 8MB', 'log_min_messages = debug1');
my @tables = qw(hot busy plain rare by_hand undone baited warm);

# After a round that began later and had nothing more to do
sub settle
{
	$node->wait_for_log(qr/(?:found no statement to declare.*){2}/s, -s $node->logfile);
	return;
}

sub declared
{
	return $node->sql("SELECT string_agg(name, ' ' ORDER BY name) FROM weir.statements") =~ s/_[0-9a-f]{8}\b//gr;
}

sub send_as_app
{
	my ($times, $sql) = @_;

	$node->repeat($times, $sql, 'SET ROLE app; SET weir.enabled = off');
	return;
}

$node->sql(
	'CREATE ROLE owner; CREATE ROLE app; CREATE SCHEMA lure AUTHORIZATION app;
	 GRANT USAGE ON SCHEMA lure TO PUBLIC; GRANT CREATE ON SCHEMA public TO owner;
	 SET ROLE app;
	 CREATE FUNCTION lure.same(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1;
	 CREATE DOMAIN lure.number AS int;
	 SET ROLE owner;'
	  . join('', map { "CREATE TABLE $_ AS SELECT i AS id, i AS n FROM generate_series(1, 3000) i;" } @tables)
	  . join('', map { "SELECT weir.attach('$_');" } grep { $_ ne 'plain' } @tables)
	  . q{CREATE TABLE big USING weir AS SELECT i AS id, repeat(md5(i::text), 40) FROM generate_series(1, 3000) i;
	      RESET ROLE; GRANT SELECT ON ALL TABLES IN SCHEMA public TO app; SET ROLE owner;
	      SELECT weir.accelerate('mine', 'SELECT n FROM by_hand WHERE id = 1');
	      SELECT weir.accelerate('regretted', 'SELECT n FROM undone WHERE id = $1');
	      SELECT pg_stat_force_next_flush()});
$node->sql('ANALYZE');
$node->sync;
$node->forget_workload;

send_as_app(200, "SELECT n FROM $_ WHERE id = 1") for qw(hot warm busy plain by_hand undone);
send_as_app(200, 'SELECT repeat FROM big WHERE id = 1');
send_as_app(200, 'SELECT lure.same(n) FROM baited WHERE id = 1');
send_as_app(200, 'SELECT n::lure.number FROM baited WHERE id = 1');
send_as_app(90, 'SELECT n FROM rare WHERE id = 1');
$node->sql('UPDATE busy SET n = n + 1; SELECT pg_stat_force_next_flush()');
$node->sync;
is(declared(), 'mine regretted', 'nothing is declared by default');

# The open transaction keeps anything from being declared until it has seen the setting.
my $session = $node->session;

$session->query_safe('BEGIN; LOCK weir.declaration IN SHARE UPDATE EXCLUSIVE MODE');
$node->sql("ALTER SYSTEM SET weir.auto_accelerate = '1s'; SELECT pg_reload_conf()");
$node->wait_until("SELECT current_setting('weir.auto_accelerate') = '1s'");
$session->query_safe("SELECT weir.decelerate('regretted'); COMMIT");
$session->quit;
settle();
$node->sync;
is(declared(), 'auto_hot auto_warm mine', 'only hot statements on stable, attached tables that fit are declared');
is($node->sql("SELECT DISTINCT owner FROM weir.statements"), 'owner', "as the tables' owner");
is($node->from_memory('SET ROLE app; SELECT n FROM hot WHERE id = 7'), 7, 'and are served');
ok($node->log_contains(qr/weir declared statement "auto_hot/), 'the log says so');

$node->sql("SET ROLE owner; SELECT weir.decelerate(name) FROM weir.statements WHERE name ~ '^auto_hot'");
$node->restart;
$node->forget_workload;
send_as_app(200, 'SELECT h.n FROM public.hot h WHERE h.id = 2');
settle();
is(declared(), 'auto_warm mine', 'what was undone stays so, however it is spelt, across a restart');

$node->sql('DELETE FROM weir.declaration WHERE declined');
$node->wait_until("SELECT count(*) = 1 FROM weir.statements WHERE name ~ '^auto_hot'");
ok(!$node->log_contains(qr/could not apply/), 'until its record is deleted');

done_testing();
