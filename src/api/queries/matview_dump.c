/*
 * matview_dump.c
 *	  Carries the rows of continuous materialized views through pg_dump.
 *
 * pg_dump leaves a materialized view's rows out, and has the restore refresh it.  That would lose
 * what was computed from rows that have expired, and would not match the query's state.  So the
 * rows travel as text in weir.dumped_rows, which stays empty as weir.dumped_position does.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"

#include "api/api.h"
#include "api/queries/matviews.h"
#include "api/queries/query_api.h"
#include "api/view_row.h"
#include "catalog/confine.h"
#include "catalog/fingerprint.h"
#include "catalog/privileges.h"
#include "compat/compat.h"
#include "compat/matviews.h"
#include "continuous/running/restore.h"
#include "storage/attachment.h"

/* Rows go in pieces of about this size, so that the trigger opens the view seldom. */
#define PIECE_BYTES (256 * 1024)

enum
{
	COLUMN_VIEW,
	COLUMN_IS_FIRST,
	COLUMN_ROWS,
	COLUMNS
};

/*
 * pg_dump locks each table that it dumps, in this session or in that of its leader.  So a dump of
 * one schema does not get the rows of another's views.  A runner also has a stronger lock.
 */
static bool
is_being_dumped(Oid table)
{
	LockData *all = GetLockStatusData();
	List *readers = NIL;
	List *others = NIL;

	for (const LockInstanceData *lock = all->locks; lock < all->locks + all->nelements; lock++)
	{
		if (lock->locktag.locktag_type != LOCKTAG_RELATION ||
			lock->locktag.locktag_field1 != MyDatabaseId || lock->locktag.locktag_field2 != table)
			continue;
		if (lock->holdMask == LOCKBIT_ON(AccessShareLock))
			readers = lappend_int(readers, lock->pid);
		else
			others = lappend_int(others, lock->pid);
	}
	pfree(all->locks);
	return list_difference_int(readers, others) != NIL;
}

bool
matview_is_dumped(const ContinuousQuery *query)
{
	return query_keeps_matview(query) && may_read_rows(query->result) &&
		   (query->is_restored || restore_check(query) == NULL) && is_being_dumped(query->rejects);
}

/* Does it rely on a primary key, itself or through another materialized view that it names? */
static bool
is_made_after_data(Node *node, List **seen)
{
	const RangeTblEntry *rte = (const RangeTblEntry *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return ((Query *) node)->constraintDeps != NIL ||
			   query_tree_walker((Query *) node, is_made_after_data, seen, QTW_EXAMINE_RTES_BEFORE);
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, is_made_after_data, seen);
	if (rte->rtekind != RTE_RELATION || rte->relkind != RELKIND_MATVIEW ||
		list_member_oid(*seen, rte->relid))
		return false;
	*seen = lappend_oid(*seen, rte->relid);
	return is_made_after_data((Node *) stored_view_query(rte->relid), seen);
}

/* The anchor would come after such a view, and so too late for the query's positions. */
void
matview_check_dumpable(const ContinuousQuery *query)
{
	List *relids = lcons_oid(query->result, list_copy(query->inputs));
	bool has_stream = false;
	ListCell *cell;

	foreach(cell, relids)
		has_stream |= relation_is_stream(lfirst_oid(cell));
	foreach(cell, has_stream ? relids : NIL)
	{
		Oid relid = lfirst_oid(cell);
		List *seen = list_make1_oid(relid);

		/* weir.replace has yet to give the view its new definition. */
		if (get_rel_relkind(relid) == RELKIND_MATVIEW &&
			is_made_after_data(
				(Node *) stored_view_query(relid == query->result ? query->definition : relid),
				&seen))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"cannot maintain a continuous query with a stream and a materialized view that relies on a primary key"),
				errdetail(
					"pg_dump would restore \"%s\" too late to keep what the query has counted.",
					get_rel_name(relid)),
				errhint("List in its GROUP BY all the columns that it selects."));
	}
}

static void
add_piece(FunctionCallInfo fcinfo, Oid view, bool is_first, ArrayBuildState *rows)
{
	ViewRow row = {0};

	put_text(&row, qualified_name(view));
	put(&row, BoolGetDatum(is_first), true);
	put(&row, makeArrayResult(rows, CurrentMemoryContext), true);
	add_result_row(fcinfo, row.values, row.nulls);
}

