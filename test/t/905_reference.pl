# docs/reference.md lists exactly what the extensions and weirctl have, and the manual's links lead
# somewhere.  The reference is read as tables under headings; names are what stands in backquotes.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(basename dirname);
use List::Util qw(uniq);
use PostgreSQL::Test::Utils;
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $reference = slurp_file('docs/reference.md');

# Returns the text up to the next heading of the same level or above.
sub section
{
	my ($title) = @_;
	my ($level, $rest) = $reference =~ /^(#+) \Q$title\E\n(.*)/ms or die "no section $title";
	my $depth = length $level;

	return $rest =~ s/^#{1,$depth} .*//msr;
}

sub table_rows
{
	my ($text) = @_;

	return map { [ split /\s*\|\s*/ ] } $text =~ /^\| (`.*)/mg;
}

sub quoted
{
	my ($text) = @_;

	return $text =~ /`([^`]+)`/g;
}

sub first_column
{
	my ($text) = @_;

	return map { quoted($_->[0]) } table_rows($text);
}

sub catalog
{
	my ($sql) = @_;

	return split /\n/, $node->sql($sql);
}

sub agree
{
	my ($listed, $actual, $what) = @_;
	my %is_listed = map { $_ => 1 } @$listed;
	my %is_actual = map { $_ => 1 } @$actual;

	@$actual or die "found no $what";
	is(join('; ', grep { !$is_listed{$_} } @$actual), '', "$what: none is missing from the reference");
	is(join('; ', grep { !$is_actual{$_} } @$listed), '', "$what: all in the reference exist");
	return;
}

# "NAME COLUMN" for each column that is listed under a heading of names
sub listed_columns
{
	my ($text) = @_;
	my @columns;

	for my $part (split /^(?=### )/m, $text)
	{
		my ($heading) = $part =~ /^### (.*)/ or next;

		for my $name (quoted($heading))
		{
			push @columns, map { "$name $_" } first_column($part);
		}
	}
	return @columns;
}

$node->sql(
	q{CREATE EXTENSION weir_shards;
	  CREATE TABLE routine AS
	    SELECT pronamespace::regnamespace || '.' || proname AS name, proname || '_' || oid AS specific_name,
	           proargmodes
	      FROM pg_proc WHERE pronamespace::regnamespace::text ~ '^weir';
	  CREATE VIEW relation AS
	    SELECT oid::regclass::text AS name, oid
	      FROM pg_class WHERE relnamespace::regnamespace::text ~ '^weir' AND relkind NOT IN ('i', 'c');
	  CREATE TABLE argument AS
	    SELECT name, specific_name, ordinal_position AS place, parameter_name, parameter_default,
	           parameter_mode = 'OUT' AS is_column, proargmodes[ordinal_position] = 'v' AS is_variadic
	      FROM routine JOIN information_schema.parameters USING (specific_name)
	     WHERE specific_schema ~ '^weir'});

my @signatures = first_column(section('Functions'));
my @functions = uniq map { s/\(.*//r } @signatures;
my @view_columns = listed_columns(section('Views'));
my @views = uniq map { s/ .*//r } @view_columns;
my @internals;

for (split /^(?=\| In )/m, section('Internals'))
{
	my ($schema) = /^\| In `(\w+)`/ or next;

	push @internals, map { "$schema.$_" } first_column($_);
}

agree(
	[ @functions, @views, @internals ],
	[ catalog('SELECT name FROM routine UNION SELECT name FROM relation') ],
	'functions and relations');
agree(
	[ map { s/ = [^,)]+/ =/gr } @signatures ],
	[
		catalog(
			qq{SELECT format('%s(%s)', r.name, string_agg(
			            concat(parameter_name, CASE WHEN is_variadic THEN '...' END,
			                   CASE WHEN parameter_default IS NOT NULL THEN ' =' END), ', ' ORDER BY place)
			            FILTER (WHERE NOT is_column))
			     FROM routine r LEFT JOIN argument USING (specific_name)
			    WHERE r.name = ANY (string_to_array('@functions', ' ')) GROUP BY r.name, specific_name})
	],
	'arguments');

my %default_of = map { split /\|/ } catalog(
	q{SELECT name || ' ' || parameter_name, parameter_default FROM argument WHERE parameter_default IS NOT NULL});
my @comparisons;

for my $signature (@signatures)
{
	my ($function) = $signature =~ /^([^(]+)/;

	while ($signature =~ /(\w+) = ([^,)]+)/g)
	{
		my $actual = $default_of{"$function $1"} // next;

		push @comparisons, "SELECT '$function $1' WHERE $2 IS DISTINCT FROM $actual";
	}
}
is($node->sql(join ' UNION ALL ', @comparisons), '', "arguments' defaults");

agree(
	\@view_columns,
	[
		catalog(
			qq{SELECT name || ' ' || attname FROM relation JOIN pg_attribute ON attrelid = oid
			    WHERE name = ANY (string_to_array('@views', ' '))})
	],
	"views' columns");
agree(
	[ listed_columns(section('Columns of functions')) ],
	[
		catalog(
			qq{SELECT name || ' ' || parameter_name FROM argument
			    WHERE is_column AND name = ANY (string_to_array('@functions', ' '))})
	],
	"functions' columns");

# A default in backquotes is a value; any other says in words that there is none.
sub default_in
{
	my ($cell) = @_;

	return (quoted($cell))[0] // '';
}

my %unit_size = (kB => 1, MB => 1024, GB => 1024 * 1024, ms => 1, s => 1000, min => 60_000);

sub in_least_unit
{
	my ($setting) = @_;

	return $setting =~ s/ (\d+)([a-zA-Z]+)$/' ' . $1 * $unit_size{$2}/er;
}

agree(
	[ map { in_least_unit(join ' ', quoted($_->[0]), $_->[1], default_in($_->[2])) } table_rows(section('Settings')) ],
	[
		map { in_least_unit($_) } catalog(
			q{SELECT concat(name, ' ', CASE context WHEN 'user' THEN 'session' WHEN 'sighup' THEN 'reload'
			                             WHEN 'postmaster' THEN 'restart' ELSE context END, ' ', boot_val, unit)
			    FROM pg_settings WHERE name ~ '^weir\.' ORDER BY boot_val <> ''})
	],
	'settings, with their scopes and defaults');

# The hint for an unknown option names the known ones, and a view shows most of them.
$node->sql(
	'CREATE TABLE events (n int) USING weir_stream;
	 CREATE TABLE total WITH (weir.continuous) AS SELECT sum(n) FROM events');
for (
	[ 'a stream', 'events', q{weir.streams o WHERE stream = 'events'::regclass} ],
	[ 'a continuous query', 'total', 'weir.queries o' ])
{
	my ($kind, $relation, $shown_in) = @$_;
	my %listed = map { (quoted($_->[0]))[0] => default_in($_->[1]) } table_rows(section("Options of $kind"));
	my ($hint) = $node->error_of("ALTER TABLE $relation SET (weir.unknown = 1)") =~ /HINT: (.*)/;
	my @shown = grep { exists $listed{"weir.$_"} } catalog("SELECT json_object_keys(to_json(o)) FROM $shown_in");

	agree([ sort keys %listed ], [ $hint =~ /weir\.\w+/g ], "options of $kind");
	for my $option (@shown)
	{
		my $default = $listed{"weir.$option"};
		my $literal = $default eq '' ? 'NULL' : "'$default'";

		is($node->sql("SELECT $option IS NOT DISTINCT FROM $literal FROM $shown_in"),
			't', "the default of $option");
	}
}

my $weirctl = slurp_file('weirctl/src/options.c');
my ($letters) = $weirctl =~ /getopt_long\(argc, argv, "([^"]+)"/;

agree(
	[ first_column(section('weirctl')) ],
	[ (map { "--$_" } $weirctl =~ /\{"([\w-]+)", \w+_argument/g), map { "-$_" } $letters =~ /\w/g ],
	"weirctl's options");

sub prose
{
	my ($page) = @_;

	return slurp_file($page) =~ s/^```.*?^```//msgr;
}

# As GitHub makes them from headings
sub anchors
{
	my ($page) = @_;
	my %seen;

	return map { $seen{$_}++ ? "$_-" . ($seen{$_} - 1) : $_ }
	  map { lc =~ s/[^\w\- ]//gr =~ tr/ /-/r } prose($page) =~ /^#+ (.*)/mg;
}

sub leads_somewhere
{
	my ($page, $link) = @_;
	my ($path, $anchor) = split /#/, $link;
	my $target = $path eq '' ? $page : dirname($page) . "/$path";

	return -e $target && (!defined $anchor || grep { $_ eq $anchor } anchors($target));
}

for my $page ('README.md', glob 'docs/*.md')
{
	my @broken = grep { !/^\w+:/ && !leads_somewhere($page, $_) } prose($page) =~ /\]\(([^)\s]+)\)/g;

	is("@broken", '', "the links of $page");
}

my %sources = map { $_ => 1 } map { (basename($_), s{^src/}{}r) } glob 'src/*/*.* src/*/*/*.* workers/*.*';

is(join(' ', grep { !$sources{$_} } slurp_file('docs/architecture.md') =~ m{([\w/.-]+\.(?:[ch]|sql))\b}g),
	'', 'the files that the architecture names exist');

my $readme = slurp_file('README.md');
is(join(' ', grep { index($readme, "]($_)") < 0 } glob 'docs/*.md'), '', 'the README lists every page');

done_testing();
