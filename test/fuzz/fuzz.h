/*
 * fuzz.h
 *	  Checks of COPY's parsers against slow and obvious ones.
 *
 * A parser may decline anything.  What it accepts it must read as the model
 * does, or the process aborts.  With driver.c this is a seeded program; without
 * it, a target for libFuzzer.
 */
#ifndef WEIR_FUZZ_H
#define WEIR_FUZZ_H

#include "copy/split.h"

/* PostgreSQL's replacements are not linked in. */
#undef fprintf
#undef printf
#undef snprintf

typedef enum Parser
{
	PARSER_CSV,
	PARSER_TEXT,
	PARSER_BINARY,
	PARSER_BOOL,
	PARSER_INTEGER,
	PARSER_FLOAT4,
	PARSER_FLOAT8,
	PARSER_NUMERIC,
	PARSER_UUID,
	PARSER_DATE,
	PARSER_TIMESTAMP,
	NUM_PARSERS
} Parser;

/* An input is a byte that picks the parser, then its settings, then the text. */
#define SETTING_BYTES 5

#define MAX_FIELDS 4

#define verify(condition) ((condition) ? (void) 0 : fail(#condition, __FILE__, __LINE__))

extern _Noreturn void fail(const char *condition, const char *file, int line);

extern int field_count(const uint8 *settings);
extern Dialect dialect_for(Parser parser, const uint8 *settings);

/* These return whether the parser accepted the text. */
extern bool check_input(const uint8 *input, size_t size);
extern bool check_row(Parser parser, const uint8 *settings, Field text);
extern bool check_value(Parser parser, const uint8 *settings, Field field);

extern int LLVMFuzzerTestOneInput(const uint8 *input, size_t size);

#endif
