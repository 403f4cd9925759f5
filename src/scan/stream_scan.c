/*
 * stream_scan.c
 *	  Plans and runs WeirScan over a stream.
 *
 * The access method's own scan is told neither the conditions nor the columns,
 * so this takes the place of the sequential scan.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/extensible.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/prep.h"
#include "optimizer/restrictinfo.h"
#include "pgstat.h"
#include "utils/lsyscache.h"

#include "catalog/settings.h"
#include "scan/skipping.h"
#include "scan/stream_scan.h"
#include "stream/reader.h"
#include "stream/refusals.h"
#include "stream/stream_am.h"
#include "stream/writer.h"

#define NODE_NAME "WeirScan"

typedef struct ScanCounts
{
	pg_atomic_uint64 claims;
	pg_atomic_uint64 read;
	pg_atomic_uint64 skipped;
} ScanCounts;

typedef struct StreamScanState
{
	CustomScanState base;
	StreamReader *reader; /* NULL until the first row is wanted */
	BlockTest *test;
	bool is_bound;
	ScanCounts *counts; /* own_counts, unless the scan is shared */
	ScanCounts own_counts;
} StreamScanState;

static set_rel_pathlist_hook_type next_pathlist_hook;

static void
init_counts(ScanCounts *counts)
{
	pg_atomic_init_u64(&counts->claims, 0);
	pg_atomic_init_u64(&counts->read, 0);
	pg_atomic_init_u64(&counts->skipped, 0);
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	StreamScanState *scan = (StreamScanState *) node;

	scan->test = block_test_create(node->ss.ps.plan->qual, &node->ss.ps);
	init_counts(scan->counts = &scan->own_counts);
}

/* NULL if the whole row is wanted */
static bool *
wanted_columns(const Scan *plan, int natts)
{
	Bitmapset *used = NULL;
	bool *wanted = palloc(natts);

	pull_varattnos((Node *) plan->plan.targetlist, plan->scanrelid, &used);
	pull_varattnos((Node *) plan->plan.qual, plan->scanrelid, &used);
	for (int i = 0; i < natts; i++)
		wanted[i] = bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, used);
	return bms_is_member(0 - FirstLowInvalidHeapAttributeNumber, used) ? NULL : wanted;
}

static bool
filter_batch(StreamReader *reader, void *arg)
{
	StreamScanState *scan = arg;
	bool needed;

	/* Not before there is a row, lest an argument fail where the stock plan would not. */
	if (scan->test != NULL && !scan->is_bound)
		block_test_bind(scan->test, scan->base.ss.ps.ps_ExprContext);
	scan->is_bound = true;
	needed = scan->test == NULL || block_may_pass(scan->test, &reader->open);
	pg_atomic_fetch_add_u64(needed ? &scan->counts->read : &scan->counts->skipped, 1);
	return needed;
}

static void
open_reader(StreamScanState *scan)
{
	ScanState *node = &scan->base.ss;
	Relation rel = node->ss_currentRelation;

	scan->reader = reader_begin(rel, node->ps.state->es_snapshot);
	scan->reader->wanted =
		wanted_columns((Scan *) node->ps.plan, RelationGetNumberOfAttributes(rel));
	scan->reader->filter = filter_batch;
	scan->reader->filter_arg = scan;
	pgstat_count_heap_scan(rel);
}

static TupleTableSlot *
next_row(ScanState *node)
{
	StreamScanState *scan = (StreamScanState *) node;

	if (unlikely(scan->reader == NULL))
		open_reader(scan);
	scan->reader->claims = scan->counts != &scan->own_counts ? &scan->counts->claims : NULL;
	if (!reader_next(scan->reader, node->ps.state->es_direction, node->ss_ScanTupleSlot))
		return NULL;
	reader_set_tid(scan->reader, node->ss_ScanTupleSlot);
	pgstat_count_heap_getnext(node->ss_currentRelation);
	return node->ss_ScanTupleSlot;
}

static bool
recheck_row(ScanState *node, TupleTableSlot *slot)
{
	return true;
}

static TupleTableSlot *
run_scan(CustomScanState *node)
{
	return ExecScan(&node->ss, next_row, recheck_row);
}

static void
end_scan(CustomScanState *node)
{
	if (((StreamScanState *) node)->reader != NULL)
		reader_end(((StreamScanState *) node)->reader);
}

static void
restart_scan(CustomScanState *node)
{
	StreamScanState *scan = (StreamScanState *) node;

	if (scan->reader != NULL)
		reader_seek(scan->reader, 0);
	scan->is_bound = false;
	ExecScanReScan(&node->ss);
}

static Size
shared_size(CustomScanState *node, ParallelContext *context)
{
	return sizeof(ScanCounts);
}

static void
share_scan(CustomScanState *node, ParallelContext *context, void *shared)
{
	init_counts(((StreamScanState *) node)->counts = shared);
}

