/*
 * The timed loop: clients that each send a pipeline of calls, await its answers and send the next.
 */
#ifndef BENCH_TRAFFIC_H
#define BENCH_TRAFFIC_H

#include "statement.h"

typedef struct Client
{
	PGconn *connection;
	size_t next_call;
	double sent_at; /* when the pipeline in flight was begun */
} Client;

typedef struct Traffic
{
	const Statement *statement;
	Client *clients;
	int client_count;
	int depth;		/* statements to a Sync */
	double seconds; /* no pipeline but a client's first is begun after this long */
} Traffic;

typedef struct Tally
{
	double statements;
	double seconds;
} Tally;

/* Adds each pipeline's round trip, in seconds, to the latencies unless they are null. */
extern Tally traffic_run(const Traffic *traffic, Samples *latencies);

#endif
