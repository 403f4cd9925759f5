# The kinds of value that the test knows.  The types of one kind can be compared and united.
#
#   types      column types, each with an expression that makes a value from the integer N
#   parameter  a type that holds every value of the kind
#   values     awkward values; "extremes" are those of one type, and "long" ones get TOASTed
#   derive     pairs of a kind and an expression over @ that cannot fail; {kind} is another operand
#   tests      conditions on @, besides comparisons
#
# Where equal values can look different (1.0 and 1.00), a plan is free to keep either.  Such a kind
# has "canonical" and "fold", which make them look the same in SQL and in Perl.
package Differential::Kinds;

use strict;
use warnings;
use Encode qw(decode_utf8 encode_utf8);
use Exporter 'import';

our @EXPORT = qw(kind kind_names quoted definitions);

my @words = ('', 'a', 'A', 'ab', 'aB', 'abc', 'b', 'a b', 'a%', 'a_c', "o'k", 'é', 'k1', 'K1', 'k10');
my @long_words = (
	q{repeat('ab', 1500)},
	q{(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 90) i)});
my @text_tests = ('@ LIKE {pattern}', '@ LIKE {pattern}', '@ NOT LIKE {pattern}',
	'@ ILIKE {pattern}', 'starts_with(@, {prefix})', '@ ^@ {prefix}', q{@ LIKE {prefix} || '%'});
my @float_zero = (canonical => q{(@ + '0'::float4)}, fold => sub { $_[0] =~ s/^-0$/0/r });

