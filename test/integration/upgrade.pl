# What weir 0.1.0 wrote opens whole in this build and carries on: its data directory, before and after
# ALTER EXTENSION UPDATE, and its dumps.  Then pg_upgrade keeps it all.
#
# tools/test builds 0.1.0 from git and names its files in WEIR_RELEASE.  WEIR_NEWER_BINDIR names the
# programs of the PostgreSQL to upgrade to, which has this build of weir.  Without it, the version
# stays the same.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(basename);
use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use Test::More;

use Differential::Session qw(run_steps);
use EveryCall;
use Installation;
use Upgrade::Workload;

plan skip_all => $ENV{WEIR_NO_RELEASE} // 'only "make test-integration" builds weir 0.1.0' if !$ENV{WEIR_RELEASE};

my $installation = Installation->new;
my %release = map { $_ => $ENV{WEIR_RELEASE} . Installation::configured($_) } qw(pkglibdir sharedir);
my %this_build = map { $_ => Installation::run_in('/', 'pg_config', "--$_") } qw(pkglibdir sharedir);
my @shards = qw(shard0 shard1);
my @databases = ('postgres', 'every_kind', @shards);
my $settings = join "\n", 'weir.memory = 96MB', 'weir.max_workers = 24', 'max_worker_processes = 28',
  'max_prepared_transactions = 2', 'log_statement = none', 'jit = off', 'autovacuum_naptime = 2s', "timezone = 'UTC'";
my $catalog = slurp_file('test/lib/extension_catalog.sql');

sub install
{
	my (%from) = @_;
	my $scripts = $installation->path_of('sharedir') . '/extension';

	unlink glob("$scripts/weir*"), $installation->path_of('pkglibdir') . '/weir.so';
	copy("$from{pkglibdir}/weir.so", $installation->path_of('pkglibdir')) or die "copy: $!";
	copy($_, $scripts) or die "copy: $!" for glob "$from{sharedir}/extension/weir*";
	return;
}

