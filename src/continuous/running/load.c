/*
 * load.c
 *	  Plans a continuous query and loads its state, checking that its relations
 *	  are still what it needs.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/invalidation.h"
#include "catalog/label.h"
#include "compat/interval_sum.h"
#include "continuous/planning/definition.h"
#include "continuous/planning/planner.h"
#include "continuous/planning/row_security.h"
#include "continuous/running/restore.h"
#include "continuous/running/sharing.h"
#include "continuous/state/state_log.h"
#include "shmem/lookups.h"
#include "stream/stream_am.h"

void
query_unload(Running *running)
{
	sharing_leave(running);
	assistants_forget(running);
	if (running->context != NULL)
		MemoryContextDelete(running->context);
	running->context = NULL;
	running->relations = running->subplans = NIL;
}

/* The relation must be the owner's, since nothing else says that the query may write to it. */
Relation
query_open_companion(const ContinuousQuery *query, Oid relid, const List *types,
					 bool must_be_stream)
{
	Relation rel = table_open(relid, NoLock);

	if (!object_ownercheck(RelationRelationId, relid, query->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("\"%s\" and \"%s\" have different owners", RelationGetRelationName(rel),
					   get_rel_name(query->anchor)),
				errhint("Change the result's owner with ALTER TABLE, which changes them all."));
	if (!RelationIsPermanent(rel))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("\"%s\" is unlogged, so a crash would lose its rows",
					   RelationGetRelationName(rel)),
				errhint("Undo that with ALTER TABLE ... SET LOGGED, and call weir.resume."));
	if (!RELKIND_HAS_TABLE_AM(rel->rd_rel->relkind) || !has_column_types(rel, types) ||
		(must_be_stream && !is_stream(rel)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("\"%s\" no longer has the columns that the continuous query needs",
					   RelationGetRelationName(rel)),
				errhint("Undo the change, or start the query afresh with weir.replace."));
	return rel;
}

static List *
event_times(const ContinuousQuery *query)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, query->read)
	{
		Relation rel = table_open(lfirst_oid(cell), NoLock);

		columns = lappend_int(columns, is_stream(rel) ? stream_options(rel).event_time : -1);
		table_close(rel, NoLock);
	}
	return columns;
}

/* Nothing would tell it of changes to a result whose query has ended. */
static void
check_queues_are_fed(const ContinuousQuery *query)
{
	for (int i = 0; i < list_length(query->inputs); i++)
	{
		Oid input = list_nth_oid(query->inputs, i);

		if (input != list_nth_oid(query->read, i) && !list_member_oid(query->tables, input) &&
			query_of_result(input) == NULL)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("\"%s\" is no longer the result of a continuous query", get_rel_name(input)),
				errhint("Start the query that reads it afresh with weir.replace."));
	}
}

static void
check_inputs(const QueryPlan *plan, const ContinuousQuery *query)
{
	bool fit = list_length(plan->inputs) == list_length(query->inputs);

	for (int i = 0; fit && i < list_length(plan->inputs); i++)
	{
		const InputPlan *input = list_nth(plan->inputs, i);
		Oid read = list_nth_oid(query->read, i);

		fit = input->relid == list_nth_oid(query->inputs, i) && relation_is_stream(read) &&
			  input->is_table == (read != input->relid) &&
			  input->is_followed == list_member_oid(query->tables, input->relid);
	}
	if (!fit)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the continuous query no longer reads the streams that it was made for"),
				errhint("Start it afresh with weir.replace."));
}

int64
running_memory_limit(const Running *running, const ContinuousQuery *query)
{
	int64 limit = query_memory_limit(&query->options, query->owner);

	return running->memory_allowed > 0 ? Min(limit, running->memory_allowed) : limit;
}

static Relation
open_state_stream(const Running *running, const ContinuousQuery *query)
{
	return query_open_companion(query, query->state_log, running->state_types, true);
}

void
query_open_state(Running *running, const ContinuousQuery *query, LOCKMODE mode)
{
	table_close(open_state_stream(running, query), NoLock);
	running->executable->memory_limit = running_memory_limit(running, query);
	state_open(&running->state, mode);
}

void
query_close_state(Running *running)
{
	if (!state_is_open(&running->state))
		return;
	state_merge(&running->state, running->rows_in == 0);
	state_close(&running->state);
	running->stored_rows = flow_stored_rows(running->executable->flow, running->crew != 0);
	running->memory_bytes =
		running->assistants_bytes + (int64) MemoryContextMemAllocated(running->context, true);
	if (running->state.is_merging)
		running->due = GetCurrentTimestamp();
}

uint64
query_plan_identity(const ContinuousQuery *query)
{
	const char *name = query->options.plan;

	return hash_word(hash_span(name, strlen(name)) + ((uint64) MyDatabaseId << 32 | query->anchor));
}

static List *
step_conditions(const ContinuousQuery *query)
{
	const QueryOptions *options = &query->options;

	/* Queries that follow tables fill at their own times, so they share nothing. */
	return list_make3(
		lappend_oid(list_copy(query->read), query->tables ? query->anchor : query->owner),
		copyObjectImpl(query->options.settings),
		makeString(psprintf(INT64_FORMAT " %d " INT64_FORMAT, options->latency,
							options->updates_late,
							options->updates_late ? options->retention : 0)));
}

