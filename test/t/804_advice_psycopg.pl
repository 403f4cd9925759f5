# psycopg gives its parameters types of its own, which pg_stat_statements does not record.
use strict;
use warnings FATAL => 'all';

use Test::More;

use AdviceTest;
use ClientTest qw(need output_of);

my $python = '/usr/bin/python3';

need(system($python, '-c', 'import psycopg') == 0, 'python3-psycopg');

my $node = AdviceTest->launch('main');

sub send_statements
{
	my ($options) = @_;

	local $ENV{PGOPTIONS} = $options;
	return scalar output_of($python, 'test/clients/psycopg_typed.py', $node->connstr('postgres'));
}

$node->sql(
	q{CREATE TABLE sale AS
	  SELECT n::bigint AS id, n * 1.5 AS price, timestamptz '2024-01-01' + n * interval '1 day' AS at
	    FROM generate_series(1, 100) n});
$node->forget_workload;

my $expected = send_statements('');
my @advice = $node->advice;

is(join(' ', map { $_->{verified} } @advice), '1 1 1 1', 'the types of each statement are found');
$node->sql(join(' ', map { $_->{call} } @advice) . ' SELECT weir.sync()');
is(send_statements('-c weir.require=on -c weir.enable_scan=off'), $expected, 'and the calls serve them');

done_testing();
