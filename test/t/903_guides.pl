# The SQL in the README and the manual runs as printed.  Each page has a database of its own, with what
# test/guides/PAGE.sql makes: the tables that the page takes for granted.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(basename);
use File::Spec;
use PostgreSQL::Test::Utils;
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', "shared_preload_libraries = 'weir, pg_stat_statements'");
my $files = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
my %printed;

# The page on scaling out needs several servers, and has the tests of shards.
for my $page ('README.md', grep { !/scaling/ } glob 'docs/*.md')
{
	my $name = lc basename($page, '.md');
	my $sql = join '', slurp_file($page) =~ /^```sql\n(.*?)^```/msg;
	my $setup = -e "test/guides/$name.sql" ? slurp_file("test/guides/$name.sql") : '';

	next if $sql eq '';
	$setup = "CREATE EXTENSION weir;\n$setup" if $sql !~ /CREATE EXTENSION weir/;
	$sql =~ s{'/data/}{'$files/}g;
	$node->sql("CREATE DATABASE $name");

	my ($status, $output, $errors) = $node->psql($name, "\\cd $files\n$setup\n$sql");

	is($status, 0, "$page runs") or diag $errors;
	$printed{$name} = $output;
}

like($printed{readme}, qr/Custom Scan \(WeirStatement\)/, "the README's statement is accelerated");
like($printed{readme}, qr/\|2\|12\.00$/, 'and its continuous query has the rows');
like($printed{accelerating}, qr/^1\|5$/m, 'the lateral statement finds its path');
like($printed{analytics}, qr/WeirAggregate/, 'the analytical query runs on the blocks');
is($node->sql('SELECT count(*) FROM bid', 'copy'), 2, 'both files are loaded');
is($node->sql('TABLE invoice_line', 'streams'), '7|9.50', 'the consumer has its row');

done_testing();
