# Calls of each function and view that the catalog lists for the extensions, so that a new one is
# tested unasked.  Their arguments name the objects of every_feature.sql.
package EveryCall;

use strict;
use warnings FATAL => 'all';
use Exporter 'import';

our @EXPORT = qw(every_call);

my @relations = map { "private.$_" } qw(item event result failed);

# A role without USAGE on the schema cannot name them, but can give their OIDs.
sub arguments_for
{
	my ($type, $name, $oids) = @_;

	return map { "NULL::$_" } @relations if $type eq 'anyelement';
	return map { "$_\::pg_catalog.regclass" } @$oids if $type eq 'regclass';
	return qw(true false) if $type eq 'bool';
	return '1' if $type eq 'any';
	return "duration => '1 ms'" if $name eq 'duration';
	return "'1 ms'::pg_catalog.interval" if $type eq 'interval';
	return "'2030-01-01'::pg_catalog.$type" if $type =~ /^timestamp/;
	return map { "'$_'::pg_catalog.$type" } 1, 0, -1 if $type =~ /^(int|float|numeric)/;
	return map { "'\\x$_'::pg_catalog.bytea" } '01', 'ff' x 300 if $type eq 'bytea';
	return map { "'$_'::pg_catalog._numeric" } '{}', '{1,NULL}', '{{1,2},{3,4}}', '{-1,1e30,NaN,2,3,4}'
	  if $type eq '_numeric';
	return "'id'::pg_catalog.name" if $type eq 'name';
	return ("'id'", "'{id}'::pg_catalog._name") if $type eq '_name' && $name =~ /^(key|servers)$/;
	return "NULL::weir_shards.$type" if $type =~ /^(statement|description)$/;
	return "NULL::pg_catalog.$type" if $type ne 'text';
	return "'consumer'" if $name eq 'consumer';
	return "'true'" if $name eq 'condition';
	return map { "'SELECT * FROM $_'" } @relations[ 0, 1 ] if $name =~ /sql|query/;
	return map { "'$_'" } 'statement', @relations[ 1, 2 ];
}

sub combinations
{
	my ($first, @rest) = @_;

	return [] if !$first;
	return map { my $tail = $_; map { [ $_, @$tail ] } @$first } combinations(@rest);
}

# Arguments that have defaults keep them, but for a duration.
sub every_call
{
	my ($node) = @_;
	my @oids = split /\n/, $node->sql(join ';', map { "SELECT '$_'::regclass::oid" } @relations);
	my @calls = split /\n/, $node->sql(
		q{SELECT format('TABLE %s', oid::regclass) FROM pg_class
		   WHERE relnamespace::regnamespace::text ~ '^weir' AND relkind IN ('r', 'v') ORDER BY relname});
	my $functions = $node->sql(
		q{SELECT pronamespace::regnamespace || '.' || proname, prokind, string_agg(typname || ':' || coalesce(proargnames[n], ''), ' ' ORDER BY n)
		    FROM pg_proc p
		    LEFT JOIN LATERAL unnest(proargtypes) WITH ORDINALITY a (type, n)
		      ON n <= pronargs - pronargdefaults OR proargnames[n] = 'duration'
		    LEFT JOIN pg_type t ON t.oid = type
		   WHERE pronamespace::regnamespace::text ~ '^weir' GROUP BY p.oid ORDER BY 1, 3});

	for my $function (split /\n/, $functions)
	{
		my ($name, $kind, $signature) = split /\|/, $function, -1;
		my @choices = map { [ arguments_for(split(/:/, $_, -1), \@oids) ] } split ' ', $signature;

		for my $arguments (combinations(@choices))
		{
			my $call = "$name(" . join(', ', @$arguments) . ')';

			push @calls, ($kind eq 'p' ? 'CALL' : 'SELECT') . " $call" . ($kind eq 'w' ? ' OVER ()' : '');
			push @calls, "SELECT * FROM $call" if $kind eq 'f';
		}
	}
	return @calls;
}

1;
