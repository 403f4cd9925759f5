/*
 * lateral.c
 *	  Plans a declared statement that takes its parameters from outer rows.
 *
 * The subquery is swapped for a call of weir.parameter_stream() on the outer
 * values, so that the stock planner sees a lateral function and leaves it
 * whole.  That function's scan is then replaced by ours.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "compat/compat.h"

#include "plan/algebra/conditions.h"
#include "plan/algebra/storage_functions.h"
#include "scan/statements/feed.h"
#include "scan/statements/lateral.h"
#include "scan/statements/matcher.h"
#include "scan/statements/planner_notes.h"
#include "scan/statements/statement_scan.h"
#include "scan/stock_planner.h"

typedef struct Extraction
{
	List *values; /* of the subquery's $n, as the enclosing level sees them */
	Index depth;
} Extraction;

typedef struct EntryReference
{
	int index;
	int depth;
} EntryReference;

/* The calls of the query being planned */
typedef struct Planning
{
	List *calls;
	Oid function;
	Query *query;
} Planning;

static set_rel_pathlist_hook_type next_pathlist_hook;
static Planning *planning;

static Node *
as_parameter(Extraction *extraction, Node *value)
{
	int number = 1;

	extraction->values = list_append_unique(extraction->values, value);
	while (!equal(list_nth(extraction->values, number - 1), value))
		number++;
	return make_parameter(number, exprType(value), exprTypmod(value), exprCollation(value));
}

static Node *
extract_outer_values(Node *node, void *context)
{
	Extraction *extraction = context;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var) && ((Var *) node)->varlevelsup >= extraction->depth)
	{
		Var *outer = copyObject((Var *) node);

		outer->varlevelsup -= extraction->depth;
		return as_parameter(extraction, (Node *) outer);
	}
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN)
		return as_parameter(extraction, node);
	if (!IsA(node, Query))
		return expression_tree_mutator(node, extract_outer_values, context);
	extraction->depth++;
	node = (Node *) query_tree_mutator((Query *) node, extract_outer_values, context, 0);
	extraction->depth--;
	return node;
}

static Oid
placeholder_function(void)
{
	Oid arguments[] = {INT4OID, ANYOID};

	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("parameter_stream"),
						   PointerGetDatum(buildoidvector(arguments, lengthof(arguments))),
						   ObjectIdGetDatum(get_namespace_oid("weir", true)));
}

static void
swap_for_function(RangeTblEntry *rte, Oid placeholder, int call_number, List *values)
{
	RangeTblFunction *function = makeNode(RangeTblFunction);
	Node *number = (Node *) integer_constant(call_number);
	FuncExpr *call = makeFuncExpr(placeholder, RECORDOID, lcons(number, values), InvalidOid,
								  InvalidOid, COERCE_SQL_SYNTAX);
	ListCell *cell;

	call->funcretset = true;
	function->funcexpr = (Node *) call;
	foreach(cell, rte->subquery->targetList)
	{
		const TargetEntry *target = lfirst(cell);

		if (target->resjunk)
			break;
		function->funccolnames = lappend(function->funccolnames,
										 list_nth(rte->eref->colnames, function->funccolcount++));
		function->funccoltypes =
			lappend_oid(function->funccoltypes, exprType((Node *) target->expr));
		function->funccoltypmods =
			lappend_int(function->funccoltypmods, exprTypmod((Node *) target->expr));
		function->funccolcollations =
			lappend_oid(function->funccolcollations, exprCollation((Node *) target->expr));
	}
	rte->rtekind = RTE_FUNCTION;
	rte->functions = list_make1(function);
	rte->subquery = NULL;
}

static void
try_subquery(RangeTblEntry *rte, Planning *found)
{
	Extraction extraction = {NIL, 0};
	Call *call = match_query((Query *) extract_outer_values((Node *) rte->subquery, &extraction));

	/* A statement that is not ready would fall back for each outer row, so it is left alone. */
	if (call == NULL || extraction.values == NIL ||
		list_length(extraction.values) >= FUNC_MAX_ARGS || rte->subquery->targetList == NIL ||
		linitial_node(TargetEntry, rte->subquery->targetList)->resjunk ||
		statement_entry(call->statement.number)->status.state != BUILD_READY ||
		contains_storage_function((Node *) found->query) ||
		!OidIsValid(found->function = placeholder_function()))
		return;
	call->is_generic = true;
	swap_for_function(rte, found->function, list_length(found->calls), extraction.values);
	found->calls = lappend(found->calls, call);
}

static bool
uses_whole_row(Node *node, void *context)
{
	EntryReference *entry = context;
	const Var *var = (Var *) node;
	bool found;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return var->varattno == InvalidAttrNumber && var->varno == entry->index &&
			   (int) var->varlevelsup == entry->depth;
	if (!IsA(node, Query))
		return expression_tree_walker(node, uses_whole_row, context);
	entry->depth++;
	found = query_tree_walker((Query *) node, uses_whole_row, context, 0);
	entry->depth--;
	return found;
}

/* Row locks, UPDATE, DELETE and MERGE would recheck the scan, and it has no whole row to show. */
static void
find_calls(Query *query, Planning *found)
{
	ListCell *cell;

	check_stack_depth();
	if ((query->commandType != CMD_SELECT && query->commandType != CMD_INSERT) ||
		query->rowMarks != NIL)
		return;
	foreach(cell, query->rtable)
	{
		RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_SUBQUERY && rte->lateral &&
			!uses_whole_row((Node *) query, &(EntryReference){foreach_current_index(cell) + 1, -1}))
			try_subquery(rte, found);
		if (rte->rtekind == RTE_SUBQUERY)
			find_calls(rte->subquery, found);
	}
	foreach(cell, query->cteList)
		find_calls(castNode(Query, lfirst_node(CommonTableExpr, cell)->ctequery), found);
}