static void
share_scan_again(CustomScanState *node, ParallelContext *context, void *shared)
{
	StreamScanState *scan = (StreamScanState *) node;

	scan->counts = shared;
	pg_atomic_write_u64(&scan->counts->claims, 0);
}

static void
join_scan(CustomScanState *node, shm_toc *toc, void *shared)
{
	((StreamScanState *) node)->counts = shared;
}

/* The shared memory is about to go, and EXPLAIN comes after. */
static void
leave_shared_scan(CustomScanState *node)
{
	StreamScanState *scan = (StreamScanState *) node;

	if (scan->counts == &scan->own_counts)
		return;
	pg_atomic_fetch_add_u64(&scan->own_counts.read,
							(int64) pg_atomic_read_u64(&scan->counts->read));
	pg_atomic_fetch_add_u64(&scan->own_counts.skipped,
							(int64) pg_atomic_read_u64(&scan->counts->skipped));
	scan->counts = &scan->own_counts;
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	ScanCounts *counts = &((StreamScanState *) node)->own_counts;

	if (!explain->analyze)
		return;
	ExplainPropertyUInteger("Blocks Read", NULL, pg_atomic_read_u64(&counts->read), explain);
	ExplainPropertyUInteger("Blocks Skipped", NULL, pg_atomic_read_u64(&counts->skipped), explain);
}

static const CustomExecMethods exec_methods = {.CustomName = NODE_NAME,
											   .BeginCustomScan = begin_scan,
											   .ExecCustomScan = run_scan,
											   .EndCustomScan = end_scan,
											   .ReScanCustomScan = restart_scan,
											   .EstimateDSMCustomScan = shared_size,
											   .InitializeDSMCustomScan = share_scan,
											   .ReInitializeDSMCustomScan = share_scan_again,
											   .InitializeWorkerCustomScan = join_scan,
											   .ShutdownCustomScan = leave_shared_scan,
											   .ExplainCustomScan = explain_scan};

static Node *
create_state(CustomScan *plan)
{
	StreamScanState *scan = palloc0(sizeof(StreamScanState));

	NodeSetTag(scan, T_CustomScanState);
	scan->base.methods = &exec_methods;
	return (Node *) scan;
}

static const CustomScanMethods scan_methods = {NODE_NAME, create_state};

static Plan *
plan_path(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->scan.plan.targetlist = targets;
	plan->scan.plan.qual = extract_actual_clauses(clauses, false);
	plan->scan.scanrelid = rel->relid;
	plan->flags = path->flags;
	plan->methods = &scan_methods;
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = NODE_NAME,
											   .PlanCustomPath = plan_path};

static Path *
make_path(PlannerInfo *root, RelOptInfo *rel, int workers)
{
	CustomPath *path = makeNode(CustomPath);

	path->path = *create_seqscan_path(root, rel, rel->lateral_relids, workers);
	NodeSetTag(path, T_CustomPath);
	path->path.pathtype = T_CustomScan;
	path->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN | CUSTOMPATH_SUPPORT_PROJECTION;
	path->methods = &path_methods;
	return &path->path;
}

/* The access method would refuse too, but only if a row qualified. */
static void
refuse_changes(PlannerInfo *root, Index index, Oid relid)
{
	const PlanRowMark *mark = get_plan_rowmark(root->rowMarks, index);
	CmdType command = root->parse->commandType;

	if (bms_is_member((int) index, root->all_result_relids) &&
		(command == CMD_UPDATE || command == CMD_DELETE))
		stream_refuse(get_rel_name(relid), command == CMD_UPDATE ? REFUSE_UPDATE : REFUSE_DELETE);
	if (mark != NULL && RowMarkRequiresRowShareLock(mark->markType))
		stream_refuse(get_rel_name(relid), REFUSE_ROW_LOCK);
}

static void
replace_paths(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *rte)
{
	/* The work goes by the rows, as it would in a heap of this many pages */
	const double rows_per_page = 100;
	int workers;

	if (next_pathlist_hook)
		next_pathlist_hook(root, rel, index, rte);
	if (rte->rtekind != RTE_RELATION || rte->inh || !relation_is_stream(rte->relid) ||
		IS_DUMMY_REL(rel))
		return;
	if (rte->tablesample != NULL)
		stream_refuse(get_rel_name(rte->relid), REFUSE_SAMPLE);
	refuse_changes(root, index, rte->relid);
	if (!weir_enabled)
		return;

	rel->pathlist = rel->partial_pathlist = NIL;
	add_path(rel, make_path(root, rel, 0));
	workers = compute_parallel_worker(rel, rel->tuples / rows_per_page, -1,
									  max_parallel_workers_per_gather);
	if (rel->consider_parallel && rel->lateral_relids == NULL && workers > 0)
		add_partial_path(rel, make_path(root, rel, workers));
}

void
stream_scan_prepare_parallel(QueryDesc *query)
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

void
stream_scan_install(void)
{
	RegisterCustomScanMethods(&scan_methods);
	next_pathlist_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = replace_paths;
}
