/*
 * frontier.c
 *	  Follows a chain of queries upstream, to find a frontier.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"

#include "continuous/moments/chains.h"
#include "continuous/moments/frontier.h"
#include "stream/consumer.h"
#include "stream/stream_am.h"

/* A longer inbox is not read.  The stream's last tick then serves as its frontier. */
#define MOST_PENDING_READ 1000

typedef struct KnownFrontier
{
	Oid anchor;
	int64 moment;
} KnownFrontier;

/* This transaction's own rows belong to no moment yet. */
static int64
moment_before_inbox(const Directory *directory, Snapshot snapshot, const StreamState *state)
{
	int64 moment = LAST_MOMENT;
	DirectoryScan scan;
	Record record;

	directory_scan_begin(&scan, directory, snapshot, RECORD_INBOX, state->inbox_start);
	for (int count = 0; moment > state->last_moment && directory_scan_next(&scan, &record); count++)
	{
		if (!record.is_ours)
			moment = count < MOST_PENDING_READ ? Min(moment, moment_before_batch(&record)) : 0;
		pfree(record.data);
	}
	directory_scan_end(&scan);
	return Max(moment, state->last_moment);
}

/* A step's rows commit with its receipt.  Rows without one are from a dump or from weir 0.1.0. */
static int64
moment_before_receipts(const Directory *directory, Snapshot snapshot, const StreamState *state)
{
	MomentSpan span = {0};
	bool has_receipt = false;
	DirectoryScan scan;
	Record record;

	directory_scan_begin(&scan, directory, snapshot, RECORD_RECEIPT, state->inbox_start);
	while (span.first == 0 && directory_scan_next(&scan, &record))
	{
		has_receipt = true;
		span = *(MomentSpan *) record.data;
		pfree(record.data);
	}
	directory_scan_end(&scan);
	if (span.first != 0)
		return span.first - 1;
	return has_receipt || moment_before_inbox(directory, snapshot, state) == LAST_MOMENT ?
			   LAST_MOMENT :
			   0;
}

bool
stream_awaits_restored_rows(const Directory *directory, Snapshot snapshot, const StreamState *state)
{
	return state->marked_offset < state->restored_rows &&
		   moment_before_inbox(directory, snapshot, state) != LAST_MOMENT;
}

int64
stream_frontier(Frontiers *frontiers, const Directory *directory, const StreamState *state,
				Oid input)
{
	const ContinuousQuery *writer =
		has_chain_role(input, CHAIN_DERIVED) ? query_of_result(input) : NULL;
	int64 unmarked = moment_before_unmarked(state);
	int64 pending;
	int64 unwritten;

	if (stream_awaits_restored_rows(directory, frontiers->snapshot, state))
		return 0;
	pending = (writer ? moment_before_receipts : moment_before_inbox)(directory,
																	  frontiers->snapshot, state);
	unwritten = writer ? query_frontier(frontiers, writer) : LAST_MOMENT;
	return Min(unmarked, Min(pending, unwritten));
}

/* Waiting for a lock could deadlock with DDL.  Returns NULL if the stream cannot be had. */
static Relation
open_without_waiting(Oid relid)
{
	return ConditionalLockRelationOid(relid, AccessShareLock) ? stream_try_open(relid, NoLock) :
																NULL;
}

static int64
input_frontier(Frontiers *frontiers, const char *consumer, Oid input, Oid read)
{
	Relation rel = open_without_waiting(read);
	int64 moment = 0;
	Directory directory;
	Position position;

	if (rel == NULL)
		return 0;
	directory_open(&directory, rel, AccessShareLock);
	(void) consumer_find(&directory, frontiers->snapshot, consumer, &position);
	if (position.next_mark != 0)
	{
		StreamState state = state_read(&directory, frontiers->snapshot);
		bool is_behind = false;
		MarkScan scan;

		mark_scan_begin(&scan, &directory, frontiers->snapshot, &state, position.next_mark);
		while (!is_behind && mark_scan_next(&scan))
			is_behind = scan.mark.span.first != 0;
		mark_scan_end(&scan);

		/* The marks of rows that were dropped before the query had read them may be gone too. */
		moment = position.offset < stream_first_kept(&state) ? 0 :
				 is_behind									 ? scan.mark.span.first - 1 :
							 stream_frontier(frontiers, &directory, &state, input);
	}
	directory_close(&directory);
	relation_close(rel, AccessShareLock);
	return moment;
}

int64
query_frontier(Frontiers *frontiers, const ContinuousQuery *query)
{
	int64 least = LAST_MOMENT;
	KnownFrontier *known;
	ListCell *input;
	ListCell *read;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, frontiers->known)
	{
		if ((known = lfirst(cell))->anchor == query->anchor)
			return known->moment;
	}

	/* It is listed first, since anchors that were written by hand can form a cycle. */
	known = palloc(sizeof(KnownFrontier));
	*known = (KnownFrontier){query->anchor, 0};
	frontiers->known = lappend(frontiers->known, known);
	forboth(input, query->inputs, read, query->read)
	{
		int64 moment =
			input_frontier(frontiers, query->options.consumer, lfirst_oid(input), lfirst_oid(read));

		least = Min(least, moment);
	}
	return known->moment = least;
}

int64
query_moment(const ContinuousQuery *query)
{
	int64 moment = 0;
	ListCell *cell;

	foreach(cell, query->read)
	{
		Relation rel = stream_try_open(lfirst_oid(cell), AccessShareLock);
		Directory directory;
		Snapshot snapshot;
		Position position;

		if (rel == NULL)
			continue;
		directory_open(&directory, rel, AccessShareLock);
		snapshot = snapshot_of_now(&directory);
		(void) consumer_find(&directory, snapshot, query->options.consumer, &position);
		moment = Max(moment, position.moment);
		UnregisterSnapshot(snapshot);
		directory_close(&directory);
		relation_close(rel, AccessShareLock);
	}
	return moment;
}
