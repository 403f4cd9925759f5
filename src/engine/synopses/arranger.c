/*
 * arranger.c
 *	  The layout of a run, the same at time 0 and after a change.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/fmgroids.h"

#include "engine/synopses/arranger.h"

typedef struct RunningColumn
{
	int number;
	StoredKind kind;
	Sorter sorter;	 /* of a maximum */
	bool open_above; /* of a hull; or else below */
	FmgrInfo merge;
	FmgrInfo contains;
} RunningColumn;

static RunningColumn *
make_running(const SynopsisColumn *spec, int number, const SynopsisOrder *order)
{
	RunningColumn *running = palloc0(sizeof(RunningColumn));
	bool descending;

	(void) ordering_op_family(order->sortop, &descending);
	running->number = number;
	running->kind = (StoredKind) spec->kind;
	running->open_above = (spec->kind == STORED_HULL_BACKWARD) != descending;
	sorter_add_key(&running->sorter, number, spec->sortop, spec->collation, true);
	fmgr_info(F_RANGE_MERGE_ANYRANGE_ANYRANGE, &running->merge);
	fmgr_info(F_RANGE_CONTAINS, &running->contains);
	return running;
}

void
arranger_init(Arranger *arranger, const SynopsisPlan *plan)
{
	const SynopsisOrder *first = plan->order ? linitial(plan->order) : NULL;
	ListCell *cell;

	*arranger = (Arranger){0};
	arranger->splices = (plan->upkeep == UPKEEP_SIGNED || plan->upkeep == UPKEEP_REGROUP) &&
						(first == NULL || OidIsValid(first->sortop));
	foreach(cell, plan->order)
	{
		const SynopsisOrder *key = lfirst(cell);

		sorter_add_key(&arranger->sorter, key->column, key->sortop, key->collation,
					   key->nulls_first);
	}

	arranger->long_sorter = arranger->sorter;
	foreach(cell, plan->columns)
	{
		const SynopsisColumn *column = lfirst(cell);
		int number = foreach_current_index(cell);

		if (first != NULL && column->kind >= STORED_RUNNING_MAX)
		{
			arranger->running_columns = bms_add_member(arranger->running_columns, number);
			arranger->running = lappend(arranger->running, make_running(column, number, first));
		}
		else if (arranger->splices)
			sorter_add_image_key(&arranger->long_sorter, number);
	}
}

void
arranger_sort(const Arranger *arranger, const RowBuffer *rows, uint32 *order, uint32 count)
{
	sorter_sort(count > MAX_COPIED_ROWS ? &arranger->long_sorter : &arranger->sorter, rows, order,
				count);
}

static bool
covers(RunningColumn *running, const RowBuffer *rows, uint32 row, uint32 other)
{
	const BufferedColumn *column = &rows->columns[running->number];

	if (buffered_is_null(column, row) || buffered_is_null(column, other))
		return buffered_is_null(column, other);
	if (running->kind == STORED_RUNNING_MAX)
		return sorter_compare(&running->sorter, rows, row, other) >= 0;
	return DatumGetBool(
		FunctionCall2(&running->contains, column->values[row], column->values[other]));
}

bool
arranger_covers(const Arranger *arranger, const RowBuffer *rows, uint32 row, uint32 added,
				bool added_before)
{
	ListCell *cell;

	foreach(cell, arranger->running)
	{
		RunningColumn *running = lfirst(cell);

		if ((running->kind != STORED_HULL_BACKWARD) == added_before &&
			!covers(running, rows, row, added))
			return false;
	}
	return true;
}

/*
 * Each hull narrows the search at one end only.  Were its other end kept too,
 * a range added beyond all others would change that in every row.
 */
static Datum
open_range(const RunningColumn *running, Datum value)
{
	RangeType *range = DatumGetRangeTypeP(value);
	TypeCacheEntry *type = lookup_type_cache(RangeTypeGetOid(range), TYPECACHE_RANGE_INFO);
	RangeBound lower;
	RangeBound upper;
	RangeBound *opened = running->open_above ? &upper : &lower;
	bool empty;

	range_deserialize(type, range, &lower, &upper, &empty);
	if (empty || opened->infinite)
		return value;
	opened->infinite = true;
	opened->inclusive = false;
	return RangeTypePGetDatum(range_of_bounds(type, &lower, &upper));
}

/* Makes each row's value cover those of the rows before it, or after it. */
static void
accumulate(RunningColumn *running, const RowBuffer *rows, const uint32 *order, uint32 count)
{
	const BufferedColumn *column = &rows->columns[running->number];
	uint32 before = 0;

	for (uint32 i = 0; i < count; i++)
	{
		uint32 row = order[running->kind == STORED_HULL_BACKWARD ? count - 1 - i : i];
		bool is_range = running->kind != STORED_RUNNING_MAX && !buffered_is_null(column, row);
		Datum *value = &column->values[row];

		CHECK_FOR_INTERRUPTS();
		if (is_range)
			*value = open_range(running, *value);
		if (i > 0 && !covers(running, rows, row, before))
		{
			*value = is_range ? FunctionCall2(&running->merge, column->values[before], *value) :
								column->values[before];
			if (column->nulls != NULL)
				column->nulls[row] = false;
		}
		before = row;
	}
}

void
arranger_accumulate(const Arranger *arranger, const RowBuffer *rows, const uint32 *order,
					uint32 count)
{
	ListCell *cell;

	foreach(cell, arranger->running)
		accumulate(lfirst(cell), rows, order, count);
}
