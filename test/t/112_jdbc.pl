# JDBC is answered from memory before and after it turns to a named statement and binary results.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use ClientTest;

my $driver = '/usr/share/java/postgresql.jar';
need(-f $driver, 'libpostgresql-jdbc-java');
need(find_program('javac'), 'default-jdk-headless');

my $classes = PostgreSQL::Test::Utils::tempdir();
system_or_bail('javac', '-cp', $driver, '-d', $classes, 'test/clients/JdbcClient.java');

# The driver cannot use a Unix socket.
my $node = start_shop("listen_addresses = '127.0.0.1'");
my $url = sprintf 'jdbc:postgresql://127.0.0.1:%d/postgres?user=%s', $node->port,
  $node->safe_psql('postgres', 'SELECT current_user');
my $formats;

sub run_client
{
	my ($options) = @_;

	(my $rows, $formats) = output_of('java', '-cp', "$driver:$classes", 'JdbcClient', $url . $options, customers());
	return $rows;
}

is_served($node, 'defaults', sub { run_client('') });
like($formats, qr/^(text\n)+(binary\n)+\z/m, 'the driver turned to binary results');
is_served($node, 'three rows a fetch', sub { run_client('&defaultRowFetchSize=3') });
is_served($node, 'simple protocol', sub { run_client('&preferQueryMode=simple') });

$node->stop;
done_testing();
