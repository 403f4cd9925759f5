/*
 * compat.c
 *	  Shims over the differences between PostgreSQL 15, 16, 17 and 18.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/stratnum.h"
#include "access/multixact.h"
#include "access/xloginsert.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "storage/proc.h"
#include "commands/vacuum.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat/compat.h"

#if PG_VERSION_NUM >= 160000
#include "nodes/queryjumble.h"
#else
#include "utils/queryjumble.h"
#endif

#if PG_VERSION_NUM < 160000
bool
object_ownercheck(Oid classid, Oid objectid, Oid roleid)
{
	switch (classid)
	{
		case RelationRelationId:
			return pg_class_ownercheck(objectid, roleid);
		case DatabaseRelationId:
			return pg_database_ownercheck(objectid, roleid);
		case NamespaceRelationId:
			return pg_namespace_ownercheck(objectid, roleid);
		case ExtensionRelationId:
			return pg_extension_ownercheck(objectid, roleid);
		default:
			elog(ERROR, "unexpected catalog %u", classid);
	}
}

AclResult
object_aclcheck(Oid classid, Oid objectid, Oid roleid, AclMode mode)
{
	if (classid == NamespaceRelationId)
		return pg_namespace_aclcheck(objectid, roleid, mode);
	if (classid != ProcedureRelationId)
		elog(ERROR, "unexpected catalog %u", classid);
	return pg_proc_aclcheck(objectid, roleid, mode);
}
#endif

#if PG_VERSION_NUM < 170000
Oid
get_rel_relam(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Oid method;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	method = ((Form_pg_class) GETSTRUCT(tuple))->relam;
	ReleaseSysCache(tuple);
	return method;
}
#else
BlockNumber
next_sampled_block(ReadStream *blocks)
{
	Buffer buffer = read_stream_next_buffer(blocks, NULL);
	BlockNumber block;

	if (!BufferIsValid(buffer))
		return InvalidBlockNumber;
	block = BufferGetBlockNumber(buffer);
	ReleaseBuffer(buffer);
	return block;
}
#endif

void
report_vacuum(Relation rel, BlockNumber pages, int64 rows, TimestampTz started)
{
#if PG_VERSION_NUM >= 180000
	vac_update_relstats(rel, pages, (double) rows, 0, 0, false, InvalidTransactionId,
						InvalidMultiXactId, NULL, NULL, false);
	pgstat_report_vacuum(RelationGetRelid(rel), false, rows, 0, started);
#else
	vac_update_relstats(rel, pages, (double) rows, 0, false, InvalidTransactionId,
						InvalidMultiXactId, NULL, NULL, false);
	pgstat_report_vacuum(RelationGetRelid(rel), false, rows, 0);
#endif
}

void
vacuum_pause(void)
{
#if PG_VERSION_NUM >= 180000
	vacuum_delay_point(false);
#else
	vacuum_delay_point();
#endif
}

void
recheck_init(EPQState *recheck, EState *executor)
{
#if PG_VERSION_NUM >= 160000
	EvalPlanQualInit(recheck, executor, NULL, NIL, -1, NIL);
#else
	EvalPlanQualInit(recheck, executor, NULL, NIL, -1);
#endif
}

void
heap_update_unindexed(Relation rel, ItemPointer old, HeapTuple tuple)
{
#if PG_VERSION_NUM >= 160000
	TU_UpdateIndexes indexes;

	simple_heap_update(rel, old, tuple, &indexes);
#else
	simple_heap_update(rel, old, tuple);
#endif
}

TableChanges
table_changes(Oid relid)
{
	const PgStat_StatTabEntry *counts = pgstat_fetch_stat_tabentry(relid);

	if (counts == NULL)
		return (TableChanges){0};
#if PG_VERSION_NUM >= 160000
	return (TableChanges){counts->mod_since_analyze, counts->last_analyze_time,
						  counts->last_autoanalyze_time};
#else
	return (TableChanges){counts->changes_since_analyze, counts->analyze_timestamp,
						  counts->autovac_analyze_timestamp};
#endif
}

Oid
relation_file_number(Relation rel)
{
#if PG_VERSION_NUM >= 160000
	return rel->rd_locator.relNumber;
#else
	return rel->rd_node.relNode;
#endif
}

Oid
relation_tablespace(Relation rel)
{
#if PG_VERSION_NUM >= 160000
	return rel->rd_locator.spcOid;
#else
	return rel->rd_node.spcNode;
#endif
}

bool
collation_is_bytewise(Oid collation)
{
	return !OidIsValid(collation) || get_collation_isdeterministic(collation);
}

List *
btree_meanings(Oid opno)
{
	List *meanings = NIL;
	ListCell *cell;

#if PG_VERSION_NUM >= 180000
	foreach(cell, get_op_index_interpretation(opno))
	{
		const OpIndexInterpretation *found = lfirst(cell);
		int strategy = (int) found->cmptype;
#else
	foreach(cell, get_op_btree_interpretation(opno))
	{
		const OpBtreeInterpretation *found = lfirst(cell);
		int strategy = found->strategy;
#endif
		BtreeMeaning *meaning;

		/* "<>" is listed too, as the negator of a member */
		if (strategy > BTMaxStrategyNumber)
			continue;
		meaning = palloc(sizeof(BtreeMeaning));
		*meaning =
			(BtreeMeaning){found->opfamily_id, strategy, found->oplefttype, found->oprighttype};
		meanings = lappend(meanings, meaning);
	}
	return meanings;
}

