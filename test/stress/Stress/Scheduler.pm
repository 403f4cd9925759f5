# Runs actors side by side, each in a psql of its own, and gathers what goes wrong.
#
# An actor is a hash:
#   name       its application_name
#   plan       returns its next steps; a step is SQL, or [SQL, function given the output]
#   period     mean ticks between its steps; without one, it never rests and each step is a tick
#   tolerates  a pattern for the errors that it may meet
#   recover    called after such an error, which also ends the plan
#
# Pacing by ticks keeps the mix of reads and writes alike on fast and slow machines.  The seed fixes
# each actor's plans, but not how they interleave.
package Stress::Scheduler;

use strict;
use warnings FATAL => 'all';

use IO::Select;
use IPC::Open3 qw(open3);
use PostgreSQL::Test::Utils ();
use Time::HiRes qw(time);

# Ticks go on while all readers wait for a lock, since its holder may be resting.
my $IDLE_TICK_SECONDS = 0.002;
my $END_OF_STEP = 'end of step';

sub new
{
	my ($class, $node, $seed, @actors) = @_;
	my $self = bless { node => $node, actors => \@actors, ticks => 0, faults => [] }, $class;

	srand $seed;
	for my $actor (@actors)
	{
		my @psql = (
			$node->installed_command('psql'), '-XAtq', '-v', 'VERBOSITY=verbose', '-d',
			$node->connstr('postgres') . " application_name=$actor->{name}");

		$actor->{pid} = open3($actor->{input}, $actor->{output}, undef, @psql);
		@$actor{qw(seed due steps errors)} = (int rand 2**31, 0, [], 0);
	}
	return $self;
}

sub _send_step
{
	my ($self, $actor) = @_;

	if (!@{ $actor->{steps} })
	{
		srand $actor->{seed}++;
		$actor->{steps} = [ $actor->{plan}->() ];
	}
	my $step = shift @{ $actor->{steps} };

	@$actor{qw(sql check)} = ref $step ? @$step : ($step, undef);
	@$actor{qw(sent_at received)} = (time, '');

	# Sent as one query, a step stops at its first error.
	my $query = $actor->{sql} =~ s/;/\\;/gr;
	print { $actor->{input} } "$query;\n\\echo $END_OF_STEP\n";
	return;
}

sub _note_fault
{
	my ($self, $actor, $what) = @_;

	push @{ $self->{faults} }, "$actor->{name}: $actor->{sql}\n  $what";
	return;
}

sub _finish_step
{
	my ($self, $actor) = @_;
	my $output = $actor->{received} =~ s/\n\z//r;

	delete $actor->{sent_at};
	$actor->{due} = $self->{ticks} + rand 2 * ($actor->{period} // 0);
	$self->{ticks}++ if !$actor->{period};

	if (my ($error) = $output =~ /\b((?:ERROR|FATAL):  .*)/)
	{
		$self->_note_fault($actor, $output) if $error !~ ($actor->{tolerates} // qr/(?!)/);
		$actor->{errors}++;
		$actor->{steps} = ['ROLLBACK'];
		$actor->{recover}->() if $actor->{recover};
	}
	elsif ($actor->{check} && defined(my $complaint = $actor->{check}->($output)))
	{
		$self->_note_fault($actor, $complaint);
	}
	return;
}

sub _receive
{
	my ($self, @busy) = @_;
	my %actor_of = map { fileno $_->{output} => $_ } @busy;
	my @ready = IO::Select->new(map { $_->{output} } @busy)->can_read($IDLE_TICK_SECONDS);

	$self->{ticks}++ if !@ready;
	for my $actor (@actor_of{ map { fileno $_ } @ready })
	{
		if (!sysread $actor->{output}, $actor->{received}, 65536, length $actor->{received})
		{
			$self->_note_fault($actor, "lost its connection: $actor->{received}");
		}
		elsif ($actor->{received} =~ s/^$END_OF_STEP\n\z//m)
		{
			$self->_finish_step($actor);
		}
	}
	for my $actor (grep { $_->{sent_at} } @busy)
	{
		next if time - $actor->{sent_at} < $PostgreSQL::Test::Utils::timeout_default;
		$self->_note_fault(
			$actor,
			"hangs:\n"
			  . $self->{node}->sql(
				'SELECT pid, backend_type, wait_event, pg_blocking_pids(pid), query
				   FROM pg_stat_activity'));
	}
	return;
}

# Runs for that long, and on until the function says that enough has happened; then each actor
# finishes its plan.  Returns the faults, having stopped at the first.
sub run
{
	my ($self, $seconds, $enough) = @_;
	my $deadline = time + $seconds;

	while (!@{ $self->{faults} })
	{
		my $overtime = $enough->() ? 0 : $PostgreSQL::Test::Utils::timeout_default;
		my $ending = time > $deadline + $overtime;
		my @active = grep { !$ending || $_->{sent_at} || @{ $_->{steps} } } @{ $self->{actors} };

		last if !@active;
		$self->_send_step($_)
		  for grep { !$_->{sent_at} && ($ending || $_->{due} <= $self->{ticks}) } @active;
		$self->_receive(grep { $_->{sent_at} } @active);
	}
	for my $actor (@{ $self->{actors} })
	{
		kill 'TERM', $actor->{pid} if $actor->{sent_at};
		close $actor->{input};
		waitpid $actor->{pid}, 0;
	}
	return @{ $self->{faults} };
}

1;
