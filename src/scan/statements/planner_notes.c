/*
 * planner_notes.c
 *	  Collects the functions and relations that a query uses.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "compat/compat.h"
#include "scan/statements/planner_notes.h"

static bool
note_function(Oid function, void *context)
{
	List **functions = context;

	*functions = list_append_unique_oid(*functions, function);
	return false;
}

static bool
find_functions(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_functions, context, 0);
	(void) check_functions_in_node(node, note_function, context);
	return expression_tree_walker(node, find_functions, context);
}

List *
query_functions(Query *query)
{
	List *functions = NIL;

	(void) find_functions((Node *) query, &functions);
	return functions;
}

static bool
add_relations(Node *node, void *planned)
{
	Query *query = (Query *) node;
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, add_relations, planned);
	foreach(cell, query->rtable)
	{
		if (rte_names_relation(lfirst(cell)))
			planned_add_relation(planned, query, lfirst(cell));
	}
	return query_tree_walker(query, add_relations, planned, QTW_IGNORE_JOINALIASES);
}

void
planned_add_relations(PlannedStmt *planned, Query *query)
{
	(void) add_relations((Node *) query, planned);
}

void
planned_add_query(PlannedStmt *planned, Query *query)
{
	List *relations;
	List *items;
	bool has_row_security;

	planned_add_relations(planned, query);
	extract_query_dependencies((Node *) query, &relations, &items, &has_row_security);
	planned->relationOids = list_concat(planned->relationOids, relations);
	planned->invalItems = list_concat(planned->invalItems, items);
}
