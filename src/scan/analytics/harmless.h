/*
 * harmless.h
 *	  Recognises the conditions that a block filter can take.
 */
#ifndef WEIR_HARMLESS_H
#define WEIR_HARMLESS_H

#include "nodes/primnodes.h"

/* A column of an integer-like type, compared with a value that is the same for all rows */
typedef struct WordComparison
{
	AttrNumber column;
	int accepted; /* outcomes, with the column on the left */
	Expr *value;
	bool date_to_timestamp;
} WordComparison;

/* The words from "low" to "high"; none if low > high */
typedef struct WordRange
{
	int64 low;
	int64 high;
} WordRange;

extern bool comparison_of(const Node *condition, WordComparison *comparison);

/* Where it is true, given its value; for <>, where it is false */
extern WordRange comparison_range(const WordComparison *comparison, int64 value);

/* The one column that the condition reads, if no value there can make it fail; else 0 */
extern AttrNumber harmless_condition_column(const Node *condition);

#endif
