/*
 * A suite is a directory with a load.sql that makes its tables and a suite.ini that lists its
 * workloads and their targets.  docs/development.md gives the format.
 */
#ifndef BENCH_SUITE_H
#define BENCH_SUITE_H

#include "util.h"

/* A target of zero is no target.  Those on speed are for one client. */
typedef struct Workload
{
	char *name;
	char *statement;
	char *declared;	  /* what is accelerated, if not the statement itself */
	bool literals;	  /* values are written into the statement, which is not prepared */
	char *parameters; /* a query whose values are dealt out to $1, $2, ..., row after row */
	bool ordered;	  /* the order of the rows is part of the answer */
	char *peer;		  /* a workload that this one should keep up with */

	char *change; /* a statement that changes one row of a table that the workload reads */
	char *change_parameters;

	double min_single_ratio; /* auto over heap, in throughput */
	double aim_single_ratio;
	double min_pipelined_ratio;
	double aim_pipelined_ratio;
	double max_hop_us;		   /* worker less fused, in median latency */
	double min_worker_speedup; /* worker over fused, in throughput */
} Workload;

typedef struct Suite
{
	char *name;
	char *directory;
	char *extends;		/* a suite beside this one, whose tables load.sql starts from */
	struct Suite *base; /* that suite */
	Words scales;		/* targets hold at the first */
	Words clients;
	Words depths;
	Words sides;
	double rounds;
	char *other_statements; /* a query, given the scale, for more to accelerate and never send */

	double max_memory_ratio; /* weir's memory over heaps and indexes */
	double max_ready_ratio;	 /* time to accelerate over time to index */
	double min_peer_ratio;	 /* a workload over its peer, in auto's throughput */
	double min_mean_ratio;	 /* auto over heap, the geometric mean of the workloads */
	double aim_mean_ratio;
	double min_worst_ratio;
	double max_growth;	   /* auto's time at the first scale over that at a later one */
	double min_flat_share; /* of the workloads that must keep to max_growth, if not all */

	Workload *workloads;
	int workload_count;
} Suite;

/* Returns the suite with only those workloads that the list selects. */
extern Suite *suite_read(const char *directory, const Words *selected);

#endif
