# COPY's parsers, alone and under sanitizers, against the models in test/fuzz.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use ClientTest qw(output_of);

my $seed = $ENV{WEIR_SEED} // 1;
my $inputs = 300_000 * ($ENV{WEIR_ROUNDS} // 1);
my $program = PostgreSQL::Test::Utils::tempdir() . '/fuzz';
my ($compiler, $headers) = map { scalar output_of($ENV{PG_CONFIG} // 'pg_config', "--$_") } qw(cc includedir-server);

# Without PIE, since older sanitizers cannot start when addresses are randomised widely.
system_or_bail(
	split(' ', $compiler),
	qw(-O1 -g -no-pie -D_GNU_SOURCE -Isrc -fsanitize=address -fsanitize=undefined),
	'-fno-sanitize-recover=all',
	"-I$headers",
	'-o', $program,
	glob('test/fuzz/*.c src/copy/split.c src/copy/plain_*.c'), '-lm');

# The leak checker needs ptrace, which containers often deny, and the parsers allocate nothing.
$ENV{ASAN_OPTIONS} = 'detect_leaks=0';
my ($output, $errors);
ok(IPC::Run::run([ $program, $seed, $inputs ], '>', \$output, '2>', \$errors),
	"$inputs inputs from seed $seed")
  or diag $errors;

my @parsers = map { [split] } split /\n/, $output;
is(scalar @parsers, 11, 'every parser ran');
for (@parsers)
{
	my ($name, $accepted, $declined) = @$_;

	ok($accepted > $declined / 20 && $declined > $accepted / 20,
		"$name accepted $accepted and declined $declined");
}

done_testing();
