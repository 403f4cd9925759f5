/*
 * directory.h
 *	  A stream's records: all that it stores but the pages of its blocks.
 *
 * They are rows of the stream's TOAST table, which no value needs.  That is a
 * heap with a btree on two integers, so it gives snapshots, savepoints,
 * prepared transactions, freezing and crash safety.  It follows the stream
 * through DROP, TRUNCATE, SET TABLESPACE and pg_upgrade, and neither pg_dump
 * nor a publication looks at it.
 *
 * The order of a change log's inbox does not matter, and its writers cannot afford
 * the index.  So inbox records on the first pages of its directory need no entry,
 * and are found by reading those pages.  Once an old snapshot has filled them,
 * records go on later ones, and are indexed like any others.
 *
 * Writers only add inbox, advance and receipt records.  Changing any other takes a
 * lock, except that a query's runner has the records of its stores to itself.
 */
#ifndef WEIR_DIRECTORY_H
#define WEIR_DIRECTORY_H

#include "access/genam.h"
#include "access/htup.h"
#include "storage/lockdefs.h"
#include "utils/rel.h"

/* In every record and page */
#define STREAM_FORMAT 1

#define MAX_RECORD_NUMBER ((INT64CONST(1) << 60) - 1)

typedef enum RecordKind
{
	RECORD_SEGMENT,	 /* a sealed block, by the offset of its last row */
	RECORD_INBOX,	 /* a block that no tick has taken, by arrival */
	RECORD_ADVANCE,	 /* a call of weir.advance that no tick has taken, by arrival */
	RECORD_POSITION, /* by a hash of the consumer's name */
	RECORD_STATE,	 /* just one */
	RECORD_EXTENT,	 /* of a query's stores, in order of writing: see extent.h */
	RECORD_RECEIPT,	 /* the moments of a step's rows, which it follows in order of arrival */
	RECORD_MARK		 /* the moments of a stretch of offsets, counted from 1 */
} RecordKind;

typedef struct Record
{
	RecordKind kind;
	int64 number;
	ItemPointerData tid; /* invalid if it is not stored */
	bool is_ours;		 /* this transaction wrote it */
	Size size;
	void *data; /* aligned, and followed by PACKED_SLACK bytes */
} Record;

typedef struct Directory
{
	Relation stream;
	Relation heap;
	Relation index;
	LOCKMODE mode;

	/* There is a second during REINDEX CONCURRENTLY. */
	int nindexes;
	Relation *indexes;
} Directory;

typedef struct DirectoryScan
{
	const Directory *directory;
	Snapshot snapshot;
	RecordKind kind;
	int64 from;
	MemoryContext context;
	SysScanDesc range;
	bool is_last_range;

	/* Of a change log's inbox: a scan of the first pages, which comes before the ranges */
	bool skips_first_pages;
	struct TableScanDescData *first_pages;
} DirectoryScan;

typedef enum StreamLock
{
	STREAM_LOCK_TICK,	   /* for segments and the state, and to remove inbox records */
	STREAM_LOCK_RETENTION, /* exclusive to expire rows, shared to move a position back */
	STREAM_LOCK_CONSUMER   /* for one position */
} StreamLock;

/* The mode is AccessShareLock, or RowExclusiveLock, which is kept to the transaction's end. */
extern void directory_open(Directory *directory, Relation stream, LOCKMODE mode);
extern void directory_close(Directory *directory);

/*
 * In order of number, except in a change log's inbox.  Snapshots must be registered, and data goes
 * in the current context.
 */
extern void directory_scan_begin(DirectoryScan *scan, const Directory *directory, Snapshot snapshot,
								 RecordKind kind, int64 from);
extern bool directory_scan_next(DirectoryScan *scan, Record *record);
extern void directory_scan_end(DirectoryScan *scan);

/*
 * If there is no such record, *record gets no data, and is ready for directory_store().  Finding a
 * recent version, and storing a new one, cost the same however many dead ones an old snapshot
 * keeps.
 */
extern bool directory_find(const Directory *directory, Snapshot snapshot, RecordKind kind,
						   int64 number, Record *record);

/* Of live and dead records alike; 0 if there is none */
extern int64 directory_last_number(const Directory *directory, RecordKind kind);

extern void directory_decode(const Directory *directory, HeapTuple tuple, Record *record);

extern void directory_insert(const Directory *directory, Record *record, CommandId cid);

/* The same for a writer, which has not opened the directory */
extern void directory_append(Relation stream, Record record, CommandId cid);
extern void directory_delete(const Directory *directory, const Record *record);

/* Inserts the record, or updates it if it is stored */
extern void directory_store(const Directory *directory, Record *record);

/* Until the transaction ends.  "which" tells consumers apart. */
extern bool stream_lock(Relation stream, StreamLock lock, uint32 which, LOCKMODE mode, bool wait);
extern void stream_unlock(Relation stream, StreamLock lock, LOCKMODE mode);

/* Has this transaction held up the ticks of any stream? */
extern bool stream_ticks_locked(void);

extern void report_damage(Relation stream, const char *what) __attribute__((noreturn));
extern void check_format(Relation stream, int format);

#endif
