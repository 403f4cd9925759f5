/*
 * plan_symmetric_join.c
 *	  Plans a join of two stages: its keys, the bands of time in which partners
 *	  are sought, and when each side's rows may go.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "continuous/joins/join_sides.h"
#include "continuous/joins/joins.h"
#include "continuous/time/current_time.h"
#include "continuous/time/state_ttl.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/safety.h"

static void
begin_join(JoinSides *joining, Stage *left, Stage *right, const Bitmapset *needed)
{
	*joining = (JoinSides){.sides = {left, right},
						   .is_dependent = left->plan->kind == PHYSICAL_TEE,
						   .plan.flow.physical.kind = PHYSICAL_SYMMETRIC_JOIN};
	for (int side = LEFT; side <= RIGHT; side++)
		joining->columns[side] = stage_passed(joining->sides[side], needed);
}

/* Each expression that a qual reads is in one side's terms or the other's. */
static List *
prepare_quals(JoinSides *joining, List *quals, const Bitmapset *needed)
{
	Assert(expr_subqueries(quals) == NIL);
	quals =
		stage_expr(joining->sides[RIGHT], stage_expr(joining->sides[LEFT], quals, needed), needed);
	if (!is_timeless(quals))
		refuse_with_hint("a function that is not IMMUTABLE in the condition of a join",
						 HINT_MARK_IMMUTABLE);
	require_constant(quals, 0, false);
	return quals;
}

int
side_of(Bitmapset *const *columns, const Expr *expr)
{
	Bitmapset *used = expr_columns(expr);

	if (bms_is_empty(used))
		return -1;
	return bms_is_subset(used, columns[LEFT])  ? LEFT :
		   bms_is_subset(used, columns[RIGHT]) ? RIGHT :
												 -1;
}

/* Lets the side's rows settle by "time".  "ours" is that time's clock, or NULL. */
static void
settle_by(JoinSides *joining, int side, Expr *time, const Clock *ours, const Clock *theirs,
		  int64 offset)
{
	Shape *shape = &joining->plan.flow.shapes[side];
	Clock *kept;

	if (theirs == NULL || shape->clock != NULL)
		return;
	shape_set_clock(joining->sides[side], shape, time, theirs, theirs->lag + offset);
	if (ours == NULL)
		return;
	kept = clock_make(ours, strip_relabel(time), Max(ours->lag, shape->lag));
	kept->guards = list_concat_copy(ours->guards, theirs->guards);
	joining->clocks[side] = lappend(joining->clocks[side], kept);
}

/* A row of "side" can match only rows whose time "other" is at most its own "time" plus "offset".
 */
static void
bound_by(JoinSides *joining, int side, Expr *time, Expr *other, int64 offset)
{
	const Clock *theirs = clock_unless_null(joining->sides[!side], other);
	const Clock *ours = clock_unless_null(joining->sides[side], time);

	joining->time_bounds = with_time_bound(joining->time_bounds, other, time, offset);
	settle_by(joining, side, time, ours, theirs, offset);
}

/* Equal values stand for the same time, whatever their scale. */
static void
bound_by_key(JoinSides *joining, int side, Expr *key, Expr *other)
{
	const Clock *theirs = clock_on_any_scale(joining->sides[!side], other);
	const Clock *ours = clock_on_any_scale(joining->sides[side], key);

	if (theirs == NULL || clock_scale(theirs) == NULL)
		bound_by(joining, side, key, other, 0);
	else if (exprType((Node *) key) == exprType((Node *) other))
		settle_by(joining, side, key,
				  ours && same_scales(clock_scale(ours), clock_scale(theirs)) ? ours : NULL, theirs,
				  0);
}

bool
as_join_key(Expr *qual, Bitmapset *const *columns, Expr **keys, KeySpec *specs)
{
	Comparison comparison;
	int64 sizes[2];

	if (!as_comparison(qual, columns[LEFT], &comparison) || comparison.is_list ||
		side_of(columns, comparison.value) != RIGHT)
		return false;
	keys[LEFT] = window_start_of(comparison.stored, &sizes[LEFT]);
	keys[RIGHT] = window_start_of(comparison.value, &sizes[RIGHT]);
	if (keys[LEFT] && keys[RIGHT] && sizes[LEFT] == sizes[RIGHT] &&
		comparison.opno == default_clause(TSTZRANGEOID)->eqop)
		comparison.opno = default_clause(TIMESTAMPTZOID)->eqop;
	else
	{
		keys[LEFT] = comparison.stored;
		keys[RIGHT] = comparison.value;
	}
	for (int side = LEFT; side <= RIGHT; side++)
	{
		Oid opno = side == LEFT ? comparison.opno : get_commutator(comparison.opno);

		if (!OidIsValid(opno) ||
			!key_spec_make(&specs[side], opno, exprType((Node *) keys[side]),
						   exprType((Node *) keys[!side]), comparison.collation))
			return false;
	}
	return true;
}

