# The SQL in the README and the manual runs as printed.  Each page has a database of its own, with what
# test/guides/PAGE.sql makes: the tables that the page takes for granted.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(basename);
use File::Spec;
use PostgreSQL::Test::Utils;
use Test::More;
use WeirTest;

my $node = WeirTest->launch(
	'main', "shared_preload_libraries = 'weir, pg_stat_statements'",
	'enable_partitionwise_aggregate = on', 'enable_partitionwise_join = on',
	'weir.tuning_budget = 1s');
my $files = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
my $address = sprintf "host '%s', port '%d'", $node->host, $node->port;
my @shards = qw(shard0 shard1);
my (%printed, %scripts);

$node->sql("CREATE DATABASE $_") for @shards;

for my $page ('README.md', glob 'docs/*.md')
{
	my $name = lc basename($page, '.md');
	my $sql = '';
	my $setup = -e "test/guides/$name.sql" ? slurp_file("test/guides/$name.sql") : '';

	for my $block (slurp_file($page) =~ /^```sql\n(.*?)^```/msg)
	{
		if ($block =~ /^-- On each shard/) { $node->sql($block, $_) for @shards }
		else { $sql .= $block }
	}
	next if $sql eq '';
	$setup = "CREATE EXTENSION weir;\n$setup" if $sql !~ /CREATE EXTENSION weir;/;

	# Files and hosts are this test's own.  A shard is a database of the same server.
	$sql =~ s{'/data/}{'$files/}g;
	$sql =~ s/host '(shard\d)', dbname 'app'/$address, dbname '$1'/g;
	$node->sql("CREATE DATABASE $name");

	my ($status, $output, $errors) = $node->psql($name, "\\cd $files\n$setup\n$sql");

	is($status, 0, "$page runs") or diag $errors;
	unlike($errors, qr/WARNING/, "$page gives no warning");
	$printed{$name} = $output;
	$scripts{$name} = $sql;
}

like($printed{readme}, qr/Custom Scan \(WeirStatement\)/, "the README's statement is accelerated");
like($printed{readme}, qr/^1\|3\n.*\|2\|12\.00$/ms, 'and its continuous queries have the rows');
like($printed{tables}, qr/^north\|9\.50$/m, 'the query over tables follows the update');
like($printed{accelerating}, qr/^1\|5$/m, 'the lateral statement finds its path');
like($printed{analytics}, qr/WeirAggregate/, 'the analytical query runs on the blocks');
is($node->sql('SELECT count(*) FROM bid', 'copy'), 3, 'each COPY loads its row');
is($node->sql('TABLE invoice_line', 'streams'), '7|9.50', 'the consumer has its row');

my %sharded = $scripts{scaling} =~ /weir_shards\.accelerate\('(\w+)', \$\$(.*?)\$\$/sg;

$node->sql('SELECT weir_shards.sync()', 'scaling');
for (
	[ paths => q{1, 2, '%'}, ':1::2:|5' ],
	[ pages => q{'{1, 2, 3}'}, '2|1|en|1|news' ],
	[ spam => 7, $node->from_stock(
			'SELECT count(*) FROM graph WHERE src IN (SELECT dst FROM graph WHERE src = 7)
			                              AND dst IN (SELECT dst FROM graph WHERE src = 7)', 'readme') ])
{
	my ($name, $arguments, $rows) = @$_;

	is($node->sql("PREPARE q AS $sharded{$name}; EXECUTE q($arguments)", 'scaling'), $rows, "$name on shards");
	is($node->sql("SELECT sum(hits) > 0, sum(fallbacks) FROM weir_shards.statements WHERE name ~ '^$name'", 'scaling'),
		't|0', "$name is served from their memory");
}
is($node->sql('SELECT bids, average::int FROM by_minute', 'scaling'), '9|5', "the view merges the shards' results");

done_testing();
