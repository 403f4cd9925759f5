/*
 * runs.h
 *	  The rows of one store on disk, as sorted runs that never change.
 *
 * Each step adds a run with an entry for each row that it changed.  The newest
 * entry for a row counts.  Neighbouring runs are merged a piece at a time, so that
 * a store has few of them and no step waits long.  Entries are in the order of
 * their keys' hashes, and then in the order of a key's rows.
 *
 * A step that outgrows its memory writes private runs to a temporary file, and
 * merges them into one at its end.  An assistant can read those back, which it
 * could not do with pages that its runner has written and not committed.
 */
#ifndef WEIR_RUNS_H
#define WEIR_RUNS_H

#include "storage/fd.h"

#include "engine/rows/sorter.h"
#include "flow/tree.h"
#include "stream/format/extent.h"

/* A row's values are an array of Datums, which is followed by its null flags. */
typedef struct RowFormat
{
	int ncolumns;
	const Oid *type_ids;
	ValueType *types;
	Sorter sorter;

	/* The columns whose bytes tell rows apart, once the sort columns are equal */
	int nidentity;
	int *identity;
} RowFormat;

/* Says whether a row comes before the place that is sought */
typedef bool (*RowTest)(const void *place, const Datum *values);

/* The place for the tests of row_format.c */
typedef struct RowPlace
{
	const RowFormat *format;
	const Datum *values;
} RowPlace;

typedef struct Entry
{
	uint32 hash;
	bool is_new;
	int64 count;
	int64 extra;
	TimestampTz settles; /* DT_NOEND if it never expires */
	const Datum *values;
} Entry;

/* What all the stores of a query share in one process */
typedef struct RunSpace
{
	Directory *directory; /* of the state stream, while it is open; a simulation has none */
	int64 last_number;	  /* of its extents */
	int64 dead_pages;	  /* since they were last swept */

	/* In an assistant, passes an extent to the runner */
	void (*send)(const Extent *whole);

	File file; /* of private runs, or 0 */
	off_t file_bytes;

	Size resident_bytes; /* of filters and bodies that are in memory */
	Size resident_limit;
	bool lacked_room;		 /* for a body, in this step */
	bool lacked_filter_room; /* for a filter */
	uint32 step;
} RunSpace;

typedef struct RunExtent
{
	Extent *head;
	ItemPointerData tid; /* of its record */
	off_t place;		 /* in the temporary file, or -1 */

	/* The start of its body: nothing, the filter, or all of it */
	const char *resident;
	Size resident_bytes;
	uint32 reads;	  /* of single blocks */
	uint32 last_used; /* a step */
} RunExtent;

typedef struct SortedRun
{
	int64 number;
	int64 first_age;
	int64 last_age;
	bool is_private;
	bool is_finished;
	bool is_merging; /* into another */

	int nextents;
	int nfilled; /* those that have blocks */
	RunExtent *extents;
	uint32 *first_hashes; /* of each */

	int64 entries;
	int64 net_rows;
	TimestampTz first_settles;
	TimestampTz last_settles;
	struct RunReader *reader; /* NULL between steps */
} SortedRun;

typedef struct Runs
{
	RunSpace *space;
	MemoryContext context;
	RowFormat format;
	int store; /* these three as in Extent */
	int log_store;
	int log_column;

	List *runs;			 /* the finished ones, oldest first; private ones are last */
	List *outputs;		 /* of the merges that are under way */
	SortedRun *incoming; /* the new run that is being written */
	int first_new;		 /* of "runs": the first that this step wrote */

	TimestampTz horizon; /* entries that settle by then count as gone */
	TupleDesc desc;		 /* of a block; made when needed */

	/* Those of the one cursor that is open, oldest first */
	struct RunReader **readers;
	int readers_capacity;
} Runs;

/* runs.c */
extern Runs *runs_create(RunSpace *space, RowFormat format, int store);

/* Becomes what the store's records in the list say, from *next on.  They are copied. */
extern void runs_load(Runs *runs, const List *records, int *next);

/* Takes the next extent of a new run, or of the output of a merge.  Both overwrite its head. */
extern void runs_receive(Runs *runs, Extent *whole, bool is_private);
extern void run_add_extent(Runs *runs, SortedRun *run, Extent *whole);
extern SortedRun *run_create(Runs *runs, int64 first_age, int64 last_age, bool is_private);

