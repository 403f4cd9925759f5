/*
 * lower_join.c
 *	  Lowers a join to a pipeline that starts at the Now window and probes one
 *	  item after another.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "plan/algebra/rewrite.h"
#include "plan/lowering/join_order.h"
#include "plan/lowering/lower.h"

/* Each split copies a join's synopses. */
#define MAX_OR_SPLITS 6

typedef struct Pipeline
{
	Lowerer *lowerer;
	Physical *plan;
	bool single_row;		  /* no step so far can give more than one */
	const Bitmapset *varying; /* the join's own columns */
	const Bitmapset *needed;  /* after the current step */
} Pipeline;

/* The expression's code, if it comes straight from a synopsis and so can be coded at time 0 */
static const Probe *
coding_probe(Expr *expr)
{
	int id = expr_as_column(expr);

	return id != 0 && column_at(id)->binding != NULL ? column_at(id)->binding->probe : NULL;
}

static Expr *
lower_code(Lowerer *lowerer, const AccessKey *key)
{
	StoredExpr code = stored_code(lowerer, key->comparison.value, &key->spec);

	return probe_read(lowerer, coding_probe(key->comparison.value), &code);
}

static List *
code_order(Lowerer *lowerer, const AccessKey *key)
{
	AccessOrder *order = palloc0(sizeof(AccessOrder));

	order->stored = stored_code(lowerer, key->comparison.stored, &key->spec);
	return list_make1(order);
}

static bool
has_plain_keys_only(const JoinStep *step)
{
	return step->access->order == NIL && step->access->residual == NIL &&
		   step->access->list_key == NULL && !source_is_ordered(step->source);
}

/*
 * A step that only tests for a row, with one key that varies and the others
 * fixed for the request, is a test for membership in one run.
 */
static AccessKey *
member_key(const Pipeline *pipeline, const JoinStep *step)
{
	AccessKey *member = NULL;
	ListCell *cell;

	if (step->type == JOIN_LEFT || list_length(step->access->keys) < 2 ||
		!has_plain_keys_only(step) || bms_overlap(pipeline->needed, logical_defined(step->source)))
		return NULL;
	foreach(cell, step->access->keys)
	{
		AccessKey *key = lfirst(cell);

		if (!bms_overlap(expr_columns(key->comparison.value), pipeline->varying))
			continue;
		if (member != NULL || coding_probe(key->comparison.value) == NULL)
			return NULL;
		member = key;
	}
	return member;
}

static Expr *
add_unnest(Pipeline *pipeline, const AccessKey *key)
{
	Node *list = (Node *) key->comparison.value;
	Node *like =
		(Node *) makeNullConst(get_base_element_type(exprType(list)), -1, key->spec.collation);
	Var *element = program_add_column(pipeline->lowerer->program, COLUMN_VECTOR, like);
	UnnestPlan *unnest = physical_make(PHYSICAL_UNNEST, pipeline->plan);
	KeySpec spec = key->spec;

	/* Integers of another width need their own equality. */
	(void) get_compatible_hash_operators(key->comparison.opno, NULL, &spec.eqop);
	program_column(pipeline->lowerer->program, element->varattno)->name = "element";
	pipeline->plan = &unnest->physical;
	unnest->array = lower_expr(pipeline->lowerer, list);
	unnest->physical.columns = list_make1_int(element->varattno);
	unnest->keys = list_make1(element);
	unnest->clauses = list_make1(key_group_clause(&spec));
	return (Expr *) element;
}

static void
lower_keys(Pipeline *pipeline, JoinPlan *join, List *keys, const AccessKey *list_key)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		const AccessKey *key = lfirst(cell);
		Expr *value;

		join->coded =
			list_length(keys) == 1 && key != list_key && coding_probe(key->comparison.value);
		if (key == list_key)
			value = add_unnest(pipeline, key);
		else if (join->coded)
			value = lower_code(pipeline->lowerer, key);
		else
			value = lower_expr(pipeline->lowerer, key->comparison.value);
		join->keys = lappend(join->keys, value);
	}
}

static List *
lower_bounds(Lowerer *lowerer, const Probe *probe, List *bounds)
{
	List *lowered = NIL;
	ListCell *cell;

	foreach(cell, bounds)
	{
		const AccessBound *wanted = lfirst(cell);
		Bound *bound = palloc(sizeof(Bound));

		*bound = (Bound){wanted->kind, probe_stored_column(probe, &wanted->stored),
						 wanted->comparison.opno, wanted->comparison.collation,
						 lower_expr(lowerer, wanted->comparison.value)};
		lowered = lappend(lowered, bound);
	}
	return lowered;
}

