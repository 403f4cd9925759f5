/*
 * kernels.c
 *	  Calls that continuous queries make for every event: a window's start, and
 *	  regular expressions, whose results are remembered while the texts repeat.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/fmgroids.h"

#include "continuous/planning/stage.h"

#define MAX_REMEMBERED_BYTES ((Size) 8 * 1024 * 1024)

/*
 * If remembering has not saved this fraction of the calls, it is turned off for so many times as
 * long.
 */
#define LEAST_HIT_SHARE 0.25
#define REST_FACTOR 16

typedef struct WindowStart
{
	Evaluator evaluator;
	int64 size;
	int64 origin;
} WindowStart;

typedef struct Remembering
{
	Evaluator evaluator; /* its argument is the text */
	Evaluator *call;	 /* which reads that argument's result */
	KeyCodec codec;
	Vector *texts; /* the selected ones, end to end */
	MemoryContext context;
	KeyTable known;
	RowBuffer results;	/* by code */
	bool lacks_results; /* the portion ended before the call came to some texts */
	int64 lookups;
	int64 resting; /* rows */
} Remembering;

/* Neighbouring events are mostly in one window, which spares the division. */
static void
evaluate_window_start(Evaluator *self, Selection selection)
{
	const WindowStart *window = (WindowStart *) self;
	const Vector *times = evaluate(self->args[0], selection);
	TimestampTz start = window->origin;

	self->result->nulls = no_nulls;
	for (int k = 0; k < selection.count; k++)
	{
		int row = selection.rows[k];
		TimestampTz time = (TimestampTz) vector_value(times, row);

		if (unlikely(vector_is_null(times, row) || TIMESTAMP_NOT_FINITE(time)))
		{
			vector_allow_nulls(self->result, selection.rows[selection.count - 1] + 1)[row] = true;
			continue;
		}
		if (time < start || time >= start + window->size)
			start = fixed_window_start(time, window->size, window->origin);
		self->result->values[row] = (Datum) start;
	}
}

static Evaluator *
compile_window_start(Compiler *compiler, const FuncExpr *call)
{
	const Const *size = lsecond(call->args);
	const Const *origin = lthird(call->args);
	WindowStart *window;

	if (!IsA(size, Const) || !IsA(origin, Const) || size->constisnull || origin->constisnull ||
		!fixed_window_is_valid(DatumGetInt64(size->constvalue), DatumGetInt64(origin->constvalue)))
		return NULL;
	window = evaluator_make(compiler, sizeof(WindowStart), TIMESTAMPTZOID,
							list_make1(linitial(call->args)));
	window->evaluator.evaluate = evaluate_window_start;
	window->size = DatumGetInt64(size->constvalue);
	window->origin = DatumGetInt64(origin->constvalue);
	return &window->evaluator;
}

static void
forget_results(Remembering *self)
{
	if (self->known.ncodes > (1 - LEAST_HIT_SHARE) * (double) self->lookups)
		self->resting = self->lookups * REST_FACTOR;
	self->lookups = 0;
	self->lacks_results = false;
	MemoryContextReset(self->context);
	key_table_init(&self->known, &self->codec, self->context);
	rows_init(&self->results, self->context, &self->call->result, 1);
}

