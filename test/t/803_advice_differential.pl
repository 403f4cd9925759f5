# The differential test's statements are sent with literals, and the advice on each is pasted.  A
# verified call must match it.  WEIR_SEED and WEIR_ROUNDS are as for that test.
use strict;
use warnings;

use Test::More;

use Differential::Round;
use Differential::Session;

my $first_seed = $ENV{WEIR_SEED} // 1;
my $rounds = $ENV{WEIR_ROUNDS} // 1;
my $statements_per_round = 28;
my $node = start_cluster('advice', "shared_preload_libraries = 'weir, pg_stat_statements'");
my %count = map { $_ => 0 } qw(sent advised verified matched);

$node->safe_psql('postgres', 'CREATE SCHEMA stats; CREATE EXTENSION pg_stat_statements SCHEMA stats');

sub steps_for
{
	my ($sql) = @_;

	return map { +{ sql => $_ } } 'SELECT stats.pg_stat_statements_reset();', "$sql;",
	  'CREATE TEMP TABLE advice AS SELECT * FROM weir.advise(1);',
	  'SELECT can_accelerate, verified, coalesce(call, reason) FROM advice;',
	  'SELECT call FROM advice \gexec',
	  "SELECT weir.sync(); SELECT name IS NOT NULL FROM weir.match(\$sent\$$sql\$sent\$);",
	  'DROP TABLE advice; SELECT weir.decelerate(name) FROM weir.statements;';
}

# Returns what is wrong, if anything.
sub judge
{
	my (undef, $sent, $advise, $advice, $paste, $match) = @_;

	return if $sent->{state};
	return "$advise->{message} for $sent->{sql}" if $advise->{state};
	my ($possible, $verified, $text) = @{ $advice->{rows}[0] };
	my $matches = $match->{rows}[-1][0] =~ /t$/;

	$count{sent}++;
	note "$sent->{sql}\n  $verified: $text" if !$matches;
	return if $possible ne 't';
	$count{advised}++;
	$count{verified}++ if $verified eq 't';
	$count{matched}++ if $matches;
	return "$paste->{message} from $text" if $paste->{state};
	return $verified eq 't' && !$matches ? "$text does not match $sent->{sql}" : ();
}

for my $seed ($first_seed .. $first_seed + $rounds - 1)
{
	my $round = Differential::Round->new($node, $seed);
	my @trials = map { [ steps_for($round->statement($_)->{calls}[0]{literal}) ] } 1 .. $statements_per_round;

	run_steps($node, map { @$_ } @trials);
	is(join("\n\n", map { judge(@$_) } @trials), '', "seed $seed: calls work, and verified ones match");
}
diag join ', ', map { "$count{$_} $_" } qw(sent advised verified matched);
cmp_ok($count{verified}, '>', $count{sent} / 2, 'most were verified');
cmp_ok($count{matched}, '>', $count{sent} * 0.7, 'and more matched');

done_testing();
