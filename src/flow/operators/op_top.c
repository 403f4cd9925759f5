/*
 * op_top.c
 *	  Keeps each partition's first rows: top-n, DISTINCT ON and LIMIT.  If no
 *	  row ever goes, those past the limit are forgotten.
 */
#include "postgres.h"

#include "flow/stateful.h"

/* The numbering of one version of a partition */
typedef struct Numbering
{
	int64 rows;	 /* so far */
	int64 rank;	 /* of the current peers */
	bool ranked; /* false until one of them is present */

	/* The current row's copies that are in the result, and the first one's number */
	int64 shown;
	int64 first;
	int64 kept; /* those, and the copies that OFFSET skips */
} Numbering;

/*
 * The n-th row of the partition.  A row that sorts after it cannot enter the top n, so it is not
 * stored.
 */
typedef struct Cutoff
{
	const Row *row;	  /* NULL until the partition is known to be full */
	int64 until_next; /* rows that may be added before it is found again */
} Cutoff;

typedef struct TopOp
{
	StatefulOp base;
	bool shows_number;
	Cutoff *cutoffs; /* for the partitions touched */
	int64 capacity;
} TopOp;

static void
number_row(const TopPlan *plan, Numbering *numbering, int64 copies)
{
	if (copies > 0 && !numbering->ranked)
		numbering->rank =
			(plan->ranking == RANKING_DENSE_RANK ? numbering->rank : numbering->rows) + 1;
	numbering->ranked |= copies > 0;
	if (plan->ranking == RANKING_ROW_NUMBER)
	{
		numbering->kept = Max(Min(copies, plan->limit - numbering->rows), 0);
		numbering->first = Max(numbering->rows, plan->skipped) + 1;
		numbering->shown = Max(numbering->rows + numbering->kept + 1 - numbering->first, 0);
	}
	else
	{
		numbering->first = numbering->rank;
		numbering->shown = numbering->kept = numbering->rank <= plan->limit ? copies : 0;
	}
	numbering->rows += copies;
}

static bool
is_past_limit(const TopPlan *plan, const Numbering *numbering)
{
	return plan->ranking == RANKING_ROW_NUMBER ? numbering->rows >= plan->limit :
												 numbering->rank > plan->limit;
}

static void
emit_numbered(TopOp *top, const Row *row, const Numbering *numbering, int sign)
{
	bool counts = as_top(top->base.op.plan)->ranking == RANKING_ROW_NUMBER;

	for (int64 copy = 0; copy < numbering->shown; copy++)
		stateful_emit(&top->base, row, NULL, sign, numbering->first + (counts ? copy : 0));
}

static void
compare_versions(TopOp *top, const KeyRows *key_rows)
{
	const TopPlan *plan = as_top(top->base.op.plan);
	Store *store = top->base.stores[0];
	Numbering before = {0};
	Numbering after = {0};
	const Row *previous = NULL;

	for (Row *row = key_rows_end(key_rows, BEFORE); row != NULL;
		 previous = row, row = row_step(row, AFTER))
	{
		if (!plan->only_adds && is_past_limit(plan, &before) && is_past_limit(plan, &after))
			break;
		if (plan->ranking != RANKING_ROW_NUMBER && previous != NULL &&
			store_compare_order(store, previous, row) != 0)
			before.ranked = after.ranked = false;
		number_row(plan, &before, row->before);
		number_row(plan, &after, row->count);
		if (!top->shows_number || (before.first == after.first && before.shown == after.shown))
			stateful_emit(&top->base, row, NULL,
						  (plan->gives_the_rest ? -1 : 1) * (after.shown - before.shown), 0);
		else
		{
			emit_numbered(top, row, &before, -1);
			emit_numbered(top, row, &after, 1);
		}
		if (plan->only_adds && after.kept < row->count)
			store_set_count(store, row, after.kept);
	}
}

static void
find_cutoff(const TopOp *top, const KeyRows *key_rows, Cutoff *cutoff)
{
	const TopPlan *plan = as_top(top->base.op.plan);
	const Store *store = top->base.stores[0];
	const Row *previous = NULL;
	int64 passed = 0;

	cutoff->until_next = 0;
	for (const Row *row = key_rows_end(key_rows, BEFORE); row != NULL && passed < plan->limit;
		 previous = row, row = row_step(row, AFTER))
	{
		passed += plan->ranking != RANKING_DENSE_RANK ?
					  row->count :
					  previous == NULL || store_compare_order(store, previous, row) != 0;
		cutoff->until_next++;
	}
	cutoff->row = passed >= plan->limit ? previous : NULL;
}

static bool
absorb_contenders(TopOp *top)
{
	Store *store = top->base.stores[0];
	KeyRows *key_rows_of[BATCH_ROWS];
	int count = stateful_next_in_round(&top->base, 0);

	if (count == 0)
		return false;
	if (list_length(store->touched) + count > top->capacity)
		top->cutoffs = repalloc_huge(top->cutoffs,
									 sizeof(Cutoff) * (top->capacity = 2 * top->capacity + count));
	store_enter(store, store->key_vectors, count, key_rows_of);
	for (int row = 0; row < count; row++)
	{
		bool is_first = store_touch(store, key_rows_of[row]);
		Cutoff *cutoff = &top->cutoffs[key_rows_of[row]->slot];

		if (is_first || cutoff->until_next <= 0)
			find_cutoff(top, key_rows_of[row], cutoff);
		if (cutoff->row != NULL && store_input_follows(store, row, cutoff->row))
			continue;
		(void) stateful_try_change(store, key_rows_of[row], row, 1);
		cutoff->until_next--;
	}
	return true;
}

static bool
top_advance(StatefulOp *self)
{
	ListCell *cell;

	if (self->phase > 0)
		return false;
	if (as_top(self->op.plan)->only_adds ? absorb_contenders((TopOp *) self) :
										   stateful_absorb(self))
		return true;
	self->phase++;
	if (as_top(self->op.plan)->gives_the_rest)
		stateful_emit_changes(self, LEFT);
	foreach(cell, self->stores[0]->touched)
	{
		CHECK_FOR_INTERRUPTS();
		compare_versions((TopOp *) self, lfirst(cell));
	}
	return true;
}

Op *
top_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	TopOp *top = stateful_make(sizeof(TopOp), executable, plan, needed, true);

	top->base.advance = top_advance;
	top->cutoffs = palloc(0);
	top->shows_number = bms_is_member(top->base.plan->number, needed);
	stateful_show(&top->base, needed);
	return &top->base.op;
}
