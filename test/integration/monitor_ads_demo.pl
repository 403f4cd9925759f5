# The advertising demo obeys its controls, and all its results equal those of plain SQL.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use WeirTest;

my $node = WeirTest->launch('main');
my ($input, $output, $errors) = ('', '', '');

local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');
local @ENV{qw(USERS RATE CLICKS CHECK)} = (1000, 0, 0, 1);
my $demo = IPC::Run::start([qw(bash demos/ads/run)], \$input, \$output, \$errors,
	IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));

sub type
{
	my ($command, $answer) = @_;

	$input .= $command;
	$demo->pump until "$output$errors" =~ $answer;
}

type('', qr/^0 locations a second/m);
like($output, qr{http://127\.0\.0\.1:\d+/\w+/#pin=}, 'it prints the address of the page');
is($node->sql('SELECT count(*) FROM ads.location'), 0, 'nobody moves at rate 0');

type("rate fast\n", qr/rate must be a whole number/);
type("rate 4000\n", qr/^4000 locations a second/m);
$node->wait_until(q{SELECT position > 0 FROM weir.consumers WHERE name = 'shoppers'});
is($node->sql('SELECT count(*) FROM ads.purchase'), 0, 'nobody buys at 0% of clicks');

type("clicks 70\n", qr/70% of ads/);
$node->wait_until('SELECT count(*) > 0 FROM ads.sales_by_region');
is($node->sql(q{SELECT count(*) <= 4000 * (2 + extract(epoch FROM max(ts) - min(ts))) FROM ads.location}),
	't', 'the rate is kept to');

$input .= "quit\n";
ok($demo->finish, 'its checks pass') or diag("$output$errors");

my @checks = $output =~ /^ (\S.*?) +\| +[1-9]\d* \| +0$/mg;
is(scalar @checks, 3 + $node->sql('SELECT count(*) FROM weir.queries'), 'each of them had rows to compare')
  or diag($output);
is($node->sql('SELECT count(*) < (SELECT count(*) FROM ads.offer) FROM ads.ad_shown'),
	't', 'budgets held some ads back');
is($node->sql('SELECT hits + fallbacks = (SELECT count(*) FROM ads.purchase), hits > 0 FROM weir.statements'),
	't|t', 'the product page is accelerated');

$node->stop;
done_testing();
