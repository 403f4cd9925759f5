/*
 * eval_logic.c
 *	  The expressions that evaluate an operand only for some rows (AND, OR,
 *	  CASE and COALESCE), and the tests of truth and nullness.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "engine/expressions/evaluator.h"

/* A test's answers for a false, a true and a null operand */
typedef struct TruthTable
{
	Evaluator evaluator;
	bool answers[3];
	bool keeps_null;
} TruthTable;

static void
copy_result(Vector *result, const Vector *source, int row)
{
	vector_put(result, row, vector_value(source, row), vector_is_null(source, row));
}

/* "decisive" is the operand value that settles the result: false for AND, true for OR. */
static void
evaluate_connective(Evaluator *self, Selection open, bool decisive)
{
	RowIndex rows[BATCH_ROWS];

	check_stack_depth();
	for (int k = 0; k < open.count; k++)
		vector_put(self->result, open.rows[k], BoolGetDatum(!decisive), false);
	for (int i = 0; i < self->nargs && open.count > 0; i++)
	{
		const Vector *operand = evaluate(self->args[i], open);
		int count = 0;

		open = rows_in_portion(self, open);
		for (int k = 0; k < open.count; k++)
		{
			RowIndex row = open.rows[k];
			bool is_null = vector_is_null(operand, row);

			if (is_null || DatumGetBool(vector_value(operand, row)) == decisive)
				copy_result(self->result, operand, row);
			if (is_null || DatumGetBool(vector_value(operand, row)) != decisive)
				rows[count++] = row;
		}
		open = (Selection){count, rows};
	}
}

static void
evaluate_and(Evaluator *self, Selection selection)
{
	evaluate_connective(self, selection, false);
}

static void
evaluate_or(Evaluator *self, Selection selection)
{
	evaluate_connective(self, selection, true);
}

static int
filter_and(Evaluator *self, Selection selection, RowIndex *passed)
{
	for (int i = 0; i < self->nargs && selection.count > 0; i++)
	{
		selection = (Selection){filter_operand(self->args[i], selection, passed), passed};
		selection = selection_before(selection, self->portion->end);
	}
	return selection.count;
}

static void
evaluate_truth_table(Evaluator *self, Selection selection)
{
	const TruthTable *table = (TruthTable *) self;
	const Vector *operand = evaluate(self->args[0], selection);

	for (int k = 0; k < selection.count; k++)
	{
		int row = selection.rows[k];
		bool is_null = vector_is_null(operand, row);

		vector_put(
			self->result, row,
			BoolGetDatum(table->answers[is_null ? 2 : DatumGetBool(vector_value(operand, row))]),
			is_null && table->keeps_null);
	}
}

static Evaluator *
make_truth_table(Compiler *compiler, Expr *operand, bool if_false, bool if_true, bool if_null)
{
	TruthTable *table = evaluator_make(compiler, sizeof(TruthTable), BOOLOID, list_make1(operand));

	table->evaluator.evaluate = evaluate_truth_table;
	table->answers[0] = if_false;
	table->answers[1] = if_true;
	table->answers[2] = if_null;
	return &table->evaluator;
}

static void
evaluate_coalesce(Evaluator *self, Selection open)
{
	RowIndex rows[BATCH_ROWS];

	check_stack_depth();
	for (int i = 0; i < self->nargs && open.count > 0; i++)
	{
		const Vector *operand = evaluate(self->args[i], open);
		int count = 0;

		open = rows_in_portion(self, open);
		for (int k = 0; k < open.count; k++)
		{
			RowIndex row = open.rows[k];

			copy_result(self->result, operand, row);
			if (vector_is_null(operand, row))
				rows[count++] = row;
		}
		open = (Selection){count, rows};
	}
}

static void
take_branch(Evaluator *self, Evaluator *branch, Selection selection)
{
	const Vector *values;

	selection = rows_in_portion(self, selection);
	values = selection.count > 0 ? evaluate(branch, selection) : NULL;
	for (int k = 0; k < selection.count; k++)
		copy_result(self->result, values, selection.rows[k]);
}

