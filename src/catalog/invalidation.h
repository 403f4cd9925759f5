/*
 * invalidation.h
 *	  Counters that tell a process when what it derived from the catalogs may
 *	  be out of date.
 */
#ifndef WEIR_INVALIDATION_H
#define WEIR_INVALIDATION_H

/* Moves with any change to a relation, function, type, operator, role or schema */
extern uint64 catalog_generation;

/* Moves with any of those but relations */
extern uint64 code_generation;

extern void invalidation_init(void);

#endif
