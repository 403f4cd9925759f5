/*
 * tallies.h
 *	  The saved states of a synopsis's aggregate, for its parts that have many
 *	  rows.  A smaller part is as quickly computed again.
 *
 * They are in the build's region, so that they outlast an idle loader.  Only
 * the loader reads them, and they stand for the build's latest sequence number.
 */
#ifndef WEIR_TALLIES_H
#define WEIR_TALLIES_H

#include "lib/stringinfo.h"

#include "engine/aggregates/aggregator.h"
#include "engine/executable.h"

#define MIN_TALLIED_ROWS 512

typedef struct SavedTally
{
	struct SavedTally *next;
	char *key;
	char *bytes;
	Size length; /* 0 if it has been given up */
	Size capacity;
} SavedTally;

/* What the tally operator is to do in one request */
typedef struct TallyRequest
{
	const SavedTally *saved;  /* NULL to read the input */
	const RowBuffer *changes; /* the input's columns, then a sign */
	const uint32 *order;	  /* of those that count */
	uint32 nchanges;
	bool lacks_input;  /* reading it would give wrong rows */
	StringInfo result; /* if not NULL, gets the state that is worth saving */
	StateSpace *space; /* for the large parts of that state */
} TallyRequest;

/* One loader's index of them */
typedef struct Tallies
{
	Synopsis *synopsis;
	Region *region;
	const KeyCodec *codec;
	KeyTable keys;
	List *saved; /* by their keys' codes */

	/* The current message's signed rows, by code; NULL if it cannot be told by such rows */
	RowBuffer *changes;
	uint32 *order;
} Tallies;

/* "key" are scalars of the keys' types, which this overwrites. */
extern void tallies_init(Tallies *tallies, Synopsis *synopsis, Region *region,
						 const KeyCodec *codec, Vector *const *key);

/* These two work in the current memory context, which must last for the message. */
extern void tallies_begin_changes(Tallies *tallies, const Executable *mover);
extern void tallies_sort_changes(Tallies *tallies);
extern void tallies_add_changes(Tallies *tallies, Executable *mover, int sign);

/* From now on, the states' space may grow to only a few times what it holds. */
extern void tallies_limit_space(Tallies *tallies);

/* Prepares to compute a part as it was, or with "after" as the message leaves it */
extern TallyRequest tallies_request(const Tallies *tallies, Vector *const *key, bool after);
extern void tallies_store(Tallies *tallies, Vector *const *key, const StringInfoData *state);

#endif
