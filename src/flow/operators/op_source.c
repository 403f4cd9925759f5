/*
 * op_source.c
 *	  Reads a step's rows from a stream's blocks, less the erased and rejected.
 *	  A partitioned stream is read one partition after another.  A followed table is read
 *	  from its change log, and in a fill from the table after that.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "capture/change_log.h"
#include "capture/family.h"
#include "column/packed.h"
#include "flow/nodes.h"
#include "flow/table_scan.h"

/* In place of an attribute number */
#define OFFSET_COLUMN 0
#define SIGN_COLUMN (-1)

typedef struct SourceOp
{
	Op op;
	FlowInput *input;
	int *attributes; /* for each column */
	int next_part;

	StreamReader *reader; /* NULL between steps */
	int64 offset;
	int64 end;
	int64 passed_rejects;

	/* Of a followed table */
	int *table_attributes; /* for each column; "attributes" are its log's */
	TableScan *scan;	   /* in a fill, until all its rows are read */
	int64 scanned;
	bool is_undoing; /* it reads the changes after the cut */
} SourceOp;

static void
begin_input(SourceOp *source)
{
	const Op *self = &source->op;
	const FlowInput *input = source->input;
	bool is_divided = as_source(self->plan)->is_divided;
	int share = is_divided ? self->executable->share.number : 0;
	int nshares = is_divided ? self->executable->share.count : 1;

	source->reader = NULL;
	source->offset = input->from + (input->to - input->from) * share / nshares;
	source->end = input->from + (input->to - input->from) * (share + 1) / nshares;
	source->passed_rejects = 0;
	while (source->passed_rejects < input->nrejected &&
		   input->rejected[source->passed_rejects] < source->offset)
		source->passed_rejects++;
}

/* Moves on to the next partition that has rows for this step, if the current one has no more. */
static void
pass_read_partitions(SourceOp *source)
{
	const Flow *flow = source->op.executable->flow;
	const List *parts = as_source(source->op.plan)->parts;

	while (source->offset == source->end && source->next_part < list_length(parts))
	{
		const SourcePart *part = list_nth(parts, source->next_part++);

		if (source->reader != NULL)
			reader_end(source->reader);
		source->input = &flow->inputs[part->input];
		begin_input(source);
		for (int i = 0; source->offset < source->end && i < source->op.ncolumns; i++)
		{
			int attribute = source_attribute(source->op.plan, source->op.ids[i]);

			if (source->attributes[i] > 0)
				source->attributes[i] = list_nth_int(part->attributes, attribute - 1);
		}
	}
}

static void
begin_table(SourceOp *source, List *members, int64 log_end, const TableKeys *keys)
{
	const SourcePlan *plan = as_source(source->op.plan);
	const FlowInput *input = source->input;
	MemoryContext previous = MemoryContextSwitchTo(source->op.executable->flow->step_context);

	if (!plan->takes_children)
		members = list_member_oid(members, plan->table) ? list_make1_oid(plan->table) : NIL;
	source->scan = table_scan_begin(plan->table, members, input->snapshot, source->table_attributes,
									source->op.vectors, source->op.ncolumns, keys);
	source->is_undoing = true;
	source->offset = input->to;
	source->end = log_end;
	MemoryContextSwitchTo(previous);
}

void
source_seek_keys(Op *op, const TableKeys *keys)
{
	SourceOp *source = (SourceOp *) op;
	const FlowInput *input = source->input;
	MemoryContext previous;
	StreamReader *reader;

	if (op->executable->flow->is_simulated)
		return;
	previous = MemoryContextSwitchTo(op->executable->flow->step_context);
	reader = reader_begin_for_query(input->rel, input->snapshot);

	/* The next step will find the reset, and start afresh. */
	if (change_log_last_reset(reader, input->to, PG_INT64_MAX) > 0)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("a followed table was truncated or replaced as a step began"));
	begin_table(source, family_lock_members(as_source(op->plan)->table, input->snapshot),
				reader_end_offset(reader), keys);
	reader_end(reader);
	MemoryContextSwitchTo(previous);
}

static void
source_rewind(Op *self, int64 wanted)
{
	SourceOp *source = (SourceOp *) self;

	begin_input(source);
	source->next_part = 0;
	if (as_source(self->plan)->parts != NIL)
		source->end = source->offset;
	source->scanned = 0;
	source->scan = NULL;
	source->is_undoing = false;
	if (source->input->is_filling && as_source(self->plan)->is_fetched)
		source->end = source->offset;
	else if (source->input->is_filling)
		begin_table(source, source->input->members, source->input->log_end, NULL);
}

static bool
has_rows_left(SourceOp *source)
{
	pass_read_partitions(source);
	return source->offset < source->end;
}

