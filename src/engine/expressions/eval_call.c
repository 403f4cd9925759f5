/*
 * eval_call.c
 *	  Calls of built-in functions and operators: a kernel where there is one,
 *	  and otherwise the function itself, once for each row.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/expandeddatum.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "column/like.h"
#include "engine/expressions/eval_call.h"
#include "engine/expressions/eval_decimal.h"
#include "plan/algebra/keys.h"

static pg_attribute_always_inline void
call_with_arguments(CallEvaluator *call, Selection selection, int nargs)
{
	Evaluator *self = &call->evaluator;
	FunctionCallInfo info = call->info;
	Vector *result = self->result;
	Selection within = selection_before(selection, self->portion->end);
	MemoryGauge gauge = gauge_start();
	bool any_null = false;

	for (int k = 0; k < within.count; k++)
	{
		int row = within.rows[k];
		bool has_null = false;
		Datum value = 0;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < nargs; i++)
		{
			info->args[i].value = vector_value(self->args[i]->result, row);
			has_null |= info->args[i].isnull = vector_is_null(self->args[i]->result, row);
		}
		info->isnull = has_null && call->function.fn_strict;
		if (!info->isnull)
			value = datum_normalized(FunctionCallInvoke(info), result->type);
		result->values[row] = MakeExpandedObjectReadOnly(value, info->isnull, result->type.length);
		any_null |= result->null_buffer[row] = info->isnull;
		if (portion_ends_at(self, &gauge, row))
			break;
	}
	result->nulls = any_null ? result->null_buffer : no_nulls;
	(void) rows_in_portion(self, selection);
}

/* The usual numbers of arguments get loops of their own. */
static void
call_each_row(CallEvaluator *call, Selection selection)
{
	if (call->evaluator.nargs == 1)
		call_with_arguments(call, selection, 1);
	else if (call->evaluator.nargs == 2)
		call_with_arguments(call, selection, 2);
	else
		call_with_arguments(call, selection, call->evaluator.nargs);
}

static Selection
arguments_present(const Evaluator *self, Selection selection, RowIndex *buffer)
{
	for (int i = 0; i < self->nargs; i++)
		selection = vector_rows_present(self->args[i]->result, selection, buffer);
	return selection;
}

/* Not inlined, so that its buffer is not on the stack for each level of an expression */
static pg_noinline bool
run_kernel(CallEvaluator *call, Selection selection)
{
	Vector *result = call->evaluator.result;
	RowIndex buffer[BATCH_ROWS];
	Selection present = arguments_present(&call->evaluator, selection, buffer);

	result->nulls = present.count < selection.count ? result->null_buffer : no_nulls;
	for (int k = 0; vector_has_nulls(result) && k < selection.count; k++)
		result->null_buffer[selection.rows[k]] = true;
	for (int k = 0; vector_has_nulls(result) && k < present.count; k++)
		result->null_buffer[present.rows[k]] = false;
	return call->kernel(&call->evaluator, present);
}

static void
evaluate_call(Evaluator *self, Selection selection)
{
	CallEvaluator *call = (CallEvaluator *) self;

	check_stack_depth();
	evaluate_all(self->args, self->nargs, selection);
	if (call->kernel == NULL || !run_kernel(call, selection))
		call_each_row(call, selection);
}

Oid
evaluator_function(const Evaluator *evaluator)
{
	return evaluator->evaluate == evaluate_call ?
			   ((const CallEvaluator *) evaluator)->function.fn_oid :
			   InvalidOid;
}

/* Evaluates both operands, and returns the rows in which neither is null. */
static Selection
operands_present(Evaluator *self, Selection selection, RowIndex *buffer)
{
	evaluate_all(self->args, self->nargs, selection);
	return arguments_present(self, selection, buffer);
}

static inline double
float_at(const Vector *vector, int row)
{
	Datum value = vector_value(vector, row);

	return vector->type.length == sizeof(float4) ? DatumGetFloat4(value) : DatumGetFloat8(value);
}

