/*
 * eval_list.c
 *	  "integer = ANY (list)" and "integer <> ALL (list)", for a list that is the
 *	  same in every row: one probe of a hash set, in place of a walk of the list.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/array.h"
#include "utils/arrayaccess.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "column/hash.h"
#include "engine/expressions/evaluator.h"

/* The set is sparse, so that a miss is seldom a mispredicted branch. */
#define SLOTS_PER_ELEMENT 8
#define MAX_SPARSE_SLOTS 4096

/* Marks an empty slot.  Whether the list has this value is kept apart. */
#define VACANT 0

typedef struct ListEvaluator
{
	Evaluator evaluator;
	bool negated;
	ValueType element_type;
	MemoryContext context; /* of what follows, which is kept until the list changes */
	ArrayType *list;
	int length;
	bool has_null;
	bool has_vacant;
	uint64 mask;
	int64 *slots;
} ListEvaluator;

static inline int64 *
slot_of(const ListEvaluator *test, int64 value)
{
	uint64 at = hash_word((uint64) value) & test->mask;

	while (test->slots[at] != VACANT && test->slots[at] != value)
		at = (at + 1) & test->mask;
	return &test->slots[at];
}

static void
build_set(ListEvaluator *test, ArrayType *list)
{
	ValueType type = test->element_type;
	int length = ArrayGetNItems(ARR_NDIM(list), ARR_DIMS(list));
	uint64 nslots = pg_nextpower2_64(
		Max(Min((uint64) length * SLOTS_PER_ELEMENT, MAX_SPARSE_SLOTS), (uint64) length * 2) + 1);
	array_iter iterator;

	test->list = NULL;
	MemoryContextReset(test->context);
	test->slots = MemoryContextAllocExtended(test->context, sizeof(int64) * nslots,
											 MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	test->mask = nslots - 1;
	test->length = length;
	test->has_null = test->has_vacant = false;
	array_iter_setup(&iterator, (AnyArrayType *) list);
	for (int i = 0; i < length; i++)
	{
		bool is_null;
		Datum element = array_iter_next(&iterator, &is_null, i, type.length, true, type.align);
		int64 value = datum_word(element, type.length);

		CHECK_FOR_INTERRUPTS();
		test->has_null |= is_null;
		test->has_vacant |= !is_null && value == VACANT;
		if (!is_null)
			*slot_of(test, value) = value;
	}
	test->list = memcpy(MemoryContextAlloc(test->context, VARSIZE(list)), list, VARSIZE(list));
}

static void
keep_set_of(ListEvaluator *test, Datum given)
{
	ArrayType *list = DatumGetArrayTypeP(given);

	if (test->list == NULL || VARSIZE(test->list) != VARSIZE(list) ||
		memcmp(test->list, list, VARSIZE(list)) != 0)
		build_set(test, list);
	if (PointerGetDatum(list) != given)
		pfree(list);
}

static void
evaluate_list(Evaluator *self, Selection selection)
{
	ListEvaluator *test = (ListEvaluator *) self;
	const Vector *values = evaluate(self->args[0], selection);
	const Vector *list = evaluate(self->args[1], selection);
	bool has_list = !vector_is_null(list, 0);
	Vector *result = self->result;
	bool any_null = false;

	if (has_list)
		keep_set_of(test, vector_value(list, 0));
	for (int k = 0; k < selection.count; k++)
	{
		int row = selection.rows[k];
		bool found = false;
		bool is_null = !has_list || (vector_is_null(values, row) && test->length > 0);

		if (has_list && !vector_is_null(values, row))
		{
			int64 value = (int64) vector_value(values, row);

			found = value == VACANT ? test->has_vacant : *slot_of(test, value) == value;
			is_null = !found && test->has_null;
		}
		result->values[row] = BoolGetDatum(!is_null && found != test->negated);
		any_null |= result->null_buffer[row] = is_null;
	}
	result->nulls = any_null ? result->null_buffer : no_nulls;
}

static bool
is_same_in_every_row(const Compiler *compiler, const Expr *list)
{
	return IsA(list, Const) ||
		   (IsA(list, Var) &&
			program_column(compiler->executable->program, ((const Var *) list)->varattno)->kind ==
				COLUMN_SCALAR);
}

Evaluator *
compile_list_test(Compiler *compiler, Expr *expr)
{
	const ScalarArrayOpExpr *call = (const ScalarArrayOpExpr *) expr;
	ListEvaluator *test;

	if (!IsA(expr, ScalarArrayOpExpr) || !is_same_in_every_row(compiler, lsecond(call->args)) ||
		get_op_opfamily_strategy(call->useOr ? call->opno : get_negator(call->opno),
								 INTEGER_BTREE_FAM_OID) != BTEqualStrategyNumber ||
		call->opno >= FirstGenbkiObjectId)
		return NULL;
	test = evaluator_make(compiler, sizeof(ListEvaluator), BOOLOID, call->args);
	test->evaluator.evaluate = evaluate_list;
	test->negated = !call->useOr;
	test->element_type = value_type(get_base_element_type(exprType(lsecond(call->args))));
	test->context =
		AllocSetContextCreate(CurrentMemoryContext, "weir list", ALLOCSET_DEFAULT_SIZES);
	return &test->evaluator;
}
