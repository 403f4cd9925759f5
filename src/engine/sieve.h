/*
 * sieve.h
 *	  A semi-join pushed into the join that gives its rows.
 *
 * When a join only asks whether a code is in one run, the same for the whole
 * request, that run becomes a bitmap.  The join below tests its rows' codes
 * against it as it unpacks them, and never emits those that fail.
 */
#ifndef WEIR_SIEVE_H
#define WEIR_SIEVE_H

#include "engine/probe.h"

typedef struct Sieve
{
	Prober prober;
	const StoredColumn *codes; /* of the rows being sifted */

	bool found; /* "set" is this request's */
	Run set;
	int64 sifted; /* rows so far */
	Run marked;	  /* the rows whose codes are in the bitmap */
	uint32 *bitmap;
	Code ncodes;
} Sieve;

/* The join below that can take this one as a sieve, or NULL */
extern const Physical *sieve_host(const Executable *executable, const Physical *join);

extern Sieve *sieve_create(Executable *executable, const Physical *join);

/* Call before sifting the given runs, and set "found" to false for each new request. */
extern void sieve_prepare(Sieve *sieve, const Run *runs, int count);

extern int64 sieve_count(const Sieve *sieve, Run run);

/* Lists the positions that pass.  The run has no rope, and there is room for all of it. */
extern int sieve_select(const Sieve *sieve, Run run, Datum *positions);

#endif
