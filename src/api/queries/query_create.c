/*
 * query_create.c
 *	  Makes the relations that a continuous query consists of.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_relation.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"

#include "api/api.h"
#include "api/queries/matviews.h"
#include "api/queries/query_api.h"
#include "catalog/confine.h"
#include "catalog/label.h"
#include "continuous/planning/definition.h"
#include "continuous/planning/named_rows.h"
#include "continuous/planning/planner.h"
#include "continuous/planning/row_security.h"
#include "continuous/state/state_log.h"
#include "continuous/running/step.h"
#include "continuous/time/progress.h"
#include "plan/algebra/algebra.h"
#include "shmem/queries.h"
#include "storage/attachment.h"
#include "stream/consumer.h"
#include "stream/stream_am.h"

/* What the query has read of its own streams can go at once. */
#define BRIEF_RETENTION "WITH (weir.retention = '1 s')"

/* A producer that only sends late or bad rows must not fill the disk. */
#define REJECTS_BOUNDS "WITH (weir.retention = '7 days', weir.max_size = '256 MB')"

typedef struct Companion
{
	char *name;
	char *qualified;
} Companion;

static Companion
name_companion(Oid result, const char *suffix)
{
	char *name =
		ChooseRelationName(get_rel_name(result), NULL, suffix, get_rel_namespace(result), false);

	return (Companion){
		name, quote_qualified_identifier(get_namespace_name(get_rel_namespace(result)), name)};
}

static Oid
make_companion(Oid result, Companion companion, const char *kind, const char *rest)
{
	run_command(psprintf("CREATE %s %s %s", kind, companion.qualified, rest));
	return get_relname_relid(companion.name, get_rel_namespace(result));
}

/* Columns past those that "names" has are numbered. */
static Oid
make_stream(Oid result, const char *suffix, const List *names, const List *types,
			const char *options)
{
	StringInfoData columns;
	ListCell *cell;

	initStringInfo(&columns);
	foreach(cell, types)
	{
		int i = foreach_current_index(cell);

		if (get_typtype(lfirst_oid(cell)) == TYPTYPE_PSEUDO ||
			list_length(types) > MaxHeapAttributeNumber)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"cannot maintain a continuous query whose state has an anonymous record, or over %d columns",
					MaxHeapAttributeNumber),
				errhint("Cast the value to a named type, or split the query."));
		appendStringInfo(
			&columns, "%s%s %s", i > 0 ? ", " : "",
			i < list_length(names) ? quote_identifier(list_nth(names, i)) :
									 psprintf("c%d", i + 1 - list_length(names)),
			format_type_extended(lfirst_oid(cell), -1,
								 FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));
	}
	return make_companion(result, name_companion(result, suffix), "TABLE",
						  psprintf("(%s) USING " STREAM_METHOD " %s", columns.data, options));
}

static bool
has_parameter(Node *node, void *context)
{
	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, has_parameter, context, 0);
	return (node != NULL && IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN) ||
		   expression_tree_walker(node, has_parameter, context);
}

/* These end with the session that makes the query. */
static void
refuse_transient(Query *definition)
{
	const char *construct = has_parameter((Node *) definition, NULL) ? "a parameter or a variable" :
							isQueryUsingTempRelation(definition)	 ? "a temporary table" :
																	   NULL;

	if (construct != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot maintain a continuous query with %s", construct),
				errhint("Write the values into the query, or keep them in a permanent table."));
}

/* The view's columns get the result's names, as far as that has them.  It lends no privileges. */
static Oid
make_view(Oid result, Query *definition)
{
	StringInfoData names;
	char *sql;
	int level;
	Oid view;
	ListCell *cell;

	refuse_transient(definition);
	initStringInfo(&names);
	foreach(cell, definition->targetList)
	{
		const TargetEntry *target = lfirst(cell);
		const char *name = target->resjunk ? NULL : get_attname(result, target->resno, true);

		if (name != NULL)
			appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "(", quote_identifier(name));
	}

	level = use_exact_settings();
	sql = psprintf("%s%s WITH (security_invoker) AS %s", names.data, names.len > 0 ? ")" : "",
				   pg_get_querydef(named_rows_to_subqueries(definition), false));
	view = make_companion(result, name_companion(result, "weir_query"), "VIEW", sql);
	AtEOXact_GUC(false, level);
	return view;
}

