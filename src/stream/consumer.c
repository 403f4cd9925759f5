/*
 * consumer.c
 *	  Reads and writes position records.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/lsyscache.h"

#include "catalog/query.h"
#include "stream/consumer.h"
#include "stream/state.h"
#include "stream/writer.h"

/* Hash partitions depend on this function, so PostgreSQL will not change it. */
static int64
consumer_number(const char *name)
{
	return (int64) (hash_bytes_extended((const unsigned char *) name, (int) strlen(name), 0) &
					MAX_RECORD_NUMBER);
}

void
consumer_require_unused(Oid stream, const char *name)
{
	ListCell *cell;

	foreach(cell, stream_consumers(stream))
	{
		if (consumer_number(strVal(lfirst(cell))) == consumer_number(name))
			ereport(
				ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("another reader of stream \"%s\" has that position", get_rel_name(stream)),
				errhint("Give a consumer another name. Make a continuous query afresh, "
						"without copying a label."));
	}
}

int64
consumer_position(const Directory *directory, Snapshot snapshot, const char *name)
{
	Record record;
	int64 position;

	if (!directory_find(directory, snapshot, RECORD_POSITION, consumer_number(name), &record))
		return 0;
	position = *(int64 *) record.data;
	pfree(record.data);
	return position;
}

void
consumer_lock(Relation stream, const char *name)
{
	(void) stream_lock(stream, STREAM_LOCK_CONSUMER, (uint32) consumer_number(name), ExclusiveLock,
					   true);
}

void
consumer_move(const Directory *directory, const char *name, int64 position)
{
	Record record;

	(void) find_to_replace(directory, RECORD_POSITION, consumer_number(name), &record);
	record.data = &position;
	record.size = sizeof(position);
	directory_store(directory, &record);
	if (stream_options(directory->stream).values[OPTION_RETENTION] != OPTION_UNSET)
		writer_note_change(RelationGetRelid(directory->stream));
	CommandCounterIncrement();
}

void
consumer_forget(const Directory *directory, const char *name)
{
	Record record;

	if (find_to_replace(directory, RECORD_POSITION, consumer_number(name), &record))
		directory_delete(directory, &record);
	CommandCounterIncrement();
}
