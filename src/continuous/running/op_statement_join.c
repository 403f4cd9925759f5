/*
 * op_statement_join.c
 *	  Feeds a step's keys to a standing plan, as its parameter stream, and joins
 *	  each row to what its request gives.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"

#include "catalog/invalidation.h"
#include "catalog/settings.h"
#include "continuous/planning/statement_join.h"
#include "plan/algebra/make_expr.h"
#include "engine/driver.h"
#include "scan/statements/admission.h"
#include "scan/statements/arguments.h"
#include "scan/statements/matcher.h"

typedef struct StatementJoinOp
{
	Op op;
	const StatementJoinPlan *plan;
	int number;
	Op *rows; /* the stock join's input */
	Evaluator **keys;
	Vector **key_vectors;
	ParamListInfo parameters;
	MemoryContext batch_context; /* of the keys and arguments of the input's batch */

	/* Rows of the input beside rows of the table, or beside nulls once its last has come */
	Op *pairs;
	Vector **found; /* the table's columns among those */
	Vector **shown; /* for each of our own */
	Evaluator *qual;

	MemoryContext call_context;
	uint64 generation;
	Call *call; /* or NULL */

	/* Of this step */
	bool has_begun;
	Executable *statement; /* NULL if the stock join runs */
	int count;			   /* of the input's batch */
	int row;
	bool is_asking;
	bool has_partner;
	int nfound; /* in the statement's batch */
	int next_found;
} StatementJoinOp;

static void
statement_join_rewind(Op *self, int64 wanted)
{
	((StatementJoinOp *) self)->has_begun = false;
}

/* The loader invalidates the table when it has published the statement. */
static void
find_call(StatementJoinOp *probe)
{
	MemoryContext previous;
	Query *query;

	LockRelationOid(probe->plan->relid, AccessShareLock);
	if (probe->generation == catalog_generation)
		return;
	MemoryContextReset(probe->call_context);
	previous = MemoryContextSwitchTo(probe->call_context);
	probe->generation = catalog_generation;
	query = statement_join_declare(probe->plan, probe->op.executable, probe->number);
	probe->call = query ? match_query(query) : NULL;
	MemoryContextSwitchTo(previous);
}

static void
begin_step(StatementJoinOp *probe)
{
	MemoryContext previous = MemoryContextSwitchTo(probe->op.executable->flow->step_context);
	const Admission *admission;

	find_call(probe);
	admission =
		probe->call != NULL && weir_enabled ? admit(probe->call, GetActiveSnapshot()) : NULL;
	if (admission != NULL && admission->refusal != FALLBACK_NONE &&
		!probe->op.executable->flow->is_simulated)
		note_fallback(probe->call, admission->refusal);
	probe->statement = admission != NULL && admission->refusal == FALLBACK_NONE ?
						   version_acquire(admission->version) :
						   NULL;
	MemoryContextSwitchTo(previous);
	probe->has_begun = true;
	probe->row = probe->count = probe->nfound = probe->next_found = 0;
	op_rewind(probe->statement ? probe->rows : probe->op.input, ALL_ROWS);
}

static bool
feed_batch(StatementJoinOp *probe)
{
	int nkeys = probe->parameters->numParams;
	int width = list_length(probe->call->types);
	MemoryContext previous;
	NullableDatum *batch;

	probe->row = 0;
	if ((probe->count = op_next(probe->rows)) == 0)
		return false;
	context_empty(probe->batch_context);
	previous = MemoryContextSwitchTo(probe->batch_context);
	probe->count = op_evaluate(probe->rows, probe->keys, nkeys, probe->count);
	batch = palloc(sizeof(NullableDatum) * width * probe->count);
	for (int row = 0; row < probe->count; row++)
	{
		for (int k = 0; k < nkeys; k++)
		{
			probe->parameters->params[k].value = vector_value(probe->key_vectors[k], row);
			probe->parameters->params[k].isnull = vector_is_null(probe->key_vectors[k], row);
		}
		(void) arguments_evaluate(probe->call, probe->parameters, batch + (Size) row * width);
	}
	MemoryContextSwitchTo(previous);
	executable_feed(probe->statement, batch, probe->count);
	if (!probe->op.executable->flow->is_simulated)
		pg_atomic_fetch_add_u64(&statement_entry(probe->call->statement.number)->hits,
								probe->count);
	return true;
}

/* Returns false after the last of the current row's partners. */
static bool
next_partner(StatementJoinOp *probe)
{
	if (!probe->is_asking)
		executable_begin(probe->statement, probe->row);
	if (!probe->is_asking || ++probe->next_found == probe->nfound)
	{
		probe->nfound = executable_next(probe->statement);
		probe->next_found = 0;
	}
	if (!(probe->is_asking = probe->nfound > 0))
		executable_end(probe->statement);
	return probe->is_asking;
}

