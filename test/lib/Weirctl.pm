# Runs weirctl against a WeirTest cluster.  What is started ends when its object goes.
package Weirctl;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use HTTP::Tiny;
use IPC::Run ();
use JSON::PP ();
use PostgreSQL::Test::Utils ();

sub start
{
	my ($class, $node, @arguments) = @_;
	my $self = bless { stdout => '', stderr => '' }, $class;

	$self->{run} = IPC::Run::start(
		[ 'weirctl', '--dbname', $node->connstr('postgres'), @arguments ],
		'<', \undef, '>', \$self->{stdout}, '2>', \$self->{stderr},
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	return $self;
}

# Waits for it to end by itself.
sub finish
{
	my ($self) = @_;

	$self->{succeeded} = $self->{run}->finish;
	return $self;
}

sub run
{
	my ($class, @arguments) = @_;

	return $class->start(@arguments)->finish;
}

# await('stdout' or 'stderr', PATTERN)
sub await
{
	my ($self, $output, $pattern) = @_;

	until ($self->{$output} =~ $pattern)
	{
		$self->{run}->pumpable or croak "weirctl ended without $pattern: $self->{stderr}";
		$self->{run}->pump;
	}
	return $self;
}

sub monitor
{
	my ($class, $node, @arguments) = @_;
	my $self = $class->start($node, 'monitor', @arguments)->await(stdout => qr/\n/);

	($self->{address}) = $self->{stdout} =~ /(.*)/;
	return $self;
}

sub request
{
	my ($self, $method, $address) = @_;

	return HTTP::Tiny->new(no_proxy => '127.0.0.1')->request($method, $address);
}

# The outcome of one of the page's queries
sub ask
{
	my ($self, $query, @values) = @_;
	my $search = HTTP::Tiny->new->www_form_urlencode([ map { (v => $_) } @values ]);

	return JSON::PP::decode_json($self->request(GET => "$self->{address}$query.sql?$search")->{content});
}

sub DESTROY
{
	my ($self) = @_;

	local ($?, $@, $!) = (0, '', 0);
	$self->{run}->kill_kill if $self->{run} && $self->{run}->pumpable;
	return;
}

1;
