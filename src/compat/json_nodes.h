/*
 * json_nodes.h
 *	  The nodes of SQL/JSON, which came with PostgreSQL 16 and 17.
 */
#ifndef WEIR_JSON_NODES_H
#define WEIR_JSON_NODES_H

#include "nodes/nodes.h"

static inline bool
node_is_json_expression(const Node *node)
{
#if PG_VERSION_NUM >= 170000
	if (IsA(node, JsonExpr))
		return true;
#endif
#if PG_VERSION_NUM >= 160000
	return IsA(node, JsonConstructorExpr) || IsA(node, JsonIsPredicate);
#else
	return false;
#endif
}

/* These only wrap an operand of such an expression. */
static inline bool
node_is_json_clause(const Node *node)
{
#if PG_VERSION_NUM >= 170000
	if (IsA(node, JsonBehavior))
		return true;
#endif
#if PG_VERSION_NUM >= 160000
	return IsA(node, JsonValueExpr);
#else
	return false;
#endif
}

#endif
