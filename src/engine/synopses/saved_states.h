/*
 * saved_states.h
 *	  The saved states of a synopsis's aggregate, for its parts that have many
 *	  rows.  A smaller part is as quickly computed again.
 *
 * They are in the build's region, so that they outlast an idle loader.  Only
 * the loader reads them, and they stand for the build's latest sequence number.
 */
#ifndef WEIR_SAVED_STATES_H
#define WEIR_SAVED_STATES_H

#include "lib/stringinfo.h"

#include "engine/aggregates/aggregator.h"
#include "engine/executable.h"

#define MIN_SAVED_ROWS 512

typedef struct SavedPart
{
	struct SavedPart *next;
	char *key;
	char *bytes;
	Size length; /* 0 if it has been given up */
	Size capacity;
} SavedPart;

/* What the saved aggregate operator is to do in one request */
typedef struct SavedStateRequest
{
	const SavedPart *saved;	  /* NULL to read the input */
	const RowBuffer *changes; /* the input's columns, then a sign */
	const uint32 *order;	  /* of those that count */
	uint32 nchanges;
	bool lacks_input;  /* reading it would give wrong rows */
	StringInfo result; /* if not NULL, gets the state that is worth saving */
	StateSpace *space; /* for the large pieces of that state */
} SavedStateRequest;

/* One loader's index of them */
typedef struct SavedStates
{
	Synopsis *synopsis;
	Region *region;
	const KeyCodec *codec;
	KeyTable keys;
	List *saved; /* by their keys' codes */

	/* The current message's signed rows, by code; NULL if it cannot be told by such rows */
	RowBuffer *changes;
	uint32 *order;
} SavedStates;

/* "key" are scalars of the keys' types, which this overwrites. */
extern void saved_states_init(SavedStates *states, Synopsis *synopsis, Region *region,
							  const KeyCodec *codec, Vector *const *key);

/* These two work in the current memory context, which must last for the message. */
extern void saved_states_begin_changes(SavedStates *states, const Executable *delta);
extern void saved_states_sort_changes(SavedStates *states);
extern void saved_states_add_changes(SavedStates *states, Executable *delta, int sign);

/* From now on, the states' space may grow to only a few times what it holds. */
extern void saved_states_limit_space(SavedStates *states);

/* Prepares to compute a part as it was, or with "after" as the message leaves it */
extern SavedStateRequest saved_states_request(const SavedStates *states, Vector *const *key,
											  bool after);
extern void saved_states_store(SavedStates *states, Vector *const *key,
							   const StringInfoData *state);

#endif
