# Installed from the tarball, from a clone and from the Debian package, weir accelerates a statement
# and runs a continuous query.  The tarball is compiled whole.  The others have the same sources, so
# they take its objects but one, and do the rest by their own rules.  weirctl has a package of its own.
use strict;
use warnings FATAL => 'all';

use Cwd qw(getcwd);
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils;
use Test::More;

use ClientTest qw(find_program);
use Installation;

*run_in = \&Installation::run_in;

sub works
{
	my ($installation, $name, $version, $weirctl) = @_;
	my $node = $installation->cluster($name);

	$node->start;
	$node->sql(
		q{CREATE EXTENSION weir;
		  CREATE TABLE square AS SELECT n, n * n AS square FROM generate_series(1, 100) n;
		  SELECT weir.accelerate('square', 'SELECT square FROM square WHERE n = $1');
		  CREATE TABLE event (n int) USING weir_stream;
		  CREATE TABLE total WITH (weir.continuous) AS SELECT sum(n) FROM event;
		  INSERT INTO event SELECT generate_series(1, 10);
		  SELECT weir.sync()});
	is($node->from_memory('SELECT square FROM square WHERE n = 7'), 49, "$name: a statement is served");
	is($node->sql('TABLE total'), 55, "$name: a continuous query runs");
	is($node->sql("SELECT extversion FROM pg_extension WHERE extname = 'weir'"), $version, "$name: its version");

	my ($pid) = $node->pids('launcher');
	my $library = $installation->path_of('pkglibdir') . '/weir.so';

	like(slurp_file("/proc/$pid/maps"), qr/ \Q$library\E$/m, "$name: from the library that it installed");
	ok(index(slurp_file($library), 'failed weir_assert') < 0, "$name: which has no assertions");
	is(run_in('/', $weirctl, qw(tail event --rows=2 --no-follow --dbname), $node->connstr('postgres')),
		"n\n9\n10", "$name: weirctl reads the stream")
	  if $weirctl;
	$node->stop;
	return;
}

sub lend_objects
{
	my ($from, $to) = @_;

	run_in($from, 'mkdir', '-p', $to);
	run_in($from, qw(find src workers -name *.o ! -name init.o -exec cp --parents -t), $to, qw({} +));
	return;
}

# The working tree, as if it had been committed
my $repository = Installation::scratch_directory();

run_in($repository, qw(git init --quiet));
run_in($repository, 'git', '--work-tree=' . getcwd(), qw(add --all));
run_in($repository, qw(git -c user.name=weir -c user.email=weir@example.invalid commit --quiet --message all));
run_in($repository, qw(git checkout --quiet .));

my $tarball = run_in($repository, qw(make --silent dist));
my $unpacked = Installation::unpack_tarball("$repository/$tarball");
my $meta = decode_json(slurp_file("$unpacked/META.json"));
my $version = $meta->{version};

is($tarball, "weir-$version.tar.gz", 'META.json has the version of the tarball');
for my $extension (qw(weir weir_shards))
{
	is($meta->{provides}{$extension}{version}, $version, "as does $extension");
	ok(-f "$unpacked/$meta->{provides}{$extension}{$_}", "and its $_ exists") for qw(file docfile);
}

my $clone = Installation::scratch_directory();
my $for_debian = Installation::unpack_tarball("$repository/$tarball");

run_in($clone, qw(git clone --quiet), "file://$repository", '.');
is(run_in($clone, qw(diff --recursive --exclude=.git .), $unpacked), '', 'a clone has the files of the tarball');

my ($from_tarball, $from_clone, $from_package) = map { Installation->new } 1 .. 3;

$from_tarball->make_install($unpacked);
works($from_tarball, 'tarball', $version);

lend_objects($unpacked, $clone);
$from_clone->make_install($clone);
works($from_clone, 'clone', $version);
is(run_in($clone, qw(git status --porcelain)), '', 'building leaves a clone clean');

SKIP:
{
	my ($major) = Installation::configured('bindir') =~ m{^/usr/lib/postgresql/(\d+)/bin$};

	skip "the package is for Debian's PostgreSQL", 1 if !$major;
	skip 'debhelper, help2man or npm is not installed', 1
	  if !$ENV{WEIR_REQUIRE_CLIENTS} && grep { !find_program($_) } qw(dh help2man npm);
	local $ENV{PG_SUPPORTED_VERSIONS} = $major;
	my @build = qw(dpkg-buildpackage --build=binary --no-sign --no-pre-clean --check-builddeps);

	lend_objects($unpacked, "$for_debian/build-$major");
	run_in($for_debian, qw(pg_buildext updatecontrol));
	run_in($for_debian, @build);
	is_deeply([ grep { -e } glob "$for_debian/{build-weirctl,../weirctl_*}" ], [], 'weirctl is built only on request');

	my ($package) = glob "$for_debian/../postgresql-$major-weir_$version-*.deb";

	like(run_in('/', qw(dpkg-deb --field), $package, 'Depends'), qr/\bpostgresql-$major\b/, 'the package needs its server');
	run_in('/', qw(dpkg-deb --extract), $package, $from_package->{root});

	run_in($for_debian, 'dh_clean');
	run_in($for_debian, @build, '--build-profiles=pkg.weir.weirctl');
	run_in('/', qw(dpkg-deb --extract), glob("$for_debian/../weirctl_$version-*.deb"), $from_package->{root});
	like(run_in($from_package->{root}, qw(zcat usr/share/man/man1/weirctl.1.gz)), qr/consumer/, 'weirctl has a manual page');
	works($from_package, 'package', $version, "$from_package->{root}/usr/bin/weirctl");
}

done_testing();
