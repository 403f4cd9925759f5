# SIGKILL during a load, amid commits, loses no committed row, and acceleration returns unasked.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'restart_after_crash = on', 'log_statement = none');
my $count = 'SELECT count(*), max(id) FROM journal WHERE round = ';

$node->sql(
	q{CREATE TABLE journal (round int, id int);
	  CREATE TABLE bulk AS
		SELECT n AS id, repeat('x', 200) AS v FROM generate_series(1, 200000) n});
$node->accelerate(journal => $count . '$1');
$node->accelerate(bulk => 'SELECT count(*) FROM bulk WHERE id = $1');

# Returns the loader's pid, having stopped it inside a load.
sub stop_in_load
{
	my $watcher = $node->session;
	my $loading = q{SELECT state = 'building' FROM weir.tables WHERE relation = 'bulk'::regclass};

	for (1 .. 100)
	{
		$node->sync;
		my ($loader) = $node->pids('loader');

		$watcher->query_safe(
			q{SET client_min_messages = warning; SELECT weir.detach('bulk'); SELECT weir.sync();
			  SELECT weir.attach('bulk');
			  DO $$ BEGIN
				WHILE (SELECT state = 'pending' FROM weir.tables
						WHERE relation = 'bulk'::regclass) LOOP
				END LOOP;
			  END $$});
		kill 'STOP', $loader;
		if ($watcher->query_safe($loading) eq 't')
		{
			$watcher->quit;
			return $loader;
		}
		kill 'CONT', $loader;
	}
	die 'no load was caught';
}

# Commits one row after another, and says so after each.
sub start_writer
{
	my ($round, $output) = @_;
	my $script = "SELECT 'pid ' || pg_backend_pid();
				  SELECT format('INSERT INTO journal VALUES ($round, %s) RETURNING id', n)
					FROM generate_series(1, 100000) n \\gexec\n";
	my $writer = IPC::Run::start(
		[ 'psql', '-XAtq', '-v', 'ON_ERROR_STOP=1', '-d', $node->connstr('postgres') ],
		\$script, $output, \my $errors,
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));

	$writer->pump until $$output =~ /^100$/m;
	return $writer;
}

my $round = 0;
for my $victim (qw(backend loader server postmaster))
{
	my $output = '';

	$round++;
	$node->sync;
	$node->from_workers($count . 0);

	my $writer = start_writer($round, \$output);
	my @processes = split /\n/, $node->sql('SELECT pid FROM pg_stat_activity');
	my $offset = -s $node->logfile;
	my %pids = (backend => $output =~ /pid (\d+)/, server => ($node->pids('server'))[0]);

	$pids{loader} = stop_in_load();
	$victim eq 'postmaster' ? $node->kill9 : kill('KILL', $pids{$victim});
	kill 'CONT', $pids{loader};

	# A busy backend does not notice that the postmaster is gone.  After SIGQUIT it could leave a lock
	# held, and no one would end those that wait for it.
	kill 'TERM', $pids{backend} if $victim eq 'postmaster';
	$writer->finish;

	$node->start_after(@processes) if $victim eq 'postmaster';
	$node->wait_for_log(qr/ready to accept connections/, $offset);

	my ($acknowledged) = $output =~ /(\d+)\n\z/;
	my $stock = $node->from_stock($count . $round);
	my ($rows, $last) = split /\|/, $stock;

	ok($rows == $last && $last >= $acknowledged, "$victim: all $acknowledged commits are there");
	$node->wait_for_state($_ => 'ready') for qw(journal bulk);
	is($node->from_workers($count . $round), $stock, 'and in memory');
	is($node->from_memory('SELECT count(*) FROM bulk WHERE id = 200000'),
		1, 'as is the table that was loading');
}

done_testing();
