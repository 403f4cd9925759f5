/*
 * harmless.c
 *	  The allow-list of conditions that no value of their column can make fail.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "column/like.h"
#include "engine/expressions/eval_call.h"
#include "plan/matching/sites.h"
#include "scan/analytics/batch_node.h"
#include "scan/analytics/harmless.h"

static bool
is_same_for_all_rows(Node *expr)
{
	return is_vectorizable(expr) && !contain_var_clause(expr);
}

/* Returns which argument is the column, or -1. */
static int
column_side(List *args)
{
	for (int side = 0; list_length(args) == 2 && side < 2; side++)
	{
		if (plain_column(list_nth(args, side)) > 0 &&
			is_same_for_all_rows(list_nth(args, 1 - side)))
			return side;
	}
	return -1;
}

bool
comparison_of(const Node *condition, WordComparison *comparison)
{
	const OpExpr *call = (const OpExpr *) condition;
	int side = IsA(condition, OpExpr) ? column_side(call->args) : -1;
	Oid types[2];
	int accepted = side < 0 ? 0 : comparison_outcomes(call->opno, &types[0], &types[1]);

	if (accepted == 0)
		return false;
	if (side == 1)
		accepted =
			(accepted & EQUAL) | (accepted & LESS ? GREATER : 0) | (accepted & GREATER ? LESS : 0);
	*comparison = (WordComparison){plain_column(list_nth(call->args, side)), accepted,
								   list_nth(call->args, 1 - side),
								   types[side] == DATEOID && types[1 - side] == TIMESTAMPOID};
	return comparison->date_to_timestamp ||
		   (type_is_word(types[0]) && (types[0] == types[1] || is_integer_type(types[0])));
}

WordRange
comparison_range(const WordComparison *comparison, int64 value)
{
	int accepted = comparison->accepted == (LESS | GREATER) ? EQUAL : comparison->accepted;
	int128 below = value; /* the greatest word that is not above the value */
	int128 above = value;
	int128 low;
	int128 high;

	if (comparison->date_to_timestamp && TIMESTAMP_NOT_FINITE(value))
		below = above = TIMESTAMP_IS_NOBEGIN(value) ? DATEVAL_NOBEGIN : DATEVAL_NOEND;
	else if (comparison->date_to_timestamp)
	{
		below = value / USECS_PER_DAY - (value % USECS_PER_DAY < 0);
		above = below + (value % USECS_PER_DAY != 0);
	}
	low = accepted & LESS ? PG_INT64_MIN : accepted & EQUAL ? above : below + 1;
	high = accepted & GREATER ? PG_INT64_MAX : accepted & EQUAL ? below : above - 1;
	return low > high ? (WordRange){1, 0} : (WordRange){(int64) low, (int64) high};
}

static bool
always_compares(Oid opno, Oid collation)
{
	Oid left;
	Oid right;

	if (comparison_outcomes(opno, &left, &right) == 0)
		return false;
	switch (left)
	{
		case TEXTOID:
		case BPCHAROID:
		case NAMEOID:
			return OidIsValid(collation);
		case BYTEAOID:
		case CHAROID:
		case FLOAT4OID:
		case FLOAT8OID:
		case INTERVALOID:
		case NUMERICOID:
		case OIDOID:
		case UUIDOID:
		case ANYENUMOID:
			return true;
		default:
			return type_is_word(left);
	}
}

static bool
always_matches(const OpExpr *call)
{
	Oid function = get_opcode(call->opno);
	const Const *pattern = lsecond(call->args);

	if ((function != F_TEXTLIKE && function != F_TEXTNLIKE && function != F_BPCHARLIKE &&
		 function != F_BPCHARNLIKE) ||
		!IsA(pattern, Const) || pattern->constisnull || !OidIsValid(call->inputcollid) ||
		!collation_is_bytewise(call->inputcollid))
		return false;
	return like_cannot_fail(pattern->constvalue);
}

static AttrNumber
common_column(List *conditions)
{
	AttrNumber column = harmless_condition_column(linitial(conditions));
	ListCell *cell;

	for_each_from(cell, conditions, 1)
	{
		if (harmless_condition_column(lfirst(cell)) != column)
			return 0;
	}
	return column;
}

AttrNumber
harmless_condition_column(const Node *condition)
{
	const OpExpr *call = (const OpExpr *) condition;
	const ScalarArrayOpExpr *list = (const ScalarArrayOpExpr *) condition;
	int side;

	check_stack_depth();
	switch (nodeTag(condition))
	{
		case T_BoolExpr:
			return common_column(((const BoolExpr *) condition)->args);
		case T_NullTest:
			return ((const NullTest *) condition)->argisrow ?
					   0 :
					   plain_column(((const NullTest *) condition)->arg);
		case T_OpExpr:
			side = column_side(call->args);
			return side >= 0 && (always_compares(call->opno, call->inputcollid) ||
								 always_matches(call)) ?
					   plain_column(list_nth(call->args, side)) :
					   0;
		case T_ScalarArrayOpExpr:
			return column_side(list->args) == 0 && always_compares(list->opno, list->inputcollid) ?
					   plain_column(linitial(list->args)) :
					   0;
		default:
			return plain_column(condition);
	}
}
