/*
 * lookups.h
 *	  Statements that continuous queries declare, to join attached tables through
 *	  synopses.  They are not stored, since a runner declares them again when it
 *	  loads a query.  LOCK_STREAMS guards them.
 */
#ifndef WEIR_LOOKUPS_H
#define WEIR_LOOKUPS_H

#include "catalog/declaration.h"

/* No other statement's name begins with this. */
#define LOOKUP_PREFIX "weir:"

extern void lookups_shmem_init(void);

/* Sets one of a query's lookups, or with NULL withdraws it.  Does nothing past the limits. */
extern void lookup_declare(Oid anchor, int number, const Declaration *declaration);

/* Withdraws the query's from that number on.  InvalidOid stands for all the database's queries. */
extern void lookups_forget(Oid dbid, Oid anchor, int from_number);

/* This database's, as Declarations.  Equal ones count once. */
extern List *lookups_read(void);

/* Changes when any lookup does */
extern uint64 lookups_generation(void);

#endif
