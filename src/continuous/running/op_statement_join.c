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

	/* Each input row beside each of its rows of the table, and then beside nulls */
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
find_call(StatementJoinOp *join)
{
	MemoryContext previous;
	Query *query;

	LockRelationOid(join->plan->relid, AccessShareLock);
	if (join->generation == catalog_generation)
		return;
	MemoryContextReset(join->call_context);
	previous = MemoryContextSwitchTo(join->call_context);
	join->generation = catalog_generation;
	query = statement_join_declare(join->plan, join->op.executable, join->number);
	join->call = query ? match_query(query) : NULL;
	MemoryContextSwitchTo(previous);
}

static void
begin_step(StatementJoinOp *join)
{
	MemoryContext previous = MemoryContextSwitchTo(join->op.executable->flow->step_context);
	const Admission *admission;

	find_call(join);
	admission = join->call != NULL && weir_enabled ? admit(join->call, GetActiveSnapshot()) : NULL;
	if (admission != NULL && admission->refusal != FALLBACK_NONE &&
		!join->op.executable->flow->is_simulated)
		note_fallback(join->call, admission->refusal);
	join->statement = admission != NULL && admission->refusal == FALLBACK_NONE ?
						  version_acquire(admission->version) :
						  NULL;
	MemoryContextSwitchTo(previous);
	join->has_begun = true;
	join->row = join->count = join->nfound = join->next_found = 0;
	op_rewind(join->statement ? join->rows : join->op.input, ALL_ROWS);
}

static bool
feed_batch(StatementJoinOp *join)
{
	int nkeys = join->parameters->numParams;
	int width = list_length(join->call->types);
	MemoryContext previous;
	NullableDatum *batch;

	join->row = 0;
	if ((join->count = op_next(join->rows)) == 0)
		return false;
	context_empty(join->batch_context);
	previous = MemoryContextSwitchTo(join->batch_context);
	join->count = op_evaluate(join->rows, join->keys, nkeys, join->count);
	batch = palloc(sizeof(NullableDatum) * width * join->count);
	for (int row = 0; row < join->count; row++)
	{
		for (int k = 0; k < nkeys; k++)
		{
			join->parameters->params[k].value = vector_value(join->key_vectors[k], row);
			join->parameters->params[k].isnull = vector_is_null(join->key_vectors[k], row);
		}
		(void) arguments_evaluate(join->call, join->parameters, batch + (Size) row * width);
	}
	MemoryContextSwitchTo(previous);
	executable_feed(join->statement, batch, join->count);
	if (!join->op.executable->flow->is_simulated)
		pg_atomic_fetch_add_u64(&statement_entry(join->call->statement.number)->hits, join->count);
	return true;
}

/* Returns false after the last of the current row's partners. */
static bool
next_partner(StatementJoinOp *join)
{
	if (!join->is_asking)
		executable_begin(join->statement, join->row);
	if (!join->is_asking || ++join->next_found == join->nfound)
	{
		join->nfound = executable_next(join->statement);
		join->next_found = 0;
	}
	if (!(join->is_asking = join->nfound > 0))
		executable_end(join->statement);
	return join->is_asking;
}

/* Values are copied, since stores would keep a pointer into the arena after its pin has gone. */
static void
put_partner(const StatementJoinOp *join, int place, bool exists)
{
	for (int i = 0; i < list_length(join->plan->columns); i++)
	{
		const Vector *source = join->statement->outputs[i];
		bool is_null = !exists || vector_is_null(source, join->next_found);

		vector_put(join->found[i], place,
				   is_null ? 0 :
							 datumCopy(vector_value(source, join->next_found),
									   source->type.by_value, source->type.length),
				   is_null);
	}
}

/* Lists the pairs that have a partner in "real".  An inner join needs no others. */
static int
make_pairs(StatementJoinOp *join, RowIndex *real, int *nreal)
{
	RowIndex sources[BATCH_ROWS];
	int count = 0;

	for (*nreal = 0; count < BATCH_ROWS && join->row < join->count;)
	{
		bool exists = next_partner(join);

		real[*nreal] = (RowIndex) count;
		*nreal += exists;
		sources[count] = (RowIndex) join->row;
		join->row += !exists;
		if (exists || join->plan->join_type != JOIN_INNER)
			put_partner(join, count++, exists);
	}
	for (int i = 0; i < join->rows->ncolumns; i++)
		vector_gather(join->pairs->vectors[i], join->rows->vectors[i], sources, count);
	return count;
}

