/*
 * plan_lookup.c
 *	  Joins a stage to what does not change with the streams: functions, and
 *	  tables as they stand.  PostgreSQL plans and runs that join, for a step's
 *	  rows at once, and so uses the tables' indexes.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "continuous/planning/stage.h"
#include "continuous/time/current_time.h"
#include "plan/algebra/stock_query.h"

#define INPUT_ENTRY 1
#define JOINED_ENTRY 2

/* Few, so that a step's cost does not follow the size of a table that has an index */
#define ROWS_IN_A_STEP 100

typedef struct Lookup
{
	const Logical *generator;
	List *inputs;	 /* Vars, in the tuplestore's order */
	List *arguments; /* Vars, for a subquery's parameters */
	int depth;
} Lookup;

static const FuncExpr *
sole_call(const RangeTblEntry *rte)
{
	const Node *call =
		rte->rtekind == RTE_FUNCTION && list_length(rte->functions) == 1 && !rte->funcordinality ?
			linitial_node(RangeTblFunction, rte->functions)->funcexpr :
			NULL;

	return call != NULL && IsA(call, FuncExpr) ? (const FuncExpr *) call : NULL;
}

/* The windows of a generator that is weir.hop, and the time that it takes */
static WindowSpec *
hop_windows(Stage *stage, const Logical *generator, const Bitmapset *needed, Expr **time)
{
	const FuncExpr *call = sole_call((RangeTblEntry *) generator->detail);
	FuncExpr prepared;

	if (call == NULL || !is_weir_function(call->funcid, "hop"))
		return NULL;
	prepared = *call;
	prepared.args = stage_repeatable(stage, call->args, needed);
	*time = linitial(prepared.args);
	return call_windows(&prepared, true);
}

static void
add_clock(Stage *stage, Clock *clock)
{
	if (clock != NULL)
		stage->clocks = lappend(stage->clocks, clock);
}

/* It gives one row for each, so its window is computed as a column. */
static bool
plan_tumble(Stage *stage, const Logical *generator, const Bitmapset *needed)
{
	const FuncExpr *call = sole_call((RangeTblEntry *) generator->detail);
	const Clock *clock;
	Expr *window;
	Expr *start;
	Expr *column;
	int64 size;

	if (call == NULL || !is_weir_function(call->funcid, "tumble"))
		return false;
	window = stage_repeatable(stage, call, needed);
	start = window_start_of(window, &size);
	clock = clock_for(stage, start ? start : window);
	column = (Expr *) stage_column(stage, start ? start : window);
	add_clock(stage, clock ? clock_make(clock, column, clock->lag) : NULL);
	stage->defined = bms_add_member(stage->defined, linitial_int(generator->columns));
	stage_substitute(stage, (Expr *) column_at(linitial_int(generator->columns))->var,
					 start ? window_from(column, size) : column);
	return true;
}

bool
plan_hop(Stage *stage, const Logical *generator, const Bitmapset *needed)
{
	Expr *time;
	const WindowSpec *spec = hop_windows(stage, generator, needed, &time);
	Var *start;
	Var *column;
	HopPlan *hop;
	Clock *clock;

	if (spec == NULL ||
		(!window_is_fixed(spec) && planner_state->options->format == QUERY_FORMAT_0_1))
		return plan_tumble(stage, generator, needed);
	start =
		column_make(window_is_fixed(spec) ? TIMESTAMPTZOID : TSTZRANGEOID, -1, InvalidOid, NULL);
	column = stage_column(stage, time);
	hop = stage_add(stage, sizeof(HopPlan), "Hop", PHYSICAL_HOP);
	hop->time = column;
	hop->spec = *spec;
	hop->flow.number = start->varattno;
	clock = clock_of_window(clock_on_any_scale(stage, time), (Expr *) start, &hop->spec,
							window_is_fixed(spec));
	if (clock != NULL)
		clock_note_hop(clock, hop);
	add_clock(stage, clock);
	stage->defined = bms_add_member(stage->defined, linitial_int(generator->columns));
	stage_substitute(stage, (Expr *) column_at(linitial_int(generator->columns))->var,
					 window_is_fixed(spec) ? window_from((Expr *) start, spec->size) :
											 (Expr *) start);
	return true;
}

