/*
 * cut.c
 *	  Walks the inputs' marks in order of their spans, looking for gaps.
 *
 * A result is known only at the moments where its query's steps ended.  Two
 * queries that step at their own pace might never end at the same one.  So an
 * aligned query stops at the roundest number within its reach, and takes the rest
 * in further steps.  Then all of them stop at each number that is round enough.
 */
#include "postgres.h"

#include "continuous/moments/cut.h"
#include "continuous/moments/frontier.h"

typedef struct Walker
{
	CutInput *input;
	Directory directory;
	MarkScan scan;
	bool has_mark; /* the scan is at one that has not been taken */
	Position reached;
} Walker;

typedef struct Walk
{
	Walker *walkers;
	int count;
	bool is_first; /* the query's first step, or a fill */
	MomentSpan span;
	int64 rows; /* the most that it has taken of one input */
} Walk;

static void
begin_walk(Walk *walk, CutInput *inputs, int count, Snapshot snapshot)
{
	int64 least = FIRST_MOMENT;

	*walk = (Walk){.walkers = palloc(sizeof(Walker) * count), .count = count};
	for (int i = 0; i < count; i++)
	{
		Walker *walker = &walk->walkers[i];
		const Position *from = &inputs[i].from;

		walker->input = &inputs[i];
		inputs[i].to = *from;
		walker->reached = (Position){from->offset, POSITION_UNKNOWN, POSITION_UNKNOWN,
									 Max(from->next_mark, 1), Max(from->moment, FIRST_MOMENT)};
		walk->is_first |= from->next_mark == 0 || inputs[i].least_moment != 0;
		least = Max(least, inputs[i].least_moment);
		directory_open(&walker->directory, inputs[i].rel, AccessShareLock);
		mark_scan_begin(&walker->scan, &walker->directory, snapshot, &inputs[i].state,
						from->next_mark);
		walker->has_mark = mark_scan_next(&walker->scan);
	}

	/* What the result held before the first step was not its definition at any moment. */
	if (walk->is_first)
		walk->span = (MomentSpan){FIRST_MOMENT, least};
}

static void
end_walk(Walk *walk)
{
	for (Walker *walker = walk->walkers; walker < walk->walkers + walk->count; walker++)
	{
		mark_scan_end(&walker->scan);
		directory_close(&walker->directory);
	}
	pfree(walk->walkers);
}

/* The one whose next mark begins first, or NULL */
static Walker *
next_walker(const Walk *walk)
{
	Walker *next = NULL;

	for (Walker *walker = walk->walkers; walker < walk->walkers + walk->count; walker++)
	{
		if (walker->has_mark &&
			(next == NULL || walker->scan.mark.span.first < next->scan.mark.span.first))
			next = walker;
	}
	return next;
}

/* A position can be past a mark's end: after expiry, a restore, or weir.replace. */
static void
take_mark(Walk *walk, Walker *walker)
{
	const Mark *mark = &walker->scan.mark;

	walker->reached.offset = Max(walker->reached.offset, mark->end);
	walker->reached.next_mark = walker->scan.number + 1;
	walker->reached.moment = Max(walker->reached.moment, mark->span.last);
	walk->span = span_union(walk->span, mark->span);
	walk->rows = Max(walk->rows, walker->reached.offset - walker->input->from.offset);
	walker->has_mark = mark_scan_next(&walker->scan);
}

static int64
least_frontier(const Walk *walk, Snapshot snapshot)
{
	Frontiers frontiers = {.snapshot = snapshot};
	const Walker *walker = walk->walkers;
	int64 least = LAST_MOMENT;

	/* A single input was whole at the end of each of its marks, whatever may follow. */
	if (walk->count == 1 && (walker->has_mark || !walk->is_first) &&
		walker->input->least_moment <= Max(walker->input->state.last_moment, FIRST_MOMENT))
		return stream_awaits_restored_rows(&walker->directory, snapshot, &walker->input->state) ?
				   0 :
				   LAST_MOMENT;
	if (!walk->is_first && next_walker(walk) == NULL)
		return LAST_MOMENT;
	for (; walker < walk->walkers + walk->count; walker++)
	{
		int64 frontier = stream_frontier(&frontiers, &walker->directory, &walker->input->state,
										 walker->input->source);

		least = Min(least, frontier);
	}
	return least;
}

static void
cut_here(const Walk *walk, Cut *cut, bool is_least)
{
	for (const Walker *walker = walk->walkers; walker < walk->walkers + walk->count; walker++)
		walker->input->to = walker->reached;
	*cut = (Cut){.is_moment = true, .span = walk->span, .is_least = is_least};
}

Cut
cut_choose(CutInput *inputs, int count, Snapshot snapshot, int64 step_rows, bool is_aligned)
{
	int64 now = is_aligned ? moment_now() : 0;
	int64 least_rows = 0; /* at the first gap after any rows */
	int best_rank = -1;
	int64 frontier;
	Walker *next;
	Walk walk;
	Cut cut;

	begin_walk(&walk, inputs, count, snapshot);
	frontier = least_frontier(&walk, snapshot);
	next = next_walker(&walk);
	cut = (Cut){.is_moment = !walk.is_first};
	if (walk.is_first && next == NULL && frontier >= walk.span.last)
		cut_here(&walk, &cut, true);
	while (next != NULL)
	{
		int rank;

		take_mark(&walk, next);
		if ((cut.must_wait = walk.span.last > frontier))
			break;
		if (walk.rows > step_rows && least_rows > 0)
		{
			cut.has_later = true;
			break;
		}
		next = next_walker(&walk);
		if (next != NULL && next->scan.mark.span.first <= walk.span.last)
			continue;
		least_rows = least_rows > 0 ? least_rows : walk.rows;
		rank =
			is_aligned ? gap_rank(walk.span.last, next ? next->scan.mark.span.first : now + 1) : 0;
		if (rank >= best_rank)
			cut_here(&walk, &cut, walk.rows == least_rows);
		else
			cut.has_later = true;
		best_rank = Max(best_rank, rank);
	}
	cut.must_wait |= !cut.is_moment;
	end_walk(&walk);
	return cut;
}