/* A log's columns come and go with the queries that read them. */
static void
find_log_columns(SourceOp *source)
{
	Oid table = as_source(source->op.plan)->table;

	for (int i = 0; i < source->op.ncolumns; i++)
	{
		AttrNumber attribute = (AttrNumber) source->table_attributes[i];

		if (attribute > 0 &&
			(source->attributes[i] = change_log_column(source->input->rel, table, attribute)) == 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("the changes of column \"%s\" of \"%s\" have not been logged",
						   get_attname(table, attribute, false), get_rel_name(table)),
					errhint("Start the query afresh with weir.replace."));
	}
}

static void
open_reader(SourceOp *source)
{
	MemoryContext previous = MemoryContextSwitchTo(source->op.executable->flow->step_context);
	int natts = RelationGetNumberOfAttributes(source->input->rel);

	if (source->table_attributes != NULL)
		find_log_columns(source);
	source->reader = reader_begin_for_query(source->input->rel, source->input->snapshot);
	source->reader->wanted = palloc0(natts);
	for (int i = 0; i < source->op.ncolumns; i++)
	{
		if (source->attributes[i] > natts)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("\"%s\" lacks a column that the continuous query reads",
						   RelationGetRelationName(source->input->rel)),
					errhint("Start the query afresh with weir.replace."));
		if (source->attributes[i] > 0)
			source->reader->wanted[source->attributes[i] - 1] = true;
	}
	reader_seek(source->reader, source->offset);
	MemoryContextSwitchTo(previous);
}

static bool
is_rejected(SourceOp *source)
{
	const FlowInput *input = source->input;

	if (source->passed_rejects == input->nrejected ||
		input->rejected[source->passed_rejects] != source->offset)
		return false;
	source->passed_rejects++;
	return true;
}

static int
choose_rows(SourceOp *source, RowIndex *rows)
{
	const StreamReader *reader = source->reader;
	int64 end = Min(reader->end, source->end);
	int count = 0;

	for (; source->offset < end && count < BATCH_ROWS; source->offset++)
	{
		rows[count] = (RowIndex) (source->offset - reader->start);
		count += !is_rejected(source) && !batch_row_is_erased(&reader->open, rows[count]);
	}
	return count;
}

/* Leaves out what the log has besides this source's rows. */
static int
choose_changes(const SourceOp *source, RowIndex *rows, int count)
{
	const BlockColumn *kinds = &source->reader->open.columns[CHANGE_KIND_COLUMN - 1];
	bool takes_children = as_source(source->op.plan)->takes_children;
	int kept = 0;

	for (int k = 0; k < count; k++)
	{
		rows[kept] = rows[k];
		kept += change_sign(DatumGetInt32(block_value(kinds, rows[k])), takes_children) != 0;
	}
	return kept;
}

static void
kinds_to_signs(const SourceOp *source, int count)
{
	Vector *signs = op_vector(&source->op, source->op.executable->flow->sign);

	signs->dictionary.serial = 0;
	for (int row = 0; row < count; row++)
		signs->values[row] =
			Int32GetDatum((sign_at(signs, row) > 0) != source->is_undoing ? 1 : -1);
}

static int
read_table(SourceOp *source)
{
	int count = table_scan_next(source->scan);

	source->scanned += count;
	if (count > 0)
		return count;
	source->input->filled_rows = source->scanned;
	source->scan = NULL;
	return 0;
}

static void
read_columns(const SourceOp *source, const RowIndex *rows, int count)
{
	const StreamReader *reader = source->reader;
	const PackedKernels *kernels = chosen_kernels();
	bool is_signed = as_source(source->op.plan)->is_signed;
	int first = rows[0] / 64 * 64;
	BlockRows chosen = {count, first, rows[count - 1] + 1 - first == count ? NULL : rows};

	for (int i = 0; i < source->op.ncolumns; i++)
	{
		Vector *vector = source->op.vectors[i];
		int attribute = source->attributes[i];

		vector->nulls = no_nulls;
		if (attribute > 0)
			block_read(kernels, &reader->open.columns[attribute - 1], chosen, vector);

		/* A row that goes must equal the one that came, so offsets in a queue are not shown. */
		for (int k = 0; attribute <= 0 && k < count; k++)
			vector->values[k] = attribute == SIGN_COLUMN || is_signed ? 1 : reader->start + rows[k];
	}
}

/* A query that feeds another sends a sign of 0 in place of rows that the other may not read. */
static void
check_signs(const SourceOp *source, int count)
{
	const Vector *signs = op_vector(&source->op, source->op.executable->flow->sign);

	for (int row = 0; row < count; row++)
	{
		if (sign_at(signs, row) != 1 && sign_at(signs, row) != -1)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("the query has missed changes of a result that it reads"),
					errdetail("Its owner was not allowed to read that table when they were made."),
					errhint("Start the query afresh with weir.replace."));
	}
}

