/*
 * op_sort.c
 *	  Sorts its input.  Under a LIMIT it keeps little more than the best rows.
 */
#include "postgres.h"

#include "engine/operators/op.h"
#include "engine/rows/sorter.h"

/* Rows beyond the bound that may gather before the worst are dropped */
#define SURPLUS_ROWS 4096
#define SURPLUS_BYTES ((Size) 2 * 1024 * 1024)

typedef struct SortOp
{
	Op op;
	int nkeys;
	Evaluator **keys;
	Vector **inputs; /* our columns, then the keys */
	Sorter sorter;
	MemoryContext state;
	MemoryContext spare; /* made when first needed */
	Vector **moving;

	int64 bound;
	bool has_threshold; /* row "bound" - 1 is the worst that can still be wanted */
	Size kept_bytes;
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

/* The values of dropped rows are freed by moving the others out. */
static void
move_rows(SortOp *sort)
{
	RowBuffer old = sort->rows;
	uint32 done = 0;
	int count;

	if (sort->spare == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(sort->op.executable->context);

		sort->spare = executable_add_context(sort->op.executable);
		sort->moving = palloc(sizeof(Vector *) * old.ncolumns);
		for (int i = 0; i < old.ncolumns; i++)
			sort->moving[i] = vector_create(old.columns[i].type);
		MemoryContextSwitchTo(previous);
	}
	sort->state = sort->spare;
	sort->spare = old.context;
	rows_init(&sort->rows, sort->state, sort->inputs, old.ncolumns);
	while ((count = rows_next_batch(&old, NULL, old.nrows, &done, sort->moving, old.ncolumns)) > 0)
		rows_append(&sort->rows, sort->moving, first_rows(count));
	context_empty(sort->spare);
	sort->kept_bytes = MemoryContextMemAllocated(sort->state, true);
}

static void
drop_worst_rows(SortOp *sort)
{
	sort_rows(sort);
	rows_keep(&sort->rows, sort->order, sort->nsorted);
	pfree(sort->order);
	sort->order = NULL;
	sort->has_threshold = sort->bound > 0 && sort->nkeys > 0;
}

static bool
holds_much_garbage(const SortOp *sort)
{
	return sort->rows.nrows > sort->bound &&
		   MemoryContextMemAllocated(sort->state, true) > 4 * sort->kept_bytes + SURPLUS_BYTES;
}

static NullableDatum
first_key(const SortOp *sort, int row)
{
	const Vector *vector = sort->inputs[sort->sorter.keys[0].column];

	return (NullableDatum){vector_value(vector, row), vector_is_null(vector, row)};
}

static bool
is_worse(const SortOp *sort, NullableDatum a, NullableDatum b)
{
	return ApplySortComparator(a.value, a.isnull, b.value, b.isnull,
							   &sort->sorter.keys[0].support) > 0;
}

/* The rows whose first key is no worse than "worst" */
static Selection
rows_up_to(const SortOp *sort, Selection selection, NullableDatum worst, RowIndex *rows)
{
	const SortKey *key = &sort->sorter.keys[0];
	const Vector vector = *sort->inputs[key->column];
	bool as_words = key->is_word && !worst.isnull && !vector_has_nulls(&vector);
	int64 flip = key->support.ssup_reverse ? -1 : 0;
	int kept = 0;

	for (int k = 0; k < selection.count; k++)
	{
		RowIndex row = selection.rows[k];

		rows[kept] = row;
		kept += as_words ?
					((int64) vector_value(&vector, row) ^ flip) <= ((int64) worst.value ^ flip) :
					!is_worse(sort, first_key(sort, row), worst);
	}
	return (Selection){kept, rows};
}

/*
 * The worst of any "bound" rows is a threshold that a wanted row must reach.  If the rows keep
 * getting better, as when the latest events are wanted, the last rows of the batch give a far
 * tighter one than the rows kept so far.
 */
static Selection
contenders(const SortOp *sort, int count, RowIndex *rows)
{
	const BufferedColumn *kept = &sort->rows.columns[sort->sorter.keys[0].column];
	Selection left =
		rows_up_to(sort, first_rows(count), buffered_value(kept, sort->bound - 1), rows);
	NullableDatum worst;

	if (left.count <= 2 * sort->bound)
		return left;
	worst = first_key(sort, rows[left.count - 1]);
	for (int k = left.count - (int) sort->bound; k < left.count; k++)
		worst = is_worse(sort, first_key(sort, rows[k]), worst) ? first_key(sort, rows[k]) : worst;
	return rows_up_to(sort, left, worst, rows);
}

static void
consume_input(SortOp *sort)
{
	RowIndex rows[BATCH_ROWS];
	int count;

	context_empty(sort->state);
	sort->has_threshold = false;
	sort->kept_bytes = 0;
	rows_init(&sort->rows, sort->state, sort->inputs, sort->op.ncolumns + sort->nkeys);
	while ((count = op_next_input(&sort->op)) > 0)
	{
		count = op_evaluate(sort->op.input, sort->keys, sort->nkeys, count);
		rows_append(&sort->rows, sort->inputs,
					sort->has_threshold ? contenders(sort, count, rows) : first_rows(count));
		if (holds_much_garbage(sort))
		{
			drop_worst_rows(sort);
			move_rows(sort);
		}
		else if (((int64) sort->rows.nrows - SURPLUS_ROWS) / 2 > sort->bound)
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
	const SortPlan *node = as_sort(plan);
	SortOp *sort = op_make(sizeof(SortOp), executable, plan);
	Op *input = op_create_input(&sort->op, needed);

	sort->op.rewind = sort_rewind;
	sort->op.next = sort_next;
	sort->state = executable_add_context(executable);
	sort->nkeys = list_length(node->keys);
	sort->keys = evaluators_compile(executable, input, node->keys);
	sort->inputs = repalloc(op_mirror_columns(&sort->op, input, needed),
							sizeof(Vector *) * (input->ncolumns + sort->nkeys));
	for (int i = 0; i < sort->nkeys; i++)
		sort->inputs[sort->op.ncolumns + i] = sort->keys[i]->result;
	sorter_add_clauses(&sort->sorter, sort->op.ncolumns, node->keys, node->clauses);
	return &sort->op;
}