static Node *
to_query_vars(Node *node, void *context)
{
	Lookup *lookup = context;
	const Var *var = (Var *) node;
	ListCell *cell;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, to_query_vars, context);
	foreach(cell, lookup->generator->columns)
	{
		if (lfirst_int(cell) == var->varattno)
			return (Node *) makeVar(JOINED_ENTRY, (AttrNumber) (foreach_current_index(cell) + 1),
									var->vartype, var->vartypmod, var->varcollid, 0);
	}
	return (Node *) makeVar(INPUT_ENTRY, (AttrNumber) place_in(&lookup->inputs, (Var *) node),
							var->vartype, var->vartypmod, var->varcollid, 0);
}

static Node *
bind_parameters(Node *node, void *context)
{
	Lookup *lookup = context;

	if (lookup->arguments != NIL && node != NULL && IsA(node, Param) &&
		((Param *) node)->paramkind == PARAM_EXTERN)
	{
		Var *var = (Var *) to_query_vars(list_nth(lookup->arguments, ((Param *) node)->paramid - 1),
										 lookup);

		var->varlevelsup = lookup->depth;
		return (Node *) var;
	}
	if (node == NULL || !IsA(node, Query))
		return expression_tree_mutator(node, bind_parameters, context);
	lookup->depth++;
	node = (Node *) query_tree_mutator((Query *) node, bind_parameters, context, 0);
	lookup->depth--;
	return node;
}

static Query *
make_join(Lookup *lookup, RangeTblEntry *joined, JoinType type, List *quals, List *outputs)
{
	Query *query = make_select();
	JoinExpr *join = makeNode(JoinExpr);
	List *targets = (List *) to_query_vars((Node *) outputs, lookup);
	ListCell *cell;

	joined->subquery = (Query *) bind_parameters((Node *) joined->subquery, lookup);
	joined->functions = (List *) to_query_vars((Node *) joined->functions, lookup);
	joined->values_lists = (List *) to_query_vars((Node *) joined->values_lists, lookup);
	joined->tablefunc = (TableFunc *) to_query_vars((Node *) joined->tablefunc, lookup);
	joined->lateral = true;
	join->jointype = type;
	join->quals = quals ? to_query_vars((Node *) make_ands_explicit(quals), lookup) : NULL;
	read_tuplestore(query, 0, lookup->inputs, ROWS_IN_A_STEP);
	join->larg = linitial(query->jointree->fromlist);
	join->rarg = (Node *) add_range_entry(query, joined);
	query->jointree->fromlist = list_make1(join);
	if (type == JOIN_INNER || type == JOIN_LEFT)
	{
		RangeTblEntry *entry = makeNode(RangeTblEntry);

		entry->rtekind = RTE_JOIN;
		entry->jointype = type;
		entry->eref = makeAlias("join", NIL);
		join->rtindex = add_range_entry(query, entry)->rtindex;
	}
	foreach(cell, targets)
	{
		if (type == JOIN_LEFT && lfirst_node(Var, cell)->varno == JOINED_ENTRY)
			var_mark_nullable(lfirst(cell), join->rtindex);
		(void) add_target(query, lfirst(cell), false);
	}
	return query;
}

static Physical *
make_stock(Physical *input, Query *query, List *inputs, List *outputs)
{
	StockPlan *plan = physical_make(PHYSICAL_STOCK, input);

	plan->query = query;
	plan->input_exprs = list_make1(inputs);
	plan->physical.columns = outputs;
	return &plan->physical;
}

Physical *
make_replay(int number)
{
	Stage leaf = {0};
	FlowPlan *replay = stage_add(&leaf, sizeof(FlowPlan), "Replay", PHYSICAL_REPLAY);

	replay->number = number;
	return &replay->physical;
}