static int
filter_floats(Evaluator *self, Selection selection, RowIndex *passed)
{
	int accepted = ((CallEvaluator *) self)->accepted;
	int count = 0;

	selection = operands_present(self, selection, passed);
	for (int k = 0; k < selection.count; k++)
	{
		RowIndex row = selection.rows[k];
		double a = float_at(self->args[0]->result, row);
		double b = float_at(self->args[1]->result, row);

		passed[count] = row;
		count += accepted >> (float8_gt(a, b) + float8_ge(a, b)) & 1;
	}
	return count;
}

static int
filter_decimals(Evaluator *self, Selection selection, RowIndex *passed)
{
	const CallEvaluator *call = (CallEvaluator *) self;
	Decimal *left = call->decimals[0];
	Decimal *right = call->decimals[1];
	int64 buffer[BATCH_ROWS];
	const int64 *a = NULL;
	const int64 *b = NULL;
	int count = 0;

	if (decimal_evaluate(left, selection) && decimal_evaluate(right, selection))
	{
		a = decimal_rescaled(left, selection, Max(left->scale, right->scale), buffer);
		b = decimal_rescaled(right, selection, Max(left->scale, right->scale), buffer);
	}
	if (a == NULL || b == NULL)
		return vector_rows_true(evaluate(self, selection), selection, passed);
	selection = rows_present(right->nulls, rows_present(left->nulls, selection, passed), passed);
	for (int k = 0; k < selection.count; k++)
	{
		RowIndex row = selection.rows[k];

		passed[count] = row;
		count += call->accepted >> ((a[row] > b[row]) + (a[row] >= b[row])) & 1;
	}
	return count;
}

static int
filter_words(Evaluator *self, Selection selection, RowIndex *passed)
{
	const Vector *left = self->args[0]->result;
	const Vector *right = self->args[1]->result;
	int accepted = ((CallEvaluator *) self)->accepted;
	int count = 0;

	selection = operands_present(self, selection, passed);
	for (int k = 0; k < selection.count; k++)
	{
		RowIndex row = selection.rows[k];
		int64 a = (int64) vector_value(left, row);
		int64 b = (int64) vector_value(right, row);

		passed[count] = row;
		count += accepted >> ((a > b) + (a >= b)) & 1;
	}
	return count;
}

static int
filter_bytes(Evaluator *self, Selection selection, RowIndex *passed)
{
	bool wants_equal = ((CallEvaluator *) self)->accepted == EQUAL;
	int count = 0;

	selection = operands_present(self, selection, passed);
	for (int k = 0; k < selection.count; k++)
	{
		RowIndex row = selection.rows[k];
		const struct varlena *a = varlena_flat(vector_value(self->args[0]->result, row));
		const struct varlena *b = varlena_flat(vector_value(self->args[1]->result, row));
		Size length = VARSIZE_ANY_EXHDR(a);

		passed[count] = row;
		count += wants_equal == (length == VARSIZE_ANY_EXHDR(b) &&
								 memcmp(VARDATA_ANY(a), VARDATA_ANY(b), length) == 0);
	}
	return count;
}

static int
filter_like(Evaluator *self, Selection selection, RowIndex *passed)
{
	bool wants_match = ((CallEvaluator *) self)->accepted == EQUAL;
	const struct varlena *text;
	LikePattern pattern;
	bool compiled;
	int count = 0;

	selection = operands_present(self, selection, passed);
	if (selection.count == 0)
		return 0;
	text = varlena_flat(vector_value(self->args[1]->result, 0));
	compiled = like_compile(&pattern, VARDATA_ANY(text), (int) VARSIZE_ANY_EXHDR(text));
	if (!compiled)
		call_each_row((CallEvaluator *) self, selection);

	for (int k = 0; k < selection.count; k++)
	{
		RowIndex row = selection.rows[k];

		CHECK_FOR_INTERRUPTS();
		text = varlena_flat(vector_value(self->args[0]->result, row));
		passed[count] = row;
		if (compiled)
			count += wants_match ==
					 like_matches(&pattern, VARDATA_ANY(text), (int) VARSIZE_ANY_EXHDR(text));
		else
			count += DatumGetBool(self->result->values[row]);
	}
	return count;
}

