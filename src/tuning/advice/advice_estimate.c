/*
 * advice_estimate.c
 *	  What a statement would take of weir.memory, and how often its tables
 *	  change, from the statistics that PostgreSQL keeps.  No row is read.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_statistic.h"
#include "optimizer/plancat.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "column/block.h"
#include "compat/compat.h"
#include "shmem/tables.h"
#include "tuning/advice/advice_steps.h"

#define TID_BYTES 2.0
#define ADDRESS_BYTES 2.5 /* of a value that is stored by reference */
#define KEY_BYTES 48.0	  /* its slot in a table under half full, and its run's start */
#define MIN_REGION_BYTES 65536.0

/* A table's counts of changes say little for this long after autovacuum has reset them. */
#define SETTLING_MS 60000

typedef struct ColumnSize
{
	double bytes; /* in each row */
	double distinct;
} ColumnSize;

static double
bytes_to_tell_apart(double values)
{
	return ceil(log2(Max(values, 1))) / BITS_PER_BYTE;
}

static double
table_rows(Relation rel)
{
	BlockNumber pages;
	double rows;
	double visible;

	estimate_rel_size(rel, NULL, &pages, &rows, &visible);
	return rows;
}

/* The distance from the least to the greatest of the values that ANALYZE kept */
static double
sampled_range(HeapTuple statistics, int16 length)
{
	static const int kinds[] = {STATISTIC_KIND_HISTOGRAM, STATISTIC_KIND_MCV};
	double least = INFINITY;
	double greatest = -INFINITY;

	for (size_t i = 0; i < lengthof(kinds); i++)
	{
		AttStatsSlot slot;

		if (!get_attstatsslot(&slot, statistics, kinds[i], InvalidOid, ATTSTATSSLOT_VALUES))
			continue;
		for (int j = 0; j < slot.nvalues; j++)
		{
			least = fmin(least, (double) datum_word(slot.values[j], length));
			greatest = fmax(greatest, (double) datum_word(slot.values[j], length));
		}
		free_attstatsslot(&slot);
	}
	return fmax(greatest - least + 1, 1);
}

static ColumnSize
column_size(Relation rel, AttrNumber attno, double rows)
{
	Form_pg_attribute column = attno > 0 ? TupleDescAttr(RelationGetDescr(rel), attno - 1) : NULL;
	HeapTuple tuple;
	Form_pg_statistic statistics;
	ColumnSize size;

	if (column == NULL || column->attisdropped)
		return (ColumnSize){column ? 0 : TID_BYTES, rows};
	tuple = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(RelationGetRelid(rel)),
							Int16GetDatum(attno), BoolGetDatum(false));
	if (!HeapTupleIsValid(tuple))
		return (ColumnSize){get_typavgwidth(column->atttypid, column->atttypmod), rows};

	statistics = (Form_pg_statistic) GETSTRUCT(tuple);
	size.distinct =
		statistics->stadistinct > 0 ? statistics->stadistinct : -statistics->stadistinct * rows;
	size.bytes = column->attbyval ?
					 bytes_to_tell_apart(sampled_range(tuple, column->attlen)) :
					 statistics->stawidth * (1.0 - statistics->stanullfrac) + ADDRESS_BYTES;
	if (size.distinct > 0 && size.distinct < BLOCK_ROWS / 2.0)
		size.bytes = fmin(size.bytes, bytes_to_tell_apart(size.distinct) +
										  size.distinct * statistics->stawidth /
											  fmax(fmin(rows, BLOCK_ROWS), 1));
	if (size.distinct <= 0)
		size.distinct = rows;
	ReleaseSysCache(tuple);
	return size;
}

static double
toasted_bytes(Relation rel)
{
	Relation toast;
	double pages;

	if (!OidIsValid(rel->rd_rel->reltoastrelid))
		return 0;
	toast = relation_open(rel->rd_rel->reltoastrelid, AccessShareLock);
	pages = RelationGetNumberOfBlocks(toast);
	relation_close(toast, AccessShareLock);
	return pages * BLCKSZ;
}

static double
missing_block_bytes(Oid relid)
{
	const void *version = NULL;
	BuildStatus status;
	Relation rel;
	double rows;
	double bytes;

	if (table_entry_inspect(relid, &status, &version) && version != NULL)
		return 0;
	rel = relation_open(relid, NoLock);
	rows = table_rows(rel);
	bytes = MIN_REGION_BYTES + toasted_bytes(rel);
	for (int attno = 0; attno <= RelationGetNumberOfAttributes(rel); attno++)
		bytes += rows * column_size(rel, (AttrNumber) attno, rows).bytes;
	relation_close(rel, NoLock);
	return bytes;
}

