# Each statement is sent, its advice is pasted, and then it must be served from memory with stock's
# answer.  The cases are the ways in which pg_stat_statements's text differs from what was sent.
use strict;
use warnings FATAL => 'all';

use AdviceTest;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = AdviceTest->launch('main');

$node->sql(
	q{CREATE TABLE item (id bigint, kind int, name varchar(20), weight real, price numeric,
	                     made timestamptz, tags jsonb, sold bool);
	  INSERT INTO item
	  SELECT i, i % 7, 'item ' || i, i / 8.0, i * 1.25, timestamptz '2024-01-01' + i * interval '7 h',
	         jsonb_build_object('size', i % 3), i % 2 = 0
	    FROM generate_series(1, 500) i;
	  CREATE VIEW cheap AS SELECT * FROM item WHERE price < 100;
	  CREATE TABLE "Odd ""Näme" ("it's" int, "$1" text);
	  INSERT INTO "Odd ""Näme" VALUES (1, 'a\b');
	  ANALYZE});

my @cases = (
	[ 'a literal key', 'SELECT name FROM item WHERE id = 7' ],
	[ 'a selected 1 and a limit', q{SELECT 1 AS one FROM item WHERE name = 'item 3' LIMIT 1} ],
	[ 'count(1)', 'SELECT count(1) FROM item WHERE kind = 2 AND sold = true' ],
	[ 'an integer against a real', 'SELECT id FROM item WHERE weight > 61 ORDER BY 1' ],
	[ 'a decimal against an integer', 'SELECT id + 1 FROM item WHERE kind > 5.5 AND id < 30 ORDER BY id' ],
	[ 'a negative number', 'SELECT price * -2 FROM item WHERE id = 9 OFFSET 0' ],
	[ 'CASE', 'SELECT sum(CASE WHEN sold THEN 1 ELSE 0 END), round(avg(price), 2) FROM item WHERE kind = 1' ],
	[ 'NULL and a boolean', 'SELECT NULL, true, coalesce(price, 0) FROM item WHERE id = 2' ],
	[ 'a list', 'SELECT name FROM item WHERE id IN (1, 2, 3) ORDER BY id' ],
	[ 'an array', q{SELECT kind FROM item WHERE name = ANY (ARRAY['item 1', 'item 2']) ORDER BY id} ],
	[
		'typed literals',
		q{SELECT id FROM item WHERE made > timestamp with time zone '2024-05-20' - interval '2' day
		     AND made < date '2024-05-21' + interval '1 h' ORDER BY id}
	],
	[ 'extract', 'SELECT extract(year FROM made), EXTRACT(dow from made) FROM item WHERE id = 3' ],
	[ 'SQL syntax', q{SELECT substring(name FROM 2 FOR 3), made AT TIME ZONE 'UTC' FROM item WHERE id = 4} ],
	[
		'a key that is also selected',
		q{SELECT date_trunc('month', made), count(*) FROM item WHERE kind = 3
		   GROUP BY date_trunc('month', made) ORDER BY date_trunc('month', made)}
	],
	[ 'a sort key that is also selected', 'SELECT id % -5 FROM item WHERE kind = 4 ORDER BY id % -5' ],
	[ 'jsonb', q{SELECT tags ->> 'size' FROM item WHERE id = 5 AND tags @> '{"size": 2}'} ],
	[ 'EXISTS', 'SELECT id FROM item a WHERE id = 6 AND EXISTS (SELECT 1 FROM item WHERE kind = a.id)' ],
	[ 'a view and a comment', "/* it's \$9 */ SELECT name FROM cheap -- by key\n WHERE id = 8" ],
	[ 'names to quote', q{SELECT "$1" FROM "Odd ""Näme" WHERE "it's" = 1} ],
	[
		'PREPARE with types',
		q{PREPARE p (numeric, varchar) AS SELECT id FROM item WHERE kind = $1 AND name > $2 ORDER BY id LIMIT 3;
		  EXECUTE p (1, 'item 4')}
	],
	[
		'PREPARE with a repeated parameter',
		q{PREPARE q AS SELECT count(*) FROM item WHERE (id = $1 OR kind = $1) AND price > 10; EXECUTE q (3)}
	]);

# Returns what went wrong.
sub follow_advice
{
	my ($send) = @_;

	$node->sql('SELECT weir.decelerate(name) FROM weir.statements; SELECT pg_stat_statements_reset()');
	my $expected = $send->('-c weir.enabled=off');
	my @advice = $node->advice;

	return explain(\@advice) if @advice != 1 || !$advice[0]{call} || !$advice[0]{verified};
	utf8::encode(my $call = $advice[0]{call});
	note $call;
	$node->sql("$call SELECT weir.sync()");
	my $answer = eval { $send->('-c weir.require=on -c weir.enable_scan=off') } // $@;

	return $answer eq $expected && $answer ne '' ? () : "$call gave $answer, not $expected";
}

for my $case (@cases)
{
	my ($name, $sql) = @{$case};

	is(join('', follow_advice(sub { local $ENV{PGOPTIONS} = shift; $node->sql($sql) })), '', $name);
}

# pgbench binds its variables as parameters.  The script fails unless it gets the row.
for my $sql ('SELECT 1 AS n FROM item WHERE id = :a AND price > 1',
	'SELECT count(*) AS n FROM item WHERE id IN (:a, :b, :a, :b) AND kind = :a LIMIT :b')
{
	my $script = PostgreSQL::Test::Utils::tempdir() . '/script';
	my $send = sub {
		local $ENV{PGOPTIONS} = shift;
		system_or_bail(qw(pgbench -n -t 8 -M prepared -D a=3 -D b=4 -f), $script, $node->connstr('postgres'));
		return 'passed';
	};

	append_to_file($script, "$sql \\gset\n\\set checked 1 / :n\n");
	is(join('', follow_advice($send)), '', "prepared: $sql");
}

my ($served) = $node->advice;

is($served->{reason}, qq{it is already declared as "$served->{declared_as}"}, 'a declared statement says so');
is_deeply([ @{$served}{qw(calls call bytes_needed)} ], [ 16, undef, 0 ], 'is still counted, and needs nothing');

$node->forget_workload;
$node->sql("SELECT price FROM item WHERE id IN ($_)") for '1', '1, 2', '1, 2, 3', '4, 5, 6, 3000000000';
$node->sql('SELECT i.price FROM public.item i WHERE i.id = ANY (ARRAY[1, 2]::bigint[])');
$node->sql('SELECT price FROM item WHERE id > 1');
my @merged = sort { $b->{calls} <=> $a->{calls} } $node->advice;

is_deeply([ map { $_->{calls} } @merged ], [ 5, 1 ], 'entries that one declaration serves are one row');
$node->sql("$merged[0]{call} SELECT weir.sync()");
is($node->from_memory('SELECT price FROM item WHERE id IN (2); SELECT price FROM item WHERE id IN (0, 1, 0)'),
	"2.50\n1.25", 'and its call serves them all');

done_testing();
