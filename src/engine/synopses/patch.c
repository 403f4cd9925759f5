/*
 * patch.c
 *	  Writes the new runs.  The work is that of the runs that change.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "engine/synopses/patch.h"
#include "engine/driver.h"

/* A long run too is copied if it has more changes than one in this many rows. */
#define ROWS_COPIED_FOR_A_SPLICE 32

void
patcher_init(Patcher *patcher, const Program *program, Contents *contents, int number,
			 const KeyCodec *codecs, Region *region)
{
	Synopsis *synopsis = unconstify(Synopsis *, contents->synopses[number]);
	int ncolumns = synopsis->rows.ncolumns;

	*patcher = (Patcher){.plan = list_nth(program->synopses, number),
						 .synopsis = synopsis,
						 .contents = contents,
						 .codecs = codecs,
						 .region = region};
	arranger_init(&patcher->arranger, patcher->plan);
	patcher->row = palloc(sizeof(NullableDatum) * ncolumns);
	patcher->vectors = palloc(sizeof(Vector *) * (ncolumns + 2));
	for (int i = 0; i < ncolumns + 2; i++)
		patcher->vectors[i] =
			vector_create(i < ncolumns ? synopsis->rows.columns[i].type : value_type(INT8OID));
}

static int
code_column(const Patcher *patcher)
{
	return patcher->synopsis->rows.ncolumns;
}

static int
sign_column(const Patcher *patcher)
{
	return code_column(patcher) + 1;
}

void
patcher_begin_rows(const Patcher *patcher, RowBuffer *rows)
{
	rows_init(rows, CurrentMemoryContext, patcher->vectors, sign_column(patcher) + 1);
}

static void
encode(const Patcher *patcher, int domain, Vector *const *keys, int count, Vector *result)
{
	Code codes[BATCH_ROWS];

	if (domain != NO_DOMAIN)
		key_table_insert(unconstify(KeyTable *, patcher->contents->domains[domain]),
						 &patcher->codecs[domain], keys, count, codes);
	for (int row = 0; row < count; row++)
		result->values[row] = domain == NO_DOMAIN ? KEYLESS_CODE : codes[row];
	result->nulls = no_nulls;
}

void
patcher_add_rows(const Patcher *patcher, RowBuffer *rows, Executable *source, int sign)
{
	Vector **values = source->outputs + source->noutputs - code_column(patcher);
	int count;

	executable_begin(source, 0);
	while ((count = executable_next(source)) > 0)
	{
		encode(patcher, patcher->plan->domain, source->outputs, count,
			   patcher->vectors[code_column(patcher)]);
		for (int i = 0; i < code_column(patcher); i++)
		{
			const SynopsisColumn *column = list_nth(patcher->plan->columns, i);

			if (column->kind == STORED_CODE)
				encode(patcher, column->domain, &values[i], count, patcher->vectors[i]);
			else
				vector_gather(patcher->vectors[i], values[i], every_row, count);
		}
		for (int row = 0; row < count; row++)
			patcher->vectors[sign_column(patcher)]->values[row] = Int64GetDatum(sign);
		rows_append(rows, patcher->vectors, first_rows(count));
	}
	executable_end(source);
}

Code
patcher_row_code(const Patcher *patcher, const RowBuffer *rows, uint32 row)
{
	return (Code) rows->columns[code_column(patcher)].values[row];
}

Vector *
patcher_read_column(const Patcher *patcher, Run piece, int column)
{
	Vector *positions = patcher->vectors[code_column(patcher)];
	int count = (int) (piece.end - piece.start);

	for (int row = 0; row < count; row++)
		positions->values[row] = piece.start + row;
	column_read(&patcher->synopsis->rows.columns[column], positions, first_rows(count),
				patcher->vectors[column]);
	return patcher->vectors[column];
}

void
patcher_read_run(const Patcher *patcher, Run run, RowBuffer *rows)
{
	while (run.start < run.end)
	{
		Run piece = run_take(&run, BATCH_ROWS);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < code_column(patcher); i++)
			(void) patcher_read_column(patcher, piece, i);
		rows_append(rows, patcher->vectors, first_rows((int) (piece.end - piece.start)));
	}
}