/* What the scans below a synopsis give */
typedef struct SourceSize
{
	double rows;		 /* of the largest */
	ColumnSize *columns; /* by the program's numbers; zero for those that no scan gives */
} SourceSize;

static bool
measure_scan(Physical *plan, void *context)
{
	SourceSize *source = context;
	double all_rows = 0;
	ListCell *leaf;
	ListCell *cell;

	foreach(leaf, plan->kind == PHYSICAL_SCAN ? as_scan(plan)->leaves : NIL)
	{
		Relation rel = relation_open(linitial_oid(lfirst(leaf)), NoLock);
		double rows = table_rows(rel);

		foreach(cell, plan->columns)
		{
			Oid attno = list_nth_oid(lfirst(leaf), foreach_current_index(cell) + 1);
			ColumnSize size = column_size(rel, (AttrNumber) attno, rows);
			ColumnSize *known = &source->columns[lfirst_int(cell)];

			*known = (ColumnSize){fmax(known->bytes, size.bytes), known->distinct + size.distinct};
		}
		all_rows += rows;
		relation_close(rel, NoLock);
	}
	source->rows = fmax(source->rows, all_rows);
	return false;
}

static ColumnSize
output_size(const SourceSize *source, const Node *output)
{
	if (IsA(output, RelabelType))
		output = (Node *) ((const RelabelType *) output)->arg;
	if (IsA(output, Var) && source->columns[((const Var *) output)->varattno].distinct > 0)
		return source->columns[((const Var *) output)->varattno];
	return (ColumnSize){get_typavgwidth(exprType(output), exprTypmod(output)), source->rows};
}

static bool
is_aggregate(Physical *plan, void *context)
{
	return plan->kind == PHYSICAL_AGGREGATE;
}

/* Filters are taken to keep every row.  Adds the synopsis's keys to its domain's count. */
static double
synopsis_bytes(const SynopsisPlan *synopsis, double *domain_keys)
{
	const Program *program = synopsis->source;
	SourceSize source = {0, palloc0(sizeof(ColumnSize) * (list_length(program->columns) + 1))};
	int nkeys = list_length(program->outputs) - list_length(synopsis->columns);
	double keys = 1;
	double row_bytes = 0;
	ListCell *cell;

	(void) program_find(program, measure_scan, &source);
	foreach(cell, program->outputs)
	{
		ColumnSize size = output_size(&source, lfirst(cell));
		int stored = foreach_current_index(cell) - nkeys;

		if (stored < 0)
			keys = fmin(keys * size.distinct, source.rows);
		else if (((SynopsisColumn *) list_nth(synopsis->columns, stored))->kind == STORED_CODE)
			row_bytes += bytes_to_tell_apart(size.distinct);
		else
			row_bytes += size.bytes;
	}
	if (synopsis->domain != NO_DOMAIN)
		domain_keys[synopsis->domain] = fmax(domain_keys[synopsis->domain], keys);
	return row_bytes * (program_find(program, is_aggregate, NULL) ? keys : source.rows);
}

int64
estimate_bytes_needed(const Program *program, const List *leaves)
{
	double *domain_keys = palloc0(sizeof(double) * list_length(program->domains));
	double bytes = MIN_REGION_BYTES;
	ListCell *cell;

	foreach(cell, leaves)
		bytes += missing_block_bytes(lfirst_oid(cell));
	foreach(cell, program->synopses)
		bytes += synopsis_bytes(lfirst(cell), domain_keys);
	for (int i = 0; i < list_length(program->domains); i++)
		bytes += domain_keys[i] * KEY_BYTES;
	return (int64) fmin(bytes, 1e18);
}

/* Counting from the last ANALYZE leaves out the load that filled the table. */
void
estimate_stability(Advice *advice, double seconds)
{
	TimestampTz now = GetCurrentTimestamp();
	double changes = 0;
	ListCell *cell;

	advice->is_settled = true;
	foreach(cell, advice->leaves)
	{
		TableChanges table = table_changes(lfirst_oid(cell));
		TimestampTz since = Max(table.analyzed, table.autoanalyzed);
		double span = since != 0 ? (double) (now - since) / USECS_PER_SEC : seconds;

		changes += (double) table.rows * Max(seconds, 1) / Max(span, 1);
		if (table.autoanalyzed != 0 &&
			!TimestampDifferenceExceeds(table.autoanalyzed, now, SETTLING_MS))
			advice->is_settled = false;
	}
	advice->stability = (double) advice->calls / ((double) advice->calls + changes);
}
