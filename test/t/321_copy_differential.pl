# Generated and damaged files give a stream the rows, notices and errors that they give a heap table.
use strict;
use warnings;

use Data::Dumper;
use List::Util qw(sum0);
use Test::More;

use CopyTest;
use CopyTest::Generator;
use CopyTest::Types;
use WeirTest;

my $first_seed = $ENV{WEIR_SEED} // 1;
my $rounds = $ENV{WEIR_ROUNDS} // 2;
my $cases_per_round = 300;

my $node = WeirTest->launch('main', 'log_statement = none', 'log_min_messages = fatal');
$node->sql(type_definitions());

$Data::Dumper::Useqq = $Data::Dumper::Sortkeys = 1;
my %total;
for my $seed ($first_seed .. $first_seed + $rounds - 1)
{
	srand $seed;
	my @cases = compare_loads($node, map { random_case() } 1 .. $cases_per_round);
	my @differing = sort { length $a->{data} <=> length $b->{data} } grep { $_->{heap} ne $_->{stream} } @cases;
	my @loaded = grep { $_->{heap} =~ /^copied/ } @cases;
	my @handed_over = grep { !@{ $_->{counts} } } @loaded;

	is(scalar @differing, 0, "seed $seed: no case differs") or diag Dumper($differing[0]);
	is(scalar @handed_over, 0, "seed $seed: every load took the fast path") or diag Dumper($handed_over[0]);
	$total{loaded} += @loaded;
	$total{refused} += grep { $_->{heap} =~ /^CONTEXT: .*COPY t|^COPY t/m && $_->{heap} =~ /^ERROR/m } @cases;
	$total{direct_rows} += sum0 map { $_->{counts}[0] // 0 } @loaded;
	$total{stock_rows} += sum0 map { $_->{counts}[1] // 0 } @loaded;
}

note join ', ', map { "$_: $total{$_}" } sort keys %total;
cmp_ok($total{$_}, '>', $rounds * $cases_per_round / 4, "many files were $_") for qw(loaded refused);
cmp_ok($total{direct_rows}, '>', 10 * $total{stock_rows}, 'most rows were parsed directly');

$node->stop;
done_testing();
