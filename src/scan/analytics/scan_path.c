/*
 * scan_path.c
 *	  Plans WeirScan.
 *
 * For a table it competes with the stock paths.  For a stream it takes the place
 * of the sequential scan, which is told neither the conditions nor the columns.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/prep.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"

#include "catalog/settings.h"
#include "plan/algebra/storage_functions.h"
#include "scan/analytics/batch_node.h"
#include "scan/analytics/batch_path.h"
#include "scan/analytics/block_scan.h"
#include "scan/analytics/column_condition.h"
#include "storage/attachment.h"
#include "storage/table_view.h"
#include "stream/refusals.h"
#include "stream/stream_am.h"

/* Workers are planned as for a heap that has so many rows to a page. */
#define ROWS_PER_PAGE 100

static Plan *
plan_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	CustomScan *plan = batch_plan_make(path, &block_scan_methods, targets, NIL, NIL);

	plan->scan.plan.qual = extract_actual_clauses(clauses, false);
	plan->scan.scanrelid = rel->relid;
	return &plan->scan.plan;
}

const CustomPathMethods scan_path_methods = {.CustomName = "WeirScan", .PlanCustomPath = plan_scan};

/* As in costsize.c */
static double
parallel_divisor(int workers)
{
	return workers == 0 ? 1 :
						  workers + (parallel_leader_participation ? Max(1 - 0.3 * workers, 0) : 0);
}

static Bitmapset *
used_attributes(const RelOptInfo *rel)
{
	Bitmapset *used = NULL;

	pull_varattnos((Node *) rel->reltarget->exprs, rel->relid, &used);
	pull_varattnos((Node *) extract_actual_clauses(rel->baserestrictinfo, false), rel->relid,
				   &used);
	return used;
}

/* Returns the quals that are left for the rows that are read. */
static List *
cost_scan(PlannerInfo *root, RelOptInfo *rel, Path *path, bool is_stream)
{
	double divisor = parallel_divisor(path->parallel_workers);
	int ncolumns = bms_num_members(used_attributes(rel));
	List *tested = NIL;
	List *left = NIL;
	double read;
	Cost work;
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		RestrictInfo *qual = lfirst(cell);

		if (column_condition(qual->clause)->is_harmless)
			tested = lappend(tested, qual);
		else if (!qual->pseudoconstant)
			left = lappend(left, qual->clause);
	}
	path->rows = path->param_info ? path->param_info->ppi_rows : rel->rows;
	read = rel->tuples * clauselist_selectivity(root, tested, 0, JOIN_INNER, NULL);
	work = rel->tuples * VECTOR_COST * (0.05 + 0.3 * list_length(tested)) +
		   read * (VECTOR_COST * ncolumns + vector_expression_cost(root, left)) +
		   path->rows * (cpu_tuple_cost + rel->reltarget->cost.per_tuple);
	if (is_stream)
		work += rel->pages * seq_page_cost * Min(ncolumns / (double) Max(rel->max_attr, 1), 1);

	path->rows = clamp_row_est(path->rows / divisor);
	path->startup_cost =
		BATCH_NODE_COST + rel->baserestrictcost.startup + rel->reltarget->cost.startup;
	path->total_cost = path->startup_cost + work / divisor;
	return left;
}

static Path *
make_path(PlannerInfo *root, RelOptInfo *rel, int workers, bool is_stream)
{
	CustomPath *path = batch_path_make(rel, rel->reltarget, &scan_path_methods, NIL);

	path->path.param_info = get_baserel_parampathinfo(root, rel, rel->lateral_relids);
	path->path.parallel_workers = workers;
	path->path.parallel_aware = workers > 0;
	path->flags |= is_stream ? CUSTOMPATH_SUPPORT_BACKWARD_SCAN : 0;
	path->custom_private =
		list_make1(makeInteger(is_vectorizable(cost_scan(root, rel, &path->path, is_stream))));
	return &path->path;
}

