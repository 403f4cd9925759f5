# Statements inside PL/pgSQL are answered from memory.
use strict;
use warnings;

use Test::More;

use ClientTest;

my $node = start_shop();
my $static = statement_for('wanted');
my $dynamic = statement_for('$1');
my $columns = 'id, name, total, placed';
my %bodies = (
	return_query => "RETURN QUERY $static;",
	for_loop => "FOR $columns IN $static LOOP RETURN NEXT; END LOOP;",
	execute_using => "RETURN QUERY EXECUTE '$dynamic' USING wanted;",
	execute_literal => "RETURN QUERY EXECUTE format('${\ statement_for('%s')}', wanted);",
	open_cursor => "OPEN rows FOR $static;"
	  . " LOOP FETCH rows INTO $columns; EXIT WHEN NOT FOUND; RETURN NEXT; END LOOP; CLOSE rows;",
	subtransaction => "BEGIN RETURN QUERY $static; EXCEPTION WHEN division_by_zero THEN NULL; END;");

for my $name (sort keys %bodies)
{
	$node->safe_psql(
		'postgres', qq{
		CREATE FUNCTION $name(wanted int) RETURNS TABLE (id int, name varchar(40), total numeric, placed timestamp)
		LANGUAGE plpgsql AS \$\$ DECLARE rows refcursor; BEGIN $bodies{$name} END \$\$});
	is_served($node, $name,
		sub { $node->safe_psql('postgres', join ';', map { "SELECT * FROM $name($_)" } customers()) });
}

$node->stop;
done_testing();
