# A random history of one table, "t", written once for a stream and once for a heap table.
#
# Ids grow with each row, so on heap ORDER BY id stands for the stream's order, and table
# "consumer" holds the last id that was read.
package StreamScript;

use strict;
use warnings FATAL => 'all';

use Differential::Random;

# Each column's value for row number n.  Many grow with n, so that blocks can be skipped.
my %columns = (
	'small int2' => '(n / 100 % 60000 - 30000)::int2',
	'wide int8' => 'hashint8extended(n, 0)',
	'sparse int4' => 'CASE WHEN n / 5000 % 2 = 0 THEN n END',
	'flag bool' => 'n / 9000 % 2 = 0',
	'day date' => "date '2000-01-01' + n / 1000",
	'at timestamptz' => "timestamptz '1999-12-31' + n * interval '1 s'",
	'ratio float8' => "CASE WHEN n % 7001 = 0 THEN 'NaN' ELSE (n - 20000) / 4.0::float8 END",
	'amount numeric' => 'nullif(n % 11, 0) * 1.25',
	'word text' => "repeat(chr(97 + n % 26), CASE WHEN n % 997 = 0 THEN 9000 ELSE n % 5 END)",
	'key uuid' => "md5((n % 300)::text)::uuid");
my $digest = 'count(*), sum(hashtextextended(t::text, 0))';
my $in_order = "count(*), md5(string_agg(id::text, ' '))";

sub new
{
	my ($class, $transactions) = @_;
	my $self = bless { steps => [], next_id => 1, names => 0 }, $class;

	$self->{columns} = [ some(between(1, 6), sort keys %columns) ];
	my $create = 'CREATE TABLE t (' . join(', ', 'id int CHECK (id > 0)', @{ $self->{columns} }) . ')';

	$self->add('SET client_min_messages = error; DROP TABLE IF EXISTS t, consumer');
	$self->add("$create; CREATE TABLE consumer AS SELECT 0 AS last",
		"$create USING weir_stream; " . quietly("weir.create_consumer('t', 'c')"));
	$self->transaction for 1 .. $transactions;
	$self->$_ for qw(check_order consume);
	return $self;
}

# Steps for Differential::Session, for 'heap' or 'stream'
sub steps
{
	my ($self, $side) = @_;

	return map { { sql => "$_->{$side};" } } @{ $self->{steps} };
}

