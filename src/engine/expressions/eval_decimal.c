/*
 * eval_decimal.c
 *	  Scaled-integer arithmetic.  As in numeric, a sum has its operands' greater
 *	  scale, and a product their scales' sum.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"

#include "engine/expressions/eval_decimal.h"

/* After declining a batch, so many more are declined untried. */
#define BATCHES_OFF 16

typedef enum Operation
{
	DECODE,
	FROM_INTEGER,
	ADD,
	SUBTRACT,
	MULTIPLY
} Operation;

typedef bool (*Arithmetic)(int64 a, int64 b, int64 *result);

typedef struct Term
{
	Decimal decimal;
	Operation operation;
	Evaluator *source;
	struct Term *left;
	struct Term *right;
	bool null_buffer[BATCH_ROWS];
	int64 constant[BATCH_ROWS]; /* a scalar operand, rescaled */
	int batches_off;

	const DecodedColumns *shared;
	uint64 batch;

	/* The entries of the source's dictionary, if they all fit and have one scale */
	uint64 dictionary_serial;
	Decimal *entries;
	bool has_entries;
} Term;

static Operation
operation_of(const Evaluator *evaluator)
{
	switch (evaluator_is_scalar(evaluator) ? InvalidOid : evaluator_function(evaluator))
	{
		case F_NUMERIC_ADD:
			return ADD;
		case F_NUMERIC_SUB:
			return SUBTRACT;
		case F_NUMERIC_MUL:
			return MULTIPLY;
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
			return FROM_INTEGER;
		default:
			return DECODE;
	}
}

static Term *
make_term(Evaluator *evaluator, DecodedColumns *shared)
{
	Term *term;
	ListCell *cell;

	foreach(cell, shared ? shared->columns : NIL)
	{
		if (((Term *) lfirst(cell))->source->result == evaluator->result)
			return lfirst(cell);
	}
	term = palloc0(sizeof(Term));
	term->operation = operation_of(evaluator);
	term->source = term->operation == FROM_INTEGER ? evaluator->args[0] : evaluator;
	if (term->operation == DECODE && shared != NULL)
	{
		term->shared = shared;
		shared->columns = lappend(shared->columns, term);
	}
	if (term->operation == DECODE && evaluator->result->codes != NULL)
		term->entries = palloc(sizeof(Decimal));
	if (term->operation >= ADD)
	{
		term->left = make_term(evaluator->args[0], shared);
		term->right = make_term(evaluator->args[1], shared);
	}
	return term;
}

Decimal *
decimal_create(Evaluator *evaluator, DecodedColumns *shared)
{
	return &make_term(evaluator, shared)->decimal;
}

const int64 *
decimal_rescaled(const Decimal *decimal, Selection selection, int scale, int64 *buffer)
{
	int64 factor = powers_of_ten[scale - decimal->scale];
	bool overflow = false;

	if (factor == 1)
		return decimal->units;
	for (int k = 0; k < selection.count; k++)
		overflow |= pg_mul_s64_overflow(decimal->units[selection.rows[k]], factor,
										&buffer[selection.rows[k]]);
	return overflow ? NULL : buffer;
}

static bool
decode_values(Decimal *decimal, const Datum *values, const bool *nulls, Selection selection)
{
	int least = MAX_DECIMAL_SCALE;
	int scale = 0;
	bool overflow = false;

	if (!decimals_from_numerics(values, nulls, selection, decimal->units, decimal->shown))
		return false;
	for (int k = 0; k < selection.count; k++)
	{
		int row = selection.rows[k];

		scale = Max(scale, decimal->shown[row]);
		least = Min(least, nulls[row] ? least : decimal->shown[row]);
	}
	decimal->scale = scale;
	decimal->is_mixed = least < scale;
	for (int k = 0; decimal->is_mixed && k < selection.count; k++)
	{
		int row = selection.rows[k];

		overflow |= pg_mul_s64_overflow(
			decimal->units[row], powers_of_ten[scale - decimal->shown[row]], &decimal->units[row]);
	}
	return !overflow;
}

static bool
knows_entries(Term *term, const VectorDictionary *dictionary, int rows)
{
	if (dictionary->serial == 0 || term->entries == NULL)
		return false;
	if (dictionary->serial != term->dictionary_serial && dictionary->count <= rows)
	{
		term->dictionary_serial = dictionary->serial;
		term->has_entries = decode_values(term->entries, dictionary->entries, no_nulls,
										  first_rows(dictionary->count)) &&
							!term->entries->is_mixed;
	}
	return dictionary->serial == term->dictionary_serial && term->has_entries;
}

/* Every row is kept filled, so a value that stays costs nothing. */
static const int64 *
repeated(int64 *units, int64 value)
{
	for (int row = units[0] == value ? BATCH_ROWS : 0; row < BATCH_ROWS; row++)
		units[row] = value;
	return units;
}

static bool
decode_scalar(Decimal *decimal, const Vector *vector)
{
	int64 units;
	uint8 scale;

	if (vector_is_null(vector, 0) ||
		!decimals_from_numerics(vector->values, no_nulls, first_rows(1), &units, &scale))
		return false;
	(void) repeated(decimal->units, units);
	decimal->scale = scale;
	decimal->nulls = no_nulls;
	return true;
}