/* Even an empty view gets a piece, which takes out what an earlier refresh has put in. */
static void
dump_view(FunctionCallInfo fcinfo, Oid view, Snapshot snapshot)
{
	Relation rel = table_open(view, AccessShareLock);
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	TableScanDesc scan = table_beginscan(rel, snapshot, 0, NULL);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir dumped rows", ALLOCSET_DEFAULT_SIZES);

	for (bool is_first = true, has_more = true; has_more; is_first = false)
	{
		MemoryContext previous = MemoryContextSwitchTo(context);
		ArrayBuildState *rows = initArrayResult(TEXTOID, context, true);
		Size bytes = 0;

		while (bytes < PIECE_BYTES &&
			   (has_more = table_scan_getnextslot(scan, ForwardScanDirection, slot)))
		{
			char *row = OidOutputFunctionCall(F_RECORD_OUT, ExecFetchSlotHeapTupleDatum(slot));

			CHECK_FOR_INTERRUPTS();
			rows = accumArrayResult(rows, CStringGetTextDatum(row), false, TEXTOID, context);
			bytes += strlen(row);
		}
		add_piece(fcinfo, view, is_first, rows);
		MemoryContextSwitchTo(previous);
		MemoryContextReset(context);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	MemoryContextDelete(context);
	table_close(rel, AccessShareLock);
}

WEIR_FUNCTION(weir_rows_to_dump);
Datum
weir_rows_to_dump(PG_FUNCTION_ARGS)
{
	Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());
	int level = use_exact_settings();
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);

		if (matview_is_dumped(query))
			dump_view(fcinfo, query->result, snapshot);
	}
	AtEOXact_GUC(false, level);
	UnregisterSnapshot(snapshot);
	return (Datum) 0;
}

static void
remove_rows(Relation rel)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	TableScanDesc scan = table_beginscan(rel, snapshot, 0, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		CHECK_FOR_INTERRUPTS();
		simple_table_tuple_delete(rel, &slot->tts_tid, snapshot);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	UnregisterSnapshot(snapshot);
}

static void
insert_rows(Relation rel, ArrayType *rows)
{
	EState *executor = CreateExecutorState();
	ResultRelInfo *target = makeNode(ResultRelInfo);
	TupleTableSlot *slot = ExecInitExtraTupleSlot(executor, RelationGetDescr(rel), &TTSOpsVirtual);
	ArrayIterator each = array_create_iterator(rows, 0, NULL);
	FmgrInfo input;
	Datum row;
	bool is_null;

	fmgr_info(F_RECORD_IN, &input);
	InitResultRelInfo(target, rel, 0, NULL, 0);
	ExecOpenIndices(target, false);
	while (array_iterate(each, &row, &is_null))
	{
		CHECK_FOR_INTERRUPTS();
		if (is_null)
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("a dumped row is null"),
					errhint("Only pg_dump should make rows for weir.dumped_rows."));
		ExecStoreHeapTupleDatum(
			InputFunctionCall(&input, TextDatumGetCString(row), rel->rd_rel->reltype, -1), slot);
		matview_insert(target, executor, slot);
	}
	ExecCloseIndices(target);
	ExecResetTupleTable(executor->es_tupleTable, false);
	FreeExecutorState(executor);
}

static bool
awaits_rows(Oid view)
{
	const ContinuousQuery *query = query_of_result(view);

	return query != NULL && query_keeps_matview(query) && !query->is_restored;
}

/* As in a refresh, the functions of its domains and indexes run as its owner. */
static void
restore_piece(Oid view, bool is_first, ArrayType *rows)
{
	Relation rel;
	Caller caller;

	require_owner(view);
	rel = table_open(view, RowExclusiveLock);
	if (awaits_rows(view))
	{
		restore_session_begin();
		caller = act_as_owner(rel->rd_rel->relowner, "pg_catalog");
		CommandCounterIncrement();
		if (is_first)
			remove_rows(rel);
		insert_rows(rel, rows);
		return_to_caller(caller);
	}
	table_close(rel, NoLock);
}

WEIR_FUNCTION(weir_restore_rows);
Datum
weir_restore_rows(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = require_trigger(fcinfo, TRIGGER_EVENT_BEFORE | TRIGGER_EVENT_ROW);
	Datum values[COLUMNS];
	bool nulls[COLUMNS];
	Oid view;

	if (RelationGetRelid(trigger->tg_relation) !=
		get_relname_relid("dumped_rows", get_namespace_oid("weir", true)))
		refuse_trigger(fcinfo);
	heap_deform_tuple(trigger->tg_trigtuple, RelationGetDescr(trigger->tg_relation), values, nulls);

	/* The trigger comes before the table's constraints, which will report this. */
	if (nulls[COLUMN_VIEW] || nulls[COLUMN_IS_FIRST] || nulls[COLUMN_ROWS])
		return PointerGetDatum(trigger->tg_trigtuple);

	/* The view may have been left out of the restore, and a running query computes its own rows. */
	view = RangeVarGetRelid(
		makeRangeVarFromNameList(textToQualifiedNameList(DatumGetTextPP(values[COLUMN_VIEW]))),
		NoLock, true);
	if (awaits_rows(view))
		restore_piece(view, DatumGetBool(values[COLUMN_IS_FIRST]),
					  DatumGetArrayTypeP(values[COLUMN_ROWS]));
	return PointerGetDatum(NULL);
}
