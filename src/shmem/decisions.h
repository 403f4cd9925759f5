/*
 * decisions.h
 *	  The latest decisions on plans, and when each plan was last tuned.  They are
 *	  lost at a restart; the plans themselves are in the catalogs.
 *
 * LOCK_TUNING guards all of it.
 */
#ifndef WEIR_DECISIONS_H
#define WEIR_DECISIONS_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "shmem/segment.h"

#define MAX_DECISION_ROWS 1024

typedef enum Cause
{
	CAUSE_REQUEST,
	CAUSE_DECLARATION,
	CAUSE_DRIFT
} Cause;

typedef enum Outcome
{
	OUTCOME_KEPT,
	OUTCOME_MIGRATED,
	OUTCOME_FAILED
} Outcome;

/* One candidate of a decision */
typedef struct DecisionRow
{
	int64 decision;
	Oid dbid;
	Oid owner;
	Oid result; /* of a query, whose name depends on who asks */
	char name[REASON_BYTES];
	TimestampTz time;
	Cause cause;
	Outcome outcome;

	int candidate; /* from 1, which is the plan that was running */
	char plan[REASON_BYTES];
	bool is_chosen;
	double rows_per_second;
	double speedup;
	int64 memory_bytes;
	char error[REASON_BYTES];
} DecisionRow;

typedef struct TuningRecord
{
	uint64 subject;
	TimestampTz tuned; /* 0 if it never was */
	int times_kept;	   /* in a row, in spite of drift */
} TuningRecord;

extern void decisions_shmem_init(void);

/* Gives the rows their decision's number. */
extern void decision_add(List *rows);

/* Copies of this database's, oldest first */
extern List *decisions_read(void);

extern TuningRecord tuning_record_get(uint64 subject);
extern void tuning_record_set(TuningRecord record);

/*
 * Only one tuner in the server works at a time.  Returns 0 if it is the caller's turn, which lasts
 * until "until".  Otherwise returns the time at which to ask again.
 */
extern TimestampTz tuning_claim(TimestampTz until);
extern void tuning_rest(TimestampTz until);

#endif
