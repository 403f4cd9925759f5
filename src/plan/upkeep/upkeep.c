/*
 * upkeep.c
 *	  Plans the incremental messages that keep synopses current.
 *
 * A synopsis of one table's rows takes the signed rows as they are.  Any other
 * is divided into parts: by its key, its groups, or the rows of one table.
 * Finders follow the changed rows to the parts that they reach, and the refill
 * computes one part, all from synopses of the first kind.  If the refill has a
 * saved aggregate, delta queries feed it signed rows, so that a large part is
 * not read again.
 *
 * A synopsis that cannot be divided is computed whole, in one of two ways.  One
 * saved aggregate may keep all its groups, and scan the tables if it must count
 * again.  Or it is computed from synopses of its inputs, as a LIMIT is, if that
 * is little work.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/float.h"

#include "compat/compat.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/estimate.h"
#include "plan/algebra/rewrite.h"
#include "plan/lowering/join_order.h"
#include "plan/upkeep/change_paths.h"
#include "plan/upkeep/delta_queries.h"
#include "plan/upkeep/upkeep.h"

/* A key with more rows than this is better patched than written anew. */
#define MAX_REFILLED_ROWS 256.0

/*
 * So few groups are all kept by one saved aggregate.  Then no copy of a table is needed to find
 * each group's rows.
 */
#define FEW_GROUPS 32.0

/* Rows that computing a result whole may visit */
#define MAX_RECOMPUTED_ROWS 20000.0

typedef struct Strategy
{
	Upkeep upkeep;
	Division division;
	List *paths;
	SavedAggregate *saved;
	Logical *refill;
} Strategy;

static bool choose_strategy(const PlanMode *mode, const Draft *draft, Strategy *strategy);

static List *
draft_exprs(const Draft *draft)
{
	return list_concat_copy(draft->filters, draft_outputs(draft));
}

static bool
takes_signed_rows(const Draft *draft)
{
	return draft->source->kind == LOGICAL_TABLE && expr_subqueries(draft_exprs(draft)) == NIL;
}

static SavedAggregate *
draft_saved_aggregate(const Draft *draft, const Division *division)
{
	return expr_subqueries(draft_exprs(draft)) ? NULL :
												 find_saved_aggregate(draft->source, division);
}

/* A saved aggregate must get every row, even in a part that the filters above it would drop. */
static bool
try_division(const PlanMode *mode, const Draft *draft, Division division, Upkeep upkeep,
			 Strategy *strategy)
{
	SavedAggregate *saved = draft_saved_aggregate(draft, &division);
	bool found;

	*strategy = (Strategy){upkeep, division, NIL, saved, NULL};
	if (saved != NULL)
	{
		strategy->refill = logical_filter(saved->refill, draft->filters);
		found = find_change_paths(linitial(saved->aggregate->inputs), NIL, saved->key_quals,
								  &strategy->paths);
	}
	else
	{
		strategy->refill =
			logical_filter(draft->source, list_concat_copy(division.quals, draft->filters));
		found = find_change_paths(logical_filter(draft->source, draft->filters),
								  draft_outputs(draft), division.quals, &strategy->paths);
	}
	return found && change_paths_are_narrow(mode, strategy->paths);
}

static bool
try_refill(const PlanMode *mode, const Draft *draft, Strategy *strategy)
{
	Division division = {0};
	ListCell *key;
	ListCell *spec;

	forboth(key, draft->keys, spec, draft->key_specs)
		division_add(&division, lfirst(key), lfirst(spec));
	return draft->keys != NIL && try_division(mode, draft, division, UPKEEP_REFILL, strategy);
}

static bool
try_regroup(const PlanMode *mode, const Draft *draft, Strategy *strategy)
{
	ListCell *cell;

	foreach(cell, natural_divisions(mode, draft->source))
	{
		if (try_division(mode, draft, *(Division *) lfirst(cell), UPKEEP_REGROUP, strategy))
			return true;
	}
	return false;
}

