/*
 * message.c
 *	  A batch is its row count, then for each column its values and a tag for
 *	  each, then the bytes of the values that are not in the arena.  Every part
 *	  starts on a word boundary.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "engine/rows/message.h"
#include "shmem/arena.h"

typedef enum ValueTag
{
	TAG_DATUM,
	TAG_NULL,
	TAG_BYTES /* the Datum is their length */
} ValueTag;

/* Returns the new part's offset, since the buffer may move. */
static int
reserve(StringInfo message, Size size)
{
	int offset = message->len;

	enlargeStringInfo(message, (int) MAXALIGN(size));
	message->len += (int) MAXALIGN(size);
	return offset;
}

void
message_put_word(StringInfo message, int64 word)
{
	appendBinaryStringInfoNT(message, (char *) &word, sizeof(word));
}

int64
message_get_word(const char **cursor)
{
	int64 word = *(const int64 *) *cursor;

	*cursor += sizeof(word);
	return word;
}

static Size
put_bytes(StringInfo message, Datum value, ValueType type)
{
	Size length;
	int offset;

	if (type.length == -1)
		value = PointerGetDatum(varlena_flat(value));
	length = datumGetSize(value, false, type.length);
	offset = reserve(message, length);
	memcpy(message->data + offset, DatumGetPointer(value), length);
	return length;
}

static void
put_column(StringInfo message, const Vector *vector, int count)
{
	int values = reserve(message, sizeof(Datum) * count);
	int tags = reserve(message, count);

	for (int row = 0; row < count; row++)
	{
		Datum value = vector_value(vector, row);
		ValueTag tag = vector_is_null(vector, row) ? TAG_NULL : TAG_DATUM;

		if (tag == TAG_DATUM && !vector->type.by_value && !arena_contains(DatumGetPointer(value)))
		{
			value = put_bytes(message, value, vector->type);
			tag = TAG_BYTES;
		}
		((Datum *) (message->data + values))[row] = value;
		message->data[tags + row] = (char) tag;
	}
}

void
message_put_rows(StringInfo message, Vector *const *vectors, int nvectors, int count)
{
	message_put_word(message, count);
	for (int i = 0; i < nvectors; i++)
		put_column(message, vectors[i], count);
}

static void
get_column(const char **cursor, Vector *vector, int count)
{
	const Datum *values = (const Datum *) *cursor;
	const char *tags = (const char *) (values + count);
	bool any_null = false;

	*cursor = tags + MAXALIGN(count);
	for (int row = 0; row < count; row++)
	{
		vector->values[row] = tags[row] == TAG_BYTES ? PointerGetDatum(*cursor) : values[row];
		*cursor += tags[row] == TAG_BYTES ? MAXALIGN(values[row]) : 0;
		any_null |= vector->null_buffer[row] = tags[row] == TAG_NULL;
	}
	vector->nulls = any_null ? vector->null_buffer : no_nulls;
}

int
message_get_rows(const char **cursor, Vector *const *vectors, int nvectors)
{
	int count = (int) message_get_word(cursor);

	for (int i = 0; i < nvectors; i++)
		get_column(cursor, vectors[i], count);
	return count;
}
