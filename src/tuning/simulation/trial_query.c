/*
 * trial_query.c
 *	  Steps a continuous query's candidate, from empty stores, over made-up streams.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/table.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/label.h"
#include "catalog/settings.h"
#include "continuous/planning/definition.h"
#include "continuous/planning/plan.h"
#include "continuous/planning/spread.h"
#include "continuous/state/state_log.h"
#include "engine/driver.h"
#include "continuous/planning/planner.h"
#include "tuning/models/generator.h"
#include "tuning/simulation/trial.h"

/* A query with less latency than this still takes steps about so often. */
#define LEAST_STEP_US 1000.0

typedef struct SimulatedInput
{
	Generator *generator;
	int *columns; /* for each attribute, the sample's column, or -1 */
	int natts;
	int64 lateness;
	FlowInput step;
} SimulatedInput;

typedef struct Simulation
{
	Trial *trial;
	QueryOptions options;
	Query *definition;
	Choices *choices;
	QueryPlan *plan;
	int nshares;
	Executable **shares;
	SimulatedInput *inputs;
	TimestampTz start;
	double now_us;
	double last_cost_us;
	int64 partition_rows[KEY_PARTITIONS];
} Simulation;

static void
plan_simulation(Simulation *simulation, Trial *trial)
{
	const Subject *subject = trial->subject;

	*simulation = (Simulation){.trial = trial,
							   .options = query_options_parse(label_parse(subject->label)),
							   .choices = choices_parse(trial->candidate->plan)};
	(void) definition_apply_settings(&simulation->options);
	simulation->definition =
		definition_analyze_text(subject->declaration.sql, subject->declaration.owner);
	trial_holds(definition_check_privileges(simulation->definition));
	simulation->plan = plan_continuous(simulation->definition, &simulation->options,
									   simulation->choices, subject->result_is_stream);
}

static int
shares_available(void)
{
	return (int) Min(Min(weir_max_workers_per_query, weir_max_workers),
					 sysconf(_SC_NPROCESSORS_ONLN));
}

/*
 * Checks that the candidate can load the state that the usual plan logs.  One that could not would
 * stop the query.
 */
static void
check_log_fits(const Simulation *simulation)
{
	const QueryPlan *usual = plan_continuous(simulation->definition, &simulation->options, NULL,
											 simulation->trial->subject->result_is_stream);

	if (!equal(state_log_types(query_executable(usual, 0, 1)),
			   state_log_types(query_executable(simulation->plan, 0, 1))))
		elog(ERROR, "plan \"%s\" would log other state than the query does",
			 simulation->trial->candidate->plan);
}

void
plan_query_trial(Trial *trial)
{
	Simulation simulation;
	Candidate *candidate = trial->candidate;

	plan_simulation(&simulation, trial);
	check_log_fits(&simulation);
	candidate_note_offers(candidate, simulation.choices);
	candidate->identity = hash_span(candidate->plan, strlen(candidate->plan));
	candidate->can_split = simulation.plan->can_split && shares_available() > 1;
}

static void __attribute__((noreturn)) report_other_columns(void)
{
	ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("the query's inputs are not those that were sampled"),
			errhint("They must have the same columns wherever it is simulated."));
	pg_unreachable();
}

/* A queue of changes has its sign, and then the table's columns. */
static void
map_attributes(SimulatedInput *input, const InputPlan *plan, const Sample *sample)
{
	Relation rel = table_open(plan->relid, AccessShareLock);
	int column = plan->is_table;

	input->natts = RelationGetNumberOfAttributes(rel) + plan->is_table;
	input->columns = memset(palloc(sizeof(int) * input->natts), -1, sizeof(int) * input->natts);
	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), i);

		if (attribute->attisdropped || column >= sample->ncolumns)
			continue;
		if (getBaseType(attribute->atttypid) != sample->columns[column].type)
			report_other_columns();
		input->columns[plan->is_table ? column : i] = column;
		column++;
	}
	input->lateness = plan->is_table ? 0 : Max(stream_options(rel).values[OPTION_LATENESS], 0);
	input->step.values = palloc0(sizeof(Datum *) * input->natts);
	input->step.nulls = palloc0(sizeof(bool *) * input->natts);
	table_close(rel, NoLock);
}

static bool
is_key(const Flow *flow, int id)
{
	ListCell *cell;

	foreach(cell, flow->stores)
	{
		const Store *store = lfirst(cell);

		for (int k = 0; k < store->nkeys; k++)
		{
			if (store->ids[store->key_columns[k]] == id)
				return true;
		}
	}
	return false;
}