Physical *
plan_stock_grouping(Logical *rel, const Bitmapset *passed, int number, List **read)
{
	Logical *input = logical_make(LOGICAL_TABLE, NULL);
	Bitmapset *available = bms_union(passed, expr_columns(logical_exprs(rel)));
	StockQuery stock = {.query = make_select()};
	List *outputs;

	for (int id = -1; (id = bms_next_member(available, id)) >= 0;)
		input->columns = lappend_int(input->columns, id);
	input->rows = ROWS_IN_A_STEP;
	rel->inputs = list_make1(input);
	outputs = make_grouping(&stock, rel, passed);
	*read = stock.inputs;
	return make_stock(make_replay(number), stock.query, stock.inputs, outputs);
}

/* Puts a call's arguments in its place, for a walker that only asks what is in a tree. */
static Node *
without_volatile_calls(Node *node, void *context)
{
	const FuncExpr *call = (FuncExpr *) node;
	CoalesceExpr *arguments;

	if (node == NULL || !IsA(node, FuncExpr) || func_volatile(call->funcid) != PROVOLATILE_VOLATILE)
		return expression_tree_mutator(node, without_volatile_calls, context);
	arguments = makeNode(CoalesceExpr);
	arguments->coalescetype = call->funcresulttype;
	arguments->args = (List *) without_volatile_calls((Node *) call->args, context);
	return (Node *) arguments;
}

/* weir's own evaluators would call a function without arguments once for a whole batch. */
void
plan_random_values(Stage *stage, const Logical *project, const Bitmapset *needed)
{
	Logical *values = logical_copy(project);
	Physical *stock;
	List *read;

	values->exprs = stage_expr(stage, project->exprs, needed);
	if (!stage->only_adds)
		refuse_with_hint("a random value in rows that can change",
						 "Add a column to the result that has the function as its default.");
	require_constant(without_volatile_calls((Node *) values->exprs, NULL), 0, true);
	planner_state->result->depends_on_processing_time = true;
	stock = plan_stock_grouping(values, stage_passed(stage, needed), 0, &read);
	stock->inputs = list_make1(stage->plan);
	as_stock(stock)->needs_input = true;
	stage->plan = stock;
}

/* A key's rows are looked up again whenever one of them changes, so the finer the keys the better.
 */
static void
add_memo(Stage *stage, Physical *join, Physical *stock, List *passed)
{
	Shape shape = {0};
	FlowPlan *memo;
	ListCell *cell;

	foreach(cell, passed)
	{
		Var *column = lfirst(cell);
		const SortGroupClause *clause = default_clause(column->vartype);
		const Clock *clock = clock_on_any_scale(stage, (Expr *) column);
		KeySpec spec;

		if (column->varattno == planner_state->result->sign ||
			!key_spec_for_group(&spec, (Node *) column, clause))
			continue;
		shape_add_key(stage, &shape, (Expr *) column, clause, NULL);
		if (clock != NULL && shape.clock == NULL && clock_is_relied_on(clock))
			shape_set_clock(stage, &shape, (Expr *) column, clock, clock->lag);
	}
	memo = stage_add(stage, sizeof(FlowPlan), "Lookup", PHYSICAL_MEMO);
	memo->shapes[0] = shape;
	memo->inner = join;
	memo->reads = as_stock(stock)->input_exprs;
	stock->inputs = list_make1(make_replay(0));
	stage->clocks = shape.clock ? list_make1(clock_on_any_scale(stage, (Expr *) shape.clock)) : NIL;
	stage->is_consolidated = true;
}

bool
reads_relation(Query *subquery)
{
	List *relations = NIL;
	List *items;
	bool has_row_security;

	if (subquery != NULL)
		extract_query_dependencies((Node *) subquery, &relations, &items, &has_row_security);
	return relations != NIL;
}

/*
 * Gives the lookup the current time in columns, unless it may keep what each row gave.  Where a
 * function's arguments come from subqueries, it is called again only if their values have changed.
 */
