/*
 * planner.c
 *	  Plans the root, the inputs and the stateless nodes of a continuous query.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "continuous/planning/named_rows.h"
#include "continuous/planning/planner.h"
#include "continuous/planning/stage.h"
#include "continuous/time/current_time.h"
#include "plan/algebra/conditions.h"
#include "plan/algebra/rewrite.h"
#include "plan/rewriting/decorrelate.h"
#include "plan/translation/translate.h"
#include "plan/lowering/filter_order.h"
#include "stream/partitions.h"
#include "stream/stream_am.h"

/*
 * Enough that a commit's cost for each row is small, and few enough that other queries do not wait
 * long
 */
#define STEP_BLOCKS 16

Planner *planner_state;

void *
stage_add(Stage *stage, Size size, const char *name, PhysicalKind kind)
{
	FlowPlan *node = palloc0(size);

	node->physical.kind = kind;
	node->physical.inputs = stage->plan ? list_make1(stage->plan) : NIL;
	node->name = name;
	stage->plan = &node->physical;
	return node;
}

void
stage_consolidate(Stage *stage)
{
	if (!stage->only_adds && stage->plan->kind != PHYSICAL_CONSOLIDATE &&
		stage->plan->kind != PHYSICAL_TEE)
		(void) stage_add(stage, sizeof(FlowPlan), "Net", PHYSICAL_CONSOLIDATE);
	stage->is_consolidated = true;
}

/* To weir 0.1.0 a partitioned stream was a table like any other. */
bool
is_input_stream(Oid relid)
{
	return relation_is_stream(relid) || (planner_state->options->format > QUERY_FORMAT_0_1 &&
										 relation_is_partitioned_stream(relid));
}

static bool
is_input(Oid relid)
{
	return is_input_stream(relid) || query_of_result(relid) != NULL || is_followed_table(relid);
}

static int
input_number(Oid relid)
{
	List **inputs = &planner_state->result->inputs;
	InputPlan *input;
	ListCell *cell;

	foreach(cell, *inputs)
	{
		if (((InputPlan *) lfirst(cell))->relid == relid)
			return foreach_current_index(cell);
	}
	input = palloc0(sizeof(InputPlan));
	input->relid = relid;
	input->is_table = !is_input_stream(relid);
	*inputs = lappend(*inputs, input);
	return list_length(*inputs) - 1;
}

static Stage *
plan_source(const Logical *table)
{
	Stage *stage = palloc0(sizeof(Stage));
	SourcePlan *source =
		stage_add(stage, sizeof(SourcePlan), get_rel_name(table->relid), PHYSICAL_SOURCE);
	bool is_partitioned = get_rel_relkind(table->relid) == RELKIND_PARTITIONED_TABLE;
	InputPlan *input;
	Relation rel;

	source->input = input_number(table->relid);
	source->flow.physical.columns = table->columns;
	input = list_nth(planner_state->result->inputs, source->input);
	if (is_followed_table(table->relid))
	{
		plan_table(stage, source, input, table);
		return stage;
	}
	if (table->policies != NIL)
		refuse_with_hint("row-level security that applies to its owner",
						 "Give the query to a role that row security does not apply to.");
	if (is_partitioned && !table->inherit)
		refuse_with_hint("ONLY on a partitioned stream",
						 "Leave out ONLY, since all its rows are in its partitions.");
	if (!is_partitioned && table->inherit && find_inheritance_children(table->relid, NoLock) != NIL)
		refuse_with_hint("a stream that other tables inherit from",
						 "Read it with ONLY, and add the others with UNION ALL.");
	rel = relation_open(table->relid, AccessShareLock);
	source->is_signed = input->is_table;
	stage->only_adds = !input->is_table;
	for (int i = 0; input->is_table && i < RelationGetNumberOfAttributes(rel); i++)
	{
		if (TupleDescAttr(RelationGetDescr(rel), i)->attisdropped)
			source->dropped = bms_add_member(source->dropped, i + 1);
	}
	stage_add_source_clocks(stage, input, rel);
	relation_close(rel, NoLock);

	/* Several of the other query's steps may be read in one. */
	stage_consolidate(stage);
	return stage;
}

