/*
 * convert.h
 *	  Turns the fields of a row into staged values.
 *
 * A plain value is converted here.  Any other goes to its type's input or
 * receive function, as in stock COPY and with the same error context.
 */
#ifndef WEIR_CONVERT_H
#define WEIR_CONVERT_H

#include "commands/copy.h"

#include "copy/split.h"
#include "copy/staging.h"

typedef struct Converter
{
	CopyFromState stock;
	Staging *staging;
	int nfields;
	struct FieldTarget *targets; /* one for each field */
	int *uniform_lengths;		 /* of binary fields, if all are fixed and by value; else NULL */
	bool z_is_utc;
	uint64 function_calls;
} Converter;

extern void converter_init(Converter *converter, CopyFromState stock, Staging *staging);

/* These fill the next staged row, and may leave garbage in the current memory context. */
extern void convert_text_fields(Converter *converter, const Field *fields);
extern void convert_binary_fields(Converter *converter, const Field *fields);

/*
 * Fills staged rows from the next on with as many of the binary rows as are plain and have no
 * nulls, a column at a time, and returns how many.  It raises no error.  Needs uniform_lengths.
 */
extern int convert_uniform_rows(Converter *converter, const char *rows, const char *end);

#endif