/* Frees a run that is in no list, and deletes its records */
extern void run_remove(Runs *runs, SortedRun *run);
extern void runs_clear(Runs *runs);

/* Adds the runs that this step has added to another store with the same rows */
extern void runs_copy_new(Runs *runs, Runs *original);
extern void runs_end_step(Runs *runs);
extern void space_end_step(RunSpace *space);

/* Rows that have expired count until a merge drops them. */
extern int64 runs_net_rows(const Runs *runs);
extern int64 runs_entries(const Runs *runs, int first);
extern int64 runs_pages(const Runs *runs);
extern int runs_first_private(const Runs *runs);

/* residence.c.  What these return is valid until the extent is next read; it may be in "buffer". */
extern const char *run_filter_line(Runs *runs, RunExtent *extent, Size start, char *buffer);
extern const BlockImage *run_block(Runs *runs, RunExtent *extent, int block, bool is_lookup);
extern void run_read_body(const Runs *runs, const RunExtent *extent, Size start, Size size,
						  char *target);
extern void run_evict(Runs *runs, RunExtent *extent, Size kept);
extern void runs_evict_idle(Runs *runs);

/* run_writer.c.  Entries must come in order.  Without a run, they make a new one. */
typedef struct RunWriter RunWriter;

extern RunWriter *run_writer_begin(Runs *runs, SortedRun *run, bool is_private);
extern void run_writer_add(RunWriter *writer, const Entry *entry);
extern void run_writer_end(RunWriter *writer, bool is_last);

/* merge.c.  Goes on with merges for about so many entries.  Returns true if some are unfinished. */
extern bool runs_merge(Runs *runs, int64 effort);

/* Keeps the private runs few */
extern void runs_merge_private(Runs *runs);

/* Makes one lasting run of the private ones.  Returns for how many rows they had entries. */
extern int64 runs_publish(Runs *runs);

/* Have they the same rows? */
extern bool runs_are_equal(Runs *a, Runs *b);

/* cursor.c.  Gives the newest entry for each row of some neighbouring runs, also if the row has
 * gone */
typedef struct Cursor
{
	Runs *runs;
	Side side; /* towards which it moves */
	bool has_one_hash;
	int nreaders;
	Entry entry; /* valid until it moves */
} Cursor;

/* Rules out most of the hashes that no run has */
extern void runs_screen(Runs *runs, const uint32 *hashes, int count, bool *may_have);

/* From a place among the entries of one hash, or from their first if there is no test */
extern void cursor_find(Cursor *cursor, Runs *runs, uint32 hash, RowTest test, const void *place,
						Side side);

/* In the newest run before *end that may have the hash, which *end is set to.  False if none does.
 */
extern bool cursor_find_newest(Cursor *cursor, Runs *runs, int *end, uint32 hash);

/* Over all hashes, from past an entry or from the start */
extern void cursor_scan(Cursor *cursor, Runs *runs, int first, int end, const Entry *past);
extern bool cursor_next(Cursor *cursor);

/* A copy, in the current memory context */
extern Entry run_last_entry(Runs *runs, SortedRun *run);
extern void run_close_reader(SortedRun *run);

/* row_format.c */
extern int format_compare_order(const RowFormat *format, const Datum *a, const Datum *b);
extern int format_compare(const RowFormat *format, const Datum *a, const Datum *b);

/* The second looks only at the sort columns.  For the third, no values stand for the very end. */
extern bool row_precedes(const void *place, const Datum *values);
extern bool row_precedes_peers(const void *place, const Datum *values);
extern bool row_is_not_after(const void *place, const Datum *values);

/* The copy starts "offset" bytes into the allocation that is returned. */
extern void *format_copy(const RowFormat *format, const Datum *values, Size offset,
						 MemoryContext context);

static inline bool *
format_nulls(const RowFormat *format, const Datum *values)
{
	return (bool *) &values[format->ncolumns];
}

static inline Size
format_array_bytes(const RowFormat *format)
{
	return MAXALIGN(format->ncolumns * (sizeof(Datum) + sizeof(bool)));
}

static inline bool
entry_is_live(const Runs *runs, const Entry *entry)
{
	return entry->count > 0 && (entry->settles > runs->horizon || entry->settles == DT_NOEND);
}

#endif
