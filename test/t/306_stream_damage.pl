# A damaged page is an error, never wrong rows.  Before PostgreSQL 18 the cluster has no checksums.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $page = 8192;
my $node = WeirTest->launch('main', 'autovacuum = off', 'log_statement = none');

srand($ENV{WEIR_SEED} // 1);

sub flip { my ($file, $at) = @_; vec($$file, $at * 8 + int rand 8, 1) ^= 1 }

sub flip_at
{
	my ($at) = @_;

	return sub { flip($_[0], $at) };
}

sub zero_page
{
	my ($number) = @_;

	return sub { substr ${ $_[0] }, $number * $page, $page, "\0" x $page };
}

sub swap_pages
{
	my ($first, $second) = @_;

	return sub {
		my ($file) = @_;
		my $saved = substr $$file, $first * $page, $page;

		substr $$file, $first * $page, $page, substr($$file, $second * $page, $page, $saved);
	};
}

sub cut_to
{
	my ($pages) = @_;

	return sub { ${ $_[0] } = substr ${ $_[0] }, 0, $pages * $page };
}

# Flips a bit in the values of every row of a heap page, at a fraction of their length.
sub flip_rows
{
	my ($fraction) = @_;

	return sub {
		my ($file) = @_;

		for my $start (map { $_ * $page } 0 .. length($$file) / $page - 1)
		{
			my $items = (unpack('S', substr $$file, $start + 12, 2) - 24) / 4;

			for my $item (unpack "L$items", substr $$file, $start + 24)
			{
				my ($offset, $length) = ($start + ($item & 0x7fff), $item >> 17);
				next if !$length;

				my $header = ord substr $$file, $offset + 22, 1;
				flip($file, $offset + $header + int(($length - $header) * $fraction));
			}
		}
	};
}

my %donor;
my %in_blocks = (
	(map { ("a bit at byte $_ of a page" => flip_at(3 * $page + $_)) } 24, 28, 32, 36, 40, 48, 4000, 8191),
	(map { ("a random bit, $_" => flip_at(int(2 + rand 5) * $page + 24 + int rand 8000)) } 1 .. 4),
	'a zeroed page' => zero_page(3),
	'half a page zeroed' => sub { substr ${ $_[0] }, 3.5 * $page, $page / 2, "\0" x ($page / 2) },
	'neighbours swapped' => swap_pages(3, 4),
	'pages of two blocks swapped' => swap_pages(2, 13),
	"another stream's pages" => sub { ${ $_[0] } = $donor{blocks} },
	'a short file' => cut_to(5),
	'an empty file' => cut_to(0));
my %in_directory = (
	(map { ("a bit $_ of the way through each entry" => flip_rows($_)) } 0, 0.1, 0.3, 0.5, 0.7, 0.99),
	'the first page zeroed' => zero_page(0),
	'the last page zeroed' => zero_page(-1),
	'the last page cut off' => cut_to(-1),
	'an empty file' => cut_to(0));
my %harmless = ('two pages swapped' => swap_pages(0, -1));

my @cases;
for my $group ([ blocks => \%in_blocks ], [ directory => \%in_directory ], [ directory => \%harmless ])
{
	my ($fork, $damages) = @$group;

	push @cases, map { { fork => $fork, name => "$fork, $_", damage => $damages->{$_} } } sort keys %$damages;
}
$cases[$_]{table} = "s$_" for 0 .. $#cases;

# Rows of noise fill two blocks in the main fork.
$node->sql(
	'CREATE TABLE h AS SELECT n AS id, (random() * 9e18)::int8 AS noise FROM generate_series(1, 16384) n');
$node->sql(
	join '',
	'CREATE TABLE donor USING weir_stream AS SELECT id, noise + 1 AS noise FROM h;',
	'CREATE TABLE tail USING weir_stream AS TABLE h LIMIT 1000;',
	'CREATE TABLE bystander USING weir_stream AS TABLE h;',
	map { "CREATE TABLE $_->{table} USING weir_stream AS TABLE h; SELECT weir.create_consumer('$_->{table}', 'c');" }
	  @cases);
$node->sync;

sub file_of
{
	my ($table, $fork) = @_;
	my $column = $fork eq 'blocks' ? 'oid' : 'reltoastrelid';

	return $node->data_dir . '/'
	  . $node->sql("SELECT pg_relation_filepath($column) FROM pg_class WHERE relname = '$table'");
}

my $expected = $node->digest('h');
my $donor_file = file_of('donor', 'blocks');

my @damaged = (@cases, { table => 'tail', fork => 'blocks', damage => sub { ${ $_[0] } =~ tr/\x55/\x56/ } });

$_->{file} = file_of($_->{table}, $_->{fork}) for @damaged;
$node->stop;
$donor{blocks} = PostgreSQL::Test::Utils::slurp_file($donor_file);
for my $case (@damaged)
{
	my $bytes = PostgreSQL::Test::Utils::slurp_file($case->{file});

	$case->{damage}->(\$bytes);
	open my $file, '>:raw', $case->{file} or die "$case->{file}: $!";
	print $file $bytes;
	close $file or die "$case->{file}: $!";
}
$node->start;

my $session = $node->session;
$session->query_safe('\set VERBOSITY sqlstate');

sub outcome
{
	my ($sql) = @_;

	$node->send_to($session, $sql);
	return $node->result_of($session);
}

for my $case (@cases)
{
	my $digest = 'SELECT count(*), sum(hashtextextended(whole::text, 0)) FROM';
	my $allowed = $case->{name} =~ /two pages swapped/ ? qr/^\Q$expected\E$|ERROR:  XX001$/ : qr/ERROR:  XX001$/;

	like(outcome("$digest $case->{table} whole"), $allowed, "$case->{name}: a scan");
	like(outcome("$digest weir.read(NULL::$case->{table}, 'c') whole"), $allowed, "$case->{name}: a consumer");
}

like(outcome(q{SELECT weir.detach('s0')}), qr/XX001/, 'weir.detach does not lose the rows quietly');
like(outcome('SET weir.enabled = off; COPY s0 TO stdout; RESET weir.enabled'), qr/XX001/, 'nor does a dump');

note 'the sealer cannot merge new rows with a damaged block';
$node->sql(
	q{SELECT weir.create_consumer('tail', 'c'), weir.seek('tail', 'c', 1000);
	  INSERT INTO tail TABLE h LIMIT 1000});
like($node->error_of(q{SELECT weir.read(NULL::tail, 'c')}), qr/could not be sealed/, 'a consumer is told');
is( $node->sql(
		q{INSERT INTO bystander VALUES (0); SELECT weir.create_consumer('bystander', 'c');
		  SELECT count(*) FROM weir.read(NULL::bystander, 'c')}),
	"\n16385",
	'other streams go on');
is(outcome('TRUNCATE s0; INSERT INTO s0 VALUES (1, 1); TABLE s0'), '1|1', 'TRUNCATE repairs the blocks');
is(outcome('DROP TABLE ' . join ', ', map { $_->{table} } @cases), '', 'and all can be dropped');

my $fault = q{SELECT error FROM weir.streams WHERE stream = 'tail'::regclass};

like($node->sql($fault), qr/is damaged|invalid page/, "weir.streams has the sealer's error");
like($node->sql("SET ROLE pg_monitor; $fault"), qr/^hidden/, 'but tells pg_monitor only that there is one');
$session->quit;

done_testing();
