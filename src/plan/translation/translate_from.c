/*
 * translate_from.c
 *	  Translates a FROM clause into the items of a join.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "plan/translation/translate.h"

static void
check_table(const RangeTblEntry *rte, Relation rel)
{
	if (rte->tablesample != NULL)
		refuse_with_hint("TABLESAMPLE",
						 "Sample by a hash of a key, as in WHERE hashint8(id) % 10 = 0.");
	if (rte->securityQuals != NIL && statement->is_input == NULL)
		refuse("row-level security that applies to its owner");
	if (statement->copying == 0 && ++statement->nreferences > MAX_STATEMENT_TABLES)
		refuse_past_limit("table references", MAX_STATEMENT_TABLES);
	if (list_length(statement->tables) >= MAX_STATEMENT_TABLE_READS)
		refuse_past_limit("reads of tables, which each FULL JOIN doubles and each NOT IN triples",
						  MAX_STATEMENT_TABLE_READS);
	if (rte->relkind == RELKIND_MATVIEW && !RelationIsPopulated(rel))
		refuse_with_hint("a materialized view that is not populated", "Refresh it first.");
}

static List *
add_table(const RangeTblEntry *rte, Logical *join)
{
	Relation rel = table_open(rte->relid, AccessShareLock);
	TupleDesc desc = RelationGetDescr(rel);
	Logical *table = logical_make(LOGICAL_TABLE, NULL);
	char *qualifier = pstrdup(RelationGetRelationName(rel));
	List *entry = NIL;
	int namesakes = 0;
	ListCell *cell;

	check_table(rte, rel);
	foreach(cell, statement->tables)
		namesakes += ((Logical *) lfirst(cell))->relid == rte->relid;
	if (namesakes > 0)
		qualifier = psprintf("%s_%d", qualifier, namesakes);

	table->relid = rte->relid;
	table->inherit = rte->inh;
	table->first_column = list_length(statement->columns) + 1;
	for (int attno = 0; attno <= desc->natts; attno++)
	{
		Form_pg_attribute attribute = attno > 0 ? TupleDescAttr(desc, attno - 1) : NULL;
		Var *column;

		if (attribute == NULL || attribute->attisdropped)
			column = column_make(INT8OID, -1, InvalidOid, "ctid");
		else
			column = column_make(attribute->atttypid, attribute->atttypmod, attribute->attcollation,
								 pstrdup(NameStr(attribute->attname)));
		column_at(column->varattno)->qualifier = qualifier;
		column_at(column->varattno)->table = table;
		table->columns = lappend_int(table->columns, column->varattno);
		entry = lappend(entry, attribute && attribute->attisdropped ? NULL : column);
	}
	table_close(rel, NoLock);

	statement->tables = lappend(statement->tables, table);
	join->items = lappend(join->items, join_item_make(JOIN_INNER, table, NIL));
	return entry;
}

static List *
with_presence(List *outputs)
{
	return lcons(makeBoolConst(true, false), list_copy(outputs));
}

/* A subquery that is only a join dissolves into its parent. */
static List *
add_subquery(Translation subquery, Logical *join)
{
	if (subquery.rel->kind == LOGICAL_JOIN)
	{
		join->items = list_concat(join->items, subquery.rel->items);
		join->quals = list_concat(join->quals, subquery.rel->quals);
	}
	else
		join->items = lappend(join->items, join_item_make(JOIN_INNER, subquery.rel, NIL));
	return with_presence(subquery.outputs);
}

static List *
add_other_table(const RangeTblEntry *rte, Logical *join)
{
	List *entry = add_subquery(translate_query(select_all_from(rte), NULL), join);
	ListCell *name;

	if (rte->tablesample != NULL)
		refuse_with_hint("TABLESAMPLE",
						 "Sample by a hash of a key, as in WHERE hashint8(id) % 10 = 0.");

	/* A dropped column keeps its number. */
	foreach(name, rte->eref->colnames)
	{
		if (strVal(lfirst(name))[0] == '\0')
			entry = list_insert_nth(entry, foreach_current_index(name) + 1, NULL);
	}
	return entry;
}

