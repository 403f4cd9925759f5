/*
 * invalidation.h
 *	  Counters that tell a process when what it derived from the catalogs may
 *	  be out of date.
 */
#ifndef WEIR_INVALIDATION_H
#define WEIR_INVALIDATION_H

#include "nodes/pg_list.h"

/* Moves with any change to a relation, function, type, operator, role or schema */
extern uint64 catalog_generation;

/* Moves with any of those but relations */
extern uint64 code_generation;

/* Moves with relations alone */
extern uint64 relation_generation;

extern void invalidation_init(void);

/*
 * Lists, in order of OID, the relations that may have been made, changed or dropped since
 * relation_generation had that value.  Returns false if any may have, as it does for 0.
 */
extern bool relations_changed_since(uint64 generation, List **relids);

#endif
