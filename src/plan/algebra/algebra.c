/*
 * algebra.c
 *	  Makes logical nodes, and finds the columns that they define and use.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"

#include "compat/compat.h"
#include "plan/algebra/algebra.h"

typedef struct Substitution
{
	List *columns;
	List *replacements;
} Substitution;

Var *
column_make(Oid type, int32 typmod, Oid collation, const char *name)
{
	LogicalColumn *column = palloc0(sizeof(LogicalColumn));

	budget_step();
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

	budget_step();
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
		budget_step();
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

	*item = (JoinItem){type, source, quals, NULL};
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

static Bitmapset *
subquery_free(Subquery *subquery)
{
	if (!subquery->free_known)
	{
		MemoryContext previous = MemoryContextSwitchTo(statement->context);

		subquery->free =
			bms_union(logical_free(subquery->rel), bms_difference(expr_columns(subquery->output),
																  logical_defined(subquery->rel)));
		subquery->free_known = true;
		MemoryContextSwitchTo(previous);
	}
	return subquery->free;
}

static bool
collect_columns(Node *node, void *context)
{
	Bitmapset **columns = context;
	Subquery *subquery;

	if (node == NULL)
		return false;
	budget_step();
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

	(void) collect_columns((Node *) expr, &columns);
	return columns;
}

static bool
find_column(Node *node, void *columns)
{
	Subquery *subquery;

	if (node == NULL)
		return false;
	budget_step();
	if (!IsA(node, Var))
		return expression_tree_walker(node, find_column, columns);
	subquery = column_at(((Var *) node)->varattno)->subquery;
	return subquery != NULL ? bms_overlap(subquery_free(subquery), columns) :
							  bms_is_member(((Var *) node)->varattno, columns);
}

bool
expr_reads(const void *expr, const Bitmapset *columns)
{
	return find_column((Node *) expr, unconstify(Bitmapset *, columns));
}

static bool
collect_subqueries(Node *node, void *context)
{
	List **subqueries = context;

	if (node == NULL)
		return false;
	budget_step();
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

/* These walks are made very often, so they allocate nothing but their results. */
static void
collect_from_tree(const Logical *rel, void (*collect)(const Logical *, Bitmapset **),
				  Bitmapset **columns)
{
	ListCell *cell;

	check_stack_depth();
	budget_step();
	collect(rel, columns);
	foreach(cell, rel->inputs)
		collect_from_tree(lfirst(cell), collect, columns);
	foreach(cell, rel->items)
		collect_from_tree(((JoinItem *) lfirst(cell))->source, collect, columns);
}

static void
collect_defined(const Logical *rel, Bitmapset **columns)
{
	ListCell *cell;

	foreach(cell, rel->columns)
	{
		budget_step();
		*columns = bms_add_member(*columns, lfirst_int(cell));
	}
}

static void
visit_exprs(const Logical *rel, bool (*visit)(Node *, void *), void *context)
{
	const RangeTblEntry *rte =
		rel->kind == LOGICAL_GENERATOR ? (RangeTblEntry *) rel->detail : NULL;
	ListCell *cell;

	visit((Node *) rel->exprs, context);
	visit((Node *) rel->keys, context);
	visit((Node *) rel->partition, context);
	visit((Node *) rel->quals, context);
	foreach(cell, rel->items)
		visit((Node *) ((JoinItem *) lfirst(cell))->quals, context);
	if (rel->kind == LOGICAL_WINDOW)
		visit(rel->detail, context);
	else if (rte != NULL)
	{
		visit((Node *) rte->functions, context);
		visit((Node *) rte->values_lists, context);
		visit((Node *) rte->tablefunc, context);
	}
}

static bool
append_expr(Node *expr, void *context)
{
	List **exprs = context;

	*exprs = lappend(*exprs, expr);
	return false;
}

Node *
logical_exprs(const Logical *rel)
{
	List *exprs = NIL;

	visit_exprs(rel, append_expr, &exprs);
	return (Node *) exprs;
}

static void
collect_used(const Logical *rel, Bitmapset **columns)
{
	visit_exprs(rel, collect_columns, columns);
}

Bitmapset *
logical_defined(const Logical *rel)
{
	Bitmapset *defined = NULL;

	collect_from_tree(rel, collect_defined, &defined);
	return defined;
}

Bitmapset *
logical_free(const Logical *rel)
{
	Bitmapset *defined = logical_defined(rel);
	Bitmapset *used = NULL;

	collect_from_tree(rel, collect_used, &used);
	used = bms_del_members(used, defined);
	bms_free(defined);
	return used;
}

static Node *
substitute(Node *node, void *context)
{
	const Substitution *substitution = context;
	ListCell *cell;

	if (node == NULL)
		return NULL;
	budget_step();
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
