/*
 * fill.c
 *	  Decides when a followed table is read whole, and as of which moment.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/table.h"
#include "optimizer/plancat.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "capture/change_log.h"
#include "capture/family.h"
#include "catalog/label.h"
#include "continuous/running/fill.h"
#include "shmem/registry.h"

/* Fewer changes are always applied, which spares a look at the tables' sizes. */
#define LEAST_CHANGES_TO_RECOMPUTE 10000

/* A fill that has waited this long for a tick without later resets holds up the writers. */
#define PATIENCE_MS 1000

static Input *
inputs_end(const Running *running)
{
	return running->inputs + list_length(running->plan->inputs);
}

/* The last moment of the mark that ends at the offset or after it, or 0 if no tick has got there */
static int64
moment_reaching(const CutInput *cut, StreamReader *reader, int64 offset)
{
	int64 moment = 0;
	MarkScan scan;

	if (offset > cut->state.marked_offset)
		return 0;
	mark_scan_begin(&scan, &reader->directory, reader->snapshot, &cut->state, cut->from.next_mark);
	while (moment == 0 && mark_scan_next(&scan))
		moment = scan.mark.end >= offset ? scan.mark.span.last : 0;
	mark_scan_end(&scan);
	return moment != 0 ? moment : Max(cut->state.last_moment, FIRST_MOMENT);
}

static bool
find_fill(Running *running, Input *input)
{
	CutInput *cut = &input->cut;
	FlowInput *step = input->step;
	int64 reset;
	StreamReader *reader;

	step->is_filling |= cut->from.next_mark == 0;
	if (!step->is_filling && cut->from.offset >= cut->state.next_offset)
		return true;
	reader = reader_begin_for_query(step->rel, step->snapshot);
	step->is_filling = step->is_filling ||
					   change_log_last_reset(reader, cut->from.offset, cut->state.next_offset) > 0;
	if (step->is_filling)
	{
		reset = change_log_last_reset(reader, cut->from.offset, PG_INT64_MAX);
		cut->least_moment = moment_reaching(cut, reader, Max(cut->from.offset, reset));
		step->log_end = reader_end_offset(reader);
		running->is_filling = true;
	}
	reader_end(reader);
	return !step->is_filling || cut->least_moment != 0;
}

bool
fills_find(Running *running)
{
	bool is_ready = true;

	running->is_filling = false;
	for (Input *input = running->inputs; input < inputs_end(running); input++)
		is_ready &= !input->plan->is_followed || find_fill(running, input);
	if (is_ready)
		running->fill_waits_since = 0;
	else if (running->fill_waits_since == 0)
	{
		running->fill_waits_since = GetCurrentTimestamp();
		database_expect_rows();
	}
	return is_ready;
}

static void
lock_logs(const ContinuousQuery *query, void (*change)(Oid relid, LOCKMODE mode))
{
	ListCell *input;
	ListCell *read;

	forboth(input, query->inputs, read, query->read)
	{
		if (list_member_oid(query->tables, lfirst_oid(input)))
			change(lfirst_oid(read), ShareLock);
	}
}

/* The worker's lock_timeout keeps writers from queueing behind it for a long transaction. */
bool
fills_hold_writers(Running *running, const ContinuousQuery *query)
{
	TimestampTz now = GetCurrentTimestamp();

	if (running->cut.is_moment || running->fill_waits_since == 0 ||
		!TimestampDifferenceExceeds(running->fill_waits_since, now, PATIENCE_MS))
		return false;
	running->fill_waits_since = 0;
	lock_logs(query, LockRelationOid);
	return true;
}

void
fills_release_writers(const ContinuousQuery *query)
{
	lock_logs(query, UnlockRelationOid);
}

static int64
estimate_rows(Oid relid)
{
	Relation rel = try_relation_open(relid, AccessShareLock);
	BlockNumber pages;
	double rows = 0;
	double all_visible;

	if (rel == NULL)
		return 0;
	if (RELKIND_HAS_STORAGE(rel->rd_rel->relkind))
		estimate_rel_size(rel, NULL, &pages, &rows, &all_visible);
	relation_close(rel, NoLock);
	return (int64) rows;
}

/* A change costs about twice what a row of a fill does, since it must find its place in the state.
 */
static bool
recomputing_is_cheaper(const Running *running)
{
	int64 changes = 0;
	int64 rows = 0;
	ListCell *cell;

	for (const Input *input = running->inputs; input < inputs_end(running); input++)
		changes += input->cut.state.next_offset - input->cut.from.offset;
	if (changes < LEAST_CHANGES_TO_RECOMPUTE)
		return false;
	for (const Input *input = running->inputs; input < inputs_end(running); input++)
	{
		foreach(cell, family_members(input->plan->relid, NULL))
			rows += estimate_rows(lfirst_oid(cell));
	}
	return 2 * changes > rows;
}

bool
fills_start_afresh(const Running *running)
{
	return running->plan->can_start_afresh && running->state.has_begun &&
		   (running->is_filling || running->recovery == RECOVERY_AFRESH ||
			recomputing_is_cheaper(running));
}

/* What is stored here makes the query fill even if this step turns out unable to. */
void
fills_forget_state(Running *running, const ContinuousQuery *query)
{
	query_open_state(running, query, RowExclusiveLock);
	state_discard(&running->state);
	state_close(&running->state);
	for (const Input *input = running->inputs; input < inputs_end(running); input++)
	{
		Directory directory;

		directory_open(&directory, input->step->rel, RowExclusiveLock);
		consumer_move(&directory, query->options.consumer, input->cut.from.offset);
		directory_close(&directory);
	}
}

/*
 * The query begins again after a row of its own, as when it was made.  The changes before that may
 * lack a column that a new policy reads.
 */
void
fills_follow_policies(const Running *running, const ContinuousQuery *query)
{
	ListCell *cell;

	foreach(cell, query->tables)
	{
		Relation log = table_open(change_log_of(lfirst_oid(cell)), NoLock);
		StreamReader *reader;
		Directory directory;

		change_log_append(RelationGetRelid(log), CHANGE_NONE);
		reader = reader_begin(log, NULL);
		directory_open(&directory, log, RowExclusiveLock);
		consumer_move(&directory, query->options.consumer, reader_end_offset(reader));
		directory_close(&directory);
		reader_end(reader);
		table_close(log, NoLock);
	}
	label_set(query->anchor, 0,
			  label_format(fields_with(label_parse(label_get(query->anchor, 0)), "policies",
									   number_text(running->policies))));
}

int64
fills_begin(Running *running)
{
	int64 rows = 0;
	ListCell *cell;

	for (const Input *input = running->inputs; input < inputs_end(running); input++)
	{
		FlowInput *step = input->step;

		if (step->is_filling)
			step->members = family_lock_members(input->plan->relid, step->snapshot);
		foreach(cell, step->members)
			rows += estimate_rows(lfirst_oid(cell));
	}
	return rows;
}

void
fills_count_rows(Running *running)
{
	running->rows_in -= running->fill_estimate;
	for (const Input *input = running->inputs; input < inputs_end(running); input++)
	{
		if (input->step->is_filling)
			running->rows_in += input->step->filled_rows - (input->step->to - input->step->from);
	}
}
