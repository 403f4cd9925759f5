# SIGKILL at random moments, under writers: every result still equals its SELECT, and no result
# stream repeats a row.  WEIR_KILLS is the number of kills.  The queries are split over workers in
# half of the rounds, and are migrated from plan to plan throughout.
use strict;
use warnings FATAL => 'all';

use Continuous::Workload;
use Differential::Random;
use Test::More;
use WeirTest;

my $kills = $ENV{WEIR_KILLS} // 4;
my $kills_per_workload = 8;
my @victims = qw(runner postmaster sealer writer);
my $node = WeirTest->launch('main', 'restart_after_crash = on', 'log_statement = none', 'weir.debug_merge_entries = 20');
my ($workload, $rows, $rejects, $merges);

srand($ENV{WEIR_SEED} // 1);

sub kill_and_recover
{
	my ($victim, @writers) = @_;
	my $offset = -s $node->logfile;

	if ($victim eq 'postmaster')
	{
		my @processes = split /\n/, $node->sql('SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()');

		$node->kill9;

		# A process that is busy, or waits for a dead one's lock, does not notice.
		kill 'KILL', @processes;
		$_->{run}->finish for @writers;
		$node->start_after(@processes);
	}
	else
	{
		kill('KILL', $victim eq 'writer' ? $writers[0]{pid} : $node->pids($victim)) or die "no $victim to kill";
		$_->{run}->finish for @writers;
	}
	$node->wait_for_log(qr/ready to accept connections/, $offset);
}

for my $round (0 .. $kills - 1)
{
	my $victim = $victims[ $round % @victims ];

	# Where input expires at once, the query's own state is the only copy.
	if ($round % $kills_per_workload == 0)
	{
		my $expires = $round / $kills_per_workload % 2 == 0;

		$workload = Continuous::Workload->new($node, 'postgres', $expires ? q{weir.retention = '1 ms'} : ());
		$workload->create_queries;
		$workload->sql('CALL write(10)');
		$node->sync;
	}
	$node->sql('ALTER SYSTEM SET weir.min_split_rows = ' . pick(0, 1000) . '; SELECT pg_reload_conf()');
	my @writers = map { $workload->start_writer($_) } 3, 20;

	push @writers, $workload->start_migrator;
	$workload->await_transactions($writers[-1], 2);
	$workload->await_transactions($writers[0], between(5, 150));
	$merges += $workload->unfinished_merges;
	kill_and_recover($victim, @writers);
	is($workload->faults, '', "kill $round, of the $victim: the results are right");
	next if ($round + 1) % $kills_per_workload != 0 && $round < $kills - 1;
	$rows += $workload->sql('SELECT 2 * count(*) FROM twin.click');
	$rejects += $workload->sql('SELECT count(*) FROM weir.rejects');
}

cmp_ok($rejects, '>', 0, 'some rows were rejected');
cmp_ok($merges, '>', 0, 'merges were under way');
diag "$kills kills, $rows rows, $rejects rejects, $merges merges under way";

done_testing();