static void
add_scan_paths(PlannerInfo *root, RelOptInfo *rel, bool is_stream)
{
	int workers = compute_parallel_worker(rel, rel->tuples / ROWS_PER_PAGE, -1,
										  max_parallel_workers_per_gather);

	add_path(rel, make_path(root, rel, 0, is_stream));
	if (rel->consider_parallel && rel->lateral_relids == NULL && workers > 0)
		add_partial_path(rel, make_path(root, rel, workers, is_stream));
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
offer_for_stream(PlannerInfo *root, RelOptInfo *rel, Index index, const RangeTblEntry *rte)
{
	refuse_changes(root, index, rte->relid);
	if (!weir_enabled || rte->tablesample != NULL)
		return;
	rel->pathlist = rel->partial_pathlist = NIL;
	add_scan_paths(root, rel, true);
}

/* Blocks have no transaction ids. */
static bool
reads_only_what_blocks_hold(const RelOptInfo *rel)
{
	Bitmapset *used = used_attributes(rel);
	int member = -1;
	ListCell *cell;

	while ((member = bms_next_member(used, member)) >= 0)
	{
		int attribute = member + FirstLowInvalidHeapAttributeNumber;

		if (attribute < 0 && attribute != SelfItemPointerAttributeNumber &&
			attribute != TableOidAttributeNumber)
			return false;
	}
	foreach(cell, rel->baserestrictinfo)
	{
		if (IsA(lfirst_node(RestrictInfo, cell)->clause, CurrentOfExpr))
			return false;
	}
	return true;
}

static bool
is_in_memory(Oid relid)
{
	MemoryContext pin =
		AllocSetContextCreate(CurrentMemoryContext, "weir pin", ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(pin);
	bool is_there = table_version_pin(relid) != NULL;

	MemoryContextSwitchTo(previous);
	MemoryContextDelete(pin);
	return is_there;
}

/* For weir.require: drops the stock paths, but for index scans on the table's own conditions. */
static List *
only_lookups(List *paths)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		if (((Path *) lfirst(cell))->pathtype == T_SeqScan ||
			((Path *) lfirst(cell))->param_info != NULL)
			paths = foreach_delete_current(paths, cell);
	}
	return paths;
}

/* Under weir.require a scan that cannot use the blocks is planned too, and then says why. */
static void
offer_for_table(PlannerInfo *root, RelOptInfo *rel, const RangeTblEntry *rte)
{
	if (!enable_seqscan || rte->tablesample != NULL || !reads_only_what_blocks_hold(rel) ||
		(!weir_require && (IsolationIsSerializable() || !is_in_memory(rte->relid))))
		return;
	if (weir_require)
	{
		rel->pathlist = only_lookups(rel->pathlist);
		rel->partial_pathlist = only_lookups(rel->partial_pathlist);
	}
	add_scan_paths(root, rel, false);
}

/*
 * A scanned value can reach a call at any level above.  The subqueries in those levels'
 * expressions may have been planned already, and are then no longer part of their trees.
 */
static bool
may_see_storage(const PlannerInfo *root)
{
	ListCell *cell;

	foreach(cell, root->glob->subroots)
	{
		if (contains_storage_function((Node *) lfirst_node(PlannerInfo, cell)->parse))
			return true;
	}
	for (; root != NULL; root = root->parent_root)
	{
		if (contains_storage_function((Node *) root->parse))
			return true;
	}
	return false;
}

void
offer_scan_paths(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *rte)
{
	bool is_stream;

	if (rte->rtekind != RTE_RELATION || rte->inh || IS_DUMMY_REL(rel))
		return;
	is_stream = relation_is_stream(rte->relid);
	if (!is_stream && !(may_use_batches(root) && relation_is_attached(rte->relid)))
		return;

	/* This holds for the rest of the statement, as a batch join detoasts a heap's values too. */
	if (may_use_batches(root) && may_see_storage(root))
		batch_paths_wanted = false;
	if (is_stream)
		offer_for_stream(root, rel, index, rte);
	else if (may_use_batches(root))
		offer_for_table(root, rel, rte);
}
