# Column types for generated COPY files, and ways to spell their values.
#
# A type has "plain" and "binary", which make a valid value at random, and "odd" and "odd_binary",
# which make one that is unusual or wrong.  Text is in UTF-8 bytes.
package CopyTest::Types;

use strict;
use warnings;
use Exporter 'import';

use Differential::Random;

our @EXPORT = qw(column_types type_definitions);

sub type_definitions
{
	return q{
		CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
		CREATE FUNCTION noisy(text) RETURNS bool IMMUTABLE LANGUAGE plpgsql
			AS $$BEGIN IF $1 = 'NULL' THEN RAISE NOTICE 'saw it'; END IF; RETURN true; END$$;
		CREATE DOMAIN watched AS text CHECK (noisy(VALUE));};
}

sub digits
{
	my ($most) = @_;
	my @alphabet = chance(0.7) ? (0 .. 9) : (0, 0, 0, 5, 9);

	return join '', map { pick(@alphabet) } 1 .. between(1, $most);
}

sub decimal
{
	my ($before, $after) = @_;
	return pick('', '-') . digits($before) . ($after && chance(0.8) ? '.' . digits($after) : '');
}

sub words
{
	my ($most) = @_;
	my @pieces = (qw(a bid NULL 7 . " ' \\ \N \. ; |), ',', ' ', "\t", "\xc3\xa9", 'longer than sixteen bytes');

	return join '', map { chance(0.01) ? pick("\n", "\r", "\r\n") : pick(@pieces) } 1 .. between(0, $most);
}

# Often a day on which some zone's clocks changed
sub date
{
	return pick(qw(2021-03-14 2021-11-07 2021-04-04 2021-10-03 2011-12-30 1883-11-18 2000-02-29 0001-01-01 9999-12-31))
	  if chance(0.4);
	return sprintf '%04d-%02d-%02d', pick(between(1, 9999), between(1960, 2040)), between(1, 12), between(1, 28);
}

sub timestamp
{
	return date() if chance(0.05);
	return sprintf '%s%s%02d:%02d:%02d%s%s', date(), pick(' ', 'T'), between(0, pick(3, 23)), between(0, 59),
	  between(0, 59), pick('', '.' . digits(3), '.' . digits(9)),
	  pick('', '', qw(Z +00 -00 -08 +15 +05:30 -0330 -00:45));
}

sub odd_time
{
	return pick(
		qw(01/02/2021 13/02/2021 2021/02/03 21-02-03 20210203 2021-02-29 1900-02-29 0000-01-01 2021-13-01
		  2021-00-10 2021-2-3 12021-01-01 infinity -infinity epoch 2021-01-01T 2021-01-01Z),
		'Feb 3 2021', '03.02.2021 10:00', '2021-01-01 BC', '',
		map { "2021-03-14 $_" } qw(24:00:00 24:00:01 23:59:60 10:60:00 10:00 1:02:03 01:59:59.9999996
		  10:00:00.0000005 10:00:00.0000015 10:00:00. 10:00:00.1234567891 10:00:00+16 10:00:00+01:60
		  10:00:00+1 10:00:00+01:02:03 10:00:00z 10:00:00EST 10:00:00+));
}

sub odd_number
{
	return pick(
		qw(+1 - -0 -0.0 007 1. .5 1.5 1e3 1e400 0x1F 1_000 NaN Infinity 32767 32768 -32768 -32769 2147483648
		  -2147483648 9223372036854775807 9223372036854775808 -9223372036854775808 18446744073709551617
		  9007199254740993 16777217 999999.995 1000000 1.2.3),
		' 1', '1 ', '1,5', '', decimal(45, 45));
}

sub bytes
{
	my ($count) = @_;
	return pack 'C*', map { between(0, 255) } 1 .. $count;
}

sub number_type
{
	my ($name, $before, $after, $binary) = @_;
	return { name => $name, plain => sub { decimal($before, $after) }, odd => \&odd_number, binary => $binary };
}

sub text_type
{
	my ($name, $plain) = @_;
	my $odd = sub { pick('abcde', 'abcdef', 'abcde   ', "\xc3\xa9" x 5, "\xe2\x82\xac", "a\0", "\xc3", 'x' x 70_000) };

	return { name => $name, plain => $plain, binary => $plain, odd => $odd, odd_binary => $odd };
}

sub time_type
{
	my ($name) = @_;
	my @edges = (-211_813_488_000_000_000, 9_223_371_331_200_000_000);

	return {
		name => $name,
		plain => \&timestamp,
		odd => \&odd_time,
		binary => sub { pack 'q>', between(-1e9, 1e9) * pick(1, 1000, 1_000_000) },
		odd_binary => sub { pick(pack('q>', pick(@edges) - between(0, 1)), "\x7f" . "\xff" x 7, "\x80" . "\0" x 7) },
	};
}

sub column_types
{
	my $numeric = sub { pack 'n*', 2, 0, pick(0, 0x4000), 4, between(1, 99), between(1, 9999) };

	return (
		number_type('int2', 4, 0, sub { bytes(2) }),
		number_type('int4', 9, 0, sub { bytes(4) }),
		number_type('int8', 18, 0, sub { bytes(8) }),
		number_type('float4', 5, 6, sub { bytes(4) }),
		number_type('float8', 10, 10, sub { bytes(8) }),
		number_type('numeric', 22, 22, $numeric),
		number_type('numeric(8,2)', 5, 3, $numeric),
		number_type('numeric(6,0)', 6, 0, $numeric),
		number_type('numeric(5,-2)', 6, 1, $numeric),
		text_type('text', sub { words(5) }),
		text_type('watched', sub { words(3) }),
		text_type('varchar(5)', sub { pick('', qw(a abc abcde NULL), "\xc3\xa9" x 3) }),
		text_type('char(5)', sub { pick('', qw(a abcde)) }),
		(map { time_type($_) } qw(timestamp timestamptz timestamptz timestamp(0) timestamptz(3))),
		{
			name => 'date',
			plain => \&date,
			odd => \&odd_time,
			binary => sub { pack 'l>', between(-1e6, 1e6) },
			odd_binary => sub { pack 'l>', pick(-2_451_545, -2_451_546, 2_145_031_948, 2_145_031_949, 2**31 - 1) },
		},
		{
			name => 'bool',
			plain => sub { pick(qw(t f true false True False TRUE FALSE 1 0)) },
			odd => sub { pick(qw(yes off T tr 2 o), ' t', '') },
			binary => sub { chr pick(0, 1, 2, 255) },
		},
		{
			name => 'uuid',
			plain => sub { join '-', map { chance(0.5) ? uc : $_ } unpack 'H8 H4 H4 H4 H12', bytes(16) },
			odd => sub { pick('0' x 32, map { "0000000$_-0000-0000-0000-000000000000" } qw(g G / : @ `), '00') },
			binary => sub { bytes(16) },
		},
		{
			name => 'positive',
			plain => sub { between(1, 999) },
			odd => \&odd_number,
			binary => sub { pack 'l>', between(1, 999) },
			refuses_null => 1,
		},
		{
			name => 'jsonb',
			plain => sub { '{"a": "b\\\\", "n": ' . between(0, 99) . '}' },
			odd => sub { pick('{', '', '"\u0000"') },
			binary => sub { "\1[" . between(0, 99) . ']' },
		},
		{ name => 'bytea', plain => sub { '\x' . unpack 'H*', bytes(3) }, odd => sub { words(2) }, binary => sub { bytes(3) } });
}

1;
