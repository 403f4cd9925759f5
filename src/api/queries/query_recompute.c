/*
 * query_recompute.c
 *	  Starts continuous queries afresh, in the transaction that changed what
 *	  their results mean, or refuses the change if a result would lose by that.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "commands/matview.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "catalog/confine.h"
#include "catalog/label.h"
#include "continuous/planning/definition.h"
#include "continuous/planning/plan.h"
#include "continuous/planning/planner.h"
#include "stream/stream_am.h"

QueryChange *
query_change(const ContinuousQuery *query, const char *cause)
{
	QueryChange *change = palloc(sizeof(QueryChange));

	*change = (QueryChange){query->result, cause};
	return change;
}

static bool
has_change(const List *changes, Oid result)
{
	ListCell *cell;

	foreach(cell, changes)
	{
		if (((QueryChange *) lfirst(cell))->result == result)
			return true;
	}
	return false;
}

/*
 * Locks the queries, and adds those that follow their result tables.  A query that has been dropped
 * is left out.
 */
static List *
lock_with_followers(List *changes)
{
	List *locked = NIL;

	for (int i = 0; i < list_length(changes); i++)
	{
		QueryChange *change = list_nth(changes, i);
		const ContinuousQuery *query;
		ListCell *cell;

		if ((query = query_lock_anchor(change->result)) == NULL)
			continue;

		/* A materialized view keeps its rows, so it can go on being read. */
		LockRelationOid(change->result,
						query_keeps_matview(query) ? ExclusiveLock : AccessExclusiveLock);
		locked = lappend(locked, change);
		foreach(cell, relation_is_stream(change->result) ? NIL : continuous_queries())
		{
			const ContinuousQuery *follower = lfirst(cell);

			if (list_member_oid(follower->inputs, change->result) &&
				!has_change(changes, follower->result))
				changes = lappend(changes, query_change(follower, change->cause));
		}
	}
	return locked;
}

static bool
has_read_rows(const ContinuousQuery *query)
{
	ListCell *cell;

	foreach(cell, query_positions(query))
	{
		if (pg_strtoint64(strVal(lfirst(cell))) >
			nth_number(query->options.starts, foreach_current_index(cell)))
			return true;
	}
	return false;
}

/* Returns the first input that has lost rows which the query counts, or InvalidOid. */
static Oid
expired_input(const ContinuousQuery *query, const List *changes)
{
	ListCell *cell;

	foreach(cell, query->inputs)
	{
		Oid input = lfirst_oid(cell);
		const ContinuousQuery *source = query_of_result(input);

		if (relation_is_stream(input) ?
				stream_hold_span(input).first >
					nth_number(query->options.starts, foreach_current_index(cell)) :
				source && source->options.retention != OPTION_UNSET && !has_change(changes, input))
			return input;
	}
	return InvalidOid;
}

const QueryPlan *
query_plan_as_owner(const ContinuousQuery *query)
{
	Caller caller = act_as_query_owner(query);
	const QueryPlan *plan =
		plan_continuous(definition_analyze(query->definition, query->owner), &query->options, NULL,
						relation_is_stream(query->result));

	return_to_caller(caller);
	return plan;
}

/* Says why its inputs would not give the same again, or returns NULL. */
static const char *
input_obstacle(const ContinuousQuery *query, const List *changes)
{
	Oid expired;

	if (OidIsValid(expired = expired_input(query, changes)))
		return psprintf("It counts rows that \"%s\" no longer has.", get_rel_name(expired));
	if (has_read_rows(query) && query_plan_as_owner(query)->depends_on_processing_time)
		return "It has values from the time when each row was processed, such as a joined table's.";
	return NULL;
}

const char *
query_state_obstacle(const ContinuousQuery *query)
{
	return input_obstacle(query, NIL);
}

/* Says why the result cannot be computed again, or returns NULL. */
static const char *
obstacle(const ContinuousQuery *query, const List *changes)
{
	if (query_is_uncommitted(query))
		return NULL;
	if (relation_is_stream(query->result) && stream_hold_span(query->result).end > 0)
		return "It is a stream, which cannot take back what it has been given.";
	return input_obstacle(query, changes);
}

static const char *
cause_of(const QueryChange *change)
{
	return change->cause ? change->cause : "the rows of a materialized view";
}

static void
name_query_in_errors(void *arg)
{
	const QueryChange *change = arg;

	errcontext("starting continuous query \"%s\" afresh, after a change to %s",
			   get_rel_name(change->result), cause_of(change));
}

