# However a database is dumped and restored, each continuous query has the right result, or waits
# and says why.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'log_statement = none', 'weir.max_workers = 16', 'max_worker_processes = 20');
my $dump = $node->basedir . '/dump';

# "overall" follows "total", "priced" joins a table, and "copied" is a stream.
my $schema = q{
	CREATE TABLE s (k int, v int) USING weir_stream;
	CREATE SCHEMA zone;
	CREATE TABLE zone.price (k int PRIMARY KEY, price int);
	CREATE TABLE total WITH (weir.continuous) AS SELECT k, sum(v) FROM s GROUP BY k;
	CREATE TABLE overall WITH (weir.continuous) AS SELECT max(sum), count(*) FROM total;
	CREATE TABLE priced WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT sum(v * price) FROM s JOIN zone.price USING (k);
	CREATE TABLE copied USING weir_stream WITH (weir.continuous, weir.emit = final) AS SELECT v FROM s;};
my $results = q{SELECT array_agg(total ORDER BY k) FROM total; TABLE overall; TABLE priced;
				SELECT array_agg(v ORDER BY v) FROM copied};
my $with_new_row = qq({"(1,31)","(2,5)"}\n31|2\n77\n{1,5,10,20});

$node->sql('CREATE ROLE alice LOGIN; CREATE DATABASE source OWNER alice');
$node->sql(
	qq{CREATE EXTENSION weir; SET ROLE alice; $schema
	   INSERT INTO zone.price VALUES (1, 2), (2, 3);
	   INSERT INTO s VALUES (1, 10), (1, 20), (2, 5);
	   SELECT weir.sync()}, 'source');
$node->command_ok([ qw(pg_dump --format custom --file), $dump, 'source' ], 'dumped');

sub start_over
{
	my ($sql) = @_;

	$node->sql('DROP DATABASE IF EXISTS copy WITH (FORCE); CREATE DATABASE copy OWNER alice');
	$node->sql($sql, 'copy') if $sql;
	return;
}

# Returns what it printed on stderr.
sub restore
{
	my (@options) = @_;

	return (run_command([ qw(pg_restore --dbname), $node->connstr('copy'), @options, $dump ]))[1];
}

sub via_script
{
	my (@options) = @_;

	system_or_bail('pg_dump', '--file', "$dump.sql", @options, $node->connstr('source'));
	$node->sql("\\i $dump.sql", 'copy');
	return;
}

# Restores the items of the archive whose lines in its table of contents match.
sub restore_items
{
	my ($wanted) = @_;
	my ($contents) = run_command([ qw(pg_restore --list), $dump ]);

	unlink "$dump.list";
	append_to_file("$dump.list", join "\n", grep { /$wanted/ } split /\n/, $contents);
	return restore('--exit-on-error', "--use-list=$dump.list");
}

sub waiting
{
	$node->sync('copy');
	return $node->sql(q{SELECT string_agg(name::text, ' ' ORDER BY name::text) FROM weir.queries WHERE state <> 'running'}, 'copy');
}

sub reason_of
{
	return $node->sql("SELECT error FROM weir.queries WHERE name = '$_[0]'::regclass", 'copy');
}

sub resume_all
{
	return $node->sql('SELECT weir.resume(name) FROM weir.queries ORDER BY name::text', 'copy');
}

