/*
 * rename.c
 *	  Copies expressions and logical nodes with some columns in place of others.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "compat/compat.h"
#include "plan/rewriting/rename.h"

struct Renaming
{
	int ncolumns;
	Var **replacements; /* by column */
	Bitmapset *renamed;
};

Renaming *
renaming_create(void)
{
	Renaming *renaming = palloc0(sizeof(Renaming));

	renaming->ncolumns = list_length(statement->columns);
	renaming->replacements = palloc0(sizeof(Var *) * (renaming->ncolumns + 1));
	return renaming;
}

void
renaming_add(Renaming *renaming, int column, Var *replacement)
{
	Assert(column <= renaming->ncolumns);
	renaming->replacements[column] = replacement;
	renaming->renamed = bms_add_member(renaming->renamed, column);
}

static Var *
replacement_of(const Renaming *renaming, int column)
{
	return column <= renaming->ncolumns ? renaming->replacements[column] : NULL;
}

static Var *
copy_column(int column)
{
	const LogicalColumn *original = column_at(column);
	Var *var = column_like((Node *) original->var, NULL);

	*column_at(var->varattno) = *original;
	column_at(var->varattno)->var = var;
	return var;
}

static Subquery *
rename_subquery(Renaming *renaming, const Subquery *subquery)
{
	Subquery *copy = palloc0(sizeof(Subquery));

	copy->kind = subquery->kind;
	copy->is_opaque = subquery->is_opaque;
	copy->rel = rename_tree(renaming, subquery->rel);
	copy->output = rename_expr(renaming, subquery->output);
	copy->reached_if = rename_expr(renaming, subquery->reached_if);
	return copy;
}

static Node *
rename_vars(Node *node, void *context)
{
	Renaming *renaming = context;
	const Subquery *subquery;
	Var *replacement;
	int column;

	if (node == NULL)
		return NULL;
	budget_step();
	if (!IsA(node, Var))
		return expression_tree_mutator(node, rename_vars, context);
	column = ((Var *) node)->varattno;
	subquery = column_at(column)->subquery;
	if ((replacement = replacement_of(renaming, column)) != NULL)
		return (Node *) replacement;
	if (subquery == NULL || !expr_reads(list_make2(node, subquery->reached_if), renaming->renamed))
		return node;
	replacement = copy_column(column);
	column_at(replacement->varattno)->subquery = rename_subquery(renaming, subquery);
	column_at(replacement->varattno)->subquery->column = replacement;
	if (column <= renaming->ncolumns)
		renaming->replacements[column] = replacement;
	return (Node *) replacement;
}

void *
rename_expr(Renaming *renaming, const void *expr)
{
	return rename_vars((Node *) expr, renaming);
}

static int
renamed_column(const Renaming *renaming, int column)
{
	const Var *replacement = replacement_of(renaming, column);

	return replacement ? replacement->varattno : column;
}

static Node *
rename_generator(Renaming *renaming, const RangeTblEntry *original)
{
	RangeTblEntry *rte = memcpy(palloc(sizeof(RangeTblEntry)), original, sizeof(RangeTblEntry));

	rte->functions = rename_expr(renaming, rte->functions);
	rte->values_lists = rename_expr(renaming, rte->values_lists);
	rte->tablefunc = rename_expr(renaming, rte->tablefunc);
	return (Node *) rte;
}

Logical *
rename_node(Renaming *renaming, const Logical *rel)
{
	Logical *copy = logical_copy(rel);
	ListCell *cell;

	foreach(cell, copy->columns = list_copy(rel->columns))
		lfirst_int(cell) = renamed_column(renaming, lfirst_int(cell));
	copy->first_column = renamed_column(renaming, rel->first_column);
	foreach(cell, copy->first_column != rel->first_column ? copy->columns : NIL)
		column_at(lfirst_int(cell))->table = copy;
	copy->inputs = list_copy(rel->inputs);
	copy->exprs = rename_expr(renaming, rel->exprs);
	copy->keys = rename_expr(renaming, rel->keys);
	copy->clauses = list_copy(rel->clauses);
	copy->partition = rename_expr(renaming, rel->partition);
	copy->partition_clauses = list_copy(rel->partition_clauses);
	copy->quals = rename_expr(renaming, rel->quals);
	copy->policies = rename_expr(renaming, rel->policies);
	foreach(cell, copy->items = list_copy(rel->items))
	{
		const JoinItem *item = lfirst(cell);

		lfirst(cell) = join_item_make(item->type, item->source, rename_expr(renaming, item->quals));
	}
	if (rel->kind == LOGICAL_WINDOW)
		copy->detail = rename_expr(renaming, rel->detail);
	else if (rel->kind == LOGICAL_GENERATOR)
		copy->detail = rename_generator(renaming, (RangeTblEntry *) rel->detail);
	return copy;
}

Logical *
rename_tree(Renaming *renaming, const Logical *rel)
{
	Logical *copy;
	ListCell *cell;

	check_stack_depth();
	copy = rename_node(renaming, rel);
	foreach(cell, copy->inputs)
		lfirst(cell) = rename_tree(renaming, lfirst(cell));
	foreach(cell, copy->items)
		((JoinItem *) lfirst(cell))->source =
			rename_tree(renaming, ((JoinItem *) lfirst(cell))->source);
	return copy;
}

/* The columns are made in order, so a table's stay next to each other. */
Subquery *
subquery_clone(const Subquery *subquery)
{
	Renaming *renaming = renaming_create();
	Bitmapset *defined = logical_defined(subquery->rel);

	for (int id = -1; (id = bms_next_member(defined, id)) >= 0;)
		renaming_add(renaming, id, copy_column(id));
	return rename_subquery(renaming, subquery);
}
