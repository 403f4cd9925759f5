# Loads the same data into a heap table and a stream, each named t, and compares what happens.
#
# A case has a "table" (its columns), "data" and, if need be, "options", "columns", "where", SQL to
# run "before", and a "source": file, client or program.  weir.require is on unless "before" turns
# it off.
package CopyTest;

use strict;
use warnings;
use Exporter 'import';
use PostgreSQL::Test::Utils;

our @EXPORT = qw(compare_loads parser_counts);

my $separator = '-- end of load --';

sub copy_command
{
	my ($case, $file) = @_;
	my $source = $case->{source} // 'file';

	return join ' ', $source eq 'client' ? '\copy t' : 'COPY t', $case->{columns} ? "($case->{columns})" : (),
	  'FROM', $source eq 'program' ? "PROGRAM 'cat $file'" : "'$file'",
	  $case->{options} ? "($case->{options})" : (), $case->{where} ? "WHERE $case->{where}" : (),
	  $source eq 'client' ? () : ';';
}

# \copy does not set ERROR, but the statement after it fails too.  The send functions show what
# output would hide, such as the weight of a zero.
sub load_script
{
	my ($case, $file, $method) = @_;

	return join "\n", 'BEGIN;', "CREATE TABLE t ($case->{table}) USING $method;", 'SET LOCAL weir.require = on;',
	  $case->{before} // (), 'SET LOCAL client_min_messages = debug1;', copy_command($case, $file),
	  '\set copied :ROW_COUNT', 'RESET client_min_messages;', '\if :ERROR', '\else', '\echo copied :copied',
	  'RESET ROLE; SET LOCAL weir.require = off;',
	  q{SELECT count(*), md5(string_agg(record_send(t), '' ORDER BY record_send(t))) FROM t;},
	  '\endif', 'ROLLBACK;', "\\echo $separator", "\\warn $separator", '';
}

# From the DEBUG1 report: rows parsed directly, rows parsed by stock, and calls of type functions
sub parser_counts
{
	my ($messages) = @_;
	return $messages =~ /parsed (\d+) rows directly and (\d+) with the stock parser\n.*? (\d+) values went/;
}

# Gives each case a "heap" and a "stream" outcome as text, and the stream's parser "counts".
sub compare_loads
{
	my ($node, @cases) = @_;
	my $directory = PostgreSQL::Test::Utils::tempdir();
	my $script = "\\set VERBOSITY verbose\n";
	my ($output, $messages);

	for my $i (0 .. $#cases)
	{
		append_to_file("$directory/$i", $cases[$i]{data});
		$script .= load_script($cases[$i], "$directory/$i", $_) for qw(heap weir_stream);
	}
	$node->psql('postgres', $script, stdout => \$output, stderr => \$messages, on_error_stop => 0);
	$messages =~ s/^psql:<stdin>:\d+: |^LOCATION: .*\n//gm;
	$messages =~ s/^ERROR:  25P02: .*\n//gm;

	my @outputs = split /$separator\n?/, $output, -1;
	my @messages = split /$separator\n?/, $messages, -1;
	@outputs > 2 * @cases or die "the session ended early:\n$messages[-1]";
	for my $case (@cases)
	{
		$case->{counts} = [ parser_counts($messages[1]) ];
		$case->{$_} = shift(@outputs) . shift(@messages) =~ s/^DEBUG: .*\n(DETAIL: .*\n)?//gmr for qw(heap stream);
	}
	return @cases;
}

1;
