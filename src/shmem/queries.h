/*
 * queries.h
 *	  What runners report of continuous queries.  LOCK_STREAMS guards it.
 */
#ifndef WEIR_SHMEM_QUERIES_H
#define WEIR_SHMEM_QUERIES_H

#include "datatype/timestamp.h"

#include "shmem/segment.h"

#define MAX_QUERIES 1024

typedef struct QueryStatus
{
	TimestampTz watermark;
	TimestampTz last_step;
	int64 rows_in;
	int64 rows_out;
	double rows_per_second;
	int64 state_rows;
	int64 memory_bytes;
	int workers;
	Oid leader;				 /* the anchor of the query that runs a subplan for it, if any */
	TimestampTz alone_until; /* it shares no subplan before this */

	/* Recent rows written to the result or the state log, and the time that they took */
	double written;
	double writing_us;
	float4 step_us; /* a step's time outside its operators and that writing */

	/* BUILD_INVALID if an error has stopped the query.  That applies only in "failed_epoch". */
	BuildStatus failure;
	uint64 failed_epoch;
} QueryStatus;

extern void queries_shmem_init(void);

/* Of a query in this database, by its anchor.  Nothing is kept if there is no place for it. */
extern QueryStatus query_status_get(Oid anchor);
extern void query_status_set(Oid anchor, Oid payer, const QueryStatus *status);

/* InvalidOid stands for all of the database's. */
extern void query_status_forget(Oid dbid, Oid anchor);

#endif
