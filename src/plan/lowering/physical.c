/*
 * physical.c
 *	  Makes, copies and walks the nodes of physical plans, from a table of their fields.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "plan/lowering/layout.h"
#include "plan/lowering/physical.h"

#define HEAD_FIELDS                                                                                \
	FIELD(FIELD_INT32, Physical, kind), FIELD(FIELD_STRUCTS, Physical, inputs),                    \
		FIELD(FIELD_NODE, Physical, columns)
#define LAYOUT(type, ...) ((const Field[]){HEAD_FIELDS, __VA_ARGS__, END_OF(type)})

static const Field bare_layout[] = {HEAD_FIELDS, END_OF(Physical)};

static const Field bound_layout[] = {
	FIELD(FIELD_INT32, Bound, kind), FIELD(FIELD_INT32, Bound, column),
	FIELD(FIELD_INT32, Bound, opno), FIELD(FIELD_INT32, Bound, collation),
	FIELD(FIELD_EXPR, Bound, value), END_OF(Bound)};

static const Field aggregate_layout[] = {
	HEAD_FIELDS, FIELD(FIELD_EXPR, AggregatePlan, keys), FIELD(FIELD_NODE, AggregatePlan, clauses),
	FIELD(FIELD_EXPR, AggregatePlan, calls), END_OF(AggregatePlan)};

const Field *const physical_layouts[FIRST_OWN_KIND] = {
	[PHYSICAL_NOW] = bare_layout,
	[PHYSICAL_SCAN] = LAYOUT(ScanPlan, FIELD(FIELD_NODE, ScanPlan, leaves)),
	[PHYSICAL_UNNEST] =
		LAYOUT(UnnestPlan, FIELD(FIELD_EXPR, UnnestPlan, array),
			   FIELD(FIELD_NODE, UnnestPlan, keys), FIELD(FIELD_NODE, UnnestPlan, clauses)),
	[PHYSICAL_SELECT] = LAYOUT(SelectPlan, FIELD(FIELD_EXPR, SelectPlan, quals)),
	[PHYSICAL_PROJECT] = LAYOUT(ProjectPlan, FIELD(FIELD_EXPR, ProjectPlan, exprs)),
	[PHYSICAL_JOIN] = LAYOUT(
		JoinPlan, FIELD(FIELD_INT32, JoinPlan, join_type), FIELD(FIELD_INT32, JoinPlan, synopsis),
		FIELD(FIELD_EXPR, JoinPlan, keys), FIELD(FIELD_EXPR, JoinPlan, member),
		{FIELD_STRUCTS, offsetof(JoinPlan, bounds), bound_layout},
		FIELD(FIELD_EXPR, JoinPlan, quals), FIELD(FIELD_BOOL, JoinPlan, coded),
		FIELD(FIELD_BOOL, JoinPlan, distinct), FIELD(FIELD_BOOL, JoinPlan, ordered),
		FIELD(FIELD_BOOL, JoinPlan, earlier)),
	[PHYSICAL_APPLY] = LAYOUT(ApplyPlan, FIELD(FIELD_INT32, ApplyPlan, join_type),
							  FIELD(FIELD_EXPR, ApplyPlan, arguments),
							  FIELD(FIELD_NODE, ApplyPlan, argument_columns)),
	[PHYSICAL_KEEP] = bare_layout,
	[PHYSICAL_AGGREGATE] = aggregate_layout,
	[PHYSICAL_SAVED_AGGREGATE] = aggregate_layout,
	[PHYSICAL_PARTIAL_AGGREGATE] = aggregate_layout,
	[PHYSICAL_SORT] =
		LAYOUT(SortPlan, FIELD(FIELD_EXPR, SortPlan, keys), FIELD(FIELD_NODE, SortPlan, clauses)),
	[PHYSICAL_LIMIT] =
		LAYOUT(LimitPlan, FIELD(FIELD_EXPR, LimitPlan, offset), FIELD(FIELD_EXPR, LimitPlan, count),
			   FIELD(FIELD_EXPR, LimitPlan, keys), FIELD(FIELD_NODE, LimitPlan, clauses)),
	[PHYSICAL_UNION] = LAYOUT(UnionPlan, FIELD(FIELD_EXPR, UnionPlan, input_exprs)),
	[PHYSICAL_SPLIT] = LAYOUT(SplitPlan, FIELD(FIELD_EXPR, SplitPlan, keys),
							  FIELD(FIELD_NODE, SplitPlan, clauses)),
	[PHYSICAL_MERGE] = LAYOUT(
		MergePlan, FIELD(FIELD_INT32, MergePlan, id), FIELD(FIELD_EXPR, MergePlan, hoisted),
		FIELD(FIELD_NODE, MergePlan, hoisted_columns), FIELD(FIELD_NODE, MergePlan, shipped)),
	[PHYSICAL_STOCK] =
		LAYOUT(StockPlan, FIELD(FIELD_NODE, StockPlan, query),
			   FIELD(FIELD_EXPR, StockPlan, input_exprs), FIELD(FIELD_EXPR, StockPlan, arguments),
			   FIELD(FIELD_BOOL, StockPlan, presorted), FIELD(FIELD_BOOL, StockPlan, needs_input)),

	/* It is never serialised, and its KeySpecs are left out. */
	[PHYSICAL_HASH_JOIN] = LAYOUT(HashJoinPlan, FIELD(FIELD_EXPR, HashJoinPlan, probe_keys),
								  FIELD(FIELD_EXPR, HashJoinPlan, build_keys),
								  FIELD(FIELD_EXPR, HashJoinPlan, quals))};

static Size
size_of_kind(PhysicalKind kind)
{
	const Field *field;

	weir_assert(kind < FIRST_OWN_KIND);
	field = physical_layouts[kind];
	while (field->kind != FIELD_END)
		field++;
	return field->offset;
}

void *
physical_make(PhysicalKind kind, Physical *input)
{
	Physical *plan = palloc0(size_of_kind(kind));

	plan->kind = kind;
	plan->inputs = input ? list_make1(input) : NIL;
	return plan;
}

void *
physical_copy(const Physical *plan)
{
	return memcpy(palloc(size_of_kind(plan->kind)), plan, size_of_kind(plan->kind));
}

Physical *
physical_project(Physical *input, List *columns, List *exprs)
{
	ProjectPlan *project = physical_make(PHYSICAL_PROJECT, input);

	project->physical.columns = columns;
	project->exprs = exprs;
	return &project->physical;
}

static List *
add_exprs(List *exprs, const void *object, const Field *layout)
{
	for (const Field *field = layout; field->kind != FIELD_END; field++)
	{
		void *const *member = (const void *) ((const char *) object + field->offset);
		ListCell *cell;

		if (field->kind == FIELD_EXPR)
			exprs = lappend(exprs, *member);
		foreach(cell, field->kind == FIELD_STRUCTS && field->layout ? (List *) *member : NIL)
			exprs = add_exprs(exprs, lfirst(cell), field->layout);
	}
	return exprs;
}

Node *
physical_exprs(const Physical *plan)
{
	if (plan->kind >= FIRST_OWN_KIND)
		return NULL;
	return (Node *) add_exprs(NIL, plan, physical_layouts[plan->kind]);
}

List *
physical_nodes(const Physical *plan)
{
	List *nodes = list_make1(unconstify(Physical *, plan));
	ListCell *cell;

	check_stack_depth();
	foreach(cell, plan->inputs)
		nodes = list_concat(nodes, physical_nodes(lfirst(cell)));
	return nodes;
}
