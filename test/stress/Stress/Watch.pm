# Accelerates some statements, and checks them against stock after each change.
#
#   my $watch = Stress::Watch->new($node, by_id => [ 'SELECT v FROM t WHERE id = $1', 1, 2 ]);
#   $watch->patched('UPDATE t SET v = 0 WHERE id = 1', 'by_id');
#
# The values after a statement stand for its $1 in turn.  The names after a change are those of
# statements whose answers it must alter.
package Stress::Watch;

use strict;
use warnings FATAL => 'all';

use Test::More;

sub new
{
	my ($class, $node, %statements) = @_;
	my $self = bless { node => $node, statements => \%statements }, $class;

	$node->sql(join ';', map { "SELECT weir.accelerate('$_', \$sql\$$statements{$_}[0]\$sql\$)" }
		  sort keys %statements);
	$self->served('SELECT');
	return $self;
}

sub _calls
{
	my ($self, $side) = @_;
	my $script = '';

	for my $name (sort keys %{ $self->{statements} })
	{
		my ($sql, @values) = @{ $self->{statements}{$name} };

		$script .= "\\echo \@$side $name\n" . ($sql =~ s/\$1/$_/gr) . ";\n" for @values;
	}
	return $script;
}

# Answers by side and name, once memory has caught up.  Dies on a fallback.
sub _answers
{
	my ($self) = @_;
	my %answers;
	my $output = $self->{node}->sql(
		join '',
		"SELECT weir.sync('$PostgreSQL::Test::Utils::timeout_default s') \\gset\n",
		"\\pset null NULL\nSET weir.require = on; SET weir.enable_scan = off;\n",
		(map { "SET weir.placement = $_;\n" . $self->_calls($_) } qw(fused worker)),
		"SET weir.require = off; SET weir.enabled = off;\n",
		$self->_calls('stock'));

	for my $call (grep { length } split /^\@/m, $output)
	{
		my ($heading, @rows) = split /\n/, $call;
		my ($side, $name) = split ' ', $heading;

		$answers{$side}{$name} .= join("\n", sort @rows) . "\n--\n";
	}
	return \%answers;
}

sub _label
{
	my ($sql) = @_;

	return substr $sql =~ s/\s+/ /gr, 0, 100;
}

# Tests that memory has stock's answers, in both placements.
sub agrees
{
	my ($self, $label, @altered) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $answers = $self->_answers;
	my $stock = $answers->{stock};

	is_deeply($answers, { map { $_ => $stock } qw(fused worker stock) }, "served after: $label");
	is(join(' ', grep { $stock->{$_} eq $self->{previous}{$_} } @altered), '', 'with new answers')
	  if @altered;
	$self->{previous} = $stock;
	return;
}

sub served
{
	my ($self, $change, @altered) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$self->{node}->sql($change);
	$self->agrees(_label($change), @altered);
	return;
}

# How often each statement was built and each table loaded
sub rebuilds
{
	my ($self) = @_;

	return $self->{node}->sql(
		q{SELECT string_agg(name || '=' || builds, ' ' ORDER BY name)
			FROM (SELECT name, builds FROM weir.statements
				  UNION ALL SELECT 'table_' || relation, loads FROM weir.tables) counts});
}

# As "served", and nothing may be built or loaded again.
sub patched
{
	my ($self, $change, @altered) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $before = $self->rebuilds;

	$self->served($change, @altered);
	is($self->rebuilds, $before, 'and no rebuild');
	return;
}

# As "patched", and only the statements named in $costly may read over $limit rows to follow the
# change.  The server must log at debug1.
sub cheap
{
	my ($self, $limit, $costly, $change, @altered) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $offset = -s $self->{node}->logfile;
	my %read;

	$self->patched($change, @altered);
	my $log = PostgreSQL::Test::Utils::slurp_file($self->{node}->logfile, $offset);
	$read{$2} += $1 while $log =~ /weir read (\d+) rows to keep statement "(\w+)"/g;
	is(join(' ', grep { !defined $read{$_} } @altered), '', 'the loader says what it read');
	is(join(' ', grep { $read{$_} > $limit } sort keys %read), join(' ', sort @$costly),
		'and that is little');
	return;
}

1;
