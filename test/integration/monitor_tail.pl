# weirctl tail prints what COPY and row_to_json print for a heap table with the same rows.
use strict;
use warnings;

use IPC::Run;
use Test::More;

use Weirctl;
use WeirTest;

my $node = WeirTest->launch('main');
my $odd = q{"it's; a ""stream"""};

sub rows_of
{
	my (@arguments) = @_;
	my $tail = Weirctl->run($node, 'tail', '--no-follow', @arguments);

	return $tail->{succeeded} ? $tail->{stdout} : "failed: $tail->{stderr}";
}

sub numbers
{
	my (@rows) = @_;

	return join '', map { "$_\n" } 'n', @rows;
}

$node->sql(
	qq{
	CREATE TABLE oracle (r int, "a,b" text, document json);
	INSERT INTO oracle VALUES (1, E'two\\nlines, "quoted" \\\\ \\u00e9', E'{"a":\\n1}'), (2, '', NULL),
	                          (NULL, NULL, '[]');
	INSERT INTO oracle SELECT n, 'row ' || n FROM generate_series(4, 25000) n;
	CREATE TABLE $odd USING weir_stream AS TABLE oracle;
	CREATE TABLE date (n int) USING weir_stream;
	CREATE ROLE stranger LOGIN});

ok(rows_of('-n', 'all', $odd) eq $node->sql('COPY oracle TO STDOUT (FORMAT csv, HEADER)') . "\n",
	'CSV, over several batches');
ok( rows_of('--from=0', '--format=json', $odd) eq
	  $node->sql(q{SELECT replace(row_to_json(o)::text, E'\n', ' ') FROM oracle o}) . "\n",
	'JSON, a row to a line');

my $unread = Weirctl->start($node, 'tail', '-n', 'all', $odd);
ok( $node->poll_query_until(
		'postgres', q{SELECT state = 'idle' AND state_change < now() - interval '300 ms'
		                FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND query = 'COMMIT'}),
	'no transaction is open while nobody reads the output');
undef $unread;

is(rows_of('date'), numbers(), 'an empty stream, named like a type');
$node->sql('INSERT INTO date SELECT generate_series(0, 19)');
is(rows_of('date'), numbers(10 .. 19), 'the last ten rows, even before their tick');
is(rows_of('-n', 0, 'date'), numbers(), 'none');
is(rows_of('--from=17', 'date'), numbers(17 .. 19), 'from an offset');

my $locker = $node->session;
$locker->query('BEGIN; LOCK TABLE public.date');
my $blocked = Weirctl->start($node, qw(tail date --no-follow -n 2));
$node->wait_until(
	q{SELECT count(*) = 1 FROM pg_stat_activity
	   WHERE wait_event_type = 'Lock' AND query ~ 'weirctl' AND query_start < now() - interval '300 ms'});
$locker->quit;
is($blocked->finish->{stdout}, numbers(18, 19), 'it waits for a lock, and then starts in the right place');

$node->sql(q{SELECT weir.create_consumer('date', 'it''s')});
is(rows_of("--consumer=it's", 'date'), numbers(0 .. 19), 'a consumer gets all');
$node->sql('INSERT INTO date VALUES (20)');
IPC::Run::run([ qw(weirctl tail date --no-follow), "--consumer=it's", '-d', $node->connstr('postgres') ],
	'>', '/dev/full', '2>', \my $full);
like($full, qr/could not write the rows/, 'a failure to write is an error');
is(rows_of("--consumer=it's", 'date'), numbers(20), 'and the consumer has not moved');

my @tails = map { Weirctl->start($node, 'tail', 'date', $_) } '--from=21', "--consumer=it's";

$node->sql('INSERT INTO date VALUES (21), (22)');
$_->await(stdout => qr/^22$/m) for @tails;
$node->wait_until('SELECT lag = 0 FROM weir.consumers');
$node->stop;
$_->await(stderr => qr/lost the server/) for @tails;
$node->start;
$node->sql('INSERT INTO date VALUES (23)');
$_->await(stdout => qr/^23$/m)->await(stderr => qr/connected again/) for @tails;
is($_->{stdout}, numbers(21 .. 23), 'it follows through a restart') for @tails;
pop @tails;

my $standby = $node->launch_standby('standby');
my $replayed = Weirctl->start($standby, qw(tail date --from=23))->await(stdout => qr/^23$/m);

like(Weirctl->run($standby, qw(tail date), "--consumer=it's")->{stderr},
	qr/error: .*(read-only|recovery)/, 'a consumer cannot move on a standby');

$node->sql('TRUNCATE date; INSERT INTO date VALUES (24)');
is($replayed->await(stdout => qr/^24$/m)->{stdout}, numbers(23, 24), 'without one, it follows a standby');
undef $replayed;
$standby->stop;

my $late = Weirctl->run($node, qw(tail date --no-follow --from=20));
is($late->{stdout}, numbers(24), 'it goes on after rows that are gone');
like($late->{stderr}, qr/the 4 rows before offset 24 have expired/, 'and says so');

$node->sql('DROP TABLE public.date');
like($tails[0]->finish->{stderr}, qr/error: .*(was dropped|does not exist)/, 'DROP ends it');

for (
	[ qr/relation "missing" does not exist/, 'missing' ],
	[ qr/"oracle" is not a stream\n.*hint/, 'oracle' ],
	[ qr/permission denied for stream/, $odd, '-U', 'stranger' ],
	[ qr/consumer "nobody".* does not exist|no consumer/, $odd, '--consumer=nobody' ],
	[ qr/does not have weir\n.*hint/, $odd, '-d', $node->connstr('template1') ],
	[ qr/unknown format "xml"\n.*hint/, $odd, '--format=xml' ],
	[ qr/invalid value "-1" for --rows\n.*hint/, $odd, '--rows=-1' ],
	[ qr/more than one place to start/, $odd, '--rows=1', '--from=1' ],
	[ qr/does not apply to tail/, $odd, '--http-port=1' ],
	[ qr/needs the name of a stream/ ])
{
	my ($message, @arguments) = @$_;

	like(rows_of(@arguments), qr/^failed: weirctl: error: .*$message/, "refused: @arguments");
}

$node->stop;
done_testing();
