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
#include "stream/format/state.h"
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

bool
consumer_find(const Directory *directory, Snapshot snapshot, const char *name, Position *position)
{
	Record record;

	*position = position_at(0);
	if (!directory_find(directory, snapshot, RECORD_POSITION, consumer_number(name), &record))
		return false;
	memcpy(position, record.data, Min(record.size, sizeof(Position)));
	pfree(record.data);
	return true;
}

int64
consumer_position(const Directory *directory, Snapshot snapshot, const char *name)
{
	Position position;

	(void) consumer_find(directory, snapshot, name, &position);
	return position.offset;
}

Position
slowest_query(const Directory *directory, Snapshot snapshot, const StreamState *state)
{
	Position slowest = {.offset = PG_INT64_MAX, .next_mark = PG_INT64_MAX};
	ListCell *cell;

	foreach(cell, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);
		Position position;

		if (!list_member_oid(query->read, RelationGetRelid(directory->stream)))
			continue;
		(void) consumer_find(directory, snapshot, query->options.consumer, &position);
		if (position.offset < stream_first_kept(state))
			continue;
		slowest.offset = Min(slowest.offset, position.offset);
		slowest.next_mark = Min(slowest.next_mark, position.next_mark);
	}
	return slowest;
}

void
consumer_lock(Relation stream, const char *name)
{
	(void) stream_lock(stream, STREAM_LOCK_CONSUMER, (uint32) consumer_number(name), ExclusiveLock,
					   true);
}

void
consumer_store(const Directory *directory, const char *name, Position position)
{
	bool is_plain =
		position.checksum == POSITION_UNKNOWN && position.result_rows == POSITION_UNKNOWN;
	Record record;

	(void) find_to_replace(directory, RECORD_POSITION, consumer_number(name), &record);
	record.data = &position;
	record.size = position.next_mark != 0 ? sizeof(position) :
				  is_plain				  ? sizeof(position.offset) :
											offsetof(Position, next_mark);
	directory_store(directory, &record);
	if (stream_options(directory->stream).values[OPTION_RETENTION] != OPTION_UNSET)
		writer_note_change(RelationGetRelid(directory->stream));
	CommandCounterIncrement();
}

void
consumer_move(const Directory *directory, const char *name, int64 position)
{
	consumer_store(directory, name, position_at(position));
}

void
consumer_forget(const Directory *directory, const char *name)
{
	Record record;

	if (find_to_replace(directory, RECORD_POSITION, consumer_number(name), &record))
		directory_delete(directory, &record);
	CommandCounterIncrement();
}
