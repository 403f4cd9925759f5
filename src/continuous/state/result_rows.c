/*
 * result_rows.c
 *	  A store of (hash, time at which the row settles, TID).
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "utils/snapmgr.h"

#include "continuous/state/result_rows.h"
#include "flow/reread.h"
#include "flow/window.h"
#include "storage/table_version.h"

#define HASH_SHIFT 28

enum
{
	COLUMN_HASH,
	COLUMN_SETTLES,
	COLUMN_TID,
	COLUMNS
};

struct ResultRows
{
	int64 *file;
	Vector *const *columns;
	int ncolumns;
	const ResultClock *clock;
	Oid *types;
	int count;		 /* of the batch that was last hashed */
	Vector **stored; /* for a row of the table */
	KeyCodec codec;
	Store *store;
	KeyRows *key_rows_of[BATCH_ROWS];
};

static Store *
make_store(bool has_clock)
{
	KeySpec hash = {KEY_WORD, INT8OID, InvalidOid, InvalidOid};
	Vector **vectors = palloc(sizeof(Vector *) * COLUMNS);
	Oid *types = palloc(sizeof(Oid) * COLUMNS);
	Store *store;

	for (int i = 0; i < COLUMNS; i++)
		vectors[i] = vector_create(value_type(types[i] = INT8OID));
	store = store_of_vectors(COLUMNS, vectors, types);
	store->nkeys = 1;
	store->key_columns = palloc0(sizeof(int));
	store->key_vectors = vectors;
	key_codec_init(&store->codec, list_make1(&hash), true);
	store->clock = has_clock ? COLUMN_SETTLES : -1;
	return store;
}

static TimestampTz
settling(const ResultClock *clock, Datum value, bool is_null, bool is_range)
{
	return is_null ? DT_NOEND : time_plus(clock_time(value, is_range, clock->scale), clock->lag);
}

TimestampTz
result_row_settles(const ResultClock *clock, const TupleTableSlot *slot)
{
	int i = clock->column - 1;

	return settling(clock, slot->tts_values[i], slot->tts_isnull[i],
					!TupleDescAttr(slot->tts_tupleDescriptor, i)->attbyval);
}

void
result_rows_hash(ResultRows *rows, Vector *const *columns, int count)
{
	Vector *hashes = rows->store->vectors[COLUMN_HASH];

	rows->columns = columns;
	if (rows->ncolumns > 0)
		key_words(&rows->codec, rows->columns, count, (uint64 *) hashes->values);
	else
		memset(hashes->values, 0, sizeof(Datum) * count);
	hashes->nulls = no_nulls;

	/* The table has the last word on whether a row is the one, so a short hash will do. */
	for (int row = 0; row < count; row++)
		hashes->values[row] = hash_word(hashes->values[row]) >> HASH_SHIFT;
	rows->count = count;
	if (store_is_full(rows->store, 0))
		store_spill(rows->store);
	store_enter(rows->store, &hashes, count, rows->key_rows_of);
}

void
result_rows_add(ResultRows *rows, int row, const ItemPointerData *tid)
{
	const Vector *time = rows->clock ? rows->columns[rows->clock->column - 1] : NULL;

	rows->store->vectors[COLUMN_SETTLES]->values[row] =
		time ? settling(rows->clock, vector_value(time, row), vector_is_null(time, row),
						!time->type.by_value) :
			   0;
	rows->store->vectors[COLUMN_TID]->values[row] = tid_to_word(tid);
	(void) store_change(rows->store, rows->key_rows_of[row], row, 1);
}

static bool
is_identical(const ResultRows *rows, int row, TupleTableSlot *slot)
{
	slot_getallattrs(slot);
	for (int i = 0; i < rows->ncolumns; i++)
	{
		const Vector *column = rows->columns[i];

		if (slot->tts_isnull[i] != vector_is_null(column, row) ||
			(!slot->tts_isnull[i] &&
			 compare_images(slot->tts_values[i], vector_value(column, row), column->type) != 0))
			return false;
	}
	return true;
}

