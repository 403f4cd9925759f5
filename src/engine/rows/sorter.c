/*
 * sorter.c
 *	  Sorts row numbers with PostgreSQL's quicksort and comparators.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "engine/rows/sorter.h"
#include "plan/algebra/keys.h"

#define MAX_INSERTED 32

typedef struct SortInput
{
	const Sorter *sorter;
	const RowBuffer *rows;
} SortInput;

void
sorter_add_key(Sorter *sorter, int column, Oid sortop, Oid collation, bool nulls_first)
{
	SortKey *keys = palloc0(sizeof(SortKey) * (sorter->nkeys + 1));
	SortKey *key = &keys[sorter->nkeys];
	Oid type;

	if (sorter->nkeys > 0)
		memcpy(keys, sorter->keys, sizeof(SortKey) * sorter->nkeys);
	sorter->keys = keys;
	sorter->nkeys++;

	key->column = column;
	key->is_word = true;
	key->support.ssup_cxt = CurrentMemoryContext;
	key->support.ssup_collation = collation;
	key->support.ssup_nulls_first = nulls_first;
	if (!OidIsValid(sortop))
		return;
	op_input_types(sortop, &type, &type);
	key->is_word = sortop < FirstGenbkiObjectId && type_is_word(type);
	PrepareSortSupportFromOrderingOp(sortop, &key->support);
}

void
sorter_add_image_key(Sorter *sorter, int column)
{
	sorter_add_key(sorter, column, InvalidOid, InvalidOid, false);
	sorter->keys[sorter->nkeys - 1].is_word = false;
	sorter->keys[sorter->nkeys - 1].by_image = true;
}

void
sorter_add_clauses(Sorter *sorter, int first_column, List *exprs, List *clauses)
{
	ListCell *expr;
	ListCell *cell;

	forboth(expr, exprs, cell, clauses)
	{
		const SortGroupClause *clause = lfirst(cell);

		sorter_add_key(sorter, first_column++, clause->sortop, exprCollation(lfirst(expr)),
					   clause->nulls_first);
	}
}

static pg_attribute_always_inline int
compare_rows(const Sorter *sorter, const RowBuffer *rows, uint32 a, uint32 b)
{
	for (int i = 0; i < sorter->nkeys; i++)
	{
		SortKey *key = &sorter->keys[i];
		const BufferedColumn *column = &rows->columns[key->column];
		bool a_is_null = buffered_is_null(column, a);
		bool b_is_null = buffered_is_null(column, b);
		int64 left = (int64) column->values[a];
		int64 right = (int64) column->values[b];
		int result;

		if (a_is_null || b_is_null)
			result = (a_is_null - b_is_null) * (key->support.ssup_nulls_first ? -1 : 1);
		else if (left == right)
			continue;
		else if (key->is_word)
			result = (left < right) != key->support.ssup_reverse ? -1 : 1;
		else if (key->by_image)
			result = compare_images((Datum) left, (Datum) right, column->type);
		else
			result = ApplySortComparator((Datum) left, false, (Datum) right, false, &key->support);
		if (result != 0)
			return result;
	}
	return 0;
}

int
sorter_compare(const Sorter *sorter, const RowBuffer *rows, uint32 a, uint32 b)
{
	return compare_rows(sorter, rows, a, b);
}

static pg_attribute_always_inline int
compare_stably(uint32 a, uint32 b, const SortInput *input)
{
	int result = compare_rows(input->sorter, input->rows, a, b);

	return result != 0 ? result : (a > b) - (a < b);
}

#define ST_SORT sort_row_numbers
#define ST_ELEMENT_TYPE uint32
#define ST_COMPARE(a, b, input) compare_stably(*(a), *(b), input)
#define ST_COMPARE_ARG_TYPE SortInput
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

void
sorter_sort(const Sorter *sorter, const RowBuffer *rows, uint32 *order, uint32 count)
{
	SortInput input = {sorter, rows};

	if (count > 1 && sorter->nkeys > 0)
		sort_row_numbers(order, count, &input);
}

/* Keeps the best rows sorted by insertion.  Most rows lose to the last one at once. */
static void
insert_best(const SortInput *input, uint32 *order, uint32 count)
{
	for (uint32 row = count; row < input->rows->nrows; row++)
	{
		uint32 place = count - 1;

		CHECK_FOR_INTERRUPTS();
		if (compare_stably(row, order[place], input) > 0)
			continue;
		for (; place > 0 && compare_stably(row, order[place - 1], input) < 0; place--)
			order[place] = order[place - 1];
		order[place] = row;
	}
}

uint32 *
sorter_order(const Sorter *sorter, const RowBuffer *rows, uint32 count)
{
	bool few = count > 0 && count <= MAX_INSERTED && count < rows->nrows / 2;
	uint32 sorted = few ? count : rows->nrows;
	uint32 *order = MemoryContextAllocHuge(rows->context, sizeof(uint32) * sorted);

	for (uint32 row = 0; row < sorted; row++)
		order[row] = row;
	sorter_sort(sorter, rows, order, sorted);
	if (few)
		insert_best(&(SortInput){sorter, rows}, order, count);
	return order;
}
