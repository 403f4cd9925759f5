/*
 * plan_statement_join.c
 *	  Finds the joins to tables that a synopsis could serve.  Whether the table
 *	  is attached may change, so that is left to the operator.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "continuous/planning/stage.h"
#include "continuous/planning/statement_join.h"
#include "plan/algebra/conditions.h"

/* The table, if the generator gives all its rows and nothing else */
static const RangeTblEntry *
plain_table(const Logical *generator)
{
	const Query *query = ((RangeTblEntry *) generator->detail)->subquery;
	const RangeTblEntry *table =
		query != NULL && list_length(query->rtable) == 1 ? linitial(query->rtable) : NULL;

	if (table == NULL || table->rtekind != RTE_RELATION || table->securityQuals != NIL ||
		table->tablesample != NULL ||
		(table->relkind != RELKIND_RELATION && table->relkind != RELKIND_PARTITIONED_TABLE) ||
		generator->exprs != NIL || query->jointree->quals != NULL || query->hasAggs ||
		query->hasTargetSRFs || query->groupClause != NIL || query->groupingSets != NIL ||
		query->havingQual != NULL || query->distinctClause != NIL || query->limitCount != NULL ||
		query->limitOffset != NULL)
		return NULL;
	return table;
}

/* The table's attribute that a column of the generator is, or 0 */
static int
attribute_of(const Logical *generator, int column)
{
	const Query *query = ((RangeTblEntry *) generator->detail)->subquery;
	ListCell *cell;

	foreach(cell, generator->columns)
	{
		const Expr *target =
			list_nth_node(TargetEntry, query->targetList, foreach_current_index(cell))->expr;

		if (lfirst_int(cell) == column && IsA(target, Var))
			return Max(((const Var *) target)->varattno, 0);
	}
	return 0;
}

/* Only PostgreSQL's own operators are sure to be found again by name. */
static bool
add_key(StatementJoinPlan *plan, const Logical *generator, Expr *qual)
{
	Comparison comparison;
	KeySpec spec;
	int attribute;

	if (!as_comparison(qual, logical_defined(generator), &comparison) || comparison.is_list ||
		comparison.opno >= FirstGenbkiObjectId ||
		exprType((Node *) comparison.value) >= FirstGenbkiObjectId ||
		exprType((Node *) comparison.stored) >= FirstGenbkiObjectId ||
		bms_is_empty(expr_columns(comparison.value)) || !comparison_key(&comparison, &spec) ||
		strcmp(get_opname(comparison.opno), "=") != 0 ||
		get_typtype(exprType((Node *) comparison.value)) == TYPTYPE_PSEUDO ||
		(attribute = attribute_of(generator, expr_as_column(comparison.stored))) == 0)
		return false;
	plan->keys = lappend(plan->keys, comparison.value);
	plan->key_attributes = lappend_int(plan->key_attributes, attribute);
	plan->operators = lappend_oid(plan->operators, comparison.opno);
	plan->collations = lappend_oid(plan->collations, comparison.collation);
	return true;
}

static bool
add_attributes(StatementJoinPlan *plan, const Logical *generator, const Physical *stock)
{
	Bitmapset *read = expr_columns(plan->quals);
	ListCell *cell;

	foreach(cell, generator->columns)
	{
		if (!bms_is_member(lfirst_int(cell), read) &&
			!list_member_int(stock->columns, lfirst_int(cell)))
			continue;
		plan->columns = lappend_int(plan->columns, lfirst_int(cell));
		plan->attributes = lappend_int(plan->attributes, attribute_of(generator, lfirst_int(cell)));
	}
	return !list_member_int(plan->attributes, 0);
}

Physical *
plan_statement_join(Physical *stock, const Logical *generator, JoinType type, List *quals)
{
	const RangeTblEntry *table = plain_table(generator);
	Stage stage = {.plan = stock};
	StatementJoinPlan *plan;
	ListCell *cell;

	if (table == NULL)
		return stock;
	plan = stage_add(&stage, sizeof(StatementJoinPlan), "Lookup", PHYSICAL_STATEMENT_JOIN);
	plan->relid = table->relid;
	plan->inherits = table->inh;
	plan->join_type = type;
	foreach(cell, quals)
	{
		if (!add_key(plan, generator, lfirst(cell)))
			plan->quals = lappend(plan->quals, lfirst(cell));
	}
	return plan->operators != NIL && add_attributes(plan, generator, stock) ? stage.plan : stock;
}
