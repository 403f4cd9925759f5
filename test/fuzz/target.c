/*
 * target.c
 *	  Hands one input to the check that it picks.
 */
#include "postgres.h"

#include "fuzz.h"

static const uint8 *current_input;
static size_t current_size;

void
fail(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: not true: %s\ninput:", file, line, condition);
	for (size_t i = 0; i < current_size; i++)
		fprintf(stderr, " %02x", current_input[i]);
	fputc('\n', stderr);
	abort();
}

bool
check_input(const uint8 *input, size_t size)
{
	Parser parser;
	char *exact;
	int length;
	bool accepted;

	if (size <= SETTING_BYTES)
		return false;
	current_input = input;
	current_size = size;
	parser = input[0] % NUM_PARSERS;
	length = size - 1 - SETTING_BYTES;

	/* A copy with nothing on either side, so that any stray read is seen */
	exact = malloc(length); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
	verify(exact != NULL);
	memcpy(exact, input + 1 + SETTING_BYTES, length);
	accepted = (parser <= PARSER_BINARY ? check_row : check_value)(parser, input + 1,
																   (Field){exact, length});
	free(exact);
	return accepted;
}

int
LLVMFuzzerTestOneInput(const uint8 *input, size_t size)
{
	(void) check_input(input, size);
	return 0;
}
