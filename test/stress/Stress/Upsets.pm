# Actors that disturb the rest: DDL, vacuum, signals and a shortage of memory.
package Stress::Upsets;

use strict;
use warnings FATAL => 'all';

use Stress::Dice;

# Each takes its strongest lock first, and on one table or family, so it cannot deadlock.
sub _migration
{
	my ($tally) = @_;
	my $table = one_of(qw(item category graph event_low));
	my $name = one_of(sort keys %{ $tally->{comparisons} });
	my $rolled_back = one_of("TRUNCATE $table", 'DROP TABLE graph',
		'ALTER TABLE item ADD undone float8 DEFAULT random()');

	$tally->{migrations}++;
	return @{ one_of(
			[ "ALTER TABLE $table SET (fillfactor = @{[ 50 + below(50) ]})" ],
			[ 'ALTER TABLE item ADD extra int DEFAULT 7', 'ALTER TABLE item DROP extra' ],
			[ "ALTER TABLE item ALTER note TYPE text USING note || ''" ],
			[ "ALTER TABLE event ADD extra int DEFAULT random()", 'ALTER TABLE event DROP extra' ],
			[ "VACUUM FULL $table" ],
			[ 'CLUSTER graph USING graph_src' ],
			[ 'CREATE INDEX CONCURRENTLY passing ON item (v)', 'DROP INDEX passing' ],
			[ "REINDEX TABLE $table" ],
			[ "BEGIN; $rolled_back; ROLLBACK" ],
			[ "SELECT weir.detach('$table'); COMMIT; SELECT weir.attach('$table')" ],
			[ "SELECT weir.accelerate(name, sql) FROM statement WHERE name = '$name'" ],
			[   'BEGIN; LOCK graph; CREATE TEMP TABLE kept ON COMMIT DROP AS TABLE graph;
				 TRUNCATE graph; INSERT INTO graph TABLE kept; COMMIT'
			],
			[   'BEGIN; LOCK graph; CREATE TABLE next AS TABLE graph; DROP TABLE graph;
				 CREATE INDEX graph_src ON next (src); ANALYZE next;
				 ALTER TABLE next RENAME TO graph; COMMIT'
			],

			# Unlocked, ATTACH could land between the passes of a comparison, whatever its snapshot.
			[   'ALTER TABLE event DETACH PARTITION event_extra; UPDATE event_extra SET v = v + 1',
				'BEGIN; LOCK event;
				 ALTER TABLE event ATTACH PARTITION event_extra FOR VALUES FROM (200) TO (MAXVALUE);
				 COMMIT'
			]) };
}

# Truncation would wait 5 s for its lock, with DDL and then everyone queued behind it.
sub _vacuum
{
	return sprintf 'VACUUM (SKIP_LOCKED, TRUNCATE off, %s) %s',
	  one_of('FREEZE', 'ANALYZE', 'INDEX_CLEANUP on'),
	  one_of(qw(item item category graph event_low event_high));
}

sub _signal
{
	my ($tally) = @_;
	my ($kind, $function, $victims) = @{ one_of(
			([ cancels => 'cancel', "application_name LIKE 'cancellable%'" ]) x 8,
			([ cancels => 'cancel', "backend_type LIKE 'weir %'" ]) x 2,
			([ terminations => 'terminate', "backend_type = 'weir server'" ]) x 2,
			([ terminations => 'terminate', "backend_type = 'weir loader'" ]) x 2) };

	# The launcher takes a second to return, so it is spared more often.
	($kind, $function, $victims) = (terminations => 'terminate', "backend_type = 'weir launcher'")
	  if chance(0.005);
	return [
		"SELECT pg_${function}_backend(pid) FROM (SELECT pid FROM pg_stat_activity WHERE $victims
		  ORDER BY hashint4(pid + @{[ below(1000) ]}) LIMIT 1) victim",
		sub { $tally->{$kind}++ if $_[0] eq 't'; return }
	];
}

# Calls a statement on one ballast table until it is in memory, then turns to the other.  While
# both are declared, the blocks of the tables under test are evicted too.
sub _pressure
{
	my ($tally, $ballast) = @_;
	my ($table, $other) = @{ $ballast->{tables} };
	my $sql = "SELECT v FROM $table WHERE id = ";

	return "SELECT weir.accelerate('$table', '$sql\$1')" if !$ballast->{declared}++;
	return "SELECT weir.decelerate(name) FROM weir.statements WHERE name = '$other'" if chance(0.3);
	return [ $sql . (1 + below(2500)), sub { length $_[0] == 3200 ? undef : $_[0] } ], [
		"SELECT s.state = 'ready', t.state <> 'ready' FROM weir.statements s, weir.tables t
		  WHERE name = '$table' AND relation = '$other'::regclass",
		sub {
			my ($arrived, $evicted) = map { $_ eq 't' } split /\|/, $_[0];

			%$ballast = (tables => [ $other, $table ]) if $arrived;
			$tally->{evictions}++ if $arrived && $evicted;
			return;
		}
	];
}

sub actors
{
	my ($tally) = @_;
	my %ballast = (tables => [qw(ballast_a ballast_b)]);

	return (
		{ name => 'migrator', period => 100, plan => sub { _migration($tally) } },
		{ name => 'vacuum', period => 60, plan => \&_vacuum },
		{ name => 'signaller', period => 40, plan => sub { _signal($tally) } },
		{ name => 'pressure', period => 60, plan => sub { _pressure($tally, \%ballast) } });
}

1;
