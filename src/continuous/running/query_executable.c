/*
 * query_executable.c
 *	  Makes the operators of a continuous query from its plan.
 */
#include "postgres.h"

#include "continuous/planning/spread.h"
#include "continuous/planning/stage.h"
#include "continuous/planning/statement_join.h"
#include "engine/driver.h"

static const OpConstructor constructors[] = {
	[PHYSICAL_SOURCE] = source_create,
	[PHYSICAL_REPLAY] = replay_create,
	[PHYSICAL_HOP] = hop_create,
	[PHYSICAL_LATE_SESSIONS] = late_sessions_create,
	[PHYSICAL_CONSOLIDATE] = consolidate_create,
	[PHYSICAL_GATHER] = gather_create,
	[PHYSICAL_TEE] = tee_create,
	[PHYSICAL_OUTER_ROWS] = outer_rows_create,
	[PHYSICAL_STATEMENT_JOIN] = statement_join_create,
	[PHYSICAL_WITH] = with_create,
	[PHYSICAL_WITH_READER] = with_reader_create,
	[PHYSICAL_ONCE] = once_create,
	[PHYSICAL_DISTINCT] = distinct_create,
	[PHYSICAL_GROUP] = group_create,
	[PHYSICAL_SYMMETRIC_JOIN] = symmetric_join_create,
	[PHYSICAL_ASOF_JOIN] = asof_create,
	[PHYSICAL_THRESHOLD_JOIN] = threshold_join_create,
	[PHYSICAL_TOP] = top_create,
	[PHYSICAL_FRAME] = frame_create,
	[PHYSICAL_RUNNING] = running_create,
	[PHYSICAL_SESSION] = session_create,
	[PHYSICAL_SET_OPERATION] = setop_create,
	[PHYSICAL_SINGLETON] = singleton_create,
	[PHYSICAL_RECURSION] = recursion_create,
	[PHYSICAL_FETCH] = fetch_create,
	[PHYSICAL_MEMO] = memo_create,
	[PHYSICAL_LAST_SEEN] = last_seen_create,
	[PHYSICAL_MIRROR] = mirror_create,
	[PHYSICAL_TEMPORAL_FILTER] = temporal_filter_create,
};

static Op *
create_flow_op(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	Op *op = constructors[plan->kind](executable, plan, needed);

	if (plan->inputs != NIL && ((Physical *) linitial(plan->inputs))->kind == PHYSICAL_LAST_SEEN)
		executable->flow->forgetting = lappend(executable->flow->forgetting, op);
	return op;
}

Executable *
query_executable(const QueryPlan *plan, int share, int nshares)
{
	Executable *executable = executable_create(plan->program, NULL, CurrentMemoryContext);
	Flow *flow = executable->flow = palloc0(sizeof(Flow));

	executable->create_own = create_flow_op;
	executable->compile_own = compile_flow_call;
	executable->share.number = share;
	executable->share.count = nshares;
	executable->share.partition_shares = spread_partitions(plan->heavy, nshares);
	flow->sign = plan->sign;
	flow->inputs = palloc0(sizeof(FlowInput) * list_length(plan->inputs));
	flow->attributes = palloc0(sizeof(Bitmapset *) * list_length(plan->inputs));
	flow->step_context = executable_add_context(executable);
	flow->watermark = flow->horizon = flow->past_horizon = DT_NOBEGIN;
	executable_compile(executable);
	flow_attach_stores(executable);
	return executable;
}
