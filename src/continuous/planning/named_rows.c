/*
 * named_rows.c
 *	  Turns row constructors with names into subqueries, and back.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteManip.h"

#include "compat/compat.h"
#include "continuous/planning/named_rows.h"
#include "plan/algebra/stock_query.h"

/* Tells these subqueries from those that users write.  Printing may add a number to it. */
#define ROW_ALIAS "weir_row"

/* The levels between the row's query and its fields' */
#define ROW_DEPTH 2

/* The parser gives every ROW(...) the names f1, f2 and so on. */
static bool
is_named_row(const Node *node)
{
	const RowExpr *row = (const RowExpr *) node;
	ListCell *cell;

	if (!IsA(node, RowExpr) || row->row_typeid != RECORDOID)
		return false;
	foreach(cell, row->colnames)
	{
		if (strcmp(strVal(lfirst(cell)), psprintf("f%d", foreach_current_index(cell) + 1)) != 0)
			return true;
	}
	return false;
}

static Node *
row_as_subquery(const RowExpr *row)
{
	RangeTblEntry *fields = makeNode(RangeTblEntry);
	Query *whole = make_select();
	SubLink *link = makeNode(SubLink);
	List *values = copyObject(row->args);

	IncrementVarSublevelsUp((Node *) values, ROW_DEPTH, 0);
	fields->rtekind = RTE_SUBQUERY;
	fields->subquery = make_select();
	fields->alias = makeAlias(ROW_ALIAS, NIL);
	fields->eref = makeAlias(ROW_ALIAS, row->colnames);
	fields->inFromCl = true;
	for (int i = 0; i < list_length(values); i++)
		add_target(fields->subquery, list_nth(values, i), false)->resname =
			strVal(list_nth(row->colnames, i));
	whole->jointree->fromlist = list_make1(add_range_entry(whole, fields));
	add_target(whole, (Node *) makeWholeRowVar(fields, 1, 0, false), false)->resname = ROW_ALIAS;
	link->subLinkType = EXPR_SUBLINK;
	link->subselect = (Node *) whole;
	link->location = -1;
	return (Node *) link;
}

static Node *
to_subqueries(Node *node, void *context)
{
	const FieldSelect *field = (FieldSelect *) node;

	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, to_subqueries, context, 0);
	if (IsA(node, FieldSelect) && is_named_row((Node *) field->arg))
		return list_nth(((RowExpr *) field->arg)->args, field->fieldnum - 1);
	if (is_named_row(node))
		return row_as_subquery((RowExpr *) node);
	return expression_tree_mutator(node, to_subqueries, context);
}

Query *
named_rows_to_subqueries(Query *query)
{
	return (Query *) to_subqueries((Node *) query, NULL);
}

/* Does the query do nothing but give one row for each that it reads? */
static bool
only_selects(const Query *query)
{
	return query->jointree->quals == NULL && query->havingQual == NULL && !query->hasAggs &&
		   !query->hasWindowFuncs && !query->hasTargetSRFs && !query->hasSubLinks &&
		   query->setOperations == NULL && query->cteList == NIL && query->groupClause == NIL &&
		   query->groupingSets == NIL && query->distinctClause == NIL && query->sortClause == NIL &&
		   query->limitOffset == NULL && query->limitCount == NULL;
}

/* The entry with the row's fields, or NULL for any other subquery */
static const RangeTblEntry *
row_fields(const SubLink *link)
{
	const Query *whole = castNode(Query, link->subselect);
	const RangeTblEntry *fields = list_length(whole->rtable) == 1 ? linitial(whole->rtable) : NULL;
	const Var *row;

	if (link->subLinkType != EXPR_SUBLINK || fields == NULL || fields->rtekind != RTE_SUBQUERY ||
		strncmp(fields->eref->aliasname, ROW_ALIAS, strlen(ROW_ALIAS)) != 0 ||
		!only_selects(whole) || !only_selects(fields->subquery) || fields->subquery->rtable != NIL)
		return NULL;
	row = (Var *) linitial_node(TargetEntry, whole->targetList)->expr;
	return IsA(row, Var) && row->varattno == InvalidAttrNumber && row->varlevelsup == 0 ? fields :
																						  NULL;
}

static Node *
from_subqueries(Node *node, void *context)
{
	const RangeTblEntry *fields;
	RowExpr *row;
	ListCell *cell;

	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, from_subqueries, context, 0);
	if (!IsA(node, SubLink) || (fields = row_fields((SubLink *) node)) == NULL)
		return expression_tree_mutator(node, from_subqueries, context);
	row = makeNode(RowExpr);
	foreach(cell, fields->subquery->targetList)
		row->args = lappend(row->args, copyObject(lfirst_node(TargetEntry, cell)->expr));
	IncrementVarSublevelsUp((Node *) row->args, -ROW_DEPTH, ROW_DEPTH);
	row->row_typeid = RECORDOID;
	row->row_format = COERCE_IMPLICIT_CAST;
	row->colnames = fields->eref->colnames;
	row->location = -1;
	return (Node *) row;
}

Query *
named_rows_from_subqueries(Query *query)
{
	return (Query *) from_subqueries((Node *) query, NULL);
}
