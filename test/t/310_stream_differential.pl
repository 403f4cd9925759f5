# Random transactions and queries have the same outcomes on a stream as on a heap table.  WEIR_SEED
# is the first seed and WEIR_ROUNDS the number of seeds.
use strict;
use warnings FATAL => 'all';

use Differential::Session;
use List::Util qw(first);
use StreamScript;
use Test::More;
use WeirTest;

my $first_seed = $ENV{WEIR_SEED} // 1;
my $rounds = $ENV{WEIR_ROUNDS} // 3;
my $node = WeirTest->launch('main', 'log_statement = none', 'jit = off', 'statement_timeout = 1min');
my ($steps, $errors) = (0, 0);

sub outcome
{
	my ($step) = @_;

	return $step->{state} // join "\n", map { join '|', @$_ } @{ $step->{rows} };
}

for my $seed ($first_seed .. $first_seed + $rounds - 1)
{
	srand $seed;
	my $script = StreamScript->new(30);
	my @heap = $script->steps('heap');
	my @stream = $script->steps('stream');

	run_steps($node, @heap);
	run_steps($node, @stream);

	my $differs = first { outcome($heap[$_]) ne outcome($stream[$_]) } 0 .. $#heap;

	$steps += @heap;
	$errors += grep { $_->{state} } @heap;
	next if ok(!defined $differs, "seed $seed");
	note join "\n", map { $_->{sql} } @stream[ 0 .. $differs ];
	diag "$stream[$differs]{sql}\nheap: ", outcome($heap[$differs]), "\nstream: ",
	  outcome($stream[$differs]), ' ', $stream[$differs]{message} // '';
}

note "$steps statements, of which $errors failed on both";
cmp_ok($errors, '<', $steps / 10, 'most statements succeed');
unlike(PostgreSQL::Test::Utils::slurp_file($node->logfile), qr/WARNING|PANIC/, 'the log has no warning');

done_testing();
