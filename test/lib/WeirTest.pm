
# A PostgreSQL::Test::Cluster that preloads weir, with helpers for the TAP tests.
#
#   my $node = WeirTest->launch('main', 'weir.memory = 16MB');
#   $node->accelerate(by_id => 'SELECT v FROM t WHERE id = $1');
#   is($node->from_memory('SELECT v FROM t WHERE id = 1'), 'one');
#
# Helpers that take a database take it last; the default is "postgres".
package WeirTest;

use strict;
use warnings FATAL => 'all';
use parent 'PostgreSQL::Test::Cluster';

use Carp qw(croak);
use PostgreSQL::Test::Utils ();
use Time::HiRes ();

# Starts a new cluster with the settings given, and creates the extension.
sub launch
{
	my ($class, $name, @settings) = @_;
	my $node = $class->new($name);

	$node->init(allows_streaming => 1);
	$node->append_conf(
		'postgresql.conf',
		join("\n",
			"shared_preload_libraries = 'weir'",
			'weir.memory = 64MB',
			'shared_buffers = 16MB',
			'max_connections = 30',
			'max_prepared_transactions = 10',
			@settings));
	$node->start;
	$node->sql('CREATE EXTENSION weir');
	return $node;
}

# Starts a streaming standby of this cluster, with more settings.
sub launch_standby
{
	my ($node, $name, @settings) = @_;
	my $standby = ref($node)->new($name);

	$node->backup($name);
	$standby->init_from_backup($node, $name, has_streaming => 1);
	$standby->append_conf('postgresql.conf', join("\n", @settings));
	$standby->start;
	return $standby;
}

sub sql
{
	my ($node, $sql, $database) = @_;

	return $node->safe_psql($database // 'postgres', $sql);
}

# What psql prints on stderr for SQL that may fail
sub error_of
{
	my ($node, $sql, $database) = @_;

	return ($node->psql($database // 'postgres', $sql))[2];
}

# A session that stays open, and survives errors
sub session
{
	my ($node, $database) = @_;

	return $node->background_psql($database // 'postgres', on_error_stop => 0);
}

# Polls until a query returns true.
sub wait_until
{
	my ($node, $sql, $database) = @_;

	$node->poll_query_until($database // 'postgres', $sql)
	  or croak "timed out waiting for: $sql";
	return;
}

sub sync
{
	my ($node, $database) = @_;

	$node->sql("SELECT weir.sync('$PostgreSQL::Test::Utils::timeout_default s')", $database);
	return;
}

# Declares a statement without waiting for it.
sub declare
{
	my ($node, $name, $sql, $database) = @_;

	$node->sql("SELECT weir.accelerate('$name', \$sql\$$sql\$sql\$)", $database);
	return;
}

sub accelerate
{
	my ($node, $name, $sql, $database) = @_;

	$node->declare($name, $sql, $database);
	$node->sync($database);
	return;
}

sub wait_for_state
{
	my ($node, $name, $state, $database) = @_;

	$node->wait_until("SELECT state = '$state' FROM weir.statements WHERE name = '$name'",
		$database);
	return;
}

sub from_stock
{
	my ($node, $sql, $database) = @_;

	return $node->sql("SET weir.enabled = off; $sql", $database);
}

# Dies unless a declared statement answers.
sub from_memory
{
	my ($node, $sql, $database) = @_;

	return $node->sql("SET weir.require = on; SET weir.enable_scan = off; $sql", $database);
}

# Dies unless workers count the request.
sub from_workers
{
	my ($node, $sql, $database) = @_;
	my $before = $node->requests($database);
	my $answer = $node->from_memory("SET weir.placement = worker; $sql", $database);

	$node->requests($database) > $before or croak "no worker served: $sql";
	return $answer;
}

sub requests
{
	my ($node, $database) = @_;

	return $node->sql(
		'SELECT coalesce(sum(requests), 0) FROM weir.workers WHERE database = current_database()',
		$database);
}

sub used_bytes
{
	my ($node) = @_;

	return $node->sql('SELECT used_bytes FROM weir.arena');
}

# True once the arena's use is back at an earlier figure
sub arena_returns_to
{
	my ($node, $bytes) = @_;

	return $node->poll_query_until('postgres', 'SELECT used_bytes FROM weir.arena', $bytes);
}

# The pids of the running workers with a role: launcher, loader, server or sealer
sub pids
{
	my ($node, $role) = @_;

	return split /\n/, $node->sql("SELECT pid FROM weir.workers WHERE role = '$role' AND pid > 0");
}

# Returns once they have exited.
sub terminate
{
	my ($node, @pids) = @_;

	$node->sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $_") for @pids;
	$node->wait_until("SELECT count(*) = 0 FROM pg_stat_activity WHERE pid = $_") for @pids;
	return;
}

# Stops a worker, with SIGSTOP, at a moment when it sleeps and so holds no lock.
sub freeze
{
	my ($node, $pid) = @_;

	for (1 .. 100 * $PostgreSQL::Test::Utils::timeout_default)
	{
		kill 'STOP', $pid;
		my $sleeps = $node->sql("SELECT wait_event_type FROM pg_stat_get_activity($pid)") eq 'Extension';

		return if $sleeps;
		kill 'CONT', $pid;
		Time::HiRes::usleep(10_000);
	}
	croak "process $pid never slept";
}

sub is_running
{
	my ($pid) = @_;

	open my $stat, '<', "/proc/$pid/stat" or return 0;
	my $line = <$stat> // '';

	close $stat;
	return $line =~ /\) [^Z]/;
}

# Starts the server after kill9, once its processes are gone.  Where nothing reaps orphans, the
# dead postmaster would seem to hold its lock files for ever.
sub start_after
{
	my ($node, @processes) = @_;

	for (1 .. 100 * $PostgreSQL::Test::Utils::timeout_default)
	{
		last if !grep { is_running($_) } @processes;
		Time::HiRes::usleep(10_000);
	}
	unlink $node->data_dir . '/postmaster.pid', $node->host . '/.s.PGSQL.' . $node->port . '.lock';
	$node->start;
	return;
}

# The number of a table's rows and a hash of them, whatever their order
sub digest
{
	my ($node, $rows, $database) = @_;

	return $node->sql("SELECT count(*), sum(hashtextextended(whole::text, 0)) FROM $rows whole",
		$database);
}

# Sends SQL to a session without waiting for its result.
sub send_to
{
	my ($node, $session, $sql) = @_;

	$session->query_until(qr/sent\n/, "\\echo sent\n$sql;\n");
	return;
}

# What the SQL last sent to a session printed, on stdout and then on stderr
sub result_of
{
	my ($node, $session) = @_;

	$session->{stdin} .= "\\echo finished\n\\warn finished\n";
	$session->{run}->pump
	  until $session->{stdout} =~ /finished\n/ && $session->{stderr} =~ /finished\n/;

	my $output = $session->{stdout} . $session->{stderr};
	$session->{stdout} = $session->{stderr} = '';
	return $output =~ s/finished\n//gr =~ s/\n\z//r;
}

1;