/* An error between a text and its result does no harm, since the step's operators go with it. */
static void
evaluate_remembering(Evaluator *evaluator, Selection selection)
{
	Remembering *self = (Remembering *) evaluator;
	const Vector *texts = evaluate(evaluator->args[0], selection);
	Code codes[BATCH_ROWS];
	RowIndex unknown[BATCH_ROWS];
	int nunknown;

	if (self->lacks_results ||
		MemoryContextMemAllocated(self->context, false) > MAX_REMEMBERED_BYTES)
		forget_results(self);
	selection = rows_in_portion(evaluator, selection);
	if (selection.count == 0)
		return;
	if (self->resting > 0)
	{
		const Vector *results = evaluate(self->call, selection);

		self->resting -= selection.count;
		for (int k = 0; k < selection.count; k++)
			vector_put(evaluator->result, selection.rows[k], results->values[selection.rows[k]],
					   vector_is_null(results, selection.rows[k]));
		return;
	}
	self->lookups += selection.count;
	vector_gather(self->texts, texts, selection.rows, selection.count);
	key_table_insert(&self->known, &self->codec, &self->texts, selection.count, codes);
	nunknown = first_sightings(codes, selection.count, self->results.nrows, unknown);
	for (int k = 0; k < nunknown; k++)
		unknown[k] = selection.rows[unknown[k]];
	if (nunknown > 0)
	{
		(void) evaluate(self->call, (Selection){nunknown, unknown});
		rows_append(&self->results, &self->call->result, (Selection){nunknown, unknown});
		self->lacks_results = unknown[nunknown - 1] >= evaluator->portion->end;
	}
	for (int k = 0; k < selection.count; k++)
	{
		NullableDatum result = buffered_value(&self->results.columns[0], codes[k] - 1);

		vector_put(evaluator->result, selection.rows[k], result.value, result.isnull);
	}
}

static bool
is_regex(Oid function)
{
	static const Oid functions[] = {F_TEXTREGEXEQ,
									F_TEXTREGEXNE,
									F_TEXTICREGEXEQ,
									F_TEXTICREGEXNE,
									F_SUBSTRING_TEXT_TEXT,
									F_REGEXP_REPLACE_TEXT_TEXT_TEXT,
									F_REGEXP_REPLACE_TEXT_TEXT_TEXT_TEXT,
									F_REGEXP_MATCH_TEXT_TEXT,
									F_REGEXP_MATCH_TEXT_TEXT_TEXT,
									F_REGEXP_SUBSTR_TEXT_TEXT,
									F_REGEXP_LIKE_TEXT_TEXT,
									F_REGEXP_LIKE_TEXT_TEXT_TEXT,
									F_REGEXP_COUNT_TEXT_TEXT,
									F_REGEXP_SPLIT_TO_ARRAY_TEXT_TEXT};

	for (size_t i = 0; i < lengthof(functions); i++)
	{
		if (functions[i] == function)
			return true;
	}
	return false;
}

/* The call reads its text as a CASE would the value that it tests. */
static Evaluator *
compile_remembering(Compiler *compiler, Expr *expr, List *arguments)
{
	CaseTestExpr *tested = makeNode(CaseTestExpr);
	Expr *call = copyObject(expr);
	Remembering *self;
	ListCell *cell;

	for_each_from(cell, arguments, 1)
	{
		if (!IsA(lfirst(cell), Const))
			return NULL;
	}
	self = evaluator_make(compiler, sizeof(Remembering), exprType((Node *) expr),
						  list_make1(linitial(arguments)));
	*tested = (CaseTestExpr){tested->xpr, TEXTOID, -1, exprCollation(linitial(arguments))};
	linitial(IsA(call, OpExpr) ? ((OpExpr *) call)->args : ((FuncExpr *) call)->args) = tested;
	self->call = compile_call(&(Compiler){.executable = compiler->executable,
										  .input = compiler->input,
										  .case_value = self->evaluator.args[0]->result,
										  .portion = compiler->portion},
							  call);
	self->evaluator.evaluate = evaluate_remembering;
	self->texts = vector_create(value_type(TEXTOID));
	key_codec_init_for_images(&self->codec, &self->texts, 1);
	self->context = AllocSetContextCreate(CurrentMemoryContext, "weir remembered results",
										  ALLOCSET_DEFAULT_SIZES);
	forget_results(self);
	return &self->evaluator;
}

Evaluator *
compile_flow_call(Compiler *compiler, Expr *expr)
{
	const FuncExpr *function = (FuncExpr *) expr;
	const OpExpr *comparison = (OpExpr *) expr;

	if (IsA(expr, FuncExpr) && is_weir_function(function->funcid, "window_start"))
		return compile_window_start(compiler, function);
	if (IsA(expr, FuncExpr) && is_regex(function->funcid))
		return compile_remembering(compiler, expr, function->args);
	if (IsA(expr, OpExpr) && is_regex(comparison->opfuncid))
		return compile_remembering(compiler, expr, comparison->args);
	return NULL;
}
