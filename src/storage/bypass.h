/*
 * bypass.h
 *	  Finds the writes that went past weir's access methods.
 *
 * C code can call heap_insert() and its kin on any relation, as pglogical does.
 * Heap reports each row that it writes to the statistics system, whoever calls
 * it.  The access methods count the rows that pass through them, by the same
 * rules for subtransactions and TRUNCATE.  If the two counts differ, the
 * relation was bypassed.
 *
 * With track_counts off there is no count to compare, so any relation that the
 * transaction has locked for writing may have been bypassed.
 */
#ifndef WEIR_BYPASS_H
#define WEIR_BYPASS_H

#include "utils/relcache.h"

extern void bypass_init(void);

/* Call once the rows have been reported to the statistics system. */
extern void bypass_count_rows(Relation rel, int64 rows);

/* For a TRUNCATE, which is about to reset the statistics system's count */
extern void bypass_count_truncation(Relation rel);

/* For a rewrite, which takes in the rows written so far however they were written */
extern void bypass_count_rewrite(Oid relid);

/* Has this transaction bypassed the relation's access method, or might it have? */
extern bool relation_may_be_bypassed(Oid relid);

/* Just before commit: the OIDs of all such relations that use the named access method */
extern List *bypassed_relations(const char *method);

#endif
