# Clients that take turns on one server connection, through PgBouncer in transaction mode, are
# answered from memory.
use strict;
use warnings;

use IO::Socket::UNIX;
use IPC::Run;
use List::Util qw(uniq);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

use ClientTest;

my $pgbouncer = find_program('pgbouncer');
need($pgbouncer, 'pgbouncer');

my $node = start_shop();
my $directory = PostgreSQL::Test::Utils::tempdir_short();
my ($host, $port) = ($node->host, $node->port);
my $user = $node->safe_psql('postgres', 'SELECT current_user');
my $pooled = "host=$directory port=$port dbname=postgres";

append_to_file(
	"$directory/pgbouncer.ini", qq{
[databases]
postgres = host=$host port=$port user=$user

[pgbouncer]
unix_socket_dir = $directory
listen_port = $port
auth_type = any
pool_mode = transaction
default_pool_size = 1
});

# Each call comes from a client of its own.  A new pool takes up the database's new placement.
sub through_pool
{
	my ($wrap) = @_;
	my $pool = IPC::Run::start([ 'timeout', $PostgreSQL::Test::Utils::timeout_default, $pgbouncer, "$directory/pgbouncer.ini" ]);
	my @answers = eval {
		wait_for_socket("$directory/.s.PGSQL.$port");
		map { $node->safe_psql('postgres', 'SELECT pg_backend_pid();' . $wrap->($_), connstr => $pooled) } customers();
	};
	my $error = $@;

	$pool->kill_kill;
	die $error if $error;
	is(scalar uniq(map { /^(\d+)/ } @answers), 1, 'one backend served every client');
	return join "\n", map { /\n(.*)/s } @answers;
}

sub wait_for_socket
{
	my ($path) = @_;

	for (1 .. 100 * $PostgreSQL::Test::Utils::timeout_default)
	{
		return if IO::Socket::UNIX->new(Peer => $path);
		usleep(10_000);
	}
	die 'PgBouncer did not start';
}

is_served($node, 'literals', sub { through_pool(\&statement_for) });
is_served(
	$node, 'prepared within a transaction',
	sub {
		through_pool(sub { "BEGIN; PREPARE s AS ${\ statement_for('$1')}; EXECUTE s($_[0]); DEALLOCATE s; COMMIT" });
	});

$node->stop;
done_testing();
