/*
 * statements.h
 *	  What all processes know of an accelerated statement: the pattern that
 *	  statements are matched against, its version in memory, and its counters.
 *
 * A cached plan remembers an entry's number and its pattern's serial.  Serials
 * are never reused, so a plan cannot reach another statement's version.
 *
 * LOCK_STATEMENTS guards all but the atomics, the Published slots and "times".
 */
#ifndef WEIR_STATEMENTS_H
#define WEIR_STATEMENTS_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "port/atomics.h"

#include "shmem/arena.h"
#include "shmem/segment.h"

/* Requests are classed by the logarithm of the rows that their first probe finds. */
#define WORK_CLASSES 32

/* Room for every FallbackReason */
#define FALLBACK_CLASSES 24

/* Class n counts times from 2^(n-1) to 2^n microseconds.  The last class has no upper bound. */
#define LATENCY_CLASSES 24

/* Updated without a lock: a lost update only delays a choice. */
typedef struct PlacementTimes
{
	float4 fused_us; /* moving averages, 0 until measured */
	float4 worker_us;
	uint32 requests;
} PlacementTimes;

typedef struct PublishedPattern
{
	uint64 serial;
	char query[FLEXIBLE_ARRAY_MEMBER]; /* the analysed tree, from nodeToString() */
} PublishedPattern;

typedef struct StatementEntry
{
	Oid dbid; /* InvalidOid when unused */
	NameData name;
	Account *account;
	uint64 fingerprint; /* of the declaration */
	uint32 shape;		/* hash of the pattern */
	int next_in_bucket;
	uint64 serial; /* of the pattern; 0 when there is none */

	Published pattern;
	Published version;
	BuildStatus status;
	uint64 attempted_inputs;  /* identifies what the last build started from */
	Size build_bytes;		  /* that the last build took, or would have */
	TimestampTz not_before;	  /* holds back another build */
	TimestampTz behind_since; /* since when it has needed a build; 0 if it needs none */
	int overrun_ms;			  /* the weir.worker_timeout that it has run into, or 0 */

	/* Requests lately, decaying with time; the loader keeps it, to choose what to evict */
	double heat;
	uint64 heat_requests;
	TimestampTz heat_time;

	pg_atomic_uint64 hits;
	pg_atomic_uint64 worker_hits;
	pg_atomic_uint64 fallbacks;
	pg_atomic_uint32 last_fallback; /* a FallbackReason */
	pg_atomic_uint64 fallbacks_by_reason[FALLBACK_CLASSES];
	pg_atomic_uint64 timed_hits[LATENCY_CLASSES]; /* a sample of the hits */
	pg_atomic_uint64 timed_ns;
	volatile uint64 next_sample; /* the hit at which its parameters are looked at */
	PlacementTimes times[WORK_CLASSES];
} StatementEntry;

typedef struct StatementRef
{
	int number;
	uint64 serial;
} StatementRef;

extern void statements_shmem_init(void);

extern StatementEntry *statement_entry(int number);

extern void statement_count_fallback(StatementEntry *entry, uint32 reason);
extern void statement_count_time(StatementEntry *entry, double microseconds);

/* The StatementRefs of this database's patterns that have the given hash */
extern List *statements_with_shape(uint32 shape);

/* Copies the entry, and pins its version in the current memory context */
extern bool statement_inspect(const char *name, StatementEntry *copy, const void **version);

/* Stops a statement from matching, and resets its counters.  Returns whether it was being built. */
extern bool statement_withdraw(const char *name);

/* Why there is no place for another of the payer's statements, or NULL */
extern const char *statements_shortage(Oid payer);

/* For the loader.  Returns NULL if there is no place for it. */
extern StatementEntry *statement_entry_create(const char *name, uint64 fingerprint, Oid payer);
extern void statement_set_pattern(StatementEntry *entry, Region *pattern, uint32 shape);
extern void statement_set_status(StatementEntry *entry, BuildState state, const char *reason);

/* Forgets the database's statements, except those whose names are among the String nodes */
extern void statement_entries_forget(Oid dbid, const List *keep);

#endif