/* A table's mirror need not keep the rows that fail. */
static void
add_select(Stage *stage, List *quals)
{
	Physical *below =
		stage->plan->kind == PHYSICAL_CONSOLIDATE ? linitial(stage->plan->inputs) : NULL;
	bool is_mirrored = below != NULL && below->kind == PHYSICAL_MIRROR;
	Physical *select =
		physical_make(PHYSICAL_SELECT, is_mirrored ? linitial(below->inputs) : stage->plan);

	/* A row that goes must not meet an error that it was spared when it came. */
	as_select(select)->quals =
		stage->only_adds ? order_filters(planner_state->choices, quals) : quals;
	if (is_mirrored)
		below->inputs = list_make1(select);
	else
		stage->plan = select;
}

static void
filter_together(Stage *stage, List *quals, const Bitmapset *needed)
{
	List *plain = NIL;
	List *timed = NIL;
	List *tests = NIL;
	List *others = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		ScalarTest *test = as_scalar_test(lfirst(cell));

		if (test == NULL)
			others = lappend(others, lfirst(cell));
		else
		{
			tests = lappend(tests, test);
			needed = bms_union(needed, expr_columns(quals));
		}
	}
	foreach(cell, (List *) stage_expr(stage, others, needed))
	{
		if (reads_clock(lfirst(cell), true))
			timed = lappend(timed, lfirst(cell));
		else
			plain = lappend(plain, stage_repeatable(stage, lfirst(cell), needed));
	}
	if (plain != NIL)
		add_select(stage, plain);
	foreach(cell, tests)
	{
		const ScalarTest *test = lfirst(cell);

		stage_join(stage, test->source, test->type, list_copy(test->quals),
				   bms_union(needed, expr_columns(test->quals)));
	}
	foreach(cell, timed)
		stage_filter_by_time(stage, lfirst(cell), bms_union(needed, expr_columns(timed)));
}

/* A row that fails a plain condition need not be joined to any subquery. */
void
stage_filter(Stage *stage, List *quals, const Bitmapset *needed)
{
	List *plain = NIL;
	ListCell *cell;

	foreach(cell, planner_state->options->format > QUERY_FORMAT_0_1 ? quals : NIL)
	{
		if (expr_subqueries(lfirst(cell)) == NIL && !reads_clock(lfirst(cell), true))
			plain = lappend(plain, lfirst(cell));
	}
	filter_together(stage, plain, needed);
	filter_together(stage, list_difference_ptr(quals, plain), needed);
}

static Stage *
plan_projection(const Logical *project, const Bitmapset *needed)
{
	Stage *stage = plan_rel(linitial(project->inputs), needed);
	List *exprs;
	ListCell *cell;

	if (contain_volatile_functions((Node *) project->exprs))
	{
		plan_random_values(stage, project, needed);
		return stage;
	}
	exprs = stage_repeatable(stage, project->exprs, needed);
	stage->plan = physical_project(stage->plan, project->columns, exprs);
	foreach(cell, exprs)
	{
		const Clock *clock = clock_on_any_scale(stage, lfirst(cell));
		Var *column = column_at(list_nth_int(project->columns, foreach_current_index(cell)))->var;

		if (clock != NULL)
			stage->clocks = lappend(stage->clocks, clock_rename(clock, (Expr *) column));
	}
	return stage;
}

