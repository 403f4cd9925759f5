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
	Oid leader; /* the anchor of the query that runs a part for it, if any */

	/* Lately, for the cost of writing a row of the result or of the log */
	double written;
	double writing_us;
	float4 step_us; /* that a step takes beside its operators and that writing */

	/* Invalid if it has stopped at an error, which holds for as long as its epoch does */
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
