# A relocated copy of PostgreSQL that has no weir until a test installs one in it.
package Installation;

use strict;
use warnings FATAL => 'all';

use Cwd qw(getcwd);
use File::Spec;
use IPC::Run;
use PostgreSQL::Test::Utils ();
use WeirTest;

my $source = getcwd();

# Returns what the command printed, or dies with it.
sub run_in
{
	my ($directory, @command) = @_;
	my $output;

	IPC::Run::run(\@command, '<', \undef, '>&', \$output, init => sub { chdir $directory or die "$directory: $!" })
	  or die "@command: $output";
	return $output =~ s/\n\z//r;
}

sub scratch_directory
{
	return File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
}

# Of the PostgreSQL that the copies are made from
sub configured
{
	my ($option) = @_;

	return run_in('/', $ENV{PG_CONFIG}, "--$option");
}

# Returns the directory that the tarball has at its top.
sub unpack_tarball
{
	my ($tarball) = @_;
	my $directory = scratch_directory();

	run_in($directory, qw(tar -xzf), $tarball);
	return (glob "$directory/*")[0];
}

sub new
{
	my ($class) = @_;
	my $sandbox = scratch_directory();

	run_in($source, 'tools/sandbox', 'create', $sandbox);
	return bless { root => "$sandbox/install" }, $class;
}

sub path_of
{
	my ($self, $option) = @_;

	return $self->{root} . configured($option);
}

# Without optimising, which would take three times as long
sub make_install
{
	my ($self, $tree) = @_;

	run_in($tree, 'make', '--jobs=' . run_in('/', 'nproc'), 'COPT=-O0 -g0');
	run_in($tree, 'make', 'install', "DESTDIR=$self->{root}");
	return;
}

# A cluster that preloads weir, and is not started yet.  pg_upgrade needs two clusters to agree on
# checksums, whose default depends on the version.
sub cluster_of_programs
{
	my ($bindir, $name) = @_;
	my $node = WeirTest->new($name, install_path => "$bindir/..");

	$node->init(extra => ['--data-checksums']);
	$node->append_conf('postgresql.conf', "shared_preload_libraries = 'weir'\nweir.memory = 32MB");
	return $node;
}

sub cluster
{
	my ($self, $name) = @_;

	return cluster_of_programs($self->path_of('bindir'), $name);
}

1;
