/*
 * privileges.c
 *	  Decides whether the current role may be shown values of rows.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "catalog/fingerprint.h"
#include "catalog/privileges.h"
#include "compat/compat.h"

typedef struct SourceWalk
{
	int sources;
	List
		*views; /* OIDs of those already entered; before PostgreSQL 16 a view's rule names itself */
	List *tables; /* that it has come to */
} SourceWalk;

static bool has_closed_source(Node *node, SourceWalk *walk);

bool
may_read_rows(Oid relid)
{
	bool is_missing = false;
	Oid schema = get_rel_namespace(relid);

	return OidIsValid(schema) &&
		   pg_class_aclcheck_ext(relid, GetUserId(), ACL_SELECT, &is_missing) == ACLCHECK_OK &&
		   object_aclcheck(NamespaceRelationId, schema, GetUserId(), ACL_USAGE) == ACLCHECK_OK &&
		   check_enable_rls(relid, InvalidOid, true) != RLS_ENABLED;
}

bool
may_read_everything(void)
{
	return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_DATA) &&
		   has_bypassrls_privilege(GetUserId());
}

/* Nothing records what a function in SQL or a procedural language reads. */
static bool
may_read_any_table(Oid function, void *unused)
{
	HeapTuple tuple;
	Oid language;

	if (function < FirstNormalObjectId)
		return false;
	if (!HeapTupleIsValid(tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function))))
		return true;
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	ReleaseSysCache(tuple);
	return language != ClanguageId && language != INTERNALlanguageId;
}

static bool
view_has_closed_source(Oid view, SourceWalk *walk)
{
	Query *query;

	if (list_member_oid(walk->views, view))
		return false;
	walk->views = lappend_oid(walk->views, view);
	query = stored_view_query(view);
	return query == NULL || has_closed_source((Node *) query, walk);
}

/*
 * A function can fail on a row that the view would have filtered out, and quote it.  So the role
 * must be able to read the view's tables too.
 */
static bool
has_closed_source(Node *node, SourceWalk *walk)
{
	if (node == NULL)
		return false;
	CHECK_FOR_INTERRUPTS();
	if (IsA(node, RangeTblEntry))
	{
		const RangeTblEntry *rte = (RangeTblEntry *) node;

		if (rte->rtekind != RTE_RELATION)
			return false;
		if (rte->relkind == RELKIND_VIEW)
			return view_has_closed_source(rte->relid, walk);
		walk->tables = list_append_unique_oid(walk->tables, rte->relid);
		return (walk->sources & SOURCE_TABLES) && !may_read_rows(rte->relid);
	}
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_closed_source, walk, QTW_EXAMINE_RTES_BEFORE);

	/* An aggregate's own entry does not tell the language of its steps. */
	if ((walk->sources & SOURCE_FUNCTIONS) &&
		((IsA(node, Aggref) && ((Aggref *) node)->aggfnoid >= FirstNormalObjectId) ||
		 check_functions_in_node(node, may_read_any_table, NULL)))
		return true;
	return expression_tree_walker(node, has_closed_source, walk);
}

bool
may_read_sources(Query *query, int sources)
{
	SourceWalk walk = {.sources = sources};

	return may_read_everything() || !has_closed_source((Node *) query, &walk);
}

bool
may_read_sources_of_view(Oid view, int sources)
{
	SourceWalk walk = {.sources = sources};

	return may_read_everything() || !view_has_closed_source(view, &walk);
}

List *
view_tables(Oid view)
{
	SourceWalk walk = {0};

	(void) view_has_closed_source(view, &walk);
	return walk.tables;
}

static bool
has_trigger_that_may_read(Oid relid)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool found = false;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1, &key);
	while (!found && (tuple = systable_getnext(scan)) != NULL)
		found = may_read_any_table(((Form_pg_trigger) GETSTRUCT(tuple))->tgfoid, NULL);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

bool
may_read_with_triggers(Oid relid)
{
	return may_read_everything() || (may_read_rows(relid) && !has_trigger_that_may_read(relid));
}

const char *
shown_error(const char *message, bool may_read)
{
	return may_read || message == NULL || message[0] == '\0' ?
			   message :
			   "hidden, as it may quote rows that this role cannot read";
}
