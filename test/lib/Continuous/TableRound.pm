# One seed's history of tables: sessions that change them at the same time, in every way, and an
# operator who meanwhile makes queries, upsets them and migrates the tables.
#
# Each transaction ends by copying what all the tables will hold into "history", under a lock that
# it keeps until it has committed.  So the copies, numbered by "step", are all that any snapshot can
# see, and they owe nothing to how weir learns of changes.
#
# Table "a" is plain, "b" is partitioned, "d" has a child and a cascading foreign key, and "s" is a stream.
# The role "keeper" owns them and the queries, and a policy hides some rows of "a" from it alone.
package Continuous::TableRound;

use strict;
use warnings FATAL => 'all';

use Continuous::Query;
use Continuous::Round;
use Continuous::States qw(states_table watch_states states_seen wrong_states);
use Differential::Random;

my $queries_per_round = 10;
my $writers = 2;
my $columns = 'k, g, v, x, ts';

# A migration waits for the writers' transactions.  They would otherwise deadlock with most of them.
my $schema = <<"SQL";
CREATE SCHEMA IF NOT EXISTS elsewhere;
GRANT ALL ON SCHEMA public, elsewhere TO keeper;
SET ROLE keeper;
CREATE TABLE a (gone int, id int PRIMARY KEY, k int, g text, note text, v int, x numeric, ts timestamptz);
ALTER TABLE a DROP gone, ALTER g SET STORAGE EXTERNAL, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY shown ON a USING (true);
CREATE TABLE b (id int, k int, g text, v int, x numeric, ts timestamptz, note text) PARTITION BY LIST (k);
CREATE TABLE b_low PARTITION OF b FOR VALUES IN (0, NULL);
CREATE TABLE b_high PARTITION OF b DEFAULT;
CREATE TABLE b_loose (note text, ts timestamptz, x numeric, v int, g text, k int, id int);
ALTER TABLE b ATTACH PARTITION b_loose FOR VALUES IN (1, 2);
CREATE TABLE d (id int REFERENCES a ON DELETE CASCADE ON UPDATE CASCADE, k int, g text, v int);
CREATE TABLE d_child (extra int) INHERITS (d);
CREATE TABLE s (k int, g text, v int, x numeric, ts timestamptz) USING weir_stream;
CREATE TABLE history (step int, source text, LIKE s);
CREATE INDEX ON history (step, source);
CREATE SEQUENCE step;
CREATE VIEW everything AS
  SELECT 'a' AS source, $columns FROM a UNION ALL SELECT 'b', $columns FROM b UNION ALL SELECT 's', $columns FROM s
  UNION ALL SELECT 'd', k, g, v, NULL, NULL FROM d UNION ALL SELECT 'none', NULL, NULL, NULL, NULL, NULL;
CREATE PROCEDURE record() LANGUAGE plpgsql SET weir.enabled = off AS \$\$
DECLARE
	number int;
BEGIN
	PERFORM pg_advisory_xact_lock(1);
	number = nextval('step');
	INSERT INTO history SELECT number, * FROM everything;
END \$\$
SQL
my $join_writers = 'SELECT pg_advisory_xact_lock_shared(2)';

# What sessions that race each other may be told
our $races = qr/deadlock detected|duplicate key|violates foreign key|already moved to another partition|transaction is aborted|savepoint "s" does not|cannot wait for the/;

sub new
{
	my ($class, $seed) = @_;

	srand $seed;
	my $self = bless { seed => $seed, queries => [], steps => [], prepared => 0 }, $class;
	my $actions = between(20, 30);
	my @births = map { chance(0.5) ? 1 : between(2, $actions) } 1 .. $queries_per_round;

	$self->{setup} = join ";\n", Continuous::Round::preamble() . $schema, states_table(),
	  (map { insert($_, 25) } qw(a b s)), (map { insert_child() } 1 .. 6), 'CALL record()';
	for my $number (1 .. $actions)
	{
		$self->create_query for grep { $_ == $number } @births;
		$self->${ \weighted(5 => 'migrate', 3 => 'transact', 1 => 'restart', 1 => 'pause', 1 => 'refresh') };
		$self->add("SELECT weir.sync('1 min')") if chance(0.6);
	}
	$self->{writers} = [ map { join ";\n", (map { $self->transaction, chance(0.5) ? "SELECT weir.sync('1 min')" : () } 1 .. $actions), '' }
		  1 .. $writers ];
	return $self;
}

sub queries { return @{ $_[0]{queries} } }    ## no critic (RequireArgUnpacking)