sub add
{
	my ($self, $heap, $stream) = @_;

	push @{ $self->{steps} }, { heap => $heap, stream => $stream // $heap };
	return;
}

sub quietly
{
	my ($call) = @_;

	return "DO \$do\$ BEGIN PERFORM $call; END \$do\$";
}

sub transaction
{
	my ($self) = @_;

	$self->${ \weighted(3 => 'consume', 2 => 'maintain', 2 => 'check_order', 3 => 'insert') }
	  for 1 .. between(0, 3);

	@$self{qw(savepoints cursors truncated)} = ([], [], 0);
	$self->{isolation} = weighted(3 => 'READ COMMITTED', 1 => 'REPEATABLE READ', 1 => 'SERIALIZABLE');
	$self->add("BEGIN ISOLATION LEVEL $self->{isolation}");
	for (1 .. between(1, 14))
	{
		my $action = weighted(
			10 => 'insert', 1 => 'insert_from_self', 1 => 'insert_failing', 1 => 'insert_in_loop',
			5 => 'query', 3 => 'savepoint', 3 => 'leave_savepoint', 2 => 'open_cursor',
			2 => 'fetch', 1 => 'alter', 1 => 'erase', 0.3 => 'truncate_table');

		$self->$action;
	}
	$self->add($_)
	  for @{ weighted(6 => ['COMMIT'], 1 => ['ROLLBACK'],
			  2 => [ "PREPARE TRANSACTION 'p'", pick('COMMIT', 'ROLLBACK') . " PREPARED 'p'" ]) };
	$self->add('UPDATE consumer SET last = 0', quietly("weir.seek('t', 'c')")) if $self->{truncated};
	return;
}

# The columns that every state of the table has, and a SELECT of new rows for them
sub new_rows
{
	my ($self, $count) = @_;
	my $first = $self->{next_id};

	$self->{next_id} += $count;
	return '(' . join(', ', 'id', map { (split)[0] } @{ $self->{columns} }) . ') SELECT '
	  . join(', ', 'n', @columns{ @{ $self->{columns} } })
	  . " FROM generate_series($first, $self->{next_id} - 1) n";
}

sub insert
{
	my ($self) = @_;
	my $count = weighted(8 => 1, 6 => between(2, 50), 2 => between(51, 2000), 0.7 => pick(8191, 8192, 8193, 12000));

	return $self->add('INSERT INTO t ' . $self->new_rows($count));
}

sub insert_from_self
{
	my ($self) = @_;
	my $first = $self->{next_id};

	$self->{next_id} += 1000;
	return $self->add("INSERT INTO t (id) SELECT $first - 1 + row_number() OVER () FROM t WHERE "
		  . $self->condition . ' LIMIT 1000');
}

sub insert_failing
{
	my ($self) = @_;

	$self->add($_)
	  for 'SAVEPOINT failing',
	  'INSERT INTO t (id) SELECT generate_series(' . pick(0, 5, 9000) . ', 0, -1)', 'ROLLBACK TO failing';
	return;
}

# Row by row, each in a subtransaction, of which some fail
sub insert_in_loop
{
	my ($self) = @_;
	my $first = $self->{next_id};

	$self->{next_id} += between(1, 80);
	return $self->add(
		"DO \$\$ BEGIN FOR n IN $first..$self->{next_id} - 1 LOOP
		   BEGIN INSERT INTO t (id) VALUES (n); PERFORM 1 / (n % 3); EXCEPTION WHEN division_by_zero THEN END;
		 END LOOP; END \$\$");
}

sub condition
{
	my ($self, $depth) = @_;
	my $column = pick(undef, @{ $self->{columns} });
	my ($name, $formula) = $column ? ((split ' ', $column)[0], $columns{$column}) : qw(id n);
	my $value = sub { '(' . $formula =~ s/\bn\b/between(1, $self->{next_id})/ger . ')' };

	$depth //= 0;
	return '(' . $self->condition($depth + 1) . pick(' AND ', ' OR ', ' AND NOT ') . $self->condition($depth + 1) . ')'
	  if $depth < 2 && chance(0.3);
	return weighted(
		6 => "$name " . pick(qw(< <= = >= > <>)) . ' ' . pick($value->(), '(SELECT ' . $value->() . ')'),
		1 => $value->() . pick(' < ', ' >= ') . $name,
		1 => "$name IN (" . join(', ', map { $value->() } 1 .. 3) . ')',
		1 => "$name IS " . pick('NULL', 'NOT NULL'));
}

sub query
{
	my ($self) = @_;

	$self->add('SET LOCAL weir.enabled = ' . pick(qw(on on off))) if chance(0.2);
	return $self->add('SELECT ' . pick($digest, 'count(*), sum(id)', 'count(*), max(id)') . ' FROM t WHERE ' . $self->condition);
}

sub savepoint
{
	my ($self) = @_;

	push @{ $self->{savepoints} }, my $name = 's' . ++$self->{names};
	return $self->add("SAVEPOINT $name");
}

sub leave_savepoint
{
	my ($self) = @_;
	my $savepoints = $self->{savepoints};

	return if !@$savepoints;
	my ($name) = splice @$savepoints, rand @$savepoints;

	return $self->add("RELEASE $name") if chance(0.4);
	@{ $self->{cursors} } = grep { $_ < substr $name, 1 } @{ $self->{cursors} };
	return $self->add("ROLLBACK TO $name");
}

sub open_cursor
{
	my ($self) = @_;

	push @{ $self->{cursors} }, my $number = ++$self->{names};
	return $self->add("DECLARE c$number CURSOR FOR SELECT count(*), sum(id) FROM t WHERE " . $self->condition);
}

sub fetch
{
	my ($self) = @_;
	my $number = shift @{ $self->{cursors} } // return;

	$self->add($_) for "FETCH c$number", "CLOSE c$number";
	return;
}

sub alter
{
	my ($self) = @_;
	my $name = pick(qw(x y));

	$self->fetch while @{ $self->{cursors} };
	return $self->add("ALTER TABLE t DROP IF EXISTS $name") if chance(0.4);
	return $self->add("ALTER TABLE t ADD IF NOT EXISTS $name " . pick('int', 'int8 DEFAULT 7', "text DEFAULT 'old'")
		  . "; ALTER TABLE t ALTER $name SET DEFAULT " . pick('NULL', "'8'"));
}

sub erase
{
	my ($self) = @_;
	my $condition = $self->condition =~ s/SELECT //gr . pick('', ' AND id % 3 = 0', ' AND id % 500 = 0');

	return if $self->{isolation} ne 'READ COMMITTED';
	return $self->add("WITH d AS (DELETE FROM t WHERE $condition RETURNING 1) SELECT count(*) FROM d",
		"SELECT weir.erase('t', \$\$$condition\$\$)");
}

sub truncate_table
{
	my ($self) = @_;

	$self->fetch while @{ $self->{cursors} };
	$self->{truncated} = 1;
	return $self->add('TRUNCATE t');
}

sub consume
{
	my ($self) = @_;
	my $limit = pick('NULL', 1, between(2, 100), between(100, 10000));

	$self->add('BEGIN');
	$self->add(
		"WITH got AS (SELECT * FROM t WHERE id > (TABLE consumer) ORDER BY id LIMIT $limit),
			  moved AS (UPDATE consumer SET last = coalesce((SELECT max(id) FROM got), last))
		 SELECT $digest, $in_order FROM got t",
		"SELECT $digest, $in_order FROM weir.read(NULL::t, 'c', $limit) t");
	return $self->add(weighted(4 => 'COMMIT', 1 => 'ROLLBACK'));
}

sub maintain
{
	my ($self) = @_;

	return $self->add(pick('VACUUM t', 'ANALYZE t', quietly('weir.sync()')));
}

sub check_order
{
	my ($self) = @_;

	$self->add('SET max_parallel_workers_per_gather = 0');
	$self->add("SELECT $in_order FROM (SELECT id FROM t ORDER BY id) t", "SELECT $in_order FROM t");
	return $self->add('RESET max_parallel_workers_per_gather');
}

1;
