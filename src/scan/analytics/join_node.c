/*
 * join_node.c
 *	  Plans and runs WeirJoin, a hash join of batches.
 *
 * Its scan tuple is the outer plan's targets and then the inner's.  In a parallel
 * plan the outer side is shared out, and each process builds the whole table.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "engine/operators/hash_join.h"
#include "scan/analytics/batch_node.h"
#include "scan/analytics/batch_path.h"

#define NODE_NAME "WeirJoin"
#define BUILT_ROW_OVERHEAD 40

/* What a path keeps */
enum
{
	PATH_GIVES_BATCHES,
	PATH_TYPE,
	PATH_OUTPUTS,
	PATH_EQUALITIES,
	PATH_JOIN_QUALS,
	PATH_LATER_QUALS
};

typedef struct JoinClauses
{
	List *equalities;  /* the outer side on the left */
	List *join_quals;  /* also decide whether rows match */
	List *later_quals; /* filter the result */
} JoinClauses;

static bool
make_key_spec(KeySpec *spec, const OpExpr *equality)
{
	Oid commuted = get_commutator(equality->opno);

	return OidIsValid(commuted) &&
		   key_spec_make(spec, commuted, exprType(lsecond(equality->args)),
						 exprType(linitial(equality->args)), equality->inputcollid);
}

/* NULL if the clause cannot be a key */
static OpExpr *
as_equality(const RestrictInfo *clause, Relids outer, Relids inner)
{
	OpExpr *equality;
	KeySpec spec;

	if (!clause->can_join || !OidIsValid(clause->hashjoinoperator) ||
		!is_vectorizable(clause->clause))
		return NULL;
	equality = copyObjectImpl(clause->clause);
	if (bms_is_subset(clause->left_relids, inner) && bms_is_subset(clause->right_relids, outer) &&
		OidIsValid(get_commutator(equality->opno)))
		CommuteOpExpr(equality);
	else if (!bms_is_subset(clause->left_relids, outer) ||
			 !bms_is_subset(clause->right_relids, inner))
		return NULL;
	return make_key_spec(&spec, equality) ? equality : NULL;
}

static bool
sort_clauses(JoinClauses *clauses, const RelOptInfo *joinrel, Relids outer, Relids inner,
			 JoinType type, List *restrictions)
{
	ListCell *cell;

	foreach(cell, restrictions)
	{
		const RestrictInfo *clause = lfirst(cell);
		bool is_later = IS_OUTER_JOIN(type) && RINFO_IS_PUSHED_DOWN(clause, joinrel->relids);
		OpExpr *equality = is_later ? NULL : as_equality(clause, outer, inner);

		/*
		 * Row security's quals must run before others, and a hash key has no place in that order.
		 */
		if (clause->pseudoconstant || clause->security_level > 0)
			return false;
		if (equality != NULL && list_length(clauses->equalities) < MAX_KEY_COLUMNS)
			clauses->equalities = lappend(clauses->equalities, equality);
		else if (is_later || type == JOIN_INNER)
			clauses->later_quals = lappend(clauses->later_quals, clause->clause);
		else
			clauses->join_quals = lappend(clauses->join_quals, clause->clause);
	}
	return clauses->equalities != NIL && is_vectorizable(clauses->join_quals);
}

/* Since PostgreSQL 16 a column is written differently above an outer join and below it. */
static Node *
find_column(const Node *column, List *among)
{
	ListCell *cell;

	foreach(cell, among)
	{
		Node *other = lfirst(cell);

		if (IsA(column, Var) && IsA(other, Var) ?
				((const Var *) column)->varno == ((Var *) other)->varno &&
					((const Var *) column)->varattno == ((Var *) other)->varattno :
				IsA(column, PlaceHolderVar) && IsA(other, PlaceHolderVar) &&
					((const PlaceHolderVar *) column)->phid == ((PlaceHolderVar *) other)->phid)
			return other;
	}
	return NULL;
}

