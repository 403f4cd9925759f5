/*
 * image.h
 *	  A block as bytes that mean the same at any address, for the disk.
 *
 * An image is a header, a heading for each column, and then the columns'
 * bodies.  A body is what block_encode_flat() writes, with offsets from the
 * body's start in place of addresses.  docs/format.md gives the layout.
 */
#ifndef WEIR_IMAGE_H
#define WEIR_IMAGE_H

#include "column/block.h"

#define COLUMN_HAS_NULLS 0x01
#define COLUMN_ALL_NULL 0x02
#define COLUMN_COMPRESSED 0x04 /* the body is a compressed varlena, as TOAST makes them */

typedef struct ColumnHeading
{
	/* Of a by-value column's values as signed integers; else of the offsets or codes */
	int64 min;
	int64 max;
	uint32 end;		/* of the body, in the image.  It starts where the previous one ends. */
	uint16 entries; /* in the dictionary */
	uint8 width;
	uint8 flags;
} ColumnHeading;

typedef struct BlockImage
{
	int32 nrows;
	int32 ncolumns;
	ColumnHeading columns[FLEXIBLE_ARRAY_MEMBER];
} BlockImage;

/* What goes into one column of an image.  By-reference values must be flat. */
typedef struct ColumnValues
{
	ValueType type;
	bool compressible;
	Datum *values;	   /* overwritten by encoding */
	const bool *nulls; /* may be NULL */
} ColumnValues;

/* The result has PACKED_SLACK bytes to spare.  *value_bytes counts the by-reference values. */
extern BlockImage *image_encode(const ColumnValues *columns, int ncolumns, int nrows,
								Size *value_bytes);

/* The column's body must be in place.  The result may point into it, or into new memory. */
extern void image_open_column(const BlockImage *image, int column, bool by_value,
							  BlockColumn *block);

/* Sets min and max from a by-value column's dictionary, of heading->entries values */
extern void heading_bound_by_dictionary(ColumnHeading *heading, const Datum *dictionary);

/* A column that has one value in all rows */
extern void block_of_constant(BlockColumn *block, Datum value, bool is_null);

static inline Size
image_headings_bytes(int ncolumns)
{
	return offsetof(BlockImage, columns) + ncolumns * sizeof(ColumnHeading);
}

static inline Size
image_body_start(const BlockImage *image, int column)
{
	return column == 0 ? image_headings_bytes(image->ncolumns) : image->columns[column - 1].end;
}

static inline Size
image_bytes(const BlockImage *image)
{
	return image_body_start(image, image->ncolumns);
}

#endif
