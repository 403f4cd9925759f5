/*
 * monitor.h
 *	  Measures an executable's operators while someone watches its plan.
 *
 * Measuring can cost as much as a light request does.  So after a watch's first
 * requests only a sample is measured, and counted for those that were not.
 */
#ifndef WEIR_MONITOR_H
#define WEIR_MONITOR_H

#include "engine/executable.h"

extern void monitor_follow_watch(Executable *executable);

/* Before each request or step */
static inline void
monitor_begin(Executable *executable)
{
	const Monitor *monitor = &executable->monitor;

	if (unlikely(monitor->watch != NULL ||
				 monitor->generation != pg_atomic_read_u32(watch_generation)))
		monitor_follow_watch(executable);
}

#endif
