/*
 * value.h
 *	  Single values of any type: copying, saving and comparing their bytes.
 */
#ifndef WEIR_VALUE_H
#define WEIR_VALUE_H

#include "fmgr.h"
#include "lib/stringinfo.h"

#include "compat/compat.h"

typedef struct ValueType
{
	int16 length;
	bool by_value;
	char align;
	bool packable; /* a varlena that may have a one-byte header */
} ValueType;

extern ValueType value_type(Oid type);

/* A flat copy in the current memory context, unless the value is in the arena */
extern Datum value_retain(Datum value, ValueType type);

/* A value as bytes that hold no pointer.  Restoring it makes a copy, and moves the cursor on. */
extern void value_save(StringInfo bytes, NullableDatum value, ValueType type);
extern NullableDatum value_restore(char **cursor);

/* An order in which only identical values are equal */
extern int compare_images(Datum a, Datum b, ValueType type);

/* A varlena whose bytes can be read.  Those in blocks always can. */
static inline const struct varlena *
varlena_flat(Datum value)
{
	struct varlena *pointer = (struct varlena *) DatumGetPointer(value);

	if (unlikely(VARATT_IS_EXTERNAL(pointer) || VARATT_IS_COMPRESSED(pointer)))
		return pg_detoast_datum_packed(pointer);
	return pointer;
}

/*
 * A by-value Datum as a signed integer.  The bits above a narrow type's width
 * depend on who made the Datum, so they are not trusted.
 */
static inline int64
datum_word(Datum value, int length)
{
	int unused = 64 - 8 * length;

	return (int64) ((uint64) value << unused) >> unused;
}

/* A value from outside, as kernels expect it in a vector */
static inline Datum
datum_normalized(Datum value, ValueType type)
{
	return type.by_value ? (Datum) datum_word(value, type.length) : value;
}

/* The bytes of a by-reference value, without a varlena's header */
static inline const char *
value_bytes(Datum value, ValueType type, Size *length)
{
	const struct varlena *flat;

	if (type.length != -1)
	{
		*length = type.length > 0 ? (Size) type.length : strlen(DatumGetCString(value));
		return DatumGetPointer(value);
	}
	flat = varlena_flat(value);
	*length = VARSIZE_ANY_EXHDR(flat);
	return VARDATA_ANY(flat);
}

#endif
