/*
 * image.c
 *	  Makes block images, and opens their columns.
 */
#include "postgres.h"

#include "access/toast_compression.h"
#include "access/toast_internals.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "column/image.h"

#define MIN_COMPRESSED_BYTES 1024

/* A long body is compressed only if this much of its start shrinks. */
#define SAMPLE_BYTES ((Size) 32 * 1024)

/* pglz is slow, so it is kept for values that heap would compress too. */
#define PGLZ_VALUE_BYTES 2000

static Size
count_value_bytes(const ColumnValues *column, int nrows)
{
	Size bytes = 0;

	for (int row = 0; !column->type.by_value && row < nrows; row++)
	{
		if (column->nulls == NULL || !column->nulls[row])
			bytes += datumGetSize(column->values[row], false, column->type.length);
	}
	return bytes;
}

static bool
is_all_null(const ColumnValues *column, int nrows)
{
	return column->nulls != NULL && memchr(column->nulls, false, nrows) == NULL;
}

void
heading_bound_by_dictionary(ColumnHeading *heading, const Datum *dictionary)
{
	heading->min = heading->max = (int64) dictionary[0];
	for (int i = 1; i < heading->entries; i++)
	{
		heading->min = Min(heading->min, (int64) dictionary[i]);
		heading->max = Max(heading->max, (int64) dictionary[i]);
	}
}

static void
describe_column(ColumnHeading *heading, const BlockColumn *block, ValueType type, const char *body)
{
	Datum *dictionary = unconstify(Datum *, block->dictionary);

	*heading = (ColumnHeading){.min = block->min,
							   .max = block->max,
							   .entries = dictionary ? block->max + 1 : 0,
							   .width = block->width,
							   .flags = block->nulls ? COLUMN_HAS_NULLS : 0};
	if (type.by_value && dictionary != NULL)
		heading_bound_by_dictionary(heading, dictionary);
	else if (dictionary != NULL)
	{
		for (int i = 0; i < heading->entries; i++)
			dictionary[i] -= PointerGetDatum(body);
	}
	else if (!type.by_value)
	{
		heading->min -= (int64) body;
		heading->max -= (int64) body;
	}
}

static char
choose_compression(Size size, int nrows)
{
#ifdef USE_LZ4
	return size >= MIN_COMPRESSED_BYTES ? TOAST_LZ4_COMPRESSION : InvalidCompressionMethod;
#else
	return size / nrows >= PGLZ_VALUE_BYTES ? TOAST_PGLZ_COMPRESSION : InvalidCompressionMethod;
#endif
}

/* NULL if it saves too little.  The bytes before the body are borrowed for a varlena header. */
static char *
try_compressing(char *body, Size size, char method)
{
	char *plain = body - VARHDRSZ;
	char borrowed[VARHDRSZ];
	char *compressed;

	memcpy(borrowed, plain, VARHDRSZ);
	SET_VARSIZE(plain, size + VARHDRSZ);
	compressed = DatumGetPointer(toast_compress_datum(PointerGetDatum(plain), method));
	memcpy(plain, borrowed, VARHDRSZ);
	if (compressed == NULL || VARSIZE(compressed) <= size - size / 8)
		return compressed;
	pfree(compressed);
	return NULL;
}

/* Returns the body's new size. */
static Size
compress_body(ColumnHeading *heading, char *body, Size size, int nrows)
{
	char method = choose_compression(size, nrows);
	char *compressed;

	if (!CompressionMethodIsValid(method))
		return size;
	if (size > 4 * SAMPLE_BYTES)
	{
		if ((compressed = try_compressing(body, SAMPLE_BYTES, method)) == NULL)
			return size;
		pfree(compressed);
	}
	if ((compressed = try_compressing(body, size, method)) == NULL)
		return size;
	size = MAXALIGN(VARSIZE(compressed));
	memset(body + size - MAXIMUM_ALIGNOF, 0, MAXIMUM_ALIGNOF);
	memcpy(body, compressed, VARSIZE(compressed));
	heading->flags |= COLUMN_COMPRESSED;
	pfree(compressed);
	return size;
}

