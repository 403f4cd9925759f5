/*
 * plan_fetch.c
 *	  Spares a join the rows of a table whose keys its left side does not have.
 *
 * If the left side has few of the table's keys and the table has an index on them,
 * the right side reads it through a fetch (flow/operators/op_fetch.c).  That can be
 * far below the join, wherever the rows of one key have no effect on another's.
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/rel.h"

#include "capture/family.h"
#include "continuous/joins/join_sides.h"
#include "continuous/joins/statistics.h"
#include "flow/table_scan.h"

/* A fetch stores the keys and reads at random, so it pays only for a small part of a large table.
 */
#define MOST_OF_TABLE (1.0 / 3)
#define LEAST_TABLE_ROWS 1000

#define MAX_FETCH_KEYS 4

/* Some of the join's keys, which are columns of one table */
typedef struct Fetch
{
	Physical *parent; /* the node above the table's source */
	Shape shapes[2];
} Fetch;

typedef struct FetchSearch
{
	const Stage *left;
	List *candidates;
} FetchSearch;

static bool
is_divided_by(const Shape *shape, const Var *column, const KeySpec *spec)
{
	for (int k = 0; k < list_length(shape->keys); k++)
	{
		const KeySpec *own = list_nth(shape->specs, k);

		if (list_nth_node(Var, shape->keys, k)->varattno == column->varattno &&
			(is_identity_operator(own->eqop) || key_specs_share_codes(own, spec)))
			return true;
	}
	return false;
}

/* The node above the column's source, if leaving out a value's rows there changes no other's */
static Physical *
find_parent(Physical *node, const Var *column, const KeySpec *spec)
{
	Physical *input = node->inputs ? linitial(node->inputs) : NULL;
	Physical *found;

	check_stack_depth();
	switch (node->kind)
	{
		case PHYSICAL_CONSOLIDATE:
		case PHYSICAL_SELECT:
			/* A table's policies may lie between, and the stores must not depend on those. */
			if (input->kind == PHYSICAL_SOURCE)
				return list_member_int(input->columns, column->varattno) ? node : NULL;
			return find_parent(input, column, spec);
		case PHYSICAL_PROJECT:
			return find_parent(input, column, spec);
		case PHYSICAL_DISTINCT:
		case PHYSICAL_GROUP:
		case PHYSICAL_TOP:
		case PHYSICAL_FRAME:
		case PHYSICAL_RUNNING:
			return is_divided_by(&as_flow(node)->shapes[0], column, spec) ?
					   find_parent(input, column, spec) :
					   NULL;
		case PHYSICAL_SYMMETRIC_JOIN:
		case PHYSICAL_THRESHOLD_JOIN:
			found = find_parent(input, column, spec);
			return found == NULL && as_symmetric_join(node)->join_type == JOIN_INNER ?
					   find_parent(lsecond(node->inputs), column, spec) :
					   found;
		default:
			return NULL;
	}
}

/* For the join's keys whose bits are set; NULL unless they are of one table */
static Fetch *
consider_keys(const JoinSides *joining, int bits)
{
	const Shape *shapes = joining->plan.flow.shapes;
	Fetch *fetch = palloc0(sizeof(Fetch));

	for (int k = 0; bits >> k != 0; k++)
	{
		Var *key = list_nth(shapes[RIGHT].keys, k);
		Physical *parent;

		if ((bits >> k & 1) == 0)
			continue;
		parent = find_parent(joining->sides[RIGHT]->plan, key, list_nth(shapes[RIGHT].specs, k));
		if (parent == NULL || (fetch->parent != NULL && parent != fetch->parent) ||
			bms_is_member(k, joining->plan.null_safe_keys) ||
			!equal_means_identical(list_nth(shapes[LEFT].keys, k)) ||
			((KeySpec *) list_nth(shapes[LEFT].specs, k))->collation !=
				exprCollation(list_nth(shapes[LEFT].keys, k)) ||
			list_member(fetch->shapes[LEFT].keys, list_nth(shapes[LEFT].keys, k)))
			return NULL;
		fetch->parent = parent;
		for (int side = LEFT; side <= RIGHT; side++)
		{
			Shape *shape = &fetch->shapes[side];

			shape->keys = lappend(shape->keys, list_nth(shapes[side].keys, k));
			shape->specs = lappend(shape->specs, list_nth(shapes[side].specs, k));
		}
	}
	return fetch;
}

