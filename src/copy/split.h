/*
 * split.h
 *	  Finds the fields of one row of COPY's input.
 *
 * These functions touch no server state and raise no error, so they can be
 * fuzzed alone.  A splitter returns the start of the next row, or NULL if the
 * row is incomplete, malformed or merely unusual: PostgreSQL's parser then reads
 * it.  None reads at or past "end".
 */
#ifndef WEIR_SPLIT_H
#define WEIR_SPLIT_H

#include "port/pg_bswap.h"

#define NULL_FIELD (-1)

typedef struct Field
{
	const char *bytes; /* not terminated */
	int length;		   /* or NULL_FIELD */
} Field;

typedef enum LineEnd
{
	LINE_END_LF,
	LINE_END_CR,
	LINE_END_CRLF
} LineEnd;

/* Neither the delimiter, the quote nor the escape may be a CR or an LF. */
typedef struct Dialect
{
	char delimiter;
	char quote;	 /* CSV only */
	char escape; /* CSV only */
	LineEnd line_end;
	Field null_marker;
} Dialect;

/* Fields that had escapes are left in "scratch", which must hold end - line bytes. */
extern const char *split_csv_line(const Dialect *dialect, const char *line, const char *end,
								  Field *fields, int count, char *scratch);
extern const char *split_text_line(const Dialect *dialect, const char *line, const char *end,
								   Field *fields, int count, char *scratch);

extern const char *split_binary_row(const char *row, const char *end, Field *fields, int count);

/* How many whole binary rows, up to "limit", come next with fields of just these lengths */
extern int count_uniform_rows(const char *rows, const char *end, const int *lengths, int count,
							  int limit);

static inline int
binary_row_bytes(const int *lengths, int count)
{
	int bytes = sizeof(int16);

	for (int i = 0; i < count; i++)
		bytes += (int) sizeof(int32) + lengths[i];
	return bytes;
}

static inline bool
is_null_marker(const Dialect *dialect, Field field)
{
	return field.length == dialect->null_marker.length &&
		   memcmp(field.bytes, dialect->null_marker.bytes, field.length) == 0;
}

static inline int
line_end_length(LineEnd line_end)
{
	return line_end == LINE_END_CRLF ? 2 : 1;
}

/* Unaligned integers in network order */
static inline int16
load_int16(const char *bytes)
{
	uint16 word;

	memcpy(&word, bytes, sizeof(word));
	return (int16) pg_ntoh16(word);
}

static inline int32
load_int32(const char *bytes)
{
	uint32 word;

	memcpy(&word, bytes, sizeof(word));
	return (int32) pg_ntoh32(word);
}

static inline int64
load_int64(const char *bytes)
{
	uint64 word;

	memcpy(&word, bytes, sizeof(word));
	return (int64) pg_ntoh64(word);
}

#endif