static bool
decode(Term *term, Selection selection)
{
	const Vector *vector = evaluate(term->source, selection);
	Decimal *decimal = &term->decimal;
	const uint16 *codes = vector->codes;
	const int64 *entries;

	if (vector->mask == 0)
		return decode_scalar(decimal, vector);
	decimal->nulls = vector->nulls;
	if (!knows_entries(term, &vector->dictionary, selection.count))
		return decode_values(decimal, vector->values, vector->nulls, selection);
	decimal->scale = term->entries->scale;
	decimal->is_mixed = false;
	entries = term->entries->units;
	for (int row = 0; selection_is_whole(selection) && row < selection.count; row++)
		decimal->units[row] = entries[codes[row]];
	for (int k = 0; !selection_is_whole(selection) && k < selection.count; k++)
		decimal->units[selection.rows[k]] = entries[codes[selection.rows[k]]];
	return true;
}

static bool
from_integers(Term *term, Selection selection)
{
	const Vector *vector = evaluate(term->source, selection);

	for (int k = 0; k < selection.count; k++)
		term->decimal.units[selection.rows[k]] = (int64) vector->values[selection.rows[k]];
	term->decimal.nulls = vector->nulls;
	return true;
}

static void
combine_nulls_and_scales(Term *term, const Decimal *left, const Decimal *right, Selection selection)
{
	Decimal *decimal = &term->decimal;

	decimal->nulls =
		left->nulls == no_nulls && right->nulls == no_nulls ? no_nulls : term->null_buffer;
	for (int k = 0; decimal->nulls != no_nulls && k < selection.count; k++)
		term->null_buffer[selection.rows[k]] =
			left->nulls[selection.rows[k]] || right->nulls[selection.rows[k]];

	decimal->is_mixed = left->is_mixed || right->is_mixed;
	for (int k = 0; decimal->is_mixed && k < selection.count; k++)
	{
		int a = decimal_shown(left, selection.rows[k]);
		int b = decimal_shown(right, selection.rows[k]);

		decimal->shown[selection.rows[k]] =
			(uint8) (term->operation == MULTIPLY ? a + b : Max(a, b));
	}
}

static pg_attribute_always_inline bool
loop_over_pairs(int64 *result, const int64 *left, const int64 *right, Selection selection,
				bool is_whole, Arithmetic overflows)
{
	if (left == NULL || right == NULL)
		return false;
	for (int k = 0; k < selection.count; k++)
	{
		int row = is_whole ? k : selection.rows[k];
		int64 value;

		if (unlikely(overflows(left[row], right[row], &value)))
			return false;
		result[row] = value;
	}
	return true;
}

static pg_attribute_always_inline bool
each_pair(int64 *result, const int64 *left, const int64 *right, Selection selection,
		  Arithmetic overflows)
{
	return selection_is_whole(selection) ?
			   loop_over_pairs(result, left, right, selection, true, overflows) :
			   loop_over_pairs(result, left, right, selection, false, overflows);
}

/* At most one operand needs a buffer. */
static const int64 *
rescaled_operand(Term *term, const Term *operand, Selection selection)
{
	const Decimal *decimal = &operand->decimal;
	int64 units;

	if (!evaluator_is_scalar(operand->source) || decimal->scale == term->decimal.scale)
		return decimal_rescaled(decimal, selection, term->decimal.scale, term->decimal.units);
	if (pg_mul_s64_overflow(decimal->units[0], powers_of_ten[term->decimal.scale - decimal->scale],
							&units))
		return NULL;
	return repeated(term->constant, units);
}

static bool
compute(Term *term, Selection selection)
{
	Decimal *decimal = &term->decimal;
	const Decimal *left = &term->left->decimal;
	const Decimal *right = &term->right->decimal;
	const int64 *a;
	const int64 *b;

	combine_nulls_and_scales(term, left, right, selection);
	if (term->operation == MULTIPLY)
		return (decimal->scale = left->scale + right->scale) <= MAX_DECIMAL_SCALE &&
			   each_pair(decimal->units, left->units, right->units, selection, pg_mul_s64_overflow);

	decimal->scale = Max(left->scale, right->scale);
	a = rescaled_operand(term, term->left, selection);
	b = rescaled_operand(term, term->right, selection);
	return term->operation == ADD ?
			   each_pair(decimal->units, a, b, selection, pg_add_s64_overflow) :
			   each_pair(decimal->units, a, b, selection, pg_sub_s64_overflow);
}

static bool
evaluate_term(Term *term, Selection selection)
{
	check_stack_depth();
	if (term->operation == FROM_INTEGER)
		return from_integers(term, selection);
	if (term->operation != DECODE)
		return evaluate_term(term->left, selection) && evaluate_term(term->right, selection) &&
			   compute(term, selection);
	if (term->shared != NULL && term->batch == term->shared->batch)
		return true;
	if (!decode(term, selection))
		return false;
	term->batch = term->shared ? term->shared->batch : 0;
	return true;
}

bool
decimal_evaluate(Decimal *decimal, Selection selection)
{
	Term *term = (Term *) decimal;

	if (term->batches_off == 0 && evaluate_term(term, selection))
		return true;
	term->batches_off = term->batches_off == 0 ? BATCHES_OFF : term->batches_off - 1;
	return false;
}
