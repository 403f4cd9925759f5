# Runs statements in one session, and keeps each one's outcome.
package Differential::Session;

use strict;
use warnings;
use Exporter 'import';
use PostgreSQL::Test::Cluster;

our @EXPORT = qw(run_steps start_cluster);

my ($field_end, $row_end, $step_end) = ("\x1f", "\x1e", "\x1d");

# A step is "sql" to send.  It gains "rows", each a list, or an error's "state" and "message".
sub run_steps
{
	my ($node, @steps) = @_;
	my $script = join '', "\\pset fieldsep '$field_end'\n\\pset recordsep '$row_end'\n\\pset null (null)\n",
	  map { "$_->{sql}\n\\echo $step_end :SQLSTATE :ROW_COUNT :LAST_ERROR_MESSAGE $step_end\n" } @steps;
	my ($output, $errors) = ('', '');

	# A lost connection shows as steps without an outcome.
	eval { $node->psql('postgres', $script, stdout => \$output, stderr => \$errors, on_error_stop => 0); 1 }
	  or $errors .= $@;
	my @parts = split /$step_end\n?/, $output;
	for my $step (@steps)
	{
		my ($rows, $outcome) = splice @parts, 0, 2;
		my ($state, $count, $message) = ($outcome // " lost 0 $errors") =~ /^ (\S+) (\d+) (.*)/s;

		@$step{qw(state message)} = ($state, $message) if $state ne '00000';
		$rows = $count == 0 ? '' : $rows =~ s/\n?\z/$row_end/r;
		$step->{rows} = [ map { [ length ? split(/$field_end/, $_, -1) : '' ] } $rows =~ /(.*?)$row_end/gs ];
	}
	return;
}

# Starts a cluster that has the extension, and does not log the statements.
sub start_cluster
{
	my ($name, @settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(extra => [ '--encoding=UTF8', '--no-locale' ]);
	$node->append_conf(
		'postgresql.conf',
		join("\n",
			"shared_preload_libraries = 'weir'", 'log_statement = none',
			'log_min_error_statement = log', 'jit = off', @settings));
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION weir');
	return $node;
}

1;
