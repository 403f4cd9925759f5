/*
 * The clients of a dataset, with every statement prepared on each.  Heap has its own; weir's
 * three placements take turns on another set, which runs under weir.require.
 */
#ifndef BENCH_FLEET_H
#define BENCH_FLEET_H

#include "dataset.h"
#include "traffic.h"

typedef enum Side
{
	SIDE_HEAP,
	SIDE_AUTO,
	SIDE_FUSED,
	SIDE_WORKER,
} Side;

#define SIDE_COUNT (SIDE_WORKER + 1)

typedef struct Fleet
{
	const Dataset *dataset;
	Statement *statements; /* one for each of the suite's workloads */
	int statement_count;
	Client *heap_clients;
	Client *weir_clients;
	int client_count;
} Fleet;

extern const char *side_name(Side side);
extern bool side_is_selected(const Suite *suite, Side side);

extern Fleet fleet_open(const Dataset *dataset, int client_count);

/* Returns that many clients, set for the side. */
extern Client *fleet_clients(const Fleet *fleet, Side side, int count);

/* Gives heap's clients the kind of plan, generic or custom, that is faster for the statement. */
extern void fleet_set_heap_plans(const Fleet *fleet, const Statement *statement);

/*
 * Finds heap's faster kind of plan for every statement, and runs it on every connection until the
 * backend stops taking page faults.
 */
extern void fleet_warm(const Fleet *fleet);

extern void fleet_close(Fleet *fleet);

#endif
