/*
 * encode.c
 *	  Turns one block's worth of a column into its stored form.
 */
#include "postgres.h"

#include "access/tupmacs.h"
#include "fmgr.h"
#include "port/pg_bitutils.h"
#include "utils/datum.h"

#include "column/block.h"
#include "compat/compat.h"

/* The widest field that one unaligned 64-bit load reaches from any bit offset */
#define MAX_PACKED_WIDTH 57

/* A dictionary is given up when the first rows are all different, or past this size. */
#define DICTIONARY_TRIAL_ROWS 512
#define MAX_DICTIONARY (BLOCK_ROWS / 2)
#define DICTIONARY_SLOTS BLOCK_ROWS

/* Codes and positions are narrower than this, so block_word() alone reads them. */
#define MIN_DICTIONARY_WIDTH 33

typedef struct Span
{
	const char *bytes;
	Size length;
} Span;

typedef struct Dictionary
{
	int count;
	Datum entries[MAX_DICTIONARY];
	uint16 slots[DICTIONARY_SLOTS]; /* an entry's number plus one */
	uint16 codes[BLOCK_ROWS];
} Dictionary;

/* Where the encoded column goes: into a region, or else piece after piece from "next" */
typedef struct Space
{
	Region *region;
	char *next;
} Space;

/* Columns laid end to end get no slack here: their caller adds it once, after the last. */
static void *
space_alloc(Space *space, Size size, Size slack)
{
	char *start = space->next;

	if (space->region != NULL)
		return region_alloc(space->region, size + slack);
	space->next += MAXALIGN(size);
	return memset(start, 0, MAXALIGN(size));
}

/* The bytes of a value, by which it is hashed and compared */
static inline Span
value_span(const Datum *value, ValueType type)
{
	const char *pointer = DatumGetPointer(*value);

	if (type.by_value)
		return (Span){(const char *) value, sizeof(Datum)};
	if (type.length == -1)
		return (Span){VARDATA_ANY(pointer), VARSIZE_ANY_EXHDR(pointer)};
	return (Span){pointer, datumGetSize(*value, false, type.length)};
}

static bool
fill_dictionary(Dictionary *dictionary, ValueType type, const Datum *values, const bool *nulls,
				int count)
{
	dictionary->count = 0;
	memset(dictionary->slots, 0, sizeof(dictionary->slots));
	for (int row = 0; row < count; row++)
	{
		Span span;
		uint64 slot;

		dictionary->codes[row] = 0;
		if (nulls != NULL && nulls[row])
			continue;
		span = value_span(&values[row], type);
		for (slot = hash_span(span.bytes, span.length) % DICTIONARY_SLOTS; dictionary->slots[slot];
			 slot = (slot + 1) % DICTIONARY_SLOTS)
		{
			Span known = value_span(&dictionary->entries[dictionary->slots[slot] - 1], type);

			if (known.length == span.length && memcmp(known.bytes, span.bytes, span.length) == 0)
				break;
		}
		if (dictionary->slots[slot] == 0)
		{
			if (dictionary->count == MAX_DICTIONARY ||
				(row == DICTIONARY_TRIAL_ROWS && dictionary->count == row))
				return false;
			dictionary->entries[dictionary->count++] = values[row];
			dictionary->slots[slot] = (uint16) dictionary->count;
		}
		dictionary->codes[row] = dictionary->slots[slot] - 1;
	}
	return dictionary->count > 0 && dictionary->count < count;
}

static bool
takes_short_header(Span span, ValueType type)
{
	return type.packable && span.length + VARHDRSZ_SHORT <= VARATT_SHORT_MAX;
}

/* Advances *offset past the value, and returns where it starts. */
static Size
place_value(Size *offset, Span span, ValueType type)
{
	bool is_short = takes_short_header(span, type);
	Size start = is_short ? *offset : att_align_nominal(*offset, type.align);

	*offset = start + span.length + (is_short ? VARHDRSZ_SHORT : type.length == -1 ? VARHDRSZ : 0);
	return start;
}

static void
write_value(char *target, Span span, ValueType type)
{
	if (takes_short_header(span, type))
	{
		SET_VARSIZE_SHORT(target, span.length + VARHDRSZ_SHORT);
		target += VARHDRSZ_SHORT;
	}
	else if (type.length == -1)
	{
		SET_VARSIZE(target, span.length + VARHDRSZ);
		target += VARHDRSZ;
	}
	memcpy(target, span.bytes, span.length);
}

/* Copies by-reference values into the space, a few chunks at a time, and points at the copies. */
static void
move_values(Space *space, ValueType type, Datum *values, const bool *nulls, int count)
{
	const Size piece_bytes = 32768;

	for (int first = 0, end; first < count; first = end)
	{
		Size size = 0;
		char *piece;

		for (end = first; end < count && size < piece_bytes; end++)
		{
			if (nulls == NULL || !nulls[end])
				(void) place_value(&size, value_span(&values[end], type), type);
		}
		piece = space_alloc(space, size, 0);
		size = 0;
		for (int row = first; row < end; row++)
		{
			Span span;
			char *target;

			if (nulls != NULL && nulls[row])
				continue;
			span = value_span(&values[row], type);
			target = piece + place_value(&size, span, type);
			write_value(target, span, type);
			values[row] = PointerGetDatum(target);
		}
	}
}

