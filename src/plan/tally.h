/*
 * tally.h
 *	  Plans a refill's aggregate so that signed rows can bring it up to date.
 */
#ifndef WEIR_TALLY_H
#define WEIR_TALLY_H

#include "plan/division.h"
#include "plan/lower.h"

typedef struct Tally
{
	Logical *refill;	  /* the source, for one part */
	Logical *aggregate;	  /* as it is in the source */
	List *key_quals;	  /* as they apply to its input */
	bool seldom_recounts; /* every table has a mover */
} Tally;

/*
 * Returns NULL unless all that the source reads passes through one aggregate
 * that can retract, and that the division's quals reach the input of.
 */
extern Tally *find_tally(Logical *source, const Division *division);

/* Lowers the aggregate that find_tally() has marked. */
extern Physical *lower_tally(Lowerer *lowerer, Logical *rel, const Bitmapset *needed);

/* After the refill is lowered: sets the plan's movers. */
extern void plan_movers(Lowerer *lowerer, SynopsisPlan *plan, const Tally *tally);

#endif