static void
add_keys(JoinSides *joining, Expr *const *keys, const KeySpec *specs, bool is_null_safe)
{
	const Clock *clock = clock_on_any_scale(joining->sides[RIGHT], keys[RIGHT]);

	/* A null never settles, so it must not match.  Clocks have none. */
	bool settles = !is_null_safe ||
				   (clock != NULL && clock_on_any_scale(joining->sides[LEFT], keys[LEFT]) != NULL);

	if (is_null_safe)
		joining->plan.null_safe_keys = bms_add_member(
			joining->plan.null_safe_keys, list_length(joining->plan.flow.shapes[LEFT].keys));
	for (int side = LEFT; side <= RIGHT; side++)
	{
		Shape *shape = &joining->plan.flow.shapes[side];

		shape->keys = lappend(shape->keys, stage_column(joining->sides[side], keys[side]));
		shape->specs =
			lappend(shape->specs, memcpy(palloc(sizeof(KeySpec)), &specs[side], sizeof(KeySpec)));
		if (settles)
			bound_by_key(joining, side, keys[side], keys[!side]);
	}
	if (settles && clock != NULL && joining->key_clock == NULL &&
		joining->plan.flow.shapes[LEFT].clock != NULL)
		joining->key_clock =
			clock_make(clock, llast(joining->plan.flow.shapes[RIGHT].keys), clock->lag);
}

static bool
add_key(JoinSides *joining, Expr *qual)
{
	Expr *keys[2];
	KeySpec specs[2];

	if (!as_join_key(qual, joining->columns, keys, specs))
		return false;
	add_keys(joining, keys, specs, false);
	return true;
}

/* Conditions on the left row alone become a key.  It is null in a row that fails them, which is
 * then not stored. */
static void
add_left_quals(JoinSides *joining, List *quals)
{
	Expr *passes = (Expr *) makeBoolConst(true, false);
	Expr *keys[2] = {
		case_when(make_ands_explicit(quals), passes, (Expr *) makeBoolConst(false, true)), passes};
	KeySpec specs[2];

	for (int side = LEFT; side <= RIGHT; side++)
		(void) key_spec_for_group(&specs[side], (Node *) keys[side], default_clause(BOOLOID));
	add_keys(joining, keys, specs, false);
}

/* See make_identity_test(). */
static bool
as_identity_key(const JoinSides *joining, const OpExpr *test, Expr **keys, KeySpec *specs)
{
	if (!IsA(test, OpExpr) || !is_identity_operator(test->opno))
		return false;
	for (int side = LEFT; side <= RIGHT; side++)
	{
		const RowExpr *row = list_nth(test->args, side);

		if (!IsA(row, RowExpr) || list_length(row->args) != 1 ||
			side_of(joining->columns, keys[side] = linitial(row->args)) != side)
			return false;
		key_spec_for_identity(&specs[side], exprType((Node *) keys[side]));
	}
	return specs[LEFT].type == specs[RIGHT].type;
}

/* IS NOT DISTINCT FROM, or a test of identity */
static bool
add_null_safe_key(JoinSides *joining, Expr *qual)
{
	const DistinctExpr *test = is_notclause(qual) ? (DistinctExpr *) get_notclausearg(qual) : NULL;
	Expr *keys[2];
	KeySpec specs[2];

	if (test != NULL && IsA(test, DistinctExpr) ?
			!as_join_key(make_comparison(test->opno, linitial(test->args), lsecond(test->args),
										 test->inputcollid),
						 joining->columns, keys, specs) :
			!as_identity_key(joining, (OpExpr *) qual, keys, specs))
		return false;
	add_keys(joining, keys, specs, true);
	return true;
}

/* Gives the join what keys it can have, and leaves it the other quals */
static void
find_keys(JoinSides *joining, JoinType type, List *quals, const Bitmapset *needed)
{
	bool is_current = planner_state->options->format > QUERY_FORMAT_0_1;
	List *left_quals = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		Expr *qual = lfirst(cell);

		if (is_current && side_of(joining->columns, qual) == LEFT &&
			(type == JOIN_SEMI || expr_cannot_fail(qual)))
			left_quals = lappend(left_quals, qual);
		else if (!add_key(joining, qual) && !(is_current && add_null_safe_key(joining, qual)))
			joining->plan.quals = lappend(joining->plan.quals, qual);
	}
	if (left_quals != NIL && type == JOIN_SEMI)
		stage_filter(joining->sides[LEFT], left_quals, needed);
	else if (left_quals != NIL)
		add_left_quals(joining, left_quals);
}