sub carries_on
{
	my ($how, $expected) = @_;

	is(waiting(), '', "$how: all queries run");
	$node->sql('INSERT INTO s VALUES (1, 1); SELECT weir.sync()', 'copy');
	is($node->sql($results, 'copy'), $expected // $with_new_row, "$how: and are right");
	return;
}

note 'whole restores';
start_over();
is(restore('--single-transaction'), '', 'in one transaction');
carries_on('in one transaction');
is(restore('--clean'), '', '--clean');
carries_on('--clean');
is(restore(qw(--clean --if-exists --jobs=3)), '', '--clean in parallel');
carries_on('--clean in parallel');

start_over('CREATE EXTENSION weir');
is(restore("--section=$_"), '', "section $_, where the extension is installed") for qw(pre-data data);
like(reason_of('total'), qr/waiting for the restore to refresh "total_weir"/, 'a query waits for the last section');
is(restore('--section=post-data'), '', 'section post-data');
carries_on('by sections');

note 'the schema, and then the data';
for my $options ([], [qw(--disable-triggers --jobs=2)])
{
	start_over();
	is(restore('--schema-only'), '', 'the schema');
	is(waiting(), 'copied overall priced total', 'all wait for their data');
	is(restore('--data-only', @$options), '', "the data, with (@$options)");
	carries_on("the data, with (@$options)");
}
like($node->error_of('SET session_replication_role = replica; DELETE FROM total', 'copy'),
	qr/only its continuous query/, 'the results are still guarded');
like(restore(qw(--data-only --disable-triggers --table total)), qr/only its continuous query/,
	'a running query refuses rows of a dump');
is($node->sql($results, 'copy'), $with_new_row, 'and is unharmed');

start_over();
restore('--schema-only');
like($node->error_of('CREATE TABLE early WITH (weir.continuous) AS SELECT count(*) FROM total', 'copy'),
	qr/"total" is still being restored/, 'nothing can follow a result whose rows are yet to come');
restore_items(qr/TABLE DATA weir/);
waiting();
like(reason_of('total'), qr/"s" does not hold the rows that were dumped/, 'positions come first');

my $restorer = $node->session('copy');

$restorer->query_safe(q{INSERT INTO weir.dumped_position VALUES ('s', 'nobody', 0)});
restore_items(qr/TABLE DATA public/);
is(waiting(), 'copied overall priced total', 'none starts while a restore may bring a table that it joins');
like(reason_of('priced'), qr/still connected/, 'as it says');
restore_items(qr/TABLE DATA zone/);
$restorer->quit;
$node->wait_until(q{SELECT bool_and(state = 'running') FROM weir.queries}, 'copy');
carries_on('positions first');

start_over();
via_script('--schema-only');
via_script('--data-only', '--column-inserts');
resume_all();
carries_on('two scripts');

start_over("CREATE EXTENSION weir; $schema INSERT INTO zone.price VALUES (1, 2), (2, 3)");
restore(qw(--data-only --disable-triggers));
carries_on('the data, into queries that a migration made');

note 'parts left out, or restored twice';

# The rows of a stream may have been consumed, so only its owner can have them made again.
sub only_the_stream_waits
{
	my ($how, $reason) = @_;

	is(waiting(), 'copied', "$how: result tables are computed afresh");
	like(reason_of('copied'), $reason, "$how: a result stream waits");
	like($node->error_of(q{SELECT weir.resume('copied')}, 'copy'), qr/restored in part.*TRUNCATE public.copied/s,
		"$how: and is not resumed");
	$node->sql(q{TRUNCATE copied; SELECT weir.resume('copied')}, 'copy');
	carries_on($how);
	return;
}

start_over('CREATE EXTENSION weir; CREATE SCHEMA zone AUTHORIZATION alice');
like(restore(qw(--verbose --schema public --schema zone)), qr/continuous query "copied" waits/, 'the restore warns');
only_the_stream_waits('without positions', qr/has not been restored from weir.dumped_position/);

start_over();
via_script('--exclude-table-data=*_weir_state');
only_the_stream_waits('without state', qr/"copied_weir_state" does not hold the rows that were dumped/);

start_over();
via_script('--exclude-table-data=total');
is(waiting(), 'overall total', 'a query without its result waits, and so does its follower');
like(reason_of('overall'), qr/it follows "total"/, 'which says so');
$node->sql(q{SELECT weir.resume('overall')}, 'copy');
carries_on('without a result');

start_over();
restore('--section=pre-data');
restore('--section=data');
restore(qw(--data-only --table total));
restore('--section=post-data');
resume_all();
carries_on('a result twice');

start_over();
via_script('--exclude-table-data=s');
is(waiting(), 'copied overall priced total', 'all wait for their input');
resume_all();
carries_on('without the rows that they had read');

start_over();
restore('--schema-only');
$node->sql('INSERT INTO s VALUES (1, 1)', 'copy');
restore('--data-only');
is(waiting(), 'copied overall priced total', 'all wait if other rows came before those of the dump');
$node->sql('TRUNCATE copied, overall, priced, total', 'copy');
resume_all();
$node->sync('copy');
is($node->sql($results, 'copy'), $with_new_row, 'and count each row once when resumed');

note 'as the owner of the database';
$node->command_checks_all([ qw(pg_dump --username alice --format custom --file), $dump, 'source' ],
	0, [qr/^$/], [qr/^$/], 'she dumps');
start_over('CREATE EXTENSION weir');
unlike(restore(qw(--username alice --no-owner --no-privileges --no-comments --single-transaction)), qr/error/i, 'and restores');
carries_on('as the owner');

note 'expired input';
$node->sql(q{ALTER TABLE s SET (weir.retention = '1 ms')}, 'source');
$node->wait_until('SELECT count(*) = 0 FROM s', 'source');
start_over('CREATE EXTENSION weir');
via_script('--exclude-schema=weir');
is(waiting(), 'copied overall priced total', 'without positions, all wait');
like($node->error_of(q{SELECT weir.resume('total')}, 'copy'), qr/restored in part/, 'resuming would lose rows');
system_or_bail(qw(pg_dump --format custom --file), "$dump.again", $node->connstr('copy'));
via_script(qw(--data-only --table weir.dumped_position));
carries_on('once the positions come');

start_over();
rename "$dump.again", $dump or die "rename: $!";
restore();
is(waiting(), 'copied overall priced total', 'a dump of waiting queries does not make them whole');

note '--clean first replaces a view that groups by a primary key with a placeholder';
$node->sql(
	q{CREATE TABLE by_key WITH (weir.continuous, weir.on_table_change = ignore) AS
		SELECT p.k, price, sum(v) FROM s JOIN zone.price p USING (k) GROUP BY p.k;
	  SELECT weir.sync()}, 'source');
$node->command_ok([ qw(pg_dump --format custom --file), $dump, 'source' ], 'dumped');
start_over();
is(restore() . restore(qw(--clean --single-transaction)), '', 'a restore over it succeeds');
is($node->digest($_, 'copy'), $node->digest($_, 'source'), "with the same $_") for qw(s by_key);
$node->sql(
	'CREATE OR REPLACE VIEW by_key_weir_query AS SELECT NULL::int AS k, NULL::int AS price, NULL::bigint AS sum', 'copy');
like(waiting(), qr/\bby_key\b/, 'a query that is left with the placeholder waits');
$node->sql('DROP TABLE by_key', 'source');

note 'values whose bytes a dump changes, and those that it makes identical';
$node->sql(
	q{DROP TABLE s, total, overall, priced, copied CASCADE;
	  CREATE TABLE s (k int, seq int, tags text[], a float8) USING weir_stream;
	  CREATE TABLE sliced WITH (weir.continuous) AS
		SELECT k, tags[1:2] FROM (SELECT DISTINCT ON (k) * FROM s ORDER BY k, seq DESC) latest;
	  CREATE TABLE spread WITH (weir.continuous) AS SELECT k, max(a) - min(a) FILTER (WHERE seq > 1) AS d, count(*) FROM s GROUP BY k;
	  CREATE TABLE highest WITH (weir.continuous) AS
		SELECT max(tags[1:2]) AS tags, max(a - a) AS d FROM (SELECT DISTINCT ON (k) * FROM s ORDER BY k, seq DESC) latest;
	  CREATE TABLE recent WITH (weir.continuous) AS
		SELECT * FROM (SELECT DISTINCT ON (k) k, tags[1:2], '2999-01-01'::timestamptz + seq * interval '1 s' AS ts
						 FROM s ORDER BY k, seq DESC) latest
		 WHERE ts > now() - interval '1 hour';
	  INSERT INTO s VALUES (1, 2, '{x,y,NULL}', 'Infinity'), (2, 2, '{p,q,NULL}', 1), (3, 2, '{x,y,z}', 'NaN');
	  SELECT weir.sync()}, 'source');
start_over();
via_script();
$node->sql(q{INSERT INTO s SELECT k, 3, '{m,n}', 2 FROM generate_series(1, 2) k}, 'copy');
is(waiting(), '', 'their rows are found when they are taken back');
is($node->digest($_, 'copy'), $node->digest("${_}_weir_query", 'copy'), "$_ is right") for qw(sliced spread highest recent);

done_testing();
