/*
 * cut.h
 *	  Chooses the moment at which a step ends.
 *
 * A cut is an offset in each input, such that the rows before them are exactly
 * those of one moment.  That is so if the spans of the marks before the cut all
 * end before any of the others begins, and no input's frontier is earlier.
 */
#ifndef WEIR_CUT_H
#define WEIR_CUT_H

#include "stream/consumer.h"
#include "stream/format/marks.h"

typedef struct CutInput
{
	Relation rel;
	Oid source; /* the stream itself, or the table whose queue or log it is */
	StreamState state;
	Position from;
	int64 least_moment; /* that the cut must reach, for a fill; else 0 */
	Position to;		/* what cut_choose() sets */
} CutInput;

typedef struct Cut
{
	/* False only before a query's first step or a fill, while its inputs have no moment in common
	 */
	bool is_moment;
	MomentSpan span; /* of the marks that it takes */
	bool is_least;	 /* no earlier cut has any rows */
	bool has_later;	 /* a further step may be possible at once */
	bool must_wait;	 /* marks are left that some input's frontier has not reached */
} Cut;

/*
 * Takes about "step_rows" of each input, or as few more as a moment needs.  The inputs' states and
 * positions are as the snapshot sees them.  For "is_aligned", see CHAIN_ALIGNED.
 */
extern Cut cut_choose(CutInput *inputs, int count, Snapshot snapshot, int64 step_rows,
					  bool is_aligned);

#endif