static bool
try_one_saved_aggregate(const Draft *draft, double max_groups, Strategy *strategy)
{
	Division whole = division_whole();
	SavedAggregate *saved = draft_saved_aggregate(draft, &whole);

	if (saved == NULL || estimate_rows(saved->aggregate) > max_groups)
		return false;
	*strategy = (Strategy){UPKEEP_RECOMPUTE, whole, NIL, saved,
						   logical_filter(saved->refill, draft->filters)};
	return true;
}

static bool
can_be_kept(const PlanMode *mode, Logical *rel)
{
	Draft draft = {.source = rel};
	Strategy strategy;

	return rel->kind == LOGICAL_TABLE ||
		   (is_precomputable(mode, rel) && choose_strategy(mode, &draft, &strategy));
}

static double
constant_rows(Node *expr, double if_absent)
{
	Const *constant = (Const *) (expr ? eval_const_expressions(NULL, expr) : NULL);

	if (constant != NULL && !IsA(constant, Const))
		return get_float8_infinity();
	return constant && !constant->constisnull ? (double) DatumGetInt64(constant->constvalue) :
												if_absent;
}

/* Rows visited to compute the node from synopses that are kept current */
static double
rows_to_recompute(const PlanMode *mode, Logical *rel)
{
	double rows = 0;
	ListCell *cell;

	check_stack_depth();
	if (rel->kind == LOGICAL_LIMIT && expr_subqueries(rel->exprs) == NIL)
	{
		Logical *input = linitial(rel->inputs);

		input = input->kind == LOGICAL_SORT ? linitial(input->inputs) : input;
		if (can_be_kept(mode, input))
			return fmin(constant_rows(linitial(rel->exprs), 0) +
							constant_rows(lsecond(rel->exprs), get_float8_infinity()),
						estimate_rows(input));
	}
	foreach(cell, logical_children(rel))
	{
		Logical *child = lfirst(cell);

		if (rel->kind != LOGICAL_JOIN &&
			(child->kind == LOGICAL_JOIN || child->kind == LOGICAL_SORT))
			rows += rows_to_recompute(mode, child);
		else if (!is_precomputable(mode, child) || can_be_kept(mode, child))
			rows += estimate_rows(child);
		else
			return get_float8_infinity();
	}
	return rel->kind == LOGICAL_JOIN ? order_join(mode, rel, NULL, false)->cost : rows;
}

/*
 * A copy of the node that is computed from its inputs, and not stored whole again.  A join under a
 * sort and a limit is stored, so that it can be read in order.
 */
static Logical *
from_its_inputs(const Logical *rel)
{
	Logical *copy = logical_copy(rel);
	Logical *sort = rel->kind == LOGICAL_LIMIT ? logical_copy(linitial(rel->inputs)) : NULL;
	Logical *join = sort && sort->kind == LOGICAL_SORT ? linitial(sort->inputs) : NULL;

	copy->precomputable = false;
	copy->precomputable_known = true;
	if (join != NULL && list_length(join->items) > 1)
	{
		Logical *stored = logical_make(LOGICAL_JOIN, NULL);

		stored->items = list_make1(join_item_make(JOIN_INNER, join, NIL));
		sort->inputs = list_make1(stored);
		copy->inputs = list_make1(sort);
	}
	return copy;
}

static bool
try_recompute(const PlanMode *mode, const Draft *draft, Strategy *strategy)
{
	if (draft->source->kind == LOGICAL_TABLE ||
		rows_to_recompute(mode, draft->source) > MAX_RECOMPUTED_ROWS)
		return false;
	*strategy = (Strategy){UPKEEP_RECOMPUTE, division_whole(), NIL, NULL,
						   logical_filter(from_its_inputs(draft->source), draft->filters)};
	return true;
}

