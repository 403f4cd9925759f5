/*
 * op_limit.c
 *	  OFFSET, LIMIT and WITH TIES.
 */
#include "postgres.h"

#include "common/int.h"

#include "engine/operators/op.h"
#include "engine/rows/sorter.h"

typedef struct LimitOp
{
	Op op;
	Evaluator *offset;
	Evaluator *count;

	/* For WITH TIES */
	int nkeys;
	Evaluator **keys;
	Vector **key_vectors;
	Sorter sorter;
	MemoryContext state;
	RowBuffer last; /* the keys of the last row within the count, then of a later row */

	bool started;
	bool ended;
	int64 to_skip;
	int64 to_return;
} LimitOp;

static void
limit_rewind(Op *self, int64 wanted)
{
	((LimitOp *) self)->started = false;
}

static int64
evaluate_amount(Evaluator *amount, int64 if_absent)
{
	const Vector *value = amount ? evaluate(amount, first_rows(1)) : NULL;

	return value == NULL || vector_is_null(value, 0) ? if_absent :
													   DatumGetInt64(vector_value(value, 0));
}

static void
start(LimitOp *limit)
{
	Op *input = limit->op.input;
	int64 wanted;

	limit->to_skip = evaluate_amount(limit->offset, 0);
	if (limit->to_skip < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE),
				errmsg("OFFSET must not be negative"));
	limit->to_return = evaluate_amount(limit->count, ALL_ROWS);
	if (limit->to_return < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_ROW_COUNT_IN_LIMIT_CLAUSE),
				errmsg("LIMIT must not be negative"));
	limit->started = true;
	limit->ended = limit->to_return == 0;

	if (pg_add_s64_overflow(limit->to_skip, limit->to_return, &wanted))
		wanted = ALL_ROWS;
	op_rewind(input, wanted);
	if (limit->nkeys > 0)
	{
		context_empty(limit->state);
		rows_init(&limit->last, limit->state, limit->key_vectors, limit->nkeys);
	}
	else if (input->plan->kind == PHYSICAL_SORT)
		sort_set_bound(input, wanted);
}

/* Row end - 1 is the last within the count, unless an earlier batch had it.  Moves past its ties.
 */
static int
extend_over_ties(LimitOp *limit, int end, int count)
{
	if (limit->last.nrows == 0)
		rows_append(&limit->last, limit->key_vectors, (Selection){1, &every_row[end - 1]});
	for (; end < count; end++)
	{
		limit->last.nrows = 1;
		rows_append(&limit->last, limit->key_vectors, (Selection){1, &every_row[end]});
		if (sorter_compare(&limit->sorter, &limit->last, 0, 1) != 0)
			break;
	}
	return end;
}

static int
limit_next(Op *self)
{
	LimitOp *limit = (LimitOp *) self;
	int count;

	if (!limit->started)
		start(limit);
	while (!limit->ended && (count = op_next_input(self)) > 0)
	{
		int first;
		int end;

		/* Only the batch in which the count runs out, and those after it, can have ties. */
		if (limit->nkeys > 0 && limit->to_return <= Max(count - limit->to_skip, 0))
			count = op_evaluate(self->input, limit->keys, limit->nkeys, count);
		first = (int) Min(limit->to_skip, count);
		end = first + (int) Min(limit->to_return, count - first);
		limit->to_skip -= first;
		limit->to_return -= end - first;
		if (limit->to_return == 0 && limit->nkeys > 0)
			end = extend_over_ties(limit, end, count);
		limit->ended = limit->to_return == 0 && (limit->nkeys == 0 || end < count);
		if (end > first)
			return first == 0 ? end : op_keep_rows(self, count, every_row + first, end - first);
	}
	return 0;
}

Op *
limit_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const LimitPlan *node = as_limit(plan);
	LimitOp *limit = op_make(sizeof(LimitOp), executable, plan);
	Op *input = op_create_input(&limit->op, needed);

	limit->op.rewind = limit_rewind;
	limit->op.next = limit_next;
	op_share_columns(&limit->op, needed);
	limit->offset = evaluator_compile(executable, NULL, node->offset);
	limit->count = evaluator_compile(executable, NULL, node->count);

	limit->nkeys = list_length(node->keys);
	limit->keys = evaluators_compile(executable, input, node->keys);
	limit->key_vectors = evaluator_results(limit->keys, limit->nkeys);
	limit->state = node->keys ? executable_add_context(executable) : NULL;
	sorter_add_clauses(&limit->sorter, 0, node->keys, node->clauses);
	return &limit->op;
}