static int
join_rows(StatementJoinOp *join)
{
	JoinType type = join->plan->join_type;
	RowIndex real[BATCH_ROWS + 1];
	RowIndex passing[BATCH_ROWS];
	RowIndex kept[BATCH_ROWS];
	int nreal;
	int count = make_pairs(join, real, &nreal);
	Selection passed = {nreal, real};
	int nkept = 0;

	if (join->qual != NULL && nreal > 0)
		passed = (Selection){evaluator_filter(join->qual, passed, passing), passing};
	for (int pair = 0, r = 0, p = 0; pair < count; pair++)
	{
		bool is_real = r < nreal && real[r] == pair;
		bool passes = p < passed.count && passed.rows[p] == pair;

		kept[nkept] = (RowIndex) pair;
		nkept += is_real ? passes && (type == JOIN_INNER || type == JOIN_LEFT) :
						   join->has_partner == (type == JOIN_SEMI);
		join->has_partner = is_real && (join->has_partner || passes);
		r += is_real;
		p += passes;
	}
	for (int i = 0; i < join->op.ncolumns; i++)
		vector_gather(join->op.vectors[i], join->shown[i], kept, nkept);
	return nkept;
}

static int
statement_join_next(Op *self)
{
	StatementJoinOp *join = (StatementJoinOp *) self;
	int count = 0;

	if (!join->has_begun)
		begin_step(join);
	if (join->count < 0)
		return 0;
	if (join->statement == NULL)
		return op_next(self->input);
	for (; count == 0 && (join->row < join->count || feed_batch(join)); count = join_rows(join))
	{
		CHECK_FOR_INTERRUPTS();
		context_empty(self->scratch);
	}
	if (count == 0)
	{
		version_release(join->statement);
		join->count = -1;
	}
	return count;
}

static void
lay_out_pairs(StatementJoinOp *join)
{
	Bitmapset *passed = NULL;
	ListCell *cell;

	join->pairs = op_make(sizeof(Op), join->op.executable, join->op.plan);
	for (int i = 0; i < join->rows->ncolumns; i++)
		passed = bms_add_member(passed, join->rows->ids[i]);
	(void) op_mirror_columns(join->pairs, join->rows, passed);
	join->found = palloc(sizeof(Vector *) * list_length(join->plan->columns));
	foreach(cell, join->plan->columns)
		join->found[foreach_current_index(cell)] = op_add_column(join->pairs, lfirst_int(cell));
	join->shown = palloc(sizeof(Vector *) * join->op.ncolumns);
	for (int i = 0; i < join->op.ncolumns; i++)
		join->shown[i] = op_vector(join->pairs, join->op.ids[i]);
}

Op *
statement_join_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	StatementJoinOp *join = op_make(sizeof(StatementJoinOp), executable, plan);

	join->op.rewind = statement_join_rewind;
	join->op.next = statement_join_next;
	join->plan = as_statement_join(plan);
	join->number = executable->flow->nlookups++;
	join->rows = op_create_input(&join->op, needed)->input;
	op_share_columns(&join->op, needed);
	lay_out_pairs(join);
	join->keys = evaluators_compile(executable, join->rows, join->plan->keys);
	join->key_vectors = evaluator_results(join->keys, list_length(join->plan->keys));
	join->qual = join->plan->quals ? evaluator_compile(executable, join->pairs,
													   make_ands_explicit(join->plan->quals)) :
									 NULL;
	join->parameters = parameters_for(join->plan->keys, 0);
	join->batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "weir lookup keys", ALLOCSET_DEFAULT_SIZES);
	join->call_context =
		AllocSetContextCreate(CurrentMemoryContext, "weir lookup", ALLOCSET_SMALL_SIZES);
	return &join->op;
}