/*
 * When a row of the side "changed" looks for partners, its "time" plus the offset bounds their
 * "sought" at that end.
 */
static void
add_band(JoinSides *joining, int changed, Side end, Expr *time, Expr *sought, int64 offset)
{
	Band *band = &joining->plan.bands[changed][end];

	if (joining->ordered_by[!changed] == NULL)
	{
		joining->ordered_by[!changed] = sought;
		shape_add_order(joining->sides[!changed], &joining->plan.flow.shapes[!changed], sought,
						default_clause(TIMESTAMPTZOID));
	}
	if (band->time == NULL && equal(joining->ordered_by[!changed], sought))
		*band = (Band){stage_column(joining->sides[changed], time), offset};
}

int
as_time_bound(Expr *qual, Bitmapset *const *columns, TimeOrder *order, int64 *offset)
{
	int64 earlier_offset[2] = {0};
	int64 later_offset[2] = {0};
	int side;

	if (!as_time_order(qual, order))
		return -1;
	order->earlier = strip_offset(order->earlier, &earlier_offset[0], &earlier_offset[1]);
	order->later = strip_offset(order->later, &later_offset[0], &later_offset[1]);
	*offset = later_offset[1] - earlier_offset[0] - order->is_strict;
	side = side_of(columns, order->later);
	return side >= 0 && side_of(columns, order->earlier) == !side ? side : -1;
}

static void
note_time_order(JoinSides *joining, Expr *qual)
{
	TimeOrder order;
	int64 offset;
	int side = as_time_bound(qual, joining->columns, &order, &offset);

	if (side < 0)
		return;
	bound_by(joining, side, order.later, order.earlier, offset);
	add_band(joining, side, AFTER, order.later, order.earlier, offset);
	add_band(joining, !side, BEFORE, order.earlier, order.later, -offset);
}

void
bound_left_by(JoinSides *joining, Expr *qual)
{
	TimeOrder order;
	int64 offset;

	if (as_time_bound(qual, joining->columns, &order, &offset) == LEFT)
		bound_by(joining, LEFT, order.later, order.earlier, offset);
}

/*
 * A row that is replaced by one that differs only in columns that the join does not read would meet
 * all its partners twice.  A group gives no such changes.
 */
static void
consolidate_input(Stage *stage)
{
	if (planner_state->options->format > QUERY_FORMAT_0_1 && stage->plan->kind != PHYSICAL_GROUP)
		stage_consolidate(stage);
}

/* A join that is bounded by time on both sides has its own rule. */
static bool
join_may_forget(const JoinSides *joining)
{
	const Shape *shapes = joining->plan.flow.shapes;

	return joining->sides[LEFT]->only_adds && joining->sides[RIGHT]->only_adds &&
		   may_forget_keys(&shapes[LEFT]) &&
		   (shapes[LEFT].clock == NULL || shapes[RIGHT].clock == NULL ||
			joining->plan.flow.physical.kind == PHYSICAL_ASOF_JOIN);
}