Oid
ordering_op_family(Oid sortop, bool *descending)
{
	Oid family;
	Oid type;
#if PG_VERSION_NUM >= 180000
	CompareType strategy;
#else
	int16 strategy;
#endif

	if (!get_ordering_op_properties(sortop, &family, &type, &strategy))
		elog(ERROR, "operator %u is not a valid ordering operator", sortop);
	*descending = (int) strategy == BTGreaterStrategyNumber;
	return family;
}

SortGroupClause *
make_sort_group_clause(Index ref, Oid eqop, Oid sortop, bool nulls_first, bool hashable)
{
	SortGroupClause *clause = makeNode(SortGroupClause);

	clause->tleSortGroupRef = ref;
	clause->eqop = eqop;
	clause->sortop = sortop;
	clause->nulls_first = nulls_first;
	clause->hashable = hashable;
#if PG_VERSION_NUM >= 180000
	if (OidIsValid(sortop))
		(void) ordering_op_family(sortop, &clause->reverse_sort);
#endif
	return clause;
}

Node *
grouped_expression(const RangeTblEntry *rte, AttrNumber attno)
{
#if PG_VERSION_NUM >= 180000
	if (rte->rtekind == RTE_GROUP)
		return list_nth(rte->groupexprs, attno - 1);
#endif
	return NULL;
}

Node *
flatten_join_aliases(Query *query, Node *node)
{
#if PG_VERSION_NUM >= 160000
	return flatten_join_alias_vars(NULL, query, node);
#else
	return flatten_join_alias_vars(query, node);
#endif
}

void
var_mark_nullable(Var *var, int join)
{
#if PG_VERSION_NUM >= 160000
	var->varnullingrels = bms_add_member(var->varnullingrels, join);
#endif
}

List *
rte_columns(RangeTblEntry *rte)
{
	List *columns;

#if PG_VERSION_NUM >= 180000
	expandRTE(rte, 1, 0, VAR_RETURNING_DEFAULT, -1, true, NULL, &columns);
#else
	expandRTE(rte, 1, 0, -1, true, NULL, &columns);
#endif
	return columns;
}

void
executor_run_once(QueryDesc *query)
{
#if PG_VERSION_NUM >= 180000
	ExecutorRun(query, ForwardScanDirection, 0);
#else
	ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
}

List *
planner_group_clauses(const PlannerInfo *root)
{
#if PG_VERSION_NUM >= 160000
	return root->processed_groupClause;
#else
	return root->parse->groupClause;
#endif
}

/* Before PostgreSQL 18, being disabled is part of a path's cost. */
void
path_add_disabled(Path *path, const Path *input)
{
#if PG_VERSION_NUM >= 180000
	path->disabled_nodes += input->disabled_nodes;
#endif
}

