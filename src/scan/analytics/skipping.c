/*
 * skipping.c
 *	  Tests conditions against minimum, maximum and null flags.
 *
 * The bounds are those of values as signed integers, so they serve only types
 * that sort that way.  Floats do while none is negative.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "scan/analytics/batch_node.h"
#include "scan/analytics/skipping.h"

typedef enum TestKind
{
	TEST_ALL,
	TEST_ANY,
	TEST_NULL,
	TEST_NOT_NULL,
	TEST_TRUE,
	TEST_FALSE,
	TEST_COMPARE
} TestKind;

struct BlockTest
{
	TestKind kind;
	List *parts;
	AttrNumber column;

	/* "column <strategy> value" for any of the values */
	int strategy;
	bool is_float;
	bool is_array;
	FmgrInfo compare;
	ExprState *argument;
	Oid argument_type;
	int nvalues;
	Datum *values;
};

static BlockTest *test_for(Node *condition, PlanState *scan);

static BlockTest *
column_test(TestKind kind, Node *operand)
{
	AttrNumber column = plain_column(operand);
	BlockTest *test;

	if (column == 0)
		return NULL;
	test = palloc0(sizeof(BlockTest));
	test->kind = kind;
	test->column = column;
	return test;
}

/* A clock change can reverse the order of local times, seen as timestamptz. */
static bool
bounds_apply(Oid column_type, Oid argument_type)
{
	switch (column_type)
	{
		case DATEOID:
		case TIMESTAMPOID:
			return argument_type == DATEOID || argument_type == TIMESTAMPOID;
		case TIMESTAMPTZOID:
			return argument_type == DATEOID || argument_type == TIMESTAMPOID ||
				   argument_type == TIMESTAMPTZOID;
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case TIMEOID:
		case BOOLOID:
		case FLOAT4OID:
		case FLOAT8OID:
			return get_typbyval(argument_type);
		default:
			return false;
	}
}

static BlockTest *
comparison_test(Oid operator, Node * column, Node *argument, PlanState *scan)
{
	BlockTest *test = OidIsValid(operator) ? column_test(TEST_COMPARE, column) : NULL;
	Oid type;
	Oid family;
	Oid compare;

	if (test == NULL || contain_var_clause(argument) || contain_volatile_functions(argument) ||
		contain_subplans(argument))
		return NULL;
	op_input_types(operator, & type, &test->argument_type);
	if (!bounds_apply(type, test->argument_type))
		return NULL;
	family = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	compare = get_opfamily_proc(family, type, test->argument_type, BTORDER_PROC);
	if ((test->strategy = get_op_opfamily_strategy(operator, family)) == 0 || !OidIsValid(compare))
		return NULL;
	fmgr_info(compare, &test->compare);
	test->is_float = type == FLOAT4OID || type == FLOAT8OID;
	test->argument = ExecInitExpr((Expr *) argument, scan);
	test->values = palloc(sizeof(Datum));
	return test;
}

static BlockTest *
operator_test(const OpExpr *call, PlanState *scan)
{
	BlockTest *test;

	if (list_length(call->args) != 2)
		return NULL;
	test = comparison_test(call->opno, linitial(call->args), lsecond(call->args), scan);
	return test ? test :
				  comparison_test(get_commutator(call->opno), lsecond(call->args),
								  linitial(call->args), scan);
}

static BlockTest *
array_test(const ScalarArrayOpExpr *call, PlanState *scan)
{
	BlockTest *test =
		call->useOr ? comparison_test(call->opno, linitial(call->args), lsecond(call->args), scan) :
					  NULL;

	if (test != NULL)
		test->is_array = true;
	return test;
}

static BlockTest *
combined_test(TestKind kind, List *conditions, PlanState *scan)
{
	BlockTest *test = palloc0(sizeof(BlockTest));
	ListCell *cell;

	check_stack_depth();
	test->kind = kind;
	foreach(cell, conditions)
	{
		BlockTest *part = test_for(lfirst(cell), scan);

		if (part != NULL)
			test->parts = lappend(test->parts, part);
		else if (kind == TEST_ANY)
			return NULL;
	}
	return test->parts != NIL ? test : NULL;
}