/*
 * The lock holds the query that writes the table between two steps, so the queue misses no change
 * and repeats none.
 */
static Oid
make_queue(Oid result, Oid table)
{
	List *types = NIL;
	Relation source;
	Relation queue;
	Oid relid;
	ListCell *cell;

	source = table_open(table, ShareLock);
	query_require_started(table);
	foreach(cell, column_types(table))
		types = lappend_oid(types, getBaseType(lfirst_oid(cell)));
	queue = table_open(make_stream(result, "weir_queue", list_make1(DIFF_COLUMN),
								   lcons_oid(INT4OID, types), BRIEF_RETENTION),
					   RowExclusiveLock);
	queue_fill(queue, source);
	watermark_pass_on(queue, DT_NOBEGIN, query_watermark(query_of_result(table)));
	relid = RelationGetRelid(queue);
	table_close(source, NoLock);
	table_close(queue, NoLock);
	return relid;
}

StreamSpan
stream_hold_span(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	Directory directory;
	Snapshot snapshot;
	StreamReader *reader;
	StreamSpan span;

	directory_open(&directory, rel, AccessShareLock);
	(void) stream_lock(rel, STREAM_LOCK_RETENTION, 0, ShareLock, true);
	snapshot = snapshot_of_now(&directory);
	reader = reader_begin(rel, snapshot);
	span = (StreamSpan){reader->state.base, reader->state.base + reader->state.first_offset,
						reader->state.base + reader_end_offset(reader)};
	reader_end(reader);
	UnregisterSnapshot(snapshot);
	directory_close(&directory);
	table_close(rel, NoLock);
	return span;
}

StreamSpan
query_place(Oid relid, const char *consumer)
{
	StreamSpan span = stream_hold_span(relid);
	Relation rel = table_open(relid, NoLock);
	Directory directory;

	/* A table's rows come from a fill, so what its log has told so far is of no use. */
	if (OidIsValid(change_log_table(relid)))
		span.first = span.end;
	directory_open(&directory, rel, RowExclusiveLock);
	consumer_move(&directory, consumer, span.first - span.base);
	directory_close(&directory);
	table_close(rel, NoLock);
	return span;
}

static void
note_open_windows(const QueryPlan *plan, const QueryOptions *options)
{
	List *timed = NIL;
	const char *awaited = NULL;
	ListCell *cell;

	foreach(cell, options->updates_late ? NIL : plan->inputs)
	{
		const InputPlan *input = lfirst(cell);
		Relation rel = table_open(input->relid, NoLock);
		StreamOptions stream = input->is_table ? (StreamOptions){0} : stream_options(rel);

		if (!input->is_table && !input->is_timed && stream.event_time == 0 && plan->has_windows)
			ereport(NOTICE,
					errmsg("stream \"%s\" has no event time, so its windows never close",
						   RelationGetRelationName(rel)),
					errhint("Set weir.event_time and weir.lateness before making the query."));
		else if (input->has_event_time && input->is_timed &&
				 stream.values[OPTION_LATENESS] == OPTION_UNSET)
			ereport(
				NOTICE,
				errmsg(
					"stream \"%s\" has no weir.lateness, so only weir.advance closes its windows",
					RelationGetRelationName(rel)));
		else if (input->has_event_time && input->is_timed)
		{
			timed = list_append_unique_oid(timed, input->relid);
			if (awaited == NULL && stream.values[OPTION_IDLE_TIMEOUT] == OPTION_UNSET)
				awaited = pstrdup(RelationGetRelationName(rel));
		}
		table_close(rel, NoLock);
	}
	if (options->emits_final && list_length(timed) > 1 && awaited != NULL)
		ereport(
			NOTICE, errmsg("no window will close while stream \"%s\" is quiet", awaited),
			errdetail("A window closes when the watermarks of all the query's streams pass it."),
			errhint("Set weir.idle_timeout on each stream that may be quiet."));
}

