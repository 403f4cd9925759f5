/*
 * query_functions.c
 *	  Changes what a continuous query's label says: its options, and whether it runs.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "catalog/label.h"
#include "catalog/settings.h"
#include "catalog/stream_options.h"
#include "storage/journal.h"
#include "stream/stream_am.h"

/* The start of the last transaction that held up a query */
static TimestampTz queries_locked_in;

bool
queries_locked(void)
{
	return queries_locked_in == GetCurrentTransactionStartTimestamp();
}

/* While we wait, another transaction can give the query a new anchor. */
const ContinuousQuery *
query_lock_anchor(Oid result)
{
	const ContinuousQuery *query;
	Oid locked = InvalidOid;

	LockRelationOid(result, AccessShareLock);
	queries_locked_in = GetCurrentTransactionStartTimestamp();
	while ((query = query_of_result(result)) != NULL && query->anchor != locked)
		LockRelationOid(locked = query->anchor, ExclusiveLock);
	return query;
}

const ContinuousQuery *
lock_query(Oid result, const char *command)
{
	const ContinuousQuery *query;

	require_preload();
	PreventCommandIfReadOnly(command);
	PreventCommandIfParallelMode(command);
	require_owner(result);
	if ((query = query_lock_anchor(result)) == NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not the result of a continuous query", get_rel_name(result)),
				errhint("The view weir.queries lists them."));
	return query;
}

List *
query_fields(const ContinuousQuery *query)
{
	return label_parse(label_get(query->anchor, 0));
}

static void
store_fields(const ContinuousQuery *query, const List *fields)
{
	(void) query_options_parse(fields);
	label_set(query->anchor, 0, label_format(fields));
	journal_note_ddl();
}

List *
query_take_options(Oid result, List *options, List **fields)
{
	List *rest = NIL;
	ListCell *cell;

	foreach(cell, options)
	{
		const DefElem *option = lfirst(cell);

		if (query_option_exists(option->defname) ||
			(strcmp(option->defname, "retention") == 0 && !relation_is_stream(result)))
			*fields = fields_with(*fields, option->defname, option->arg);
		else if (relation_is_stream(result))
			rest = lappend(rest, lfirst(cell));
		else
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("unrecognized option \"weir.%s\"", option->defname),
					errhint("A result table has " QUERY_OPTION_NAMES "."));
	}
	return rest;
}

List *
query_set_options(Oid result, List *options)
{
	const ContinuousQuery *query = lock_query(result, "ALTER TABLE");
	List *fields = query_fields(query);
	List *rest = query_take_options(result, options, &fields);
	QueryOptions changed = query_options_parse(fields);

	if (changed.emits_final != query->options.emits_final ||
		changed.updates_late != query->options.updates_late)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change weir.emit or weir.on_late of a continuous query"),
				errhint("They decide what state it keeps. Make a new query."));
	if (changed.follows_tables != query->options.follows_tables)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change weir.on_table_change of a continuous query"),
				errhint("It decides what state is kept. Make a new query."));
	if (query->options.uses_processing_time && !changed.uses_processing_time)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot turn off weir.processing_time of a continuous query"),
				errhint("Its rows keep the values that they were given. Make a new query."));
	if ((changed.state_ttl == OPTION_UNSET) != (query->options.state_ttl == OPTION_UNSET))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot add or remove weir.state_ttl of a continuous query"),
			errhint(
				"It decides what state is kept, so only its length can change. Make a new query."));
	if (changed.retention != OPTION_UNSET && changed.clocks == NIL)
		refuse_retention();
	store_fields(query, fields);
	return rest;
}

WEIR_FUNCTION(weir_pause);
Datum
weir_pause(PG_FUNCTION_ARGS)
{
	const ContinuousQuery *query = lock_query(PG_GETARG_OID(0), "weir.pause()");

	store_fields(query, fields_with(query_fields(query), "paused", (Node *) makeString("true")));
	PG_RETURN_VOID();
}

WEIR_FUNCTION(weir_resume);
Datum
weir_resume(PG_FUNCTION_ARGS)
{
	const ContinuousQuery *query;

	lock_restores_for(query_of_result(PG_GETARG_OID(0)));
	query = lock_query(PG_GETARG_OID(0), "weir.resume()");
	store_fields(query, fields_with(fields_with(query_fields(query), "paused", NULL), "epoch",
									(Node *) makeString(random_name())));
	if (!query->is_restored || list_member_oid(query->read, InvalidOid))
		query_follow_tables_again(query);
	if (!query->is_restored)
		query_resume_restored(query->anchor);
	PG_RETURN_VOID();
}
