# A data directory that an earlier weir wrote opens whole, and ALTER EXTENSION UPDATE makes of it what
# a fresh install has.  Then pg_upgrade keeps it all.
#
# WEIR_EARLIER names the earlier weir's tarball, from "make dist".  Without it, this build stands in,
# under an earlier version's number and with an update script that has something to do.
#
# WEIR_NEWER_BINDIR names the programs of the PostgreSQL to upgrade to, which has this build of weir.
# Without it, the version stays the same.
use strict;
use warnings FATAL => 'all';

use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use Test::More;

use Continuous::Workload;
use Installation;

my $installation = Installation->new;
my $scripts = $installation->path_of('sharedir') . '/extension';
my $catalog = slurp_file('test/lib/extension_catalog.sql');
my $select = q{SELECT k, weir.tumble(ts, '1 min') AS w, count(*), sum(v), avg(v::float8) FROM event GROUP BY 1, 2};
my $state = q{SELECT name, state, sql FROM weir.statements;
			  SELECT relation, state, rows FROM weir.tables;
			  SELECT stream, rows, next_offset, watermark, lateness FROM weir.streams WHERE stream = 'event'::regclass;
			  SELECT name, position FROM weir.consumers WHERE name = 'reader';
			  SELECT name, state, emit FROM weir.queries;
			  SELECT * FROM closed ORDER BY k, w};

sub install_this_build
{
	my ($libraries, $shared) = map { Installation::run_in('/', 'pg_config', "--$_") } qw(pkglibdir sharedir);

	unlink glob("$scripts/weir[.-]*"), $installation->path_of('pkglibdir') . '/weir.so';
	copy("$libraries/weir.so", $installation->path_of('pkglibdir')) or die "copy: $!";
	copy($_, $scripts) or die "copy: $!" for glob "$shared/extension/weir[.-]*";
	return;
}

# Returns what CREATE EXTENSION takes to install the stand-in.
sub add_stand_in
{
	my ($version) = slurp_file("$scripts/weir.control") =~ /default_version = '(.*)'/;

	append_to_file("$scripts/weir--0.0.sql",
		slurp_file("$scripts/weir--$version.sql") . 'REVOKE SELECT ON weir.arena FROM PUBLIC;');
	append_to_file("$scripts/weir--0.0--$version.sql", 'GRANT SELECT ON weir.arena TO PUBLIC;');
	return "VERSION '0.0'";
}

# Each minute's window has rows from before and from after whatever happens between two calls.
sub add_events
{
	my ($node, $minute) = @_;

	$node->sql(
		"INSERT INTO event SELECT n % 3, n * 1.5, timestamptz '2020-01-01' + make_interval(0, 0, 0, 0, 0, $minute, n)
		   FROM generate_series(30, 89) n");
	$node->sync;
	return $node->sql($state);
}

sub goes_on
{
	my ($node, $expected, $minute, $when) = @_;

	$node->sync;
	is($node->sql($state), $expected, "$when: tables, declarations, streams, consumers and queries are as they were");
	is($node->from_memory('SELECT name FROM item WHERE id = 7'), 'item 7', "$when: the statement is served");

	my $next = add_events($node, $minute);

	is( $node->sql('SELECT * FROM closed ORDER BY k, w'),
		$node->sql("SELECT * FROM ($select) a WHERE upper(w) <= weir.watermark('event') ORDER BY k, w"),
		"$when: the open window closes with all its rows, once");
	isnt($next, $expected, "$when: there was one to close");

	my $workload = Continuous::Workload->in($node, 'every_kind');

	$workload->sql('CALL write(200)');
	is($workload->faults, '', "$when: queries with every kind of state follow new rows");
	return $next;
}

my $earlier_version = '';

if ($ENV{WEIR_EARLIER})
{
	$installation->make_install(Installation::unpack_tarball($ENV{WEIR_EARLIER}));
}
else
{
	install_this_build();
	$earlier_version = add_stand_in();
}

my $old = $installation->cluster('old');
my $workers = "weir.max_workers = 12\nmax_worker_processes = 16";

$old->append_conf('postgresql.conf', $workers);
$old->start;
$old->sql(
	qq{CREATE EXTENSION weir $earlier_version;
	   CREATE TABLE item AS SELECT n AS id, 'item ' || n AS name FROM generate_series(1, 1000) n;
	   SELECT weir.accelerate('by_id', 'SELECT name FROM item WHERE id = \$1');
	   CREATE TABLE event (k int, v numeric, ts timestamptz) USING weir_stream
	     WITH (weir.event_time = ts, weir.lateness = '1 s');
	   CREATE TABLE closed USING weir_stream WITH (weir.continuous, weir.emit = final) AS $select;
	   SELECT weir.create_consumer('event', 'reader')});
add_events($old, 0);
$old->sql("SELECT count(*) FROM weir.read(NULL::event, 'reader', 25)");
my $expected = add_events($old, 1);

# Every kind of state, and no input left to make it from again
$old->sql('CREATE DATABASE every_kind');
$old->sql("CREATE EXTENSION weir $earlier_version", 'every_kind');
my $workload = Continuous::Workload->new($old, 'every_kind', q{weir.retention = '1 ms'});

$workload->create_queries;
$workload->sql('CALL write(300)');
$old->wait_until('SELECT NOT EXISTS (TABLE click UNION ALL TABLE sale)', 'every_kind');

$old->stop;
install_this_build() if $ENV{WEIR_EARLIER};
$old->start;
$old->sql('CREATE DATABASE fresh');
$old->sql('CREATE EXTENSION weir', 'fresh');
isnt($old->sql($catalog), $old->sql($catalog, 'fresh'), 'the comparison sees what the stand-in lacks')
  if !$ENV{WEIR_EARLIER};
$old->sql('ALTER EXTENSION weir UPDATE', $_) for qw(postgres every_kind);
is($old->sql($catalog), $old->sql($catalog, 'fresh'), 'an update equals a fresh install');
$expected = goes_on($old, $expected, 2, 'after the update');

my $old_programs = $installation->path_of('bindir');
my $new_programs = $ENV{WEIR_NEWER_BINDIR} // $old_programs;

# PostgreSQL 15.20 gives every column an option that stops pg_upgrade to a release of an earlier date,
# such as 18.6, with or without weir.
if (slurp_file("$new_programs/pg_dump") !~ /pg_attver/)
{
	$old->sql(q{UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text ~ '^\{pg_attver=\d+\}$'}, $_)
	  for qw(postgres fresh every_kind);
}
$old->stop;

my $new = Installation::cluster_of_programs($new_programs, 'new');
my $upgraded = 'after pg_upgrade from ' . $old->pg_version . ' to ' . $new->pg_version;

$new->append_conf('postgresql.conf', $workers);
Installation::run_in(
	$new->basedir, "$new_programs/pg_upgrade", '--no-sync', '--socketdir', $new->host,
	'--old-bindir', $old_programs, '--old-datadir', $old->data_dir, '--old-port', $old->port,
	'--new-bindir', $new_programs, '--new-datadir', $new->data_dir, '--new-port', $new->port);
$new->start;
goes_on($new, $expected, 3, $upgraded);
$new->sql('CREATE DATABASE fresher');
$new->sql('CREATE EXTENSION weir', 'fresher');
is($new->sql($catalog), $new->sql($catalog, 'fresher'), "$upgraded: the extension equals a fresh install");

done_testing();
