# Judges every committed state of a result, and not only those that weir.sync waits for.
#
# A trigger on the result logs a signed hash of each row that comes or goes, with its transaction.
# The running sum of those is a digest of each state.  It must equal the digest of the definition
# over the events up to some step of the round: the same step for every stream.
package Continuous::States;

use strict;
use warnings FATAL => 'all';
use Exporter 'import';

our @EXPORT_OK = qw(states_table watch_states states_seen wrong_states);

sub states_table { return 'CREATE TABLE result_change (query text, xact xid8, digest numeric)' }

sub row_hash
{
	my ($query, $row) = @_;

	return 'hash_record_extended(ROW(' . ($query->{columns} =~ s/(\w+)/$row.$1/gr) . '), 0)::numeric';
}

# Commands to run in the transaction that makes the query
sub watch_states
{
	my ($query) = @_;
	my $name = $query->{name};
	my $digest = $query->{is_stream} ? 'NEW.weir_diff * ' . row_hash($query, 'NEW')
	  : "CASE TG_OP WHEN 'INSERT' THEN ${\ row_hash($query, 'NEW')} ELSE -${\ row_hash($query, 'OLD')} END";
	my $when = $query->{is_stream} ? 'BEFORE INSERT' : 'AFTER INSERT OR DELETE';

	return ("CREATE FUNCTION log_$name() RETURNS trigger LANGUAGE plpgsql AS \$\$ BEGIN"
		  . " INSERT INTO public.result_change VALUES ('$name', pg_current_xact_id(), $digest); RETURN NEW; END \$\$",
		"CREATE TRIGGER log $when ON $name FOR EACH ROW EXECUTE FUNCTION log_$name()");
}

sub states_seen
{
	my ($query) = @_;

	return "SELECT DISTINCT xact FROM result_change WHERE query = '$query->{name}'";
}

# $definition is the query's SELECT over the events whose step is at most "moment".
sub wrong_states
{
	my ($query, $definition) = @_;

	return "SELECT 'a state with digest', sum(sum(digest)) OVER (ORDER BY xact) FROM result_change"
	  . " WHERE query = '$query->{name}' GROUP BY xact\nEXCEPT SELECT 'a state with digest',"
	  . " (SELECT coalesce(sum(${\ row_hash($query, 't')}), 0) FROM ($definition) t ($query->{columns}))"
	  . ' FROM (SELECT step FROM history UNION SELECT -1) moments (moment)';
}

1;
