/*
 * store.h
 *	  The rows that an operator of a continuous query keeps between steps.
 *
 * Rows are found by hashing their keys.  The rows of one key are ordered by their
 * sort columns and then by their bytes, so the order never depends on arrival.
 * Identical rows are one Row with a count.
 *
 * The rows are on disk, in sorted runs (flow/runs/runs.h), and the Rows here are a
 * cache of them.  Entering a key loads its first rows.  Where a key has more than
 * are cached, the Rows on either side of the missing ones mark a gap, and moving
 * into a gap loads some of it.  So operators see all rows, wherever they are.
 *
 * Operators work in rounds, and most steps have one.  During a round a store shows
 * two versions at once: "before" is each row's count when the round began.  No row
 * is freed until it ends, with store_spill() or store_end_step(), so operators pass
 * pointers to them around.
 *
 * A row settles when the horizon reaches its clock column plus the lag.  No later
 * change can concern it then.  By default it just expires, which costs nothing.  If
 * the operator must see it, a second store, the schedule, finds it by that time.
 */
#ifndef WEIR_STORE_H
#define WEIR_STORE_H

#include "datatype/timestamp.h"
#include "lib/pairingheap.h"

#include "engine/operators/op.h"
#include "engine/rows/key_table.h"
#include "flow/runs/runs.h"
#include "flow/time_scale.h"

/* What the planner decides about a store */
typedef struct Shape
{
	List *keys;	   /* Vars */
	List *specs;   /* a KeySpec for each */
	List *order;   /* Vars */
	List *clauses; /* a SortGroupClause for each */
	Var *clock;	   /* NULL if rows never settle */
	int64 lag;
	const TimeScale *scale; /* by which clock_time() reads the clock; usually NULL */
	List *split; /* the Vars by which workers share its rows, or NIL if the runner has them all */
	List *split_specs;
} Shape;

/* The rows that have one key, in their order */
typedef struct KeyRows
{
	TreeNode *root;
	struct Store *store;
	uint32 round; /* in which it was last touched */
	uint32 slot;  /* its place among those touched then */
	uint32 hash;
	bool is_open;  /* the disk has been asked, so without a root it has no rows */
	bool is_whole; /* it is known to have no gap */
} KeyRows;

typedef struct Row
{
	TreeNode node;
	KeyRows *key_rows;
	pairingheap_node queue_node;
	TimestampTz settles;
	int64 count;
	int64 before;

	/* One number that the operator keeps for the row.  It is saved with it. */
	union
	{
		int64 extra;		/* as the store knows it */
		int64 matches;		/* of a join's left row: the right rows that it joins */
		int64 inputs;		/* of a group: its input rows */
		int64 right_copies; /* in a set operation: how much of "count" is from the right side */
		int64 is_due;		/* in a temporal filter: the bound has reached the row */
	};
	bool gap[2];	   /* by side: the disk may have rows between this one and its neighbour */
	bool is_changed;   /* in this round */
	bool is_saved;	   /* the runs have it */
	bool is_queued;	   /* to expire */
	bool is_scheduled; /* the schedule has had it */
	bool is_unlinked;
	bool is_pinned;						 /* against store_evict() */
	Datum values[FLEXIBLE_ARRAY_MEMBER]; /* then the null flags, then by-reference data */
} Row;

#define RECENTLY_QUEUED 64

/* What all the stores of a query share in one process */
typedef struct StoreSpace
{
	RunSpace runs;
	List *stores; /* all that are saved; an extent names one by its place here */
	const WorkShare *share;
	Size memory_limit; /* this process's part of weir.max_memory */
	Size cached_bytes; /* of all stores, as each last counted its own */
} StoreSpace;

typedef struct Store Store;