static Node *
as_columns(Node *node, void *columns)
{
	if (node != NULL && (IsA(node, Var) || IsA(node, PlaceHolderVar)))
		return copyObjectImpl(find_column(node, columns));
	return expression_tree_mutator(node, as_columns, columns);
}

/* The targets must be columns of the inputs, so that any expression above can be made from them. */
static bool
inputs_suffice(const RelOptInfo *joinrel, const JoinClauses *clauses, List *columns)
{
	List *quals = list_make3(clauses->equalities, clauses->join_quals, clauses->later_quals);
	ListCell *cell;

	foreach(cell, list_concat(pull_var_clause((Node *) quals, PVC_INCLUDE_PLACEHOLDERS),
							  joinrel->reltarget->exprs))
	{
		if (find_column(lfirst(cell), columns) == NULL)
			return false;
	}
	return list_length(columns) <= MaxTupleAttributeNumber;
}

static Plan *
plan_join(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	List *kept = path->custom_private;
	List *columns = list_concat(get_tlist_exprs(((Plan *) linitial(children))->targetlist, true),
								get_tlist_exprs(((Plan *) lsecond(children))->targetlist, true));
	CustomScan *plan;
	ListCell *cell;

	foreach(cell, columns)
	{
		Node *output = find_column(lfirst(cell), list_nth(kept, PATH_OUTPUTS));

		lfirst(cell) = output ? output : lfirst(cell);
	}
	plan = batch_plan_make(path, &join_node_methods, targets, columns, children);
	plan->scan.plan.qual = (List *) as_columns(list_nth(kept, PATH_LATER_QUALS), columns);
	plan->custom_exprs = list_make2(as_columns(list_nth(kept, PATH_EQUALITIES), columns),
									as_columns(list_nth(kept, PATH_JOIN_QUALS), columns));
	plan->custom_private = list_make1(list_nth(kept, PATH_TYPE));
	return &plan->scan.plan;
}

const CustomPathMethods join_path_methods = {.CustomName = NODE_NAME, .PlanCustomPath = plan_join};

static bool
has_word_key(const JoinClauses *clauses)
{
	KeySpec spec;

	return list_length(clauses->equalities) == 1 &&
		   make_key_spec(&spec, linitial(clauses->equalities)) && spec.kind == KEY_WORD;
}

/* Rows that the keys remove in the scan are neither read nor probed. */
static Cost
probe_cost(const Path *outer, JoinType type, const JoinClauses *clauses, Cost key, double pairs)
{
	double removed = Max(outer->rows - pairs, 0);
	Cost input = batch_input_cost(outer) - outer->startup_cost;

	if ((type != JOIN_INNER && type != JOIN_SEMI) || !has_word_key(clauses) ||
		plain_column(linitial(linitial_node(OpExpr, clauses->equalities)->args)) == 0)
		return input + outer->rows * key;
	return Max(input - removed * VECTOR_COST * list_length(outer->pathtarget->exprs), input / 8) +
		   outer->rows * VECTOR_COST + (outer->rows - removed) * key;
}

static void
cost_join(PlannerInfo *root, Path *path, JoinType type, const Path *outer, const Path *inner,
		  const JoinClauses *clauses, double pairs)
{
	int built_columns = list_length(inner->pathtarget->exprs);
	double built_bytes = inner->rows * (inner->pathtarget->width + BUILT_ROW_OVERHEAD);

	/* Any other key takes a call, or a pass over bytes, to hash and to compare. */
	Cost key =
		vector_expression_cost(root, clauses->equalities) * (has_word_key(clauses) ? 0.5 : 4);

	path->startup_cost = BATCH_NODE_COST + outer->startup_cost + batch_input_cost(inner) +
						 inner->rows * (key + cpu_operator_cost * (1 + built_columns));
	path->total_cost = path->startup_cost + probe_cost(outer, type, clauses, key, pairs) +
					   pairs * (VECTOR_COST * (1 + list_length(path->pathtarget->exprs)) +
								vector_expression_cost(root, clauses->join_quals) +
								vector_expression_cost(root, clauses->later_quals)) +
					   path->rows * cpu_tuple_cost;
	if (built_bytes > (double) get_hash_memory_limit())
	{
		double bytes = built_bytes + outer->rows * (outer->pathtarget->width + BUILT_ROW_OVERHEAD);
		Cost spilling =
			(inner->rows + outer->rows) * cpu_tuple_cost + bytes / BLCKSZ * seq_page_cost;

		path->startup_cost += spilling;
		path->total_cost += 2 * spilling;
	}
}

