# Actors that write, and check that they read their own commits.  Each has rows of its own, so
# any deadlock is a fault.
package Stress::Writer;

use strict;
use warnings FATAL => 'all';

use Stress::Dice;
use Stress::Reader;

our $COUNT = 3;

sub _own
{
	my ($writer, $limit) = @_;

	return below($limit / $COUNT) * $COUNT + $writer;
}

sub _or_null
{
	my ($value) = @_;

	return chance(0.1) ? 'NULL' : $value;
}

sub _item_write
{
	my ($writer, $file) = @_;
	my $id = _own($writer, one_of(200, 1200));
	my $v = _or_null(below(1000));
	my $category = _or_null(below(205));
	my $name = _or_null("'name " . below(205) . "'");
	my $price = _or_null(sprintf '%.2f', rand 30);
	my $row = "$category, $v, $name, $price";
	my $many = "generate_series($id, $id + $COUNT * @{[ one_of(3, 10, 100) ]}, $COUNT) n";

	return one_of(
		"UPDATE item SET v = $v WHERE id = $id",
		"UPDATE item SET v = v + 1 WHERE id = $id; UPDATE item SET price = $price WHERE id = $id",
		"UPDATE item SET category = $category, name = $name WHERE id = $id",
		"UPDATE item SET v = v + 1 FROM $many WHERE id = n",
		"UPDATE item SET note = (SELECT string_agg(md5((n + $id)::text), '')
		   FROM generate_series(1, @{[ one_of(0, 0, 1, 100) ]}) n) WHERE id = $id",
		"UPDATE item SET v = $v WHERE id >= 0 AND id % @{[ $COUNT * one_of(1, 50, 50) ]} = $writer",
		"DELETE FROM item WHERE id = $id",
		"DELETE FROM item WHERE category = $category AND id >= 0 AND id % $COUNT = $writer",
		"INSERT INTO item VALUES ($id, $row) ON CONFLICT DO NOTHING",
		"INSERT INTO item VALUES ($id, $row)
		   ON CONFLICT (id) DO UPDATE SET v = excluded.v, category = excluded.category",
		"MERGE INTO item USING $many ON id = n
		   WHEN MATCHED AND (n + $id) % 11 = 0 THEN DELETE
		   WHEN MATCHED THEN UPDATE SET price = $price
		   WHEN NOT MATCHED THEN INSERT VALUES (n, n % 200, $v, $name, $price)",
		"DELETE FROM item USING $many WHERE id = n;
		 COPY (SELECT n, n % 200, $v, 'name ' || n % 190, $price FROM $many) TO '$file';
		 COPY item (id, category, v, name, price) FROM '$file'");
}

sub _category_write
{
	my ($writer) = @_;
	my $id = _own($writer, 205);
	my $region = _or_null(below(55));
	my $label = _or_null("'label " . below(8) . "'");

	return one_of(
		"DELETE FROM category WHERE id = $id",
		"UPDATE category SET label = $label WHERE id = $id",
		("INSERT INTO category VALUES ($id, $region, $label)
		    ON CONFLICT (id) DO UPDATE SET region = excluded.region") x 3);
}

sub _graph_write
{
	my ($writer) = @_;
	my $src = _own($writer, 205);
	my $dst = _or_null($src - $src % 20 + below(20));

	return one_of(
		"INSERT INTO graph VALUES ($src, $dst)",
		"INSERT INTO graph VALUES ($src, $dst), ($src, $dst), ($src, $src)",
		"DELETE FROM graph WHERE src = $src AND dst >= $dst",
		"DELETE FROM graph WHERE src = $src",
		"UPDATE graph SET dst = $dst WHERE src = $src AND dst % 4 = 0",
		"UPDATE graph SET src = @{[ _own($writer, 205) ]} WHERE src = $src AND dst < $dst");
}

# The partition from 200 on comes and goes, so no row is sent there.
sub _event_write
{
	my ($writer, $file) = @_;
	my ($k, $other) = (below(200), below(200));
	my $v = _or_null(below(1000));

	return one_of(
		"INSERT INTO event VALUES ($k, $writer, $v)",
		"COPY (VALUES ($k, $writer, $v), ($other, $writer, 0)) TO '$file';
		 COPY event (k, writer, v) FROM '$file'",
		"UPDATE event SET v = $v WHERE k = $k AND writer = $writer",
		"UPDATE event SET k = $other WHERE k = $k AND writer = $writer",
		("DELETE FROM event WHERE k = $k AND writer = $writer") x 2);
}

sub _write
{
	my ($writer, $file) = @_;
	my $sql = one_of(\&_item_write, \&_item_write, \&_category_write, \&_graph_write,
		\&_event_write)->($writer, $file);

	return $sql if chance(0.7);
	return "SAVEPOINT s; $sql; " . one_of('RELEASE s', 'ROLLBACK TO s');
}

# Writer 0 prepares its transactions, and is never cancelled lest it leave one behind.
sub actor
{
	my ($writer, $directory, $tally) = @_;
	my $mark = -1 - $writer;
	my $serial = 0;
	my $committed = 0;    # the mark's value; unknown after a cancel
	my $read_mark = [
		"SELECT v FROM item WHERE id = $mark",
		sub {
			$tally->{own_reads}++;
			$committed //= $_[0];
			return $_[0] eq $committed ? undef : "read \"$_[0]\" after committing $committed";
		}
	];
	my $plan = sub {
		my @writes = map { _write($writer, "$directory/copy_$writer") } 0 .. below(3);
		my $end = chance(0.8) ? 'COMMIT' : 'ROLLBACK';
		my $marks = chance(0.4);
		my $value = ++$serial;
		my $placement = one_of('fused', 'worker');
		my @steps;

		push @writes, "UPDATE item SET v = $value WHERE id = $mark" if $marks;
		push @steps, join '; ', "SET weir.placement = $placement; BEGIN", @writes;
		push @steps, Stress::Reader::comparison($tally) if chance(0.2);
		if ($writer == 0)
		{
			push @steps, "PREPARE TRANSACTION 'stress'";
			$end .= " PREPARED 'stress'";
		}

		my $ended = sub {
			$committed = $value if $marks && $end =~ /COMMIT/;
			return $_[0] eq '' ? undef : $read_mark->[1]->(@_);
		};
		push @steps, [ $writer == 0 ? $end : "$end; $read_mark->[0]", $ended ];

		# Waiting now and then keeps the writers from outrunning a slow machine's loader.
		push @steps, 'SELECT weir.sync()' if chance(0.4);
		return @steps, $read_mark;
	};

	return {
		name => $writer == 0 ? 'preparer' : "cancellable_writer_$writer",
		plan => $plan,
		period => 6,
		tolerates => $writer == 0 ? undef : qr/57014/,
		recover => sub { undef $committed }
	};
}

1;