static void
finish_join(JoinSides *joining, JoinType type)
{
	bool is_asof = joining->plan.flow.physical.kind == PHYSICAL_ASOF_JOIN;
	static const char *const names[] = {[JOIN_INNER] = "Join",
										[JOIN_LEFT] = "Left Join",
										[JOIN_SEMI] = "Semi Join",
										[JOIN_ANTI] = "Anti Join"};
	Stage *left = joining->sides[LEFT];
	Stage *right = joining->sides[RIGHT];
	SymmetricJoinPlan *plan =
		memcpy(palloc(sizeof(SymmetricJoinPlan)), &joining->plan, sizeof(SymmetricJoinPlan));
	ListCell *cell;

	plan->flow.name = is_asof ? "As-of Join" : plan->flow.number != 0 ? "Mark Join" : names[type];
	if (plan->flow.physical.kind == PHYSICAL_THRESHOLD_JOIN)
		plan->flow.name = psprintf("Threshold %s", plan->flow.name);
	if (joining->is_dependent)
		plan->flow.name = psprintf("Dependent %s", plan->flow.name);
	plan->join_type = type;
	plan->flow.physical.inputs = list_make2(left->plan, right->plan);
	if (join_may_forget(joining))
		plan_forgetting(&plan->flow);
	left->plan = &plan->flow.physical;
	left->only_adds &= right->only_adds && !is_asof && (type == JOIN_INNER || type == JOIN_SEMI);
	left->clocks = add_join_clocks(
		list_concat(joining->clocks[LEFT], type == JOIN_INNER ? joining->clocks[RIGHT] : NIL),
		joining->sides, type, is_asof ? NIL : joining->time_bounds);
	if (type == JOIN_INNER || type == JOIN_LEFT)
		left->defined = bms_union(left->defined, right->defined);
	if (plan->flow.number != 0)
		left->defined = bms_union(left->defined, bms_make_singleton(plan->flow.number));

	/* Over an absent row, an expression need not be null as its column is. */
	foreach(cell, type == JOIN_INNER || type == JOIN_LEFT ? right->patterns : NIL)
	{
		if (type == JOIN_INNER ||
			(IsA(lfirst(cell), Var) && (planner_state->options->format == QUERY_FORMAT_0_1 ||
										expr_subqueries(lfirst(cell)) == NIL)))
			stage_substitute(left, lfirst(cell),
							 list_nth(right->replacements, foreach_current_index(cell)));
	}

	/*
	 * Within a step the join gives rows that it then takes back, and that match no state of its
	 * inputs.  Nothing above may see those.
	 */
	stage_consolidate(left);
}

void
join_stages(Stage *left, Stage *right, const JoinItem *item, const Bitmapset *needed)
{
	JoinType type = item->type;
	List *quals = item->quals;
	JoinSides joining;
	ListCell *cell;

	quals = join_follow_time(left, right, quals, needed);
	needed = bms_union(needed, expr_columns(quals));
	begin_join(&joining, left, right, needed);
	joining.plan.flow.number = item->mark ? item->mark->varattno : 0;
	find_keys(&joining, type, prepare_quals(&joining, quals, needed), needed);
	plan_fetch(&joining);
	if (planner_state->options->format == QUERY_FORMAT_0_1 ||
		(type != JOIN_SEMI && type != JOIN_ANTI) || join_may_forget(&joining) ||
		!reduce_semi_join(&joining))
		consolidate_input(right);
	consolidate_input(left);

	/* A group gives its removals among its additions, and the join would have them first. */
	if (left->plan->kind == PHYSICAL_GROUP && joining.plan.quals != NIL &&
		planner_state->options->format > QUERY_FORMAT_0_1 &&
		!expr_cannot_fail(make_ands_explicit(joining.plan.quals)))
		stage_consolidate(left);
	foreach(cell, joining.plan.quals)
		note_time_order(&joining, lfirst(cell));
	for (int i = 0; i < 4; i++)
		joining.plan.flow.reads =
			lappend(joining.plan.flow.reads, joining.plan.bands[i / 2][i % 2].time);
	finish_join(&joining, type);
}

void
plan_symmetric_join(Stage *left, Stage *right, JoinType type, List *quals, const Bitmapset *needed)
{
	join_stages(left, right, join_item_make(type, NULL, quals), needed);
}

/*
 * Once neither input can change at a time any more, a left row of that time is final, and a right
 * row makes those before it needless.
 */
static void
settle_asof(JoinSides *joining, Expr *left_time, Expr *right_time)
{
	const Clock *left = clock_for(joining->sides[LEFT], left_time);
	const Clock *right = clock_for(joining->sides[RIGHT], right_time);
	Shape *shapes = joining->plan.flow.shapes;

	/* Keys that are clocks would drop rows by another rule. */
	shapes[LEFT].clock = shapes[RIGHT].clock = NULL;
	joining->clocks[LEFT] = joining->clocks[RIGHT] = NIL;
	if (left == NULL || right == NULL)
		return;
	bound_by(joining, LEFT, left_time, right_time, 0);
	shape_set_clock(joining->sides[RIGHT], &shapes[RIGHT], right_time, left,
					Max(left->lag, right->lag));
}

/*
 * If the qual lets through the rows from some outer value on, in the sort's order, returns that
 * value.
 */
static Expr *
start_of_order(Expr *qual, Expr *key, const SortGroupClause *clause, bool *is_strict)
{
	bool descends;
	Oid family = ordering_op_family(clause->sortop, &descends);
	Comparison comparison;
	ListCell *cell;

	if (!as_comparison(qual, expr_columns(key), &comparison) || comparison.is_list ||
		!equal(strip_relabel(comparison.stored), strip_relabel(key)) ||
		comparison.collation != exprCollation((Node *) key) || !op_strict(comparison.opno))
		return NULL;
	foreach(cell, btree_meanings(comparison.opno))
	{
		const BtreeMeaning *meaning = lfirst(cell);

		if (meaning->family != family || meaning->lefttype != meaning->righttype ||
			meaning->strategy == BTEqualStrategyNumber ||
			descends != (meaning->strategy < BTEqualStrategyNumber))
			continue;
		*is_strict = meaning->strategy == BTLessStrategyNumber ||
					 meaning->strategy == BTGreaterStrategyNumber;
		return with_collation(comparison.value, comparison.collation);
	}
	return NULL;
}

