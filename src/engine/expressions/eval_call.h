/*
 * eval_call.h
 *	  The inside of a call of a built-in function, for its kernels.
 */
#ifndef WEIR_EVAL_CALL_H
#define WEIR_EVAL_CALL_H

#include "engine/expressions/evaluator.h"

/* Outcomes of a comparison, as a set */
#define LESS 1
#define EQUAL 2
#define GREATER 4

/*
 * Computes rows in which no argument is null.  If any is out of the ordinary it returns false, and
 * the function itself is called for them all: so every error is PostgreSQL's own.
 */
typedef bool (*Kernel)(Evaluator *self, Selection selection);

typedef struct CallEvaluator
{
	Evaluator evaluator;
	FmgrInfo function;
	FunctionCallInfo info;
	Kernel kernel;
	int accepted; /* for a comparison: the outcomes that make it true */
	struct Decimal *decimals[2];
} CallEvaluator;

/* eval_kernels.c.  NULL if the function has none. */
extern Kernel kernel_for(Oid function);

/* The outcomes for which a built-in comparison is true, or 0 if the operator is not one */
extern int comparison_outcomes(Oid opno, Oid *lefttype, Oid *righttype);

#endif