/* Returns true if the rows come without duplicates in the step's "distinct" keys. */
static bool
add_probe(Pipeline *pipeline, const JoinStep *step)
{
	Lowerer *lowerer = pipeline->lowerer;
	const Access *access = step->access;
	JoinPlan *join = physical_make(PHYSICAL_JOIN, NULL);
	AccessKey *member = member_key(pipeline, step);
	List *keys = list_delete_ptr(list_copy(access->keys), member);
	List *order = access->order;
	Probe *probe;

	join->distinct = list_length(step->distinct) == 1 && has_plain_keys_only(step);
	if (member != NULL)
		order = code_order(lowerer, member);
	else if (join->distinct)
		order = code_order(lowerer, linitial(step->distinct));
	probe = probe_make(lowerer, step->source, access->filters, keys, order);

	lower_keys(pipeline, join, keys, access->list_key);
	join->physical.inputs = list_make1(pipeline->plan);
	join->physical.columns = list_make1_int(probe->position);
	join->join_type = step->type;
	join->synopsis = probe->draft->number;
	join->ordered = access->meets_hint || source_is_ordered(step->source);
	join->earlier = step->source->as_it_was;
	join->member = member ? lower_code(lowerer, member) : NULL;
	join->bounds = lower_bounds(lowerer, probe, access->bounds);

	pipeline->plan = &join->physical;
	if (step->type == JOIN_INNER)
		pipeline->plan = lower_select(lowerer, pipeline->plan, access->residual);
	else
		join->quals = lower_exprs(lowerer, access->residual);
	return join->distinct;
}

/* Lowers the step's source by itself, with as many of its quals inside as will go. */
static Lowered
lower_source_in_place(const Pipeline *pipeline, const JoinStep *step, const OrderHint *hint)
{
	List *rest = NIL;
	Logical *rel = step->access ? logical_filter(step->source, step->quals) :
								  push_quals(step->source, step->quals, &rest);
	Lowered lowered;

	if (hint != NULL && !bms_is_subset(expr_columns(hint->keys), logical_defined(rel)))
		hint = NULL;
	lowered =
		lower_rel(pipeline->lowerer, rel, bms_union(pipeline->needed, expr_columns(rest)), hint);
	if (pipeline->lowerer->correlated && step->access == NULL &&
		bms_next_member(logical_free(rel), statement->nparameters) < 0)
		lowered.plan = physical_make(PHYSICAL_KEEP, lowered.plan);
	lowered.plan = lower_select(pipeline->lowerer, lowered.plan, rest);
	return lowered;
}

/*
 * Computes the source's columns below the apply.  Above it the arguments are no longer set, and the
 * columns must be null where the source has no row.
 */
static Physical *
materialize(const Pipeline *pipeline, Physical *input, const Logical *source)
{
	Bitmapset *ids = bms_intersect(pipeline->needed, logical_defined(source));
	ProjectPlan *project = physical_make(PHYSICAL_PROJECT, input);
	List *computed = NIL;
	ListCell *cell;

	for (int id = -1; (id = bms_next_member(ids, id)) >= 0;)
	{
		if (column_at(id)->binding->probe != NULL)
			continue;
		computed = lappend_int(computed, id);
		project->exprs = lappend(project->exprs, lower_expr(pipeline->lowerer, column_at(id)->var));
	}
	foreach(cell, computed)
		bind_output(pipeline->lowerer, &project->physical, lfirst_int(cell));
	return computed ? &project->physical : input;
}

static bool
add_apply(Pipeline *pipeline, const JoinStep *step, const OrderHint *hint)
{
	ApplyPlan *apply = physical_make(PHYSICAL_APPLY, pipeline->plan);
	Correlation correlation;
	Lowered inner;

	begin_correlation(pipeline->lowerer, &correlation,
					  logical_free(logical_filter(step->source, step->quals)));
	inner = lower_source_in_place(pipeline, step, hint);
	apply->physical.inputs =
		lappend(apply->physical.inputs, materialize(pipeline, inner.plan, step->source));
	end_correlation(pipeline->lowerer, &correlation);

	apply->join_type = step->type;
	apply->argument_columns = correlation.argument_columns;
	apply->arguments = correlation.arguments;
	pipeline->plan = &apply->physical;
	return inner.meets_hint;
}