/* Without repeatable rows, a patch costs a search through the runs of all keys. */
static bool
prefers_patches(const Draft *draft)
{
	double rows = estimate_rows(draft->source);
	double keys = estimate_distinct((Expr *) draft->keys, rows);

	return rows / keys > MAX_REFILLED_ROWS &&
		   (keys <= FEW_GROUPS || is_repeatable(draft->source, draft_exprs(draft)));
}

static bool
choose_strategy(const PlanMode *mode, const Draft *draft, Strategy *strategy)
{
	CHECK_FOR_INTERRUPTS();
	if (try_one_saved_aggregate(draft, FEW_GROUPS, strategy) && strategy->saved->seldom_recounts)
		return true;
	if (prefers_patches(draft) ?
			try_regroup(mode, draft, strategy) || try_refill(mode, draft, strategy) :
			try_refill(mode, draft, strategy) || try_regroup(mode, draft, strategy))
		return true;
	return try_one_saved_aggregate(draft, FEW_ROWS, strategy) ||
		   try_recompute(mode, draft, strategy);
}

/* Rows that are patched into a run take their places by its order, so it must be spelt out. */
static void
keep_source_order(Draft *draft)
{
	const Logical *rel = draft->source;

	while (source_is_ordered(rel) && rel->kind != LOGICAL_SORT)
		rel = linitial(rel->inputs);
	if (rel->kind == LOGICAL_SORT)
		draft_set_order(draft, order_of_keys(rel->keys, rel->clauses));
}

/* If computing the old rows again might give other bytes, each row stores its part's keys. */
static void
prepare_regroup(Draft *draft, const Division *division)
{
	ListCell *cell;

	keep_source_order(draft);
	if (is_repeatable(draft->source, draft_exprs(draft)))
		return;
	foreach(cell, division->keys)
		draft->plan.markers = lappend_int(
			draft->plan.markers,
			probe_stored_column(&(Probe){.draft = draft}, &(StoredExpr){.expr = lfirst(cell)}));
}

static List *
bind_scalars(Lowerer *lowerer, List *columns)
{
	List *scalars = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		Var *scalar = program_add_column(lowerer->program, COLUMN_SCALAR, lfirst(cell));

		bind_column(lfirst_node(Var, cell)->varattno, (Binding){.lowered = (Expr *) scalar});
		scalars = lappend_int(scalars, scalar->varattno);
	}
	return scalars;
}

static void
lower_strategy(Lowerer *lowerer, Draft *draft, const Strategy *strategy)
{
	SynopsisPlan *plan = &draft->plan;
	List *scalars = bind_scalars(lowerer, strategy->division.wanted);
	bool scans = strategy->upkeep == UPKEEP_RECOMPUTE && strategy->saved != NULL;
	ListCell *cell;

	plan->upkeep = strategy->upkeep;
	plan->part_keys = strategy->division.specs;
	if (plan->upkeep == UPKEEP_REGROUP)
		prepare_regroup(draft, &strategy->division);

	lowerer->mode.tables_only = plan->upkeep != UPKEEP_RECOMPUTE || strategy->saved != NULL;
	plan->refill = lower_subprogram(lowerer, strategy->refill, draft_outputs(draft), scans);
	plan->refill->scalars = scalars;
	if (strategy->saved != NULL)
		plan_delta_queries(lowerer, plan, strategy->saved);
	foreach(cell, strategy->paths)
	{
		const ChangePath *path = lfirst(cell);

		plan->finders =
			lappend(plan->finders, lower_subprogram(lowerer, path->join, path->keys, true));
	}
	lowerer->mode.tables_only = false;
}

void
plan_upkeep(Lowerer *lowerer)
{
	/* The list grows meanwhile. */
	for (int i = 0; i < list_length(lowerer->drafts); i++)
	{
		Draft *draft = list_nth(lowerer->drafts, i);
		Strategy strategy;

		draft->closed = !takes_signed_rows(draft);
		if (!draft->closed)
			draft->plan.upkeep = UPKEEP_SIGNED;
		else if (choose_strategy(&lowerer->mode, draft, &strategy))
			lower_strategy(lowerer, draft, &strategy);
	}
}
