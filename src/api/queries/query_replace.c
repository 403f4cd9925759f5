/*
 * query_replace.c
 *	  weir.replace, which makes a new query for a result that is already there.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "commands/view.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "api/queries/result_guards.h"
#include "api/streams/stream_api.h"
#include "catalog/confine.h"
#include "catalog/declaration.h"
#include "catalog/label.h"
#include "continuous/planning/definition.h"
#include "continuous/running/restore.h"
#include "continuous/state/state_log.h"
#include "continuous/running/step.h"
#include "stream/consumer.h"
#include "stream/stream_am.h"

static Query *
analyze_replacement(char *sql)
{
	ErrorContextCallback context = {error_context_stack, locate_error_in, sql};
	List *statements;
	Query *query = NULL;

	error_context_stack = &context;
	if (list_length(statements = raw_parser(sql, RAW_PARSE_DEFAULT)) == 1)
		query = parse_analyze_fixedparams(linitial(statements), sql, NULL, 0, NULL);
	error_context_stack = context.previous;
	if (query == NULL || query->commandType != CMD_SELECT)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a continuous query must be a single SELECT"),
				errhint("Pass one SELECT statement, without INTO."));
	return query;
}

static void
refuse_if_followed(Oid result)
{
	ListCell *cell;

	foreach(cell, relation_is_stream(result) ? NIL : continuous_queries())
	{
		const ContinuousQuery *reader = lfirst(cell);

		if (list_member_oid(reader->inputs, result))
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					errmsg("cannot replace a query whose result table the query \"%s\" follows",
						   get_rel_name(reader->result)),
					errhint("Drop that one first."));
	}
}

/* A result may have gained columns that are not the query's, so the old definition decides. */
static void
refuse_fewer_columns(const ContinuousQuery *old, Query *definition)
{
	if (count_nonjunk_tlist_entries(definition->targetList) <
		list_length(column_types(old->definition)))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the query has fewer columns than the one that it replaces"),
				errhint("Give it columns of the same types, in the same order."));
}

List *
query_positions(const ContinuousQuery *query)
{
	List *positions = NIL;
	ListCell *cell;

	foreach(cell, query->read)
	{
		Relation rel = open_stream(lfirst_oid(cell), AccessShareLock);
		Directory directory;
		Snapshot snapshot;
		int64 position;

		directory_open(&directory, rel, AccessShareLock);
		snapshot = snapshot_of_now(&directory);
		position = state_read(&directory, snapshot).base +
				   consumer_position(&directory, snapshot, query->options.consumer);
		positions = lappend(positions, number_text(position));
		UnregisterSnapshot(snapshot);
		directory_close(&directory);
		table_close(rel, NoLock);
	}
	return positions;
}

static void
run_on_latest_rows(const char *sql)
{
	SPI_connect();
	if (SPI_execute_snapshot(SPI_prepare(sql, 0, NULL), NULL, NULL, GetLatestSnapshot(),
							 InvalidSnapshot, false, true, 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql);
	SPI_finish();
	CommandCounterIncrement();
}

/* For QueryOptions.emitted */
static List *
emitted_so_far(const ContinuousQuery *query)
{
	Relation state = open_stream(query->state_log, AccessShareLock);
	TimestampTz horizon;
	TimestampTz watermark = state_log_watermark(state, &horizon);

	table_close(state, NoLock);
	return lcons(number_text(Max(watermark, horizon)), query_positions(query));
}

/*
 * Empties the result, or one of the query's own streams.  This runs as the owner, since the table's
 * triggers are the owner's code.  Every row must go, so it ignores row security, and takes a new
 * snapshot: the transaction's can be older than the query's last step.  A materialized view is left
 * to its query's first step.
 */
void
query_empty_companion(const ContinuousQuery *query, Oid relid)
{
	Caller caller;

	if (get_rel_relkind(relid) == RELKIND_MATVIEW)
		return;
	result_set_constraints_immediate(query->result);
	caller = act_as_query_owner(query);
	SetUserIdAndSecContext(query->owner,
						   caller.security | SECURITY_RESTRICTED_OPERATION | SECURITY_NOFORCE_RLS);
	run_on_latest_rows(psprintf("%s ONLY %s",
								relation_is_stream(relid) ? "TRUNCATE" : "DELETE FROM",
								qualified_name(relid)));
	return_to_caller(caller);
}

void
query_give_up_rows(const ContinuousQuery *query)
{
	bool keeps_rows = false;
	ListCell *cell;

	foreach(cell, query->options.emits_final ? NIL : query_with_sources(query))
		keeps_rows |=
			((ContinuousQuery *) lfirst(cell))->tables != NIL || query_keeps_matview(lfirst(cell));
	if (!relation_is_stream(query->result) && !keeps_rows)
		query_empty_companion(query, query->result);
}

WEIR_FUNCTION(weir_replace);
Datum
weir_replace(PG_FUNCTION_ARGS)
{
	Oid result = PG_GETARG_OID(0);
	const ContinuousQuery *old = lock_query(result, "weir.replace()");
	Query *definition = analyze_replacement(text_to_cstring(PG_GETARG_TEXT_PP(1)));
	List *emitted = relation_is_stream(result) ? emitted_so_far(old) : NIL;
	List *fields = fields_with(fields_with(query_fields(old), "paused", NULL), "plan", NULL);
	List *inputs = list_copy(old->read);

	LockRelationOid(result, AccessExclusiveLock);

	/* Only its positions can tell which rows a stream has had. */
	if (relation_is_stream(result) && !restore_is_empty(result))
		query_require_started(result);
	refuse_if_followed(result);
	refuse_fewer_columns(old, definition);
	performDeletion(&(ObjectAddress){RelationRelationId, old->definition, 0}, DROP_RESTRICT, 0);
	CommandCounterIncrement();
	query_create(result, definition, fields_with(fields, "emitted", (Node *) emitted), false);
	if (get_rel_relkind(result) == RELKIND_MATVIEW)
	{
		StoreViewQuery(result, definition, true);
		CommandCounterIncrement();
	}

	/* Else the owner's triggers would run as the caller from now on. */
	query_follow_owner(result);
	if (relation_is_stream(result) && !equal(inputs, query_of_result(result)->read))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a query whose result is a stream must go on reading the same streams"),
				errhint("It could not tell what the stream already has. Make a new query."));
	PG_RETURN_VOID();
}
