/*
 * fallback.c
 *	  Plans fallbacks.
 *
 * The plan cache always prefers weir's generic plan, which costs nothing.  So
 * its choice between custom and generic stock plans is made again here, by its
 * rule, and a generic one is kept for the next fallback.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/plancache.h"

#include "catalog/invalidation.h"
#include "scan/statements/fallback.h"
#include "scan/stock_planner.h"

/* As in plancache.c */
#define CUSTOM_TRIALS 5
#define PLANNING_OPERATORS 1000.0

/* An execution can outlive the Call when it fails, so both hold references. */
typedef struct SharedPlan
{
	MemoryContext context;
	int references;
	uint64 catalog_generation;
	PlannedStmt *planned;
} SharedPlan;

typedef struct Fallback
{
	MemoryContextCallback release;
	SharedPlan *generic;
	double generic_cost; /* negative until known */
	double custom_cost;	 /* the sum */
	int64 custom_plans;
} Fallback;

static void
release_plan(void *arg)
{
	SharedPlan *plan = arg;

	if (plan != NULL && --plan->references == 0)
		MemoryContextDelete(plan->context);
}

static Fallback *
make_fallback(Call *call)
{
	MemoryContext context = GetMemoryChunkContext(call);
	Fallback *fallback = MemoryContextAllocZero(context, sizeof(Fallback));

	fallback->generic_cost = -1;
	fallback->release.func = release_plan;
	MemoryContextRegisterResetCallback(context, &fallback->release);
	return fallback;
}

static PlannedStmt *
plan_stock(const Call *call, const char *text, int options, ParamListInfo parameters)
{
	return plan_unmatched(copyObject(call->query), text, call->cursor_options | options,
						  parameters);
}

static bool
relock_and_check(const SharedPlan *plan)
{
	ListCell *cell;

	if (plan == NULL || plan->planned->transientPlan || plan->planned->dependsOnRole)
		return false;
	foreach(cell, plan->planned->rtable)
	{
		const RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_RELATION && plan->catalog_generation == catalog_generation)
			LockRelationOid(rte->relid, rte->rellockmode);
	}
	return plan->catalog_generation == catalog_generation;
}

static void
replan_generic(Fallback *fallback, const Call *call, const char *text)
{
	uint64 generation = catalog_generation;
	PlannedStmt *planned = plan_stock(call, text, 0, NULL);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir fallback", ALLOCSET_START_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	SharedPlan *plan = palloc(sizeof(SharedPlan));

	*plan = (SharedPlan){context, 1, generation, copyObject(planned)};
	MemoryContextSwitchTo(previous);
	MemoryContextSetParent(context, TopMemoryContext);
	release_plan(fallback->generic);
	fallback->release.arg = fallback->generic = plan;
	fallback->generic_cost = planned->planTree->total_cost;
}

static bool
prefers_custom(const Fallback *fallback, const Call *call, ParamListInfo parameters)
{
	if (parameters == NULL || plan_cache_mode == PLAN_CACHE_MODE_FORCE_GENERIC_PLAN ||
		(call->cursor_options & CURSOR_OPT_GENERIC_PLAN))
		return false;
	return fallback->custom_plans < CUSTOM_TRIALS ||
		   fallback->generic_cost >= fallback->custom_cost / (double) fallback->custom_plans;
}

PlannedStmt *
fallback_plan(Call *call, const char *text, ParamListInfo parameters, bool scrollable)
{
	Fallback *fallback;
	PlannedStmt *planned;
	MemoryContextCallback *release;

	if (!call->is_generic || scrollable)
		return plan_stock(call, text, scrollable ? CURSOR_OPT_SCROLL : 0, parameters);
	if (call->fallback == NULL)
		call->fallback = make_fallback(call);
	fallback = call->fallback;

	if (!prefers_custom(fallback, call, parameters) && !relock_and_check(fallback->generic))
		replan_generic(fallback, call, text);
	if (prefers_custom(fallback, call, parameters))
	{
		planned = plan_stock(call, text, 0, parameters);
		fallback->custom_cost +=
			planned->planTree->total_cost +
			PLANNING_OPERATORS * cpu_operator_cost * (list_length(planned->rtable) + 1);
		fallback->custom_plans++;
		return planned;
	}

	release = palloc(sizeof(MemoryContextCallback));
	*release = (MemoryContextCallback){.func = release_plan, .arg = fallback->generic};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, release);
	fallback->generic->references++;
	return fallback->generic->planned;
}
