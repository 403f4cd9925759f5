/*
 * op.c
 *	  What all operators share: their setup, and their lists of columns.
 */
#include "postgres.h"

#include "engine/operators/op.h"
#include "shmem/ring.h"

static const OpConstructor constructors[FIRST_OWN_KIND] = {
	[PHYSICAL_NOW] = now_create,
	[PHYSICAL_SCAN] = scan_create,
	[PHYSICAL_UNNEST] = unnest_create,
	[PHYSICAL_SELECT] = select_create,
	[PHYSICAL_PROJECT] = project_create,
	[PHYSICAL_JOIN] = join_create,
	[PHYSICAL_APPLY] = apply_create,
	[PHYSICAL_AGGREGATE] = aggregate_create,
	[PHYSICAL_SORT] = sort_create,
	[PHYSICAL_LIMIT] = limit_create,
	[PHYSICAL_UNION] = union_create,
	[PHYSICAL_SPLIT] = split_create,
	[PHYSICAL_MERGE] = merge_create,
	[PHYSICAL_STOCK] = stock_create,
	[PHYSICAL_KEEP] = keep_create,
	[PHYSICAL_SAVED_AGGREGATE] = saved_aggregate_create,
	[PHYSICAL_PARTIAL_AGGREGATE] = partial_aggregate_create,
	[PHYSICAL_HASH_JOIN] = hash_join_create,
};

Op *
op_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	OpConstructor create =
		plan->kind < FIRST_OWN_KIND ? constructors[plan->kind] : executable->create_own;
	const Physical *outer = executable->making;
	Op *op;

	check_stack_depth();
	executable->making = plan;
	op = create(executable, plan, needed);
	executable->making = outer;
	executable->ops = lappend(executable->ops, op);
	return op;
}

static void
rewind_input(Op *op, int64 wanted)
{
	op_rewind(op->input, wanted);
}

void *
op_make(Size size, Executable *executable, const Physical *plan)
{
	Op *op = palloc0(size);

	op->executable = executable;
	op->plan = plan;
	op->rewind = rewind_input;
	op->scratch = executable_add_context(executable);
	op->ids = palloc(0);
	op->vectors = palloc(0);
	return op;
}

/* The input must give what is needed above, and what the operator's expressions read. */
Op *
op_create_input(Op *op, const Bitmapset *needed)
{
	Bitmapset *used = vectors_used(op->executable->program, physical_exprs(op->plan));

	op->input = op_create(op->executable, linitial(op->plan->inputs), bms_union(needed, used));
	return op->input;
}

Vector *
op_vector(const Op *op, int id)
{
	for (int i = 0; op != NULL && i < op->ncolumns; i++)
	{
		if (op->ids[i] == id)
			return op->vectors[i];
	}
	elog(ERROR, "column %d of the CQL plan is out of reach", id);
	pg_unreachable();
}

static Vector *
show_column(Op *op, int id, Vector *vector)
{
	op->ids = repalloc(op->ids, sizeof(int) * (op->ncolumns + 1));
	op->vectors = repalloc(op->vectors, sizeof(Vector *) * (op->ncolumns + 1));
	op->ids[op->ncolumns] = id;
	op->vectors[op->ncolumns++] = vector;
	return vector;
}

Vector *
op_add_column(Op *op, int id)
{
	return show_column(
		op, id, vector_create(value_type(program_column(op->executable->program, id)->type)));
}

/* Shows the input's own vectors. */
void
op_share_columns(Op *op, const Bitmapset *needed)
{
	for (int i = 0; i < op->input->ncolumns; i++)
	{
		if (bms_is_member(op->input->ids[i], needed))
			show_column(op, op->input->ids[i], op->input->vectors[i]);
	}
}

/* Adds a vector of its own for each needed column of the source, and returns the source's. */
Vector **
op_mirror_columns(Op *op, const Op *source, const Bitmapset *needed)
{
	Vector **originals = palloc(sizeof(Vector *) * source->ncolumns);
	int count = 0;

	for (int i = 0; i < source->ncolumns; i++)
	{
		if (!bms_is_member(source->ids[i], needed))
			continue;
		originals[count++] = source->vectors[i];
		op_add_column(op, source->ids[i]);
	}
	return originals;
}

Vector **
op_scalars(Executable *executable, List *ids)
{
	Vector **scalars = palloc(sizeof(Vector *) * list_length(ids));
	ListCell *cell;

	foreach(cell, ids)
		scalars[foreach_current_index(cell)] = executable_scalar(executable, lfirst_int(cell));
	return scalars;
}

/* Compacts a batch of "count" rows to those listed. */
int
op_keep_rows(Op *op, int count, const RowIndex *rows, int kept)
{
	for (int i = 0; kept < count && i < op->ncolumns; i++)
		vector_gather(op->vectors[i], op->vectors[i], rows, kept);
	return kept;
}

/* A worker stops when the backend that asked has gone. */
void
op_check_abandoned(const Op *op)
{
	pg_atomic_uint32 *state = op->executable->share.task_state;

	if (state != NULL && pg_atomic_read_u32(state) == TASK_ABANDONED)
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED), errmsg("the request was abandoned"));
}
