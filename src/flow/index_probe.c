/*
 * index_probe.c
 *	  Chooses an index for some keys, and scans it for one after another.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/transam.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "capture/family.h"
#include "compat/compat.h"
#include "flow/index_probe.h"
#include "plan/algebra/keys.h"

/* A descent of the index costs about as much as this many rows of a scan. */
#define ROWS_FOR_A_PROBE 8

struct IndexProbe
{
	const TableKeys *keys;
	Relation index;
	IndexScanDesc scan;
	int64 next; /* of the keys */
	int nkeys;
	int places[INDEX_MAX_KEYS]; /* of each of the index's columns among a key's */
	ScanKeyData scan_keys[INDEX_MAX_KEYS];
};

/* One that was built over broken HOT chains is no good to older snapshots. */
static bool
is_usable(Relation index)
{
	return index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisvalid &&
		   RelationGetIndexPredicate(index) == NIL &&
		   (!index->rd_index->indcheckxmin ||
			TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
								  TransactionXmin));
}

/* Sets the scan key for a column of the index.  Returns false unless that is one of the keys'. */
static bool
match_column(IndexProbe *probe, int column, const List *attributes)
{
	Relation index = probe->index;
	Oid family = index->rd_opfamily[column];
	Oid type = index->rd_opcintype[column];
	const KeySpec *spec = NULL;
	Oid value_type = InvalidOid;
	Oid opno;

	for (int k = 0; k < probe->nkeys; k++)
	{
		if (list_nth_int(attributes, k) != index->rd_index->indkey.values[column])
			continue;
		probe->places[column] = k;
		spec = list_nth(probe->keys->specs, k);
		value_type = ((KeySpec *) list_nth(probe->keys->value_specs, k))->type;
	}
	for (int earlier = 0; spec != NULL && earlier < column; earlier++)
		spec = probe->places[earlier] == probe->places[column] ? NULL : spec;
	if (spec == NULL || get_op_opfamily_strategy(spec->eqop, family) != BTEqualStrategyNumber ||
		index->rd_indcollation[column] != spec->collation)
		return false;
	value_type = is_integer_type(value_type) ? value_type : type;
	if (!OidIsValid(opno = get_opfamily_member(family, type, value_type, BTEqualStrategyNumber)))
		return false;
	ScanKeyEntryInitialize(&probe->scan_keys[column], 0, (AttrNumber) (column + 1),
						   BTEqualStrategyNumber, value_type, spec->collation, get_opcode(opno), 0);
	return true;
}

static IndexProbe *
open_index(Relation member, Oid table, const TableKeys *keys)
{
	IndexProbe *probe = palloc0(sizeof(IndexProbe));
	List *attributes = NIL;
	ListCell *cell;

	probe->keys = keys;
	probe->nkeys = list_length(keys->attributes);
	foreach(cell, keys->attributes)
		attributes = lappend_int(attributes, family_attribute(table, (AttrNumber) lfirst_int(cell),
															  RelationGetRelid(member)));
	foreach(cell, RelationGetIndexList(member))
	{
		bool matches;

		/* REINDEX can hold it for long. */
		if (!ConditionalLockRelationOid(lfirst_oid(cell), AccessShareLock))
			continue;
		probe->index = index_open(lfirst_oid(cell), NoLock);
		matches = is_usable(probe->index) &&
				  IndexRelationGetNumberOfKeyAttributes(probe->index) >= probe->nkeys;
		for (int column = 0; matches && column < probe->nkeys; column++)
			matches = match_column(probe, column, attributes);
		if (matches)
			return probe;
		index_close(probe->index, AccessShareLock);
	}
	pfree(probe);
	return NULL;
}

bool
index_serves_keys(Relation member, Oid table, const TableKeys *keys)
{
	IndexProbe *probe = open_index(member, table, keys);

	if (probe != NULL)
		index_close(probe->index, AccessShareLock);
	return probe != NULL;
}

IndexProbe *
index_probe_begin(Relation member, Oid table, const TableKeys *keys, Snapshot snapshot)
{
	BlockNumber pages;
	double rows;
	double all_visible;
	IndexProbe *probe;

	estimate_rel_size(member, NULL, &pages, &rows, &all_visible);
	if ((double) keys->count * ROWS_FOR_A_PROBE > rows ||
		(probe = open_index(member, table, keys)) == NULL)
		return NULL;
	probe->scan = index_scan_begin(member, probe->index, snapshot, probe->nkeys);
	return probe;
}

bool
index_probe_next(IndexProbe *probe, TupleTableSlot *slot)
{
	while (probe->next == 0 || !index_getnext_slot(probe->scan, ForwardScanDirection, slot))
	{
		const Datum *values = &probe->keys->values[probe->next * probe->nkeys];

		CHECK_FOR_INTERRUPTS();
		if (probe->next++ == probe->keys->count)
			return false;
		for (int column = 0; column < probe->nkeys; column++)
			probe->scan_keys[column].sk_argument = values[probe->places[column]];
		index_rescan(probe->scan, probe->scan_keys, probe->nkeys, NULL, 0);
	}
	return true;
}

void
index_probe_end(IndexProbe *probe)
{
	index_endscan(probe->scan);
	index_close(probe->index, NoLock);
	pfree(probe);
}
