/*
 * block_scan.c
 *	  Runs WeirScan.  For each block it asks the headings, then tests the encoded
 *	  values, and only then reads the rows that are left.
 *
 * In a parallel scan the processes claim blocks one by one, and all read the
 * leader's view of a table.
 */
#include "postgres.h"

#include <math.h>

#include "access/sysattr.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "pgstat.h"

#include "scan/analytics/block_filter.h"
#include "scan/analytics/block_scan.h"
#include "scan/analytics/column_condition.h"
#include "scan/analytics/skipping.h"
#include "scan/statements/admission.h"
#include "stream/stream_am.h"
#include "stream/writer.h"

#define NODE_NAME "WeirScan"

typedef struct SharedScan
{
	pg_atomic_uint64 claims;
	pg_atomic_uint64 read;
	pg_atomic_uint64 skipped;
	FallbackReason refusal;
	uint64 table[FLEXIBLE_ARRAY_MEMBER]; /* a view, or after a refusal the heap's parallel scan */
} SharedScan;

typedef struct BlockScan
{
	BatchNode node;
	SourceRequest request;
	BlockSource *source; /* NULL until the first row is wanted */
	BlockTest *test;
	BlockFilter *filter;
	bool is_bound;

	bool has_view; /* "view" or "refusal" is set */
	const TableView *view;
	FallbackReason refusal;
	int changed_rows;

	SharedScan *shared; /* "own", unless the scan is shared */
	SharedScan *own;

	double fraction;
	int64 rows_left; /* of the fraction that is to be read */

	/* In the current block */
	bool has_block;
	int kept; /* rows that passed the filter */
	int row;
	int word;
} BlockScan;

typedef struct BlockScanOp
{
	Op op;
	BlockScan *scan;
} BlockScanOp;

static void
take_view(BlockScan *scan)
{
	Relation rel = scan->request.rel;

	if (scan->has_view || is_stream(rel))
		return;
	scan->view = table_view_take(rel, scan->request.snapshot, &scan->refusal);
	scan->changed_rows = scan->view ? scan->view->nchanged : 0;
	scan->has_view = true;
	if (scan->view == NULL && memory_is_required(scan->node.executable->executor))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"%s\" cannot be read from memory: %s", RelationGetRelationName(rel),
					   fallback_reason_text(scan->refusal)),
				errhint("See the view weir.tables, call weir.sync, or turn weir.require off."));
}

static bool
admit_block(BlockSource *source, void *arg)
{
	BlockScan *scan = arg;
	ExprContext *context = scan->node.base.ss.ps.ps_ExprContext;
	bool needed;

	if (source->nrows == 0 || scan->rows_left <= 0)
		return false;
	source->nrows = (int) Min(source->nrows, scan->rows_left);
	scan->rows_left -= source->nrows;

	/* Arguments are evaluated at the first block, since a stock plan evaluates none for no rows. */
	if (scan->test != NULL && !scan->is_bound)
		block_test_bind(scan->test, context);
	if (!scan->is_bound)
		block_filter_bind(scan->filter, context);
	scan->is_bound = true;
	needed = (scan->test == NULL || block_may_pass(scan->test, source)) &&
			 block_filter_admits(scan->filter, source);
	pg_atomic_fetch_add_u64(needed ? &scan->shared->read : &scan->shared->skipped, 1);
	return needed;
}

static void
open_source(BlockScan *scan)
{
	Relation rel = scan->request.rel;

	take_view(scan);
	if (is_stream(rel))
		scan->source = stream_source_open(&scan->request);
	else
		scan->source = table_source_open(
			&scan->request, scan->view,
			scan->shared != scan->own ? (ParallelTableScanDesc) scan->shared->table : NULL);
	if (scan->refusal == FALLBACK_NONE)
		pgstat_count_heap_scan(rel);
	if (scan->fraction < 1)
		scan->rows_left = (int64) ceil(scan->fraction * (double) scan->source->size(scan->source));
}

