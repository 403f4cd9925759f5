# Defaults that a server, a database or a role has for its sessions do not reach the workers.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');

$node->sql(
	q{CREATE ROLE bystander;
	  CREATE TABLE t AS SELECT i AS id, i % 10 AS k FROM generate_series(1, 1000) i;
	  CREATE TABLE s (word text) USING weir_stream;
	  CREATE VIEW words AS TABLE s;
	  CREATE TABLE counts WITH (weir.continuous) AS SELECT word, count(*) FROM words GROUP BY word;
	  CREATE TABLE seen (word text, isolation text, encoding text);
	  CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
	  BEGIN
	    INSERT INTO public.seen
	    VALUES (NEW.word, current_setting('transaction_isolation'), current_setting('client_encoding'));
	    RETURN NULL;
	  END $$;
	  CREATE TRIGGER note AFTER INSERT ON counts FOR EACH ROW EXECUTE FUNCTION note()});
$node->accelerate(by_id => 'SELECT k FROM t WHERE id = $1');

my $encoding = $node->sql('SHOW server_encoding');
my %defaults = (
	default_transaction_read_only => 'on',
	default_transaction_isolation => 'serializable',
	default_transaction_deferrable => 'on',
	statement_timeout => '1ms',
	lock_timeout => '1ms',
	session_replication_role => 'replica',
	row_security => 'off',
	exit_on_error => 'on',
	client_encoding => 'LATIN1',
	search_path => 'nowhere',
	restrict_nonsystem_relation_kind => 'view',
	transaction_timeout => '1ms',
	'weir.require' => 'on');
my %exists = map { $_ => 1 } split /\n/, $node->sql('SELECT name FROM pg_settings');

delete @defaults{ grep { !$exists{$_} } keys %defaults };

# The test's own sessions keep the usual values.
local $ENV{PGOPTIONS} = join ' ', '-c role=none',
  map { "-c $_=" . ($node->sql("SHOW $_") =~ s/ /\\ /gr) } sort keys %defaults;

sub workers_work
{
	my ($word) = @_;

	$node->restart;
	$node->sql("INSERT INTO s VALUES ('$word'); UPDATE t SET k = length('$word') WHERE id = 1");
	$node->sync;
	is($node->sql('SELECT state, error FROM weir.queries'), 'running|', "$word: the query runs");
	is( $node->sql("SELECT isolation, encoding FROM seen JOIN counts USING (word) WHERE word = '$word'"),
		"read committed|$encoding",
		"$word: its trigger fires and writes");
	is($node->from_workers('SELECT k FROM t WHERE id = 1'), length $word, "$word: statements are served");
	return;
}

for my $target ('DATABASE postgres', 'ROLE CURRENT_USER')
{
	my %all = (%defaults, role => 'bystander', session_authorization => 'bystander');

	$node->sql(join ';', map { "ALTER $target SET $_ = '$all{$_}'" } sort keys %all);
	workers_work($target =~ s/ .*//r);
	$node->sql("ALTER $target RESET ALL");
}

# These would also end the transaction in which the test's sessions connect.
delete @defaults{qw(transaction_timeout statement_timeout)};
$node->append_conf('postgresql.conf', join "\n", map { "$_ = '$defaults{$_}'" } sort keys %defaults);
workers_work('server');

done_testing();