void
refuse_retention(void)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("weir.retention needs a window that closes among the result's columns"),
			errhint("Select the window, or make the result a stream."));
	pg_unreachable();
}

static bool
follows_any_table(const QueryPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->inputs)
	{
		if (((InputPlan *) lfirst(cell))->is_followed)
			return true;
	}
	return false;
}

static void
prepare_result(Oid result, const QueryPlan *plan, const QueryOptions *options, bool is_new)
{
	bool is_stream = relation_is_stream(result);
	char *name = qualified_name(result);
	Relation rel;

	if (is_new && is_stream && !options->emits_final)
		run_command(psprintf("ALTER TABLE %s ADD " DIFF_COLUMN " integer", name));

	/* Else a publication of all tables would refuse its deletes. */
	if (is_new && !is_stream && get_rel_relkind(result) == RELKIND_RELATION)
		run_command(psprintf("ALTER TABLE %s REPLICA IDENTITY FULL", name));
	if (options->retention != OPTION_UNSET && plan->clocks == NIL && follows_any_table(plan))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("weir.retention needs a window that closes among the result's columns"),
				errdetail("A change to a followed table can reach a window of any age."),
				errhint("Join the table to a stream under weir.on_table_change = 'ignore'."));
	if (options->retention != OPTION_UNSET && plan->clocks == NIL)
		refuse_retention();
	if (!is_new && is_stream && !plan->only_adds && stream_hold_span(result).end > 0)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot replace the query of a stream of changes by one that takes rows back"),
			errhint("It would take back rows that the stream never had. Make a new query."));
	rel = table_open(result, NoLock);
	if (!RELKIND_HAS_TABLE_AM(rel->rd_rel->relkind) || !RelationIsPermanent(rel))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the result of a continuous query must be a permanent table or a stream"),
				errhint("Use CREATE TABLE, without TEMPORARY or UNLOGGED."));
	if (!has_column_types(rel, sink_column_types(plan, is_stream && !options->emits_final)))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the query's columns are not those of \"%s\"", RelationGetRelationName(rel)),
				errhint("Give it columns of the same types, in the same order."));
	table_close(rel, NoLock);
}

/*
 * For QueryOptions.untimed.  A query ignores the event times that it did not use when it was made,
 * so those may be set and changed later.  The other inputs are locked against such a change until
 * the query is made.
 */
List *
query_untimed_inputs(const QueryPlan *plan)
{
	List *numbers = NIL;
	ListCell *cell;

	foreach(cell, plan->inputs)
	{
		const InputPlan *input = lfirst(cell);

		if (input->is_table)
			continue;
		if (input->is_timed)
			LockRelationOid(input->relid, RowExclusiveLock);
		else
			numbers = lappend(numbers, number_text(foreach_current_index(cell)));
	}
	return numbers;
}

/* For QueryOptions.followed.  The query must keep its plan if the one that writes the stream ends.
 */
static List *
clocks_of_result_streams(const QueryPlan *plan)
{
	List *strings = NIL;
	ListCell *cell;

	foreach(cell, plan->inputs)
	{
		const InputPlan *input = lfirst(cell);
		Relation rel;

		if (input->is_table || !input->is_timed)
			continue;
		rel = table_open(input->relid, NoLock);
		strings = list_concat(strings, followed_clocks(rel, foreach_current_index(cell)));
		table_close(rel, NoLock);
	}
	return strings;
}

