/*
 * evaluator.h
 *	  Expressions over a batch, in two tiers: vector kernels for an allow-list,
 *	  and PostgreSQL's own evaluator, row by row, for all else.
 *
 * An evaluator computes only the selected rows, and leaves each result at its
 * row's index.  So CASE, AND and OR guard their operands as they do in stock.
 * By-reference results are made in the current memory context.
 */
#ifndef WEIR_EVALUATOR_H
#define WEIR_EVALUATOR_H

#include "engine/executable.h"

typedef struct Evaluator Evaluator;

struct Evaluator
{
	/* NULL if "result" is always current.  Never called for no rows. */
	void (*evaluate)(Evaluator *self, Selection selection);

	/* Optional: lists the rows for which the value is true, without computing it */
	int (*filter)(Evaluator *self, Selection selection, RowIndex *passed);

	Vector *result;
	int nargs;
	Evaluator **args;
};

typedef struct Compiler
{
	Executable *executable;
	const struct Op *input;	  /* NULL if there are only scalars */
	const Vector *case_value; /* what a CaseTestExpr stands for */
} Compiler;

extern Evaluator *evaluator_compile(Executable *executable, const struct Op *input, Expr *expr);
extern Evaluator **evaluators_compile(Executable *executable, const struct Op *input, List *exprs);
extern Vector **evaluator_results(Evaluator *const *evaluators, int count);

/* "passed" may be the selection's own list. */
extern int evaluator_filter(Evaluator *evaluator, Selection selection, RowIndex *passed);
extern int vector_rows_true(const Vector *vector, Selection selection, RowIndex *passed);

/* The vector columns that evaluating the expression reads */
extern Bitmapset *vectors_used(const Program *program, const void *expr);

/* For the kinds of evaluator.  The result is a scalar if all the arguments are. */
extern Evaluator *compile_expr(Compiler *compiler, Expr *expr);
extern void *evaluator_make(Compiler *compiler, Size size, Oid type, List *args);

/* These return NULL for an expression that is not of their kind. */
extern Evaluator *compile_logic(Compiler *compiler, Expr *expr);
extern Evaluator *compile_list_test(Compiler *compiler, Expr *expr);
extern Evaluator *compile_call(Compiler *compiler, Expr *expr);
extern Evaluator *compile_subplan(Compiler *compiler, const PlanColumn *column);
extern Evaluator *compile_stock(Compiler *compiler, Expr *expr);

static inline bool
evaluator_is_scalar(const Evaluator *evaluator)
{
	return evaluator->result->mask == 0;
}

static inline Vector *
evaluate(Evaluator *evaluator, Selection selection)
{
	if (evaluator->evaluate != NULL)
		evaluator->evaluate(evaluator, evaluator_is_scalar(evaluator) ? first_rows(1) : selection);
	return evaluator->result;
}

static inline void
evaluate_all(Evaluator *const *evaluators, int count, Selection selection)
{
	for (int i = 0; i < count; i++)
		(void) evaluate(evaluators[i], selection);
}

#endif