static void
choose_frame(BlockColumn *block, const Datum *values, const bool *nulls, int count)
{
	int64 min = PG_INT64_MAX;
	int64 max = PG_INT64_MIN;
	int row = 0;

	/* Ordering each pair first halves the chain of dependent comparisons. */
	for (; nulls == NULL && row + 1 < count; row += 2)
	{
		int64 lower = Min((int64) values[row], (int64) values[row + 1]);
		int64 higher = Max((int64) values[row], (int64) values[row + 1]);

		min = Min(min, lower);
		max = Max(max, higher);
	}
	for (; row < count; row++)
	{
		if (nulls != NULL && nulls[row])
			continue;
		min = Min(min, (int64) values[row]);
		max = Max(max, (int64) values[row]);
	}
	if (min > max)
		min = max = 0;
	block->min = min;
	block->max = max;
	block->width = min == max ? 0 : pg_leftmost_one_pos64((uint64) max - (uint64) min) + 1;
	if (block->width > MAX_PACKED_WIDTH)
		block->width = 64;
	block->mask = width_mask(block->width);
}

/* Inlined, so that a column without nulls gets a loop without the test */
static pg_attribute_always_inline void
pack_words(BlockColumn *block, Space *space, const Datum *values, const bool *nulls, int count)
{
	int width = block->width;
	uint64 min = block->min;
	uint64 *target;
	uint64 pending = 0;
	int filled = 0;

	target = space_alloc(space, packed_bytes(count, width), PACKED_SLACK);
	block->packed = (const uint8 *) target;
	for (int row = 0; row < count; row++)
	{
		uint64 field = nulls != NULL && nulls[row] ? 0 : (uint64) values[row] - min;

		pending |= field << filled;
		filled += width;
		if (filled >= 64)
		{
			*target++ = pending;
			filled -= 64;
			pending = filled == 0 ? 0 : field >> (width - filled);
		}
	}
	if (filled > 0)
		*target = pending;
}

static const uint64 *
pack_nulls(Space *space, const bool *nulls, int count)
{
	Size size = packed_bytes(count, 1);
	uint64 *bitmap = memset(space_alloc(space, size, sizeof(uint64)), 0, size);

	for (int row = 0; row < count; row++)
		bitmap[row / 64] |= (uint64) nulls[row] << row % 64;
	return bitmap;
}

static bool
try_dictionary(BlockColumn *block, Space *space, ValueType type, Datum *values, const bool *nulls,
			   int count)
{
	Dictionary *dictionary;
	bool pays;

	/* Clearing its slots would be most of the cost of encoding a one-row commit. */
	if (count < (type.by_value ? 8 : 3))
		return false;
	dictionary = palloc(sizeof(Dictionary));
	pays = fill_dictionary(dictionary, type, values, nulls, count) &&
		   (!type.by_value || dictionary->count <= count / 8);

	if (pays)
	{
		Size size = sizeof(Datum) * dictionary->count;

		if (!type.by_value)
			move_values(space, type, dictionary->entries, NULL, dictionary->count);
		block->dictionary = memcpy(space_alloc(space, size, 0), dictionary->entries, size);
		for (int row = 0; row < count; row++)
			values[row] = dictionary->codes[row];
	}
	pfree(dictionary);
	return pays;
}

static void
encode_column(BlockColumn *block, Space *space, ValueType type, Datum *values, const bool *nulls,
			  int count)
{
	if (nulls != NULL && memchr(nulls, true, count) == NULL)
		nulls = NULL;
	block->nulls = nulls ? pack_nulls(space, nulls, count) : NULL;
	block->dictionary = NULL;

	if (type.by_value)
	{
		for (int row = 0; type.length < 8 && row < count; row++)
			values[row] = (Datum) datum_word(values[row], type.length);
		choose_frame(block, values, nulls, count);
		if (block->width >= MIN_DICTIONARY_WIDTH &&
			try_dictionary(block, space, type, values, nulls, count))
			choose_frame(block, values, nulls, count);
	}
	else
	{
		if (!try_dictionary(block, space, type, values, nulls, count))
			move_values(space, type, values, nulls, count);
		choose_frame(block, values, nulls, count);
	}
	if (nulls == NULL)
		pack_words(block, space, values, NULL, count);
	else
		pack_words(block, space, values, nulls, count);
}

void
block_encode(BlockColumn *block, Region *region, ValueType type, Datum *values, const bool *nulls,
			 int count)
{
	encode_column(block, &(Space){.region = region}, type, values, nulls, count);
}

Size
block_encode_flat(BlockColumn *block, char *target, ValueType type, Datum *values,
				  const bool *nulls, int count)
{
	Space space = {.next = target};

	encode_column(block, &space, type, values, nulls, count);
	return space.next - target;
}

Size
block_flat_bound(Size value_bytes, int count)
{
	/* A value may gain a longer header and padding, and so may the piece that it ends. */
	Size padding = value_bytes > 0 ? VARHDRSZ + 2 * MAXIMUM_ALIGNOF : 0;

	return packed_bytes(count, 1) + packed_bytes(count, 64) + value_bytes +
		   count * (padding + sizeof(Datum));
}
