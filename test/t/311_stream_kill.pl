# SIGKILL at random moments, under writers and consumers: every acknowledged row is there once, no
# other row is, and each consumer gets each row once.  WEIR_KILLS is the number of kills.
#
# Stream "kept" keeps its rows.  Those of "brief" expire once they are read, so its pages are reused.
use strict;
use warnings FATAL => 'all';

use Differential::Random;
use IPC::Run;
use List::Util qw(sum0);
use Test::More;
use WeirTest;

my $kills = $ENV{WEIR_KILLS} // 3;
my @victims = qw(backend sealer postmaster);
my @consumers = ([qw(kept a)], [qw(kept a)], [qw(kept b)], [qw(brief a)]);
my $node = WeirTest->launch('main', 'restart_after_crash = on', 'log_statement = none', 'jit = off',
	'shared_buffers = 2MB', 'autovacuum_naptime = 1', 'max_parallel_workers_per_gather = 0');

srand($ENV{WEIR_SEED} // 1);

# A transaction writes parts 1 to n.  Part 0 is there to be erased, and -1 to be rolled back.
$node->sql(
	q{CREATE TABLE kept (tx int, part int, payload text) USING weir_stream;
	  CREATE TABLE brief (LIKE kept) USING weir_stream WITH (weir.retention = '1 ms');
	  SELECT weir.create_consumer('kept', 'a'), weir.create_consumer('kept', 'b'),
			 weir.create_consumer('brief', 'a');
	  CREATE TABLE got (place bigserial, consumer text, LIKE kept);
	  CREATE FUNCTION payload(tx int, part int) RETURNS text LANGUAGE sql IMMUTABLE
		RETURN repeat(hashint8(tx::int8 * part)::text, CASE WHEN (tx + part) % 500 = 0 THEN 2000 ELSE 1 END)});

my $last_tx = 0;

sub insert
{
	my ($tx, $first, $last) = @_;

	return "INSERT INTO $tx->{stream} SELECT $tx->{id}, n, payload($tx->{id}, n) FROM generate_series($first, $last) n;";
}

sub new_transaction
{
	my ($kind) = @_;
	my $tx = { id => ++$last_tx, stream => pick(qw(kept brief)), commits => $kind eq 'single' || chance(0.75) };

	$tx->{parts} = $kind eq 'single' ? 1 : $kind eq 'bulk' ? between(500, 10000) : pick(1, 2, 30, 1500);
	my $rows = insert($tx, 1, $tx->{parts});
	my $end = $tx->{commits} ? 'COMMIT' : 'ROLLBACK';
	my %sql = (
		single => $rows,
		bulk => "BEGIN; $rows $end;",
		savepoint => 'BEGIN; SAVEPOINT s;' . insert($tx, -pick(1, 1000), -1) . 'ROLLBACK TO s;'
		  . insert($tx, 0, 0) . "SAVEPOINT s; $rows $end;",
		prepared => "BEGIN; $rows PREPARE TRANSACTION '$end $tx->{id}';\n\\echo $tx->{id}\n$end PREPARED '$end $tx->{id}';");

	$tx->{sql} = "$sql{$kind}\n\\echo $tx->{id}\n";
	return $tx;
}

sub consume
{
	my ($stream, $name, $arguments) = @_;

	return "INSERT INTO got (consumer, tx, part, payload)
			SELECT '$stream $name', * FROM weir.read(NULL::$stream, '$name', $arguments);";
}

sub random_read
{
	my @consumer = @_;

	return 'BEGIN;' . consume(@consumer, pick(1, 100, 5000, 'NULL') . q{, '20 ms'})
	  . weighted(5 => 'COMMIT', 1 => 'ROLLBACK') . ";\n";
}

sub random_chore
{
	return pick('VACUUM kept', 'VACUUM brief', 'CHECKPOINT', 'SELECT weir.sync()',
		"SELECT weir.erase('kept', 'tx > $last_tx AND part = 0')") . ";\n";
}

# Starts psql on a script, and returns once it is connected.  It stays until it is finished.
sub start_client
{
	my ($name, $script) = @_;
	my $client = { input => '', output => '', errors => '' };
	my $file = $node->basedir . "/$name.sql";

	unlink $file;
	PostgreSQL::Test::Utils::append_to_file($file, "SELECT 'pid ' || pg_backend_pid();\n$script");
	$client->{run} = IPC::Run::start(
		[ qw(psql -XAtq -v ON_ERROR_STOP=1 -f), $file, qw(-f - -d), $node->connstr('postgres') ],
		\$client->{input}, \$client->{output}, \$client->{errors},
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	$client->{run}->pump until ($client->{pid}) = $client->{output} =~ /^pid (\d+)\n/;
	return $client;
}

sub children_of
{
	my ($parent) = @_;

	return map { /^(\d+) .*\) \S $parent /s ? $1 : () }
	  map { eval { PostgreSQL::Test::Utils::slurp_file($_) } // () } glob '/proc/[0-9]*/stat';
}

sub kill_and_recover
{
	my ($victim, @clients) = @_;
	my $offset = -s $node->logfile;

	if ($victim eq 'postmaster')
	{
		my ($postmaster) = PostgreSQL::Test::Utils::slurp_file($node->data_dir . '/postmaster.pid') =~ /(\d+)/;

		# Its children go too, as in a power cut: some would wait for ever for a dead one's lock.
		kill 'STOP', $postmaster;
		my @processes = children_of($postmaster);

		$node->kill9;
		kill 'KILL', @processes;
		$_->{run}->finish for @clients;
		$node->start_after(@processes);
	}
	else
	{
		my @pids = $victim eq 'sealer' ? $node->pids('sealer') : map { $_->{pid} } @clients;

		kill('KILL', pick(@pids)) or die "no $victim to kill";
		$_->{run}->finish for @clients;
	}
	$node->wait_for_log(qr/ready to accept connections/, $offset);
}

# How many parts each transaction has among some rows, or "wrong" unless they are 1 to n, intact
sub parts_in
{
	my ($rows) = @_;

	return {
		split /[|\n]/,
		$node->sql(
			"SELECT tx, CASE WHEN array_agg(part ORDER BY part) = ARRAY(SELECT generate_series(1, max(part)))
							  AND bool_and(payload = payload(tx, part)) THEN count(*)::text ELSE 'wrong' END
			   FROM $rows AND part <> 0 GROUP BY tx")
	};
}

# The parts that a stream's transactions must have.  The one that each writer had in flight may be
# there or not, unless it was prepared.
sub parts_expected
{
	my ($stream, $found, @writers) = @_;
	my %parts;

	for my $writer (@writers)
	{
		my %acknowledged = map { $_ => 1 } $writer->{output} =~ /^(\d+)$/mg;
		my @transactions = @{ $writer->{transactions} };
		my $in_flight = $transactions[ keys %acknowledged ];

		$acknowledged{ $in_flight->{id} } = 1 if $in_flight && $found->{ $in_flight->{id} };
		$parts{ $_->{id} } = $_->{parts}
		  for grep { $acknowledged{ $_->{id} } && $_->{commits} && $_->{stream} eq $stream } @transactions;
	}
	return \%parts;
}

my ($transactions, $rows) = (0, 0);
for my $round (1 .. $kills)
{
	my $victim = $victims[ $round % @victims ];
	my $since = "tx > $last_tx";
	my @others = start_client('chores', join '', map { random_chore() } 1 .. 500);
	my @writers;

	for my $number (0 .. $#consumers)
	{
		push @others,
		  start_client("reader$number", join '', map { random_read(@{ $consumers[$number] }) } 1 .. 1000);
	}
	for my $kind (qw(bulk savepoint prepared single))
	{
		my @script = map { new_transaction($kind) } 1 .. ($kind eq 'single' ? 3000 : $kind eq 'bulk' ? 40 : 400);

		push @writers, start_client($kind, join '', map { $_->{sql} } @script);
		$writers[-1]{transactions} = \@script;
	}

	my ($pacer, $commits) = ($writers[-1], between(1, 400));

	$pacer->{run}->pump until $pacer->{output} =~ tr/\n// > $commits;
	kill_and_recover($victim, @writers, @others);
	is(join('', grep { /ERROR/ } map { $_->{errors} } @writers, @others), '', "kill $round, $victim: no errors");

	$node->sql(q{SELECT format('%s PREPARED %L', split_part(gid, ' ', 1), gid) FROM pg_prepared_xacts \gexec});
	$node->sql(join '', map { consume(@$_, 'NULL') } @consumers);

	my %found = (kept => parts_in("kept WHERE $since"), brief => parts_in(q{got WHERE consumer = 'brief a'}));

	for my $stream (qw(kept brief))
	{
		is_deeply($found{$stream}, parts_expected($stream, $found{$stream}, @writers), "$stream has the acknowledged rows");
		$transactions += keys %{ $found{$stream} };
	}
	$rows += sum0 values %{ $found{kept} };

	my $hash = q{SELECT count(*), md5(string_agg(concat_ws(' ', tx, part, payload), ' '))};
	my $in_stream = $node->sql("$hash FROM kept WHERE $since AND part <> 0");

	is($node->sql("$hash FROM (SELECT * FROM got WHERE consumer = 'kept $_' AND part <> 0 ORDER BY place) g"),
		$in_stream, "consumer $_ got each once, in order")
	  for qw(a b);
	$node->sql('TRUNCATE got');
}

is($node->sql('SELECT count(*) FROM kept WHERE part <> 0 AND payload = payload(tx, part)'),
	$rows, 'later kills harmed no earlier row');
ok($node->poll_query_until('postgres', 'SELECT count(*) = 0 FROM brief'), 'retention goes on');
note "$kills kills, $transactions transactions, $rows rows kept; brief takes ",
  $node->sql(q{SELECT pg_size_pretty(pg_table_size('brief'))});

done_testing();
