/*
 * stream_consumers.c
 *	  weir.create_consumer, weir.drop_consumer and weir.seek.
 */
#include "postgres.h"

#include "access/relation.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "api/api.h"
#include "api/streams/stream_api.h"
#include "catalog/query.h"
#include "stream/consumer.h"
#include "stream/format/state.h"
#include "stream/writer.h"

#define MAX_CONSUMERS 1000

void
require_consumer(Relation rel, const char *name)
{
	if (!list_member(stream_label_read(RelationGetRelid(rel)).consumers, makeString(pstrdup(name))))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("stream \"%s\" has no consumer \"%s\"", RelationGetRelationName(rel), name),
				errhint("Call weir.create_consumer. The view weir.consumers lists them."));
}

/* "offset" is as users count, or NULL for the oldest row. */
static void
place_consumer(Relation rel, const char *name, const int64 *offset)
{
	Directory directory;
	Snapshot snapshot;
	StreamState state;

	directory_open(&directory, rel, RowExclusiveLock);
	(void) stream_lock(rel, STREAM_LOCK_RETENTION, 0, ShareLock, true);
	snapshot = snapshot_of_now(&directory);
	state = state_read(&directory, snapshot);
	UnregisterSnapshot(snapshot);
	if (offset != NULL &&
		(*offset < state.base + state.first_offset || *offset > state.base + state.next_offset))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("offset " INT64_FORMAT " is not in stream \"%s\"", *offset,
					   RelationGetRelationName(rel)),
				errhint("Choose one from " INT64_FORMAT " to " INT64_FORMAT
						", or none for the oldest row.",
						state.base + state.first_offset, state.base + state.next_offset));
	consumer_move(&directory, name, offset ? *offset - state.base : state.first_offset);
	directory_close(&directory);
}

WEIR_FUNCTION(weir_create_consumer);
Datum
weir_create_consumer(PG_FUNCTION_ARGS)
{
	Relation rel;
	StreamLabel label;
	char *name;

	require_arguments(fcinfo, 2, "the stream and the consumer");
	rel =
		open_stream_to_change(PG_GETARG_OID(0), ShareUpdateExclusiveLock, "weir.create_consumer()");
	name = text_to_cstring(PG_GETARG_TEXT_PP(1));
	label = stream_label_read(RelationGetRelid(rel));
	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN ||
		strncmp(name, QUERY_CONSUMER_PREFIX, strlen(QUERY_CONSUMER_PREFIX)) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid name for a consumer"),
				errhint("A name has from 1 to %d bytes, and does not begin with \"%s\".",
						NAMEDATALEN - 1, QUERY_CONSUMER_PREFIX));
	if (list_member(label.consumers, makeString(name)))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("stream \"%s\" already has a consumer \"%s\"", RelationGetRelationName(rel),
					   name),
				errhint("weir.seek moves it."));
	if (list_length(label.consumers) >= MAX_CONSUMERS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a stream can have at most %d consumers", MAX_CONSUMERS),
				errhint("weir.slice reads by offset, without a consumer."));

	consumer_require_unused(RelationGetRelid(rel), name);
	consumer_lock(rel, name);
	label.consumers = lappend(label.consumers, makeString(name));
	stream_label_write(rel, &label);
	place_consumer(rel, name, NULL);
	relation_close(rel, NoLock);
	PG_RETURN_VOID();
}

WEIR_FUNCTION(weir_drop_consumer);
Datum
weir_drop_consumer(PG_FUNCTION_ARGS)
{
	Relation rel;
	StreamLabel label;
	Directory directory;
	char *name;

	require_arguments(fcinfo, 2, "the stream and the consumer");
	rel = open_stream_to_change(PG_GETARG_OID(0), ShareUpdateExclusiveLock, "weir.drop_consumer()");
	name = text_to_cstring(PG_GETARG_TEXT_PP(1));
	require_consumer(rel, name);
	consumer_lock(rel, name);
	label = stream_label_read(RelationGetRelid(rel));
	label.consumers = list_delete(label.consumers, makeString(name));
	stream_label_write(rel, &label);
	directory_open(&directory, rel, RowExclusiveLock);
	consumer_forget(&directory, name);
	directory_close(&directory);
	writer_note_change(RelationGetRelid(rel));
	relation_close(rel, NoLock);
	PG_RETURN_VOID();
}

WEIR_FUNCTION(weir_seek);
Datum
weir_seek(PG_FUNCTION_ARGS)
{
	int64 offset = PG_ARGISNULL(2) ? 0 : PG_GETARG_INT64(2);
	Relation rel;
	char *name;

	require_arguments(fcinfo, 2, "the stream and the consumer");
	rel = open_stream_to_change(PG_GETARG_OID(0), AccessShareLock, "weir.seek()");
	name = text_to_cstring(PG_GETARG_TEXT_PP(1));
	consumer_lock(rel, name);
	require_consumer(rel, name);
	place_consumer(rel, name, PG_ARGISNULL(2) ? NULL : &offset);
	relation_close(rel, NoLock);
	PG_RETURN_VOID();
}
