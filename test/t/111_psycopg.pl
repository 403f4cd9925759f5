# psycopg's bound parameters, client-side literals, binary results and named cursors are answered
# from memory.
use strict;
use warnings;

use File::Spec;
use List::Util qw(first);
use PostgreSQL::Test::Utils;
use Test::More;

use ClientTest;

# The first on the path may not see the distribution's packages.
my $python = first { run_log([ $_, '-c', 'import psycopg' ]) } grep { -x } map { "$_/python3" } File::Spec->path;
need($python, 'python3-psycopg');
my $node = start_shop();

for my $way (qw(bound literals binary named bound_list literals_list))
{
	is_served($node, $way, sub { output_of($python, 'test/clients/psycopg_client.py', $way, customers()) });
}

$node->stop;
done_testing();