my %kinds = (
	int => {
		types => [ int2 => 'N', int4 => 'N', int8 => 'N', int8 => 'N * 1000000007 - 5000000035',
			quantity => 'N' ],
		parameter => 'int8',
		values => [ -1, 0, 0, 1, 2, 3, 5, 7 ],
		extremes => {
			int2 => [ -32768, 32767 ],
			int4 => [ -2147483648, 2147483647, 32768, 65537 ],
			int8 => [ '-9223372036854775808', '9223372036854775807', 4294967297, 2147483648 ]
		},
		derive => [
			int => '(@ % 5)', int => '(@ / 3)', int => '(@ & 7)', int => '(@ % 100 + {int} % 100)',
			int => '(@ % 100 * ({int} % 100))', int => '(-(@ % 1000))', int => '(@)::int8',
			int => 'CASE WHEN @ <> 0 THEN 100 / @ END', int => '(100 / nullif(@, 0))',
			numeric => '(@)::numeric', float => '(@ % 64)::float8', text => '(@)::text',
			bool => '(@ > {int})', array => 'ARRAY[(@ % 3)::int4, 1]'
		]
	},
	numeric => {
		types => [ numeric => 'N / 4.0', 'numeric(12,2)' => 'N / 4.0' ],
		parameter => 'numeric',
		values => [qw(0 0.0 1 1.0 1.00 -1.5 2.25 NaN)],
		extremes => { numeric => [qw(Infinity -Infinity 1e40 1e-20)] },
		canonical => 'trim_scale(@)',
		fold => sub { $_[0] =~ s/(\.\d*?)0+$/$1/r =~ s/\.$//r },
		derive => [
			numeric => '(@ + {numeric})', numeric => '(@ * 1.5)', numeric => 'round(@, 1)',
			numeric => 'abs(@)', text => '(@)::text'
		]
	},

	# Sums of these are exact, and so the same in any order.
	float => {
		types => [ float8 => 'N / 4.0' ],
		parameter => 'float8',
		values => [qw(0 -0 1 2 4 -1.5 0.25 NaN Infinity -Infinity)],
		@float_zero,
		derive => [
			float => '(@ + {float})', float => '(-(@))', float => 'abs(@)', float => 'floor(@)',
			text => '(@)::text'
		]
	},
	real => {
		types => [ float4 => 'N / 10.0', float8 => 'N / 3.0' ],
		parameter => 'float8',
		values => [qw(0 -0 0.1 1 -1 16777217 NaN Infinity -Infinity)],
		extremes => { float4 => [qw(3.4e38 1e-45)], float8 => [qw(1.7e308 -1.7e308 5e-324)] },
		@float_zero,
		derive => [ real => 'abs(@)', real => '(@)::float8', text => '(@)::text' ]
	},
	text => {
		types => [ text => q{'k' || N}, varchar => q{'k' || N}, text => 'md5((N)::text)' ],
		parameter => 'text',
		values => \@words,
		long => \@long_words,
		derive => [
			text => 'lower(@)', text => 'lower(@)', text => 'upper(@)', text => 'left(@, 2)',
			text => '(@ || {text})', text => 'concat(@, {int})', text => 'md5(@)',
			text => 'shout(@)', int => 'length(@)', english => '(@ COLLATE english)',
			caseless => '(@ COLLATE caseless)'
		],
		tests => \@text_tests
	},
	english => {
		types => [ 'text COLLATE english' => q{substr('kK', (N % 2)::int + 1, 1) || N} ],
		parameter => 'text',
		values => \@words,
		long => \@long_words,
		derive => [ english => 'upper(@)', text => '(@ COLLATE "C")', int => 'length(@)' ],
		tests => \@text_tests
	},
	caseless => {
		types => [ 'text COLLATE caseless' => q{substr('kK', (N % 2)::int + 1, 1) || N / 2} ],
		parameter => 'text',
		values => [ '', qw(Oslo OSLO oslo a A b é É e k1 K1) ],
		canonical => 'lower(@ COLLATE caseless)',
		fold => sub { encode_utf8(lc decode_utf8($_[0])) },
		derive => [ caseless => 'left(@, 2)', text => '(@ COLLATE "C")' ]
	},
	padded => {
		types => [ 'char(6)' => q{'k' || N} ],
		parameter => 'bpchar',
		values => [ '', 'a', 'a ', 'A', ' a', 'k1' ],
		canonical => 'rtrim(@)::bpchar',
		fold => sub { $_[0] =~ s/ +$//r },
		derive => [ text => '(@)::text', int => 'length(@)' ]
	},
	bool => {
		types => [ bool => 'N % 3 = 0' ],
		parameter => 'bool',
		values => [qw(t f)],
		few => 2,
		derive => [ bool => '(NOT @)', bool => '(@ AND {bool})', bool => '(@ OR {bool})',
			int => '(@)::int4' ],
		tests => [ '@', 'NOT @', '@ IS NOT TRUE', '@ IS UNKNOWN' ]
	},
	enum => {
		types => [ mood => q{(enum_range(NULL::mood))[N % 3 + 1]} ],
		parameter => 'mood',
		values => [qw(sad calm glad)],
		few => 3,
		derive => [ text => '(@)::text' ]
	},
	date => {
		types => [ date => q{date '2024-01-01' + (N)::int} ],
		parameter => 'date',
		values => [ qw(2024-01-01 2024-01-02 1999-12-31 2000-01-01 infinity -infinity), '0044-03-15 BC' ],
		derive => [ date => '(@ + 1)', timestamp => '(@)::timestamp', instant => '(@)::timestamptz',
			text => '(@)::text' ],
		tests => [ '@ = {timestamp}', '@ < {instant}', '@ >= {timestamp}', '@ < current_date' ]
	},
	timestamp => {
		types => [ timestamp => q{timestamp '2024-01-01' + N * interval '5 hours'} ],
		parameter => 'timestamp',
		values => [ '2024-01-01', '2024-01-01 23:30', '1999-12-31 23:59:59.999999', 'infinity', '-infinity' ],
		derive => [ date => '(@)::date', timestamp => q{date_trunc('month', @)},
			timestamp => '(@ + {interval})', instant => q{(@ AT TIME ZONE 'Asia/Tokyo')} ],
		tests => [ '@ = {date}', '@ > {date}', '@ <= {instant}' ]
	},
	instant => {
		types => [ timestamptz => q{timestamptz '2024-01-01 00:00+00' + N * interval '5 hours'} ],
		parameter => 'timestamptz',
		values => [ '2024-01-01 00:00+00', '2024-01-01 23:30+00', '1970-01-01 00:00+00', 'infinity', '-infinity' ],
		derive => [ date => '(@)::date', instant => q{date_trunc('day', @)},
			instant => '(@ - {interval})', text => q{to_char(@, 'YYYY-MM-DD HH24')} ],
		tests => [ '@ >= {date}', '@ = {timestamp}', '@ < now()' ]
	},
	interval => {
		types => [ interval => q{N * interval '7 seconds'} ],
		parameter => 'interval',
		values => [ '0', '1 day', '24 hours', '-1 hour', '1 year' ],
		canonical => 'justify_hours(@)',
		fold => sub { $_[0] =~ s/^24:00:00$/1 day/r },
		derive => [ numeric => 'extract(epoch FROM @)' ]
	},
	uuid => {
		types => [ uuid => 'md5((N)::text)' ],
		parameter => 'uuid',
		values => [ '0' x 32, 'f' x 32, '0' x 31 . '1', '8' . '0' x 31 ],
		derive => [ text => '(@)::text' ]
	},
	bytea => {
		types => [ bytea => 'int8send(N)' ],
		parameter => 'bytea',
		values => [ '\x', '\x00', '\x0000', '\x61', '\xff' ],
		long => [q{decode(repeat('00ff', 3000), 'hex')}],
		derive => [ int => 'length(@)', text => '(@)::text', text => q{encode(@, 'hex')} ]
	},
	inet => {
		types => [ inet => q{inet '10.0.0.0' + N * 5},
			cidr => q{network(set_masklen(inet '10.0.0.0' + N * 16, (22 + N % 11)::int))} ],
		parameter => 'inet',
		values => [qw(0.0.0.0/0 10.0.0.0/8 10.0.0.0/24 10.0.0.0/28 10.0.0.5 255.255.255.255 ::/0 ::1)],
		extremes => { inet => [qw(10.0.0.5/8 10.0.1.7/24)] },
		derive => [ inet => 'network(@)', int => 'masklen(@)', text => 'host(@)' ],
		tests => [ map { "\@ $_ {inet}" } qw(>> >>= >>= << <<= &&) ]
	},
	range => {
		types => [ int4range => 'int4range((N)::int, (N + N * N % 23)::int)' ],
		parameter => 'int4range',
		values => [ 'empty', '(,)', '[0,5)', '[3,4)', '[5,)', '(,2)', '[1,300)' ],
		derive => [ int => 'lower(@)', bool => 'isempty(@)', range => '(@ * {range})' ],
		tests => [ '@ @> {element}', '{element} <@ @', '@ @> {range}', '@ && {range}', '@ <@ {range}' ]
	},
	jsonb => {
		types => [ jsonb => q{jsonb_build_object('a', N % 9, 'b', 'k' || N)} ],
		parameter => 'jsonb',
		values => [ 'null', '{}', '[]', '1', '"a"', '{"a": 1}', '{"a": null, "b": "k1"}' ],
		long => [q{(SELECT jsonb_object_agg(i, md5(i::text)) FROM generate_series(1, 80) i)}],
		derive => [ text => q{(@ ->> 'b')}, jsonb => q{(@ -> 'a')}, text => 'jsonb_typeof(@)' ],
		tests => [ '@ @> {jsonb}', q{@ ? 'a'} ]
	},
	array => {
		types => [ 'int4[]' => 'ARRAY[N % 5, N]' ],
		parameter => 'int4[]',
		values => [ '{}', '{1}', '{1,1}', '{1,2,3}', '{NULL}', '{2,NULL}', '[0:1]={1,2}' ],
		derive => [ int => '(@)[1]', int => 'cardinality(@)' ],
		tests => [ '@ @> {array}', '@ && {array}', '{element} = ANY (@)' ]
	});

sub kind
{
	my ($name) = @_;
	return $kinds{$name} // die "unknown kind $name";
}

sub kind_names
{
	my @names = sort keys %kinds;
	return @names;
}

sub quoted
{
	my ($value) = @_;
	return defined $value ? q{'} . $value =~ s/'/''/gr . q{'} : 'NULL';
}

# Pairs of a name and the SQL that defines it.  Without ICU, the collations order by bytes.
sub definitions
{
	my ($has_icu) = @_;
	my %icu = (english => q{locale = 'en'}, caseless => q{locale = 'und-u-ks-level2', deterministic = false});

	return (
		(
			map { [ $_ => "CREATE COLLATION $_ " . ($has_icu ? "(provider = icu, $icu{$_});" : 'FROM "C";') ] }
			  qw(english caseless)
		),
		[ mood => q{CREATE TYPE mood AS ENUM ('sad', 'glad'); ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad';} ],
		[ quantity => 'CREATE DOMAIN quantity AS int4 CHECK (VALUE <> -77);' ],
		[
			scatter => 'CREATE FUNCTION scatter(id int8, salt int8, n int8) RETURNS int8'
			  . ' RETURN abs(hashint8extended(id, salt) / 2) % n;'
		],
		[
			shout => 'CREATE FUNCTION shout(text) RETURNS text IMMUTABLE LANGUAGE plpgsql'
			  . q{ AS 'BEGIN RETURN $1 || ''!''; END';}
		]);
}

1;
