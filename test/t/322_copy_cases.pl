# What COPY into a stream parses itself, what it hands over, and what it refuses as stock does.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use CopyTest;
use WeirTest;

my $node = WeirTest->launch('main', 'log_statement = none');
$node->sql(
	q{
	CREATE ROLE visitor;
	CREATE DOMAIN required AS int NOT NULL;
	CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql
		AS $$BEGIN RAISE NOTICE 'fired'; RETURN NEW; END$$;
	CREATE FUNCTION rows_so_far() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM t); END';
	CREATE TABLE toasted (body text);
	INSERT INTO toasted SELECT string_agg(md5(i::text), '') FROM generate_series(1, 1000) i;
	CREATE FUNCTION toasted_body() RETURNS text STABLE LANGUAGE sql AS 'TABLE toasted';
	CREATE FUNCTION expanded_array() RETURNS int[] STABLE LANGUAGE plpgsql
		AS 'DECLARE a int[]; BEGIN a[1] := 7; RETURN a; END';});

my %numbers = (table => 'a int, b int', data => "1\t1\n2\t2\n3\t3\n");

# Checks that the two outcomes agree and are the one meant.  Returns the parser counts.
sub same_as_heap
{
	my ($name, $expected, %given) = @_;
	my ($case) = compare_loads($node, { %numbers, %given });

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($case->{stream}, $case->{heap}, "$name: as on heap");
	like($case->{stream}, $expected, "$name: the outcome meant");
	return $case->{counts};
}