static const FuncExpr *
placeholder_in(const RangeTblEntry *rte)
{
	const RangeTblFunction *function =
		rte->rtekind == RTE_FUNCTION ? linitial(rte->functions) : NULL;
	const FuncExpr *call = function ? (const FuncExpr *) function->funcexpr : NULL;

	/* A call that a user wrote cannot have this funcformat.  It runs the function, which fails. */
	if (call == NULL || !IsA(call, FuncExpr) || call->funcid != planning->function ||
		call->funcformat != COERCE_SQL_SYNTAX)
		return NULL;
	return call;
}

/* The entry's own columns, as the planner has them in this relation's target and quals */
static List *
scan_columns(RangeTblEntry *rte, Index relid)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, rte_columns(rte))
	{
		Var *column = lfirst(cell);

		column->varno = (int) (column->varnosyn = relid);
		columns = lappend(columns, makeTargetEntry((Expr *) column, column->varattno, NULL, false));
	}
	return columns;
}

static Plan *
plan_lateral_path(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets,
				  List *clauses, List *children)
{
	RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	CustomScan *scan = statement_scan_make(linitial(path->custom_private));

	scan->scan.plan.targetlist = targets;
	scan->scan.plan.qual = extract_actual_clauses(clauses, false);
	scan->flags = path->flags;
	scan->custom_exprs = list_copy_tail(placeholder_in(rte)->args, 1);
	scan->custom_scan_tlist = scan_columns(rte, rel->relid);
	return &scan->scan.plan;
}

static void
offer_lateral_path(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *rte)
{
	static const CustomPathMethods methods = {"WeirStatement", plan_lateral_path, NULL};
	const FuncExpr *placeholder;
	const Const *number;
	CustomPath *path;

	if (next_pathlist_hook)
		next_pathlist_hook(root, rel, index, rte);
	if (planning == NULL || (placeholder = placeholder_in(rte)) == NULL || IS_DUMMY_REL(rel))
		return;

	number = linitial(placeholder->args);
	path = makeNode(CustomPath);
	path->path = *(Path *) linitial(rel->pathlist);
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.parallel_safe = false;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->methods = &methods;
	path->custom_private = list_make1(list_nth(planning->calls, DatumGetInt32(number->constvalue)));
	rel->pathlist = list_make1(path);
}

/* Rows are read ahead only where all will be read, since computing one can raise an error. */
static void
add_feeds_below(PlannedStmt *planned, Plan *plan, bool reads_all)
{
	List *children;
	ListCell *cell;

	if (plan == NULL)
		return;
	check_stack_depth();
	if (IsA(plan, Sort) || IsA(plan, Hash) ||
		(IsA(plan, Agg) && ((Agg *) plan)->aggstrategy != AGG_SORTED))
		reads_all = true;
	else if (IsA(plan, Limit) || IsA(plan, MergeJoin) || IsA(plan, WindowAgg))
		reads_all = false;
	children = list_make2(outerPlan(plan), innerPlan(plan));
	if (IsA(plan, SubqueryScan))
		children = list_make1(((SubqueryScan *) plan)->subplan);
	else if (IsA(plan, Append))
		children = ((Append *) plan)->appendplans;
	foreach(cell, children)
		add_feeds_below(planned, lfirst(cell), reads_all && lfirst(cell) != innerPlan(plan));
	if (!reads_all || !IsA(plan, NestLoop) || ((NestLoop *) plan)->nestParams == NIL)
		return;

	/* Batching the calls saves more than Memoize does, so that is removed. */
	if (IsA(innerPlan(plan), Memoize) && is_statement_scan(outerPlan(innerPlan(plan))))
		innerPlan(plan) = outerPlan(innerPlan(plan));
	if (is_statement_scan(innerPlan(plan)))
		planned_add_feed(planned, (NestLoop *) plan);
}

static void
add_feeds(PlannedStmt *planned, bool is_cursor)
{
	ListCell *cell;

	add_feeds_below(planned, planned->planTree, !is_cursor);
	foreach(cell, planned->subplans)
		add_feeds_below(planned, lfirst(cell), false);
}

PlannedStmt *
plan_with_lateral_calls(Query *query, const char *text, int options, ParamListInfo parameters)
{
	Planning found = {NIL, InvalidOid, query};
	Planning *outer = planning;
	PlannedStmt *volatile planned = NULL;
	bool may_read_ahead;
	ListCell *cell;

	find_calls(query, &found);
	if (found.calls == NIL)
		return plan_unmatched(query, text, options, parameters);

	may_read_ahead = !contain_volatile_functions((Node *) query);
	planning = &found;
	PG_TRY();
	{
		planned = plan_unmatched(query, text, options, parameters);
	}
	PG_FINALLY();
	{
		planning = outer;
	}
	PG_END_TRY();
	foreach(cell, found.calls)
		planned_add_query(planned, ((Call *) lfirst(cell))->query);
	if (may_read_ahead)
		add_feeds(planned, options & CURSOR_OPT_FAST_PLAN);
	return planned;
}

void
lateral_install_hook(void)
{
	feed_register();
	next_pathlist_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = offer_lateral_path;
}