static BlockTest *
test_for(Node *condition, PlanState *scan)
{
	const NullTest *null_test = (const NullTest *) condition;

	if (is_andclause(condition) || is_orclause(condition))
		return combined_test(is_andclause(condition) ? TEST_ALL : TEST_ANY,
							 ((BoolExpr *) condition)->args, scan);
	if (is_notclause(condition))
		return column_test(TEST_FALSE, (Node *) get_notclausearg(condition));
	if (IsA(condition, NullTest) && !null_test->argisrow)
		return column_test(null_test->nulltesttype == IS_NULL ? TEST_NULL : TEST_NOT_NULL,
						   (Node *) null_test->arg);
	if (IsA(condition, OpExpr))
		return operator_test((OpExpr *) condition, scan);
	if (IsA(condition, ScalarArrayOpExpr))
		return array_test((ScalarArrayOpExpr *) condition, scan);
	return column_test(TEST_TRUE, condition);
}

BlockTest *
block_test_create(List *conditions, PlanState *scan)
{
	return combined_test(TEST_ALL, conditions, scan);
}

static void
bind_elements(BlockTest *test, Datum array)
{
	ValueType type = value_type(test->argument_type);
	Datum *elements;
	bool *nulls;
	int count;

	deconstruct_array(DatumGetArrayTypeP(array), test->argument_type, type.length, type.by_value,
					  type.align, &elements, &nulls, &count);
	test->values = repalloc(test->values, sizeof(Datum) * Max(count, 1));
	for (int i = 0; i < count; i++)
	{
		if (!nulls[i])
			test->values[test->nvalues++] = elements[i];
	}
}

void
block_test_bind(BlockTest *test, ExprContext *context)
{
	MemoryContext previous = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	ListCell *cell;

	foreach(cell, test->parts)
		block_test_bind(lfirst(cell), context);
	if (test->kind == TEST_COMPARE)
	{
		bool is_null;
		Datum value = ExecEvalExpr(test->argument, context, &is_null);

		test->nvalues = 0;
		if (!is_null && test->is_array)
			bind_elements(test, value);
		else if (!is_null)
			test->values[test->nvalues++] = value;
	}
	MemoryContextSwitchTo(previous);
}

static int
compare_bound(const BlockTest *test, int64 bound, Datum value)
{
	return DatumGetInt32(
		FunctionCall2(unconstify(FmgrInfo *, &test->compare), (Datum) bound, value));
}

static bool
bounds_admit(const BlockTest *test, const ColumnHeading *heading, Datum value)
{
	switch (test->strategy)
	{
		case BTLessStrategyNumber:
			return compare_bound(test, heading->min, value) < 0;
		case BTLessEqualStrategyNumber:
			return compare_bound(test, heading->min, value) <= 0;
		case BTGreaterEqualStrategyNumber:
			return compare_bound(test, heading->max, value) >= 0;
		case BTGreaterStrategyNumber:
			return compare_bound(test, heading->max, value) > 0;
		default:
			return compare_bound(test, heading->min, value) <= 0 &&
				   compare_bound(test, heading->max, value) >= 0;
	}
}

static bool
column_may_pass(const BlockTest *test, const ColumnHeading *heading)
{
	if (test->kind == TEST_NULL)
		return heading->flags & COLUMN_HAS_NULLS;
	if (heading->flags & COLUMN_ALL_NULL)
		return false;
	if (test->kind == TEST_TRUE || test->kind == TEST_FALSE)
		return test->kind == TEST_TRUE ? heading->max != 0 : heading->min == 0;
	if (test->kind == TEST_NOT_NULL || (test->is_float && heading->min < 0))
		return true;
	for (int i = 0; i < test->nvalues; i++)
	{
		if (bounds_admit(test, heading, test->values[i]))
			return true;
	}
	return false;
}

bool
block_may_pass(const BlockTest *test, BlockSource *source)
{
	ColumnHeading heading;
	ListCell *cell;

	if (test->kind != TEST_ALL && test->kind != TEST_ANY)
		return !source->heading(source, test->column, &heading) || column_may_pass(test, &heading);
	foreach(cell, test->parts)
	{
		if (block_may_pass(lfirst(cell), source) == (test->kind == TEST_ANY))
			return test->kind == TEST_ANY;
	}
	return test->kind == TEST_ALL;
}
