# The library exports what PostgreSQL calls and nothing else, so that it clashes with no other.
use strict;
use warnings FATAL => 'all';

use ClientTest qw(output_of);
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');

$node->sql('CREATE EXTENSION weir_shards');

my $library = $node->sql("SELECT setting || '/weir.so' FROM pg_config WHERE name = 'PKGLIBDIR'");
my @exported = map { (split)[0] } split /\n/, output_of(qw(nm --dynamic --defined-only --portability), $library);
my @functions = split /\n/, $node->sql(q{SELECT DISTINCT prosrc FROM pg_proc WHERE probin = '$libdir/weir'});

# The extension's scripts create these, and drop them again.
push @functions, map { "weir_$_" }
  qw(check_installation float_change float_sum real_sum float_avg numeric_change numeric_sum numeric_avg);

# Workers' entry points, and what linkers and AddressSanitizer add
my @own = grep { !/^(weir_[a-z]+_main|_init|_fini|_edata|_end|__bss_start|__odr_asan.*)$/ } @exported;

is( join(' ', sort @own),
	join(' ', sort qw(Pg_magic_func _PG_init), map { ($_, "pg_finfo_$_") } @functions),
	'the exports are the SQL functions and the entry points');

done_testing();