static bool
take_identical(ResultRows *rows, Relation rel, int row, TupleTableSlot *slot)
{
	for (Row *next = key_rows_end(rows->key_rows_of[row], BEFORE), *known; (known = next) != NULL;)
	{
		ItemPointerData tid = tid_from_word(known->values[COLUMN_TID]);
		bool is_found = known->count > 0 &&
						table_tuple_fetch_row_version(rel, &tid, GetActiveSnapshot(), slot) &&
						is_identical(rows, row, slot);

		CHECK_FOR_INTERRUPTS();
		next = row_step(known, AFTER);
		if (is_found || known->count == 0)
			store_drop(rows->store, known);
		if (is_found)
			return true;
	}
	return false;
}

static bool
take_as_restored(ResultRows *rows, Relation rel, int row, TupleTableSlot *slot)
{
	Reread *reread = reread_begin(rows->columns, rows->types, rows->ncolumns, row);
	bool found;

	if (reread == NULL)
		return false;
	result_rows_hash(rows, rows->columns, rows->count);
	found = take_identical(rows, rel, row, slot);
	reread_end(reread);
	result_rows_hash(rows, rows->columns, rows->count);
	return found;
}

void
result_rows_take(ResultRows *rows, Relation rel, int row, TupleTableSlot *slot)
{
	if (take_identical(rows, rel, row, slot) || take_as_restored(rows, rel, row, slot))
		return;
	ereport(
		ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		errmsg("a row to be taken back is not in the result \"%s\"", RelationGetRelationName(rel)),
		errdetail(
			"A trigger may have changed it, or a function may have given two results for the same arguments."),
		errhint("Start the query afresh with weir.replace."));
}

static void
read_table(ResultRows *rows, Relation rel, TimestampTz horizon)
{
	TableScanDesc scan = table_beginscan(rel, GetActiveSnapshot(), 0, NULL);
	TupleTableSlot *slot = table_slot_create(rel, NULL);
	MemoryContext each =
		AllocSetContextCreate(CurrentMemoryContext, "weir result row", ALLOCSET_DEFAULT_SIZES);

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		MemoryContext previous = MemoryContextSwitchTo(each);

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		if (rows->clock == NULL || result_row_settles(rows->clock, slot) > horizon)
		{
			for (int i = 0; i < rows->ncolumns; i++)
				vector_put(rows->stored[i], 0, slot->tts_values[i], slot->tts_isnull[i]);
			result_rows_hash(rows, rows->stored, 1);
			result_rows_add(rows, 0, &slot->tts_tid);
		}
		MemoryContextSwitchTo(previous);
		context_empty(each);
	}
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	MemoryContextDelete(each);
}

ResultRows *
result_rows_create(Executable *executable, const ResultClock *clock, int64 *file)
{
	ResultRows *rows = palloc(sizeof(ResultRows));

	*rows = (ResultRows){file, executable->outputs, executable->noutputs - 1, clock,
						 .store = make_store(clock != NULL)};
	rows->types = palloc(sizeof(Oid) * rows->ncolumns);
	rows->stored = palloc(sizeof(Vector *) * rows->ncolumns);
	for (int i = 0; i < rows->ncolumns; i++)
	{
		rows->types[i] = list_nth_node(Var, executable->program->outputs, i)->vartype;
		rows->stored[i] = vector_create(executable->outputs[i]->type);
	}
	key_codec_init_for_images(&rows->codec, rows->columns, rows->ncolumns);
	store_attach(rows->store, &executable->flow->space);
	return rows;
}

/* The epoch counts, so that weir.resume helps if something else has moved the table's rows. */
void
result_rows_begin(ResultRows *rows, Relation rel, uint64 epoch, TimestampTz horizon)
{
	int64 file = (int64) (hash_word(epoch) << 32 | relation_file_number(rel));

	if (*rows->file == file)
		return;
	runs_clear(rows->store->runs);
	store_forget(rows->store);
	read_table(rows, rel, horizon);
	*rows->file = file;
}
