/*
 * split.c
 *	  Finds the fields of one row of COPY's input.
 */
#include "postgres.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "copy/split.h"

/* The first CR, LF or one of the two bytes given; else "end" */
static inline const char *
find_special(const char *cursor, const char *end, char first, char second)
{
#ifdef __SSE2__
	for (; end - cursor >= (int) sizeof(__m128i); cursor += sizeof(__m128i))
	{
		__m128i bytes = _mm_loadu_si128((const __m128i *) cursor);
		__m128i given = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(first)),
									 _mm_cmpeq_epi8(bytes, _mm_set1_epi8(second)));
		__m128i breaks = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')),
									  _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r')));
		int found = _mm_movemask_epi8(_mm_or_si128(given, breaks));

		if (found != 0)
			return cursor + __builtin_ctz(found);
	}
#endif
	while (cursor < end && *cursor != first && *cursor != second && *cursor != '\n' &&
		   *cursor != '\r')
		cursor++;
	return cursor;
}

static inline bool
is_line_break(char byte)
{
	return byte == '\n' || byte == '\r';
}

/* Steps over the delimiter or the line end that must follow a field. */
static inline const char *
pass_separator(const Dialect *dialect, const char *cursor, const char *end, bool is_last)
{
	if (cursor == end)
		return NULL;
	if (!is_last)
		return *cursor == dialect->delimiter ? cursor + 1 : NULL;
	if (dialect->line_end == LINE_END_LF)
		return *cursor == '\n' ? cursor + 1 : NULL;

	/* PostgreSQL looks past any CR, and blames a badly encoded byte there on this line. */
	if (*cursor != '\r' || cursor + 1 == end)
		return NULL;
	if (dialect->line_end == LINE_END_CR)
		return cursor + 1;
	return cursor[1] == '\n' ? cursor + 2 : NULL;
}

/*
 * Reads from after the opening quote to after the closing one.  A field with a
 * line break is declined, since PostgreSQL has its own way to count such lines.
 */
static const char *
read_quoted(const Dialect *dialect, const char *cursor, const char *end, Field *field,
			char **scratch)
{
	const char *start = cursor;
	char *target = *scratch;

	for (;;)
	{
		const char *stop = find_special(cursor, end, dialect->quote, dialect->escape);
		bool escapes;

		if (end - stop < 2 || is_line_break(*stop))
			return NULL;
		escapes =
			*stop == dialect->escape && (stop[1] == dialect->quote || stop[1] == dialect->escape);
		if (cursor == start && !escapes && *stop == dialect->quote)
		{
			*field = (Field){start, stop - start};
			return stop + 1;
		}

		memcpy(target, cursor, stop - cursor);
		target += stop - cursor;
		if (!escapes && *stop == dialect->quote)
		{
			*field = (Field){*scratch, target - *scratch};
			*scratch = target;
			return stop + 1;
		}
		cursor = stop + escapes;
		*target++ = *cursor++;
	}
}

const char *
split_csv_line(const Dialect *dialect, const char *line, const char *end, Field *fields, int count,
			   char *scratch)
{
	const char *cursor = line;

	/* Whether this ends the data depends on what follows, and on the version. */
	if (end - line >= 2 && line[0] == '\\' && line[1] == '.')
		return NULL;

	for (int i = 0; i < count && cursor != NULL; i++)
	{
		const char *stop = find_special(cursor, end, dialect->delimiter, dialect->quote);

		if (stop == cursor && stop < end && *stop == dialect->quote)
		{
			stop = read_quoted(dialect, cursor + 1, end, &fields[i], &scratch);
			if (stop == NULL)
				return NULL;
		}
		else
		{
			fields[i] = (Field){cursor, stop - cursor};
			if (is_null_marker(dialect, fields[i]))
				fields[i].length = NULL_FIELD;
		}
		cursor = pass_separator(dialect, stop, end, i == count - 1);
	}
	return cursor;
}

static char
escaped_byte(char letter)
{
	switch (letter)
	{
		case 'b':
			return '\b';
		case 'f':
			return '\f';
		case 'n':
			return '\n';
		case 'r':
			return '\r';
		case 't':
			return '\t';
		case 'v':
			return '\v';
		default:
			return letter;
	}
}

/* Declines octal and hexadecimal escapes, whose result would need its encoding checked. */
static bool
unescape(Field *field, char **scratch)
{
	char *target = *scratch;

	for (int i = 0; i < field->length; i++)
	{
		char byte = field->bytes[i];

		if (byte == '\\')
		{
			byte = field->bytes[++i];
			if (byte == 'x' || (byte >= '0' && byte <= '7'))
				return false;
			byte = escaped_byte(byte);
		}
		*target++ = byte;
	}
	*field = (Field){*scratch, target - *scratch};
	*scratch = target;
	return true;
}

const char *
split_text_line(const Dialect *dialect, const char *line, const char *end, Field *fields, int count,
				char *scratch)
{
	const char *cursor = line;

	for (int i = 0; i < count && cursor != NULL; i++)
	{
		const char *stop = find_special(cursor, end, dialect->delimiter, '\\');
		bool has_escapes = false;

		while (stop < end && *stop == '\\')
		{
			if (stop + 1 == end || stop[1] == '.' || is_line_break(stop[1]))
				return NULL;
			has_escapes = true;
			stop = find_special(stop + 2, end, dialect->delimiter, '\\');
		}
		fields[i] = (Field){cursor, stop - cursor};
		if (is_null_marker(dialect, fields[i]))
			fields[i].length = NULL_FIELD;
		else if (has_escapes && !unescape(&fields[i], &scratch))
			return NULL;
		cursor = pass_separator(dialect, stop, end, i == count - 1);
	}
	return cursor;
}

const char *
split_binary_row(const char *row, const char *end, Field *fields, int count)
{
	const char *cursor;

	if (end - row < (int) sizeof(int16) || load_int16(row) != count)
		return NULL;
	cursor = row + sizeof(int16);
	for (int i = 0; i < count; i++)
	{
		int32 length;

		if (end - cursor < (int) sizeof(int32))
			return NULL;
		length = load_int32(cursor);
		cursor += sizeof(int32);
		fields[i] = (Field){cursor, length};
		if (length == NULL_FIELD)
			continue;
		if (length < 0 || length > end - cursor)
			return NULL;
		cursor += length;
	}
	return cursor;
}

int
count_uniform_rows(const char *rows, const char *end, const int *lengths, int count, int limit)
{
	limit = Min(limit, (end - rows) / binary_row_bytes(lengths, count));
	for (int row = 0; row < limit; row++)
	{
		uint32 differences = load_int16(rows) ^ count;

		rows += sizeof(int16);
		for (int i = 0; i < count; i++)
		{
			differences |= load_int32(rows) ^ lengths[i];
			rows += sizeof(int32) + lengths[i];
		}
		if (differences != 0)
			return row;
	}
	return limit;
}
