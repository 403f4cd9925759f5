/*
 * subplans.c
 *	  Writes the signatures of subplans.  Only the kinds of operator named here
 *	  can be shared, since a field that was left out would make two plans look
 *	  alike.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "continuous/planning/stage.h"
#include "continuous/running/subplans.h"

typedef struct Signer
{
	List *signature;
	uint64 hash;
	List *columns; /* in the order of their first use */
	List *nodes;
} Signer;

static void
sign_number(Signer *signer, int64 number)
{
	signer->signature =
		lappend(signer->signature, list_make2_int((int) (number >> 32), (int) number));
	signer->hash = hash_word(signer->hash + (uint64) number);
}

static int
own_number(Signer *signer, int id)
{
	ListCell *cell;

	foreach(cell, signer->columns = list_append_unique_int(signer->columns, id))
	{
		if (lfirst_int(cell) == id)
			return foreach_current_index(cell) + 1;
	}
	pg_unreachable();
}

static void
sign_column(Signer *signer, int id)
{
	sign_number(signer, id == 0 ? 0 : own_number(signer, id));
}

static Node *
renumber(Node *node, void *context)
{
	Signer *signer = context;
	const Var *var = (Var *) node;
	const Const *constant = (Const *) node;

	if (node == NULL)
		return NULL;
	signer->hash = hash_word(signer->hash + nodeTag(node) +
							 (IsA(node, Const) && constant->constbyval ? constant->constvalue : 0));
	if (IsA(node, Var))
		return (Node *) makeVar(1, (AttrNumber) own_number(signer, var->varattno), var->vartype,
								var->vartypmod, var->varcollid, 0);
	return expression_tree_mutator(node, renumber, context);
}

static void
sign_expr(Signer *signer, const void *expr)
{
	Node *renumbered = renumber((Node *) expr, signer);

	signer->signature = lappend(signer->signature, renumbered);
}

static void
sign_clauses(Signer *signer, const List *clauses)
{
	ListCell *cell;

	foreach(cell, clauses)
	{
		sign_number(signer, lfirst_node(SortGroupClause, cell)->eqop);
		sign_number(signer, lfirst_node(SortGroupClause, cell)->sortop);
		sign_number(signer, lfirst_node(SortGroupClause, cell)->nulls_first);
	}
}

/* A process loads each zone once, so its address stands for it. */
static void
sign_scale(Signer *signer, const TimeScale *scale)
{
	sign_number(signer, scale != NULL);
	if (scale == NULL)
		return;
	sign_number(signer, scale->unit);
	sign_number(signer, scale->months);
	sign_number(signer, scale->length);
	sign_number(signer, (int64) (uintptr_t) scale->zone);
}

static void
sign_shape(Signer *signer, const Shape *shape)
{
	ListCell *cell;

	sign_expr(signer, list_make3(shape->keys, shape->order, shape->clock));
	sign_clauses(signer, shape->clauses);
	sign_number(signer, shape->lag);
	sign_scale(signer, shape->scale);
	foreach(cell, shape->specs)
	{
		const KeySpec *spec = lfirst(cell);

		sign_number(signer, spec->kind);
		sign_number(signer, spec->eqop);
		sign_number(signer, spec->collation);
	}
}

static void
sign_group(Signer *signer, const GroupPlan *group)
{
	ListCell *cell;

	sign_number(signer, 2 * group->is_final + group->only_adds);
	foreach(cell, group->calls)
	{
		const GroupCall *call = lfirst(cell);

		sign_number(signer, 2 * call->mode + call->has_older_state);
		sign_number(signer, call->plan.kind);
		sign_expr(signer, call->call);
		sign_column(signer, call->result);
		sign_column(signer, call->state);
		sign_column(signer, call->inputs);
		sign_shape(signer, &call->shape);
		sign_expr(signer, call->value);
	}
}

static void
sign_symmetric_join(Signer *signer, const SymmetricJoinPlan *join)
{
	sign_number(signer, join->join_type);
	sign_number(signer, join->is_strict + 2 * join->derives_left);
	for (int k = 0; k < list_length(join->flow.shapes[LEFT].keys); k++)
		sign_number(signer, bms_is_member(k, join->null_safe_keys));
	for (int i = 0; i < 4; i++)
	{
		sign_expr(signer, join->bands[i / 2][i % 2].time);
		sign_number(signer, join->bands[i / 2][i % 2].offset);
	}
}

