/*
 * permissions.c
 *	  Before 16 a range table entry holds its own privileges; since then a list beside it does.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "parser/parse_relation.h"
#include "storage/lockdefs.h"
#include "utils/lsyscache.h"

#include "compat/permissions.h"

#if PG_VERSION_NUM >= 160000
#define CHECK_PARAMETERS List *rtable, List *infos, bool report
#define CHECK_ARGUMENTS rtable, infos, report
#define PLANNED_INFOS(planned) ((planned)->permInfos)
#define PARSED_INFOS(parse) ((parse)->p_rteperminfos)
#else
#define CHECK_PARAMETERS List *rtable, bool report
#define CHECK_ARGUMENTS rtable, report
#define PLANNED_INFOS(planned) NIL
#define PARSED_INFOS(parse) NIL
#endif

/* While a query starts: the query, and the hook that is to be spared its range table */
static const QueryDesc *starting;
static ExecutorCheckPerms_hook_type spared_hook;

static void
check_with_hook(List *rtable, List *infos)
{
#if PG_VERSION_NUM >= 160000
	(void) ExecCheckPermissions(rtable, infos, true);
#else
	(void) ExecCheckRTPerms(rtable, true);
#endif
}

static void
check_without_hook(List *rtable, List *infos)
{
	ExecutorCheckPerms_hook_type hook = ExecutorCheckPerms_hook;

	ExecutorCheckPerms_hook = NULL;
	PG_TRY();
	{
		check_with_hook(rtable, infos);
	}
	PG_FINALLY();
	{
		ExecutorCheckPerms_hook = hook;
	}
	PG_END_TRY();
}

void
planned_check_permissions(const PlannedStmt *planned)
{
	check_without_hook(planned->rtable, PLANNED_INFOS(planned));
}

void
parse_check_permissions(const ParseState *parse)
{
	check_without_hook(parse->p_rtable, PARSED_INFOS(parse));
}

void
parse_report_permissions(const ParseState *parse)
{
	check_with_hook(parse->p_rtable, PARSED_INFOS(parse));
}

/* A function that is called while the query starts may run queries, which the hook must see. */
static bool
skip_starting_query(CHECK_PARAMETERS)
{
	if (rtable != starting->plannedstmt->rtable)
		return spared_hook(CHECK_ARGUMENTS);
	ExecutorCheckPerms_hook = spared_hook;
	return true;
}

void
start_without_permission_hook(QueryDesc *query, int flags, ExecutorStart_hook_type start)
{
	const QueryDesc *outer = starting;
	ExecutorCheckPerms_hook_type hook = ExecutorCheckPerms_hook;

	if (hook == NULL)
	{
		start(query, flags);
		return;
	}
	if (hook != skip_starting_query)
		spared_hook = hook;
	starting = query;
	ExecutorCheckPerms_hook = skip_starting_query;
	PG_TRY();
	{
		start(query, flags);
	}
	PG_FINALLY();
	{
		starting = outer;
		if (ExecutorCheckPerms_hook == skip_starting_query || hook == skip_starting_query)
			ExecutorCheckPerms_hook = hook;
	}
	PG_END_TRY();
}

Oid
rte_checked_role(const Query *query, const RangeTblEntry *rte)
{
#if PG_VERSION_NUM >= 160000
	return rte->perminfoindex == 0 ?
			   InvalidOid :
			   list_nth_node(RTEPermissionInfo, query->rteperminfos, rte->perminfoindex - 1)
				   ->checkAsUser;
#else
	return rte->checkAsUser;
#endif
}

List *
planned_checked_relations(const PlannedStmt *planned)
{
	List *relids = NIL;
	ListCell *cell;

#if PG_VERSION_NUM >= 160000
	foreach(cell, planned->permInfos)
	{
		const RTEPermissionInfo *access = lfirst(cell);
#else
	foreach(cell, planned->rtable)
	{
		const RangeTblEntry *access = lfirst(cell);
#endif

		if (OidIsValid(access->relid) && access->requiredPerms != ACL_NO_RIGHTS)
			relids = lappend_oid(relids, access->relid);
	}
	return relids;
}

void
planned_add_access(PlannedStmt *planned, Oid relid, AclMode privileges, Bitmapset *columns,
				   Oid role)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);
#if PG_VERSION_NUM >= 160000
	RTEPermissionInfo *access;
#else
	RangeTblEntry *access = rte;
#endif

	rte->rtekind = RTE_RELATION;
	rte->relid = relid;
	rte->relkind = get_rel_relkind(relid);
	rte->rellockmode = privileges == ACL_SELECT ? AccessShareLock : RowExclusiveLock;
	rte->eref = makeAlias(get_rel_name(relid), NIL);
	planned->rtable = lappend(planned->rtable, rte);
#if PG_VERSION_NUM >= 160000
	access = addRTEPermissionInfo(&planned->permInfos, rte);
#endif
#if PG_VERSION_NUM >= 180000
	planned->unprunableRelids =
		bms_add_member(planned->unprunableRelids, list_length(planned->rtable));
#endif
	access->requiredPerms = privileges;
	access->selectedCols = columns;
	access->checkAsUser = role;
}
