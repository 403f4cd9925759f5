/*
 * driver.c
 *	  Feeds the checks with inputs that are valid, or nearly so.
 *
 * Usage: fuzz SEED INPUTS.  Prints how many each parser accepted and declined.
 */
#include "postgres.h"

#include "fuzz.h"

#define MAX_INPUT 1024

static const char *const parser_names[NUM_PARSERS] = {"csv",	 "text",   "binary",   "bool",
													  "integer", "float4", "float8",   "numeric",
													  "uuid",	 "date",   "timestamp"};

static uint8 input[MAX_INPUT];
static int size;

static int
below(int limit)
{
	return (int) (random() % limit);
}

static void
put(int byte)
{
	if (size < MAX_INPUT)
		input[size++] = byte;
}

static void
put_any(const char *alphabet, int count)
{
	while (count-- > 0)
		put(alphabet[below(strlen(alphabet))]);
}

/* One of some words with bars between them */
static void
put_choice(const char *choices)
{
	int count = 1;

	for (const char *cursor = choices; *cursor; cursor++)
		count += *cursor == '|';
	for (int skip = below(count); skip > 0; skip--)
		choices = strchr(choices, '|') + 1;
	while (*choices && *choices != '|')
		put(*choices++);
}

static void
put_two_digits(int limit)
{
	int number = below(limit);

	put('0' + number / 10);
	put('0' + number % 10);
}

static void
put_digits(int count)
{
	put_any(below(3) ? "0123456789" : below(2) ? "00000005" : "99999995", count);
}

static void
put_integer(uint32 value, int bytes)
{
	while (bytes-- > 0)
		put(value >> 8 * bytes & 0xFF);
}

static void
put_binary_rows(int count)
{
	int start = size;
	int end;

	put_integer(count, 2);
	while (count-- > 0)
	{
		int length = below(12) - 1;

		put_integer(length, 4);
		put_any("a\377", length);
	}
	end = size;
	for (int copies = below(5); copies > 0; copies--)
	{
		for (int i = start; i < end; i++)
			put(input[i]);
	}
}

static void
put_line(Parser parser, Dialect dialect, int count)
{
	while (count-- > 0)
	{
		bool is_quoted = parser == PARSER_CSV && below(2);

		if (is_quoted)
			put(dialect.quote);
		for (int pieces = below(4); pieces > 0; pieces--)
		{
			if (is_quoted && below(3) == 0)
			{
				put(dialect.escape);
				put(below(2) ? dialect.quote : dialect.escape);
			}
			else
				put_choice("a|NULL|\\N|\\\\|\\t|\\x|\\7|\303\251|longer than a vector");
		}
		if (is_quoted)
			put(dialect.quote);
		if (count > 0)
			put(dialect.delimiter);
	}
	if (dialect.line_end != LINE_END_LF)
		put('\r');
	if (dialect.line_end != LINE_END_CR)
		put('\n');
	put_any("a\n", below(2) * below(20));
}

static void
put_decimal(int max_digits)
{
	put_choice("|-");
	put_digits(1 + below(max_digits));
	if (below(4))
	{
		put('.');
		put_digits(1 + below(max_digits));
	}
}

static void
put_date(void)
{
	put_digits(4);
	put('-');
	put_two_digits(14);
	put('-');
	put_two_digits(33);
}

static void
put_timestamp(void)
{
	put_date();
	if (below(10) == 0)
		return;
	put_any(" T", 1);
	put_two_digits(25);
	put(':');
	put_two_digits(61);
	put(':');
	put_two_digits(61);
	if (below(3))
	{
		put('.');
		put_digits(below(11));
	}
	if (below(3) == 0)
	{
		put_choice("|Z");
		return;
	}
	put_any("+-", 1);
	put_two_digits(17);
	if (below(2))
	{
		put_choice("|:");
		put_two_digits(61);
	}
}

static void
put_text(Parser parser, const uint8 *settings)
{
	switch (parser)
	{
		case PARSER_CSV:
		case PARSER_TEXT:
			put_line(parser, dialect_for(parser, settings), field_count(settings));
			break;
		case PARSER_BINARY:
			put_binary_rows(field_count(settings));
			break;
		case PARSER_BOOL:
			put_choice("t|f|true|false|True|False|TRUE|FALSE|1|0|on|tr");
			break;
		case PARSER_INTEGER:
			put_choice("|-|922337203685477580|-922337203685477580|1844674407370955161");
			put_digits(below(2) ? 1 : below(21));
			break;
		case PARSER_FLOAT4:
		case PARSER_FLOAT8:
		case PARSER_NUMERIC:
			put_decimal(parser == PARSER_FLOAT4 ? 11 : parser == PARSER_FLOAT8 ? 20 : 42);
			break;
		case PARSER_UUID:
			for (int i = 0; i < 36; i++)
				put_any(i == 8 || i == 13 || i == 18 || i == 23 ? "-" : "0123456789abcdefABCDEF",
						1);
			break;
		case PARSER_DATE:
			put_date();
			break;
		default:
			put_timestamp();
	}
}

static void
mutate(void)
{
	static const char telling[] = "\\\"',;.:-+ \t\r\n/09@`gG\377";
	const int start = 1 + SETTING_BYTES;
	int at = start + below(size - start);
	uint8 byte = below(2) ? below(256) : telling[below(sizeof(telling))];

	switch (below(4))
	{
		case 0:
			size = at;
			break;
		case 1:
			memmove(input + at, input + at + 1, --size - at);
			break;
		case 2:
			put(0);
			memmove(input + at + 1, input + at, size - at - 1);
			input[at] = byte;
			break;
		default:
			input[at] = byte;
	}
}

int
main(int argc, char **argv)
{
	long outcomes[NUM_PARSERS][2] = {{0}};

	if (argc != 3)
	{
		fprintf(stderr, "usage: %s SEED INPUTS\n", argv[0]);
		return EXIT_FAILURE;
	}
	srandom(strtoul(argv[1], NULL, 10));
	for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
	{
		Parser parser = below(NUM_PARSERS);

		size = 0;
		put(parser);
		while (size <= SETTING_BYTES)
			put(below(256));
		put_text(parser, input + 1);
		while (size > 1 + SETTING_BYTES && below(2))
			mutate();
		outcomes[parser][check_input(input, size)]++;
	}
	for (int i = 0; i < NUM_PARSERS; i++)
		printf("%s %ld %ld\n", parser_names[i], outcomes[i][true], outcomes[i][false]);
	return EXIT_SUCCESS;
}