sub add
{
	my ($self, $sql, %properties) = @_;

	push @{ $self->{steps} }, { sql => "$sql;", %properties };
	return;
}

sub random_id { return between(1, 60) }

my %values = (
	k => sub { chance(0.08) ? 'NULL::int' : int(rand() * rand() * 7) },
	g => sub { pick(qw('a' 'a' 'ab' 'b' 'c' '' NULL::text), chance(0.3) ? q{repeat('long', 600)} : ()) },
	v => sub { chance(0.1) ? 'NULL::int' : between(-1, 9) },
	x => sub { pick(qw(1 1.0 1.00 2.5 -0.125 0 7 NULL::numeric)) },
	ts => sub { Continuous::Round::time_at(between(0, 90)) });

sub random_row { return join ', ', map { $values{$_}->() } qw(k g v x ts) }

sub random_rows
{
	my ($count) = @_;

	return 'VALUES ' . join ', ', map { "($_, ${\ random_row()})" } some($count, 1 .. 60);
}

sub insert
{
	my ($table, $count) = @_;

	return "INSERT INTO s SELECT $columns FROM (${\ random_rows($count)}) r (id, $columns)" if $table eq 's';
	return "INSERT INTO $table (id, $columns) ${\ random_rows($count)} ON CONFLICT DO NOTHING";
}

sub insert_child
{
	return 'INSERT INTO ' . pick(qw(d d d_child)) . ' (id, k, g, v) SELECT max(id), ' . join(', ', map { $values{$_}->() } qw(k g v))
	  . ' FROM a WHERE id <= ' . random_id();
}

sub some_rows { return weighted(6 => 'id % 12 = ' . between(0, 11), 2 => 'k = ' . between(0, 5), 1 => 'true') }

sub assignments { return join ', ', map { "$_ = " . $values{$_}->() } some(between(1, 2), @_) }    ## no critic (RequireArgUnpacking)

sub copy
{
	my @lines = map { join "\t", random_id(), between(0, 4), pick(qw(a b)), between(0, 9), 1.5, '2020-01-01 00:00:07+00' } 1 .. 4;

	return join "\n", "COPY b (id, $columns) FROM stdin;", @lines, '\.', 'SELECT';
}

sub change
{
	my $table = pick(qw(a b));
	my $condition = some_rows();

	return weighted(
		4 => insert($table, between(1, 8)),
		2 => insert('s', between(1, 4)),
		2 => insert_child(),
		1 => copy(),
		4 => "UPDATE $table SET ${\ assignments(qw(k g v x ts))} WHERE $condition",
		1 => "UPDATE $table SET v = v + 1 WHERE $condition",
		1 => "UPDATE $table SET note = NULL WHERE $condition",
		1 => 'UPDATE a SET id = ' . random_id() . ' WHERE id = ' . random_id(),
		1 => "UPDATE d SET ${\ assignments(qw(k g v))} WHERE $condition",
		2 => "DELETE FROM $table WHERE $condition AND id % 2 = " . between(0, 1),
		0.5 => "DELETE FROM d WHERE $condition AND id % 2 = 0",
		2 => "INSERT INTO a (id, $columns) ${\ random_rows(3)} ON CONFLICT (id) DO UPDATE SET v = excluded.v, k = a.v % 4",
		2 => "MERGE INTO a USING (${\ random_rows(4)}) r (id, $columns) ON a.id = r.id WHEN MATCHED AND r.v < 2 THEN DELETE"
		  . " WHEN MATCHED THEN UPDATE SET g = r.g, ts = r.ts WHEN NOT MATCHED THEN INSERT (id, $columns) VALUES (r.id, $columns)");
}

sub changes
{
	return map { chance(0.2) ? ('SAVEPOINT s', change(), pick('ROLLBACK TO s', 'RELEASE s')) : change() } 1 .. between(1, 4);
}

sub transaction
{
	my ($self) = @_;
	my $name = "'$self->{seed}." . ++$self->{prepared} . "'";
	my $prepare = "PREPARE TRANSACTION $name;\nSELECT format('%s PREPARED %L', '" . weighted(3 => 'COMMIT', 1 => 'ROLLBACK')
	  . "', gid) FROM pg_prepared_xacts WHERE gid = $name \\gexec\nSELECT";

	return join ";\n", 'BEGIN', $join_writers, changes(), 'CALL record()', weighted(7 => 'COMMIT', 1 => 'ROLLBACK', 2 => $prepare);
}