/* Values are copied, since stores would keep a pointer into the arena after its pin has gone. */
static void
put_partner(const StatementJoinOp *probe, int place, bool exists)
{
	for (int i = 0; i < list_length(probe->plan->columns); i++)
	{
		const Vector *source = probe->statement->outputs[i];
		bool is_null = !exists || vector_is_null(source, probe->next_found);

		vector_put(probe->found[i], place,
				   is_null ? 0 :
							 datumCopy(vector_value(source, probe->next_found),
									   source->type.by_value, source->type.length),
				   is_null);
	}
}

/* Lists the pairs that have a partner in "real".  An inner join needs no others. */
static int
make_pairs(StatementJoinOp *probe, RowIndex *real, int *nreal)
{
	RowIndex sources[BATCH_ROWS];
	int count = 0;

	for (*nreal = 0; count < BATCH_ROWS && probe->row < probe->count;)
	{
		bool exists = next_partner(probe);

		real[*nreal] = (RowIndex) count;
		*nreal += exists;
		sources[count] = (RowIndex) probe->row;
		probe->row += !exists;
		if (exists || probe->plan->join_type != JOIN_INNER)
			put_partner(probe, count++, exists);
	}
	for (int i = 0; i < probe->rows->ncolumns; i++)
		vector_gather(probe->pairs->vectors[i], probe->rows->vectors[i], sources, count);
	return count;
}

static int
join_rows(StatementJoinOp *probe)
{
	JoinType type = probe->plan->join_type;
	RowIndex real[BATCH_ROWS + 1];
	RowIndex passing[BATCH_ROWS];
	RowIndex kept[BATCH_ROWS];
	int nreal;
	int count = make_pairs(probe, real, &nreal);
	Selection passed = {nreal, real};
	int nkept = 0;

	if (probe->qual != NULL && nreal > 0)
		passed = (Selection){evaluator_filter(probe->qual, passed, passing), passing};
	for (int pair = 0, r = 0, p = 0; pair < count; pair++)
	{
		bool is_real = r < nreal && real[r] == pair;
		bool passes = p < passed.count && passed.rows[p] == pair;

		kept[nkept] = (RowIndex) pair;
		nkept += is_real ? passes && (type == JOIN_INNER || type == JOIN_LEFT) :
						   probe->has_partner == (type == JOIN_SEMI);
		probe->has_partner = is_real && (probe->has_partner || passes);
		r += is_real;
		p += passes;
	}
	for (int i = 0; i < probe->op.ncolumns; i++)
		vector_gather(probe->op.vectors[i], probe->shown[i], kept, nkept);
	return nkept;
}

static int
statement_join_next(Op *self)
{
	StatementJoinOp *probe = (StatementJoinOp *) self;
	int count = 0;

	if (!probe->has_begun)
		begin_step(probe);
	if (probe->count < 0)
		return 0;
	if (probe->statement == NULL)
		return op_next(self->input);
	for (; count == 0 && (probe->row < probe->count || feed_batch(probe)); count = join_rows(probe))
	{
		CHECK_FOR_INTERRUPTS();
		context_empty(self->scratch);
	}
	if (count == 0)
	{
		version_release(probe->statement);
		probe->count = -1;
	}
	return count;
}

static void
lay_out_pairs(StatementJoinOp *probe)
{
	Bitmapset *passed = NULL;
	ListCell *cell;

	probe->pairs = op_make(sizeof(Op), probe->op.executable, probe->op.plan);
	for (int i = 0; i < probe->rows->ncolumns; i++)
		passed = bms_add_member(passed, probe->rows->ids[i]);
	(void) op_mirror_columns(probe->pairs, probe->rows, passed);
	probe->found = palloc(sizeof(Vector *) * list_length(probe->plan->columns));
	foreach(cell, probe->plan->columns)
		probe->found[foreach_current_index(cell)] = op_add_column(probe->pairs, lfirst_int(cell));
	probe->shown = palloc(sizeof(Vector *) * probe->op.ncolumns);
	for (int i = 0; i < probe->op.ncolumns; i++)
		probe->shown[i] = op_vector(probe->pairs, probe->op.ids[i]);
}

Op *
statement_join_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	StatementJoinOp *probe = op_make(sizeof(StatementJoinOp), executable, plan);

	probe->op.rewind = statement_join_rewind;
	probe->op.next = statement_join_next;
	probe->plan = as_statement_join(plan);
	probe->number = executable->flow->nlookups++;
	probe->rows = op_create_input(&probe->op, needed)->input;
	op_share_columns(&probe->op, needed);
	lay_out_pairs(probe);
	probe->keys = evaluators_compile(executable, probe->rows, probe->plan->keys);
	probe->key_vectors = evaluator_results(probe->keys, list_length(probe->plan->keys));
	probe->qual = probe->plan->quals ? evaluator_compile(executable, probe->pairs,
														 make_ands_explicit(probe->plan->quals)) :
									   NULL;
	probe->parameters = parameters_for(probe->plan->keys, 0);
	probe->batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "weir lookup keys", ALLOCSET_DEFAULT_SIZES);
	probe->call_context =
		AllocSetContextCreate(CurrentMemoryContext, "weir lookup", ALLOCSET_SMALL_SIZES);
	return &probe->op;
}