int
comparison_outcomes(Oid opno, Oid *lefttype, Oid *righttype)
{
	static const int by_strategy[] = {0, LESS, LESS | EQUAL, EQUAL, EQUAL | GREATER, GREATER};
	List *meanings = btree_meanings(opno);
	bool negated = meanings == NIL && OidIsValid(get_negator(opno));
	const BtreeMeaning *meaning;

	if (negated)
		meanings = btree_meanings(get_negator(opno));
	if (meanings == NIL)
		return 0;
	meaning = linitial(meanings);
	if (meaning->family >= FirstGenbkiObjectId || opno >= FirstGenbkiObjectId)
		return 0;
	*lefttype = meaning->lefttype;
	*righttype = meaning->righttype;
	return negated ? ~by_strategy[meaning->strategy] & (LESS | EQUAL | GREATER) :
					 by_strategy[meaning->strategy];
}

static bool
choose_comparison(CallEvaluator *call, const OpExpr *call_expr)
{
	Evaluator *self = &call->evaluator;
	Oid left;
	Oid right;

	if ((call->accepted = comparison_outcomes(call_expr->opno, &left, &right)) == 0)
		return false;
	if (type_is_word(left) && (left == right || is_integer_type(left)))
		self->filter = filter_words;
	else if (left == FLOAT4OID || left == FLOAT8OID)
		self->filter = filter_floats;
	else if (left == NUMERICOID && !contain_volatile_functions((Node *) call_expr))
	{
		call->decimals[0] = decimal_create(self->args[0], NULL);
		call->decimals[1] = decimal_create(self->args[1], NULL);
		self->filter = filter_decimals;
	}
	return self->filter != NULL;
}

static void
choose_filter(CallEvaluator *call, const OpExpr *call_expr)
{
	Evaluator *self = &call->evaluator;
	Oid function = call_expr->opfuncid;
	bool bytewise =
		OidIsValid(call_expr->inputcollid) && collation_is_bytewise(call_expr->inputcollid);

	if (self->nargs != 2 || evaluator_is_scalar(self) || choose_comparison(call, call_expr))
		return;
	call->accepted = function == F_TEXTEQ || function == F_TEXTLIKE ? EQUAL : LESS | GREATER;
	if (bytewise && (function == F_TEXTEQ || function == F_TEXTNE))
		self->filter = filter_bytes;
	else if (bytewise && (function == F_TEXTLIKE || function == F_TEXTNLIKE) &&
			 evaluator_is_scalar(self->args[1]) && encoding_is_bytewise())
		self->filter = filter_like;
}

Evaluator *
compile_call(Compiler *compiler, Expr *expr)
{
	Oid function;
	List *args;
	CallEvaluator *call;

	if (IsA(expr, OpExpr))
	{
		function = ((OpExpr *) expr)->opfuncid;
		args = ((OpExpr *) expr)->args;
	}
	else if (IsA(expr, FuncExpr))
	{
		function = ((FuncExpr *) expr)->funcid;
		args = ((FuncExpr *) expr)->args;
	}
	else
		return NULL;

	/* The stock evaluator keeps the statistics of users' functions. */
	if (function >= FirstGenbkiObjectId)
		return NULL;

	call = evaluator_make(compiler, sizeof(CallEvaluator), exprType((Node *) expr), args);
	call->evaluator.evaluate = evaluate_call;
	fmgr_info(function, &call->function);
	fmgr_info_set_expr((Node *) expr, &call->function);
	call->info = palloc0(SizeForFunctionCallInfo(list_length(args)));
	InitFunctionCallInfoData(*call->info, &call->function, (short) list_length(args),
							 exprInputCollation((Node *) expr), NULL, NULL);
	call->kernel = kernel_for(function);
	if (IsA(expr, OpExpr))
		choose_filter(call, (OpExpr *) expr);
	return &call->evaluator;
}
