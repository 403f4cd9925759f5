/*
 * stream_labels.c
 *	  Sets a stream's options, from ALTER TABLE or from a restored label.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "commands/defrem.h"
#include "commands/seclabel.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "api/api.h"
#include "api/queries/query_api.h"
#include "api/streams/stream_api.h"
#include "stream/stream_am.h"
#include "stream/watermark.h"
#include "stream/writer.h"

static AttrNumber
column_named(Relation rel, const char *name)
{
	AttrNumber column = get_attnum(RelationGetRelid(rel), name);

	if (column <= 0 || column_is_virtual(RelationGetRelid(rel), column))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("stream \"%s\" has no stored column \"%s\"", RelationGetRelationName(rel), name),
			errhint("weir.event_time names a column exactly, without quotes inside the string."));
	return column;
}

/*
 * A query that uses the event time has dropped the state that closed by it, and has laid out the
 * rest around that column.  So the column cannot change.
 */
static void
refuse_if_event_time_is_used(Relation rel)
{
	ListCell *each;
	ListCell *cell;

	foreach(each, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(each);

		foreach(cell, query->inputs)
		{
			if (lfirst_oid(cell) == RelationGetRelid(rel) && query_uses_clocks(&query->options) &&
				!list_member_int(query->options.untimed, foreach_current_index(cell)))
				ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
						errmsg("cannot change the event time of stream \"%s\"",
							   RelationGetRelationName(rel)),
						errdetail("The continuous query \"%s\" depends on it.",
								  get_rel_name(query->result)),
						errhint("Drop the query first, and make it again afterwards."));
		}
	}
}

/* A dump must restore, so the rows that are there must be ones that the new options accept. */
static void
check_change(Relation rel, AttrNumber event_time, const StreamLabel *label)
{
	StreamOptions old = stream_options(rel);
	int64 max_future = stream_option_parse(OPTION_MAX_FUTURE, label->options[OPTION_MAX_FUTURE]);

	for (int option = 0; option < STREAM_OPTIONS; option++)
		(void) stream_option_parse(option, label->options[option]);

	/* Until now a result has had its query's watermark, which is ahead of its windows' starts. */
	if (!IsBinaryUpgrade && old.event_time == 0 && event_time != 0 &&
		query_of_result(RelationGetRelid(rel)) != NULL)
		(void) watermark_rewind(rel, DT_NOBEGIN);
	if (!IsBinaryUpgrade && (event_time != old.event_time ||
							 (event_time != 0 && max_future < old.values[OPTION_MAX_FUTURE])))
		watermark_adopt_column(rel, event_time, max_future);

	/* Only now, as the lock taken above has waited for any query that was being made. */
	if (old.event_time != 0 && event_time != old.event_time)
		refuse_if_event_time_is_used(rel);
}

static void
require_stream(Oid relid)
{
	if (!relation_is_stream(relid))
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("\"%s\" cannot have weir options, because it is not a stream",
				   get_rel_name(relid)),
			errhint(
				"Create it USING weir_stream. If it is partitioned, give them to each partition."));
}

void
stream_set_options(Oid relid, const List *options)
{
	Relation rel;
	StreamLabel label;
	AttrNumber event_time;
	ListCell *cell;

	require_stream(relid);
	rel = open_stream_to_change(relid, ShareUpdateExclusiveLock, "ALTER TABLE");
	label = stream_label_read(relid);
	event_time = stream_options(rel).event_time;
	foreach(cell, options)
	{
		DefElem *option = lfirst(cell);
		char *value = option->arg ? defGetString(option) : NULL;

		if (strcmp(option->defname, "event_time") == 0)
			event_time = value ? column_named(rel, value) : 0;
		else
			label.options[stream_option_named(option->defname)] = value;
	}
	if (event_time == 0 && (label.options[OPTION_LATENESS] || label.options[OPTION_IDLE_TIMEOUT]))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("weir.lateness and weir.idle_timeout need an event time"),
				errhint("Set weir.event_time too, or reset them."));
	check_change(rel, event_time, &label);
	stream_set_event_time(rel, event_time);
	stream_label_write(rel, &label);
	writer_note_change(relid);
	relation_close(rel, NoLock);
}

void
stream_clear_labels(Oid relid)
{
	Relation rel = relation_open(relid, NoLock);

	stream_set_event_time(rel, 0);
	stream_label_write(rel, &(StreamLabel){0});
	recent_forget(MyDatabaseId, relid);
	relation_close(rel, NoLock);
}

static AttrNumber
event_time_after(Relation rel, AttrNumber column, const char *label)
{
	AttrNumber current = stream_options(rel).event_time;

	if (label == NULL)
		return current == column ? 0 : current;
	if (strcmp(label, EVENT_TIME_LABEL) != 0 || column <= 0 || (current != 0 && current != column))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid weir label for a column"),
				errhint("Set the option weir.event_time with ALTER TABLE."));
	return column_named(rel, get_attname(RelationGetRelid(rel), column, false));
}

/* PostgreSQL has checked ownership and locked the table, and stores the label if this returns. */
static void
check_label(const ObjectAddress *object, const char *text)
{
	Relation rel;
	StreamLabel label;
	AttrNumber column = (AttrNumber) object->objectSubId;

	if (object->classId != RelationRelationId)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("only streams have weir labels"),
				errhint("If you meant another provider, name it with FOR."));
	if (column == 0 && get_rel_relkind(object->objectId) == RELKIND_MATVIEW)
	{
		query_link(object->objectId, text);
		return;
	}
	require_stream(object->objectId);
	rel = relation_open(object->objectId, NoLock);
	label = column != 0 ? stream_label_read(object->objectId) : stream_label_parse(text);
	check_change(rel,
				 column != 0 ? event_time_after(rel, column, text) : stream_options(rel).event_time,
				 &label);
	CacheInvalidateRelcache(rel);
	relation_close(rel, NoLock);
}

void
stream_labels_init(void)
{
	register_label_provider(LABEL_PROVIDER, check_label);
}