/* Every candidate reads the same columns, so all of them get the same rows. */
static ColumnUse *
column_uses(const Simulation *simulation, int number, const Sample *sample)
{
	const Executable *executable = simulation->shares[0];
	ColumnUse *uses = palloc0(sizeof(ColumnUse) * sample->ncolumns);
	ListCell *cell;

	foreach(cell, executable->ops)
	{
		const Op *op = lfirst(cell);
		bool reads = op->plan->kind == PHYSICAL_SOURCE && as_source(op->plan)->input == number;

		for (int i = 0; reads && i < op->ncolumns; i++)
		{
			int attribute = source_attribute(op->plan, op->ids[i]);
			int column = attribute > 0 ? simulation->inputs[number].columns[attribute - 1] : -1;
			ColumnUse use = simulation->trial->replays			 ? COLUMN_REPLAYED :
							is_key(executable->flow, op->ids[i]) ? COLUMN_KEY :
																   COLUMN_VARIED;

			if (attribute > 0 && column < 0)
				report_other_columns();
			if (column >= 0)
				uses[column] = Max(uses[column], use);
		}
	}
	return uses;
}

static void
make_inputs(Simulation *simulation)
{
	const Trial *trial = simulation->trial;
	List *samples = trial->subject->samples;
	ListCell *cell;

	if (list_length(samples) != list_length(simulation->plan->inputs))
		report_other_columns();
	foreach(cell, simulation->plan->inputs)
	{
		if (OidIsValid(((InputPlan *) lfirst(cell))->parent))
			report_other_columns();
	}
	simulation->start = DT_NOBEGIN;
	foreach(cell, samples)
		simulation->start = ((Sample *) lfirst(cell))->event_time < 0 ?
								simulation->start :
								Max(simulation->start, ((Sample *) lfirst(cell))->newest);
	simulation->start =
		TIMESTAMP_NOT_FINITE(simulation->start) ? GetCurrentTimestamp() : simulation->start;
	simulation->inputs = palloc0(sizeof(SimulatedInput) * list_length(samples));
	foreach(cell, samples)
	{
		int number = foreach_current_index(cell);
		const Sample *sample = lfirst(cell);

		map_attributes(&simulation->inputs[number], list_nth(simulation->plan->inputs, number),
					   sample);
		simulation->inputs[number].generator =
			generator_create(sample, column_uses(simulation, number, sample),
							 sample_rate(sample) * trial->rate_factor, simulation->start,
							 hash_word(trial->seed) + number);
	}
}

static void
make_shares(Simulation *simulation)
{
	simulation->nshares =
		simulation->trial->splits && simulation->plan->can_split ? shares_available() : 1;
	simulation->shares = palloc(sizeof(Executable *) * simulation->nshares);
	for (int share = 0; share < simulation->nshares; share++)
	{
		MemoryContext previous = MemoryContextSwitchTo(
			AllocSetContextCreate(CurrentMemoryContext, "weir share", ALLOCSET_DEFAULT_SIZES));
		Executable *executable = simulation->shares[share] =
			query_executable(simulation->plan, share, simulation->nshares);

		executable->flow->is_simulated = true;
		executable->flow->runner = simulation->shares[0];
		executable->memory_limit = query_memory_limit(&simulation->options, GetUserId());
		flow_limit_memory(executable);
		MemoryContextSwitchTo(previous);
	}
	simulation->shares[0]->share.partition_rows = simulation->partition_rows;
	simulation->trial->workers = simulation->nshares;
}

/*
 * The length of the next step.  A query that keeps up steps by its latency, and one that does not
 * takes all that has piled up.
 */
static double
next_span_us(const Simulation *simulation)
{
	const Trial *trial = simulation->trial;
	double fastest = 0;
	double span;

	for (int i = 0; i < list_length(trial->subject->samples); i++)
		fastest = Max(fastest, simulation->inputs[i].generator->rate);
	span = (double) simulation->plan->step_rows * simulation->nshares / fastest * USECS_PER_SEC;
	if (trial->max_rows > 0)
		return Min(span, (double) Max(trial->max_rows - trial->rows, 16) /
							 (subject_rate(trial->subject) * trial->rate_factor) * USECS_PER_SEC);
	return Min(
		Min(span, Max(Max((double) simulation->options.latency / 2, simulation->last_cost_us),
					  LEAST_STEP_US)),
		(trial->max_seconds - trial->seconds) * USECS_PER_SEC + 1);
}

