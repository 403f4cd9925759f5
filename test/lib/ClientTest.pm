# What the tests of client libraries share: a server with accelerated statements, and the check
# that a client got stock PostgreSQL's answers from memory.
package ClientTest;

use strict;
use warnings;
use Exporter 'import';
use File::Spec;
use IPC::Run;
use List::Util qw(first);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT = qw(compile customers find_program is_served need output_of start_shop statement_for);

my $statement = 'SELECT p.id, c.name, p.total, p.placed'
  . ' FROM purchase p JOIN customer c ON c.id = p.customer_id WHERE p.customer_id = $1 ORDER BY p.id';

# Enough calls for drivers to prepare on the server, and for it to turn to a generic plan.  Some
# find nothing, and one is too large for a smallint.
sub customers { return (1, 2, 3, 0, 50, 7, 7, 40000, 99, -1, 12, 1) }

sub statement_for
{
	my ($customer) = @_;
	return $statement =~ s/\$1/$customer/r;
}

sub find_program
{
	my ($name) = @_;
	return first { -x } map { "$_/$name" } File::Spec->path, '/usr/sbin';
}

# Skips the test if the client is missing, unless WEIR_REQUIRE_CLIENTS is set.
sub need
{
	my ($found, $package) = @_;

	return if $found;
	die "$package is not installed" if $ENV{WEIR_REQUIRE_CLIENTS};
	plan skip_all => "$package is not installed";
}

# Returns the standard output, and the standard error too in list context.
sub output_of
{
	my @command = @_;
	my ($output, $errors);

	IPC::Run::run(\@command, '<', \undef, '>', \$output, '2>', \$errors) or die "@command: $errors";
	chomp $output;
	return wantarray ? ($output, $errors) : $output;
}

# Builds test/clients/NAME.c, and returns the program.
sub compile
{
	my ($name, @flags) = @_;
	my $program = PostgreSQL::Test::Utils::tempdir() . "/$name";

	system_or_bail(split(' ', $ENV{CC} // 'cc'), '-o', $program, "test/clients/$name.c", @flags);
	return $program;
}

# Also points libpq's environment at the server.
sub start_shop
{
	my @settings = @_;
	my $node = PostgreSQL::Test::Cluster->new('shop');

	$node->init;
	$node->append_conf('postgresql.conf', $_) for "shared_preload_libraries = 'weir'", @settings;
	$node->start;
	$node->safe_psql(
		'postgres', qq{
		CREATE EXTENSION weir;
		CREATE TABLE customer (id bigint PRIMARY KEY, name varchar(40) NOT NULL);
		CREATE TABLE purchase (id int PRIMARY KEY, customer_id bigint, total numeric(8,2), placed timestamp);
		INSERT INTO customer SELECT i, 'customer ' || i FROM generate_series(1, 100) i;
		INSERT INTO purchase
		SELECT i, i % 100 + 1, nullif(i % 7, 0) * 1.25, timestamp '2024-01-01' + i * interval '1001 s'
		  FROM generate_series(1, 1000) i;
		ANALYZE;
		SELECT weir.accelerate('by_id', \$\$$statement\$\$);
		SELECT weir.accelerate('by_names', \$\$
			SELECT p.id, c.name, p.total, p.placed FROM purchase p JOIN customer c ON c.id = p.customer_id
			 WHERE c.name IN (\$1, \$2, \$3) ORDER BY p.id LIMIT \$4\$\$);
		SELECT weir.sync();
		ALTER DATABASE postgres SET weir.enable_scan = off;
		ALTER DATABASE postgres SET weir.require = on;});

	@ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');
	return $node;
}

sub counters
{
	my ($node) = @_;

	$node->safe_psql('postgres', 'SELECT weir.sync()');
	return split /\|/,
	  $node->safe_psql('postgres', 'SELECT sum(hits), sum(worker_hits), sum(fallbacks) FROM weir.statements');
}

# $client must send a statement for each of customers() and return the rows, as psql -At would.
sub is_served
{
	my ($node, $name, $client) = @_;
	my $calls = () = customers();
	my $expected = $node->safe_psql('postgres',
		join ';', 'SET weir.require = off; SET weir.enabled = off', map { statement_for($_) } customers());

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	for my $placement (qw(fused worker))
	{
		$node->safe_psql('postgres', "ALTER DATABASE postgres SET weir.placement = $placement");
		my @before = counters($node);

		is(scalar $client->(), $expected, "$name, $placement: stock's answers");
		my @after = counters($node);
		is_deeply(
			[ map { $after[$_] - $before[$_] } 0 .. 2 ],
			[ $calls, $placement eq 'worker' ? $calls : 0, 0 ],
			"$name, $placement: hits, worker hits and fallbacks");
	}
	return;
}

1;