static List *
with_result_clocks(List *fields, const QueryPlan *plan, int format)
{
	List *clocks = NIL;
	List *scales = NIL;
	ListCell *cell;

	foreach(cell, plan->clocks)
	{
		const ResultClock *clock = lfirst(cell);

		clocks = lappend(lappend(clocks, number_text(clock->column)), number_text(clock->lag));
		if (format > QUERY_FORMAT_0_1)
			scales = list_concat(scales, clock->description);
	}
	return fields_with(fields_with(fields, "clocks", (Node *) clocks), "scales", (Node *) scales);
}

static List *
with_decisions(List *fields, const QueryPlan *plan)
{
	List *numbers = NIL;
	ListCell *cell;

	foreach(cell, plan->decisions)
		numbers = lappend(numbers, number_text(lfirst_int(cell)));
	return fields_with(fields, "decisions", (Node *) numbers);
}

static void
add_anchor_column(StringInfo columns, const char *name, Oid relid)
{
	appendStringInfo(columns, "%s%s::pg_catalog.regclass AS %s", columns->len > 0 ? ", " : "",
					 OidIsValid(relid) ? psprintf("'%u'", relid) : "NULL", name);
}

Oid
query_make_anchor(const ContinuousQuery *query, const List *fields)
{
	StringInfoData columns;
	Oid anchor;

	initStringInfo(&columns);
	add_anchor_column(&columns, "result", query->result);
	add_anchor_column(&columns, "definition", query->definition);
	add_anchor_column(&columns, "state", query->state_log);
	add_anchor_column(&columns, "rejects", query->rejects);
	for (int i = 0; i < list_length(query->inputs); i++)
	{
		Oid input = list_nth_oid(query->inputs, i);

		add_anchor_column(&columns, psprintf("input_%d", i + 1), input);
		add_anchor_column(&columns, psprintf("read_%d", i + 1),
						  list_member_oid(query->tables, input) ? InvalidOid :
																  list_nth_oid(query->read, i));
	}
	anchor = make_companion(query->result, name_companion(query->result, "weir"),
							"MATERIALIZED VIEW", psprintf("USING heap AS SELECT %s", columns.data));
	query_link(anchor, label_format(fields));
	label_set(anchor, 0, label_format(fields));
	query_guard_note_creation();
	return anchor;
}

/* A partition that was attached before we commit would not find the query. */
static void
keep_partitions(const QueryPlan *plan)
{
	ListCell *cell;
	ListCell *above;

	foreach(cell, plan->inputs)
	{
		const InputPlan *input = lfirst(cell);

		foreach(above, OidIsValid(input->parent) ? get_partition_ancestors(input->relid) : NIL)
			LockRelationOid(lfirst_oid(above), ShareUpdateExclusiveLock);
	}
}

static void
refuse_cycle(Oid result, Oid input)
{
	const ContinuousQuery *source = query_of_result(input);
	bool is_cycle = input == result;
	ListCell *cell;

	foreach(cell, source ? query_with_sources(source) : NIL)
		is_cycle |= list_member_oid(((ContinuousQuery *) lfirst(cell))->inputs, result);
	if (is_cycle)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a continuous query cannot read its own result"),
				input != result ? errdetail("It reads \"%s\", which is computed from \"%s\".",
											get_rel_name(input), get_rel_name(result)) :
								  0,
				errhint("Write a second query that reads the first one's."));
}

static List *
with_flag(List *fields, const char *name, bool is_on)
{
	return fields_with(fields, name, is_on ? (Node *) makeString("true") : NULL);
}

void
query_create(Oid result, Query *definition, List *fields, bool is_new)
{
	/* A replacement has the newest format, but not that format's default. */
	if (!is_new && !query_options_parse(fields).updates_late)
		fields = fields_with(fields, "on_late", (Node *) makeString("skip"));
	if (!is_new && !query_options_parse(fields).follows_tables)
		fields = fields_with(fields, "on_table_change", (Node *) makeString("ignore"));
	fields = fields_with(fields, "format", number_text(QUERY_FORMAT));
	fields = fields_with(fields, "settings", (Node *) definition_capture_settings());
	query_start(result, make_view(result, definition), InvalidOid, fields, is_new);
}