/* "rte" already has its expressions translated. */
static List *
add_generator(RangeTblEntry *rte, Logical *join)
{
	Logical *generator = logical_make(LOGICAL_GENERATOR, NULL);
	List *outputs = NIL;
	List *originals;
	ListCell *cell;

	generator->detail = (Node *) rte;
	originals = rte_columns(rte);
	foreach(cell, originals)
	{
		Var *column = column_like(lfirst(cell), NULL);

		if (!IsA(lfirst(cell), Var))
			refuse_dropped_result_column();
		generator->columns = lappend_int(generator->columns, column->varattno);
		outputs = lappend(outputs, column);
	}
	join->items = lappend(join->items, join_item_make(JOIN_INNER, generator, NIL));
	return outputs;
}

Var *
add_function_item(Logical *join, Expr *call)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);
	RangeTblFunction *function = makeNode(RangeTblFunction);

	function->funcexpr = (Node *) call;
	function->funccolcount = 1;
	rte->rtekind = RTE_FUNCTION;
	rte->functions = list_make1(function);
	rte->eref = makeAlias("?", list_make1(makeString("?")));
	return linitial(add_generator(rte, join));
}

static List *
add_entry(Scope *scope, RangeTblEntry *rte, Logical *join)
{
	RangeTblEntry *generator;

	switch (rte->rtekind)
	{
		case RTE_RELATION:
			if (statement->is_input != NULL && !statement->is_input(rte->relid))
				return add_other_table(rte, join);
			return add_table(rte, join);
		case RTE_SUBQUERY:
			if (rte->security_barrier)
				refuse_with_hint(
					"a security barrier view",
					"Write the view's definition into the query, or use row security on its tables.");
			return add_subquery(translate_nested_query(scope, rte), join);
		case RTE_CTE:
			return add_subquery(translate_nested_query(scope, rte), join);
		case RTE_FUNCTION:
		case RTE_VALUES:
		case RTE_TABLEFUNC:
			generator = copyObject(rte);
			generator->lateral = false;
			generator->functions = (List *) translate_expr(scope, rte->functions);
			generator->values_lists = (List *) translate_expr(scope, rte->values_lists);
			generator->tablefunc = (TableFunc *) translate_expr(scope, rte->tablefunc);
			return with_presence(add_generator(generator, join));
		default:
			refuse_with_hint("a transition table",
							 "Read the table itself, and create the query outside the trigger.");
	}
}

/* The range table entries that are leaves of a join tree */
static List *
leaf_entries(Node *tree)
{
	check_stack_depth();
	if (IsA(tree, RangeTblRef))
		return list_make1_int(((RangeTblRef *) tree)->rtindex);
	return list_concat(leaf_entries(castNode(JoinExpr, tree)->larg),
					   leaf_entries(castNode(JoinExpr, tree)->rarg));
}

/*
 * Translates the side of an outer join that may be absent.  What it computes
 * must be null then, so computed outputs become columns of its own.
 */
static Logical *
translate_optional_side(Scope *scope, Node *tree)
{
	Logical *join = logical_make(LOGICAL_JOIN, NULL);
	Logical *project = logical_make(LOGICAL_PROJECT, join);
	Bitmapset *defined;
	ListCell *entry;
	ListCell *output;

	translate_from(scope, tree, join);
	defined = logical_defined(join);
	foreach(entry, leaf_entries(tree))
	{
		foreach(output, scope->entries[lfirst_int(entry)])
		{
			Expr *expr = lfirst(output);

			if (expr != NULL &&
				!(IsA(expr, Var) && bms_is_member(((Var *) expr)->varattno, defined)))
				lfirst(output) = logical_define(project, expr, NULL);
		}
	}
	return project;
}

static void
add_outer_join(Scope *scope, JoinType type, Node *kept, Node *optional, Node *quals, Logical *join)
{
	Logical *source;

	/* LATERAL cannot cross a RIGHT or FULL join, so the sides can be taken in this order. */
	translate_from(scope, kept, join);
	source = translate_optional_side(scope, optional);
	join->items = lappend(join->items, join_item_make(type, source, translate_quals(scope, quals)));
}