/* The arguments are the tested value if there is one, each WHEN and THEN, and the ELSE. */
static void
evaluate_case(Evaluator *self, Selection open)
{
	RowIndex rows[BATCH_ROWS];
	RowIndex chosen[BATCH_ROWS];
	int first = 1 - self->nargs % 2;

	if (first > 0)
		(void) evaluate(self->args[0], open);
	open = rows_in_portion(self, open);
	for (int i = first; i + 1 < self->nargs && open.count > 0; i += 2)
	{
		int nchosen = filter_operand(self->args[i], open, chosen);
		int count = 0;

		take_branch(self, self->args[i + 1], (Selection){nchosen, chosen});
		for (int k = 0, c = 0; k < open.count; k++)
		{
			if (c < nchosen && chosen[c] == open.rows[k])
				c++;
			else
				rows[count++] = open.rows[k];
		}
		open = rows_in_portion(self, (Selection){count, rows});
	}
	take_branch(self, self->args[self->nargs - 1], open);
}

static Evaluator *
compile_case(const Compiler *outer, const CaseExpr *choice)
{
	Compiler compiler = *outer;
	Evaluator *tested = choice->arg ? compile_expr(&compiler, choice->arg) : NULL;
	List *args = NIL;
	Evaluator *evaluator;
	ListCell *cell;

	/* The conditions read the tested value, so they settle whether the result is a scalar. */
	if (tested != NULL)
	{
		compiler.case_value = tested->result;
		args = list_make1(makeNode(CaseTestExpr));
	}
	foreach(cell, choice->args)
		args = lappend(lappend(args, lfirst_node(CaseWhen, cell)->expr),
					   lfirst_node(CaseWhen, cell)->result);
	evaluator = evaluator_make(&compiler, sizeof(Evaluator), choice->casetype,
							   lappend(args, choice->defresult));
	evaluator->evaluate = evaluate_case;
	if (tested != NULL)
		evaluator->args[0] = tested;
	return evaluator;
}

static Evaluator *
compile_connective(Compiler *compiler, const BoolExpr *connective)
{
	Evaluator *evaluator;

	if (connective->boolop == NOT_EXPR)
	{
		evaluator = make_truth_table(compiler, linitial(connective->args), true, false, false);
		((TruthTable *) evaluator)->keeps_null = true;
		return evaluator;
	}
	evaluator = evaluator_make(compiler, sizeof(Evaluator), BOOLOID, connective->args);
	evaluator->evaluate = connective->boolop == AND_EXPR ? evaluate_and : evaluate_or;
	evaluator->filter = connective->boolop == AND_EXPR ? filter_and : NULL;
	return evaluator;
}

static Evaluator *
compile_boolean_test(Compiler *compiler, const BooleanTest *test)
{
	BoolTestType type = test->booltesttype;
	bool negated = type == IS_NOT_TRUE || type == IS_NOT_FALSE || type == IS_NOT_UNKNOWN;

	return make_truth_table(compiler, test->arg,
							(type == IS_FALSE || type == IS_NOT_FALSE) != negated,
							(type == IS_TRUE || type == IS_NOT_TRUE) != negated,
							(type == IS_UNKNOWN || type == IS_NOT_UNKNOWN) != negated);
}

Evaluator *
compile_logic(Compiler *compiler, Expr *expr)
{
	const NullTest *test = (NullTest *) expr;
	Evaluator *evaluator;

	switch (nodeTag(expr))
	{
		case T_BoolExpr:
			return compile_connective(compiler, (BoolExpr *) expr);
		case T_BooleanTest:
			return compile_boolean_test(compiler, (BooleanTest *) expr);
		case T_NullTest:
			if (test->argisrow)
				return NULL;
			return make_truth_table(compiler, test->arg, test->nulltesttype == IS_NOT_NULL,
									test->nulltesttype == IS_NOT_NULL,
									test->nulltesttype == IS_NULL);
		case T_CaseExpr:
			return compile_case(compiler, (CaseExpr *) expr);
		case T_CoalesceExpr:
			evaluator = evaluator_make(compiler, sizeof(Evaluator), exprType((Node *) expr),
									   ((CoalesceExpr *) expr)->args);
			evaluator->evaluate = evaluate_coalesce;
			return evaluator;
		default:
			return NULL;
	}
}
