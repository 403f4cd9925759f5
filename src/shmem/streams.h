/*
 * streams.h
 *	  What streams keep in shared memory: the order of arrival, copies of the
 *	  latest blocks, and the sealers' errors.  All of it may be lost.
 *
 * The copies take at most an eighth of the arena, and give way to anything
 * else that needs it.  LOCK_STREAMS guards all but the counter.
 */
#ifndef WEIR_STREAMS_H
#define WEIR_STREAMS_H

#include "access/transam.h"

/* Names one block for good, in all databases */
typedef struct BatchId
{
	FullTransactionId writer;
	uint32 serial; /* within the transaction */
} BatchId;

extern void streams_shmem_init(void);

/* Increasing.  It starts again with the server, so raise it above what a stream holds. */
extern uint64 arrival_next(void);
extern uint64 arrival_latest(void);
extern void arrival_raise(uint64 at_least);

/* Caches a copy of a block's image, if there is room */
extern void recent_remember(Oid relid, BatchId id, const void *image, Size size);

/* The copy, pinned by "holder", or NULL */
extern const void *recent_pin(BatchId id, MemoryContext holder);

/* InvalidOid stands for all databases, or all streams. */
extern void recent_forget(Oid dbid, Oid relid);
extern Size recent_bytes(Oid dbid, Oid relid);

/* Of a stream in this database.  NULL means that its last tick did not fail. */
extern void stream_set_fault(Oid relid, const char *message);
extern char *stream_fault(Oid relid);
extern void stream_faults_forget(Oid dbid);

static inline bool
batch_id_equals(BatchId a, BatchId b)
{
	return FullTransactionIdEquals(a.writer, b.writer) && a.serial == b.serial;
}

#endif
