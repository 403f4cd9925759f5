/*
 * probe.h
 *	  Finds the run of a synopsis that each row of a batch joins with.
 */
#ifndef WEIR_PROBE_H
#define WEIR_PROBE_H

#include "engine/operators/op.h"

typedef struct BoundSearch
{
	BoundKind kind;
	const StoredColumn *column;
	Evaluator *value;
	FmgrInfo function;
	Oid collation;
	bool nulls_first;
} BoundSearch;

typedef struct Prober
{
	const Synopsis *synopsis;
	const uint64 *sequence; /* the executable's */
	const KeyTable *domain; /* NULL if the key is a code, or there is no key */
	KeyCodec codec;
	int nkeys;
	Evaluator **keys;
	Vector **key_vectors;
	int nsearches;
	BoundSearch *searches;

	/* The runs' first sort column, and the code that it must equal, if any */
	const StoredColumn *sort_codes;
	Evaluator *member;
} Prober;

/* With no input, the keys must be scalars, and "member" is left to the caller. */
extern void prober_init(Prober *prober, Executable *executable, const JoinPlan *join,
						const Op *input);

/* Returns for how many of the rows it has done so, which is one at least. */
extern int prober_find_runs(Prober *prober, int count, Run *runs);

/* Starts the cache misses of all columns at once, rather than as each is read */
extern void prefetch_runs(const Synopsis *synopsis, const Run *runs, int count);

#endif