sub is_handed_over
{
	my ($reason, %given) = @_;
	my ($case) = compare_loads($node, { %numbers, %given });

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	like($case->{stream}, qr/55000: COPY into stream "t" cannot take the fast path: .*\Q$reason/, "$reason: named");
	same_as_heap($reason, qr/^copied/, %given, before => ($given{before} // '') . 'SET LOCAL weir.require = off;');
	return;
}

my $every_type = 'a int2, b int4, c int8, d bool, e float4, f float8, g text, h varchar(9), i uuid, j date,'
  . ' k timestamp(3), l timestamptz, m timestamptz, n timestamptz';
my @values = (
	qw(-1 2 3 true 1.5 -0.001), "\xc3\xa9", qw(x a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11 2024-02-29),
	'2024-02-29 01:02:03.456', '2024-02-29T01:02:03.123456789Z', '2024-02-29 01:02:03+05:30', '2024-02-29 01:02:03');

# The first line fills the buffer, and so is stock's.
for (
	[ 'text', 'text', "\t", "\n", 'a\tb\\\\', '\N' ],
	[ 'CSV', 'csv', ',', "\n", '"a,""b"""', '' ],
	[ 'CSV with CRLF', "csv, delimiter ';', escape '\\'", ';', "\r\n", '"a\"b"', '' ])
{
	my ($name, $options, $delimiter, $line_end, @more) = @$_;
	my $line = join($delimiter, @values, '-0.00120', '12.5', @more) . $line_end;

	for my $source (qw(file client program))
	{
		my $counts = same_as_heap(
			"$name from a $source", qr/^copied 20\n/,
			table => "$every_type, o numeric, p numeric(8,2), escaped text, absent int",
			options => "format $options",
			source => $source,
			data => $line x 20);
		is_deeply($counts, [ 19, 1, 0 ], "$name from a $source: every value is plain");
	}
}

my $binary = PostgreSQL::Test::Utils::tempdir() . '/binary';
$node->sql("CREATE TABLE source ($every_type);"
	  . 'INSERT INTO source SELECT ' . join(', ', map { "'$_'" } @values) . ' FROM generate_series(1, 20);'
	  . "COPY source TO '$binary' (format binary)");
is_deeply(
	same_as_heap('binary', qr/^copied 20\n/, table => $every_type, options => 'format binary', data => slurp_file($binary)),
	[ 20, 0, 0 ],
	'binary: every value is plain');
is_deeply(
	same_as_heap('odd rows', qr/^copied 4\n/, table => 'a int, b text', data => "1\ta\n+2\tb\n3\t\\x41\n4\td\n"),
	[ 2, 2, 1 ],
	'an odd value goes to its input function, and an odd line to the stock parser');

is_deeply(
	same_as_heap(
		'defaults', qr/^copied 3\n/,
		table => 'id serial, a int NOT NULL CHECK (a > 0), long text DEFAULT toasted_body(), b int,'
		  . ' list int[] DEFAULT expanded_array(), absent int',
		columns => 'b, a'),
	[ 2, 1, 0 ],
	'defaults and constraints stay on the fast path');
my ($random) = compare_loads($node,
	{ %numbers, columns => 'a, b', table => 'a int, b int, c uuid DEFAULT gen_random_uuid(), d timestamptz DEFAULT clock_timestamp()' });
is_deeply($random->{counts}, [ 2, 1, 0 ], 'so do volatile defaults that read no table');

same_as_heap(
	'uniform binary rows, in blocks that a long default fills', qr/^copied 500\n/,
	table => 'a int8, long text DEFAULT toasted_body()',
	columns => 'a',
	options => 'format binary',
	data => join '', "PGCOPY\n\xff\r\n\0", "\0" x 8, map { pack 'n N q>', 1, 8, $_ } 1 .. 500);
same_as_heap('several blocks of long values', qr/^copied 300\n/,
	table => 'a text', data => join '', map { "$_ " x 10_000 . "\n" } 1 .. 300);
same_as_heap('one value larger than a block', qr/^copied 3\n/, table => 'a text', data => "a\n" . 'b' x 5e6 . "\nc\n");
same_as_heap('several blocks of 600 columns', qr/^copied 4000\n/,
	table => join(', ', map { "c$_ int" } 1 .. 600), columns => 'c600', data => join '', map { "$_\n" } 1 .. 4000);

same_as_heap('NOT NULL before a later bad value', qr/23502.*line 2: "2\t\\N"/s,
	table => 'a int, b int NOT NULL', data => "1\t1\n2\t\\N\nx\t3\n");
same_as_heap('CHECK before a later malformed line', qr/23514.*line 2: "2\t2"/s,
	table => 'a int, b int CHECK (b < 2)', data => "1\t1\n2\t2\n3\n");
same_as_heap('a null in a domain', qr/23502.*line 2, column b: null input/s,
	table => 'a int, b required', data => "1\t1\n2\t\\N\n");
same_as_heap('a failing default', qr/2200H.*line 3: "3\t3"/s,
	table => 'a int, b int, c int GENERATED ALWAYS AS IDENTITY (MAXVALUE 2)', columns => 'a, b');
same_as_heap('a bad byte after a CR', qr/22021.*line 2\b/s, options => 'format csv', data => "1,1\r2,2\r\xff,3\r4,4\r");
same_as_heap('lines within quotes', qr/22P02.*line 5, column b/s,
	table => 'a text, b int', options => 'format csv', data => qq{a,1\n"b\nc",2\nd,3\ne,x\n});
same_as_heap('the end marker', qr/^copied 2\n/, data => "1\t1\n2\t2\n\\.\nrubbish\n");
same_as_heap('an unknown column', qr/42703/, columns => 'z');
same_as_heap('a bad option value', qr/22023/, options => 'format parquet');
same_as_heap('a read-only transaction', qr/25006/, before => 'SET TRANSACTION READ ONLY;');

my %as_visitor = (source => 'client', before => 'GRANT INSERT (a) ON t TO visitor; SET LOCAL ROLE visitor;');
same_as_heap('no privilege on a column', qr/42501: permission denied for table/, %as_visitor);
same_as_heap('no privilege, and an option to hand over', qr/42501/, %as_visitor, options => 'freeze');
is_deeply(same_as_heap('privilege on the columns read', qr/^copied 2\n/, %as_visitor, columns => 'a', data => "1\n2\n"),
	[ 1, 1, 0 ], 'privilege on the columns read: the fast path');
same_as_heap("no privilege to read a $_", qr/42501.*pg_(read|execute)_server/s, %as_visitor, columns => 'a', source => $_)
  for qw(file program);
same_as_heap('a failing row shows only the columns given', qr/Failing row contains \(a\) = \(2\)/,
	%as_visitor, table => 'a int CHECK (a < 2), b int DEFAULT 42', columns => 'a', data => "1\n2\n");
same_as_heap('row security that applies', qr/0A000: COPY FROM not supported with row-level/,
	%as_visitor, columns => 'a', before => "ALTER TABLE t ENABLE ROW LEVEL SECURITY; $as_visitor{before}");

is_handed_over('WHERE', where => 'a > 1');
is_handed_over('"freeze"', options => 'freeze');
is_handed_over('"quote" has a line break', options => "format csv, delimiter E'\\t', quote E'\\r'");
is_handed_over('triggers', before => 'CREATE TRIGGER shout BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION shout();');
is_handed_over('row security', before => 'ALTER TABLE t ENABLE ROW LEVEL SECURITY;');
is_handed_over('"c" is generated', table => 'a int, b int, c int GENERATED ALWAYS AS (a + b) STORED');
is_handed_over('default of column "c"', table => 'a int, b int, c int DEFAULT rows_so_far()', columns => 'a, b');
is_handed_over('constraint "few"', table => 'a int, b int, CONSTRAINT few CHECK (rows_so_far() < 9)');
is_handed_over('no columns', table => '', data => "\n\n");
is_handed_over('partition',
	before => 'CREATE TABLE whole (a int, b int) PARTITION BY LIST (a); ALTER TABLE whole ATTACH PARTITION t DEFAULT;');
is_handed_over('"on_error"', options => 'on_error ignore', data => "1\t1\nx\t2\n")
  if $node->sql('SHOW server_version_num') >= 170000;
is_deeply(same_as_heap('weir.enabled off', qr/^copied 3\n/, before => 'SET LOCAL weir.enabled = off;'),
	[], 'weir.enabled off: stock COPY');

my $timed = "CREATE TABLE t (at timestamptz) USING weir_stream WITH (weir.event_time = 'at');";
for ([ '\N', 'null' ], [ 'infinity', 'infinite' ], [ '9000-01-01', 'far ahead' ])
{
	my ($time, $kind) = @$_;

	like(
		$node->error_of(
			"BEGIN; SET weir.require = on; $timed\n"
			  . "COPY t FROM STDIN;\n2020-01-01\n$time\n\\.\n"),
		qr/ERROR: .*event time.*CONTEXT:  COPY t, line 2: "\Q$time"/s,
		"event time that is $kind is refused with its line");
}

append_to_file("$binary.times", join '', "PGCOPY\n\xff\r\n\0", "\0" x 8, map { pack 'n N q>', 1, 8, $_ } 0, 0, 0, 1 << 60, 0);
like(
	$node->error_of("BEGIN; SET weir.require = on; $timed COPY t FROM '$binary.times' (format binary)"),
	qr/ERROR: .*event time.*CONTEXT:  COPY t, line 4$/s,
	'so is one amid uniform binary rows');

# Where Z is not UTC, the server's own reading holds.
same_as_heap('Z with other abbreviations', qr/^copied 2\n/,
	table => 'a timestamptz', before => "SET LOCAL timezone_abbreviations = 'India'; SET LOCAL TimeZone = 'Z5';",
	data => "2024-01-01 00:00:00Z\n" x 2);

$node->sql('CREATE TABLE t (a int, b int) USING weir_stream');
my $copy = "COPY t FROM STDIN;\n$numbers{data}\\.\n";
for ([ 'weir, pg_stat_statements', qr/^$/ ], [ 'pg_stat_statements, weir', qr/loaded before weir/ ])
{
	my ($libraries, $with_require) = @$_;

	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	$node->restart;
	$node->sql('CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()');
	is($node->sql("$copy SELECT rows FROM pg_stat_statements WHERE query LIKE 'COPY%'"), 3, "$libraries: both see the COPY");
	like($node->error_of("SET weir.require = on; $copy"), $with_require, "$libraries: who runs it");
}

$node->stop;
done_testing();