static void
refuse_if_result_would_lose(QueryChange *change, const List *changes)
{
	ErrorContextCallback context = {error_context_stack, name_query_in_errors, change};
	const char *reason;

	error_context_stack = &context;
	reason = obstacle(query_of_result(change->result), changes);
	error_context_stack = context.previous;
	if (reason != NULL)
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("cannot change %s, because continuous query \"%s\" depends on it",
				   cause_of(change), get_rel_name(change->result)),
			errdetail("The result cannot be computed again. %s", reason),
			errhint(
				"Make a new object under another name. Or call weir.replace first, in the same transaction, to start the query afresh."));
}

const char *
queries_recompute_obstacle(List *changes)
{
	const char *reason = NULL;
	ListCell *cell;

	changes = lock_with_followers(list_copy(changes));
	PushActiveSnapshot(GetLatestSnapshot());
	foreach(cell, changes)
	{
		const ContinuousQuery *query = query_of_result(((QueryChange *) lfirst(cell))->result);

		reason = query->options.emits_final && !query_is_uncommitted(query) ?
					 "It has given rows as final." :
					 obstacle(query, changes);
		if (reason != NULL && foreach_current_index(cell) > 0)
			reason = psprintf("\"%s\" follows it, and cannot be. %s", get_rel_name(query->result),
							  reason);
		if (reason != NULL)
			break;
	}
	PopActiveSnapshot();
	return reason;
}

static void
drop_relation(Oid relid)
{
	performDeletion(&(ObjectAddress){RelationRelationId, relid, 0}, DROP_RESTRICT, 0);
	CommandCounterIncrement();
}

/* Its view and its rejects stay, since users may have granted them or built on them. */
static void
recompute(const ContinuousQuery *query)
{
	Oid result = query->result;
	List *fields = fields_with(query_fields(query), "plan", NULL);
	Caller caller = act_as_query_owner(query);
	ListCell *cell;

	if (!relation_is_stream(result))
		fields = fields_with(fields, "emitted", NULL);
	drop_relation(query->anchor);
	foreach(cell, query_own_streams(query))
	{
		if (lfirst_oid(cell) != query->rejects)
			drop_relation(lfirst_oid(cell));
	}
	run_command(psprintf("TRUNCATE %s", qualified_name(query->rejects)));
	query_start(result, query->definition, query->rejects, fields, false);
	return_to_caller(caller);
}

void
query_rebuild_state(const ContinuousQuery *query, TimestampTz horizon)
{
	List *emitted = lcons(number_text(horizon), query_positions(query));
	List *fields = fields_with(query_fields(query), "plan", NULL);
	Caller caller = act_as_query_owner(query);

	drop_relation(query->anchor);
	drop_relation(query->state_log);
	query_start(query->result, query->definition, query->rejects,
				fields_with(fields, "emitted", (Node *) emitted), false);
	return_to_caller(caller);
}

/* A follower starts from the table that it follows, which must have been emptied by then. */
static QueryChange *
first_upstream(const List *changes)
{
	ListCell *cell;
	ListCell *input;

	foreach(cell, changes)
	{
		bool waits = false;

		foreach(input, query_of_result(((QueryChange *) lfirst(cell))->result)->inputs)
			waits |= has_change(changes, lfirst_oid(input));
		if (!waits)
			return lfirst(cell);
	}
	return linitial(changes);
}

void
queries_recompute(List *changes)
{
	ErrorContextCallback context = {error_context_stack, name_query_in_errors, NULL};
	ListCell *cell;

	if ((changes = lock_with_followers(changes)) == NIL)
		return;
	PushActiveSnapshot(GetLatestSnapshot());
	foreach(cell, changes)
		refuse_if_result_would_lose(lfirst(cell), changes);
	while (changes != NIL)
	{
		QueryChange *change = context.arg = first_upstream(changes);

		error_context_stack = &context;
		recompute(query_of_result(change->result));
		error_context_stack = context.previous;
		if (change->cause != NULL)
			ereport(NOTICE,
					errmsg("continuous query \"%s\" will be computed again, since %s has changed",
						   get_rel_name(change->result), change->cause));
		changes = list_delete_ptr(changes, change);
	}
	PopActiveSnapshot();
}

void
query_await_restore(Oid result)
{
	const ContinuousQuery *query = query_lock_anchor(result);
	Relation anchor;

	if (query == NULL)
		return;
	query_forget_positions(query->anchor);
	anchor = table_open(query->anchor, AccessExclusiveLock);
	SetMatViewPopulatedState(anchor, false);
	table_close(anchor, NoLock);
}