struct Store
{
	/* The operator may set these after making it. */
	bool one_per_key; /* a key's rows count as one, whatever their other columns */
	bool is_weighed;  /* the trees keep sums of counts, to find the n-th row */
	bool is_annex; /* its columns are the first of the store before it, and are logged as those */
	bool keeps_settled; /* the operator takes them itself, with store_take_settled() */
	void (*on_settle)(Store *store, Row *row); /* in place of dropping it */
	const void *owner;

	const Physical *plan; /* of its operator */
	int place;			  /* while a chain of joins is being made: see FlowPlan */
	Store *original;	  /* another query's, which does the work for both; or NULL */

	int ncolumns;
	int *ids;
	Oid *types;
	List *merging_columns; /* see reread.h */
	Vector **vectors;	   /* from which rows are taken */
	int nkeys;
	int *key_columns;
	Vector **key_vectors;
	Vector **own_keys; /* of one row, for keys that come from no batch */
	KeyCodec codec;
	RowFormat format;
	Datum *sought; /* room for the values of one row */
	int clock;	   /* a column, or -1 */
	int64 lag;
	const TimeScale *scale;

	/* The columns by which workers share its rows.  Without any, the runner has them all. */
	KeyCodec split;
	int *split_columns;
	Vector **split_vectors; /* its own */

	StoreSpace *space;
	Runs *runs;
	Store *schedule; /* or NULL; a store without keys that is in order of its clock is its own */
	int *scheduled_columns; /* its own column for each of the schedule's */

	/* The cache */
	MemoryContext context;
	bool is_complete; /* it has every row */
	KeyTable keys;
	KeyRows **key_rows_of; /* by code; NULL until a key is entered */
	Code capacity;
	int64 occupied; /* keys that have rows */
	int64 nrows;
	pairingheap queue;
	Row *queued[RECENTLY_QUEUED]; /* by a hash of when they settle */
	Size counted_bytes;			  /* in the space's total */
	Size kept_bytes;			  /* beyond which it is emptied after a step */
	int64 entries_read;			  /* since it was last emptied */
	int64 keys_opened;

	uint32 round;
	List *touched;	/* of KeyRows */
	List *changed;	/* of Row */
	int nscheduled; /* of those */

	Datum *taken_values; /* of the row that store_take_settled() last looked at, or NULL */
};

/* The store's columns are those of "source" that are listed or that the shape names. */
extern Store *store_create(const Op *source, const Bitmapset *columns, const Shape *shape);

/* One without keys, order or clock, until the caller gives it those */
extern Store *store_of_vectors(int ncolumns, Vector **vectors, Oid *types);

/* Once its operator has set it up, adds it to the stores that are saved */
extern void store_attach(Store *store, StoreSpace *space);
extern Bitmapset *shape_columns(const Shape *shape);
extern int store_column(const Store *store, int id);

/* Finds the rows of each key of a batch, and adds the keys that are new */
extern void store_enter(Store *store, Vector *const *keys, int count, KeyRows **key_rows_of);

/* The rows with the same key as another store's row.  Overwrites row 0 of the key vectors. */
extern KeyRows *store_enter_like(Store *store, const Store *other, const Row *row);

/* Like store_enter(), but NULL for a key that is null, and maybe for one without rows */
extern void store_find(Store *store, Vector *const *keys, int count, KeyRows **key_rows_of);

/* Lists the key in "touched".  Returns false if it was there. */
extern bool store_touch(Store *store, KeyRows *key_rows);

/* A row of the store's vectors, in no store, in the current memory context */
extern Row *row_make(const Store *store, int row);
extern Row *row_of_values(const Store *store, const Datum *values, MemoryContext context);

/* Adds to the count of a row of the store's vectors.  Returns NULL if there is none to take away.
 */
extern Row *store_change(Store *store, KeyRows *key_rows, int row, int64 change);
extern void store_set_count(Store *store, Row *row, int64 count);
extern void store_set_extra(Store *store, Row *row, int64 extra);

/* With one row for each key: puts another in its place. */
extern Row *store_replace(Store *store, KeyRows *key_rows, int row);

