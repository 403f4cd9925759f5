# An index build on a weir table survives a relcache rebuild in the middle of its scan.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $builder = $node->session;
my $gate = $node->session;

# The build stops at a negative value until that advisory lock is free, then reads invalidations.
$node->sql(
	q{CREATE TABLE t (v) USING weir AS VALUES (1), (-1), (2);
	  CREATE FUNCTION gated(v int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
	  BEGIN
		IF v < 0 AND current_setting('application_name') = 'builder' THEN
		  PERFORM pg_advisory_xact_lock_shared(v);
		  PERFORM FROM pg_catalog.pg_description LIMIT 1;
		END IF;
		RETURN v;
	  END $$});
$node->accelerate(total => 'SELECT sum(v) FROM t WHERE v > $1');
$builder->query_safe('SET application_name = builder');
$gate->query_safe('SELECT pg_advisory_lock(-1), pg_advisory_lock(-2)');

sub grant_at_gate
{
	my ($lock, $sql) = @_;

	$node->wait_until(
		"SELECT count(*) > 0 FROM pg_locks
		  WHERE locktype = 'advisory' AND objid = ($lock)::oid AND NOT granted");
	$node->sql($sql);
	$gate->query_safe("SELECT pg_advisory_unlock($lock)");
}

# Rows that are inserted during the first scan are indexed by the second.
$node->send_to($builder, 'CREATE INDEX CONCURRENTLY gated_index ON t (gated(v))');
grant_at_gate(-1, 'GRANT SELECT ON t TO PUBLIC; INSERT INTO t VALUES (-2), (3)');
grant_at_gate(-2, 'GRANT INSERT ON t TO PUBLIC');
is($node->result_of($builder), '', 'CREATE INDEX CONCURRENTLY with a GRANT during each scan');
is($node->sql(q{SELECT indisvalid FROM pg_index WHERE indexrelid = 'gated_index'::regclass}),
	't', 'the index is valid');
is($node->sql('SET enable_seqscan = off; SELECT count(*) FROM t WHERE gated(v) > -9'),
	5, 'and complete');

# Were the builder left with heap's callbacks, its writes would go unnoticed.
sub check_write
{
	my ($expected, $name) = @_;

	$node->sync;
	$builder->query_safe('INSERT INTO t VALUES (10)');
	$node->sync;
	is($node->from_memory('SELECT sum(v) FROM t WHERE v > 0'), $expected, $name);
}

check_write(16, 'a write after a build reaches memory');
$node->send_to($builder, 'CREATE INDEX ON t ((1 / (v - 2)))');
like($node->result_of($builder), qr/division by zero/, 'a build fails');
check_write(26, 'and a write after that reaches memory too');

$builder->quit;
$gate->quit;

done_testing();
