/*
 * settings.c
 *	  The weir.* configuration parameters.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"
#include "utils/plancache.h"

#include "catalog/settings.h"

bool weir_enabled = true;
bool weir_require = false;
bool weir_enable_scan = true;
bool weir_enable_simd = true;
int weir_placement = PLACEMENT_AUTO;
int weir_max_staleness_ms = 0;
int weir_memory_kb = 256 * 1024;
int weir_max_memory_per_role = 90;
int weir_max_state_per_role_kb = 4 * 1024 * 1024;
int weir_worker_timeout_ms = 60000;
int weir_max_workers = 5;
int weir_max_workers_per_query = 2;
bool weir_enable_side_runners = true;
int weir_min_split_rows = 50000;
int weir_max_recursion_depth = 10000;
int weir_max_recursion_rows = 50000000;
int weir_auto_accelerate_s = 0;
bool weir_enable_sharing = true;
int weir_tuning_interval_ms = 60000;
int weir_tuning_budget_ms = 10000;
char *weir_tuning_server;
bool weir_shuffle_plans = false;
int weir_merge_entries = 0;
int weir_max_models = 128;
int weir_max_tables = 4096;
int weir_max_statements = 1024;
bool weir_preloaded = false;
object_access_hook_type own_object_access_hook;

static const struct config_enum_entry placements[] = {{"auto", PLACEMENT_AUTO, false},
													  {"worker", PLACEMENT_WORKER, false},
													  {"fused", PLACEMENT_FUSED, false},
													  {NULL, 0, false}};

/* Cached plans were made under the old value, so they must be made again. */
static void
assign_enabled(bool enabled, void *extra)
{
	if (enabled != weir_enabled)
		ResetPlanCache();
}

/* It rules out sequential scans of weir tables. */
static void
assign_require(bool require, void *extra)
{
	if (require != weir_require)
		ResetPlanCache();
}

