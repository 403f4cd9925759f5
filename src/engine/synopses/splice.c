/*
 * splice.c
 *	  Changes a long run without copying it.  Each change is found by binary
 *	  search, and the new run is a rope over the old rows and the added ones.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "engine/synopses/patch.h"

#define MIN_PIECE_LIMIT 512
#define REMOVED PG_UINT32_MAX

/* At "index" of the old run, a row goes, or one at "position" comes before it. */
typedef struct Edit
{
	uint32 index;
	uint32 position;
} Edit;

typedef struct Splicer
{
	const Patcher *patcher;
	Run run;
	Rope *rope;		  /* the run's, once it is a private one */
	RowBuffer window; /* the row being looked for, then some of the run's */
	Edit *edits;
	uint32 nedits;
} Splicer;

static void
look_for(Splicer *splicer, const RowBuffer *rows, uint32 row)
{
	splicer->window.nrows = 0;
	rows_read(rows, NULL, row, 1, splicer->patcher->vectors, splicer->window.ncolumns);
	rows_append(&splicer->window, splicer->patcher->vectors, first_rows(1));
}

static void
fill_window(Splicer *splicer, uint32 start, uint32 count)
{
	splicer->window.nrows = 1;
	patcher_read_run(splicer->patcher, (Run){start, start + count, splicer->run.rope},
					 &splicer->window);
}

static int
compare_with_sought(const Splicer *splicer)
{
	return sorter_compare(&splicer->patcher->arranger.long_sorter, &splicer->window, 1, 0);
}

/* The first index whose row sorts after the one looked for, or, with "ties", not before it */
static uint32
search(Splicer *splicer, bool ties)
{
	Run range = splicer->run;

	while (range.start < range.end)
	{
		uint32 middle = range.start + (range.end - range.start) / 2;
		int order;

		fill_window(splicer, middle, 1);
		order = compare_with_sought(splicer);
		if (order > 0 || (order == 0 && ties))
			range.end = middle;
		else
			range.start = middle + 1;
	}
	return range.start;
}

/* Rows that tie are identical, so the first few of them go. */
static void
find_removals(Splicer *splicer, Removals *removals)
{
	for (uint32 k = 0; k < removals->count; k++)
	{
		if (removals->each[k].done)
			continue;
		look_for(splicer, removals->rows, removals->each[k].row);
		for (uint32 index = search(splicer, true); index < splicer->run.end; index++)
		{
			fill_window(splicer, index, 1);
			if (compare_with_sought(splicer) != 0 || !removals_take(removals, &splicer->window, 1))
				break;
			splicer->edits[splicer->nedits++] = (Edit){index, REMOVED};
		}
	}
}

/* Added rows were stored in their order, so their positions keep it. */
static int
compare_edits(const void *a, const void *b)
{
	const Edit *left = a;
	const Edit *right = b;

	if (left->index != right->index)
		return left->index < right->index ? -1 : 1;
	return (left->position > right->position) - (left->position < right->position);
}

static void
add_rows(Rope *rope, Run rows)
{
	while (rows.start < rows.end)
	{
		Run piece = run_take(&rows, PG_UINT32_MAX);
		RopePiece *last = &rope->pieces[rope->npieces];
		uint32 length = last->index + (piece.end - piece.start);

		if (rope->npieces == 0 || last[-1].position + (last->index - last[-1].index) != piece.start)
			rope->pieces[rope->npieces++].position = piece.start;
		rope->pieces[rope->npieces] = (RopePiece){length, 0};
	}
}

static Size
rope_bytes(Size npieces)
{
	return offsetof(Rope, pieces) + sizeof(RopePiece) * (npieces + 1);
}