void
query_start(Oid result, Oid view, Oid rejects, List *fields, bool is_new)
{
	List *starts = NIL;
	List *backfill = NIL;
	Query *definition;
	QueryOptions options;
	QueryPlan *plan;
	Executable *executable;
	ContinuousQuery query = {.result = result, .definition = view, .rejects = rejects};
	ListCell *cell;

	fields = fields_with(fields, "waiting", NULL);
	fields = fields_with(fields, "id", (Node *) makeString(random_name()));
	fields = fields_with(fields, "untimed", NULL);
	fields = fields_with(fields, "followed", NULL);
	fields = with_flag(fields, "serializes", superuser_arg(relation_owner(result)));
	options = query_options_parse(fields);
	options.consults_statistics = true;
	definition = definition_analyze(view, GetUserId());
	plan = plan_continuous(definition, &options, NULL, relation_is_stream(result));
	(void) definition_check_privileges(definition);
	keep_partitions(plan);

	/*
	 * Even an event time that is not used affects the layout of the state, so plan again without
	 * those.
	 */
	fields = fields_with(fields, "untimed", (Node *) query_untimed_inputs(plan));
	fields = fields_with(fields, "followed", (Node *) clocks_of_result_streams(plan));
	fields = with_decisions(fields, plan);
	fields = with_flag(fields, "serializes", plan->serializes_states);
	options = query_options_parse(fields);
	plan = plan_continuous(definition, &options, NULL, relation_is_stream(result));
	prepare_result(result, plan, &options, is_new);
	note_open_windows(plan, &options);
	if (plan->changes_in_every_step)
		ereport(
			NOTICE, errmsg("all rows that use now() will be computed again at least once a second"),
			errhint(
				"Round it, as in date_trunc('minute', now()), or use it in a view over the result."));
	if (options.state_ttl != OPTION_UNSET && !plan->forgets_keys)
		ereport(
			NOTICE, errmsg("weir.state_ttl has no effect on this query"),
			errdetail(
				"It forgets only the keys of operators that read a stream's own rows, and no windows."));

	executable = query_executable(plan, 0, 1);
	query.state_log = make_stream(result, "weir_state", list_make3("store", "count", "extra"),
								  state_log_types(executable), BRIEF_RETENTION);
	if (!OidIsValid(rejects))
		query.rejects = make_stream(
			result, "weir_rejects",
			lappend(list_make5("stream", "offset", "reason", "error", "row"), "rejected_at"),
			reject_column_types(), REJECTS_BOUNDS);
	foreach(cell, plan->inputs)
	{
		const InputPlan *input = lfirst(cell);
		const Bitmapset *attributes = executable->flow->attributes[foreach_current_index(cell)];
		StreamSpan span;
		Oid read;

		refuse_cycle(result, input->relid);
		read = input->is_followed ? table_follow(input->relid, attributes) :
			   input->is_table	  ? make_queue(result, input->relid) :
									input->relid;
		span = query_place(read, options.consumer);
		if (input->is_followed)
			query.tables = lappend_oid(query.tables, input->relid);
		query.inputs = lappend_oid(query.inputs, input->relid);
		query.read = lappend_oid(query.read, read);
		starts = lappend(starts, number_text(span.first));
		backfill = lappend(backfill, number_text(span.end));
	}
	fields = fields_with(fields, "starts", (Node *) starts);
	fields = fields_with(fields, "backfill", (Node *) backfill);
	fields = fields_with(fields, "columns",
						 (Node *) query_logged_columns(executable, list_length(plan->inputs)));
	check_borrowed_tables(definition, query.tables);
	fields = fields_with(fields, "policies", number_text(policies_hash(definition, query.tables)));
	fields = with_result_clocks(fields, plan, options.format);
	query.owner = relation_owner(result);
	query.options = options;
	if (!is_new && options.emitted == NIL)
		query_give_up_rows(&query);
	matview_check_dumpable(&query);
	(void) query_make_anchor(&query, fields);
}