/* Returns false for a kind that is not shared. */
static bool
sign_kind(Signer *signer, const Physical *node)
{
	switch (node->kind)
	{
		case PHYSICAL_SELECT:
		case PHYSICAL_PROJECT:
		case PHYSICAL_UNION:
		case PHYSICAL_CONSOLIDATE:
			return true;
		case PHYSICAL_AGGREGATE:
			sign_clauses(signer, as_aggregate(node)->clauses);
			return true;
		case PHYSICAL_SOURCE:
			sign_number(signer, 2 * as_source(node)->input + as_source(node)->is_signed);
			sign_number(signer, as_source(node)->parent);
			return !as_source(node)->is_fetched;
		case PHYSICAL_HOP:
			sign_expr(signer, as_hop(node)->time);
			sign_number(signer, as_hop(node)->spec.size);
			sign_number(signer, as_hop(node)->spec.slide);
			sign_number(signer, as_hop(node)->spec.origin);
			sign_number(signer, 2 * as_hop(node)->lag + as_hop(node)->skips_closed);
			return window_is_fixed(&as_hop(node)->spec);
		case PHYSICAL_GROUP:
			sign_group(signer, as_group(node));
			return true;
		case PHYSICAL_SYMMETRIC_JOIN:
		case PHYSICAL_ASOF_JOIN:
		case PHYSICAL_THRESHOLD_JOIN:
			sign_symmetric_join(signer, as_symmetric_join(node));
			return true;
		case PHYSICAL_DISTINCT:
			sign_number(signer, as_distinct(node)->only_adds);
			return true;
		case PHYSICAL_TOP:
			sign_number(signer, 2 * as_top(node)->ranking + as_top(node)->only_adds);
			sign_number(signer, as_top(node)->gives_the_rest);
			sign_number(signer, as_top(node)->skipped);
			sign_number(signer, as_top(node)->limit);
			return true;
		case PHYSICAL_SET_OPERATION:
			sign_number(signer, as_set_operation(node)->is_except);
			return true;
		case PHYSICAL_TEMPORAL_FILTER:
			sign_number(signer, as_temporal_filter(node)->expires);
			sign_number(signer, as_temporal_filter(node)->input_is_consolidated);
			return as_temporal_filter(node)->bound == NULL;
		default:
			return false;
	}
}

static bool
sign_flow_node(Signer *signer, const FlowPlan *node)
{
	sign_column(signer, node->number);
	sign_number(signer, bms_is_subset(node->spelled, shape_columns(&node->shapes[0])));
	for (int side = LEFT; side <= RIGHT; side++)
	{
		sign_number(signer, node->places[side]);
		sign_shape(signer, &node->shapes[side]);
	}
	return node->inner == NULL;
}

static bool
only_divides(const Physical *node)
{
	return node->kind == PHYSICAL_GATHER || node->kind == PHYSICAL_SPLIT;
}

static bool
sign_tree(Signer *signer, Physical *node)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, node->inputs)
	{
		if (!sign_tree(signer, lfirst(cell)))
			return false;
	}
	if (only_divides(node))
		return true;
	signer->nodes = lappend(signer->nodes, node);
	sign_number(signer, node->kind);
	sign_expr(signer, flow_exprs(node));
	foreach(cell, node->columns)
		sign_column(signer, lfirst_int(cell));
	if (node->kind >= FIRST_FLOW_KIND && !sign_flow_node(signer, as_flow(node)))
		return false;
	return is_timeless(flow_exprs(node)) && sign_kind(signer, node);
}

static void
sign_columns(Signer *signer, const int *ids, int count)
{
	sign_number(signer, count);
	for (int i = 0; i < count; i++)
		sign_column(signer, ids[i]);
}

static List *
sign_stores(Signer *signer, const List *all)
{
	List *own = NIL;
	ListCell *cell;

	foreach(cell, all)
	{
		Store *store = lfirst(cell);

		if (!list_member_ptr(signer->nodes, store->plan))
			continue;
		sign_columns(signer, store->ids, store->ncolumns);
		own = lappend(own, store);
	}
	return own;
}

List *
executable_subplans(const Executable *executable)
{
	const Flow *flow = executable->flow;
	List *subplans = NIL;
	ListCell *cell;

	foreach(cell, executable->ops)
	{
		Op *op = lfirst(cell);
		Signer signer = {.columns = list_make1_int(flow->sign)};
		Subplan *subplan;

		if (only_divides(op->plan) || !sign_tree(&signer, unconstify(Physical *, op->plan)))
			continue;
		subplan = palloc0(sizeof(Subplan));
		subplan->op = op;
		subplan->size = list_length(signer.nodes);
		subplan->stores = sign_stores(&signer, list_concat_copy(flow->stores, flow->derived));

		/*
		 * Operators above the last store are cheap.  Including them would only keep apart queries
		 * that could all share that store.
		 */
		if (subplan->stores != NIL && !keeps_rows(op->plan))
			continue;
		sign_columns(&signer, op->ids, op->ncolumns);
		subplan->signature = signer.signature;
		subplan->hash = signer.hash;
		subplans = lappend(subplans, subplan);
	}
	return subplans;
}