sub new_cluster
{
	my ($name, $programs) = @_;
	my $node = Installation::cluster_of_programs($programs // $installation->path_of('bindir'), $name);

	$node->append_conf('postgresql.conf', $settings);
	return $node;
}

sub create_database
{
	my ($node, $name) = @_;

	$node->sql("CREATE DATABASE $name");
	$node->sql('CREATE EXTENSION weir; CREATE EXTENSION weir_shards', $name);
	return;
}

sub find_shards_in_itself
{
	my ($node) = @_;

	$node->sql(sprintf "ALTER SERVER $_ OPTIONS (SET port '%d')", $node->port) for @shards;
	return;
}

# All that an upgrade must keep, once the workers have caught up
sub contents
{
	my ($node) = @_;

	$node->sync($_) for @databases;

	my $digests = Upgrade::Workload->in($node, 'every_kind')->digests;

	return join "\n", (map { "$_ $digests->{$_}" } sort keys %$digests),
	  $node->sql(
		q{SELECT name, state, emit, on_late, on_error, latency FROM weir.queries ORDER BY name::text;
		  SELECT name, plan FROM weir.plans WHERE pinned;
		  SELECT count(*) FROM weir.rejects}, 'every_kind'),
	  $node->sql(
		q{SELECT name, owner, state, types, sql FROM weir.statements ORDER BY name;
		  SELECT relation, state, rows FROM weir.tables ORDER BY relation::text;
		  SELECT stream, rows, next_offset, watermark, newest_event, event_time, lateness, retention, max_size
			FROM weir.streams WHERE stream::text IN ('private.event', 'private.result', 'private.converted') ORDER BY stream::text;
		  SELECT stream, name, position, state FROM weir.consumers;
		  SELECT name, owner, state, emit FROM weir.queries ORDER BY name::text;
		  SELECT * FROM private.result ORDER BY k, w;
		  TABLE private.resting;
		  SELECT number, server FROM weir_shards.shards ORDER BY 1;
		  SELECT shard, name, state, sql FROM weir_shards.statements ORDER BY 1, 2}),
	  map { $node->digest($_) } qw(private.item private.ranged private.event private.converted colored feed fed);
}

# Each minute's window has rows from before and from after whatever happens between two calls.
sub add_rows
{
	my ($node) = @_;

	$node->sql(
		q{INSERT INTO private.event SELECT n % 3, n * 1.5, (SELECT max(ts) FROM private.event) + n * interval '1 s'
			FROM generate_series(1, 60) n;
		  UPDATE private.item SET name = name || '+' WHERE id = 7;
		  INSERT INTO private.ranged VALUES (7, 'item 600');
		  COPY private.converted FROM stdin;} . "\n1\n2\n\\.\n" . q{
		  UPDATE color SET name = name || '+';
		  INSERT INTO feed SELECT id FROM fact});
	Upgrade::Workload->in($node, 'every_kind')->add_rows;
	return;
}

sub check_statements
{
	my ($node, $when) = @_;
	my $hits = 'SELECT sum(hits) FROM weir_shards.statements';
	my $hits_before = $node->sql($hits);

	is($node->from_memory($_), $node->from_stock($_), "$when: served from memory: $_")
	  for 'SELECT name FROM private.item WHERE id = 7', q{SELECT count(*) FROM private.ranged WHERE name = 'item 600'};
	is($node->sql('SELECT name FROM colored WHERE id = 17'), $node->sql('SELECT name FROM color WHERE color = 7'),
		"$when: a shard's replica follows its table");
	is($node->sql($hits), $hits_before + 1, "$when: and the shard answers from memory");
	return;
}

sub check_streams
{
	my ($node, $when) = @_;
	my $windows = q{SELECT k, weir.tumble(ts, '1 min') AS w, count(*), sum(v), avg(v::float8) FROM private.event GROUP BY 1, 2};

	is( $node->sql('SELECT * FROM private.result ORDER BY k, w'),
		$node->sql("SELECT * FROM ($windows) a WHERE upper(w) <= weir.watermark('private.event') ORDER BY k, w"),
		"$when: the open window closes with all its rows, once");
	is( $node->sql(q{SELECT weir.resume('private.resting'); SELECT weir.sync(); SELECT weir.pause('private.resting');
					 TABLE private.resting}) =~ s/^\n+//r,
		$node->sql('SELECT count(*), sum(v) FROM private.event'),
		"$when: a paused query goes on from where it was");

	my $next = $node->sql(q{SELECT position + 1 FROM weir.consumers WHERE name = 'consumer'});

	is($node->sql(q{SELECT v FROM weir.read(NULL::private.event, 'consumer', 1)}), $next, "$when: so does a consumer");
	is($node->digest('fed'), $node->digest('(SELECT id, count(*) FROM feed GROUP BY id)'), "$when: and the shards' query");
	return;
}

# Returns the new contents.
sub carries_on
{
	my ($node, $expected, $when) = @_;
	my $workload = Upgrade::Workload->in($node, 'every_kind');

	is(contents($node), $expected, "$when: everything is as it was");

	my $before = $workload->digests;

	add_rows($node);
	$node->sync($_) for @databases;
	is($workload->faults . $workload->wrongly_rejected, '', "$when: queries with every kind of state follow new rows");

	my $after = $workload->digests;

	is(join(' ', grep { $after->{$_} eq $before->{$_} } sort keys %$after), '', "$when: each of them had work to do");
	check_statements($node, $when);
	check_streams($node, $when);
	is(join("\n", slurp_file($node->logfile) =~ /^.*(?:terminated by signal|PANIC|TRAP).*$/mg), '', "$when: nothing crashed");
	return contents($node);
}

# Those of the calls that fail, with their errors.  Each is undone.
sub failing
{
	my ($node, @calls) = @_;
	my @steps = map { ({ sql => 'BEGIN;' }, { sql => "$_;", call => $_ }, { sql => 'ROLLBACK;' }) } @calls;

	run_steps($node, @steps);
	return map { $_->{call} => "$_->{state} $_->{message}" } grep { $_->{call} && $_->{state} } @steps;
}

sub dump_all
{
	my ($node, $format, $name) = @_;
	my $prefix = $node->basedir . "/$name";

	Installation::run_in('/', qw(pg_dump --no-sync --format), $format, '--file', "$prefix.$_", $node->connstr($_))
	  for @databases;
	return { name => $name, format => $format, prefix => $prefix, contents => contents($node) };
}

sub restore_all
{
	my ($dump, $programs) = @_;
	my $node = new_cluster($dump->{name}, $programs);
	my @program = $dump->{format} eq 'plain' ? qw(psql -Xq -v ON_ERROR_STOP=1 --file) : qw(pg_restore --exit-on-error --jobs=2);

	$node->start;
	$node->sql(join ';', 'CREATE ROLE app', map { "CREATE DATABASE $_" } grep { $_ ne 'postgres' } @databases);
	Installation::run_in('/', @program, "$dump->{prefix}.$_", '--dbname', $node->connstr($_)) for @databases;
	find_shards_in_itself($node);
	return $node;
}

for my $script (map { basename($_) } glob "$release{sharedir}/extension/weir*.sql")
{
	ok(slurp_file("$this_build{sharedir}/extension/$script") eq slurp_file("$release{sharedir}/extension/$script"),
		"$script is as it was released");
}

note 'weir 0.1.0';
install(%release);

my $old = new_cluster('old');

$old->start;
$old->sql('CREATE ROLE app; CREATE EXTENSION weir; CREATE EXTENSION weir_shards; CREATE EXTENSION postgres_fdw');
is($old->sql(q{SELECT DISTINCT extversion FROM pg_extension WHERE extname ~ '^weir'}), '0.1.0', 'the release is installed');
create_database($old, $_) for 'every_kind', @shards;
$old->sql(
	sprintf "CREATE SERVER $_ FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%d', dbname '$_');
			 CREATE USER MAPPING FOR CURRENT_USER SERVER $_", $old->host, $old->port) for @shards;
$old->sql(q{SELECT weir_shards.use_servers('shard0', 'shard1')});
$old->sql(slurp_file('test/lib/Upgrade/objects.sql'));

my $workload = Upgrade::Workload->new($old, 'every_kind');

$workload->create_queries;
$workload->sql(q{SELECT weir.migrate('triples_log', plan, pinned => true) FROM weir.candidates('triples_log') plan OFFSET 1 LIMIT 1});
is($workload->missing_operators, '', 'its queries have every operator that keeps state');
is( $workload->sql(
		q{SELECT unnest('{bigint, numeric, float8, interval, money, text, bytea, bigint[], float8[], numeric[]}'::regtype[])
		  EXCEPT SELECT atttypid FROM pg_attribute WHERE attrelid::regclass::text ~ '^(totals|sums|changing)_weir_state$'}),
	'', "and every kind of aggregate's state");
for (1 .. 2)
{
	add_rows($old);
	$old->sync('every_kind');
}
is($workload->faults . $workload->wrongly_rejected, '', 'their results are right');

# No input is left to make the state from again.
$old->wait_until('SELECT NOT EXISTS (TABLE click UNION ALL TABLE sale)', 'every_kind');

my @dumps = map { dump_all($old, $_, $_) } qw(plain custom);
my $expected = $dumps[-1]{contents};

check_statements($old, 'in 0.1.0');

my @calls = every_call($old);
my %failed_before = failing($old, @calls);

$old->sql(q{BEGIN; INSERT INTO private.converted VALUES (-1); PREPARE TRANSACTION 'spanning'});
$old->stop;

note 'this build, with the catalog of 0.1.0';
install(%this_build);
$old->start;
$expected = carries_on($old, $expected, 'before the update');
is($old->sql(q{COMMIT PREPARED 'spanning'; SELECT min(n) FROM private.converted}), -1, 'a prepared transaction commits');

# 0.1.0 left a converted stream a horizon for freezing, which nothing moved.
my $horizons = q{SELECT relname FROM pg_class WHERE relam = (SELECT oid FROM pg_am WHERE amname = 'weir_stream')
				  AND (relfrozenxid <> 0 OR relminmxid::text <> '0') ORDER BY 1};

is($old->sql($horizons), "converted\nleft_alone\nupgraded", 'the streams that 0.1.0 converted hold back freezing');
$old->sql('VACUUM private.converted');
$old->sql(
	'ALTER TABLE private.left_alone SET (autovacuum_vacuum_insert_threshold = 1);
	 INSERT INTO private.left_alone SELECT generate_series(1, 100)');
$old->wait_until(q{SELECT relfrozenxid = 0 FROM pg_class WHERE relname = 'left_alone'});
is($old->sql($horizons), 'upgraded', 'VACUUM and autovacuum mend them');

my %failed = failing($old, @calls);

# 0.1.0 let a query's input or result gain children, and its result be converted, which broke the query.
delete @failed{ grep { /create_children|weir\.detach\(/ && $failed{$_} =~ /^(2BP01|0A000) .* continuous query/ } keys %failed };

# These were internal, for plans to call, and the update drops them.
delete @failed{ grep { $failed{$_} =~ /^0A000 weir\.(float|numeric)_change is no longer part of weir/ } keys %failed };
cmp_ok(@calls - keys %failed_before, '>', 100, 'many calls worked in 0.1.0');
is(join("\n", map { "$_: $failed{$_}" } grep { !$failed_before{$_} || $failed{$_} =~ /^(XX|lost)/ } sort keys %failed),
	'', 'each view and function that worked still does');
is( $old->sql(
		q{SET client_min_messages = warning;
		  CREATE ROLE passing; CREATE SCHEMA scratch; SET search_path = scratch;
		  CREATE TYPE mood AS ENUM ('calm');
		  CREATE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN 2 * $1;
		  CREATE TABLE t (id int PRIMARY KEY, m mood) USING weir;
		  CREATE TABLE s (id int) USING weir_stream WITH (weir.max_size = '1 GB');
		  CREATE TABLE q WITH (weir.continuous) AS SELECT m, sum(twice(id)) FROM s JOIN t USING (id) GROUP BY m;
		  SELECT FROM weir.accelerate('passing', 'SELECT m FROM t WHERE id = $1'), weir.create_consumer('s', 'c');
		  INSERT INTO t VALUES (1, 'calm'); INSERT INTO s VALUES (1); SELECT FROM weir.sync();
		  ALTER TABLE t ADD note text; ALTER TABLE s ADD note text; ALTER TABLE s RENAME TO renamed;
		  ALTER TYPE mood ADD VALUE 'wild'; ALTER TABLE renamed SET (weir.retention = '1 day');
		  GRANT SELECT ON t TO passing; REASSIGN OWNED BY passing TO app; DROP OWNED BY passing; DROP ROLE passing;
		  INSERT INTO renamed VALUES (1); VACUUM ANALYZE t, renamed; VACUUM FULL t; SELECT FROM weir.sync();
		  TABLE q;
		  DROP TABLE q; TRUNCATE t, renamed;
		  SELECT FROM weir.decelerate('passing'), weir.detach('t') t, weir.detach('renamed') r;
		  DROP SCHEMA scratch CASCADE}),
	'calm|4', 'objects are made, used, altered and dropped');
push @dumps, dump_all($old, 'custom', 'before_update');
$expected = $dumps[-1]{contents};

note 'the update';
create_database($old, 'fresh');
$old->sql('ALTER EXTENSION weir UPDATE; ALTER EXTENSION weir_shards UPDATE', $_) for @databases;
is($old->sql($catalog, $_), $old->sql($catalog, 'fresh'), "$_: an update equals a fresh install") for @databases;
$expected = carries_on($old, $expected, 'after the update');

my $old_programs = $installation->path_of('bindir');
my $new_programs = $ENV{WEIR_NEWER_BINDIR} // $old_programs;

# PostgreSQL 15.20 gives every column an option that stops pg_upgrade to a release of an earlier date,
# such as 18.6, with or without weir.
if (slurp_file("$new_programs/pg_dump") !~ /pg_attver/)
{
	$old->sql(q{UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text ~ '^\{pg_attver=\d+\}$'}, $_)
	  for @databases, 'fresh';
}
$old->stop;

for my $dump (@dumps)
{
	# The states of some aggregates have other types on another version.
	my $node = restore_all($dump, $dump->{format} eq 'plain' ? $new_programs : $old_programs);

	carries_on($node, $dump->{contents}, "from the dump \"$dump->{name}\"");
	$node->stop;
}

my $new = new_cluster('new', $new_programs);
my $upgraded = 'after pg_upgrade from ' . $old->pg_version . ' to ' . $new->pg_version;

Installation::run_in(
	$new->basedir, "$new_programs/pg_upgrade", '--no-sync', '--socketdir', $new->host,
	'--old-bindir', $old_programs, '--old-datadir', $old->data_dir, '--old-port', $old->port,
	'--new-bindir', $new_programs, '--new-datadir', $new->data_dir, '--new-port', $new->port);
$new->start;
find_shards_in_itself($new);
carries_on($new, $expected, $upgraded);
is($new->sql($horizons), 'upgraded', "$upgraded: no other stream has gained a horizon for freezing");
is($new->sql("VACUUM private.upgraded; $horizons"), '', "$upgraded: and VACUUM mends that one");
create_database($new, 'fresher');
is($new->sql($catalog), $new->sql($catalog, 'fresher'), "$upgraded: the extensions equal a fresh install");

done_testing();
