/*
 * message.c
 *	  A batch is its row count, then for each column its values and a tag for
 *	  each, then the bytes of the values that are not in the arena.  Each of
 *	  these starts on a word boundary.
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

/* Returns the offset of the space, since the buffer may move. */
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

static inline bool
is_stored_toast(const char *value)
{
	return VARATT_IS_EXTERNAL_ONDISK(value) || VARATT_IS_COMPRESSED(value);
}

/* A spill file is read by the process that wrote it, which can detoast a value when it needs to. */
static inline Size
put_bytes(StringInfo message, Datum value, ValueType type, bool is_spilled)
{
	Size length;
	int offset;

	if (type.length == -1 && !(is_spilled && is_stored_toast(DatumGetPointer(value))))
		value = PointerGetDatum(varlena_flat(value));
	length = datumGetSize(value, false, type.length);
	offset = reserve(message, length);
	memcpy(message->data + offset, DatumGetPointer(value), length);
	return length;
}

/* Without "rows", it takes the first ones. */
static pg_attribute_always_inline void
put_column(StringInfo message, const Vector *vector, const RowIndex *rows, int count)
{
	int values = reserve(message, sizeof(Datum) * count);
	int tags = reserve(message, count);

	for (int k = 0; k < count; k++)
	{
		int row = rows ? rows[k] : k;
		Datum value = vector_value(vector, row);
		ValueTag tag = vector_is_null(vector, row) ? TAG_NULL : TAG_DATUM;

		if (tag == TAG_DATUM && !vector->type.by_value && !arena_contains(DatumGetPointer(value)))
		{
			value = put_bytes(message, value, vector->type, rows != NULL);
			tag = TAG_BYTES;
		}
		((Datum *) (message->data + values))[k] = value;
		message->data[tags + k] = (char) tag;
	}
}

void
message_put_rows(StringInfo message, Vector *const *vectors, int nvectors, int count)
{
	message_put_word(message, count);
	for (int i = 0; i < nvectors; i++)
		put_column(message, vectors[i], NULL, count);
}

void
message_put_spilled(StringInfo message, Vector *const *vectors, int nvectors, Selection selection)
{
	message_put_word(message, selection.count);
	for (int i = 0; i < nvectors; i++)
		put_column(message, vectors[i], selection.rows, selection.count);
}

static void
get_column(const char **cursor, Vector *vector, int first, int count)
{
	const Datum *values = (const Datum *) *cursor;
	const char *tags = (const char *) (values + count);
	Datum *out = vector->values + first;
	bool *nulls = vector->null_buffer + first;
	bool any_null = first > 0 && vector_has_nulls(vector);

	*cursor = tags + MAXALIGN(count);
	for (int row = 0; row < count; row++)
	{
		out[row] = tags[row] == TAG_BYTES ? PointerGetDatum(*cursor) : values[row];
		*cursor += tags[row] == TAG_BYTES ? MAXALIGN(values[row]) : 0;
		any_null |= nulls[row] = tags[row] == TAG_NULL;
	}
	vector->nulls = any_null ? vector->null_buffer : no_nulls;
}

int
message_get_rows_at(const char **cursor, Vector *const *vectors, int nvectors, int first)
{
	int count = (int) message_get_word(cursor);

	for (int i = 0; i < nvectors; i++)
		get_column(cursor, vectors[i], first, count);
	return count;
}
