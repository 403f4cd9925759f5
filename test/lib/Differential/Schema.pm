# Random tables, their rows, and changes to them.
#
# A table has a name, a number of rows, columns, and "sql": all that has been done to it.  Rows
# are computed from their id, so a table of any size takes a few lines to reproduce.
package Differential::Schema;

use strict;
use warnings;
use Exporter 'import';
use List::Util qw(max min pairs);

use Differential::Kinds;
use Differential::Random;

our @EXPORT = qw(random_change random_tables restoration);

sub scattered
{
	my ($modulus) = @_;
	return sprintf 'scatter(id, %d, %d)', between(1, 999), $modulus;
}

# Sets the column's "filler", which makes its value from id, and a guess at its distinct values.
sub fill_column
{
	my ($column, $series, $distinct, $awkward_percent) = @_;
	my $kind = kind($column->{kind});
	my $type = $column->{type};
	my @awkward = map { quoted($_) } some(6, @{ $kind->{values} }), @{ $kind->{extremes}{$type} // [] };
	my $number = scattered($distinct);
	my $filler = $series =~ s/\bN\b/$number/gr;

	push @awkward, ('NULL') x pick(0, 1, 1, 4);
	$filler = sprintf 'CASE WHEN %s < %d THEN (ARRAY[%s]::%s[])[%s + 1] ELSE (%s)::%s END',
	  scattered(100), $awkward_percent, join(', ', @awkward),
	  $column->{kind} eq 'array' ? 'text' : $type, scattered(scalar @awkward), $filler,
	  $column->{kind} eq 'array' ? 'int4[]::text' : $type
	  if $awkward_percent > 0;
	$filler = sprintf 'CASE WHEN id %% 97 = 2 THEN %s ELSE %s END', pick(@{ $kind->{long} }), $filler
	  if $kind->{long} && chance(0.5);
	$column->{filler} = "($filler)::$type";
	$column->{distinct} =
	  min($kind->{few} // $distinct, $distinct, 5 / max($awkward_percent / 100, 0.01)**2);
	return $column;
}

sub random_column
{
	my ($name, $kind, $distinct, $awkward_percent) = @_;
	my ($definition, $series) = @{ pick(pairs @{ kind($kind)->{types} }) };
	my $column = { name => $name, kind => $kind, definition => $definition };

	$column->{type} = $definition =~ s/ COLLATE.*//r;
	return fill_column($column, $series, $distinct, $awkward_percent);
}

# The ends of validity intervals, some of them open
sub interval_columns
{
	my ($rows) = @_;
	my ($kind, $type, $origin) = @{ pick([ 'int', 'int4', '0' ], [ 'date', 'date', q{date '2024-01-01'} ]) };
	my %common = (kind => $kind, type => $type, definition => $type, distinct => $rows);
	my $start = "$origin + " . scattered($rows + 1) . '::int';

	return (
		{ %common, name => 'lo', filler => $start },
		{ %common, name => 'hi', filler => "$start + nullif(" . scattered(20) . ', 7)::int - 1' });
}

sub random_columns
{
	my ($rows, @kinds) = @_;
	my $id_type = pick(qw(int2 int4 int4 int8));
	my @columns = (
		{ name => 'id', kind => 'int', type => $id_type, definition => $id_type, filler => 'id',
			distinct => $rows },
		random_column('ref', 'int', max(3, int($rows / pick(1, 4, 15, 50))), pick(0, 0, 5)),
		random_column('grp', 'int', between(2, 6), pick(0, 10)));

	for my $kind (some(between(2, 4), @kinds))
	{
		push @columns,
		  random_column("${kind}_" . @columns, $kind, max(3, pick(4, 30, $rows)), pick(0, 5, 30, 100));
	}
	push @columns, interval_columns($rows) if chance(0.4);
	return @columns;
}

sub insert_sql
{
	my ($table, $ids) = @_;
	my @columns = @{ $table->{columns} };

	return sprintf "INSERT INTO %s (%s) SELECT\n  %s\n  FROM %s id;",
	  $table->{name}, join(', ', map { $_->{name} } @columns),
	  join(",\n  ", map { $_->{filler} } @columns), $ids;
}

# Partitions made before and after a column is dropped number their columns differently.
sub create_sql
{
	my ($table) = @_;
	my $name = $table->{name};
	my @definitions = map { "$_->{name} $_->{definition}" } @{ $table->{columns} };
	my $drop = chance(0.4) ? "ALTER TABLE $name DROP COLUMN gone;" : '';
	my $half = int($table->{rows} / 2) + 1;
	my ($key, $first, $second) = @{
		pick(
			[ 'RANGE (id)', "FOR VALUES FROM (MINVALUE) TO ($half)", 'DEFAULT' ],
			[ 'LIST (grp)', 'FOR VALUES IN (0, 1, NULL)', 'DEFAULT' ],
			[ 'HASH (id)', map { "FOR VALUES WITH (MODULUS 2, REMAINDER $_)" } 0, 1 ])
	};

	splice @definitions, rand @definitions, 0, 'gone text' if $drop;
	my $create = "CREATE TABLE $name (" . join(', ', @definitions) . ')';

	return ($create . pick('', ' USING weir') . ';', $drop || ()) if chance(0.75);
	return (
		"$create PARTITION BY $key;", "CREATE TABLE ${name}_a PARTITION OF $name $first;",
		$drop || (), "CREATE TABLE ${name}_b PARTITION OF $name $second;");
}

sub random_table
{
	my ($name, $rows, @kinds) = @_;
	my $table = { name => $name, rows => $rows, last_id => $rows || 1 };

	$table->{columns} = [ random_columns($rows, @kinds) ];
	my @sql = (create_sql($table), insert_sql($table, "generate_series(1, $rows)"));

	# Rows older than a column do not hold its default.
	if (chance(0.25))
	{
		push @sql, "ALTER TABLE $name ADD COLUMN late int4 DEFAULT 7;",
		  "UPDATE $name SET late = nullif(id % 4, 0) WHERE id % 3 = 0;";
		push @{ $table->{columns} },
		  { name => 'late', kind => 'int', type => 'int4', filler => 'id % 4', distinct => 2 };
	}
	push @sql, map { "CREATE INDEX ON $name ($_);" } grep { chance(0.6) } qw(id ref);
	push @sql, "ANALYZE $name;" if chance(0.85);
	$table->{sql} = \@sql;
	return $table;
}

# The sizes lie on both sides of those at which plans change.  Text, ranges and addresses come up
# more than other kinds, since they have layouts of their own.
sub random_tables
{
	my @kinds = ('text', pick(qw(range inet)), some(4, kind_names()));
	my @sizes = (between(3, 8), pick(0, 1, 20, 30), between(40, 130), between(260, 600), between(900, 2500));

	return map { random_table("t$_", $sizes[$_], @kinds) } 0 .. $#sizes;
}

# Null, another row's value, an awkward one, or one that the column has probably never held
sub new_value
{
	my ($column) = @_;
	my $filler = $column->{filler};

	return weighted(
		2 => 'NULL',
		2 => $filler =~ s/\bid\b/(id + 1)/gr,
		2 => quoted(pick(@{ $column->{samples} // [] })),
		1 => quoted(pick($column->{type} eq 'cidr' ? () : @{ kind($column->{kind})->{values} })),
		2 => $filler =~ s/(scatter\(id, \d+, \d+)\)/$1 + 40)/gr);
}

# Returns SQL that changes some rows, mostly those with these ids, and keeps ids unique.
sub random_change
{
	my ($table, @ids) = @_;
	my ($id, @others) = @{ $table->{columns} };
	my $name = $table->{name};
	my $one = pick(@ids);
	my $few = 'id IN (' . join(', ', some(between(1, 3), @ids)) . ')';
	my $rows = weighted(3 => $few, 1 => sprintf 'id %% %d = %d', pick(5, 40, 1000), between(1, 4));
	my $first = $table->{last_id} + 1;
	my $action = weighted(4 => 'update', 2 => 'delete', 2 => 'duplicate', 2 => 'insert', 1 => 'renumber');

	if ($action eq 'update')
	{
		return sprintf 'UPDATE %s SET %s WHERE %s;', $name,
		  join(', ', map { "$_->{name} = " . new_value($_) } some(between(1, 3), @others)), $rows;
	}
	return "DELETE FROM $name WHERE " . weighted(4 => $few, 1 => "id % 40 = $one % 40") . ';'
	  if $action eq 'delete';

	my $last = $table->{last_id} += between(1, 3);
	my $names = join ', ', map { $_->{name} } @others;

	return "UPDATE $name SET id = $last WHERE id = $one;" if $action eq 'renumber';
	return "INSERT INTO $name (id, $names) SELECT n, $names FROM $name, generate_series($first, $last) n"
	  . " WHERE id = $one;"
	  if $action eq 'duplicate';
	return insert_sql($table, "generate_series($first, $last)");
}

# Returns SQL that makes the rows with these ids as they first were.
sub restoration
{
	my ($table, @ids) = @_;
	my $list = join ', ', @ids;

	return "DELETE FROM $table->{name} WHERE id IN ($list);", insert_sql($table, "unnest(ARRAY[$list])");
}

1;