static bool
next_block(BlockScan *scan, ScanDirection direction)
{
	MemoryContext previous = MemoryContextSwitchTo(scan->node.executable->context);
	BlockSource *source;

	if (scan->source == NULL)
		open_source(scan);
	source = scan->source;
	while ((scan->has_block = source->next(source, direction)))
	{
		int rows;

		if (source->nrows % 64 != 0)
			source->mask[source->nrows / 64] &= width_mask(source->nrows % 64);
		rows = mask_count(source->mask, source->nrows);
		scan->kept = block_filter_apply(scan->filter, source, rows);

		/* This adds to the same counter as a heap scan's rows. */
		if (scan->refusal == FALLBACK_NONE)
			pgstat_count_index_tuples(scan->request.rel, rows);
		InstrCountFiltered1(scan, rows - scan->kept);
		if (scan->kept > 0)
			break;
	}
	MemoryContextSwitchTo(previous);
	scan->word = 0;
	scan->row = ScanDirectionIsForward(direction) ? -1 : source->nrows;
	return scan->has_block;
}

static int
read_batch(Op *self)
{
	BlockScan *scan = ((BlockScanOp *) self)->scan;
	const PackedKernels *kernels = chosen_kernels();
	uint16 buffer[ROW_BUFFER];
	BlockRows rows = {0};

	while (!scan->has_block || (rows = mask_take(scan->source->mask, scan->source->nrows,
												 scan->kept, &scan->word, buffer))
									   .count == 0)
	{
		if (!next_block(scan, ForwardScanDirection))
			return 0;
		for (int i = 0; i < self->ncolumns; i++)
		{
			const BlockColumn *block = &scan->source->columns[self->ids[i] - 1];

			self->vectors[i]->dictionary = dictionary_of(block->dictionary, (int) block->max + 1);
		}
	}
	for (int i = 0; i < self->ncolumns; i++)
		block_read(kernels, &scan->source->columns[self->ids[i] - 1], rows, self->vectors[i]);
	return rows.count;
}

static void
prepare_batches(BatchNode *node, const Bitmapset *needed)
{
	BlockScanOp *op = op_make(sizeof(BlockScanOp), node->executable, NULL);
	int id = -1;

	op->op.next = read_batch;
	op->scan = (BlockScan *) node;
	while ((id = bms_next_member(needed, id)) >= 0)
		(void) vector_allow_codes(op_add_column(&op->op, id));
	node->op = &op->op;
}

static void
accept_keys(BatchNode *node, AttrNumber column, const JoinTable *table)
{
	block_filter_add_keys(((BlockScan *) node)->filter, column, table);
}

static bool
step_to_row(BlockScan *scan, ScanDirection direction)
{
	const BlockSource *source = scan->source;
	int step = ScanDirectionIsForward(direction) ? 1 : -1;

	for (scan->row += step; scan->row >= 0 && scan->row < source->nrows; scan->row += step)
	{
		uint64 word = source->mask[scan->row / 64];

		if (word >> scan->row % 64 & 1)
			return true;
		if (word == 0)
			scan->row = step > 0 ? scan->row | 63 : scan->row & ~63;
	}
	return false;
}

static TupleTableSlot *
next_row(ScanState *state)
{
	BlockScan *scan = (BlockScan *) state;
	ScanDirection direction = state->ps.state->es_direction;
	TupleTableSlot *slot = ExecClearTuple(state->ss_ScanTupleSlot);

	while (!scan->has_block || !step_to_row(scan, direction))
	{
		if (!next_block(scan, direction))
			return NULL;
	}
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		const BlockColumn *block = &scan->source->columns[i];

		slot->tts_isnull[i] = !scan->request.wanted[i] || block_is_null(block, scan->row);
		slot->tts_values[i] = slot->tts_isnull[i] ? 0 : block_value(block, scan->row);
	}
	slot->tts_tid = scan->source->tid(scan->source, scan->row);
	slot->tts_tableOid = RelationGetRelid(scan->request.rel);
	return ExecStoreVirtualTuple(slot);
}

static bool
recheck_row(ScanState *state, TupleTableSlot *slot)
{
	return true;
}

