/*
 * column_condition.h
 *	  A scan's qual as a condition on a column.  Skipping blocks, filtering their
 *	  packed values and costing the scan all start from this form.
 */
#ifndef WEIR_COLUMN_CONDITION_H
#define WEIR_COLUMN_CONDITION_H

#include "nodes/primnodes.h"

typedef enum ConditionKind
{
	CONDITION_OTHER, /* it can only be evaluated */
	CONDITION_AND,
	CONDITION_OR,
	CONDITION_NULL,
	CONDITION_NOT_NULL,
	CONDITION_TRUE,
	CONDITION_FALSE,
	CONDITION_OPERATOR, /* column opno value */
	CONDITION_ANY		/* column opno ANY (value) */
} ConditionKind;

typedef struct ColumnCondition
{
	ConditionKind kind;
	Expr *qual;
	List *operands;	   /* of AND and OR */
	AttrNumber column; /* the only one that it reads, or 0 */

	/* It can be evaluated on vectors of that column, and no value there can make it fail. */
	bool is_harmless;

	/* The operator is commuted if the column was on its right. */
	Oid opno;
	Oid column_type; /* the operator's input types */
	Oid value_type;
	Expr *value; /* the same for all rows */
} ColumnCondition;

extern ColumnCondition *column_condition(Expr *qual);
extern List *column_conditions(List *quals);

#endif
