/*
 * store.h
 *	  The rows that an operator of a continuous query keeps between steps.
 *
 * Rows are found by hashing their keys.  The rows of one key are ordered by their
 * sort columns and then by their bytes, so the order never depends on arrival.
 * Identical rows are one Row with a count.
 *
 * During a step a store shows two versions at once: "before" is each row's
 * count when the step began.  No row is unlinked or freed until
 * store_finish_step(), so operators pass pointers to them around.
 *
 * A row settles when the horizon reaches its clock column plus the lag.  No
 * later change can concern it then, and by default it is dropped.
 */
#ifndef WEIR_STORE_H
#define WEIR_STORE_H

#include "datatype/timestamp.h"
#include "lib/pairingheap.h"

#include "engine/operators/op.h"
#include "engine/rows/key_table.h"
#include "engine/rows/sorter.h"
#include "flow/time_scale.h"
#include "flow/tree.h"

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
	uint32 step; /* in which it was last touched */
	uint32 slot; /* its place among those touched then */
} KeyRows;

typedef struct Row
{
	TreeNode node;
	KeyRows *key_rows;
	pairingheap_node queue_node;
	TimestampTz settles;
	int64 count;
	int64 before;

	/* One number that the operator keeps for the row.  It is logged with it. */
	union
	{
		int64 extra;		/* as the store and the log know it */
		int64 matches;		/* of a join's left row: the right rows that it joins */
		int64 inputs;		/* of a group: its input rows */
		int64 right_copies; /* in a set operation: how much of "count" is from the right side */
		int64 is_due;		/* in a temporal filter: the bound has reached the row */
	};
	bool is_changed;
	bool is_queued;
	bool is_dropped;
	Datum values[FLEXIBLE_ARRAY_MEMBER]; /* then the null flags, then by-reference data */
} Row;

#define RECENTLY_QUEUED 64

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
	bool is_shared;		  /* in this step, so other queries have yet to log its changes */

	int ncolumns;
	int *ids;
	Oid *types;
	List *merging_columns; /* see reread.h */
	Vector **vectors;	   /* from which rows are taken */
	int nkeys;
	int *key_columns;
	Vector **key_vectors;
	KeyCodec codec;
	Sorter sorter;
	int clock; /* a column, or -1 */
	int64 lag;
	const TimeScale *scale;
	KeyCodec split;
	Vector **split_vectors;

	MemoryContext context;
	KeyTable keys;
	KeyRows **key_rows_of; /* by code */
	Code capacity;
	int64 occupied; /* keys that have rows */
	int64 nrows;
	pairingheap queue;
	Row *queued[RECENTLY_QUEUED]; /* by a hash of when they settle */

	uint32 step;
	List *touched; /* of KeyRows */
	List *changed; /* of Row */
};

/* The store's columns are those of "source" that are listed or that the shape names. */
extern Store *store_create(const Op *source, const Bitmapset *columns, const Shape *shape);
extern Bitmapset *shape_columns(const Shape *shape);
extern int store_column(const Store *store, int id);

/* Finds the rows of each key of a batch, and adds the keys that are new */
extern void store_enter(Store *store, Vector *const *keys, int count, KeyRows **key_rows_of);

/* The rows with the same key as another store's row.  Overwrites row 0 of the key vectors. */
extern KeyRows *store_enter_like(Store *store, const Store *other, const Row *row);

/* Like store_enter(), but NULL for a key that is unknown or null */
extern void store_find(const Store *store, Vector *const *keys, int count, KeyRows **key_rows_of);

/* Lists the key in "touched".  Returns false if it was there. */
extern bool store_touch(Store *store, KeyRows *key_rows);

/* A row of the store's vectors, in no store, in the current memory context */
extern Row *row_make(const Store *store, int row);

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

extern Row *store_take_settled(Store *store, TimestampTz horizon);
extern TimestampTz store_next_settling(Store *store);

/* Only for rows that no operator points at, as in on_settle */
extern void store_drop(Store *store, Row *row);
extern void store_drop_beyond(Store *store, const Row *row, Side side);

/* Drops what has settled, and passes what else has changed to "log".  A count of 0 means gone. */
typedef void (*RowVisitor)(const Store *store, const Row *row, void *arg);
extern void store_finish_step(Store *store, TimestampTz horizon, RowVisitor log, void *arg);

/* The same without ending the step, so that it can be done again for another log */
extern void store_log_step(Store *store, TimestampTz horizon, RowVisitor log, void *arg);
extern void store_visit(const Store *store, RowVisitor visit, void *arg);

/* Puts a row of this store, or of one like it, in its vectors */
extern void store_show_row(const Store *store, int place, const Row *row);

/* Between steps, for stores with the same columns */
extern bool stores_are_equal(Store *a, const Store *b);

/* Frees its rows.  It cannot be used again. */
extern void store_discard(Store *store);

/* The share that holds row 0 of the store's vectors */
extern int store_share(const Store *store, const Executable *executable);

/* Applies what was logged, from row 0 of the store's vectors */
extern void store_restore(Store *store, int64 count, int64 extra);

/* store_keys.c, for store.c */
extern void store_start_keys(Store *store);
extern void store_forget_vacant_keys(Store *store);

static inline bool *
row_nulls(const Store *store, const Row *row)
{
	return (bool *) &row->values[store->ncolumns];
}

static inline Row *
key_rows_end(const KeyRows *key_rows, Side side)
{
	return key_rows ? (Row *) tree_end(key_rows->root, side) : NULL;
}

static inline Row *
row_step(const Row *row, Side side)
{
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
	return (TimestampTz) row->values[store->sorter.keys[0].column];
}

#endif