void
patcher_add_removal(const Patcher *patcher, RowBuffer *rows, Code code, uint32 position)
{
	patcher_read_run(patcher, (Run){position, position + 1, NULL}, rows);
	rows->columns[code_column(patcher)].values[rows->nrows - 1] = code;
	rows->columns[sign_column(patcher)].values[rows->nrows - 1] = Int64GetDatum(-1);
}

/* Executables rely on a synopsis being unique, so they must be made again once it is not. */
static void
check_uniqueness(const Patcher *patcher, const RowBuffer *rows, const uint32 *order, uint32 count)
{
	for (uint32 i = 1; patcher->synopsis->unique && i < count; i++)
	{
		const Datum *codes = rows->columns[patcher->arranger.sorter.keys[0].column].values;

		if (codes[order[i]] != codes[order[i - 1]] || codes[order[i]] == NO_CODE)
			continue;
		patcher->synopsis->unique = false;
		patcher->contents->generation++;
	}
}

static void
link_patch(const Patcher *patcher, Code code, Run run, uint64 sequence)
{
	Synopsis *synopsis = patcher->synopsis;
	Size page_bytes = sizeof(Patch *) * PATCH_PAGE_CODES;
	const Patch **page = synopsis->patches[code / PATCH_PAGE_CODES];
	Patch patch = {run, sequence, page ? page[code % PATCH_PAGE_CODES] : NULL};
	const Patch *stored = region_copy(patcher->region, &patch, sizeof(Patch));

	if (page == NULL)
		page = memset(region_alloc(patcher->region, page_bytes), 0, page_bytes);
	pg_write_barrier();
	page[code % PATCH_PAGE_CODES] = stored;
	synopsis->patches[code / PATCH_PAGE_CODES] = page;
	synopsis->patched = true;
}

uint32
patcher_store_row(const Patcher *patcher, const RowBuffer *rows, uint32 row, bool is_new)
{
	BlockSet *stored = &patcher->synopsis->rows;

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < stored->ncolumns; i++)
	{
		const BufferedColumn *column = &rows->columns[i];
		NullableDatum *value = &patcher->row[i];

		*value = (NullableDatum){column->values[row], buffered_is_null(column, row)};
		if (!value->isnull && (is_new || bms_is_member(i, patcher->arranger.running_columns)))
			value->value = value_store(value->value, column->type, patcher->region);
	}
	return blockset_append(stored, patcher->region, patcher->row);
}

/* The rows are sorted.  Those below "nold" were read from the synopsis. */
static Run
write_run(const Patcher *patcher, const RowBuffer *rows, uint32 nold, const uint32 *order,
		  uint32 count)
{
	const BlockSet *stored = &patcher->synopsis->rows;
	uint32 start = (uint32) (blockset_tail_start(stored) + stored->tail_rows);

	blockset_check_room(stored, count);
	arranger_accumulate(&patcher->arranger, rows, order, count);
	check_uniqueness(patcher, rows, order, count);
	for (uint32 k = 0; k < count; k++)
		(void) patcher_store_row(patcher, rows, order[k], order[k] >= nold);
	return (Run){start, start + count, NULL};
}

static bool
run_holds(const Patcher *patcher, Run run, const RowBuffer *rows, const uint32 *order, uint32 count)
{
	RowBuffer old;

	if (run.end - run.start != count)
		return false;
	rows_init(&old, CurrentMemoryContext, patcher->vectors, code_column(patcher));
	patcher_read_run(patcher, run, &old);
	for (uint32 k = 0; k < count; k++)
	{
		if (!rows_are_identical(&old, k, rows, order[k], old.ncolumns,
								patcher->arranger.running_columns))
			return false;
	}
	return true;
}

/* A run that comes out as it was takes no room in the overlay. */
static void
replace_run(const Patcher *patcher, Code code, const RowBuffer *rows, uint32 *order, uint32 count,
			uint64 sequence)
{
	arranger_sort(&patcher->arranger, rows, order, count);
	if (!run_holds(patcher, synopsis_run(patcher->synopsis, code, sequence), rows, order, count))
		link_patch(patcher, code, write_run(patcher, rows, 0, order, count), sequence);
}

