# What the tests of the advice share: a server that records its statements, and ways to send them.
package AdviceTest;

use strict;
use warnings FATAL => 'all';
use parent 'WeirTest';

use JSON::PP qw(decode_json);

sub launch
{
	my ($class, $name, @settings) = @_;
	my $node = $class->SUPER::launch($name, "shared_preload_libraries = 'weir, pg_stat_statements'",
		'autovacuum = off', 'log_statement = none', @settings);

	$node->sql('CREATE EXTENSION pg_stat_statements');
	return $node;
}

sub forget_workload
{
	my ($node) = @_;

	$node->sql('SELECT pg_stat_statements_reset()');
	return;
}

# The rows of weir.advise(), as hashes, after some SQL that sets the scene
sub advice
{
	my ($node, $setup) = @_;

	return @{ decode_json(
			$node->sql(($setup // '') . "; SELECT coalesce(json_agg(a), '[]') FROM weir.advise() a"))
	};
}

sub repeat
{
	my ($node, $times, $sql, $setup) = @_;

	$node->sql(($setup // '') . ';' . "$sql;\n" x $times);
	return;
}

1;
