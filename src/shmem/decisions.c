/*
 * decisions.c
 *	  A ring of decisions' rows, and a table of tuning records.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "shmem/decisions.h"

#define MAX_RECORDS 2048

static struct SharedDecisions
{
	int64 decisions;
	int64 nrows;
	TimestampTz rest_until;
	TuningRecord records[MAX_RECORDS];
	DecisionRow rows[MAX_DECISION_ROWS];
} * shared;

void
decisions_shmem_init(void)
{
	bool is_new;

	shared = segment_allocate("weir decisions", sizeof(*shared), &is_new);
	if (is_new)
		memset(shared, 0, offsetof(struct SharedDecisions, rows));
}

void
decision_add(List *rows)
{
	ListCell *cell;

	LWLockAcquire(segment_lock(LOCK_TUNING), LW_EXCLUSIVE);
	shared->decisions++;
	foreach(cell, rows)
	{
		DecisionRow *row = lfirst(cell);

		row->decision = shared->decisions;
		shared->rows[shared->nrows++ % MAX_DECISION_ROWS] = *row;
	}
	LWLockRelease(segment_lock(LOCK_TUNING));
}

List *
decisions_read(void)
{
	List *rows = NIL;

	LWLockAcquire(segment_lock(LOCK_TUNING), LW_SHARED);
	for (int64 i = Max(shared->nrows - MAX_DECISION_ROWS, 0); i < shared->nrows; i++)
	{
		const DecisionRow *row = &shared->rows[i % MAX_DECISION_ROWS];

		/* A decision whose first rows have been overwritten is left out. */
		if (row->dbid == MyDatabaseId && (rows != NIL || row->candidate == 1))
			rows = lappend(rows, memcpy(palloc(sizeof(DecisionRow)), row, sizeof(DecisionRow)));
	}
	LWLockRelease(segment_lock(LOCK_TUNING));
	return rows;
}

/* The subject's, or else the oldest */
static TuningRecord *
find_record(uint64 subject)
{
	TuningRecord *found = shared->records;

	for (int i = 1; i < MAX_RECORDS && found->subject != subject; i++)
	{
		if (shared->records[i].subject == subject || shared->records[i].tuned < found->tuned)
			found = &shared->records[i];
	}
	return found;
}

TuningRecord
tuning_record_get(uint64 subject)
{
	TuningRecord record;

	LWLockAcquire(segment_lock(LOCK_TUNING), LW_SHARED);
	record = *find_record(subject);
	LWLockRelease(segment_lock(LOCK_TUNING));
	return record.subject == subject ? record : (TuningRecord){.subject = subject};
}

void
tuning_record_set(TuningRecord record)
{
	LWLockAcquire(segment_lock(LOCK_TUNING), LW_EXCLUSIVE);
	*find_record(record.subject) = record;
	LWLockRelease(segment_lock(LOCK_TUNING));
}

TimestampTz
tuning_claim(TimestampTz until)
{
	TimestampTz busy_until;

	LWLockAcquire(segment_lock(LOCK_TUNING), LW_EXCLUSIVE);
	busy_until = shared->rest_until > GetCurrentTimestamp() ? shared->rest_until : 0;
	if (busy_until == 0)
		shared->rest_until = until;
	LWLockRelease(segment_lock(LOCK_TUNING));
	return busy_until;
}

void
tuning_rest(TimestampTz until)
{
	LWLockAcquire(segment_lock(LOCK_TUNING), LW_EXCLUSIVE);
	shared->rest_until = until;
	LWLockRelease(segment_lock(LOCK_TUNING));
}