/* What the leaves of a join tree stand for, or nulls in their place */
static List *
leaf_outputs(const Scope *scope, Node *tree, bool absent)
{
	List *outputs = NIL;
	ListCell *entry;
	ListCell *output;

	foreach(entry, leaf_entries(tree))
	{
		foreach(output, scope->entries[lfirst_int(entry)])
		{
			Node *expr = lfirst(output);

			if (expr != NULL && absent)
				expr =
					(Node *) makeNullConst(exprType(expr), exprTypmod(expr), exprCollation(expr));
			if (expr != NULL)
				outputs = lappend(outputs, expr);
		}
	}
	return outputs;
}

/* A left join, and the right side's rows that have no partner */
static void
add_full_join(Scope *scope, JoinExpr *full, Logical *join)
{
	Logical *both = logical_make(LOGICAL_UNION, NULL);
	Logical *left = logical_make(LOGICAL_JOIN, NULL);
	Logical *right = logical_make(LOGICAL_JOIN, NULL);
	ListCell *entry;
	ListCell *output;

	both->inputs = list_make2(left, right);
	scope->full_joins++;
	add_outer_join(scope, JOIN_LEFT, full->larg, full->rarg, full->quals, left);
	both->exprs = list_make1(leaf_outputs(scope, (Node *) full, false));
	statement->copying++;
	add_outer_join(scope, JOIN_ANTI, full->rarg, full->larg, full->quals, right);
	statement->copying--;
	scope->full_joins--;
	both->exprs = lappend(both->exprs, list_concat(leaf_outputs(scope, full->larg, true),
												   leaf_outputs(scope, full->rarg, false)));

	foreach(entry, leaf_entries((Node *) full))
	{
		foreach(output, scope->entries[lfirst_int(entry)])
		{
			if (lfirst(output) == NULL)
				continue;
			lfirst(output) = column_like(lfirst(output), NULL);
			both->columns = lappend_int(both->columns, lfirst_node(Var, output)->varattno);
		}
	}
	join->items = lappend(join->items, join_item_make(JOIN_INNER, both, NIL));
}

static void
add_join(Scope *scope, JoinExpr *tree, Logical *join)
{
	switch (tree->jointype)
	{
		case JOIN_INNER:
			translate_from(scope, tree->larg, join);
			translate_from(scope, tree->rarg, join);
			translate_where(scope, tree->quals, join);
			break;
		case JOIN_LEFT:
			add_outer_join(scope, JOIN_LEFT, tree->larg, tree->rarg, tree->quals, join);
			break;
		case JOIN_RIGHT:
			add_outer_join(scope, JOIN_LEFT, tree->rarg, tree->larg, tree->quals, join);
			break;
		case JOIN_FULL:
			add_full_join(scope, tree, join);
			break;
		default:
			elog(ERROR, "unrecognized join type: %d", (int) tree->jointype);
	}
}

/* They are kept apart from the join's quals, which can be moved. */
static void
translate_policies(Scope *scope, const RangeTblEntry *rte)
{
	Logical *table = llast(statement->tables);

	if (checkExprHasSubLink((Node *) rte->securityQuals))
		refuse_with_hint("a row security policy that has a subquery", POLICY_HINT);
	table->policies = translate_quals(scope, (Node *) make_ands_explicit(rte->securityQuals));
}

void
translate_from(Scope *scope, Node *tree, Logical *join)
{
	ListCell *cell;

	check_stack_depth();
	if (IsA(tree, RangeTblRef))
	{
		int index = ((RangeTblRef *) tree)->rtindex;
		RangeTblEntry *rte = list_nth(scope->query->rtable, index - 1);

		scope->entries[index] = add_entry(scope, rte, join);
		if (rte->rtekind == RTE_RELATION && rte->securityQuals != NIL &&
			statement->is_input(rte->relid))
			translate_policies(scope, rte);
	}
	else if (IsA(tree, JoinExpr))
		add_join(scope, (JoinExpr *) tree, join);
	else
	{
		foreach(cell, castNode(FromExpr, tree)->fromlist)
			translate_from(scope, lfirst(cell), join);
		translate_where(scope, ((FromExpr *) tree)->quals, join);
	}
}