static Path *
make_path(PlannerInfo *root, RelOptInfo *joinrel, Path *outer, Path *inner, JoinType type,
		  const JoinClauses *clauses, JoinPathExtraData *extra)
{
	CustomPath *path =
		batch_path_make(joinrel, joinrel->reltarget, &join_path_methods, list_make2(outer, inner));
	double pairs = outer->rows;

	path->path.rows =
		clamp_row_est(joinrel->rows * Min(outer->rows / Max(outer->parent->rows, 1), 1));
	if (type == JOIN_INNER || type == JOIN_LEFT)
		pairs = clauses->join_quals == NIL && clauses->later_quals == NIL ?
					path->path.rows :
					outer->rows * inner->rows *
						clauselist_selectivity(root, clauses->equalities, 0, type, extra->sjinfo);
	cost_join(root, &path->path, type, outer, inner, clauses, pairs);
	path->custom_private =
		lappend(list_make5(makeInteger(is_vectorizable(clauses->later_quals)), makeInteger(type),
						   joinrel->reltarget->exprs, clauses->equalities, clauses->join_quals),
				clauses->later_quals);
	return &path->path;
}

static Path *
cheapest_input(const RelOptInfo *rel, bool for_worker)
{
	Path *best = NULL;
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		Path *path = lfirst(cell);

		if (path->param_info == NULL && (path->parallel_safe || !for_worker) &&
			(best == NULL || batch_input_cost(path) < batch_input_cost(best)))
			best = path;
	}
	return best;
}

void
offer_join_paths(PlannerInfo *root, RelOptInfo *joinrel, RelOptInfo *outer_rel,
				 RelOptInfo *inner_rel, JoinType type, JoinPathExtraData *extra)
{
	Path *outer = batch_path_among(outer_rel->pathlist);
	JoinClauses clauses = {0};
	Path *inner;

	/*
	 * The type differs from that of "sjinfo" for a right join, and for a semi-join that was made an
	 * inner one over unique rows.  All the types here give only rows that start on the outer side,
	 * so that side can be divided among workers, and a join above can filter it.
	 */
	if (outer == NULL || !enable_hashjoin || IS_OTHER_REL(joinrel) ||
		joinrel->lateral_relids != NULL || type != extra->sjinfo->jointype ||
		(type != JOIN_INNER && type != JOIN_LEFT && type != JOIN_SEMI && type != JOIN_ANTI) ||
		!sort_clauses(&clauses, joinrel, outer_rel->relids, inner_rel->relids, type,
					  extra->restrictlist) ||
		!inputs_suffice(joinrel, &clauses,
						list_concat_copy(outer_rel->reltarget->exprs, inner_rel->reltarget->exprs)))
		return;
	if ((inner = cheapest_input(inner_rel, false)) != NULL)
		add_path(joinrel, make_path(root, joinrel, outer, inner, type, &clauses, extra));
	if (joinrel->consider_parallel && (outer = batch_path_among(outer_rel->partial_pathlist)) &&
		(inner = cheapest_input(inner_rel, true)) != NULL)
		add_partial_path(joinrel, make_path(root, joinrel, outer, inner, type, &clauses, extra));
}

static int
count_outer_columns(const BatchNode *node)
{
	return list_length(((PlanState *) linitial(node->base.custom_ps))->plan->targetlist);
}