bool
column_is_virtual(Oid relid, AttrNumber attno)
{
#if PG_VERSION_NUM >= 180000
	return get_attgenerated(relid, attno) == ATTRIBUTE_GENERATED_VIRTUAL;
#else
	return false;
#endif
}

bool
rte_names_relation(const RangeTblEntry *rte)
{
	/* Since 16 an expanded view keeps its identity on the subquery's entry. */
	return rte->rtekind == RTE_RELATION || (rte->rtekind == RTE_SUBQUERY && OidIsValid(rte->relid));
}

void
planned_add_relation(PlannedStmt *planned, const Query *query, const RangeTblEntry *rte)
{
	RangeTblEntry *flat = palloc(sizeof(RangeTblEntry));

	*flat = *rte;
	flat->subquery = NULL;
	planned->rtable = lappend(planned->rtable, flat);
#if PG_VERSION_NUM >= 160000
	if (flat->perminfoindex != 0)
	{
		planned->permInfos =
			lappend(planned->permInfos, getRTEPermissionInfo(query->rteperminfos, flat));
		flat->perminfoindex = list_length(planned->permInfos);
	}
#endif
#if PG_VERSION_NUM >= 180000
	planned->unprunableRelids =
		bms_add_member(planned->unprunableRelids, list_length(planned->rtable));
#endif
}

void
query_forget_permissions(Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
	{
		RangeTblEntry *rte = lfirst(cell);

#if PG_VERSION_NUM >= 160000
		rte->perminfoindex = 0;
#else
		rte->checkAsUser = InvalidOid;
		rte->requiredPerms = 0;
		rte->selectedCols = NULL;
#endif
	}
#if PG_VERSION_NUM >= 160000
	query->rteperminfos = NIL;
#endif
}

RangeType *
range_of_bounds(TypeCacheEntry *type, RangeBound *lower, RangeBound *upper)
{
#if PG_VERSION_NUM >= 160000
	return range_serialize(type, lower, upper, false, NULL);
#else
	return range_serialize(type, lower, upper, false);
#endif
}

void
wal_writer_wake(void)
{
#if PG_VERSION_NUM >= 180000
	ProcNumber number = ((volatile PROC_HDR *) ProcGlobal)->walwriterProc;
	Latch *latch = number != INVALID_PROC_NUMBER ? &GetPGProcByNumber(number)->procLatch : NULL;
#else
	Latch *latch = ((volatile PROC_HDR *) ProcGlobal)->walwriterLatch;
#endif

	if (latch != NULL)
		SetLatch(latch);
}

/*
 * GenericXLogFinish() copies the page twice and compares it byte by byte, which
 * is 6% of a one-row transaction.  Its record is a list of offsets, lengths and
 * bytes in every version that compat.h accepts, so this writes that directly.
 */
void
page_extend_logged(Buffer buffer, const void *low, Size low_size, const void *high, Size high_size)
{
	char *page = BufferGetPage(buffer);
	OffsetNumber size = (OffsetNumber) (low_size + high_size);
	OffsetNumber upper = ((PageHeader) page)->pd_upper - size;
	OffsetNumber fragments[] = {offsetof(PageHeaderData, pd_upper), sizeof(upper), upper, upper,
								size};
	XLogRecPtr end;

	XLogBeginInsert();
	START_CRIT_SECTION();
	if (low_size > 0)
		memcpy(page + upper, low, low_size);
	memcpy(page + upper + low_size, high, high_size);
	((PageHeader) page)->pd_upper = upper;
	MarkBufferDirty(buffer);
	XLogRegisterBuffer(0, buffer, REGBUF_STANDARD);
	XLogRegisterBufData(0, (char *) fragments, sizeof(fragments));
	XLogRegisterBufData(0, page + upper, size);
	end = XLogInsert(RM_GENERIC_ID, 0);
	PageSetLSN(page, end);
	END_CRIT_SECTION();
}

void
query_compute_id(Query *query, const char *text)
{
	if (!IsQueryIdEnabled())
		return;
#if PG_VERSION_NUM >= 160000
	(void) JumbleQuery(query);
#else
	(void) JumbleQuery(query, text);
#endif
}
