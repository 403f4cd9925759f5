/*
 * table_scan.c
 *	  Scans the members of a family, one after another.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "capture/family.h"
#include "flow/table_scan.h"

/* A batch ends early once its values take this much. */
#define BATCH_BYTES ((Size) 4 * 1024 * 1024)

#define PIECE_BYTES 4096
#define PREFETCH_BYTES 640

/* A batch's values.  Short ones need no alignment, and are copied end to end into pieces. */
typedef struct Copies
{
	Size bytes;
	char *free;
	Size room;
} Copies;

struct TableScan
{
	MemoryContext context;
	Oid table;
	const List *members;
	Snapshot snapshot;
	const int *attributes;
	Vector *const *vectors;
	int count;
	const TableKeys *keys;

	/* Of the member that is being read */
	int next_member;
	Relation rel;	   /* NULL between members */
	IndexProbe *probe; /* or if that is NULL, "heap" */
	TableScanDesc heap;
	TupleTableSlot *slot;
	AttrNumber *own; /* its attribute for each vector, or 0 */
	AttrNumber last;
};

TableScan *
table_scan_begin(Oid table, const List *members, Snapshot snapshot, const int *attributes,
				 Vector *const *vectors, int count, const TableKeys *keys)
{
	TableScan *scan = palloc(sizeof(TableScan));

	*scan = (TableScan){CurrentMemoryContext,
						table,
						members,
						snapshot,
						attributes,
						vectors,
						count,
						keys,
						.own = palloc(sizeof(AttrNumber) * count)};
	return scan;
}

static void
begin_member(TableScan *scan, Oid member)
{
	MemoryContext previous = MemoryContextSwitchTo(scan->context);
	Relation rel = table_open(member, NoLock);

	scan->last = 0;
	for (int i = 0; i < scan->count; i++)
	{
		scan->own[i] = scan->attributes[i] > 0 ?
						   family_attribute(scan->table, (AttrNumber) scan->attributes[i], member) :
						   0;
		if (scan->attributes[i] > 0 && scan->own[i] == 0)
			elog(ERROR, "\"%s\" lacks a column of its parent", RelationGetRelationName(rel));
		scan->last = Max(scan->last, scan->own[i]);
	}
	scan->slot = table_slot_create(rel, NULL);
	scan->rel = rel;
	scan->probe =
		scan->keys ? index_probe_begin(rel, scan->table, scan->keys, scan->snapshot) : NULL;
	scan->heap = scan->probe ? NULL : table_beginscan(rel, scan->snapshot, 0, NULL);
	MemoryContextSwitchTo(previous);
}

static void
end_member(TableScan *scan)
{
	ExecDropSingleTupleTableSlot(scan->slot);
	if (scan->probe != NULL)
		index_probe_end(scan->probe);
	else
		table_endscan(scan->heap);
	table_close(scan->rel, NoLock);
	scan->rel = NULL;
}

/* An index scan keeps what it allocates from one batch to the next. */
static bool
next_of_member(TableScan *scan)
{
	MemoryContext previous;
	bool found;

	if (scan->probe == NULL)
		return table_scan_getnextslot(scan->heap, ForwardScanDirection, scan->slot);
	previous = MemoryContextSwitchTo(scan->context);
	found = index_probe_next(scan->probe, scan->slot);
	MemoryContextSwitchTo(previous);
	return found;
}

static bool
next_row(TableScan *scan)
{
	while (scan->rel == NULL || !next_of_member(scan))
	{
		if (scan->rel != NULL)
			end_member(scan);
		if (scan->next_member == list_length(scan->members))
			return false;
		begin_member(scan, list_nth_oid(scan->members, scan->next_member++));
	}
	return true;
}

static inline Datum
copy_value(Copies *copies, Datum value, ValueType type)
{
	const char *pointer = DatumGetPointer(value);
	char *copy;

	if (type.length != -1 || !VARATT_IS_SHORT(pointer) || VARATT_IS_EXTERNAL(pointer))
	{
		value = value_retain(value, type);
		copies->bytes += type.length == -1 ? VARSIZE_ANY(DatumGetPointer(value)) : 0;
		return value;
	}
	if (copies->room < VARSIZE_SHORT(pointer))
	{
		copies->room = Min(Max(copies->bytes, VARATT_SHORT_MAX), PIECE_BYTES);
		copies->free = palloc(copies->room);
	}
	copy = memcpy(copies->free, pointer, VARSIZE_SHORT(pointer));
	copies->free += VARSIZE_SHORT(pointer);
	copies->room -= VARSIZE_SHORT(pointer);
	copies->bytes += VARSIZE_SHORT(pointer);
	return PointerGetDatum(copy);
}

static void
copy_row(const TableScan *scan, int row, Copies *copies)
{
	TupleTableSlot *slot = scan->slot;
	const Datum *values = slot->tts_values;
	const bool *nulls = slot->tts_isnull;
	const AttrNumber *own = scan->own;
	Vector *const *vectors = scan->vectors;
	int count = scan->count;

	/* Rows fill a page downwards, and the first look at each would wait for memory. */
	if (scan->probe == NULL && TTS_IS_BUFFERTUPLE(slot))
		__builtin_prefetch((char *) ((HeapTupleTableSlot *) slot)->tuple->t_data - PREFETCH_BYTES);
	slot_getsomeattrs(slot, scan->last);
	for (int i = 0; i < count; i++)
	{
		Vector *vector = vectors[i];
		int at = own[i] - 1;
		bool is_null = at >= 0 && nulls[at];

		if (is_null)
		{
			vector->values[row] = 0;
			vector->nulls = vector->null_buffer;
		}
		else if (at < 0)
			vector->values[row] = 1;
		else if (vector->type.by_value)
			vector->values[row] = datum_normalized(values[at], vector->type);
		else
			vector->values[row] = copy_value(copies, values[at], vector->type);
		vector->null_buffer[row] = is_null;
	}
}

int
table_scan_next(TableScan *scan)
{
	Copies copies = {0};
	int count = 0;

	for (int i = 0; i < scan->count; i++)
	{
		scan->vectors[i]->nulls = no_nulls;
		scan->vectors[i]->dictionary.serial = 0;
	}
	while (count < BATCH_ROWS && copies.bytes < BATCH_BYTES && next_row(scan))
		copy_row(scan, count++, &copies);
	if (count == 0)
	{
		pfree(scan->own);
		pfree(scan);
	}
	return count;
}
