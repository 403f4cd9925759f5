/*
 * evaluator.h
 *	  Expressions over a batch, in two tiers: vector kernels for an allow-list,
 *	  and PostgreSQL's own evaluator, row by row, for all else.
 *
 * An evaluator computes only the selected rows, and leaves each result at its
 * row's index.  So CASE, AND and OR guard their operands as they do in stock.
 * By-reference results are made in the current memory context.  They may be
 * large, so operators go through op_evaluate(), evaluate_some() or
 * evaluator_filter() for more than one row: see portion.h.
 */
#ifndef WEIR_EVALUATOR_H
#define WEIR_EVALUATOR_H

#include "engine/executable.h"
#include "engine/expressions/portion.h"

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
	Portion *portion; /* one for all that were compiled together */
};

typedef struct Compiler
{
	Executable *executable;
	const struct Op *input;	  /* NULL if there are only scalars */
	const Vector *case_value; /* what a CaseTestExpr stands for */
	Portion *portion;
} Compiler;

extern Evaluator *evaluator_compile(Executable *executable, const struct Op *input, Expr *expr);
extern Evaluator **evaluators_compile(Executable *executable, const struct Op *input, List *exprs);
extern Vector **evaluator_results(Evaluator *const *evaluators, int count);

/* Tests all the selected rows.  "passed" may be the selection's own list. */
extern int evaluator_filter(Evaluator *evaluator, Selection selection, RowIndex *passed);
extern int vector_rows_true(const Vector *vector, Selection selection, RowIndex *passed);

/* eval_call.c.  The built-in function that it calls, or InvalidOid */
extern Oid evaluator_function(const Evaluator *evaluator);

/* The vector columns that evaluating the expression reads */
extern Bitmapset *vectors_used(const Program *program, const void *expr);

/* For the kinds of evaluator.  The result is a scalar if all the arguments are. */
extern Evaluator *compile_expr(Compiler *compiler, Expr *expr);
extern void *evaluator_make(Compiler *compiler, Size size, Oid type, List *args);
extern Evaluator *evaluator_of_vector(const Vector *vector);
extern int filter_operand(Evaluator *operand, Selection selection, RowIndex *passed);
extern void evaluator_leave_out(Evaluator *self, Selection selection, int first);

/* These return NULL for an expression that is not of their kind. */
extern Evaluator *compile_logic(Compiler *compiler, Expr *expr);
extern Evaluator *compile_list_test(Compiler *compiler, Expr *expr);
extern Evaluator *compile_call(Compiler *compiler, Expr *expr);
extern Evaluator *compile_column(Compiler *compiler, int id);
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

/* For evaluators that were compiled together.  Returns the first row left out, or BATCH_ROWS. */
static inline int
evaluate_some(Evaluator *const *evaluators, int count, Selection selection)
{
	if (count == 0 || selection.count == 0)
		return BATCH_ROWS;
	portion_open(evaluators[0]->portion);
	evaluate_all(evaluators, count, selection);
	return portion_close(evaluators[0]->portion);
}

/* For the kinds of evaluator: the selected rows that are still within the portion */
static inline Selection
rows_in_portion(Evaluator *self, Selection selection)
{
	Selection within = selection_before(selection, self->portion->end);

	if (unlikely(within.count < selection.count))
		evaluator_leave_out(self, selection, within.count);
	return within;
}

/* After each row that may have allocated.  Returns true if it is to be the portion's last. */
static inline bool
portion_ends_at(Evaluator *self, MemoryGauge *gauge, int row)
{
	if (!gauge_is_full(gauge) || !self->portion->is_open || evaluator_is_scalar(self))
		return false;
	self->portion->end = row + 1;
	return true;
}

#endif
