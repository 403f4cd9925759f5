# However a client cuts its data into messages, and however the COPY ends, a stream acts as heap.
use strict;
use warnings;

use IPC::Run;
use Symbol qw(gensym);
use Test::More;

use ClientTest qw(compile output_of);
use CopyTest qw(parser_counts);
use WeirTest;

my ($include, $lib) = map { scalar output_of($ENV{PG_CONFIG} // 'pg_config', "--$_") } qw(includedir libdir);
my $program = compile('copy_client', "-I$include", "-L$lib", "-Wl,-rpath,$lib", '-lpq');
my $node = WeirTest->launch('main', 'log_statement = none');
my @methods = qw(heap weir_stream);

$node->sql("CREATE SCHEMA $_; CREATE TABLE $_.t (a int, b text) USING $_") for @methods;
@ENV{qw(PGHOST PGPORT PGDATABASE PGCLIENTENCODING)} = ($node->host, $node->port, 'postgres', 'UTF8');

sub client
{
	my ($method, $options, @arguments) = @_;

	return [
		$program, "SET weir.require = on; SET client_min_messages = debug1; COPY $method.t FROM STDIN ($options)",
		@arguments
	];
}

sub contents
{
	my ($method) = @_;
	return $node->sql("SELECT count(*), sum(hashtext(t::text)) FROM $method.t");
}

# Returns the stream's parser counts.
sub same_as_heap
{
	my ($name, $expected, $data, @arguments) = @_;
	my (%outcome, $output, $messages);

	for my $method (@methods)
	{
		IPC::Run::run(client($method, @arguments), '<', \$data, '>', \$output, '2>', \$messages);
		$outcome{$method} = $output . $messages =~ s/^DEBUG: .*\n(DETAIL: .*\n)?//gmr . contents($method);
	}
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($outcome{weir_stream}, $outcome{heap}, "$name: as on heap");
	like($outcome{weir_stream}, $expected, "$name: the outcome meant");
	return [ parser_counts($messages) ];
}

sub lines
{
	my ($count) = @_;
	return join '', map { qq{$_,"\xe2\x82\xac ""$_"""\r\n} } 1 .. $count;
}

# Rows of 19 bytes, as is the header
sub binary_rows
{
	my ($count) = @_;
	return join '', "PGCOPY\n\xff\r\n\0", "\0" x 8, map { pack 'n N N N/a', 2, 4, $_, "\xe2\x82\xacab" } 1 .. $count;
}

for my $bytes (1, 7, 100_000)
{
	my $count = $bytes > 1000 ? 20_000 : 200;

	same_as_heap("CSV in messages of $bytes", qr/^COPY $count\n/, lines($count), 'format csv', $bytes);
	same_as_heap("binary in messages of $bytes", qr/^COPY $count\n/, binary_rows($count), 'format binary', $bytes);
}
is_deeply(same_as_heap('a line to a message', qr/^COPY 200\n/, lines(200), 'format csv', 0),
	[ 199, 1, 0 ], 'a line to a message is parsed directly');
is_deeply(same_as_heap('a row to a message', qr/^COPY 200\n/, binary_rows(200), 'format binary', 19),
	[ 200, 0, 0 ], 'a row to a message is parsed directly');

for my $bytes (0, 1, 1000)
{
	same_as_heap("a bad byte ($bytes)", qr/invalid byte.*line 4\n/s, lines(3) . "4,\xe2\x82\r\n" . lines(3), 'format csv', $bytes);
	same_as_heap("half a character ($bytes)", qr/invalid byte.*line 4\n/s, lines(3) . "4,\xe2\x82", 'format csv', $bytes);
	same_as_heap("the client gives up ($bytes)", qr/no more.*line 4\n/s, lines(3), 'format csv', $bytes, 'no more');
	same_as_heap("data after the end ($bytes)", qr/^COPY 2\n/, "1\ta\n2\tb\n\\.\n3\tc\n", 'format text', $bytes);
	same_as_heap("transcoding ($bytes)", qr/^COPY 9\n/, "1,\xe9\n" x 9, "format csv, encoding 'LATIN1'", $bytes);
	same_as_heap("binary after the end ($bytes)", qr/after EOF marker/, binary_rows(3) . "\xff\xffx", 'format binary', $bytes);
}

# Returns a client that has sent more than a block of rows, and the pipe on which it waits for more.
sub stalled_client
{
	my ($messages) = @_;
	my $data = lines(10_000);
	my $bytes = length $data;
	my $input = gensym;
	my $client = IPC::Run::start(client('weir_stream', 'format csv', 0), '<pipe', $input, '>&', $messages);

	$input->blocking(1);
	print $input $data;
	$input->flush;
	$node->wait_until("SELECT relid = 'weir_stream.t'::regclass AND command = 'COPY FROM' AND type = 'PIPE'"
		  . " AND tuples_processed = 10000 AND bytes_processed = $bytes FROM pg_stat_progress_copy");
	return ($client, $input);
}

my $idle = 'SELECT count(*) = 0 FROM pg_stat_progress_copy';
my ($client, $input) = stalled_client(\my $messages);
$node->sql('SELECT pg_cancel_backend(pid) FROM pg_stat_progress_copy');
close $input;
$client->finish;
like($messages, qr/canceling statement/, 'a COPY in progress is shown, and can be cancelled');

($client, $input) = stalled_client(\$messages);
$client->kill_kill;
$node->wait_until($idle);
is(contents('weir_stream'), contents('heap'), 'neither that nor a lost client leaves rows');

$node->stop;
done_testing();
