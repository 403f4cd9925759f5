/*
 * op_scan.c
 *	  Reads a table's blocks, or those of each of its partitions in turn: all
 *	  their rows at time 0, and later the rows that came or went.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "engine/operators/op.h"
#include "storage/table_version.h"

typedef struct ScanOp
{
	Op op;
	int leaf;
	int64 position;
	Vector *positions;
} ScanOp;

static const ScanInput *
find_input(const Executable *executable, Oid relid)
{
	ListCell *cell;

	foreach(cell, executable->loader->inputs)
	{
		if (((ScanInput *) lfirst(cell))->table->stamp.relid == relid)
			return lfirst(cell);
	}
	return NULL;
}

/* Returns how many it listed; 0 at the end of the table. */
static int
next_positions(ScanOp *scan, const ScanInput *input)
{
	const BlockSet *rows = &input->table->rows;
	int64 end = input->positions ? input->count : blockset_tail_start(rows) + rows->tail_rows;
	int count = 0;

	for (; count < BATCH_ROWS && scan->position < end; scan->position++)
	{
		if (input->positions != NULL)
			scan->positions->values[count++] = input->positions[scan->position];
		else if (scan->position >= rows->nrows && scan->position < blockset_tail_start(rows))
			scan->position = blockset_tail_start(rows) - 1;
		else if (!table_row_is_removed(input->table, scan->position))
			scan->positions->values[count++] = (Datum) scan->position;
	}
	return count;
}

static void
scan_rewind(Op *self, int64 wanted)
{
	((ScanOp *) self)->leaf = 0;
	((ScanOp *) self)->position = 0;
}

static int
scan_next(Op *self)
{
	ScanOp *scan = (ScanOp *) self;
	List *leaves = as_scan(self->plan)->leaves;

	for (; scan->leaf < list_length(leaves); scan->leaf++, scan->position = 0)
	{
		List *leaf = list_nth(leaves, scan->leaf);
		const ScanInput *input = find_input(self->executable, linitial_oid(leaf));
		int count = input ? next_positions(scan, input) : 0;

		if (count == 0)
			continue;
		if (input->positions == NULL)
			executable_charge(self->executable, count);
		for (int i = 0; i < self->ncolumns; i++)
			column_read(&input->table->rows.columns[list_nth_oid(leaf, i + 1)], scan->positions,
						first_rows(count), self->vectors[i]);
		return count;
	}
	return 0;
}

Op *
scan_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	ScanOp *scan = op_make(sizeof(ScanOp), executable, plan);
	ListCell *cell;

	scan->op.rewind = scan_rewind;
	scan->op.next = scan_next;
	scan->positions = vector_create(value_type(INT8OID));
	foreach(cell, plan->columns)
		op_add_column(&scan->op, lfirst_int(cell));
	return &scan->op;
}

List *
whole_table_inputs(const List *tables)
{
	List *inputs = NIL;
	ListCell *cell;

	foreach(cell, tables)
	{
		ScanInput *input = palloc0(sizeof(ScanInput));

		input->table = lfirst(cell);
		inputs = lappend(inputs, input);
	}
	return inputs;
}
