/*
 * options.c
 *	  The command line.
 */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"
#include "util.h"

#define SEE_HELP "Try \"weirctl --help\"."
#define DEFAULT_LAST_ROWS 10

enum
{
	OPTION_FORMAT = 256,
	OPTION_FROM,
	OPTION_CONSUMER,
	OPTION_NO_FOLLOW,
	OPTION_HTTP_PORT,
	OPTION_HELP
};

static const struct option long_options[] = {
	{"host", required_argument, NULL, 'h'},
	{"port", required_argument, NULL, 'p'},
	{"username", required_argument, NULL, 'U'},
	{"dbname", required_argument, NULL, 'd'},
	{"no-password", no_argument, NULL, 'w'},
	{"password", no_argument, NULL, 'W'},
	{"rows", required_argument, NULL, 'n'},
	{"format", required_argument, NULL, OPTION_FORMAT},
	{"from", required_argument, NULL, OPTION_FROM},
	{"consumer", required_argument, NULL, OPTION_CONSUMER},
	{"no-follow", no_argument, NULL, OPTION_NO_FOLLOW},
	{"http-port", required_argument, NULL, OPTION_HTTP_PORT},
	{"version", no_argument, NULL, 'V'},
	{"help", no_argument, NULL, OPTION_HELP},
	{0}};

static const char help[] =
	"weirctl watches a database that uses weir.\n"
	"\n"
	"Usage:\n"
	"  weirctl tail [OPTION]... STREAM   print a stream's rows as they arrive\n"
	"  weirctl monitor [OPTION]...       serve a live page on 127.0.0.1\n"
	"\n"
	"Options for tail:\n"
	"      --format=csv|json   CSV with a header (the default), or an object to a line\n"
	"  -n, --rows=N|all        start with the last N rows (10)\n"
	"      --from=OFFSET       start at this offset\n"
	"      --consumer=NAME     start where this consumer stands, and move it\n"
	"      --no-follow         stop at the end of the stream\n"
	"\n"
	"Options for monitor:\n"
	"      --http-port=PORT    where to listen (any free port)\n"
	"\n"
	"Connection options, which default to libpq's PG* variables:\n"
	"  -d, --dbname=DBNAME     database, or connection string\n"
	"  -h, --host=HOSTNAME     server's host, or its socket's directory\n"
	"  -p, --port=PORT         server's port\n"
	"  -U, --username=NAME     role\n"
	"  -w, --no-password       never prompt for a password\n"
	"  -W, --password          always prompt for a password\n"
	"\n"
	"  -V, --version           print the version\n"
	"      --help              print this\n";

/* What the options say of each other */
typedef struct Seen
{
	int starts;
	bool for_tail;
	bool for_monitor;
} Seen;

static int64_t
number_argument(const char *option, int64_t max)
{
	char *end;
	int64_t value;

	errno = 0;
	value = strtoll(optarg, &end, 10);
	if (errno != 0 || end == optarg || *end != '\0' || value < 0 || value > max)
		fail(format_text("Give a whole number from 0 to %" PRId64 ".", max),
			 "invalid value \"%s\" for %s", optarg, option);
	return value;
}

static void
take_tail_option(Options *options, Seen *seen, int option)
{
	seen->for_tail = true;
	seen->starts += option == 'n' || option == OPTION_FROM || option == OPTION_CONSUMER;
	switch (option)
	{
		case 'n':
			options->last_rows =
				strcmp(optarg, "all") == 0 ? INT64_MAX : number_argument("--rows", INT64_MAX);
			break;
		case OPTION_FROM:
			options->has_from = true;
			options->from = number_argument("--from", INT64_MAX);
			break;
		case OPTION_CONSUMER:
			options->consumer = optarg;
			break;
		case OPTION_NO_FOLLOW:
			options->follows = false;
			break;
		case OPTION_FORMAT:
			options->as_json = strcmp(optarg, "json") == 0;
			if (!options->as_json && strcmp(optarg, "csv") != 0)
				fail("The formats are csv and json.", "unknown format \"%s\"", optarg);
			break;
		default:
			/* getopt_long() has said what is wrong. */
			note("hint: " SEE_HELP);
			exit(EXIT_FAILURE);
	}
}

static void
take_option(Options *options, Seen *seen, int option)
{
	switch (option)
	{
		case 'h':
			options->login.host = optarg;
			break;
		case 'p':
			options->login.port = optarg;
			break;
		case 'U':
			options->login.user = optarg;
			break;
		case 'd':
			options->login.database = optarg;
			break;
		case 'w':
			options->login.prompt = PROMPT_NEVER;
			break;
		case 'W':
			options->login.prompt = PROMPT_ALWAYS;
			break;
		case OPTION_HTTP_PORT:
			seen->for_monitor = true;
			options->http_port = (uint16_t) number_argument("--http-port", UINT16_MAX);
			break;
		case 'V':
			puts("weirctl " WEIR_VERSION);
			exit(EXIT_SUCCESS);
		case OPTION_HELP:
			fputs(help, stdout);
			exit(EXIT_SUCCESS);
		default:
			take_tail_option(options, seen, option);
	}
}

static void
take_command(Options *options, const Seen *seen, char **words)
{
	const char *command = *words++;

	if (command == NULL)
		fail(SEE_HELP, "no command was given");
	if (strcmp(command, "monitor") == 0)
		options->command = COMMAND_MONITOR;
	else if (strcmp(command, "tail") != 0)
		fail(SEE_HELP, "unknown command \"%s\"", command);
	else if ((options->stream = *words++) == NULL)
		fail(SEE_HELP, "tail needs the name of a stream");

	if (*words != NULL)
		fail(SEE_HELP, "unexpected argument \"%s\"", *words);
	if (options->command == COMMAND_TAIL ? seen->for_monitor : seen->for_tail)
		fail(SEE_HELP, "an option does not apply to %s", command);
	if (seen->starts > 1)
		fail("Give one of --rows, --from and --consumer.", "there is more than one place to start");
}

Options
options_parse(int argc, char **argv)
{
	Options options = {.command = COMMAND_TAIL, .follows = true, .last_rows = DEFAULT_LAST_ROWS};
	Seen seen = {0};
	int option;

	while ((option = getopt_long(argc, argv, "h:p:U:d:wWn:V", long_options, NULL)) != -1)
		take_option(&options, &seen, option);
	take_command(&options, &seen, argv + optind);
	return options;
}