extern int store_compare_order(const Store *store, const Row *a, const Row *b);
extern int store_compare(const Store *store, const Row *a, const Row *b);

/* For a row of the store's vectors: whether it sorts after "other", and when it settles */
extern bool store_input_follows(const Store *store, int row, const Row *other);
extern TimestampTz store_input_settles(const Store *store, int row);

/* The first row whose first sort column, a time, is not before this one in its order */
extern Row *store_seek(const Store *store, const KeyRows *key_rows, TimestampTz time,
					   bool past_equal);

/* The last row that is before row 0 of the store's vectors by the sort columns */
extern Row *store_seek_before_input(const Store *store, const KeyRows *key_rows);

/* Takes away all its copies.  Only for a row that is not added again in this round. */
extern void store_drop(Store *store, Row *row);
extern void store_drop_beyond(Store *store, const Row *row, Side side);

/* In a store that is weighed: how many copies the key's rows have, and the one at a position */
extern int64 store_weigh(KeyRows *key_rows);
extern Row *store_select(KeyRows *key_rows, int64 position);

/* Puts the values of one of its rows in its vectors */
extern void store_show_values(const Store *store, int place, const Datum *values);

/* Applies a row of a log, from row 0 of the store's vectors */
extern void store_restore(Store *store, int64 count, int64 extra);

/* store_settle.c.  The caller may drop each row that it takes, and may spill in between. */
extern Row *store_take_settled(Store *store, TimestampTz horizon);
extern TimestampTz store_next_settling(Store *store);

/* store_load.c.  Loads rows on that side of a row, or from the key's other end if it is NULL. */
extern void store_load_gap(KeyRows *key_rows, Row *from, Side side);

/*
 * For a long walk: frees the rows from "first" up to "end" that have not changed, if memory is
 * short.  Nothing may point at them, unless they are pinned.
 */
extern void store_evict(Row *first, const Row *end);

/* store_save.c.  Has its cache more than its part of the memory, with so many bytes beside it? */
extern bool store_is_full(Store *store, Size beside);

/* Ends a round, and empties the cache */
extern void store_spill(Store *store);

/* The same in the middle of a walk.  Returns the row, or if it has gone the next of its key. */
extern Row *store_spill_at(const Row *row);

/* Settles rows, and writes the step's run.  Returns how many entries that has. */
extern int64 store_end_step(Store *store, TimestampTz horizon);

/* Between steps, when its runs are not those that it wrote itself */
extern void store_forget(Store *store);

/* Unless all are cached, this counts expired rows that no merge has dropped yet. */
extern int64 store_count_rows(const Store *store);

static inline bool
store_is_empty(const Store *store)
{
	return store->nrows == 0 && store->is_complete;
}

static inline bool *
row_nulls(const Store *store, const Row *row)
{
	return (bool *) &row->values[store->ncolumns];
}

static inline Row *
key_rows_end(const KeyRows *key_rows, Side side)
{
	Row *end = key_rows ? (Row *) tree_end(key_rows->root, side) : NULL;

	if (likely(end == NULL || !end->gap[side]))
		return end;
	store_load_gap(end->key_rows, NULL, !side);
	return (Row *) tree_end(key_rows->root, side);
}

static inline Row *
row_step(const Row *row, Side side)
{
	if (unlikely(row->gap[side]))
		store_load_gap(row->key_rows, unconstify(Row *, row), side);
	return (Row *) tree_step(&row->node, side);
}

/* The row, or the nearest on that side that the store holds now */
static inline Row *
row_present(Row *row, Side side)
{
	while (row != NULL && row->count == 0)
		row = row_step(row, side);
	return row;
}

/* Its first sort column */
static inline TimestampTz
row_time(const Store *store, const Row *row)
{
	return (TimestampTz) row->values[store->format.sorter.keys[0].column];
}

#endif
