/*
 * watches.h
 *	  Subscriptions to the figures of a plan's operators.  Each is a lease, so one
 *	  that its subscriber forgets costs nothing for long.
 *
 * LOCK_TUNING guards all but the atomics.
 */
#ifndef WEIR_WATCHES_H
#define WEIR_WATCHES_H

#include "datatype/timestamp.h"
#include "port/atomics.h"

#define MAX_WATCHES 32
#define MAX_WATCHED_LINES 128

typedef struct OperatorFigures
{
	pg_atomic_uint64 rows;
	pg_atomic_uint64 nanoseconds; /* its inputs' included */
	pg_atomic_uint64 bytes;		  /* as last seen, in one process */
} OperatorFigures;

typedef struct Watch
{
	uint64 plan; /* identifies the plan within the server */
	TimestampTz since;
	volatile TimestampTz until;
	pg_atomic_uint64 requests;
	OperatorFigures lines[MAX_WATCHED_LINES]; /* as in weir.explain */
} Watch;

/* Moves whenever a watch begins */
extern pg_atomic_uint32 *watch_generation;

extern void watches_shmem_init(void);

/* Begins or prolongs a watch.  If all are taken, the one that began first gives way. */
extern Watch *watch_subscribe(uint64 plan, TimestampTz until);

/* NULL if nobody is watching the plan */
extern Watch *watch_find(uint64 plan);

#endif
