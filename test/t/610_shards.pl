# The paper's three applications, analytical queries and a stream on three shards, none of which
# could hold all the data in memory.  The oracle is one server's stock plans.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use ShardTest;

my ($coordinator, @shards) = ShardTest::launch(3, 'weir.memory = 4MB');
my $load = "\\set scale 0.01\n" . slurp_file('bench/workloads/paper/load.sql');
my %sharded = map { $_ => slurp_file("bench/shards/$_.sql") } qw(trajectory portal spam);
my %original = (
	trajectory => $sharded{trajectory},
	portal => q{SELECT webpage.*, rootsite.* FROM webpage, rootsite
	             WHERE language = 'en' AND root_site_id = rootsite.id AND webpage.id = ANY ($1)},
	spam => q{SELECT count(*) FROM graph WHERE src IN (SELECT dst FROM graph WHERE src = $1)
	             AND dst IN (SELECT dst FROM graph WHERE src = $1)});

srand($ENV{WEIR_SEED} // 1);
my %arguments = (
	trajectory => [ map { [ int rand 10, int rand 100, q{'%:2_:%'} ] } 1 .. 30 ],
	portal => [ map { [ q('{) . join(',', map { int rand 4000 } 1 .. 50) . q(}'::bigint[]) ] } 1 .. 30 ],
	spam => [ map { [ int rand 2000 ] } 1 .. 30 ]);

sub one_server
{
	my ($sql) = @_;

	return $coordinator->from_stock($sql, 'single');
}

sub literal_calls
{
	my ($sql, $calls) = @_;

	my @statements;
	for my $values (@$calls)
	{
		push @statements, $sql =~ s/\$(\d)/$values->[ $1 - 1 ]/gr;
	}
	return join ';', @statements;
}

sub prepared_calls
{
	my ($sql, $calls, $mode) = @_;

	return join ';', "SET plan_cache_mode = $mode", "PREPARE q AS $sql",
	  map { 'EXECUTE q(' . join(', ', @$_) . ')' } @$calls;
}

sub hits
{
	my ($name) = @_;

	return split /\n/, $coordinator->sql(
		"SELECT sum(hits) FROM weir_shards.statements WHERE split_part(name, '/', 1) = '$name' GROUP BY shard ORDER BY shard");
}

# The portal's rows have no order.
sub comparable
{
	my ($name, $answers) = @_;

	return $name eq 'portal' ? join "\n", sort split /\n/, $answers : $answers;
}

$coordinator->sql($load);
$coordinator->sql('CREATE DATABASE single TEMPLATE postgres');
$coordinator->declare($_, $original{$_}, 'single') for sort keys %original;
$coordinator->sync('single');
like($coordinator->sql('SELECT state FROM weir.tables UNION SELECT state FROM weir.statements', 'single'),
	qr/no_memory/, 'the tables and the statements do not fit in one server');
$coordinator->sql('DROP EXTENSION weir CASCADE', 'single');

$coordinator->declare(trajectory => $original{trajectory});
$coordinator->sql(slurp_file('bench/shards/layout.sql'));
is($coordinator->sql('SELECT name FROM weir_shards.declaration UNION ALL SELECT name FROM weir.statements'),
	'trajectory', 'a declaration goes with its table');
$coordinator->sql("SELECT weir_shards.accelerate('$_', \$sql\$$sharded{$_}\$sql\$)") for qw(portal spam);
$coordinator->sql('SELECT weir_shards.sync()');
is($coordinator->sql(q{SELECT state, count(*) FROM weir_shards.statements GROUP BY 1}), 'ready|12',
	'they fit in three');
is($_->sql(q{SELECT count(*) FROM weir.tables WHERE state = 'ready'}), 4, 'with the tables\' blocks') for @shards;

# Requests in all: to one shard, to each, or to one and then to each
my %requests = (trajectory => 1, portal => 3, spam => 4);
for my $name (sort keys %sharded)
{
	my $calls = $arguments{$name};
	my $expected = comparable($name, one_server(literal_calls($original{$name}, $calls)));
	my %ways = (
		literals => literal_calls($sharded{$name}, $calls),
		map { $_ => prepared_calls($sharded{$name}, $calls, $_) } qw(force_generic_plan force_custom_plan));

	for my $way (sort keys %ways)
	{
		my @before = hits($name);

		is(comparable($name, $coordinator->sql($ways{$way})), $expected, "$name, $way: one server's answers");

		my @after = hits($name);
		my @gained = map { $after[$_] - $before[$_] } 0 .. 2;

		is($gained[0] + $gained[1] + $gained[2], $requests{$name} * @$calls, "$name, $way: every request is a hit");
		is(scalar(grep { $_ > 0 } @gained), 3, "$name, $way: on each shard (@gained)");
	}
}
is($_->sql('SELECT sum(fallbacks) FROM weir.statements'), 0, 'a shard has not fallen back') for @shards;

my $writes = q{UPDATE rootsite SET summary = 'new' WHERE id % 50 = 0; DELETE FROM rootsite WHERE id % 50 = 1;
	UPDATE webpage SET language = 'en' WHERE id % 7 = 0; DELETE FROM graph WHERE dst % 31 = 0;
	INSERT INTO map SELECT src, dst, ':22:', -1 FROM generate_series(0, 9) src, generate_series(0, 99) dst};
one_server($writes);
$coordinator->sql("$writes; SELECT weir_shards.sync()");
$_->sql('ALTER DATABASE postgres SET weir.require = on') for @shards;
is( comparable($_, $coordinator->sql(literal_calls($sharded{$_}, $arguments{$_}))),
	comparable($_, one_server(literal_calls($original{$_}, $arguments{$_}))),
	"$_ follows writes") for sort keys %sharded;
$_->sql('ALTER DATABASE postgres RESET weir.require') for @shards;

my $events = q{INSERT INTO bid SELECT n % 20, n * 7 % 1000, timestamptz '2024-01-01' + n * interval '1 s'
	FROM generate_series(%d, %d) n} =~ s/ % / %% /gr;
my $by_auction = q{SELECT auction, date_bin('1 min', ts, '2000-01-01') AS minute, count(*), max(price) FROM bid GROUP BY 1, 2};
my $table = 'CREATE TABLE bid (auction bigint, price numeric, ts timestamptz)';

one_server("$table; " . sprintf $events, 1, 1000);
$coordinator->sql(
	"$table USING weir_stream WITH (weir.event_time = 'ts', weir.lateness = '1 h', weir.max_size = '1GB');"
	  . sprintf($events, 1, 400) . qq{;
	SELECT weir_shards.distribute('bid', 'auction');
	SELECT weir_shards.create_query('by_auction', \$\$$by_auction\$\$, '{"latency": "20 ms"}');
	SELECT weir_shards.create_query('by_minute_parts',
	  \$\$SELECT weir.tumble(ts, '1 min') AS minute, count(*), sum(price) FROM bid GROUP BY 1\$\$);
	CREATE VIEW by_minute AS
	  SELECT minute, sum(count) AS bids, sum(sum) / sum(count) AS average FROM by_minute_parts GROUP BY 1;}
	  . sprintf($events, 401, 1000)
	  . '; SELECT weir_shards.sync()');
is($_->sql('SELECT event_time, lateness, max_size, rows > 0 FROM weir.streams WHERE stream = \'bid\'::regclass'),
	'ts|01:00:00|1073741824|t', 'a shard has a stream with those options') for @shards;
is($coordinator->sql('SELECT * FROM by_auction ORDER BY 1, 2'), one_server("$by_auction ORDER BY 1, 2"),
	'a continuous query by the key needs no merging');
like($coordinator->sql('EXPLAIN (COSTS off) SELECT * FROM by_auction WHERE auction = 3'),
	qr/\AForeign Scan on by_auction_shard\d by_auction\z/, 'and a key is read from one shard');
is($coordinator->sql('SELECT lower(minute), bids, average FROM by_minute ORDER BY 1'),
	one_server(q{SELECT date_bin('1 min', ts, '2000-01-01'), count(*), avg(price) FROM bid GROUP BY 1 ORDER BY 1}),
	'any other is merged by a view');

# Undeclared queries, and a cursor as postgres_fdw declares it
my $grouped = 'SELECT src, count(*), sum(dst) FROM graph WHERE dst > 100 GROUP BY 1 ORDER BY 1';
$_->sql(q{ALTER DATABASE postgres SET session_preload_libraries = auto_explain;
	ALTER DATABASE postgres SET auto_explain.log_min_duration = 0}) for @shards;
is($coordinator->sql($grouped), one_server($grouped), 'an aggregate by the key');
like(slurp_file($_->logfile), qr/DECLARE c\d+ CURSOR.*WeirAggregate.*WeirScan/s, 'runs on a shard\'s blocks') for @shards;
{
	local $ENV{PGAPPNAME} = 'postgres_fdw';
	my $cursor = q{BEGIN; SET LOCAL weir.require = on; DECLARE c1 CURSOR FOR SELECT price FROM bid WHERE price > 0;
		MOVE 2 c1; MOVE BACKWARD ALL c1; FETCH ALL c1};

	is($shards[0]->sql($cursor), $shards[0]->from_stock('SELECT price FROM bid WHERE price > 0'), 'its cursor can be rewound');

	my $vertex = $shards[0]->sql('SELECT min(src) FROM graph');
	my $declared = "SELECT dst FROM graph WHERE src = $vertex";
	my $opened = "BEGIN; SET LOCAL weir.require = on; SET LOCAL weir.enable_scan = off; DECLARE c1 CURSOR FOR $declared; MOVE 2 c1";

	is($shards[0]->sql("$opened; MOVE BACKWARD ALL c1; FETCH ALL c1"), $shards[0]->from_memory($declared),
		'also over a declared statement');
	like($shards[0]->error_of("$opened; FETCH PRIOR c1"), qr/can only scan forward/, 'which refuses to step back');
}

# A shard goes down between two fetches of a cursor, and stays down.
my $session = $coordinator->session;
my $on_shard = $coordinator->sql('SELECT src, dst FROM map_shard0 LIMIT 1') =~ s/(.*)\|(.*)/src = $1 AND dst = $2/r;

$session->query_safe('BEGIN; DECLARE edges CURSOR FOR SELECT * FROM graph; MOVE 5 edges');
$shards[2]->stop('immediate');
$coordinator->send_to($session, 'FETCH ALL edges');
like($coordinator->result_of($session), qr/\Apsql:.*ERROR:/s, 'a shard that is lost on the way is an error, with no rows');
$session->quit;
for my $sql (literal_calls($sharded{portal}, [ $arguments{portal}[0] ]), literal_calls($sharded{spam}, [ [1] ]),
	'SELECT * FROM by_minute', q{UPDATE rootsite SET summary = 'lost' WHERE id = 0})
{
	my (undef, $rows, $error) = $coordinator->psql('postgres', $sql);

	like("$rows$error", qr/\Apsql:.*could not connect to server "s2"/, 'so is one that is down');
}
is($shards[0]->sql('SELECT summary FROM rootsite WHERE id = 0'), 'new', 'the write reached no shard');
is($coordinator->sql("SELECT count(*) FROM map WHERE $on_shard"), 21, 'a key on another shard is still served');

done_testing();
