# ODBC is answered from memory, whether its driver binds, writes literals or declares cursors.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use ClientTest;

need(-f '/usr/include/sqlext.h', 'unixodbc-dev');
need(-f '/etc/odbcinst.ini' && slurp_file('/etc/odbcinst.ini') =~ /^\[PostgreSQL ANSI\]/m, 'odbc-postgresql');

my $program = compile('odbc_client', '-lodbc');
my $node = start_shop();
my $source = sprintf 'Driver={PostgreSQL ANSI};Servername=%s;Port=%d;Database=postgres;Username=%s;CommLog=0',
  $node->host, $node->port, $node->safe_psql('postgres', 'SELECT current_user');

for my $options ('UseServerSidePrepare=1', 'UseServerSidePrepare=0', 'UseDeclareFetch=1;Fetch=3')
{
	is_served($node, $options, sub { output_of($program, "$source;$options", customers()) });
}

$node->stop;
done_testing();
