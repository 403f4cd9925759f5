# Every way in which libpq sends a statement is answered from memory.
use strict;
use warnings;

use Test::More;

use ClientTest;

my ($include, $lib) = map { scalar output_of($ENV{PG_CONFIG} // 'pg_config', "--$_") } qw(includedir libdir);
my $program = compile('libpq_client', "-I$include", "-L$lib", "-Wl,-rpath,$lib", '-lpq');
my $node = start_shop();

for my $way (qw(simple unnamed binary prepared row_by_row pipeline))
{
	is_served($node, $way, sub { output_of($program, $way, customers()) });
}

$node->stop;
done_testing();