void
patch_all(const Patcher *patcher, const Bitmapset *codes, const RowBuffer *rows, uint64 sequence)
{
	Sorter by_code = {0};
	uint32 *order;
	uint32 end = 0;

	sorter_add_key(&by_code, code_column(patcher), InvalidOid, InvalidOid, false);
	order = sorter_order(&by_code, rows, rows->nrows);
	while (end < rows->nrows && patcher_row_code(patcher, rows, order[end]) == NO_CODE)
		end++;
	for (int code = -1; (code = bms_next_member(codes, code)) >= 0;)
	{
		uint32 first = end;

		CHECK_FOR_INTERRUPTS();
		while (end < rows->nrows && patcher_row_code(patcher, rows, order[end]) == (Code) code)
			end++;
		replace_run(patcher, code, rows, order + first, end - first, sequence);
	}
}

void
patch_refill(const Patcher *patcher, Code code, const RowBuffer *rows, uint64 sequence)
{
	uint32 *order = palloc_extended(sizeof(uint32) * rows->nrows, MCXT_ALLOC_HUGE);

	for (uint32 row = 0; row < rows->nrows; row++)
		order[row] = row;
	replace_run(patcher, code, rows, order, rows->nrows, sequence);
}

static Run
rewrite_run(const Patcher *patcher, Run run, Removals *removals, const uint32 *added, uint32 nadded)
{
	uint32 nold = run.end - run.start;
	uint32 *order = palloc_extended(sizeof(uint32) * ((Size) nold + nadded), MCXT_ALLOC_HUGE);
	uint32 count = 0;
	RowBuffer rows;

	rows_init(&rows, CurrentMemoryContext, patcher->vectors, removals->ncolumns);
	patcher_read_run(patcher, run, &rows);
	for (uint32 row = 0; row < nold; row++)
	{
		if (!removals_take(removals, &rows, row))
			order[count++] = row;
	}

	for (uint32 k = 0; k < nadded; k++)
	{
		order[count++] = rows.nrows;
		rows_read(removals->rows, added, k, 1, patcher->vectors, removals->ncolumns);
		rows_append(&rows, patcher->vectors, first_rows(1));
	}
	arranger_sort(&patcher->arranger, &rows, order, count);
	return write_run(patcher, &rows, nold, order, count);
}

/* "changes" lists one key's rows, the removals first.  Those that cancel out cost nothing more. */
static void
patch_key(const Patcher *patcher, Code code, const RowBuffer *rows, uint32 *changes, uint32 count,
		  uint64 sequence)
{
	const Datum *signs = rows->columns[sign_column(patcher)].values;
	Run run = synopsis_run(patcher->synopsis, code, sequence);
	uint32 nremoved = 0;
	uint32 nadded = 0;
	Removals removals;

	while (nremoved < count && DatumGetInt64(signs[changes[nremoved]]) < 0)
		nremoved++;
	removals_init(&removals, rows, code_column(patcher), patcher->arranger.running_columns, changes,
				  nremoved);
	for (uint32 k = nremoved; k < count; k++)
	{
		if (!removals_take(&removals, rows, changes[k]))
			changes[nadded++] = changes[k];
	}
	if (nadded == 0 && removals.left == 0)
		return;

	if (run.end - run.start > MAX_COPIED_ROWS && patcher->arranger.splices &&
		(int64) removals.left + nadded < (run.end - run.start) / ROWS_COPIED_FOR_A_SPLICE)
		run = splice_run(patcher, run, &removals, changes, nadded);
	else
		run = rewrite_run(patcher, run, &removals, changes, nadded);

	if (removals.left > 0)
		elog(ERROR, "a row to be removed is not in its synopsis");
	link_patch(patcher, code, run, sequence);
}

void
patch_signed(const Patcher *patcher, const RowBuffer *rows, uint64 sequence)
{
	const Datum *codes = rows->columns[code_column(patcher)].values;
	Sorter by_code = {0};
	uint32 *order;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "weir patch", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous;

	sorter_add_key(&by_code, code_column(patcher), InvalidOid, InvalidOid, false);
	sorter_add_key(&by_code, sign_column(patcher), InvalidOid, InvalidOid, false);
	order = sorter_order(&by_code, rows, rows->nrows);
	previous = MemoryContextSwitchTo(scratch);
	for (uint32 first = 0, end = 0; first < rows->nrows; first = end)
	{
		Code code = (Code) codes[order[first]];

		while (end < rows->nrows && codes[order[end]] == code)
			end++;
		if (code != NO_CODE)
			patch_key(patcher, code, rows, order + first, end - first, sequence);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(scratch);
}
