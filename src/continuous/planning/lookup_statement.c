/*
 * lookup_statement.c
 *	  Writes the statement by which a continuous query looks a key up.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "continuous/planning/statement_join.h"
#include "shmem/lookups.h"
#include "storage/attachment.h"

static bool
is_attached(const StatementJoinPlan *plan)
{
	List *family = plan->inherits ? find_all_inheritors(plan->relid, AccessShareLock, NULL) :
									list_make1_oid(plan->relid);
	ListCell *cell;

	foreach(cell, family)
	{
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_PARTITIONED_TABLE &&
			!relation_is_attached(lfirst_oid(cell)))
			return false;
	}
	return true;
}

static const char *
attribute_name(const StatementJoinPlan *plan, int attribute)
{
	return quote_identifier(get_attname(plan->relid, (AttrNumber) attribute, false));
}

static char *
statement_text(const StatementJoinPlan *plan)
{
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfoString(&sql, plan->attributes ? "SELECT" : "SELECT true");
	foreach(cell, plan->attributes)
		appendStringInfo(&sql, "%s %s", foreach_current_index(cell) > 0 ? "," : "",
						 attribute_name(plan, lfirst_int(cell)));
	appendStringInfo(&sql, " FROM %s%s", plan->inherits ? "" : "ONLY ",
					 quote_qualified_identifier(get_namespace_name(get_rel_namespace(plan->relid)),
												get_rel_name(plan->relid)));
	foreach(cell, plan->key_attributes)
	{
		int k = foreach_current_index(cell);

		appendStringInfo(
			&sql, " %s %s = $%d::%s", k > 0 ? "AND" : "WHERE",
			attribute_name(plan, lfirst_int(cell)), k + 1,
			format_type_extended(exprType(list_nth(plan->keys, k)), -1, FORMAT_TYPE_TYPEMOD_GIVEN));
	}
	return sql.data;
}

/* The parser chooses operators and collations afresh, and may add a row security policy. */
static bool
means_the_join(const StatementJoinPlan *plan, const Query *query)
{
	List *quals = make_ands_implicit((Expr *) query->jointree->quals);
	ListCell *cell;

	foreach(cell, quals)
	{
		const OpExpr *equality = lfirst(cell);

		if (!IsA(equality, OpExpr) ||
			equality->opno != list_nth_oid(plan->operators, foreach_current_index(cell)) ||
			equality->inputcollid != list_nth_oid(plan->collations, foreach_current_index(cell)))
			return false;
	}
	return linitial_node(RangeTblEntry, query->rtable)->securityQuals == NIL;
}

/* The owner may reach the table only through a view. */
static bool
may_name_table(const StatementJoinPlan *plan)
{
	return object_aclcheck(NamespaceRelationId, get_rel_namespace(plan->relid), GetUserId(),
						   ACL_USAGE) == ACLCHECK_OK;
}

Query *
statement_join_declare(const StatementJoinPlan *plan, const Executable *executable, int number)
{
	Declaration declaration = {.owner = GetUserId(), .search_path = "pg_catalog"};
	Query *query = NULL;

	if (is_attached(plan) && may_name_table(plan))
	{
		declaration.sql = statement_text(plan);
		query = declaration_analyze(&declaration);
	}
	if (query != NULL && !means_the_join(plan, query))
		query = NULL;
	if (executable->share.number == 0 && !executable->flow->is_simulated)
		lookup_declare(executable->flow->anchor, number, query ? &declaration : NULL);
	return query;
}
