/*
 * monitor.h
 *	  Measures an executable's operators while someone watches its plan.
 *
 * Measuring can cost as much as a light request does.  So after a watch's first
 * requests only a sample is measured, and counted for those that were not.
 */
#ifndef WEIR_MONITOR_H
#define WEIR_MONITOR_H

#include "nodes/pg_list.h"

#include "shmem/watches.h"

typedef struct Monitor
{
	uint64 plan; /* as watches name it; 0 if it cannot be watched */
	List *lines; /* the Physical of each line of weir.explain, or NULL */
	uint32 generation;
	Watch *watch;
	bool is_metering; /* this request */
	int weight;		  /* the requests that it stands for */
	int skipped;

	/* Of the requests measured since the weight was set */
	int64 calls;
	int64 nanoseconds;
} Monitor;

struct Executable;
struct Op;

extern void monitor_follow_watch(struct Executable *executable);
extern int monitor_next(struct Op *op);

/* Before each request or step */
static inline void
monitor_begin(Monitor *monitor, struct Executable *executable)
{
	if (unlikely(monitor->watch != NULL ||
				 monitor->generation != pg_atomic_read_u32(watch_generation)))
		monitor_follow_watch(executable);
}

#endif
