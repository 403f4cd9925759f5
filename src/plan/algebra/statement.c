/*
 * statement.c
 *	  Refuses a statement that cannot be planned, or has become too costly to.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat/compat.h"
#include "plan/algebra/statement.h"

#define MAX_PLANNING_MB 256
#define MAX_PLANNING_STEPS 200000000
#define MAX_EXPANDED_NODES 100000

Statement *statement;

void
refuse(const char *construct)
{
	refuse_with_hint(construct,
					 "Rewrite the query without it, or do that part in a view over its result.");
}

void
refuse_with_hint(const char *construct, const char *hint)
{
	if (statement->is_input != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot maintain a continuous query with %s", construct),
				errhint("%s", hint));
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot accelerate a statement with %s", construct),
			errhint("Rewrite the statement without it, or leave it to the stock planner."));
	pg_unreachable();
}

void
refuse_past_limit(const char *what, int limit)
{
	if (statement->is_input != NULL)
		refuse_with_hint(psprintf("more than %d %s", limit, what),
						 "Split it into continuous queries that read each other's results.");
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot accelerate a statement with more than %d %s", limit, what),
			errhint("Split the statement, or leave it to the stock planner."));
	pg_unreachable();
}

static Size
allocated_bytes(void)
{
	return MemoryContextMemAllocated(statement->context, false) +
		   MemoryContextMemAllocated(statement->scratch, false);
}

void
budget_begin(void)
{
	statement->context = CurrentMemoryContext;
	statement->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "weir estimates", ALLOCSET_DEFAULT_SIZES);
	statement->max_bytes = allocated_bytes() + (Size) MAX_PLANNING_MB * 1024 * 1024;
}

void
budget_check(void)
{
	CHECK_FOR_INTERRUPTS();
	if (allocated_bytes() > statement->max_bytes)
		refuse_past_limit("MB of memory needed to plan it", MAX_PLANNING_MB);
	if (statement->steps > MAX_PLANNING_STEPS)
		refuse_past_limit("steps needed to plan it", MAX_PLANNING_STEPS);
}

static bool
count_nodes(Node *node, void *context)
{
	int *nodes = context;

	if (node == NULL)
		return false;
	if (++*nodes > MAX_EXPANDED_NODES)
		refuse_past_limit("terms once its subqueries' outputs are written out", MAX_EXPANDED_NODES);
	budget_step();
	return expression_tree_walker(node, count_nodes, context);
}

void
count_expansion(const void *expr, int *nodes)
{
	if (expr != NULL && !IsA(expr, Var))
		(void) count_nodes((Node *) expr, nodes);
}