static void
add_distinct(Pipeline *pipeline, List *keys)
{
	AggregatePlan *distinct = physical_make(PHYSICAL_AGGREGATE, pipeline->plan);
	ListCell *cell;

	pipeline->plan = &distinct->physical;
	foreach(cell, keys)
	{
		const AccessKey *key = lfirst(cell);
		Expr *value = with_collation(key->comparison.stored, key->spec.collation);

		distinct->keys = lappend(distinct->keys, lower_expr(pipeline->lowerer, value));
		distinct->clauses = lappend(distinct->clauses, key_group_clause(&key->spec));
	}
}

/* Returns whether the step's rows come in the hinted order. */
static bool
add_step(Pipeline *pipeline, const JoinStep *step, const OrderHint *hint)
{
	bool leads = pipeline->single_row && step->type == JOIN_INNER;
	bool meets_hint = false;
	bool is_distinct = false;

	if (!leads || step->distinct != NIL)
		hint = NULL;
	if (step->access != NULL && (leads || step->access->list_key == NULL))
	{
		is_distinct = add_probe(pipeline, step);
		meets_hint = step->access->meets_hint;
	}
	else if (leads && pipeline->plan->kind == PHYSICAL_NOW)
	{
		Lowered lowered = lower_source_in_place(pipeline, step, hint);

		pipeline->plan = lowered.plan;
		meets_hint = lowered.meets_hint;
	}
	else
		meets_hint = add_apply(pipeline, step, hint);

	if (step->distinct != NIL && !is_distinct)
		add_distinct(pipeline, step->distinct);
	pipeline->plan = lower_select(pipeline->lowerer, pipeline->plan, step->after);
	pipeline->single_row &= step->type == JOIN_SEMI || step->type == JOIN_ANTI;
	return meets_hint;
}

/* What the steps after the given one use, and that step's own checks once it is done */
static Bitmapset *
needed_after(List *steps, int current, const Bitmapset *needed)
{
	Bitmapset *columns = bms_copy(needed);

	for (int i = current; i < list_length(steps); i++)
	{
		const JoinStep *step = list_nth(steps, i);

		columns = bms_join(columns, expr_columns(step->after));
		if (i > current)
			columns =
				bms_join(bms_join(columns, expr_columns(step->quals)), logical_free(step->source));
	}
	return columns;
}

static Lowered
lower_or_branches(Lowerer *lowerer, const Logical *join, List *branches, const Bitmapset *needed,
				  const OrderHint *hint)
{
	Bitmapset *ids = bms_intersect(needed, logical_defined(join));
	List *columns = NIL;
	List *values = NIL;
	List *outputs = NIL;

	for (int id = -1; (id = bms_next_member(ids, id)) >= 0;)
	{
		columns = lappend_int(columns, id);
		values = lappend(values, column_at(id)->var);
	}
	for (int i = 0; i < list_length(branches); i++)
		outputs = lappend(outputs, values);
	lowerer->or_splits++;
	return lower_branches(lowerer, branches, outputs, columns, hint);
}

Lowered
lower_join(Lowerer *lowerer, Logical *join, const Bitmapset *needed, const OrderHint *hint)
{
	Pipeline pipeline = {lowerer, physical_make(PHYSICAL_NOW, NULL), true, logical_defined(join),
						 NULL};
	bool meets_hint = false;
	bool exclusive = false;
	List *branches = NIL;
	JoinOrder *order;
	ListCell *cell;

	if (!lowerer->scan_first && lowerer->or_splits < MAX_OR_SPLITS)
		branches = split_join_on_or(&lowerer->mode, join, hint, &exclusive);
	if (branches != NIL)
		return lower_or_branches(lowerer, join, branches, needed, exclusive ? hint : NULL);

	order =
		order_join(&lowerer->mode, join, lowerer->scan_first ? NULL : hint, lowerer->scan_first);
	if (!lowerer->scan_first)
		pipeline.plan = lower_select(lowerer, pipeline.plan, order->one_time_quals);
	foreach(cell, order->steps)
	{
		pipeline.needed = needed_after(order->steps, foreach_current_index(cell), needed);
		meets_hint |= add_step(&pipeline, lfirst(cell), hint);
	}
	if (lowerer->scan_first)
		pipeline.plan = lower_select(lowerer, pipeline.plan, order->one_time_quals);
	return (Lowered){pipeline.plan, meets_hint};
}
