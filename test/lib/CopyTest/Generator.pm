# Makes a table and a file for it at random, as a case for CopyTest::compare_loads.
package CopyTest::Generator;

use strict;
use warnings;
use Encode qw(from_to);
use Exporter 'import';

use CopyTest::Types;
use Differential::Random;

our @EXPORT = qw(random_case);

my @types = column_types();

# The size of the server's buffer
my $buffer_bytes = 65_536;

# Binary rows of only these have a path of their own.
my @fixed_types = grep { $_->{name} =~ /^(int.|float.|bool|date|timestamp(tz)?)$/ } @types;

sub random_columns
{
	my @choices = chance(0.25) ? @fixed_types : @types;

	return map {
		my $type = pick(@choices);
		my $is_required = chance(0.2);

		+{
			%$type,
			column => "c$_",
			definition => "c$_ $type->{name}" . ($is_required ? ' NOT NULL' : ''),
			null_rate => $is_required || $type->{refuses_null} ? 0 : pick(0, 0.2)
		}
	} 1 .. between(1, 6);
}

# Columns that the file lacks, and constraints
sub random_extras
{
	return some(
		pick(0, 0, 1, 3),
		'serial_number bigserial',
		'identity_number int GENERATED ALWAYS AS IDENTITY',
		"label text NOT NULL DEFAULT 'none'",
		'absent numeric',
		'CHECK (length(c1::text) <> ' . between(1, 60) . ')');
}

# Most have few odd values or none, so that the load gets far.
sub random_rows
{
	my ($columns, $is_binary) = @_;
	my $count = weighted(1, 0, 30, between(1, 40), 3, between(500, 3000), 0.3, 9000);
	my @rows = map {
		[ map { chance($_->{null_rate}) ? undef : $_->{ $is_binary ? 'binary' : 'plain' }->() } @$columns ]
	} 1 .. $count;

	for (1 .. ($count ? pick(0, 0, 1, 1, 3) : 0))
	{
		my $i = between(0, $#$columns);
		my $odd = $columns->[$i]{ $is_binary ? 'odd_binary' : 'odd' };
		my $row = pick(@rows);

		$row->[$i] = chance(0.1) ? undef : $odd && chance(0.9) ? $odd->() : pick('', 'x', ($row->[$i] // '') . '0');
	}
	return @rows;
}

sub binary_file
{
	my @rows = @_;

	return join '', "PGCOPY\n\xff\r\n\0", pack('N N/a', 0, pick('', '', 'extension')),
	  (map { (pack('n', scalar @$_), map { defined ? pack('N/a', $_) : "\xff" x 4 } @$_) } @rows),
	  pick("\xff\xff", "\xff\xff", '');
}

sub text_field
{
	my ($value, $dialect) = @_;
	my %letters = ("\n" => 'n', "\r" => 'r', "\t" => 't');

	$value =~ s{([\\\n\r\Q$dialect->{delimiter}\E])}{'\\' . ($letters{$1} // $1)}ge;
	$value =~ s{^(\w)}{sprintf pick('\\%03o', '\\x%02x'), ord $1}e if chance(0.01) || $value eq $dialect->{null};
	return $value;
}

sub csv_field
{
	my ($value, $dialect) = @_;
	my ($quote, $escape) = @$dialect{qw(quote escape)};

	return $value
	  if !$dialect->{quotes_all} && $value ne $dialect->{null} && $value !~ /[\r\n\Q$quote$dialect->{delimiter}\E]/;
	return $quote . $value =~ s/([\Q$quote$escape\E])/$escape$1/gr . $quote;
}

sub random_dialect
{
	my ($format) = @_;
	my $quote = pick('"', '"', '"', "'");

	return {
		format => $format,
		delimiter => pick($format eq 'csv' ? ',' : "\t", pick(',', ';', "\t", '|', ' ')),
		null => pick($format eq 'csv' ? '' : '\N', pick('', 'NULL', '\N', '0')),
		quote => $quote,
		escape => pick($quote, $quote, '\\'),
		quotes_all => chance(0.2),
		line_end => pick("\n", "\n", "\r\n", "\r\n", "\r"),
		header => pick(qw(false false true match)),
		encoding => weighted(6, 'UTF8', 1, 'LATIN1', 1, 'WIN1252', 1, 'GBK'),
	};
}

sub dialect_options
{
	my ($dialect, $names) = @_;
	my $is_csv = $dialect->{format} eq 'csv';

	return (
		(map { "$_ '" . $dialect->{$_} =~ s/'/''/gr . "'" } qw(delimiter null header encoding), $is_csv ? qw(quote escape) : ()),
		map { "$_ (" . pick(@$names) . ')' } grep { $is_csv && chance(0.15) } qw(force_null force_not_null));
}

sub text_file
{
	my ($dialect, $names, @rows) = @_;
	my $spell = $dialect->{format} eq 'csv' ? \&csv_field : \&text_field;
	my $data = join $dialect->{line_end}, map {
		join $dialect->{delimiter}, map { defined ? $spell->($_, $dialect) : $dialect->{null} } @$_
	} ($dialect->{header} eq 'false' ? () : $names), @rows;

	$data .= $dialect->{line_end} if length $data && chance(0.8);
	from_to($data, 'UTF-8', $dialect->{encoding} =~ s/WIN/cp/r) if $dialect->{encoding} ne 'UTF8';
	return $data;
}

# Anywhere, at the edge of the buffer, or at the start of a line
sub damage
{
	my ($data) = @_;
	my $at = between(0, length $data);

	$at = $buffer_bytes + between(-3, 3) if length $data > $buffer_bytes + 3 && chance(0.5);
	$at = pos $data if chance(0.3) && do { pos $data = $at; $data =~ /\r\n?|\n/g };
	return substr $data, 0, $at if chance(0.1);
	substr $data, $at, pick(0, 0, 1),
	  pick('', qw(" ' \\ \. ;), ',', "\t", "\n", "\r", "\r\n", "\\.\n", "\\.\r\n", "\0", "\xff", "\xc3", chr between(0, 255));
	return $data;
}

sub random_settings
{
	my ($format) = @_;

	return join '', map { "SET LOCAL $_;" } 'DateStyle = ' . pick(qw(ISO SQL German)) . ', ' . pick(qw(MDY DMY YMD)),
	  "TimeZone = '" . pick(qw(UTC America/New_York Australia/Lord_Howe Pacific/Apia Asia/Kolkata +03:30)) . "'",
	  "client_encoding = " . ($format eq 'binary' && chance(0.2) ? 'LATIN1' : 'UTF8');
}

sub random_case
{
	my $format = pick(qw(csv csv text binary));
	my @columns = random_columns();
	my @definitions = ((map { $_->{definition} } @columns), random_extras());
	my @listed = chance(0.3) ? some(scalar @columns, @columns) : @columns;
	my @names = map { $_->{column} } @listed;
	my @rows = random_rows(\@listed, $format eq 'binary');
	my $dialect = random_dialect($format);
	my $data = $format eq 'binary' ? binary_file(@rows) : text_file($dialect, \@names, @rows);
	my $drops = chance(0.2);

	$data = damage($data) for 1 .. pick(0, 0, 0, 1, 1, 2);
	return {
		table => join(', ', $drops ? 'dropped text' : (), @definitions),
		before => random_settings($format) . ($drops ? 'ALTER TABLE t DROP dropped;' : ''),
		columns => join(', ', @names),
		options => join(', ', "format $format", $format eq 'binary' ? () : dialect_options($dialect, \@names)),
		source => weighted(5, 'file', 4, 'client', 0.3, 'program'),
		data => $data,
	};
}

1;
