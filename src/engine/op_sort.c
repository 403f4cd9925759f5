/*
 * op_sort.c
 *	  Sorts its input.  Under a LIMIT it keeps little more than the best rows.
 */
#include "postgres.h"

#include "engine/op.h"
#include "engine/sorter.h"

/* Rows beyond the bound that may gather before the worst are dropped */
#define SURPLUS_ROWS 4096

typedef struct SortOp
{
	Op op;
	int nkeys;
	Evaluator **keys;
	Vector **inputs; /* our columns, then the keys */
	Sorter sorter;
	MemoryContext state;

	int64 bound;
	RowBuffer rows;
	uint32 *order; /* NULL until sorted */
	uint32 nsorted;
	uint32 emitted;
} SortOp;

static void
sort_rewind(Op *self, int64 wanted)
{
	((SortOp *) self)->order = NULL;
	((SortOp *) self)->bound = ALL_ROWS;
	op_rewind(self->input, ALL_ROWS);
}

void
sort_set_bound(Op *sort, int64 bound)
{
	((SortOp *) sort)->bound = bound;
}

static void
sort_rows(SortOp *sort)
{
	sort->nsorted = (uint32) Min(sort->rows.nrows, sort->bound);
	sort->order = sorter_order(&sort->sorter, &sort->rows, sort->nsorted);
}

static void
drop_worst_rows(SortOp *sort)
{
	sort_rows(sort);
	rows_keep(&sort->rows, sort->order, sort->nsorted);
	pfree(sort->order);
}

static void
consume_input(SortOp *sort)
{
	int count;

	context_empty(sort->state);
	rows_init(&sort->rows, sort->state, sort->inputs, sort->op.ncolumns + sort->nkeys);
	while ((count = op_next_input(&sort->op)) > 0)
	{
		evaluate_all(sort->keys, sort->nkeys, first_rows(count));
		rows_append(&sort->rows, sort->inputs, first_rows(count));
		if (((int64) sort->rows.nrows - SURPLUS_ROWS) / 2 > sort->bound)
			drop_worst_rows(sort);
		executable_check_memory(sort->op.executable, sort->state);
	}
	sort_rows(sort);
	sort->emitted = 0;
}

static int
sort_next(Op *self)
{
	SortOp *sort = (SortOp *) self;

	if (sort->order == NULL)
		consume_input(sort);
	return rows_next_batch(&sort->rows, sort->order, sort->nsorted, &sort->emitted, self->vectors,
						   self->ncolumns);
}

Op *
sort_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	SortOp *sort = op_make(sizeof(SortOp), executable, plan);
	Op *input = op_create_input(&sort->op, needed);

	sort->op.rewind = sort_rewind;
	sort->op.next = sort_next;
	sort->state = executable_add_context(executable);
	sort->nkeys = list_length(plan->keys);
	sort->keys = evaluators_compile(executable, input, plan->keys);
	sort->inputs = repalloc(op_mirror_columns(&sort->op, input, needed),
							sizeof(Vector *) * (input->ncolumns + sort->nkeys));
	for (int i = 0; i < sort->nkeys; i++)
		sort->inputs[sort->op.ncolumns + i] = sort->keys[i]->result;
	sorter_add_clauses(&sort->sorter, sort->op.ncolumns, plan->keys, plan->clauses);
	return &sort->op;
}
