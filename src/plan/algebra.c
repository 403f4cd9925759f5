/*
 * algebra.c
 *	  Makes logical nodes, and finds the columns that they define and use.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"

#include "compat/compat.h"
#include "plan/algebra.h"

typedef struct Substitution
{
	List *columns;
	List *replacements;
} Substitution;

Statement *statement;
bool (*continuous_input)(Oid relid);

void
refuse(const char *construct)
{
	if (continuous_input != NULL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot maintain a continuous query with %s", construct),
			errhint("Rewrite the query without it, or do that part in a view over its result."));
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot accelerate a statement with %s", construct),
			errhint("Rewrite the statement without it, or leave it to the stock planner."));
	pg_unreachable();
}

void
refuse_past_limit(const char *what, int limit)
{
	if (continuous_input != NULL)
		refuse(psprintf("more than %d %s", limit, what));
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot accelerate a statement with more than %d %s", limit, what),
			errhint("Split the statement, or leave it to the stock planner."));
	pg_unreachable();
}

Var *
column_make(Oid type, int32 typmod, Oid collation, const char *name)
{
	LogicalColumn *column = palloc0(sizeof(LogicalColumn));

	CHECK_FOR_INTERRUPTS();
	if (list_length(statement->columns) >= MAX_STATEMENT_COLUMNS)
		refuse_past_limit("columns in its tables and subqueries", MAX_STATEMENT_COLUMNS);
	statement->columns = lappend(statement->columns, column);
	column->name = name;
	column->var =
		makeVar(1, (AttrNumber) list_length(statement->columns), type, typmod, collation, 0);
	return column->var;
}

Var *
column_like(const Node *expr, const char *name)
{
	return column_make(exprType(expr), exprTypmod(expr), exprCollation(expr), name);
}

LogicalColumn *
column_at(int id)
{
	return list_nth(statement->columns, id - 1);
}

Logical *
logical_make(LogicalKind kind, Logical *input)
{
	Logical *rel = palloc0(sizeof(Logical));

	rel->kind = kind;
	rel->inputs = input ? list_make1(input) : NIL;
	return rel;
}

Logical *
logical_copy(const Logical *rel)
{
	Logical *copy = palloc(sizeof(Logical));

	*copy = *rel;
	copy->precomputable_known = false;
	return copy;
}

Var *
logical_define(Logical *rel, Expr *expr, const char *name)
{
	Var *column;
	ListCell *cell;

	foreach(cell, rel->exprs)
	{
		if (equal(lfirst(cell), expr))
			return column_at(list_nth_int(rel->columns, foreach_current_index(cell)))->var;
	}
	column = column_like((Node *) expr, name);
	rel->columns = lappend_int(rel->columns, column->varattno);
	rel->exprs = lappend(rel->exprs, expr);
	return column;
}

JoinItem *
join_item_make(JoinType type, Logical *source, List *quals)
{
	JoinItem *item = palloc(sizeof(JoinItem));

	*item = (JoinItem){type, source, quals};
	return item;
}

Logical *
logical_filter(Logical *input, List *quals)
{
	Logical *join;

	if (input->kind == LOGICAL_JOIN)
	{
		join = logical_copy(input);
		join->items = list_copy(input->items);
	}
	else
	{
		join = logical_make(LOGICAL_JOIN, NULL);
		join->items = list_make1(join_item_make(JOIN_INNER, input, NIL));
	}
	join->quals = list_concat_copy(join->quals, quals);
	return join;
}

List *
logical_children(const Logical *rel)
{
	List *children = list_copy(rel->inputs);
	ListCell *cell;

	foreach(cell, rel->items)
		children = lappend(children, ((JoinItem *) lfirst(cell))->source);
	return children;
}

Node *
logical_exprs(const Logical *rel)
{
	List *exprs = list_make3(rel->exprs, rel->keys, rel->quals);
	ListCell *cell;

	foreach(cell, rel->items)
		exprs = lappend(exprs, ((JoinItem *) lfirst(cell))->quals);
	if (rel->kind == LOGICAL_WINDOW)
		exprs = lappend(exprs, rel->detail);
	else if (rel->kind == LOGICAL_GENERATOR)
	{
		RangeTblEntry *rte = (RangeTblEntry *) rel->detail;

		exprs = lappend(exprs, list_make3(rte->functions, rte->values_lists, rte->tablefunc));
	}
	return (Node *) exprs;
}

static Bitmapset *
subquery_free(Subquery *subquery)
{
	if (!subquery->free_known)
		subquery->free =
			bms_union(logical_free(subquery->rel), bms_difference(expr_columns(subquery->output),
																  logical_defined(subquery->rel)));
	subquery->free_known = true;
	return subquery->free;
}

static bool
collect_columns(Node *node, void *context)
{
	Bitmapset **columns = context;
	Subquery *subquery;

	if (node == NULL)
		return false;
	if (!IsA(node, Var))
		return expression_tree_walker(node, collect_columns, context);
	subquery = column_at(((Var *) node)->varattno)->subquery;
	if (subquery != NULL)
		*columns = bms_add_members(*columns, subquery_free(subquery));
	else
		*columns = bms_add_member(*columns, ((Var *) node)->varattno);
	return false;
}

Bitmapset *
expr_columns(const void *expr)
{
	Bitmapset *columns = NULL;

	CHECK_FOR_INTERRUPTS();
	(void) collect_columns((Node *) expr, &columns);
	return columns;
}

static bool
collect_subqueries(Node *node, void *context)
{
	List **subqueries = context;

	if (node == NULL)
		return false;
	if (!IsA(node, Var))
		return expression_tree_walker(node, collect_subqueries, context);
	if (column_at(((Var *) node)->varattno)->subquery != NULL)
		*subqueries =
			list_append_unique_ptr(*subqueries, column_at(((Var *) node)->varattno)->subquery);
	return false;
}

List *
expr_subqueries(const void *expr)
{
	List *subqueries = NIL;

	(void) collect_subqueries((Node *) expr, &subqueries);
	return subqueries;
}

Bitmapset *
logical_defined(const Logical *rel)
{
	Bitmapset *defined = NULL;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, rel->columns)
		defined = bms_add_member(defined, lfirst_int(cell));
	foreach(cell, logical_children(rel))
		defined = bms_join(defined, logical_defined(lfirst(cell)));
	return defined;
}

static Bitmapset *
logical_used(const Logical *rel)
{
	Bitmapset *used = expr_columns(logical_exprs(rel));
	ListCell *cell;

	check_stack_depth();
	foreach(cell, logical_children(rel))
		used = bms_join(used, logical_used(lfirst(cell)));
	return used;
}

Bitmapset *
logical_free(const Logical *rel)
{
	return bms_del_members(logical_used(rel), logical_defined(rel));
}

static Node *
substitute(Node *node, void *context)
{
	const Substitution *substitution = context;
	ListCell *cell;

	if (node == NULL)
		return NULL;
	if (!IsA(node, Var))
		return expression_tree_mutator(node, substitute, context);
	foreach(cell, substitution->columns)
	{
		if (lfirst_int(cell) == ((Var *) node)->varattno)
			return list_nth(substitution->replacements, foreach_current_index(cell));
	}
	return node;
}

Node *
substitute_columns(const void *expr, List *columns, List *replacements)
{
	Substitution substitution = {columns, replacements};

	return substitute((Node *) expr, &substitution);
}

Expr *
strip_relabel(Expr *expr)
{
	while (IsA(expr, RelabelType))
		expr = ((RelabelType *) expr)->arg;
	return expr;
}

int
expr_as_column(Expr *expr)
{
	expr = strip_relabel(expr);
	return IsA(expr, Var) ? ((Var *) expr)->varattno : 0;
}