/* Returns the watermark after them. */
static TimestampTz
generate_rows(Simulation *simulation)
{
	TimestampTz watermark = DT_NOEND;
	ListCell *cell;

	simulation->now_us += next_span_us(simulation);
	foreach(cell, simulation->plan->inputs)
	{
		SimulatedInput *input = &simulation->inputs[foreach_current_index(cell)];
		Generator *generator = input->generator;

		input->step.to =
			generator_fill(generator, simulation->now_us,
						   (int) simulation->plan->step_rows * simulation->nshares * 2);
		for (int i = 0; i < input->natts; i++)
		{
			input->step.values[i] =
				input->columns[i] < 0 ? NULL : generator->columns[input->columns[i]].values;
			input->step.nulls[i] =
				input->columns[i] < 0 ? NULL : generator->columns[input->columns[i]].nulls;
		}
		if (((InputPlan *) lfirst(cell))->is_timed)
			watermark =
				Min(watermark, generator_time(generator, simulation->now_us) - input->lateness);
	}
	return watermark == DT_NOEND ? DT_NOBEGIN : watermark;
}

/* Returns its cost.  The result's rows are added to *changes. */
static double
step_share(const Simulation *simulation, Executable *executable, TimestampTz watermark,
		   int64 *changes)
{
	Flow *flow = executable->flow;
	double start = processor_us();
	int64 entries = 0;
	int count;
	ListCell *cell;

	for (int i = 0; i < list_length(simulation->plan->inputs); i++)
		flow->inputs[i] = simulation->inputs[i].step;
	flow->watermark = flow->horizon = watermark;
	flow->elapsed_us =
		generator_time(simulation->inputs[0].generator, simulation->now_us) - simulation->start;
	if (executable->share.number > 0)
	{
		executable->tick++;
		gathers_send(flow);
	}
	else
	{
		for (executable_begin(executable, 0); (count = executable_next(executable)) > 0;)
			*changes += count;
	}
	foreach(cell, flow->space.stores)
		entries += store_end_step(lfirst(cell), flow->horizon);
	executable_end(executable);
	return processor_us() - start + (double) entries * simulation->trial->subject->writing_us;
}

static void
step(Simulation *simulation)
{
	Trial *trial = simulation->trial;
	TimestampTz watermark = generate_rows(simulation);
	int64 memory = 0;
	int64 state_rows = 0;
	int64 changes = 0;
	int64 longest = 0;
	double slowest = 0;

	for (int share = simulation->nshares - 1; share >= 0; share--)
	{
		Executable *executable = simulation->shares[share];
		double cost = step_share(simulation, executable, watermark, &changes);

		slowest = Max(slowest, cost + (double) changes * trial->subject->writing_us);
		memory += (int64) MemoryContextMemAllocated(executable->context, true);
		state_rows += flow_stored_rows(executable->flow, false);
	}
	for (int i = 0; i < list_length(simulation->plan->inputs); i++)
	{
		trial->rows += simulation->inputs[i].step.to;
		longest = Max(longest, simulation->inputs[i].step.to);
	}

	/*
	 * Steps get longer under load, so charge for the commit in proportion to how full this step is.
	 */
	slowest += trial->subject->step_us * (double) longest /
			   (double) (simulation->plan->step_rows * simulation->nshares);
	trial->seconds = simulation->now_us / USECS_PER_SEC;
	trial->cost_us += simulation->last_cost_us = slowest;
	trial->memory_bytes = Max(trial->memory_bytes, memory);
	trial->state_rows = Max(trial->state_rows, state_rows);
}

void
run_query_trial(Trial *trial)
{
	Simulation *simulation = palloc(sizeof(Simulation));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "weir step", ALLOCSET_DEFAULT_SIZES);
	List *heavy;

	plan_simulation(simulation, trial);
	make_shares(simulation);
	make_inputs(simulation);
	for (MemoryContextSwitchTo(scratch); trial_goes_on(trial); MemoryContextReset(scratch))
		step(simulation);
	for (int share = 0; share < simulation->nshares; share++)
		space_end_step(&simulation->shares[share]->flow->space.runs);
	heavy = heavy_partitions(simulation->partition_rows);
	if (simulation->nshares > 1 && simulation->plan->splits_state &&
		trial->candidate->neighbours[RULES_HEAVY] == NIL && !equal(heavy, simulation->plan->heavy))
		candidate_add_neighbour(
			trial->candidate, RULES_HEAVY,
			choices_name(choices_with(simulation->choices, RULES_HEAVY, 0, heavy)));
}