/* Are the quals equal keys, and one such start? */
static bool
seeks_nearest(const Logical *sort, List *quals, Bitmapset *outer)
{
	Bitmapset *columns[2] = {outer, logical_defined(sort)};
	int nstarts = 0;
	ListCell *cell;

	foreach(cell, quals)
	{
		Expr *keys[2];
		KeySpec specs[2];
		bool is_strict;

		if (as_join_key(lfirst(cell), columns, keys, specs))
			continue;
		if (start_of_order(lfirst(cell), linitial(sort->keys), linitial(sort->clauses),
						   &is_strict) == NULL)
			return false;
		nstarts++;
	}
	return nstarts == 1 && expr_subqueries(quals) == NIL;
}

/* "sort" is the subquery's ORDER BY, and "quals" are those of its conditions that read the left. */
static bool
join_nearest(JoinSides *joining, const Logical *sort, List *quals, const Bitmapset *needed)
{
	Shape *shapes = joining->plan.flow.shapes;
	List *keys = stage_repeatable(joining->sides[RIGHT], sort->keys, needed);
	Expr *left_time = NULL;
	bool descends;
	ListCell *cell;

	(void) ordering_op_family(linitial_node(SortGroupClause, sort->clauses)->sortop, &descends);
	foreach(cell, prepare_quals(joining, quals, needed))
	{
		if (add_key(joining, lfirst(cell)))
			continue;
		if (left_time != NULL ||
			(left_time = start_of_order(lfirst(cell), linitial(keys), linitial(sort->clauses),
										&joining->plan.is_strict)) == NULL ||
			side_of(joining->columns, left_time) != LEFT)
			return false;
	}
	if (left_time == NULL)
		return false;
	shape_add_order(joining->sides[LEFT], &shapes[LEFT], left_time, linitial(sort->clauses));
	foreach(cell, keys)
		shape_add_order(joining->sides[RIGHT], &shapes[RIGHT], lfirst(cell),
						list_nth(sort->clauses, foreach_current_index(cell)));
	settle_asof(joining, left_time,
				descends ? linitial(keys) : (Expr *) makeNullConst(TIMESTAMPTZOID, -1, InvalidOid));
	return true;
}

bool
plan_asof(Stage *left, Logical *source, JoinType type, const Bitmapset *needed)
{
	Logical *project = source->kind == LOGICAL_PROJECT ? logical_copy(source) : NULL;
	const Logical *limit = sole_source(project ? linitial(project->inputs) : source);
	const Logical *sort = limit->kind == LOGICAL_LIMIT ? linitial(limit->inputs) : NULL;
	Logical *rows;
	List *correlated = NIL;
	JoinSides joining;
	ListCell *cell;

	if (sort == NULL || sort->kind != LOGICAL_SORT || linitial(limit->exprs) != NULL ||
		!has_one_row_at_most(limit) || (type != JOIN_INNER && type != JOIN_LEFT))
		return false;
	rows = logical_filter(linitial(sort->inputs), NIL);
	foreach(cell, rows->quals)
	{
		if (bms_is_subset(expr_columns(lfirst(cell)), logical_defined(rows)))
			continue;
		correlated = lappend(correlated, lfirst(cell));
		rows->quals = foreach_delete_current(rows->quals, cell);
	}
	if (project != NULL)
	{
		project->inputs = list_make1(rows);
		rows = project;
	}
	if (!bms_is_empty(logical_free(rows)) ||
		!bms_is_subset(expr_columns(sort->keys), logical_defined(rows)) ||
		(planner_state->options->format > QUERY_FORMAT_0_1 &&
		 (reads_clock(correlated, true) || !seeks_nearest(sort, correlated, left->defined))))
		return false;

	needed = bms_union(needed, expr_columns(list_make2(correlated, sort->keys)));
	begin_join(&joining, left, plan_rel(rows, needed), needed);
	if (!join_nearest(&joining, sort, correlated, needed))
		return false;
	joining.plan.flow.physical.kind = PHYSICAL_ASOF_JOIN;
	finish_join(&joining, type);
	return true;
}
