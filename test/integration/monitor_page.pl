# Drives the monitor's page in headless Chromium.  The tests are in test/browser/page.test.ts.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use ClientTest;
use Weirctl;
use WeirTest;

my $chromium = find_program('chromium');
need($chromium && $ENV{WEIR_NODE_MODULES}, 'chromium');

my $node = WeirTest->launch('main', "shared_preload_libraries = 'weir, pg_stat_statements'",
	'weir.tuning_interval = 0', 'weir.tuning_budget = 500ms');
my $script = PostgreSQL::Test::Utils::tempdir() . '/page.test.cjs';

$node->sql(slurp_file('test/browser/fixture.sql'));

my $admin = Weirctl->monitor($node);
my $guest = Weirctl->monitor($node, '-d', $node->connstr('postgres') . ' user=guest');

local @ENV{qw(PGHOST PGPORT PGDATABASE PGDATA SERVER_LOG)} =
  ($node->host, $node->port, 'postgres', $node->data_dir, $node->logfile);
local @ENV{qw(CHROMIUM ADMIN_PAGE GUEST_PAGE NODE_PATH)} =
  ($chromium, $admin->{address}, $guest->{address}, $ENV{WEIR_NODE_MODULES});

system_or_bail("$ENV{NODE_PATH}/.bin/esbuild", 'test/browser/page.test.ts', '--bundle',
	'--platform=node', '--packages=external', '--log-level=warning', "--outfile=$script");

my $passed = IPC::Run::run([ 'node', '--test-reporter=tap', $script ], '&>', \my $report);

ok(!$1, $2) while $report =~ /^(not )?ok \d+ - (.*)/mg;
ok($passed, 'the browser ends well') ? note($report) : diag($report);

$node->stop;
done_testing();
