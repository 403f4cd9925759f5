# weir's assertions are in the library that "make test" builds, and a plain "make" leaves them out.
use strict;
use warnings FATAL => 'all';

use Cwd qw(getcwd);
use IPC::Run;
use POSIX qw(SIGABRT);
use PostgreSQL::Test::Utils;
use Test::More;

use ClientTest qw(output_of);

my $top = getcwd();
my $pg_config = $ENV{PG_CONFIG} // 'pg_config';
my ($compiler, $headers) = map { scalar output_of($pg_config, "--$_") } qw(cc includedir-server);

# It unlinks a node that still has weight.  The server would supply the second function.
my $misuse = <<'END';
#include "postgres.h"
#include "flow/tree.h"

int main(void)
{
	TreeNode *root = NULL, node;

	tree_link(&root, NULL, BEFORE, &node);
	tree_add_weight(&node, 1);
	tree_unlink(&root, &node);
	return 0;
}

int pg_fprintf(FILE *stream, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
#undef vfprintf
	return vfprintf(stream, format, arguments);
}
END

# Builds with those arguments to make.  Returns the wait status, what was printed, and the program.
sub run_misuse
{
	my @arguments = @_;
	my @objects = qw(src/flow/tree.o src/compat/assertion.o);
	my $dir = PostgreSQL::Test::Utils::tempdir();

	delete local @ENV{qw(ASSERTS COPT MAKEFLAGS)};
	append_to_file("$dir/misuse.c", $misuse);
	system_or_bail('make', '-C', $dir, '-f', "$top/Makefile", "PG_CONFIG=$pg_config", @arguments, @objects);
	system_or_bail(split(' ', $compiler),
		'-D_GNU_SOURCE', '-Isrc', "-I$headers", '-o', "$dir/misuse", map { "$dir/$_" } 'misuse.c', @objects);
	IPC::Run::run(["$dir/misuse"], '2>', \my $errors, init => sub { chdir $dir });
	return ($?, $errors, slurp_file("$dir/misuse"));
}

my ($status, $errors, $program) = run_misuse('ASSERTS=1');
is($status & 127, SIGABRT, 'with ASSERTS=1, a broken invariant aborts');
like(
	$errors,
	qr{^TRAP: failed weir_assert\(node->weight == .*\) at \S*src/flow/tree\.c:\d+, PID \d+$},
	'naming the condition, the file and the line');

($status, $errors, $program) = run_misuse();
is("$status$errors", '0', 'a release build does not check');
ok($program !~ /weir_assert|node->weight ==/, 'and has neither the report nor the conditions');

SKIP:
{
	skip 'only "make test" knows how the library was built', 1 if !defined $ENV{WEIR_HAS_ASSERTS};
	my $library = slurp_file(output_of('pg_config', '--pkglibdir') . '/weir.so');

	is($library =~ /failed weir_assert/ ? 1 : 0, $ENV{WEIR_HAS_ASSERTS}, 'the library under test has them unless ASSERTS=0');
}

done_testing();
