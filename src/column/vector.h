/*
 * vector.h
 *	  One column of a batch of rows, and lists of the rows still of interest.
 */
#ifndef WEIR_VECTOR_H
#define WEIR_VECTOR_H

#include "column/value.h"

#define BATCH_ROWS 512

/* Row numbers within a batch, ascending */
typedef uint16 RowIndex;

typedef struct Selection
{
	int count;
	const RowIndex *rows;
} Selection;

/* The values that a vector's rows are drawn from, so that work can be done once for each */
typedef struct VectorDictionary
{
	uint64 serial; /* unique in this process; 0 if there is no dictionary */
	int count;
	const Datum *entries;
} VectorDictionary;

/*
 * A scalar has mask 0, so that every row reads element 0.  "nulls" points at
 * no_nulls or at null_buffer, and kernels test which.
 */
typedef struct Vector
{
	Datum *values;
	const bool *nulls;
	bool *null_buffer;
	int mask;
	ValueType type;

	/* Only after vector_allow_codes().  A null has some entry's code too. */
	VectorDictionary dictionary;
	uint16 *codes;
} Vector;

extern const bool no_nulls[BATCH_ROWS];
extern RowIndex every_row[BATCH_ROWS];

extern void vectors_init(void);
extern Vector *vector_create(ValueType type);
extern Vector *vector_create_scalar(ValueType type);

extern Vector *vector_allow_codes(Vector *vector);
extern VectorDictionary dictionary_of(const Datum *entries, int count);

/* target[k] = source[rows[k]].  With ascending rows the two may be one vector. */
extern void vector_gather(Vector *target, const Vector *source, const RowIndex *rows, int count);

/* Copies a value into a row of a batch that is filled in order.  Returns its size, detoasted. */
extern Size vector_store(Vector *vector, int row, Datum value, bool is_null);

/* The selected rows that are not null.  "buffer" may be the selection's own list. */
extern Selection rows_present(const bool *nulls, Selection selection, RowIndex *buffer);

/* Makes null_buffer the vector's nulls, keeping what the first "count" rows say */
extern bool *vector_allow_nulls(Vector *vector, int count);

static inline Selection
first_rows(int count)
{
	return (Selection){count, every_row};
}

/* Is it known to be rows 0 to count - 1?  A loop then need not read the list. */
static inline bool
selection_is_whole(Selection selection)
{
	return selection.rows == every_row;
}

static inline Selection
selection_before(Selection selection, int end)
{
	while (selection.count > 0 && unlikely(selection.rows[selection.count - 1] >= end))
		selection.count--;
	return selection;
}

static inline Datum
vector_value(const Vector *vector, int row)
{
	return vector->values[row & vector->mask];
}

static inline bool
vector_is_null(const Vector *vector, int row)
{
	return vector->nulls[row & vector->mask];
}

static inline bool
vector_has_nulls(const Vector *vector)
{
	return vector->nulls != no_nulls;
}

static inline Selection
vector_rows_present(const Vector *vector, Selection selection, RowIndex *buffer)
{
	if (vector->mask == 0)
		return vector->nulls[0] ? first_rows(0) : selection;
	return rows_present(vector->nulls, selection, buffer);
}

/* For a vector whose rows are all put, in any order */
static inline void
vector_put(Vector *vector, int row, Datum value, bool is_null)
{
	vector->values[row] = value;
	vector->null_buffer[row] = is_null;
	vector->nulls = vector->null_buffer;
}

static inline void
vector_set_scalar(Vector *vector, Datum value, bool is_null)
{
	vector->values[0] = value;
	vector->null_buffer[0] = is_null;
	vector->nulls = is_null ? vector->null_buffer : no_nulls;
}

#endif
