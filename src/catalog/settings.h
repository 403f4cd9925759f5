/*
 * settings.h
 *	  The weir.* configuration parameters.
 */
#ifndef WEIR_SETTINGS_H
#define WEIR_SETTINGS_H

#include "catalog/objectaccess.h"

typedef enum Placement
{
	PLACEMENT_AUTO,
	PLACEMENT_WORKER,
	PLACEMENT_FUSED
} Placement;

extern bool weir_enabled;
extern bool weir_require;
extern bool weir_enable_scan;
extern bool weir_enable_simd;
extern int weir_placement;
extern int weir_max_staleness_ms;
extern int weir_memory_kb;
extern int weir_max_memory_per_role; /* percent */
extern int weir_max_state_per_role_kb;
extern int weir_worker_timeout_ms;
extern int weir_max_workers;
extern int weir_max_workers_per_query;
extern bool weir_enable_side_runners;
extern int weir_min_split_rows;
extern int weir_max_recursion_depth;
extern int weir_max_recursion_rows;
extern int weir_auto_accelerate_s;
extern bool weir_enable_sharing;
extern int weir_tuning_interval_ms;
extern int weir_tuning_budget_ms;
extern char *weir_tuning_server;
extern bool weir_shuffle_plans;
extern int weir_merge_entries;
extern int weir_max_models;
extern int weir_max_tables;
extern int weir_max_statements;

/* False when the library was loaded on demand: no shared memory, no hooks */
extern bool weir_preloaded;

extern void settings_define(void);
extern void require_preload(void);

/* What object_access_hook is while no other extension has set it */
extern object_access_hook_type own_object_access_hook;

#endif
