/*
 * confine.h
 *	  Runs a part of a simulation so that it leaves no trace: as the subject's
 *	  owner, in a read-only subtransaction that is rolled back, and under a time limit.
 */
#ifndef WEIR_CONFINE_H
#define WEIR_CONFINE_H

#include "nodes/pg_list.h"

/* If set, work stops when it becomes true. */
extern const volatile bool *confined_work_ends;

/* Returns NULL, or the error that it raised.  A cancel is passed on. */
extern ErrorData *run_confined(Oid owner, void (*work)(void *arg), void *arg, double allowed_us);

static inline bool
ran_out_of_time(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_INSUFFICIENT_RESOURCES;
}

/* From within: it ends with ERRCODE_LOCK_NOT_AVAILABLE if DDL comes to wait for one of these. */
extern void confined_work_holds(const List *relids);

/* That this process has used.  Unlike the clock, it does not count other processes' turns. */
extern double processor_us(void);

#endif
