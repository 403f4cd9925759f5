# Cursors are answered from memory: side by side, backwards, and after their transaction.
use strict;
use warnings;

use Test::More;

use ClientTest;

my $node = start_shop();
my @customers = customers();

# Declares a cursor for every customer, and only then reads each.
sub read_cursors
{
	my ($declaration, $between, $fetches) = @_;

	return $node->safe_psql(
		'postgres', join ';', 'BEGIN',
		(map { "DECLARE c$_ $declaration FOR " . statement_for($customers[$_]) } 0 .. $#customers),
		$between, map { $fetches =~ s/\bc\b/c$_/gr } 0 .. $#customers);
}

is_served($node, 'in parts', sub { read_cursors('NO SCROLL CURSOR', '', 'FETCH 3 c; FETCH ALL c') });
is_served($node, 'held', sub { read_cursors('CURSOR WITH HOLD', 'COMMIT', 'FETCH ALL c') });
is_served($node, 'rewound',
	sub { read_cursors('SCROLL CURSOR', '', 'MOVE ALL c; MOVE BACKWARD ALL c; FETCH ALL c') });

# The session's own later write must not show.
is_served(
	$node, 'older than a write',
	sub {
		$node->safe_psql('postgres', 'SELECT weir.sync()');
		read_cursors('CURSOR', 'SET weir.require = off; DELETE FROM purchase', 'FETCH ALL c');
	});

$node->safe_psql('postgres', 'SELECT weir.sync()');
my @rows = split /\n/,
  $node->safe_psql('postgres',
	'BEGIN; DECLARE c SCROLL CURSOR FOR ' . statement_for(2) . '; FETCH 3 c; FETCH PRIOR c; FETCH LAST c');
is_deeply([ map { /^(\d+)/ } @rows ], [ 1, 101, 201, 101, 901 ], 'three rows, the prior and the last');

$node->stop;
done_testing();
