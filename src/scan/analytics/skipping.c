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
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "scan/analytics/column_condition.h"
#include "scan/analytics/skipping.h"

struct BlockTest
{
	const ColumnCondition *condition;
	List *operands; /* those of an AND or an OR that can skip a block */

	/* "column <strategy> value" for any of the values */
	int strategy;
	FmgrInfo compare;
	ExprState *argument;
	int nvalues;
	Datum *values;
};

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

static bool
prepare_comparison(BlockTest *test, PlanState *scan)
{
	const ColumnCondition *condition = test->condition;
	Oid family;
	Oid compare;

	if (!bounds_apply(condition->column_type, condition->value_type))
		return false;
	family = lookup_type_cache(condition->column_type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	compare =
		get_opfamily_proc(family, condition->column_type, condition->value_type, BTORDER_PROC);
	test->strategy = get_op_opfamily_strategy(condition->opno, family);
	if (test->strategy == InvalidStrategy || !OidIsValid(compare))
		return false;
	fmgr_info(compare, &test->compare);
	test->argument = ExecInitExpr(condition->value, scan);
	test->values = palloc(sizeof(Datum));
	return true;
}

static BlockTest *
test_for(const ColumnCondition *condition, PlanState *scan)
{
	BlockTest *test = palloc0(sizeof(BlockTest));
	ListCell *cell;

	check_stack_depth();
	test->condition = condition;
	foreach(cell, condition->operands)
	{
		BlockTest *operand = test_for(lfirst(cell), scan);

		if (operand != NULL)
			test->operands = lappend(test->operands, operand);
		else if (condition->kind == CONDITION_OR)
			return NULL;
	}
	switch (condition->kind)
	{
		case CONDITION_OTHER:
		case CONDITION_AND:
		case CONDITION_OR:
			return test->operands != NIL ? test : NULL;
		case CONDITION_OPERATOR:
		case CONDITION_ANY:
			return prepare_comparison(test, scan) ? test : NULL;
		default:
			return test;
	}
}

BlockTest *
block_test_create(List *conditions, PlanState *scan)
{
	ColumnCondition *all = palloc(sizeof(ColumnCondition));

	*all = (ColumnCondition){.kind = CONDITION_AND, .operands = conditions};
	return test_for(all, scan);
}

static void
bind_elements(BlockTest *test, Datum array)
{
	ValueType type = value_type(test->condition->value_type);
	Datum *elements;
	bool *nulls;
	int count;

	deconstruct_array(DatumGetArrayTypeP(array), test->condition->value_type, type.length,
					  type.by_value, type.align, &elements, &nulls, &count);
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

	foreach(cell, test->operands)
		block_test_bind(lfirst(cell), context);
	if (test->argument != NULL)
	{
		bool is_null;
		Datum value = ExecEvalExpr(test->argument, context, &is_null);

		test->nvalues = 0;
		if (!is_null && test->condition->kind == CONDITION_ANY)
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
	ConditionKind kind = test->condition->kind;
	Oid type = test->condition->column_type;

	if (kind == CONDITION_NULL)
		return heading->flags & COLUMN_HAS_NULLS;
	if (heading->flags & COLUMN_ALL_NULL)
		return false;
	if (kind == CONDITION_TRUE || kind == CONDITION_FALSE)
		return kind == CONDITION_TRUE ? heading->max != 0 : heading->min == 0;
	if (kind == CONDITION_NOT_NULL ||
		((type == FLOAT4OID || type == FLOAT8OID) && heading->min < 0))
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
	ConditionKind kind = test->condition->kind;
	ColumnHeading heading;
	ListCell *cell;

	if (kind != CONDITION_AND && kind != CONDITION_OR)
		return !source->heading(source, test->condition->column, &heading) ||
			   column_may_pass(test, &heading);
	foreach(cell, test->operands)
	{
		if (block_may_pass(lfirst(cell), source) == (kind == CONDITION_OR))
			return kind == CONDITION_OR;
	}
	return kind == CONDITION_AND;
}
