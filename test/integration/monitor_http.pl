# weirctl monitor answers only with its token, only reads, and shows only what its role may see.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Weirctl;
use WeirTest;

my $node = WeirTest->launch('main');

$node->sql(
	q{
	CREATE ROLE guest LOGIN;
	CREATE TABLE public_events (n int) USING weir_stream;
	CREATE TABLE secret_events (n int) USING weir_stream;
	CREATE TABLE secret_total WITH (weir.continuous) AS SELECT sum(n) FROM secret_events;
	INSERT INTO public_events SELECT generate_series(1, 1500);
	CREATE TABLE "odd""; --" ("%I ""x" text, big bigint);
	INSERT INTO "odd""; --" VALUES (E'"\\\\\n\t\u00e9', 9007199254740993), (repeat('x', 9999), NULL);
	CREATE TABLE notes AS SELECT n, n % 2 = 0 AS is_open FROM generate_series(1, 4) n;
	ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
	CREATE POLICY open ON notes USING (is_open);
	GRANT SELECT ON public_events, notes TO guest;
	CREATE SEQUENCE counter;
	CREATE VIEW writer AS SELECT nextval('counter');
	CREATE FUNCTION public.to_json(bigint[]) RETURNS json LANGUAGE sql AS 'SELECT json ''"planted"'''});
$node->accelerate(secret => 'SELECT big FROM "odd""; --" WHERE big = $1');

my $admin = Weirctl->monitor($node);
my $guest = Weirctl->monitor($node, '-d', $node->connstr('postgres') . ' user=guest');
my ($origin, $port, $token) = $admin->{address} =~ m{^(http://127\.0\.0\.1:(\d+))/([0-9a-f]{32})/$}
  or BAIL_OUT("unexpected address $admin->{address}");

sub status
{
	my ($method, $address) = @_;

	return $admin->request($method, $address)->{status};
}

sub column
{
	my ($outcome) = @_;

	return $outcome->{error}{message} if $outcome->{error};
	return join ' ', map { $_->[0] // 'null' } @{ $outcome->{rows} };
}

my ($other_token) = $guest->{address} =~ m{/(\w+)/$};
my $near_token = substr($token, 0, -1) . ($token =~ /0$/ ? '1' : '0');

is(status(GET => "$origin/$token/$_"), 200, "with the token: /$_") for '', 'page.js', 'server.sql';
is(status(GET => "$origin/$_"), 403, 'refused without the token')
  for '', 'page.js', 'server.sql', "$other_token/", "$near_token/", "${token}0/", "?token=$token";
is(status(POST => "$origin/$token/server.sql"), 405, 'only GET is taken');
is(status(GET => "$origin/$token/other.sql"), 404, 'only its own queries are run');
is(status(GET => "$origin/$token/server.sql?" . 'v=1&' x 5), 400, 'too many values');

my $hex_port = sprintf '%04X', $port;
is_deeply([ (slurp_file('/proc/net/tcp') =~ /^ *\d+: (\w+):$hex_port \S+ 0A /mg) ],
	['0100007F'], 'it listens on loopback alone');
like(Weirctl->run($node, 'monitor', "--http-port=$port")->{stderr},
	qr/could not listen on port $port: .*\n.*hint/, 'a port that is taken');

like(column($admin->ask(result => 'public.writer', '', 'f')), qr/read-only transaction/, 'a view cannot write');
is($node->sql('SELECT is_called FROM counter'), 'f', 'and has not');
like($admin->ask('statements')->{rows}[0][8], qr/^\[0,/, "a user's function cannot stand in for a built-in one");

is_deeply(
	$admin->ask(result => 'public."odd""; --"', 'big', 'f')->{rows},
	[ [ qq{"\\\n\t\x{e9}}, '9007199254740993' ], [ 'x' x 500, undef ] ],
	'names and values stay text, and long ones are cut');
is(scalar @{ $admin->ask(result => 'public.notes', 'n; DROP TABLE notes', 'f')->{rows} }, 4,
	'so does the name of a sort column');
is(column($admin->ask(result => 'public.public_events', 'n', 't')),
	join(' ', reverse 501 .. 1500), 'of a stream, the newest rows');

is(column($guest->ask('streams')), 'public.public_events', 'a role sees its own streams');
is(column($guest->ask('queries')), '', 'and queries');
is(column($guest->ask('relations')), 'public.public_events public.notes', 'and tables');
is(column($guest->ask(result => 'public.notes', 'n', 'f')), '2 4', 'under row security');
like(column($guest->ask(result => "public.$_", '', 'f')), qr/permission denied/, "not $_")
  for qw(secret_events secret_total);
is(column($guest->ask(statement_sql => 'secret')) . column($guest->ask('statements')), '', "nor another's statement");
is(column($guest->ask('tables')), '', 'nor its table');
is(column($guest->ask(query_sql => 'public.secret_total')), '', "nor another's definition");
like(column($admin->ask(query_sql => 'public.secret_total')), qr/sum/, 'which its owner does');

my $locker = $node->session;
$locker->query('BEGIN; LOCK TABLE public_events');
is($admin->ask(result => 'public.public_events', '', 'false')->{error}{sqlstate},
	'55P03', 'it does not queue behind a lock');
like(column($admin->ask('streams')), qr/public_events/, 'and still lists a stream that is locked');
$locker->quit;

undef $guest;
$node->wait_until(q{SELECT count(*) = 1 FROM pg_stat_activity WHERE application_name <> '' AND state = 'idle'});
my $backend = $node->sql(q{SELECT pid FROM pg_stat_activity WHERE application_name <> '' AND state = 'idle'});

kill 'STOP', $backend;
my $silence = $admin->ask('server')->{error};
kill 'CONT', $backend;
ok($silence->{lost}, "a server that hangs counts as lost: $silence->{message}");
is(column($admin->ask('server')), 'postgres', 'and the next request connects again');

$node->stop;
done_testing();