sub transact
{
	my ($self) = @_;

	return $self->add($self->transaction);
}

# Lists of commands, each for a transaction.  The last leaves the names as they were.
sub migration
{
	my $table = pick(qw(a b));
	my $column = pick(qw(k g v));

	return weighted(
		2 => [ [ "ALTER TABLE $table DROP note, ADD note " . pick('text', "text DEFAULT 'n'", 'text DEFAULT random()'), changes() ] ],
		1 => [ [ "ALTER TABLE $table ALTER note TYPE varchar(" . between(40, 99) . ") USING 'rewritten'" ] ],
		1 => [ [ "ALTER TABLE $table RENAME $column TO other", "UPDATE $table SET other = NULL WHERE id % 9 = 1" ],
			["ALTER TABLE $table RENAME other TO $column"] ],
		1 => [ [ "ALTER TABLE $table RENAME TO other", 'DELETE FROM other WHERE id % 9 = 2' ], ["ALTER TABLE other RENAME TO $table"] ],
		1 => [ ["ALTER TABLE $table SET SCHEMA elsewhere"], ["ALTER TABLE elsewhere.$table SET SCHEMA public"] ],
		2 => [ [ 'ALTER POLICY shown ON a USING (' . pick('true', 'id % 3 > 0', 'k <> 1', 'v < 7') . ')', changes() ] ],
		1 => [ ['CLUSTER a USING a_pkey'] ],
		2 => [ [ changes(), 'SET CONSTRAINTS ALL IMMEDIATE', 'TRUNCATE ' . pick('a, d', 'b', 'b_low', 'ONLY d', 'd_child'), insert($table, 20) ] ],
		1 => [ [ 'SAVEPOINT m', 'TRUNCATE b', insert('b', 5), 'ROLLBACK TO m', changes() ] ],
		2 => [ ['ALTER TABLE b DETACH PARTITION b_loose'], ['UPDATE b_loose SET v = v - 1'],
			['ALTER TABLE b ATTACH PARTITION b_loose FOR VALUES IN (1, 2)'] ],
		1 => [ ['DROP TABLE b_low'], [ 'CREATE TABLE b_low PARTITION OF b FOR VALUES IN (0, NULL)', insert('b', 10) ] ],
		1 => [ ['ALTER TABLE d_child NO INHERIT d'], [ 'UPDATE d_child SET v = 3', 'ALTER TABLE d_child INHERIT d' ] ]);
}

sub migrate
{
	my ($self) = @_;

	return $self->add('VACUUM FULL ' . pick(qw(a b d)), may_race => 1) if chance(0.1);
	$self->add('SELECT pg_advisory_lock(2)');
	for my $commands (@{ migration() })
	{
		# A random change may break a constraint, but the migration must go through.
		$self->add($_) for 'BEGIN', map { /^(?:INSERT|UPDATE a SET id|MERGE)/ ? attempt($_) : $_ } @$commands, 'CALL record()', 'COMMIT';
		$self->add("SELECT weir.sync('1 min')") if chance(0.5);
	}
	return $self->add('SELECT pg_advisory_unlock(2)');
}

sub attempt
{
	my ($command) = @_;

	return "DO \$\$ BEGIN $command; EXCEPTION WHEN integrity_constraint_violation THEN END \$\$";
}

sub restart
{
	my ($self) = @_;

	return $self->add("SELECT pg_terminate_backend(pid) FROM weir.workers WHERE role = 'runner' AND pid > 0");
}

sub pause
{
	my ($self) = @_;

	$self->add('SELECT weir.' . (($_->{paused} ^= 1) ? 'pause' : 'resume') . "('$_->{name}')", query => $_) for some(2, $self->queries);
	return;
}

# A paused view is refreshed by PostgreSQL, beside the writers.
sub refresh
{
	my ($self) = @_;

	$self->add("REFRESH MATERIALIZED VIEW $_->{name}", query => $_) for some(1, grep { $_->{is_view} && !starts_unaligned($_) } $self->queries);
	return;
}

# PostgreSQL fills a new view from the results that it reads as they are, which may lag behind its tables.
sub starts_unaligned
{
	my ($query) = @_;

	return $query->{is_view} && %{ $query->{reads} };
}

