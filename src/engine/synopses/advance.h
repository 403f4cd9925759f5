/*
 * advance.h
 *	  Makes a statement's next version from its tables' signed rows.
 */
#ifndef WEIR_ADVANCE_H
#define WEIR_ADVANCE_H

#include "engine/synopses/version.h"

typedef struct Advance
{
	List *deltas;	 /* of TableDelta */
	List *tables;	 /* the statement's TableVersions after them; NIL if one is not in memory */
	int64 rows_read; /* counts those that it takes, the changed ones aside */
} Advance;

/*
 * Returns NULL if one of the synopses that the deltas reach can only be rebuilt.
 * That is also the way on after an error, such as a full overlay; the version
 * stays usable.
 */
extern StatementVersion *version_advance(const StatementVersion *version, Advance *advance);

/*
 * Saves the aggregate states of a new build's large groups, from its TableVersions.  A group that
 * this misses, even by an error, has its states saved when it first changes.
 */
extern void version_prime(const StatementVersion *version, const List *tables);

#endif