static int
read_simulated(SourceOp *source)
{
	const FlowInput *input = source->input;
	int count = (int) Min(source->end - source->offset, BATCH_ROWS);

	for (int i = 0; i < source->op.ncolumns; i++)
	{
		Vector *vector = source->op.vectors[i];
		int attribute = source->attributes[i];
		bool is_sign = source->op.ids[i] == source->op.executable->flow->sign;

		vector->nulls = no_nulls;
		for (int k = 0; (is_sign || attribute == OFFSET_COLUMN) && k < count; k++)
			vector->values[k] = is_sign ? 1 : source->offset + k;
		if (is_sign || attribute == OFFSET_COLUMN)
			continue;
		memcpy(vector->values, input->values[attribute - 1] + source->offset,
			   sizeof(Datum) * count);
		if (memchr(input->nulls[attribute - 1] + source->offset, true, count) != NULL)
			vector->nulls =
				memcpy(vector->null_buffer, input->nulls[attribute - 1] + source->offset, count);
	}
	source->offset += count;
	return count;
}

static int
source_next(Op *self)
{
	SourceOp *source = (SourceOp *) self;
	RowIndex rows[BATCH_ROWS] = {0};
	int count = 0;

	if (self->executable->flow->is_simulated)
		return read_simulated(source);
	while (count == 0 && has_rows_left(source))
	{
		if (source->reader == NULL)
			open_reader(source);
		if (source->offset >= source->reader->end)
			reader_open_next_batch(source->reader);
		count = choose_rows(source, rows);
		if (source->table_attributes != NULL)
			count = choose_changes(source, rows, count);
	}
	if (count == 0 && source->reader != NULL)
	{
		reader_end(source->reader);
		source->reader = NULL;
	}
	if (count == 0 && source->scan != NULL)
		return read_table(source);
	if (count > 0)
		read_columns(source, rows, count);
	if (source->table_attributes != NULL)
		kinds_to_signs(source, count);
	else if (as_source(self->plan)->is_signed)
		check_signs(source, count);
	return count;
}

bool
source_is_in_table(const Op *op)
{
	if (op->plan->kind == PHYSICAL_SPLIT)
		op = op->input;
	return op->plan->kind == PHYSICAL_SOURCE && ((const SourceOp *) op)->scanned > 0;
}

bool
source_reads(const Physical *source, int input)
{
	ListCell *cell;

	foreach(cell, as_source(source)->parts)
	{
		if (((SourcePart *) lfirst(cell))->input == input)
			return true;
	}
	return as_source(source)->input == input;
}

/* A queue of changes has its sign first, and then the table's columns. */
int
source_attribute(const Physical *source, int id)
{
	const SourcePlan *plan = as_source(source);
	int attribute = plan->is_signed;
	ListCell *cell;

	for_each_from(cell, source->columns, 1)
	{
		attribute += !bms_is_member(foreach_current_index(cell), plan->dropped);
		if (lfirst_int(cell) == id)
			return attribute;
	}
	return OFFSET_COLUMN;
}

/* The columns have been numbered as for a queue, and the last is the sign. */
static void
note_table_attributes(SourceOp *source)
{
	Bitmapset **read = &source->op.executable->flow->attributes[as_source(source->op.plan)->input];

	source->table_attributes = palloc0(sizeof(int) * source->op.ncolumns);
	for (int i = 0; i < source->op.ncolumns - 1; i++)
	{
		if (source->attributes[i] != OFFSET_COLUMN)
			*read = bms_add_member(*read, source->table_attributes[i] = source->attributes[i] - 1);
	}
}

Op *
source_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const SourcePlan *details = as_source(plan);
	SourceOp *source = op_make(sizeof(SourceOp), executable, plan);
	ListCell *cell;

	source->op.rewind = source_rewind;
	source->op.next = source_next;
	source->input = &executable->flow->inputs[details->input];
	source->attributes = palloc(sizeof(int) * (list_length(plan->columns) + 1));

	foreach(cell, plan->columns)
	{
		if (!bms_is_member(lfirst_int(cell), needed))
			continue;
		source->attributes[source->op.ncolumns] = source_attribute(plan, lfirst_int(cell));
		(void) vector_allow_codes(op_add_column(&source->op, lfirst_int(cell)));
	}
	source->attributes[source->op.ncolumns] = details->is_signed ? 1 : SIGN_COLUMN;
	(void) vector_allow_codes(op_add_column(&source->op, executable->flow->sign));
	if (OidIsValid(details->table))
		note_table_attributes(source);
	return &source->op;
}