static void
encode_body(BlockImage *image, int number, const ColumnValues *column)
{
	ColumnHeading *heading = &image->columns[number];
	Size start = image_body_start(image, number);
	char *body = (char *) image + start;
	BlockColumn block;
	Size size = 0;

	*heading = (ColumnHeading){.flags = COLUMN_HAS_NULLS | COLUMN_ALL_NULL};
	if (!is_all_null(column, image->nrows))
	{
		size = block_encode_flat(&block, body, column->type, column->values, column->nulls,
								 image->nrows);
		describe_column(heading, &block, column->type, body);
		if (column->compressible && !column->type.by_value)
			size = compress_body(heading, body, size, image->nrows);
	}
	heading->end = (uint32) (start + size);
}

BlockImage *
image_encode(const ColumnValues *columns, int ncolumns, int nrows, Size *value_bytes)
{
	Size bound = image_headings_bytes(ncolumns) + PACKED_SLACK;
	BlockImage *image;

	*value_bytes = 0;
	for (int i = 0; i < ncolumns; i++)
	{
		Size bytes = count_value_bytes(&columns[i], nrows);

		*value_bytes += bytes;
		bound += block_flat_bound(bytes, nrows);
	}
	if (!AllocSizeIsValid(bound))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("row is too big for a stream"),
				errhint("The values of one row, uncompressed, must take less than 1 GB in all."));

	image = memset(palloc(bound), 0, image_headings_bytes(ncolumns));
	image->nrows = nrows;
	image->ncolumns = ncolumns;
	for (int i = 0; i < ncolumns; i++)
	{
		CHECK_FOR_INTERRUPTS();
		encode_body(image, i, &columns[i]);
	}
	memset((char *) image + image_bytes(image), 0, PACKED_SLACK);
	return image;
}

void
block_of_constant(BlockColumn *block, Datum value, bool is_null)
{
	static const uint8 no_bits[PACKED_SLACK];
	static uint64 all_bits[BLOCK_ROWS / 64];

	if (all_bits[0] == 0)
		memset(all_bits, 0xFF, sizeof(all_bits));
	*block = (BlockColumn){.packed = no_bits,
						   .min = (int64) value,
						   .max = (int64) value,
						   .nulls = is_null ? all_bits : NULL};
}

/* The varlena's header would leave the body misaligned, and it has no slack. */
static const char *
decompress_body(const char *body, Size *size)
{
	struct varlena *plain = pg_detoast_datum((struct varlena *) unconstify(char *, body));
	char *aligned;

	*size = VARSIZE(plain) - VARHDRSZ;
	aligned = memmove(plain, VARDATA(plain), *size);
	aligned = repalloc(aligned, *size + PACKED_SLACK);
	memset(aligned + *size, 0, PACKED_SLACK);
	return aligned;
}

static const Datum *
locate_entries(const Datum *offsets, int count, const char *body)
{
	Datum *entries = palloc(sizeof(Datum) * count);

	for (int i = 0; i < count; i++)
		entries[i] = PointerGetDatum(body + offsets[i]);
	return entries;
}

void
image_open_column(const BlockImage *image, int column, bool by_value, BlockColumn *block)
{
	const ColumnHeading *heading = &image->columns[column];
	const char *body = (const char *) image + image_body_start(image, column);
	Size size = heading->end - image_body_start(image, column);

	if (heading->flags & COLUMN_ALL_NULL)
	{
		block_of_constant(block, (Datum) 0, true);
		return;
	}
	if (heading->flags & COLUMN_COMPRESSED)
		body = decompress_body(body, &size);

	*block = (BlockColumn){
		.packed = (const uint8 *) body + size - packed_bytes(image->nrows, heading->width),
		.min = heading->min,
		.max = heading->max,
		.mask = width_mask(heading->width),
		.width = heading->width,
		.nulls = heading->flags & COLUMN_HAS_NULLS ? (const uint64 *) body : NULL};
	if (heading->entries > 0)
	{
		const Datum *entries = (const Datum *) block->packed - heading->entries;

		block->dictionary = by_value ? entries : locate_entries(entries, heading->entries, body);
		block->min = 0;
		block->max = heading->entries - 1;
	}
	else if (!by_value)
	{
		block->min += (int64) body;
		block->max += (int64) body;
	}
}