static Expr *
as_time(const Clock *clock)
{
	if (exprType((Node *) clock->expr) != TSTZRANGEOID)
		return as_timestamptz(clock->expr);
	return (Expr *) makeFuncExpr(F_UPPER_ANYRANGE, TIMESTAMPTZOID, list_make1(clock->expr),
								 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

static void
add_union_clock(Stage *stage, Var *column, const Clock *first, const Clock *second)
{
	Clock *clock = clock_make(first, (Expr *) column, Max(first->lag, second->lag));

	clock->guards = list_concat_copy(first->guards, second->guards);
	clock->is_raw = first->is_raw && second->is_raw;
	clock->is_exact = first->is_exact && second->is_exact;
	if (!same_scales(&first->scale, &second->scale) && clock_scale(first) == NULL)
		clock->scale = (TimeScale){0};
	if (first->grid != second->grid || first->origin != second->origin)
		clock->grid = 0;
	stage->clocks = lappend(stage->clocks, clock);
}

static const Clock *
first_plain_clock(const Stage *stage)
{
	const Clock *clock = NULL;

	for (int i = 0; clock == NULL && i < list_length(stage->clocks); i++)
		clock = clock_for(stage, ((Clock *) list_nth(stage->clocks, i))->expr);
	return clock;
}

/* The branches of a full join have their clocks in different columns, so they get one to share. */
static void
share_clocks(Stage *stage, Stage *const *branches)
{
	const Clock *clocks[2] = {first_plain_clock(branches[0]), first_plain_clock(branches[1])};
	Var *column;

	if (clocks[0] == NULL || clocks[1] == NULL)
		return;
	column = column_make(TIMESTAMPTZOID, -1, InvalidOid, NULL);
	stage->plan->columns = lappend_int(stage->plan->columns, column->varattno);
	for (int i = 0; i < 2; i++)
		lfirst(list_nth_cell(as_union(stage->plan)->input_exprs, i)) =
			lappend(list_nth(as_union(stage->plan)->input_exprs, i), as_time(clocks[i]));
	add_union_clock(stage, column, &(Clock){.lag = clocks[0]->lag, .guards = clocks[0]->guards},
					clocks[1]);
}

static Stage *
plan_union(const Logical *both)
{
	Stage *stage = palloc0(sizeof(Stage));
	Var *sign = column_at(planner_state->result->sign)->var;
	UnionPlan *united = physical_make(PHYSICAL_UNION, NULL);
	Stage *branches[2];
	List *outputs[2];
	ListCell *cell;

	stage->plan = &united->physical;
	stage->plan->columns = lappend_int(list_copy(both->columns), sign->varattno);
	for (int i = 0; i < 2; i++)
	{
		Bitmapset *used = expr_columns(list_nth(both->exprs, i));

		branches[i] = plan_rel(list_nth(both->inputs, i), used);
		outputs[i] = stage_repeatable(branches[i], list_nth(both->exprs, i), used);
		stage->plan->inputs = lappend(stage->plan->inputs, branches[i]->plan);
		united->input_exprs = lappend(united->input_exprs, lappend(list_copy(outputs[i]), sign));
	}
	stage->is_consolidated = stage->only_adds = branches[0]->only_adds && branches[1]->only_adds;
	foreach(cell, both->columns)
	{
		const Clock *first =
			clock_on_any_scale(branches[0], list_nth(outputs[0], foreach_current_index(cell)));
		const Clock *second =
			clock_on_any_scale(branches[1], list_nth(outputs[1], foreach_current_index(cell)));

		if (first != NULL && second != NULL && same_scales(clock_scale(first), clock_scale(second)))
			add_union_clock(stage, column_at(lfirst_int(cell))->var, first, second);
	}
	if (stage->clocks == NIL && !stage->only_adds)
		share_clocks(stage, branches);
	return stage;
}

/* The sides are united, with a column that tells them apart. */
static Stage *
plan_setop(const Logical *rel)
{
	const SetOperationStmt *operation = (SetOperationStmt *) rel->detail;
	Logical *both = logical_copy(rel);
	Var *side = column_make(INT4OID, -1, InvalidOid, "side");
	List *clocks = NIL;
	Shape shape = {0};
	Stage *stage;
	SetOperationPlan *setop;
	ListCell *cell;

	both->columns = lappend_int(list_copy(rel->columns), side->varattno);
	both->exprs = list_make2(lappend(list_copy(linitial(rel->exprs)), integer_constant(LEFT)),
							 lappend(list_copy(lsecond(rel->exprs)), integer_constant(RIGHT)));
	stage = plan_union(both);
	foreach(cell, rel->columns)
		shape_add_key(stage, &shape, (Expr *) column_at(lfirst_int(cell))->var,
					  list_nth(operation->groupClauses, foreach_current_index(cell)), &clocks);
	setop =
		stage_add(stage, sizeof(SetOperationPlan),
				  operation->op == SETOP_EXCEPT ? "Except" : "Intersect", PHYSICAL_SET_OPERATION);
	setop->flow.shapes[0] = shape;
	setop->is_except = operation->op == SETOP_EXCEPT;
	setop->side = side;
	setop->flow.reads = list_make1(side);
	stage->only_adds &= operation->op == SETOP_INTERSECT;
	setop->flow.spelled = stage->only_adds ? NULL : keys_with_spellings(&shape);
	stage->clocks = clocks;
	stage_consolidate(stage);
	return stage;
}

static Stage *
plan_node(Logical *rel, const Bitmapset *needed)
{
	switch (rel->kind)
	{
		case LOGICAL_TABLE:
			return plan_source(rel);
		case LOGICAL_OUTER_ROWS:
			return plan_outer_rows(rel);
		case LOGICAL_WITH:
			return plan_with_reader(rel);
		case LOGICAL_JOIN:
			return plan_join(rel, needed);
		case LOGICAL_PROJECT:
			return plan_projection(rel, needed);
		case LOGICAL_AGGREGATE:
			return rel->keeps_order ? plan_first_rows(rel, needed) : plan_group(rel, needed);
		case LOGICAL_WINDOW:
			return plan_windows(rel, needed);
		case LOGICAL_SORT:
			return plan_rel(linitial(rel->inputs), needed);
		case LOGICAL_LIMIT:
			return plan_first_rows(rel, needed);
		case LOGICAL_RECURSION:
			return plan_recursion(rel);
		case LOGICAL_UNION:
			return plan_union(rel);
		case LOGICAL_SETOP:
			return plan_setop(rel);
		default:
			return plan_join(logical_filter(rel, NIL), needed);
	}
}

Stage *
plan_rel(Logical *rel, const Bitmapset *needed)
{
	Stage *stage;
	ListCell *cell;

	check_stack_depth();
	if (rel->kind == LOGICAL_JOIN && planner_state->result->can_start_afresh)
		rel = semi_joins_as_inner(rel);
	if (rel->kind == LOGICAL_JOIN)
		rel = with_semi_joins(rel, needed);
	else if (rel->kind == LOGICAL_AGGREGATE)
		rel = with_early_group(rel, needed);
	stage = plan_node(rel, bms_union(needed, expr_columns(logical_exprs(rel))));
	foreach(cell, rel->columns)
		stage->defined = bms_add_member(stage->defined, lfirst_int(cell));
	return stage;
}

/* Holds each row until it is final.  Only that clock is then known to hold of the output. */
static void
hold_until_final(Stage *stage, List *outputs)
{
	Clock *clock = NULL;
	Shape shape = {0};
	TemporalFilterPlan *filter;

	for (int i = 0; clock == NULL && i < list_length(outputs); i++)
		clock = clock_on_any_scale(stage, list_nth(outputs, i));
	for (int i = 0; clock == NULL && i < list_length(stage->clocks); i++)
		clock = clock_on_any_scale(stage, ((Clock *) list_nth(stage->clocks, i))->expr);
	if (clock == NULL && planner_state->options->updates_late)
		refuse_with_hint("both weir.emit = 'final' and weir.on_late = 'update'",
						 "A final row cannot be corrected. Leave out one of the two options.");
	if (clock == NULL)
		refuse_with_hint(
			"weir.emit = 'final', when no window of a stream's weir.event_time ever makes its rows final",
			statement->nwindows > 0 ?
				"Order window functions by the event time and have them look only back, or partition them by a window of it. Or leave out weir.emit, to get changes." :
				"Give each stream a weir.event_time, group by a window of it, and bound joins by it. Or leave out weir.emit, to get changes.");
	shape_set_clock(stage, &shape, clock->expr, clock, clock->lag);
	filter = stage_add(stage, sizeof(TemporalFilterPlan), "Final", PHYSICAL_TEMPORAL_FILTER);
	filter->flow.shapes[0] = shape;
	filter->input_is_consolidated = stage->is_consolidated;
	stage->only_adds = true;
	stage->clocks = list_make1(clock_make(clock, clock->expr, clock->lag));
}

/*
 * Without a window, a retention goes by the event time itself.  The clock stays if the retention is
 * later reset, since the result's rows are stored by it.
 */
static void
add_retention_clock(Stage *stage, List *outputs)
{
	const QueryOptions *options = planner_state->options;
	QueryPlan *result = planner_state->result;

	if (!options->updates_late || (options->retention == OPTION_UNSET && options->clocks == NIL))
		return;
	for (int i = 0; result->clocks == NIL && i < list_length(outputs); i++)
	{
		const Clock *clock = clock_on_any_scale(stage, list_nth(outputs, i));

		if (clock == NULL)
			continue;
		clock_rely(clock);
		result->clocks = list_make1(clock_of_result(clock, i + 1));
	}
}

static Program *
plan_root(void)
{
	QueryPlan *result = planner_state->result;
	Bitmapset *needed = expr_columns(statement->outputs);
	Program *program = palloc0(sizeof(Program));
	Stage *stage = plan_rel(statement->root, needed);
	List *outputs = stage_repeatable(stage, statement->outputs, needed);
	ListCell *cell;

	if (planner_state->options->emits_final && !stage->only_adds)
		hold_until_final(stage, outputs);
	foreach(cell, outputs)
	{
		const Clock *clock = clock_on_any_scale(stage, lfirst(cell));

		program->outputs = lappend(program->outputs, stage_column(stage, lfirst(cell)));
		if (clock != NULL && clock_is_relied_on(clock))
			result->clocks =
				lappend(result->clocks, clock_of_result(clock, foreach_current_index(cell) + 1));
	}
	add_retention_clock(stage, outputs);
	stage_consolidate(stage);
	result->only_adds = stage->only_adds;
	program->root = add_with_nodes(stage->plan);
	program->outputs = lappend(program->outputs, column_at(result->sign)->var);
	foreach(cell, statement->columns)
		(void) program_add_column(program, COLUMN_VECTOR,
								  (Node *) ((LogicalColumn *) lfirst(cell))->var);
	return program;
}

static void
plan_horizon(QueryPlan *plan, const QueryOptions *options)
{
	bool keeps_rows = options->updates_late && plan_settles_input_rows(plan->program->root);
	ListCell *cell;

	foreach(cell, plan->inputs)
		((InputPlan *) lfirst(cell))->keeps_rows =
			keeps_rows && ((InputPlan *) lfirst(cell))->is_timed;
	plan->settling = !options->updates_late || options->retention != OPTION_UNSET ?
						 "kept until time passes" :
					 keeps_rows ? "kept until the input expires" :
								  "kept";
}

QueryPlan *
plan_continuous(Query *query, const QueryOptions *options, Choices *choices, bool result_is_stream)
{
	Planner planner = {
		.options = options, .choices = choices, .result = palloc0(sizeof(QueryPlan))};

	PG_TRY();
	{
		planner_state = &planner;
		query = named_rows_from_subqueries(copyObject(query));
		translate_continuous_query(query, is_input, options->format == QUERY_FORMAT_0_1);
		rewrite_statement();
		if (options->format > QUERY_FORMAT_0_1)
			plan_inner_orders();
		planner.result->step_rows =
			(int64) BLOCK_ROWS * choose_number(choices, RULES_BATCH, 0,
											   list_make2_int(STEP_BLOCKS / 4, STEP_BLOCKS * 4),
											   STEP_BLOCKS);
		planner.result->sign = column_make(INT4OID, -1, InvalidOid, "sign")->varattno;
		planner.result->can_start_afresh = plan_can_start_afresh(result_is_stream);
		plan_with_queries();
		planner.result->program = plan_root();
		plan_horizon(planner.result, options);
		plan_split(planner.result, result_is_stream);
		plan_partitions(planner.result);
	}
	PG_FINALLY();
	{
		planner_state = NULL;
	}
	PG_END_TRY();
	return planner.result;
}