static void
define_tuning_settings(void)
{
	DefineCustomBoolVariable("weir.enable_sharing",
							 "Lets plans that have a part in common share it.", NULL,
							 &weir_enable_sharing, true, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("weir.tuning_interval",
							"Sets how often plans are looked at for tuning.",
							"At 0 only weir.optimize tunes them.", &weir_tuning_interval_ms, 60000,
							0, INT_MAX, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"weir.tuning_budget", "Sets the processor time for one decision or simulation.", NULL,
		&weir_tuning_budget_ms, 10000, 10, 3600 * 1000, PGC_SUSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomStringVariable("weir.tuning_server",
							   "Sets the connection string of a server that runs simulations.",
							   "If it is empty, this server does.", &weir_tuning_server, "",
							   PGC_SUSET, GUC_SUPERUSER_ONLY, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"weir.debug_shuffle_plans", "Migrates to a random plan after every tick.", NULL,
		&weir_shuffle_plans, false, PGC_SIGHUP, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"weir.debug_merge_entries", "Sets how far a merge of a query's state gets in a step.", NULL,
		&weir_merge_entries, 0, 0, INT_MAX, PGC_SIGHUP, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"weir.max_models",
		"Sets the maximum number of streams and statements whose input is modelled.", NULL,
		&weir_max_models, 128, 0, 10000, PGC_POSTMASTER, 0, NULL, NULL, NULL);
}

static void
define_role_limits(void)
{
	DefineCustomIntVariable("weir.max_memory_per_role",
							"Sets the percentage of weir's shared memory that one role can use.",
							"Superusers have no limit.", &weir_max_memory_per_role, 90, 1, 100,
							PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("weir.max_state_per_role",
							"Sets the memory for one role's continuous queries in a database.",
							"Superusers have no limit.", &weir_max_state_per_role_kb,
							4 * 1024 * 1024, 1024, INT_MAX, PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL,
							NULL);
	DefineCustomIntVariable(
		"weir.worker_timeout", "Sets how long a worker spends at a stretch on one role's work.",
		"Superusers have no limit, nor has anyone at 0.", &weir_worker_timeout_ms, 60000, 0,
		INT_MAX, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL, NULL);
}

void
settings_define(void)
{
	define_role_limits();
	define_tuning_settings();
	DefineCustomBoolVariable("weir.enabled", "Answers accelerated statements from memory.",
							 "When off, the stock planner and executor run everything.",
							 &weir_enabled, true, PGC_USERSET, GUC_EXPLAIN, NULL, assign_enabled,
							 NULL);
	DefineCustomBoolVariable("weir.require",
							 "Makes it an error to read a weir table other than from memory.", NULL,
							 &weir_require, false, PGC_USERSET, 0, NULL, assign_require, NULL);
	DefineCustomBoolVariable("weir.enable_scan",
							 "Enables the planner's use of blocks for undeclared queries.",
							 "A stream is still scanned by block, but joined and grouped by row.",
							 &weir_enable_scan, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomBoolVariable("weir.enable_simd", "Lets scans use AVX2 if the processor has it.",
							 NULL, &weir_enable_simd, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL,
							 NULL);
	DefineCustomEnumVariable("weir.placement", "Selects the process that runs a CQL plan.", NULL,
							 &weir_placement, PLACEMENT_AUTO, placements, PGC_USERSET, GUC_EXPLAIN,
							 NULL, NULL, NULL);
	DefineCustomIntVariable("weir.max_staleness",
							"Sets how long this session accepts a version that is out of date.",
							"At 0 every answer is exact.", &weir_max_staleness_ms, 0, 0, INT_MAX,
							PGC_USERSET, GUC_UNIT_MS | GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomIntVariable("weir.memory", "Sets the shared memory for blocks and synopses.", NULL,
							&weir_memory_kb, 256 * 1024, 1024, INT_MAX, PGC_POSTMASTER, GUC_UNIT_KB,
							NULL, NULL, NULL);
	DefineCustomIntVariable("weir.max_workers", "Sets the maximum number of weir workers.",
							"They and the launcher count against max_worker_processes.",
							&weir_max_workers, 5, 1, 64, PGC_POSTMASTER, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("weir.max_workers_per_query",
							"Sets how many workers may share one continuous query.", NULL,
							&weir_max_workers_per_query, 2, 1, 64, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("weir.enable_side_runners",
							 "Gives a slow continuous query a worker of its own.", NULL,
							 &weir_enable_side_runners, true, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("weir.min_split_rows",
							"Sets the backlog at which a continuous query is split over workers.",
							"At 0 every query is split that can be.", &weir_min_split_rows, 50000,
							0, INT_MAX, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"weir.max_recursion_depth", "Sets how many levels a continuous query's recursion may have.",
		NULL, &weir_max_recursion_depth, 10000, 0, 1000000, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"weir.max_recursion_rows",
		"Sets how many rows a continuous query's recursion may gain in one step.", NULL,
		&weir_max_recursion_rows, 50000000, 0, INT_MAX, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("weir.auto_accelerate",
							"Sets how often a hot statement on attached tables is declared.",
							"At 0 none is.", &weir_auto_accelerate_s, 0, 0, INT_MAX / 1000,
							PGC_SIGHUP, GUC_UNIT_S, NULL, NULL, NULL);
	DefineCustomIntVariable("weir.max_tables", "Sets the maximum number of tables held in memory.",
							NULL, &weir_max_tables, 4096, 4, 1000000, PGC_POSTMASTER, 0, NULL, NULL,
							NULL);
	DefineCustomIntVariable(
		"weir.max_statements", "Sets the maximum number of statements held in memory.", NULL,
		&weir_max_statements, 1024, 4, 100000, PGC_POSTMASTER, 0, NULL, NULL, NULL);
	MarkGUCPrefixReserved("weir");
}

void
require_preload(void)
{
	if (!weir_preloaded)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("weir must be loaded at server start"),
				errhint("Add \"weir\" to shared_preload_libraries and restart the server."));
}