static void
apply_edits(Splicer *splicer)
{
	Run old = splicer->run;
	Rope *rope =
		palloc0(rope_bytes((old.rope ? old.rope->npieces : 1) + 2 * (Size) splicer->nedits));
	uint32 length;

	qsort(splicer->edits, splicer->nedits, sizeof(Edit), compare_edits);
	for (uint32 k = 0; k < splicer->nedits; k++)
	{
		Edit edit = splicer->edits[k];

		add_rows(rope, (Run){old.start, edit.index, old.rope});
		old.start = edit.index + (edit.position == REMOVED);
		if (edit.position != REMOVED)
			add_rows(rope, (Run){edit.position, edit.position + 1, NULL});
	}
	add_rows(rope, old);

	/*
	 * Old versions' ropes are never freed, so this limit keeps their total size in proportion to
	 * the run.
	 */
	length = rope->pieces[rope->npieces].index;
	if (rope->npieces > Max(2 * sqrt(length), MIN_PIECE_LIMIT))
		report_unpatchable("a run is in too many pieces");
	if (splicer->rope != NULL)
		pfree(splicer->rope);
	splicer->rope = rope;
	splicer->run = (Run){0, length, rope};
	splicer->nedits = 0;
}

static bool
stays_as_it_is(Splicer *splicer, uint32 index, bool is_after_added)
{
	CHECK_FOR_INTERRUPTS();
	fill_window(splicer, index, 1);
	return arranger_covers(&splicer->patcher->arranger, &splicer->window, 1, 0, is_after_added);
}

/* The rows around "index" whose running columns the row looked for would widen */
static Run
rows_to_widen(Splicer *splicer, uint32 index)
{
	Run widened = {index, index, NULL};

	while (widened.start > 0 && !stays_as_it_is(splicer, widened.start - 1, false))
		widened.start--;
	while (widened.end < splicer->run.end && !stays_as_it_is(splicer, widened.end, true))
		widened.end++;
	return widened;
}

/*
 * Writes the row looked for, and those that it widens.  One more row on each side is read, to start
 * the running columns from.
 */
static void
add_with_running_columns(Splicer *splicer)
{
	const Patcher *patcher = splicer->patcher;
	uint32 index = search(splicer, false);
	uint32 sought = 0;
	uint32 first;
	uint32 count;
	uint32 *order;
	Run widened;

	arranger_accumulate(&patcher->arranger, &splicer->window, &sought, 1);
	widened = rows_to_widen(splicer, index);
	first = widened.start - (widened.start > 0);
	fill_window(splicer, first, Min(widened.end + 1, splicer->run.end) - first);
	count = splicer->window.nrows;
	blockset_check_room(&patcher->synopsis->rows, count);

	order = palloc(sizeof(uint32) * count);
	for (uint32 k = 0; k < count; k++)
		order[k] = first + k == index ? sought : k + (first + k < index);
	arranger_accumulate(&patcher->arranger, &splicer->window, order, count);

	splicer->edits = repalloc_huge(splicer->edits, sizeof(Edit) * 2 * count);
	for (uint32 at = widened.start; at <= widened.end; at++)
	{
		splicer->edits[splicer->nedits++] =
			(Edit){widened.start,
				   patcher_store_row(patcher, &splicer->window, order[at - first], at == index)};
		if (at < widened.end)
			splicer->edits[splicer->nedits++] = (Edit){at, REMOVED};
	}
	pfree(order);
}

Run
splice_run(const Patcher *patcher, Run run, Removals *removals, uint32 *added, uint32 nadded)
{
	Splicer splicer = {.patcher = patcher, .run = run};

	splicer.edits = palloc(sizeof(Edit) * ((Size) removals->count + nadded));
	rows_init(&splicer.window, CurrentMemoryContext, patcher->vectors, removals->ncolumns);
	find_removals(&splicer, removals);

	sorter_sort(&patcher->arranger.long_sorter, removals->rows, added, nadded);
	for (uint32 k = 0; k < nadded; k++)
	{
		look_for(&splicer, removals->rows, added[k]);
		if (patcher->arranger.running != NIL)
		{
			apply_edits(&splicer);
			add_with_running_columns(&splicer);
			continue;
		}
		splicer.edits[splicer.nedits].index = search(&splicer, false);
		splicer.edits[splicer.nedits++].position =
			patcher_store_row(patcher, removals->rows, added[k], true);
	}
	apply_edits(&splicer);
	splicer.run.rope =
		region_copy(patcher->region, splicer.rope, rope_bytes(splicer.rope->npieces));
	return splicer.run;
}
