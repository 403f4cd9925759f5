/*
 * screen.c
 *	  Runs a stateless subplan by itself, over ranges of a step's rows.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "continuous/errors/screen.h"
#include "engine/driver.h"
#include "plan/algebra/make_expr.h"

typedef struct Screen
{
	const Running *running;
	const ContinuousQuery *query;
	const Physical *subplan;
	MemoryContext context;
	Executable *executable; /* NULL after an error, which may leave operators in any state */

	int input;
	int64 from;
	int64 to;
} Screen;

static bool
is_stateless(const Physical *plan)
{
	ListCell *cell;

	foreach(cell, physical_nodes(plan))
	{
		const Physical *node = lfirst(cell);

		if (keeps_rows(node) || node->kind == PHYSICAL_CONSOLIDATE)
			return false;
	}
	return true;
}

static List *
add_stateless(List *subplans, Physical *plan)
{
	ListCell *cell;

	check_stack_depth();
	if (is_stateless(plan))
		return lappend(subplans, plan);
	foreach(cell, plan->inputs)
		subplans = add_stateless(subplans, lfirst(cell));
	return subplans;
}

List *
stateless_subplans(const QueryPlan *plan)
{
	return add_stateless(NIL, plan->program->root);
}

static bool
reads_input(const Physical *subplan, int input)
{
	ListCell *cell;

	foreach(cell, physical_nodes(subplan))
	{
		const Physical *node = lfirst(cell);

		if (node->kind == PHYSICAL_SOURCE && source_reads(node, input))
			return true;
	}
	return false;
}

/* An aggregate's arguments are computed only for the rows that pass its filter. */
static List *
add_arguments(List *exprs, const Aggref *call)
{
	ListCell *cell;

	foreach(cell, call->args)
	{
		Node *argument = (Node *) lfirst_node(TargetEntry, cell)->expr;
		Const *none = makeNullConst(exprType(argument), -1, exprCollation(argument));

		exprs = lappend(exprs, call->aggfilter ?
								   case_when(call->aggfilter, (Expr *) argument, (Expr *) none) :
								   (Expr *) argument);
	}
	return call->aggfilter ? lappend(exprs, call->aggfilter) : exprs;
}

/* What a grouping computes from each row of its input.  The input of a sorted call is a column. */
static List *
grouping_arguments(const Physical *plan)
{
	List *exprs = NIL;
	ListCell *cell;

	foreach(cell, plan->kind == PHYSICAL_GROUP ? as_group(plan)->calls : NIL)
	{
		const GroupCall *call = lfirst(cell);

		if (call->mode != CALL_SORTS)
			exprs = add_arguments(exprs, call->call);
	}
	return exprs;
}

/* The whole plan is compiled, so that the subplan computes just the columns that the step does. */
static Executable *
make_operators(const Screen *screen)
{
	Executable *executable = query_executable(screen->running->plan, 0, 1);
	List *arguments = NIL;
	ListCell *cell;

	foreach(cell, executable->ops)
	{
		Op *op = lfirst(cell);

		if (op->plan == screen->subplan)
			executable->root = op;
		else if (list_member_ptr(op->plan->inputs, screen->subplan))
			arguments = grouping_arguments(op->plan);
	}
	executable->noutputs = list_length(arguments);
	executable->evaluators =
		arguments ? evaluators_compile(executable, executable->root, arguments) : NULL;
	executable->memory_limit = running_memory_limit(screen->running, screen->query);
	executable->flow->anchor = screen->query->anchor;
	executable->flow->watermark = screen->running->executable->flow->watermark;
	return executable;
}

static void
run_range(void *arg)
{
	const Screen *screen = arg;
	Executable *executable = screen->executable;

	for (int i = 0; i < list_length(screen->running->plan->inputs); i++)
	{
		const FlowInput *step = screen->running->inputs[i].step;

		executable->flow->inputs[i] = i == screen->input ?
										  input_range(step, screen->from, screen->to) :
										  input_range(step, step->from, step->from);
	}
	for (executable_begin(executable, 0); executable_next(executable) > 0;)
		CHECK_FOR_INTERRUPTS();
	executable_end(executable);
}

static char *
screen_range(void *arg, int input, int64 from, int64 to)
{
	Screen *screen = arg;
	char *error;

	if (screen->executable == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(screen->context);

		MemoryContextReset(screen->context);
		screen->executable = make_operators(screen);
		MemoryContextSwitchTo(previous);
	}
	screen->input = input;
	screen->from = from;
	screen->to = to;
	if ((error = search_attempt(run_range, screen)) != NULL)
		screen->executable = NULL;
	return error;
}

List *
screen_rows(const Running *running, const ContinuousQuery *query, const Physical *subplan)
{
	Screen screen = {.running = running,
					 .query = query,
					 .subplan = subplan,
					 .context = AllocSetContextCreate(CurrentMemoryContext, "weir screen",
													  ALLOCSET_DEFAULT_SIZES)};
	List *bad = NIL;

	for (int i = 0; i < list_length(running->plan->inputs); i++)
	{
		const FlowInput *step = running->inputs[i].step;

		/* What fails without any row is no row's fault. */
		if (!running->inputs[i].plan->is_table && reads_input(subplan, i) &&
			screen_range(&screen, i, step->from, step->from) == NULL)
			bad = search_range(bad, screen_range, &screen, i, step->from, step->to);
	}
	MemoryContextDelete(screen.context);
	return bad;
}