static void
follow_arguments(Stage *stage, const Logical *generator, RangeTblEntry *joined, List **arguments,
				 List **quals, const Bitmapset *needed)
{
	List *all;

	joined->subquery = subquery_follow_time(joined->subquery, arguments, true);
	all = stage_follow_time(
		stage,
		list_make5(joined->functions, joined->values_lists, joined->tablefunc, *arguments, *quals),
		true, needed);
	joined->functions = linitial(all);
	joined->values_lists = lsecond(all);
	joined->tablefunc = lthird(all);
	*arguments = lfourth(all);
	*quals = llast(all);
	if (planner_state->options->format > QUERY_FORMAT_0_1 &&
		expr_subqueries(logical_exprs(generator)) != NIL)
		stage_consolidate(stage);
}

void
plan_lookup(Stage *stage, const Logical *generator, JoinType type, List *quals,
			const Bitmapset *needed)
{
	RangeTblEntry *joined = copyObject((RangeTblEntry *) generator->detail);
	Lookup lookup = {.generator = generator};
	Expr *time = NULL;
	const WindowSpec *spec;
	Bitmapset *outputs;
	List *arguments;
	List *passed;
	Physical *stock;
	bool needs_memo;
	ListCell *cell;

	needed = bms_union(needed, expr_columns(list_make2(quals, logical_exprs(generator))));
	foreach(cell, expr_subqueries(quals))
	{
		if (expr_reads(((Subquery *) lfirst(cell))->column, logical_defined(generator)))
			refuse_with_hint(
				"a subquery on the columns of a table that is not followed, in the condition "
				"of an outer join or of EXISTS",
				"Leave weir.on_table_change at 'update', or move the condition into a subquery on that table.");
	}
	spec = type == JOIN_INNER ? hop_windows(stage, generator, needed, &time) : NULL;
	joined->functions = stage_expr(stage, joined->functions, needed);
	joined->values_lists = stage_expr(stage, joined->values_lists, needed);
	joined->tablefunc = stage_expr(stage, joined->tablefunc, needed);
	quals = stage_expr(stage, quals, needed);
	arguments = stage_expr(stage, generator->exprs, needed);
	follow_arguments(stage, generator, joined, &arguments, &quals, needed);
	needs_memo = !stage->only_adds && (joined->rtekind == RTE_SUBQUERY ||
									   !is_timeless(list_make2(logical_exprs(generator), quals)));
	require_constant(arguments, 0, stage->only_adds);
	require_constant(list_make5(joined->subquery, joined->functions, joined->values_lists,
								joined->tablefunc, quals),
					 0, stage->only_adds || needs_memo);
	planner_state->result->depends_on_processing_time |= reads_relation(joined->subquery);
	foreach(cell, arguments)
		lookup.arguments = lappend(lookup.arguments, stage_column(stage, lfirst(cell)));

	passed = columns_as_vars(outputs = stage_passed(stage, needed));
	if (type == JOIN_INNER || type == JOIN_LEFT)
	{
		outputs = bms_join(outputs, bms_intersect(needed, logical_defined(generator)));
		stage->defined = bms_union(stage->defined, logical_defined(generator));
	}
	stock = make_stock(stage->plan,
					   make_join(&lookup, joined, type, quals, columns_as_vars(outputs)), NIL, NIL);
	as_stock(stock)->input_exprs = list_make1(lookup.inputs);
	as_stock(stock)->needs_input = true;
	for (int id = -1; (id = bms_next_member(outputs, id)) >= 0;)
		stock->columns = lappend_int(stock->columns, id);

	if (needs_memo)
	{
		add_memo(stage, plan_statement_join(stock, generator, type, quals), stock, passed);
		return;
	}

	/* The stock plan may reorder rows, so that one is taken back before it is added. */
	stage->plan = plan_statement_join(stock, generator, type, quals);
	stage_consolidate(stage);
	if (spec != NULL && bms_is_member(linitial_int(generator->columns), outputs))
		add_clock(stage, clock_of_window(clock_for(stage, time),
										 (Expr *) column_at(linitial_int(generator->columns))->var,
										 spec, false));
}
