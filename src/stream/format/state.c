/*
 * state.c
 *	  Reads and writes a stream's state.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "shmem/streams.h"
#include "stream/format/state.h"

static bool
has_segments(const Directory *directory, Snapshot snapshot)
{
	DirectoryScan scan;
	Record record;
	bool found;

	directory_scan_begin(&scan, directory, snapshot, RECORD_SEGMENT, 0);
	found = directory_scan_next(&scan, &record);
	directory_scan_end(&scan);
	return found;
}

StreamState
state_read(const Directory *directory, Snapshot snapshot)
{
	StreamState state = {
		.newest_event = DT_NOBEGIN, .watermark = DT_NOBEGIN, .last_arrival = DT_NOBEGIN};
	Record record;

	if (directory_find(directory, snapshot, RECORD_STATE, 0, &record))
	{
		memcpy(&state, record.data, Min(record.size, sizeof(state)));
		pfree(record.data);
	}
	else if (has_segments(directory, snapshot))
		report_damage(directory->stream, "Its directory has lost its state.");
	return state;
}

bool
find_to_replace(const Directory *directory, RecordKind kind, int64 number, Record *record)
{
	Snapshot snapshot = snapshot_of_now(directory);
	bool found = directory_find(directory, snapshot, kind, number, record);
	Record seen;

	UnregisterSnapshot(snapshot);
	if (!IsolationUsesXactSnapshot())
		return found;
	snapshot = RegisterSnapshot(GetTransactionSnapshot());
	if (directory_find(directory, snapshot, kind, number, &seen) != found ||
		(found && !ItemPointerEquals(&seen.tid, &record->tid)))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update"),
				errdetail("Stream \"%s\" has changed since this transaction began.",
						  RelationGetRelationName(directory->stream)),
				errhint("Try again, or use READ COMMITTED."));
	UnregisterSnapshot(snapshot);
	return found;
}

void
state_write(const Directory *directory, const StreamState *state)
{
	Record record;

	(void) find_to_replace(directory, RECORD_STATE, 0, &record);
	record.data = unconstify(StreamState *, state);
	record.size = sizeof(StreamState);
	directory_store(directory, &record);
	CommandCounterIncrement();
}

Snapshot
snapshot_of_now(const Directory *directory)
{
	InvalidateCatalogSnapshot();
	return RegisterSnapshot(GetNonHistoricCatalogSnapshot(RelationGetRelid(directory->heap)));
}

/* Reading under an MVCC snapshot would make serializable writers conflict with each other. */
void
state_raise_arrival(const Directory *directory)
{
	Snapshot snapshot = snapshot_of_now(directory); /* keeps the state from being pruned */
	DirectoryScan scan;
	Record record;

	directory_scan_begin(&scan, directory, SnapshotAny, RECORD_STATE, 0);
	while (directory_scan_next(&scan, &record))
	{
		arrival_raise(((StreamState *) record.data)->inbox_start);
		pfree(record.data);
	}
	arrival_raise(directory_last_number(directory, RECORD_INBOX));
	arrival_raise(directory_last_number(directory, RECORD_ADVANCE));
	arrival_raise(directory_last_number(directory, RECORD_RECEIPT));
	UnregisterSnapshot(snapshot);
}
