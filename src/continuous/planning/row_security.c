/*
 * row_security.c
 *	  Finds the policies that the rewriter has put on a definition's tables.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"

#include "catalog/dependencies.h"
#include "catalog/query.h"
#include "compat/permissions.h"
#include "continuous/planning/row_security.h"
#include "plan/algebra/statement.h"

typedef struct TableReads
{
	List *entries;	/* each RangeTblEntry of a table */
	List *borrowed; /* the OIDs of those that are read with another role's rights */
} TableReads;

static bool
find_table_reads(Node *node, TableReads *reads)
{
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, find_table_reads, reads);
	foreach(cell, ((Query *) node)->rtable)
	{
		RangeTblEntry *rte = lfirst(cell);
		Oid role;

		if (rte->rtekind != RTE_RELATION)
			continue;
		reads->entries = lappend(reads->entries, rte);
		if (OidIsValid(role = rte_checked_role((Query *) node, rte)) && role != GetUserId())
			reads->borrowed = lappend_oid(reads->borrowed, rte->relid);
	}
	return query_tree_walker((Query *) node, find_table_reads, reads, 0);
}

static TableReads
table_reads(const Query *definition)
{
	TableReads reads = {0};

	(void) find_table_reads((Node *) unconstify(Query *, definition), &reads);
	return reads;
}

static Node *
replace_current_role(Node *node, void *name)
{
	const SQLValueFunction *call = (const SQLValueFunction *) node;

	if (node != NULL && IsA(node, SQLValueFunction) &&
		(call->op == SVFOP_CURRENT_ROLE || call->op == SVFOP_CURRENT_USER ||
		 call->op == SVFOP_USER))
		return (Node *) makeConst(NAMEOID, -1, C_COLLATION_OID, NAMEDATALEN,
								  DirectFunctionCall1(namein, CStringGetDatum(name)), false, false);
	return expression_tree_mutator(node, replace_current_role, name);
}

void
policies_name_owner(Query *definition, Oid owner)
{
	ListCell *cell;

	foreach(cell, table_reads(definition).entries)
	{
		RangeTblEntry *rte = lfirst(cell);

		if (rte->securityQuals != NIL)
			rte->securityQuals = (List *) replace_current_role((Node *) rte->securityQuals,
															   GetUserNameFromId(owner, false));
	}
}

int64
policies_hash(const Query *definition, const List *tables)
{
	uint64 hash = 0;
	ListCell *cell;

	foreach(cell, table_reads(definition).entries)
	{
		const RangeTblEntry *rte = lfirst(cell);
		const char *quals;

		if (rte->securityQuals == NIL || !list_member_oid(tables, rte->relid))
			continue;
		quals = nodeToString(rte->securityQuals);
		hash = hash_bytes_extended((const unsigned char *) quals, (int) strlen(quals),
								   hash + foreach_current_index(cell) + 1);
	}
	return (int64) hash;
}

void
check_borrowed_tables(const Query *definition, const List *tables)
{
	ListCell *cell;

	foreach(cell, table_reads(definition).borrowed)
	{
		if (list_member_oid(tables, lfirst_oid(cell)))
			query_check_whole_input(lfirst_oid(cell));
	}
}

static bool
is_users_function(Oid function, void *context)
{
	return function >= FirstNormalObjectId;
}

static bool
calls_users_function(Node *node, void *context)
{
	return node != NULL && (check_functions_in_node(node, is_users_function, NULL) ||
							expression_tree_walker(node, calls_users_function, NULL));
}

void
policies_check(const List *quals)
{
	const char *part = calls_users_function((Node *) unconstify(List *, quals), NULL) ?
						   "a function that is not built in" :
						   expr_varying_part(quals, ~VARIES_WITH_SETTINGS);

	if (part != NULL)
		refuse_with_hint(psprintf("a row security policy that uses %s", part), POLICY_HINT);
}