static TupleTableSlot *
run_scan(CustomScanState *state)
{
	if (((BatchNode *) state)->consumer != NULL)
		return batch_node_run(state);
	return ExecScan(&state->ss, next_row, recheck_row);
}

static bool *
wanted_columns(const Scan *plan, TupleDesc desc)
{
	Bitmapset *used = NULL;
	bool *wanted = palloc(desc->natts);

	pull_varattnos((Node *) plan->plan.targetlist, plan->scanrelid, &used);
	pull_varattnos((Node *) plan->plan.qual, plan->scanrelid, &used);
	for (int i = 0; i < desc->natts; i++)
		wanted[i] = !TupleDescAttr(desc, i)->attisdropped &&
					(bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, used) ||
					 bms_is_member(0 - FirstLowInvalidHeapAttributeNumber, used));
	return wanted;
}

static SharedScan *
init_shared(SharedScan *shared)
{
	pg_atomic_init_u64(&shared->claims, 0);
	pg_atomic_init_u64(&shared->read, 0);
	pg_atomic_init_u64(&shared->skipped, 0);
	return shared;
}

static void
release_scan(BatchNode *node)
{
	BlockScan *scan = (BlockScan *) node;

	if (scan->source != NULL)
		scan->source->end(scan->source);
	scan->source = NULL;
	scan->has_block = false;
}

static void
begin_scan(CustomScanState *state, EState *executor, int flags)
{
	BlockScan *scan = (BlockScan *) state;
	Relation rel = state->ss.ss_currentRelation;
	Plan *plan = state->ss.ps.plan;

	/* A row that is rechecked comes from no block, and a subplan must not be started twice. */
	bool keeps_quals = executor->es_epq_active != NULL || contain_subplans((Node *) plan->qual);
	List *conditions = column_conditions(plan->qual);

	batch_node_begin(&scan->node, flags);
	scan->node.prepare_batches = prepare_batches;
	scan->node.accept_keys = accept_keys;
	scan->node.release = release_scan;
	scan->request = (SourceRequest){.rel = rel,
									.snapshot = executor->es_snapshot,
									.wanted = wanted_columns((Scan *) plan, RelationGetDescr(rel)),
									.admit = admit_block,
									.arg = scan};
	scan->shared = scan->own = init_shared(palloc(sizeof(SharedScan)));
	scan->fraction = 1;
	scan->rows_left = PG_INT64_MAX;
	scan->test = block_test_create(conditions, &state->ss.ps);
	scan->filter = block_filter_create(&scan->node, executor->es_epq_active ? NIL : conditions);
	if (list_length(scan->node.quals) < list_length(plan->qual) && !keeps_quals)
		state->ss.ps.qual = ExecInitQual(scan->node.quals, &state->ss.ps);
}

static void
restart_scan(CustomScanState *state)
{
	BlockScan *scan = (BlockScan *) state;

	if (scan->source != NULL)
		scan->source->rewind(scan->source);
	if (scan->node.op != NULL)
		scan->node.op->is_holding = false;
	scan->is_bound = scan->has_block = false;
	ExecScanReScan(&state->ss);
}

static Size
shared_size(CustomScanState *state, ParallelContext *context)
{
	BlockScan *scan = (BlockScan *) state;

	take_view(scan);
	if (scan->refusal != FALLBACK_NONE)
		return sizeof(SharedScan) +
			   table_parallelscan_estimate(scan->request.rel, scan->request.snapshot);
	return sizeof(SharedScan) + (scan->view ? scan->view->size : 0);
}

static void
use_shared(BlockScan *scan, SharedScan *shared)
{
	/* A heap scan that began earlier is not parallel, so it must be opened again. */
	release_scan(&scan->node);
	scan->shared = shared;
	scan->request.claims = &shared->claims;
}

static void
begin_shared_scan(CustomScanState *state, ParallelContext *context, void *shared)
{
	BlockScan *scan = (BlockScan *) state;

	use_shared(scan, init_shared(shared));
	if ((scan->shared->refusal = scan->refusal) != FALLBACK_NONE)
		table_parallelscan_initialize(
			scan->request.rel, (ParallelTableScanDesc) scan->shared->table, scan->request.snapshot);
	else if (scan->view != NULL)
		memcpy(scan->shared->table, scan->view, scan->view->size);
}

