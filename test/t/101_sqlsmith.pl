# sqlsmith's statements, sent as they are over attached tables and then accelerated, cause no crash
# and no internal error that stock PostgreSQL does not have.  Their answers depend on the plan, so
# they are not compared.  WEIR_SEED and WEIR_ROUNDS are as for the differential test.
use strict;
use warnings;

use List::Util qw(first);
use PostgreSQL::Test::Utils;
use Test::More;

use ClientTest qw(find_program need output_of);
use Differential::Round;
use Differential::Session;

my $first_seed = $ENV{WEIR_SEED} // 1;
my $rounds = $ENV{WEIR_ROUNDS} // 1;
my $spare_rounds = 2;
my $statements_per_round = 300;

need(find_program('sqlsmith'), 'sqlsmith');

my $node = start_cluster('sqlsmith');

# It calls any function that it finds, so it gets no privileges but those of the tables' owner.
$node->safe_psql(
	'postgres', q{
	CREATE ROLE smith LOGIN;
	GRANT CREATE ON DATABASE postgres TO smith;
	ALTER SCHEMA public OWNER TO smith;
	ALTER ROLE smith SET statement_timeout = '2s'});
$ENV{PGUSER} = 'smith';

my %count = map { $_ => 0 } qw(statements accelerated served);

sub statements_for
{
	my ($seed) = @_;
	my $round = Differential::Round->new($node, $seed);

	# It joins without conditions.
	$node->safe_psql('postgres', "DELETE FROM $_->{name} WHERE id > 12; ANALYZE $_->{name}; SELECT weir.attach('$_->{name}')")
	  for @{ $round->{tables} };
	my $statements = output_of('sqlsmith', '--dry-run', '--exclude-catalog', "--seed=$seed",
		"--max-queries=$statements_per_round", '--target=' . $node->connstr('postgres'));

	# Sampling is refused, and is in most of its longer statements.
	return map { s/tablesample \w+ \([\d.]+\)//gr } grep { /\S/ } split /;$/m, $statements;
}

sub rolled_back
{
	my ($setting, $sql) = @_;
	return ({ sql => "BEGIN; SET LOCAL $setting;" }, { sql => "$sql;" }, { sql => 'ROLLBACK;' });
}

# Returns what went wrong, if anything.
sub try_statement
{
	my ($sql) = @_;
	my @stock = rolled_back('weir.enabled = off', $sql);
	my @steps = rolled_back('weir.enabled = on', $sql);
	my $accelerate = { sql => "SELECT weir.accelerate('s', \$smith\$$sql\$smith\$);" };
	my $hits = { sql => q{SELECT hits FROM weir.statements WHERE name = 's';} };

	push @steps, $accelerate if $sql =~ /^\s*(select|with)/i;
	run_steps($node, @stock, @steps);
	$count{statements}++;
	if ($accelerate->{rows} && !$accelerate->{state})
	{
		my @more = (
			{ sql => 'SELECT weir.sync();' }, { sql => q{SELECT weir.explain('s');} },
			(map { rolled_back("weir.placement = $_", $sql) } qw(fused worker)),
			{ sql => 'SELECT weir.sync();' }, $hits, { sql => q{SELECT weir.decelerate('s');} });

		run_steps($node, @more);
		push @steps, @more;
		$count{accelerated}++;
		$count{served}++ if @{ $hits->{rows} } && $hits->{rows}[0][0] > 0;
	}

	my $bad = first { ($_->{state} // '') =~ /^(XX|lost)/ && $_->{state} ne ($stock[1]{state} // '') } @steps;
	return $bad && "$bad->{state}: $bad->{message}\n$bad->{sql}\nfor: $sql";
}

# What a seed gives depends on the functions in the catalog, so spare rounds make up for a thin one.
my $least_served = $rounds * $statements_per_round / 50;

for my $round (0 .. $rounds + $spare_rounds - 1)
{
	my $seed = $first_seed + $round;

	last if $round >= $rounds && $count{served} > $least_served;
	is(join("\n\n", grep { $_ } map { try_statement($_) } statements_for($seed)), '', "seed $seed: no internal error");
}
diag join ', ', map { "$count{$_} $_" } qw(statements accelerated served);
cmp_ok($count{served}, '>', $least_served, 'some were served from memory');
unlike(slurp_file($node->logfile), qr/terminated by signal|PANIC/, 'nothing crashed');

$node->stop;
done_testing();
