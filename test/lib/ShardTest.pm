# A coordinator and its shards, each a server of its own.
#
#   my ($coordinator, @shards) = ShardTest::launch(3, 'weir.memory = 8MB');
#
# The foreign servers are s0, s1 and so on, and are reached over 127.0.0.1.
package ShardTest;

use strict;
use warnings FATAL => 'all';

use WeirTest;

sub launch
{
	my ($count, @settings) = @_;
	my @common = ("listen_addresses = '127.0.0.1'", 'log_statement = none', 'jit = off', 'autovacuum = off');
	my $coordinator = WeirTest->launch('coordinator', @common, @settings, 'enable_partitionwise_join = on',
		'enable_partitionwise_aggregate = on');
	my @shards = map { WeirTest->launch("shard$_", @common, @settings) } 0 .. $count - 1;

	$_->sql('CREATE EXTENSION weir_shards') for $coordinator, @shards;
	$coordinator->sql(
		join ';', 'CREATE EXTENSION postgres_fdw',
		(map { server_commands("s$_", $shards[$_]) } 0 .. $#shards),
		'SELECT weir_shards.use_servers(' . join(', ', map { "'s$_'" } 0 .. $#shards) . ')');
	return ($coordinator, @shards);
}

sub server_commands
{
	my ($name, $node, $database) = @_;
	my $port = $node->port;

	$database //= 'postgres';
	return "CREATE SERVER $name FOREIGN DATA WRAPPER postgres_fdw
	          OPTIONS (host '127.0.0.1', port '$port', dbname '$database');
	        CREATE USER MAPPING FOR CURRENT_USER SERVER $name";
}

1;
