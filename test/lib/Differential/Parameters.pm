# A statement's parameters, the values that they take, and their spelling as literals.
#
# While a statement is being made, a parameter is written $n, or $n! where it is only compared or
# is a limit, so that a literal there needs no type.
package Differential::Parameters;

use strict;
use warnings;

use Differential::Kinds;
use Differential::Random;

my %integer_limits = (int2 => 2**15, int4 => 2**31);

sub new
{
	my ($class) = @_;
	return bless { list => [] }, $class;
}

# A parameter has a "type", and "draw", which is given a row number and returns a value.
sub add
{
	my ($self, %parameter) = @_;
	return '$' . push @{ $self->{list} }, \%parameter;
}

# One that is there already and has this kind, if any
sub reuse
{
	my ($self, $kind) = @_;
	my $list = $self->{list};

	return pick(map { '$' . ($_ + 1) } grep { ($list->[$_]{kind} // '') eq $kind } 0 .. $#$list);
}

sub fits
{
	my ($value, $type) = @_;
	return !defined $value || !$integer_limits{$type} || abs($value) < $integer_limits{$type};
}

# Mostly what the column holds in that row, so that conditions on several columns find it.
sub draw_like
{
	my ($like, $type, $row) = @_;
	my $kind = kind($like->{kind});
	my @samples = @{ $like->{samples} // [] };
	my $sample = @samples ? $samples[ (chance(0.85) ? $row : rand @samples) % @samples ] : undef;

	return $sample if defined $sample && fits($sample, $type) && chance(0.85);
	return pick(@{ $kind->{values} }, @{ $kind->{extremes}{$type} // [] }) if chance(0.9);
	return undef;    ## no critic (ProhibitExplicitReturnUndef)
}

sub array_text
{
	my @values = @_;
	return '{' . join(',', map { defined ? '"' . s/(["\\])/\\$1/gr . '"' : 'NULL' } @values) . '}';
}

# Drops the parameters that the SQL does not use, and returns it with the rest renumbered.
sub settle
{
	my ($self, $sql) = @_;
	my (%numbers, @used);

	$sql =~ s{\$(\d+)}{'$' . ($numbers{$1} //= push @used, $self->{list}[ $1 - 1 ])}ge;
	$self->{list} = \@used;
	$self->{sql} = $sql;
	return $sql =~ s/(\$\d+)!/$1/gr;
}

sub types
{
	my ($self) = @_;
	return map { $_->{type} } @{ $self->{list} };
}

sub typed_literal
{
	my ($value, $type) = @_;
	return quoted(ref $value ? array_text(@$value) : $value) . "::$type";
}

sub bare_literal
{
	my ($value, $type) = @_;

	return $value // 'NULL' if $type =~ /^int\d$/;
	return $type =~ /^(text|varchar)$/ ? quoted($value) : typed_literal($value, $type);
}

# Draws values.  Returns them as EXECUTE's "arguments", the statement with them as "literal",
# and the number of the sample "row" that most came from.
sub random_call
{
	my ($self) = @_;
	my $row = between(0, 999);
	my @types = $self->types;
	my @values = map { scalar $_->{draw}->($row) } @{ $self->{list} };
	my @typed = map { typed_literal($values[$_], $types[$_]) } 0 .. $#values;
	my $plainly = chance(0.6);
	my $spell = sub {
		my ($list, $i, $compared) = @_;
		my $value = $values[$i];

		return 'IN (' . join(', ', map { bare_literal($_, $types[$i] =~ s/\[\]//r) } @$value) . ')'
		  if $list && $plainly && $value && @$value;
		return "= ANY ($typed[$i])" if $list;
		return $compared && $plainly ? bare_literal($value, $types[$i]) : $typed[$i];
	};

	return {
		row => $row,
		arguments => @typed ? '(' . join(', ', @typed) . ')' : '',
		literal => $self->{sql} =~ s/= ANY \(\$(\d+)!\)|\$(\d+)(!?)/$spell->(defined $1, ($1 \/\/ $2) - 1, $3)/ger
	};
}

# The statement as a LATERAL subquery over the arguments of these calls, repeated
sub batch_call
{
	my ($self, $repeats, @calls) = @_;
	my $rows = join ', ', map { $_->{arguments} } @calls, $calls[0];
	my $subquery = $self->{sql} =~ s/\$(\d+)!?/calls.column$1/gr;

	$rows = "SELECT v.* FROM generate_series(1, $repeats), (VALUES $rows) v OFFSET 0";
	return { literal => "SELECT s.* FROM ($rows) calls, LATERAL ($subquery) s", is_batch => 1 };
}

1;