sub source
{
	my ($self, $query) = @_;
	my $result = pick(grep { !$_->{large} && !$_->{is_stream} && !starts_unaligned($_) } $self->queries);
	my $name = weighted(4 => 'a', 3 => 'b', 1 => 's');

	if ($result && chance(0.15))
	{
		$query->{reads} = { %{ $query->{reads} }, %{ $result->{reads} }, $result->{name} => 1 };
		return { %$result{qw(name has_w)}, settles => 'never', streams => {}, constructs => { result_table => 1 } };
	}
	return { name => $name, settles => 'never', streams => {}, constructs => { $name eq 's' ? (with_stream => 1) : () } };
}

# A materialized view can have no trigger, so its states are seen through a copy.
sub create_query
{
	my ($self) = @_;
	my $name = 'q' . ($self->queries + 1);
	my $kind = weighted(4 => 'table', 2 => 'stream', 2 => 'view', 1 => 'view_in_place');
	my $query = { name => $name, reads => {}, paused => 0, is_stream => $kind eq 'stream', is_view => scalar($kind =~ /view/) };
	my $definition = random_definition({ time_type => 'timestamptz', source => sub { $self->source($query) } });
	my $options = "(weir.continuous, weir.latency = '${\ pick(1, 1, 20)} ms'" . (chance(0.5) ? q{, weir.max_memory = '1 kB')} : ')');

	%$query = (%$definition, %$query, columns => join ', ', columns_of($definition));
	$query->{constructs} = { %{ $query->{constructs} }, "is_$kind" => 1 };
	$query->{watched} = { %$query, name => $query->{is_view} ? "${name}_copy" : $name };
	push @{ $self->{queries} }, $query;

	my @commands = (
		{
			table => "CREATE TABLE $name WITH $options AS $query->{sql}",
			stream => "CREATE TABLE $name USING weir_stream WITH $options AS $query->{sql}",
			view => "CREATE MATERIALIZED VIEW $name WITH $options AS $query->{sql}",
			view_in_place => "CREATE MATERIALIZED VIEW $name AS $query->{sql};\nALTER MATERIALIZED VIEW $name SET $options"
		}->{$kind},
		$query->{is_view} ? "CREATE TABLE ${name}_copy WITH (weir.continuous, weir.latency = '1 ms') AS TABLE $name" : (),
		watch_states($query->{watched}));

	return $self->add(
		"DO \$make\$ BEGIN SET LOCAL ROLE keeper; LOOP BEGIN\n" . join(";\n", @commands) . ";\nRETURN; EXCEPTION WHEN deadlock_detected THEN END; END LOOP; END \$make\$",
		query => $query, creates => 1);
}

# The definition over the tables as of step "moment", as are the results that it reads
sub as_of_moment
{
	my ($self, $query) = @_;
	my @tables = map { "$_ AS MATERIALIZED (SELECT $columns FROM history WHERE step = moment AND source = '$_')" } qw(a b d s);
	my @results = map { "$_->{name} AS ($_->{sql})" } grep { $query->{reads}{ $_->{name} } } $self->queries;

	return 'WITH ' . join(', ', @tables, @results) . "\nSELECT * FROM ($query->{sql}) t";
}

sub wrong_rows
{
	my ($query) = @_;

	return "SELECT sum(n), $query->{columns} FROM (SELECT " . ($query->{is_stream} ? 'weir_diff' : 1) . " AS n, $query->{columns}"
	  . " FROM $query->{name} UNION ALL SELECT -1, * FROM ($query->{sql}) t) t GROUP BY $query->{columns} HAVING sum(n) <> 0 LIMIT 8";
}

# For when the writers have finished.  A step with a "fault" must return no rows.
sub checks
{
	my ($self) = @_;
	my @steps = map { { sql => "SELECT weir.resume('$_->{name}')", query => $_ } } grep { $_->{paused} } $self->queries;

	push @steps, { sql => "SELECT weir.sync('1 min')" }, { sql => 'SET weir.enabled = off; SET ROLE keeper' };
	for my $query ($self->queries)
	{
		push @steps, map { +{ %$_, query => $query } }
		  { sql => "SELECT error FROM weir.queries WHERE name::text ~ '^$query->{name}(_|\$)' AND state <> 'running'", fault => 'it stopped' },
		  { sql => wrong_rows($query), fault => 'rows in excess' },
		  { sql => "SELECT FROM $query->{name} LIMIT 1", counts => 'with_rows' },
		  starts_unaligned($query) ? () : (
			{ sql => wrong_states($query->{watched}, $self->as_of_moment($query)), fault => 'states of no moment' },
			{ sql => states_seen($query->{watched}), counts => 'states' });
	}
	$_->{sql} .= ';' for @steps;
	return @steps;
}

1;
