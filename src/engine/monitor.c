/*
 * monitor.c
 *	  Puts meters on operators, and takes them off.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "engine/operators/op.h"
#include "engine/placement.h"
#include "engine/monitor.h"

#define EXACT_REQUESTS 1000

/* A measured call costs about 100 ns, which may be one part in 200 of the plan's own time. */
#define WORK_NS_PER_CALL 20000
#define MAX_WEIGHT 256

typedef struct Meter
{
	OperatorFigures *figures;
	List *contexts;
} Meter;

static Meter *
make_meter(const Executable *executable, const Physical *plan)
{
	MemoryContext previous = MemoryContextSwitchTo(executable->context);
	Meter *meter = palloc0(sizeof(Meter));
	ListCell *holder;
	ListCell *context;

	forboth(holder, executable->holders, context, executable->holdings)
	{
		if (lfirst(holder) == plan)
			meter->contexts = lappend(meter->contexts, lfirst(context));
	}
	MemoryContextSwitchTo(previous);
	return meter;
}

static void
attach_meters(Executable *executable)
{
	Monitor *monitor = &executable->monitor;
	int nlines = Min(list_length(monitor->lines), MAX_WATCHED_LINES);
	ListCell *cell;

	foreach(cell, executable->ops)
	{
		Op *op = lfirst(cell);
		int line = 0;

		while (line < nlines && list_nth(monitor->lines, line) != op->plan)
			line++;
		if (line == nlines)
			continue;
		if (op->meter == NULL)
			op->meter = make_meter(executable, op->plan);
		op->meter->figures = &monitor->watch->lines[line];
	}
}

static void
switch_meters(Executable *executable, bool on)
{
	ListCell *cell;

	foreach(cell, executable->monitor.is_metering != on ? executable->ops : NIL)
		((Op *) lfirst(cell))->is_metered = on && ((Op *) lfirst(cell))->meter != NULL;
	executable->monitor.is_metering = on;
}

/* It is set before the requests that it counts, so it does not depend on them. */
static int
next_weight(Executable *executable)
{
	Monitor *monitor = &executable->monitor;
	int64 weight = monitor->calls * WORK_NS_PER_CALL / Max(monitor->nanoseconds, 1);

	if (executable->flow != NULL || pg_atomic_read_u64(&monitor->watch->requests) < EXACT_REQUESTS)
		return 1;

	/* One that varies does not fall in with the application's own cycle. */
	weight = Min(weight, MAX_WEIGHT);
	return (int) (1 + weight / 2 + hash_word(executable->tick) % (weight + 1));
}

void
monitor_follow_watch(Executable *executable)
{
	Monitor *monitor = &executable->monitor;
	uint32 generation = pg_atomic_read_u32(watch_generation);

	if (monitor->generation != generation)
	{
		monitor->generation = generation;
		monitor->weight = monitor->skipped = 0;
		if ((monitor->watch = monitor->plan ? watch_find(monitor->plan) : NULL) != NULL)
			attach_meters(executable);
	}
	if (monitor->watch != NULL && monitor->skipped == 0)
	{
		monitor->weight = next_weight(executable);
		monitor->calls = monitor->nanoseconds = 0;
	}
	if (monitor->watch == NULL || ++monitor->skipped < monitor->weight)
	{
		switch_meters(executable, false);
		return;
	}
	monitor->skipped = 0;
	if (monitor->watch->until <= GetCurrentTimestamp())
		monitor->watch = NULL;
	else
		pg_atomic_fetch_add_u64(&monitor->watch->requests, monitor->weight);
	switch_meters(executable, monitor->watch != NULL);
}

int
monitor_next(Op *op)
{
	Monitor *monitor = &op->executable->monitor;
	OperatorFigures *figures = op->meter->figures;
	Size bytes = 0;
	instr_time start;
	int64 nanoseconds;
	int count;
	ListCell *cell;

	INSTR_TIME_SET_CURRENT(start);
	count = op->next(op);
	nanoseconds = (int64) (microseconds_since(start) * 1000);
	monitor->calls++;
	monitor->nanoseconds += op == op->executable->root ? nanoseconds : 0;
	foreach(cell, op->meter->contexts)
		bytes += MemoryContextMemAllocated(lfirst(cell), true);
	pg_atomic_fetch_add_u64(&figures->rows, (int64) count * monitor->weight);
	pg_atomic_fetch_add_u64(&figures->nanoseconds, nanoseconds * monitor->weight);
	pg_atomic_write_u64(&figures->bytes, bytes);
	return count;
}
