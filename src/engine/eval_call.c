/*
 * eval_call.c
 *	  Calls of built-in functions and operators: a kernel where there is one,
 *	  and otherwise the function itself, once for each row.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/expandeddatum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "column/like.h"
#include "engine/evaluator.h"
#include "plan/sites.h"

/* Outcomes of a comparison, as a set */
#define LESS 1
#define EQUAL 2
#define GREATER 4

typedef struct Call
{
	Evaluator evaluator;
	FmgrInfo function;
	FunctionCallInfo info;
	int accepted; /* for a kernel: the outcomes that make it true */
} Call;

static void
call_each_row(Call *call, Selection selection)
{
	const Evaluator *self = &call->evaluator;
	FunctionCallInfo info = call->info;
	Vector *result = self->result;
	bool any_null = false;

	for (int k = 0; k < selection.count; k++)
	{
		int row = selection.rows[k];
		bool has_null = false;
		Datum value = 0;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < self->nargs; i++)
		{
			info->args[i].value = vector_value(self->args[i]->result, row);
			has_null |= info->args[i].isnull = vector_is_null(self->args[i]->result, row);
		}
		info->isnull = has_null && call->function.fn_strict;
		if (!info->isnull)
			value = FunctionCallInvoke(info);
		result->values[row] = MakeExpandedObjectReadOnly(value, info->isnull, result->type.length);
		any_null |= result->null_buffer[row] = info->isnull;
	}
	result->nulls = any_null ? result->null_buffer : no_nulls;
}

static void
evaluate_call(Evaluator *self, Selection selection)
{
	evaluate_all(self->args, self->nargs, selection);
	call_each_row((Call *) self, selection);
}

/* Evaluates both operands, and returns the rows in which neither is null. */
static Selection
operands_present(Evaluator *self, Selection selection, RowIndex *buffer)
{
	const Vector *left = evaluate(self->args[0], selection);
	const Vector *right = evaluate(self->args[1], selection);
	int count = 0;

	if (!vector_has_nulls(left) && !vector_has_nulls(right))
		return selection;
	for (int k = 0; k < selection.count; k++)
	{
		RowIndex row = selection.rows[k];

		buffer[count] = row;
		count += !vector_is_null(left, row) && !vector_is_null(right, row);
	}
	return (Selection){count, buffer};
}

static int
filter_words(Evaluator *self, Selection selection, RowIndex *passed)
{
	const Vector *left = self->args[0]->result;
	const Vector *right = self->args[1]->result;
	int accepted = ((Call *) self)->accepted;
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
	bool wants_equal = ((Call *) self)->accepted == EQUAL;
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
	bool wants_match = ((Call *) self)->accepted == EQUAL;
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
		call_each_row((Call *) self, selection);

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

/* The outcomes for which a comparison of integer-like values is true, or 0 if it is not one */
static int
word_outcomes(Oid opno)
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
	if (meaning->family >= FirstGenbkiObjectId || !type_is_word(meaning->lefttype) ||
		(meaning->lefttype != meaning->righttype && !is_integer_type(meaning->lefttype)))
		return 0;
	return negated ? ~by_strategy[meaning->strategy] & (LESS | EQUAL | GREATER) :
					 by_strategy[meaning->strategy];
}

static void
choose_kernel(Call *call, const OpExpr *call_expr)
{
	Evaluator *self = &call->evaluator;
	Oid function = call_expr->opfuncid;
	bool bytewise =
		OidIsValid(call_expr->inputcollid) && collation_is_bytewise(call_expr->inputcollid);

	if (self->nargs != 2 || evaluator_is_scalar(self))
		return;
	if ((call->accepted = word_outcomes(call_expr->opno)) != 0)
	{
		self->filter = filter_words;
		return;
	}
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
	Call *call;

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

	call = evaluator_make(compiler, sizeof(Call), exprType((Node *) expr), args);
	call->evaluator.evaluate = evaluate_call;
	fmgr_info(function, &call->function);
	fmgr_info_set_expr((Node *) expr, &call->function);
	call->info = palloc0(SizeForFunctionCallInfo(list_length(args)));
	InitFunctionCallInfoData(*call->info, &call->function, (short) list_length(args),
							 exprInputCollation((Node *) expr), NULL, NULL);
	if (IsA(expr, OpExpr))
		choose_kernel(call, (OpExpr *) expr);
	return &call->evaluator;
}