static void
restart_shared_scan(CustomScanState *state, ParallelContext *context, void *shared)
{
	BlockScan *scan = (BlockScan *) state;

	use_shared(scan, shared);
	pg_atomic_write_u64(&scan->shared->claims, 0);
	if (scan->refusal != FALLBACK_NONE)
		table_parallelscan_reinitialize(scan->request.rel,
										(ParallelTableScanDesc) scan->shared->table);
}

static void
attach_shared_scan(CustomScanState *state, shm_toc *toc, void *shared)
{
	BlockScan *scan = (BlockScan *) state;

	use_shared(scan, shared);
	scan->has_view = true;
	scan->refusal = scan->shared->refusal;
	if (scan->refusal == FALLBACK_NONE && !is_stream(scan->request.rel))
		scan->view = (const TableView *) scan->shared->table;
}

/* Copies the counters out of shared memory, which is freed before EXPLAIN reads them. */
static void
leave_shared_scan(CustomScanState *state)
{
	BlockScan *scan = (BlockScan *) state;

	if (scan->shared == scan->own)
		return;
	pg_atomic_fetch_add_u64(&scan->own->read, (int64) pg_atomic_read_u64(&scan->shared->read));
	pg_atomic_fetch_add_u64(&scan->own->skipped,
							(int64) pg_atomic_read_u64(&scan->shared->skipped));
	release_scan(&scan->node);
	scan->shared = scan->own;
	scan->request.claims = NULL;
}

static void
explain_scan(CustomScanState *state, List *ancestors, ExplainState *explain)
{
	BlockScan *scan = (BlockScan *) state;

	if (block_filter_count_keys(scan->filter) > 0)
		ExplainPropertyInteger("Join Filters", NULL, block_filter_count_keys(scan->filter),
							   explain);
	if (!explain->analyze)
		return;
	if (scan->refusal != FALLBACK_NONE)
	{
		ExplainPropertyText("Read From Heap", fallback_reason_text(scan->refusal), explain);
		return;
	}
	ExplainPropertyUInteger("Blocks Read", NULL, pg_atomic_read_u64(&scan->own->read), explain);
	ExplainPropertyUInteger("Blocks Skipped", NULL, pg_atomic_read_u64(&scan->own->skipped),
							explain);
	if (scan->changed_rows > 0)
		ExplainPropertyInteger("Changed Rows", NULL, scan->changed_rows, explain);
}

static const CustomExecMethods exec_methods = {.CustomName = NODE_NAME,
											   .BeginCustomScan = begin_scan,
											   .ExecCustomScan = run_scan,
											   .EndCustomScan = batch_node_end,
											   .ReScanCustomScan = restart_scan,
											   .EstimateDSMCustomScan = shared_size,
											   .InitializeDSMCustomScan = begin_shared_scan,
											   .ReInitializeDSMCustomScan = restart_shared_scan,
											   .InitializeWorkerCustomScan = attach_shared_scan,
											   .ShutdownCustomScan = leave_shared_scan,
											   .ExplainCustomScan = explain_scan};

static Node *
create_state(CustomScan *plan)
{
	return batch_node_make(sizeof(BlockScan), &exec_methods);
}

const CustomScanMethods block_scan_methods = {NODE_NAME, create_state};

bool
is_block_scan(const PlanState *state)
{
	return IsA(state, CustomScanState) &&
		   ((const CustomScanState *) state)->methods == &exec_methods;
}

void
block_scan_limit(PlanState *state, double fraction)
{
	((BlockScan *) state)->fraction = fraction;
}

void
block_scan_prepare_parallel(QueryDesc *query)
{
	PlannedStmt *serial;

	if (!IsInParallelMode())
		writer_flush();
	if (!writer_has_private_rows(query->snapshot))
		return;
	serial = memcpy(palloc(sizeof(PlannedStmt)), query->plannedstmt, sizeof(PlannedStmt));
	serial->parallelModeNeeded = false;
	query->plannedstmt = serial;
}