/*
 * Semi-join filters are passed only to the outer side.  The hash table of the inner side may be
 * kept across a rescan, so it must not depend on another join's keys.
 */
static void
accept_keys(BatchNode *node, AttrNumber column, const JoinTable *table)
{
	if (column <= count_outer_columns(node))
		batch_input_push_keys(node->op->input, column, table);
}

static void
release_join(BatchNode *node)
{
	(void) hash_join_forget(node->op, false);
}

static void
begin_join(CustomScanState *state, EState *executor, int flags)
{
	BatchNode *node = (BatchNode *) state;
	const CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	List *equalities = linitial(plan->custom_exprs);
	HashJoinPlan *join = physical_make(PHYSICAL_HASH_JOIN, NULL);
	ListCell *cell;

	batch_node_begin(node, flags);
	node->accept_keys = accept_keys;
	node->release = release_join;
	join->join_type = intVal(linitial(plan->custom_private));
	join->physical.inputs = list_make2(batch_input_plan(node, 0, 1),
									   batch_input_plan(node, 1, count_outer_columns(node) + 1));
	foreach(cell, equalities)
	{
		const OpExpr *equality = lfirst(cell);
		KeySpec *spec = palloc(sizeof(KeySpec));

		if (!make_key_spec(spec, equality))
			elog(ERROR, "join key cannot be hashed");
		join->probe_keys = lappend(join->probe_keys, linitial(equality->args));
		join->build_keys = lappend(join->build_keys, lsecond(equality->args));
		join->key_specs = lappend(join->key_specs, spec);
	}
	join->quals = list_concat_copy(hash_join_is_exact(join->key_specs) ? NIL : equalities,
								   lsecond(plan->custom_exprs));
	batch_node_compile(node, &join->physical);
	if ((join->join_type == JOIN_INNER || join->join_type == JOIN_SEMI) &&
		hash_join_is_exact(join->key_specs) && plain_column(linitial(join->probe_keys)) > 0)
		accept_keys(node, plain_column(linitial(join->probe_keys)), hash_join_table(node->op));
}

static void
rescan_join(CustomScanState *state)
{
	BatchNode *node = (BatchNode *) state;
	const CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	bool keys_may_differ =
		state->ss.ps.chgParam != NULL && !bms_is_empty(pull_paramids(linitial(plan->custom_exprs)));

	if (hash_join_forget(node->op, !batch_node_pass_changes(node, 1) && !keys_may_differ))
		batch_node_rescan_child(node, 1);
	batch_node_rescan(state);
}

static void
explain_join(CustomScanState *state, List *ancestors, ExplainState *explain)
{
	BatchNode *node = (BatchNode *) state;
	const CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	JoinType type = intVal(linitial(plan->custom_private));

	if (type != JOIN_INNER)
		ExplainPropertyText("Join Type",
							type == JOIN_LEFT ? "Left" :
							type == JOIN_SEMI ? "Semi" :
												"Anti",
							explain);
	batch_node_explain(node, "Hash Cond", linitial(plan->custom_exprs), ancestors, explain);
	batch_node_explain(node, "Join Filter", lsecond(plan->custom_exprs), ancestors, explain);
	if (hash_join_spill_batches(node->op) > 0)
		ExplainPropertyInteger("Parts on Disk", NULL, hash_join_spill_batches(node->op), explain);
}

static const CustomExecMethods exec_methods = {.CustomName = NODE_NAME,
											   .BeginCustomScan = begin_join,
											   .ExecCustomScan = batch_node_run,
											   .EndCustomScan = batch_node_end,
											   .ReScanCustomScan = rescan_join,
											   .ExplainCustomScan = explain_join};

static Node *
create_state(CustomScan *plan)
{
	return batch_node_make(sizeof(BatchNode), &exec_methods);
}

const CustomScanMethods join_node_methods = {NODE_NAME, create_state};