static bool
has_index(const Fetch *fetch)
{
	const SourcePlan *source = as_source(linitial(fetch->parent->inputs));
	TableKeys keys = {.specs = fetch->shapes[RIGHT].specs,
					  .value_specs = fetch->shapes[LEFT].specs};
	bool all_have = true;
	ListCell *cell;

	foreach(cell, fetch->shapes[RIGHT].keys)
		keys.attributes =
			lappend_int(keys.attributes, lfirst_node(Var, cell)->varattno -
											 linitial_int(source->flow.physical.columns));
	foreach(cell, source->takes_children ? family_members(source->table, NULL) :
										   list_make1_oid(source->table))
	{
		Relation member = table_open(lfirst_oid(cell), AccessShareLock);

		all_have &= !RELKIND_HAS_STORAGE(member->rd_rel->relkind) ||
					index_serves_keys(member, source->table, &keys);
		table_close(member, NoLock);
	}
	return all_have;
}

/* A join does not add to the keys that a table's filter has left. */
static double
expected_keys(const Stage *left, List *keys)
{
	const Logical *table = column_at(linitial_node(Var, keys)->varattno)->table;
	bool is_capped = table != NULL && table->rows > 0 &&
					 bms_is_subset(expr_columns(keys), logical_defined(table));

	return expected_groups(keys, is_capped ? Min(left->rows, table->rows) : left->rows);
}

static int
choose_fetch(const void *arg)
{
	const FetchSearch *search = arg;
	double least = MOST_OF_TABLE;
	int chosen = 0;
	ListCell *cell;

	foreach(cell, search->left->rows > 0 ? search->candidates : NIL)
	{
		const Fetch *fetch = lfirst(cell);
		List *keys = fetch->shapes[RIGHT].keys;
		double rows = expected_rows(column_at(linitial_node(Var, keys)->varattno)->table, NIL);
		double part =
			expected_keys(search->left, fetch->shapes[LEFT].keys) / expected_groups(keys, rows);

		if (rows < LEAST_TABLE_ROWS || part >= least || !has_index(fetch))
			continue;
		least = part;
		chosen = foreach_current_index(cell) + 1;
	}
	return chosen;
}

static void
add_fetch(Stage *left, const Fetch *fetch)
{
	Physical *source = linitial(fetch->parent->inputs);
	Stage keys = {0};
	OuterRowsPlan *leaf =
		stage_add(&keys, sizeof(OuterRowsPlan), "Outer Rows", PHYSICAL_OUTER_ROWS);
	FlowPlan *node = stage_add(&keys, sizeof(FlowPlan), "Fetch", PHYSICAL_FETCH);
	FlowPlan *tee;
	ListCell *cell;

	stage_consolidate(left);
	tee = stage_add(left, sizeof(FlowPlan), "Tee", PHYSICAL_TEE);
	tee->reads = fetch->shapes[LEFT].keys;
	leaf->tee = &tee->physical;
	leaf->runs_once = plan_runs_once(leaf->tee);
	node->shapes[LEFT].specs = fetch->shapes[LEFT].specs;
	node->shapes[RIGHT] = fetch->shapes[RIGHT];
	foreach(cell, tee->reads)
	{
		Var *column = column_like(lfirst(cell), NULL);

		leaf->flow.physical.columns = lappend_int(leaf->flow.physical.columns, column->varattno);
		node->shapes[LEFT].keys = lappend(node->shapes[LEFT].keys, column);
	}
	node->physical.inputs = lappend(node->physical.inputs, source);
	fetch->parent->inputs = list_make1(node);
	as_source(source)->is_fetched = true;
	planner_state->result->fetches_rows = true;
}

/*
 * A table is fetched as it is, less the changes after the cut.  If it was truncated after the cut,
 * the only way on is to start afresh.
 */
void
plan_fetch(JoinSides *joining)
{
	FetchSearch search = {.left = joining->sides[LEFT]};
	int nkeys = Min(list_length(joining->plan.flow.shapes[RIGHT].keys), MAX_FETCH_KEYS);
	int chosen;

	if (!planner_state->result->can_start_afresh || joining->is_dependent ||
		planner_state->recursion != NULL)
		return;
	for (int bits = 1; bits < 1 << nkeys; bits++)
	{
		Fetch *fetch = consider_keys(joining, bits);

		if (fetch != NULL)
			search.candidates = lappend(search.candidates, fetch);
	}
	if (search.candidates == NIL)
		return;
	if ((chosen = decide_once(list_length(search.candidates) + 1, choose_fetch, &search)) > 0)
		add_fetch(joining->sides[LEFT], list_nth(search.candidates, chosen - 1));
}
