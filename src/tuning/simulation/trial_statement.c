/*
 * trial_statement.c
 *	  Builds a statement's candidate in private memory, and sends it requests.
 *
 * Parameters are replayed from the sample, since made-up keys would find no rows.
 */
#include "postgres.h"

#include <float.h>

#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "engine/driver.h"
#include "engine/synopses/time_zero.h"
#include "engine/synopses/version.h"
#include "plan/upkeep/statement_planner.h"
#include "scan/statements/matcher.h"
#include "scan/statements/planner_notes.h"
#include "storage/table_version.h"
#include "tuning/models/generator.h"
#include "tuning/simulation/trial.h"

/* Reading the processor's clock costs as much as a light request. */
#define REQUESTS_TIMED_TOGETHER 64

typedef struct StatementPlan
{
	char *program;
	List *leaves;
	bool is_built;
	Contents contents;
	Size bytes;
} StatementPlan;

/*
 * A real request has its caller's privileges checked when it is admitted.  A trial has no caller,
 * so the owner's are checked here.
 */
static void
check_functions(Query *query)
{
	ListCell *cell;

	foreach(cell, query_functions(query))
	{
		if (object_aclcheck(ProcedureRelationId, lfirst_oid(cell), GetUserId(), ACL_EXECUTE) !=
			ACLCHECK_OK)
			aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(lfirst_oid(cell)));
	}
}

void
plan_statement_trial(Trial *trial)
{
	const Declaration *declaration = &trial->subject->declaration;
	Candidate *candidate = trial->candidate;
	Query *query = declaration_analyze(declaration);
	Choices *choices = choices_parse(candidate->plan);
	const char *program =
		program_to_string(plan_statement(pattern_of_declaration(query), choices, false));
	List *leaves;

	check_functions(query);
	(void) statement_families(declaration->owner, &leaves);
	candidate_note_offers(candidate, choices);
	candidate->identity = hash_span(program, strlen(program));
	MemoryContextSwitchTo(GetMemoryChunkContext(candidate));
	candidate->statement = palloc(sizeof(StatementPlan));
	*candidate->statement =
		(StatementPlan){.program = pstrdup(program), .leaves = list_copy(leaves)};
}

/* The loader may be adding rows, so the scan ends at those that it has published. */
static ScanInput *
table_in_memory(Oid relid)
{
	const TableVersion *version = NULL;
	TableVersion *copy = palloc(sizeof(TableVersion));
	ScanInput *input = palloc0(sizeof(ScanInput));
	BuildStatus status;

	if (!table_entry_inspect(relid, &status, (const void **) &version) || version == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"%s\" is not in memory", get_rel_name(relid)),
				errhint("The view weir.tables says why."));
	*copy = *version;
	pg_read_barrier();
	copy->rows.tail_rows = copy->latest->tail_rows;
	input->table = copy;
	return input;
}

static void
build_contents(const Candidate *candidate, const Program *program)
{
	StatementPlan *plan = candidate->statement;
	Region *region = region_create_private(candidate->context, arena_bytes);
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, plan->leaves)
		tables = lappend(tables, table_in_memory(lfirst_oid(cell)));
	contents_build(&plan->contents, program, tables, region);
	plan->bytes = region_end_trial(region);
	plan->is_built = true;
}

/* The running plan need not be built again. */
static const StatementVersion *
running_version(const Trial *trial)
{
	const Declaration *declaration = &trial->subject->declaration;
	const StatementVersion *version = NULL;
	StatementEntry entry;

	if (trial->candidate->statement->is_built ||
		!statement_inspect(declaration->name, &entry, (const void **) &version) ||
		version == NULL || entry.fingerprint != declaration_fingerprint(declaration) ||
		strcmp(version->build->plan, trial->candidate->plan) != 0)
		return NULL;
	return version;
}

static Executable *
make_executable(Trial *trial)
{
	StatementPlan *plan = trial->candidate->statement;
	const StatementVersion *version = running_version(trial);
	const Program *program = program_from_string(version ? version->build->program : plan->program);
	const Sample *sample = linitial(trial->subject->samples);
	Executable *executable;

	for (int i = 0; i < Max(sample->ncolumns, program->nparameters); i++)
	{
		if (sample->ncolumns != program->nparameters ||
			getBaseType(program_column(program, i + 1)->type) != sample->columns[i].type)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("the statement's parameters are not those that were sampled"),
					errhint("Its tables must have the same columns as when it ran."));
	}
	if (version == NULL && !plan->is_built)
		build_contents(trial->candidate, program);
	executable =
		executable_create(program, version ? &version->build->holder->contents : &plan->contents,
						  CurrentMemoryContext);
	executable->sequence = version ? version->sequence : 0;
	executable_compile(executable);
	trial->memory_bytes =
		(int64) (version ? region_bytes(region_of_root(version->build->holder)) : plan->bytes);
	return executable;
}

/* Sends the requests one at a time, as an application does. */
static double
time_requests(Executable *executable, const NullableDatum *parameters, int count)
{
	double start = processor_us();

	for (int row = 0; row < count; row++)
	{
		executable_feed(executable, parameters + (Size) row * executable->nfed, 1);
		for (executable_begin(executable, 0); executable_next(executable) > 0;)
			CHECK_FOR_INTERRUPTS();
		executable_end(executable);
	}
	return processor_us() - start;
}

void
run_statement_trial(Trial *trial)
{
	const Sample *sample = linitial(trial->subject->samples);
	Executable *executable = make_executable(trial);
	int width = sample->ncolumns;
	ColumnUse *uses = palloc(sizeof(ColumnUse) * width);
	NullableDatum *parameters = palloc(sizeof(NullableDatum) * width * REQUESTS_TIMED_TOGETHER);
	Generator *generator;

	for (int i = 0; i < width; i++)
		uses[i] = COLUMN_REPLAYED;
	generator = generator_create(sample, uses, sample_rate(sample) * trial->rate_factor,
								 sample->newest, trial->seed);
	while (trial_goes_on(trial))
	{
		/* At first only a few, in case each is very slow */
		int64 wanted = Min(trial->rows + 1, REQUESTS_TIMED_TOGETHER);
		int count = trial->max_rows > 0 ?
						generator_fill(generator, DBL_MAX,
									   (int) Min(trial->max_rows - trial->rows, wanted)) :
						generator_fill(generator, trial->max_seconds * USECS_PER_SEC, (int) wanted);

		for (int i = 0; i < count * width; i++)
			parameters[i] = (NullableDatum){generator->columns[i % width].values[i / width],
											generator->columns[i % width].nulls[i / width]};
		trial->cost_us += time_requests(executable, parameters, count);
		trial->rows += count;
		trial->seconds = generator->next_us / USECS_PER_SEC;
	}
}
