# One seed's schema and statements.
package Differential::Round;

use strict;
use warnings;
use List::Util qw(uniq);
use Test::More ();

use Differential::Kinds;
use Differential::Parameters;
use Differential::Query;
use Differential::Random;
use Differential::Schema;

my $calls_per_statement = 3;
my $share_with_writes = $ENV{WEIR_WRITES} // 0.28;
my $share_made_constant = 0.15;
my $has_icu;

sub server_has_icu
{
	my ($node) = @_;
	my $found = $node->safe_psql('postgres', q{SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'});

	Test::More::diag("skipped: ICU's collations, which this PostgreSQL lacks") if !$found;
	return $found;
}

sub take_samples
{
	my ($node, $table) = @_;
	my @columns = @{ $table->{columns} };
	my $names = join ', ', map { $_->{name} } @columns;
	my $rows = $node->safe_psql('postgres',
		"\\pset null (null)\nSELECT $names FROM $table->{name} ORDER BY hashint8(id) LIMIT 24");

	for my $row (split /\n/, $rows)
	{
		my @values = map { $_ eq '(null)' ? undef : $_ } split /\|/, $row, -1;
		push @{ $columns[$_]{samples} }, $values[$_] for 0 .. $#columns;
	}
	return;
}

sub random_view
{
	my ($name, $tables) = @_;
	my $query = random_query($tables);

	return { %$query, name => $name, sql => ["CREATE VIEW $name AS $query->{sql};"] };
}

# Replaces the schema "public" with the seed's.
sub new
{
	my ($class, $node, $seed) = @_;

	$has_icu //= server_has_icu($node);
	srand $seed;
	my @tables = random_tables();
	$node->safe_psql(
		'postgres', join "\n",
		'DROP SCHEMA public CASCADE; CREATE SCHEMA public;',
		(map { $_->[1] } definitions($has_icu)),
		map { @{ $_->{sql} } } @tables);
	take_samples($node, $_) for @tables;

	my @views = grep { $node->psql('postgres', $_->{sql}[0], stderr => \my $ignored) == 0 }
	  map { random_view("v$_", \@tables) } 1 .. 2;
	return bless { seed => $seed, tables => \@tables, relations => [ @tables, @views ] }, $class;
}

# The relations that the SQL reads, through views too, in the order of their making
sub relations_in
{
	my ($self, $sql) = @_;
	my @found;

	for my $relation (reverse @{ $self->{relations} })
	{
		next if $sql !~ /\b$relation->{name}\b/;
		unshift @found, $relation;
		$sql .= " @{ $relation->{sql} }";
	}
	return @found;
}

# Two transactions, each a list of statements, aimed at the rows that the calls ask for.  The second
# mostly puts those rows back, so that later statements still find them.
sub random_writes
{
	my ($calls, @tables) = @_;
	my @transactions = ([], []);

	for my $table (some(between(1, 3), @tables))
	{
		my $samples = $table->{columns}[0]{samples} // [1];
		my @ids = uniq map { $samples->[ $_->{row} % @$samples ] } grep { !$_->{is_batch} } @$calls;
		my @first = map { random_change($table, @ids) } 1 .. between(1, 3);
		my @second = (
			(map { random_change($table, @ids) } 1 .. between(1, 2)),
			chance(0.7) ? restoration($table, @ids) : ());

		push @{ $transactions[0] }, @first;
		push @{ $transactions[1] }, @second;
		push @{ $table->{sql} }, @first, @second;
	}
	return @transactions;
}

# What came of earlier statements has no effect on a later one.
sub statement
{
	my ($self, $number) = @_;

	srand $self->{seed} * 1000 + $number;
	my $parameters = Differential::Parameters->new;
	my $query = random_query($self->{relations}, $parameters);
	my $text = $parameters->settle($query->{sql});
	my @types = $parameters->types;
	my @relations = $self->relations_in($text);
	my @tables = grep { defined $_->{last_id} } @relations;
	my $statement = {
		%$query,
		text => $text,
		types => \@types,
		calls => [ map { $parameters->random_call } 1 .. (@types ? $calls_per_statement : 1) ],
		schema => [ map { @{ $_->{sql} } } @relations ]
	};

	# Only a cheap statement can be called often enough to fill several batches.
	my $repeats = $text =~ /.SELECT|JOIN|\bv\d/ ? 1 : 1 + int(2000 / (7 + $query->{rows}));
	push @{ $statement->{calls} }, $parameters->batch_call($repeats, @{ $statement->{calls} })
	  if @types && !%{ $query->{hazard} } && chance(0.3);
	$statement->{writes} = [ random_writes($statement->{calls}, @tables) ]
	  if @tables && !$query->{hazard}{witness} && chance($share_with_writes);

	# With a call's values written in, all of it is computed in advance, and must follow the writes.
	if ($statement->{writes} && @types && !%{ $query->{hazard} } && chance($share_made_constant))
	{
		my $call = { %{ $statement->{calls}[0] }, arguments => '' };

		@$statement{qw(text types calls)} = ($call->{literal}, [], [$call]);
	}
	return $statement;
}

# A psql script for an empty database
sub reproduction
{
	my ($statement, $outcome) = @_;
	my $script = join "\n", @{ $statement->{schema} }, @{ $outcome->{script} };

	return join "\n", 'CREATE EXTENSION weir;',
	  (map { $_->[1] } grep { $script =~ /\b$_->[0]\b/ } definitions($has_icu)), $script;
}

1;
