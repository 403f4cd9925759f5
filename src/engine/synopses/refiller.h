/*
 * refiller.h
 *	  Keeps current a synopsis that is more than one table's rows, by computing
 *	  again the parts of it that a message reaches.  plan/upkeep/upkeep.c has the plan.
 */
#ifndef WEIR_REFILLER_H
#define WEIR_REFILLER_H

#include "engine/synopses/patch.h"
#include "engine/synopses/saved_states.h"

typedef struct Refiller
{
	const Patcher *patcher;
	const SynopsisPlan *plan;
	Executable *refill;
	List *finders;
	List *delta_queries;
	KeyCodec codec; /* of the parts' keys */
	SavedStates saved_states;

	MemoryContext context;
	Bitmapset *occupied; /* at least the codes that have rows, if old rows are searched for */

	/* The keys that the current message reaches, each once */
	KeyTable seen;
	RowBuffer keys;
	List *whole_tables;
	int64 allowance; /* rows that may still be read, before a rebuild is the cheaper way */
} Refiller;

/* A message, as lists of ScanInputs */
typedef struct SignedInputs
{
	List *removed;
	List *added;
	List *whole; /* all the statement's tables as it leaves them; NIL if one is not in memory */
} SignedInputs;

extern void refiller_init(Refiller *refiller, const Program *program, const Patcher *patcher);

/* The synopses that it probes must have had the message already.  Returns the rows read. */
extern int64 refiller_apply(Refiller *refiller, SignedInputs inputs, uint64 sequence);

/* Saves the aggregate states of the parts that a sample, given as added rows, reaches */
extern void refiller_prime(Refiller *refiller, SignedInputs sample, uint64 sequence);

#endif