static void
load_inputs(Running *running, const ContinuousQuery *query)
{
	running->inputs = palloc0(sizeof(Input) * list_length(query->inputs));
	for (int i = 0; i < list_length(query->inputs); i++)
	{
		Input *input = &running->inputs[i];
		Relation rel = table_open(list_nth_oid(query->read, i), NoLock);

		input->plan = list_nth(running->plan->inputs, i);
		input->step = &running->executable->flow->inputs[i];
		input->backfill_end = nth_number(query->options.backfill, i);
		input->emitted_end = nth_number(query->options.emitted, i + 1);
		input_find_position(input, rel, query->options.consumer);
		table_close(rel, NoLock);
	}
}

/* Returns false if the query's log has other columns than this plan needs. */
static bool
plan_for_log(Running *running, const ContinuousQuery *query, bool has_older_interval_sums,
			 int share, int nshares)
{
	Choices *choices = choices_parse(query->options.plan);
	QueryOptions options = query->options;
	Relation log = table_open(query->state_log, NoLock);
	bool fits;

	choices->shuffle = running->shuffle;
	options.has_older_interval_sums = has_older_interval_sums;
	running->plan =
		plan_continuous(running->definition, &options, choices, relation_is_stream(query->result));
	check_inputs(running->plan, query);
	running->executable = query_executable(running->plan, share, nshares);
	running->state_types = state_log_types(running->executable);
	fits = has_column_types(log, running->state_types);
	table_close(log, NoLock);
	return fits;
}

/*
 * A result that has rows before its query's first step must not go back to earlier ones.  A query
 * that follows a table begins after its own creation anyway.
 */
static int64
least_first_moment(const Running *running, const ContinuousQuery *query)
{
	if (running->state.has_begun || query->tables != NIL || relation_is_stream(query->result))
		return 0;
	return query_keeps_matview(query) || restore_has_any_row(query->result) ? moment_now() : 0;
}

static void
load_definition(Running *running, const ContinuousQuery *query, const Query *definition, int share,
				int nshares)
{
	MemoryContext previous;
	Relation state;

	query_unload(running);
	running->checked_generation = 0;
	running->context =
		AllocSetContextCreate(TopMemoryContext, "weir continuous query", ALLOCSET_DEFAULT_SIZES);
	previous = MemoryContextSwitchTo(running->context);
	running->definition = copyObjectImpl(definition);
	running->policies = policies_hash(definition, query->tables);
	running->event_times = event_times(query);
	running->conditions = step_conditions(query);
	running->plan_name = pstrdup(query->options.plan);
	if (!plan_for_log(running, query, false, share, nshares) && INTERVAL_SUM_IS_INTERNAL)
		(void) plan_for_log(running, query, true, share, nshares);
	running->last_recovery = running->plan->can_start_afresh   ? RECOVERY_AFRESH :
							 equal(query->inputs, query->read) ? RECOVERY_NONE :
																 RECOVERY_BACKLOG;
	running->executable->flow->anchor = query->anchor;
	running->executable->monitor.plan = query_plan_identity(query);
	running->executable->monitor.lines = query_plan_lines(running->plan);
	lookups_forget(MyDatabaseId, query->anchor, running->executable->flow->nlookups);
	running->emitted_watermark = nth_number(query->options.emitted, 0);
	running->executable->memory_limit = running_memory_limit(running, query);
	running->sink =
		sink_make(running->plan, running->executable, query, &running->state.result_file);
	load_inputs(running, query);
	MemoryContextSwitchTo(previous);

	state = open_state_stream(running, query);
	state_load(&running->state, running->executable, state, query->options.consumer);
	table_close(state, NoLock);
	running->least_moment = least_first_moment(running, query);
	running->stored_rows = flow_stored_rows(running->executable->flow, false);
	running->memory_bytes = (int64) MemoryContextMemAllocated(running->context, true);
}

/* Most changes to the catalogs are of no concern, and loading empties the caches. */
static void
load_if_changed(Running *running, const ContinuousQuery *query, int share, int nshares)
{
	uint64 generation = catalog_generation;
	Query *definition;
	List *relations;
	MemoryContext previous;

	if (running->context != NULL && running->checked_generation == generation)
		return;
	if (list_member_oid(query->read, InvalidOid))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a table that the continuous query follows was detached from weir"),
				errhint("weir.resume attaches it again."));
	check_queues_are_fed(query);
	definition = definition_analyze(query->definition, query->owner);
	relations = definition_check_privileges(definition);
	query_check_inputs(query);
	check_borrowed_tables(definition, query->tables);
	if (query->options.serializes_states && !superuser_arg(query->owner))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("only a superuser's query can load the states of an extension's aggregate"),
			errhint(
				"Give the result to a superuser, or start the query afresh with weir.replace."));
	if (running->context == NULL || !equal(definition, running->definition) ||
		!equal(event_times(query), running->event_times) ||
		!equal(step_conditions(query), running->conditions) ||
		strcmp(query->options.plan, running->plan_name) != 0)
		load_definition(running, query, definition, share, nshares);
	check_inputs(running->plan, query);
	previous = MemoryContextSwitchTo(running->context);
	list_free(running->relations);
	running->relations = list_copy(relations);
	MemoryContextSwitchTo(previous);
	running->checked_generation = generation;
}

void
query_load(Running *running, const ContinuousQuery *query, int share, int nshares)
{
	query_unload(running);
	load_if_changed(running, query, share, nshares);
}

void
query_follow_catalogs(Running *running, const ContinuousQuery *query)
{
	load_if_changed(running, query, 0, 1);
}
