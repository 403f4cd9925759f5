# A standby shows the results, and takes the queries over when it is promoted.
use strict;
use warnings FATAL => 'all';

use Continuous::Workload;
use Test::More;
use WeirTest;

my $primary = WeirTest->launch('primary', 'log_statement = none', 'weir.debug_merge_entries = 20');
my $workload = Continuous::Workload->new($primary, 'postgres', q{weir.retention = '1 ms'});

$workload->create_queries;
$workload->sql('CALL write(300)');
$primary->backup('base');

my $standby = WeirTest->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;
my $copy = $workload->in($standby, 'postgres');

$workload->sql(
	q{CREATE TABLE resting WITH (weir.continuous) AS SELECT count(*) FROM totals;
	  SELECT weir.sync(); SELECT weir.pause('resting'); CALL write(300)});
$primary->sync;
$primary->wait_for_catchup($standby);
is($copy->sql('SELECT sum(n) FROM totals'), 600, 'a standby has the results');
is($copy->sql('SELECT count(*) FROM weir.queries'), $workload->sql('SELECT count(*) FROM weir.queries'), 'and the queries');
like($standby->error_of(q{SELECT weir.resume('resting')}), qr/read-only|recovery/, 'but does not run them');

my @writers = map { $workload->start_writer($_) } 3, 20;

$workload->sql(q{BEGIN; CALL write(5); PREPARE TRANSACTION 'inherited'});
$primary->wait_for_catchup($standby);
$workload->await_transactions($writers[0], 80);
$workload->await_transactions($writers[0], 1) until $workload->unfinished_merges > 0;
$primary->stop('immediate');
$_->{run}->finish for @writers;
cmp_ok($copy->unfinished_merges, '>', 0, 'the primary fails with merges under way');
$standby->promote;

is($copy->sql(q{SELECT state FROM weir.queries WHERE name = 'resting'::regclass}), 'paused', 'a paused query stays so');
$copy->sql(q{SELECT weir.resume('resting')});
is($copy->faults, '', 'after failover the results are right');
$copy->sql(q{COMMIT PREPARED 'inherited'; CALL write(300)});
is($copy->faults, '', 'and follow new rows');

done_testing();
