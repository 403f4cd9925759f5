/*
 * block_filter.c
 *	  A list of steps, each of which tests one column.  The steps that have removed
 *	  the most rows for their cost, in the blocks so far, run first.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "utils/date.h"

#include "column/bitmap.h"
#include "engine/expressions/eval_call.h"
#include "plan/algebra/keys.h"
#include "scan/analytics/block_filter.h"
#include "scan/analytics/column_condition.h"

#define BLOCKS_PER_REVIEW 8

/*
 * A semi-join filter that passes more of the rows than this runs only in the blocks that review the
 * steps' order.  The join drops the same rows anyway.
 */
#define USEFUL_PASS_RATE 0.8

/* An integer column of at most so many bits is tested once for each value that it could hold. */
#define MAX_LISTED_WIDTH 12

/* The words from "low" to "high"; none if low > high */
typedef struct WordRange
{
	int64 low;
	int64 high;
} WordRange;

/* A column of an integer-like type, compared with a value that is the same for all rows */
typedef struct WordComparison
{
	int accepted; /* outcomes, with the column on the left */
	bool date_to_timestamp;
	ExprState *value;
	ValueType type;
} WordComparison;

typedef struct Step Step;

/* Returns its estimated cost, in nanoseconds for each row. */
typedef double (*StepTest)(const BlockFilter *filter, const Step *step, BlockSource *source,
						   int rows);

struct Step
{
	StepTest test;
	AttrNumber column;

	/* Comparisons that make one range, or one that excludes a value */
	List *bounds;
	bool excludes;
	bool outside; /* the rows outside the range are those that pass */
	WordRange range;

	/* Any other condition */
	Evaluator *evaluator;
	Vector *vector;
	bool is_word;

	const JoinTable *keys;

	double seen;
	double passed;
	double cost;
};

struct BlockFilter
{
	const PackedKernels *kernels;
	Op *columns; /* holds the vectors that the evaluators read */
	List *steps;
	int64 blocks;
};

static const BlockColumn *
step_block(const Step *step, const BlockSource *source)
{
	return &source->columns[step->column - 1];
}

static void
test_entries(const BlockFilter *filter, const BlockColumn *block, BlockSource *source,
			 const uint32 *passes, int count)
{
	filter->kernels->test_set(block, source->nrows, (FieldSet){passes, 0, count}, source->mask);
}

/*
 * Packed values are offsets from the block's minimum.  At a width of 64 they wrap around, so the
 * range is not clamped to the block's bounds.
 */
static void
test_word_range(const BlockFilter *filter, const BlockColumn *block, BlockSource *source,
				WordRange range, bool outside)
{
	int128 low = (int128) range.low - block->min;
	int128 high = (int128) range.high - block->min;

	if (block->width < 64)
	{
		low = Max(low, 0);
		high = Min(high, block->max - block->min);
	}
	if (low <= high && (block->width == 64 || high - low < block->max - block->min))
		filter->kernels->test_range(block, source->nrows, (uint64) low, (uint64) (high - low),
									outside, source->mask);
	else if ((low > high) != outside)
		memset(source->mask, 0, sizeof(source->mask));
}

static double
test_range(const BlockFilter *filter, const Step *step, BlockSource *source, int rows)
{
	const BlockColumn *block = step_block(step, source);
	uint32 passes[BLOCK_ROWS / 32] = {0};

	mask_remove(source->mask, source->nrows, block->nulls);
	if (block->dictionary == NULL)
	{
		test_word_range(filter, block, source, step->range, step->outside);
		return block->width > 25 ? 0.6 : 0.2;
	}
	for (int code = 0; code <= block->max; code++)
	{
		int64 value = (int64) block->dictionary[code];

		passes[code / 32] |=
			(uint32) ((value >= step->range.low && value <= step->range.high) != step->outside)
			<< code % 32;
	}
	test_entries(filter, block, source, passes, (int) block->max + 1);
	return 0.5;
}

static bool
table_may_hold(const JoinTable *table, Datum key)
{
	uint64 slot = join_table_slot(table, key);

	return slot < table->nslots && bitmap_holds(table->bits, slot);
}

static double
test_keys(const BlockFilter *filter, const Step *step, BlockSource *source, int rows)
{
	const BlockColumn *block = step_block(step, source);
	const JoinTable *table = step->keys;

	mask_remove(source->mask, source->nrows, block->nulls);
	if (block->dictionary == NULL && table->is_dense && table->nbuckets == table->nslots)
	{
		test_word_range(filter, block, source, (WordRange){table->min, table->max}, false);
		return 0.2;
	}
	if (block->dictionary == NULL && table->is_dense)
	{
		filter->kernels->test_set(
			block, source->nrows,
			(FieldSet){table->bits, (uint64) block->min - (uint64) table->min, table->nslots},
			source->mask);
		return 0.5;
	}
	for (int i = 0; i < mask_words(source->nrows); i++)
	{
		for (uint64 left = source->mask[i]; left != 0; left &= left - 1)
		{
			int bit = __builtin_ctzll(left);

			source->mask[i] ^= (uint64) !table_may_hold(table, block_value(block, i * 64 + bit))
							   << bit;
		}
	}
	return 3;
}

static void
evaluate_on_entries(const Step *step, const BlockColumn *block, int nentries, uint32 *passes)
{
	RowIndex passed[BATCH_ROWS];

	step->vector->nulls = no_nulls;
	for (int first = 0; first < nentries; first += BATCH_ROWS)
	{
		int count = Min(nentries - first, BATCH_ROWS);

		for (int k = 0; k < count; k++)
			step->vector->values[k] =
				block->dictionary ? block->dictionary[first + k] : (Datum) block->min + first + k;
		count = evaluator_filter(step->evaluator, first_rows(count), passed);
		for (int k = 0; k < count; k++)
			passes[(first + passed[k]) / 32] |= 1U << passed[k] % 32;
	}
}

static bool
null_passes(const Step *step)
{
	RowIndex passed[1];

	vector_set_scalar(step->vector, (Datum) 0, true);
	return evaluator_filter(step->evaluator, first_rows(1), passed) > 0;
}

static void
test_each_entry(const BlockFilter *filter, const Step *step, BlockSource *source, int nentries)
{
	const BlockColumn *block = step_block(step, source);
	uint32 passes[BLOCK_ROWS / 32] = {0};
	uint64 null_rows[MASK_WORDS] = {0};
	bool keeps_nulls = block->nulls != NULL && null_passes(step);

	for (int i = 0; keeps_nulls && i < mask_words(source->nrows); i++)
		null_rows[i] = source->mask[i] & block->nulls[i];
	mask_remove(source->mask, source->nrows, block->nulls);
	evaluate_on_entries(step, block, nentries, passes);
	test_entries(filter, block, source, passes, nentries);
	for (int i = 0; keeps_nulls && i < mask_words(source->nrows); i++)
		source->mask[i] |= null_rows[i];
}

static void
test_each_row(const BlockFilter *filter, const Step *step, BlockSource *source, int set)
{
	uint64 kept[MASK_WORDS] = {0};
	uint16 buffer[ROW_BUFFER];
	RowIndex passed[BATCH_ROWS];
	BlockRows rows;
	int next = 0;

	while ((rows = mask_take(source->mask, source->nrows, set, &next, buffer)).count > 0)
	{
		int count;

		CHECK_FOR_INTERRUPTS();
		block_read(filter->kernels, step_block(step, source), rows, step->vector);
		count = evaluator_filter(step->evaluator, first_rows(rows.count), passed);
		for (int k = 0; k < count; k++)
			kept[block_row(rows, passed[k]) / 64] |= UINT64CONST(1)
													 << block_row(rows, passed[k]) % 64;
	}
	memcpy(source->mask, kept, sizeof(kept));
}

static double
test_condition(const BlockFilter *filter, const Step *step, BlockSource *source, int rows)
{
	const BlockColumn *block = step_block(step, source);
	bool is_listed = block->dictionary || (step->is_word && block->width <= MAX_LISTED_WIDTH);
	int nentries = is_listed ? (int) (block->max - block->min) + 1 : 0;
	const double per_value = 10;

	if (!is_listed || nentries > rows)
	{
		test_each_row(filter, step, source, rows);
		return per_value;
	}
	test_each_entry(filter, step, source, nentries);
	return 0.3 + per_value * nentries / source->nrows;
}

static Step *
add_step(BlockFilter *filter, StepTest test, AttrNumber column)
{
	Step *step = palloc0(sizeof(Step));

	step->test = test;
	step->column = column;
	filter->steps = lappend(filter->steps, step);
	return step;
}

/* Returns false unless the harmless condition is a WordComparison. */
static bool
add_comparison(BlockFilter *filter, const ColumnCondition *condition, PlanState *scan)
{
	Oid left = InvalidOid;
	Oid right = InvalidOid;
	int accepted = condition->kind == CONDITION_OPERATOR ?
					   comparison_outcomes(condition->opno, &left, &right) :
					   0;
	bool date_to_timestamp = left == DATEOID && right == TIMESTAMPOID;
	bool excludes = accepted == (LESS | GREATER);
	WordComparison *bound;
	Step *step = NULL;
	ListCell *cell;

	if (!type_is_word(left) || !(left == right || is_integer_type(left) || date_to_timestamp))
		return false;
	foreach(cell, filter->steps)
	{
		Step *other = lfirst(cell);

		if (other->bounds != NIL && other->column == condition->column && !excludes &&
			!other->excludes)
			step = other;
	}
	if (step == NULL)
		step = add_step(filter, test_range, condition->column);
	bound = palloc(sizeof(WordComparison));
	*bound = (WordComparison){accepted, date_to_timestamp, ExecInitExpr(condition->value, scan),
							  value_type(exprType((Node *) condition->value))};
	step->bounds = lappend(step->bounds, bound);
	step->excludes = excludes;
	return true;
}

static void
add_condition(BlockFilter *filter, AttrNumber column, List *conditions)
{
	Step *step = add_step(filter, test_condition, column);
	Executable *executable = filter->columns->executable;

	step->vector = vector_allow_codes(op_add_column(filter->columns, column));
	step->is_word = type_is_word(program_column(executable->program, column)->type);
	step->evaluator =
		evaluator_compile(executable, filter->columns, make_ands_explicit(conditions));
}

BlockFilter *
block_filter_create(BatchNode *node, List *conditions)
{
	BlockFilter *filter = palloc0(sizeof(BlockFilter));
	int natts = list_length(node->executable->program->columns);
	List **by_column = palloc0(sizeof(List *) * (natts + 1));
	ListCell *cell;

	filter->kernels = chosen_kernels();
	filter->columns = op_make(sizeof(Op), node->executable, NULL);
	foreach(cell, conditions)
	{
		const ColumnCondition *condition = lfirst(cell);
		AttrNumber column = condition->is_harmless ? condition->column : 0;

		if (column == 0 || !add_comparison(filter, condition, &node->base.ss.ps))
			by_column[column] = lappend(by_column[column], condition->qual);
	}
	for (int column = 1; column <= natts; column++)
	{
		if (by_column[column] != NIL)
			add_condition(filter, (AttrNumber) column, by_column[column]);
	}
	node->quals = by_column[0];
	return filter;
}

void
block_filter_add_keys(BlockFilter *filter, AttrNumber column, const JoinTable *table)
{
	add_step(filter, test_keys, column)->keys = table;
}

int
block_filter_count_keys(const BlockFilter *filter)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, filter->steps)
		count += ((Step *) lfirst(cell))->keys != NULL;
	return count;
}

/*
 * The words for which the comparison with this value is true; for <>, those for which it is false
 */
static WordRange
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

static void
bind_range(Step *step, ExprContext *context)
{
	ListCell *cell;

	step->range = (WordRange){PG_INT64_MIN, PG_INT64_MAX};
	step->outside = step->excludes;
	foreach(cell, step->bounds)
	{
		const WordComparison *bound = lfirst(cell);
		bool is_null;
		Datum value = ExecEvalExprSwitchContext(bound->value, context, &is_null);
		WordRange range = {1, 0};

		if (is_null)
			step->outside = false;
		else
			range = comparison_range(bound, datum_word(value, bound->type.length));
		step->range.low = Max(step->range.low, range.low);
		step->range.high = Min(step->range.high, range.high);
	}
}

void
block_filter_bind(BlockFilter *filter, ExprContext *context)
{
	ListCell *cell;

	foreach(cell, filter->steps)
		bind_range(lfirst(cell), context);
}

bool
block_filter_admits(const BlockFilter *filter, BlockSource *source)
{
	ListCell *cell;

	foreach(cell, filter->steps)
	{
		const Step *step = lfirst(cell);
		ColumnHeading heading;

		if (step->keys != NULL && step->keys->is_ready &&
			source->heading(source, step->column, &heading) &&
			(heading.max < step->keys->min || heading.min > step->keys->max))
			return false;
	}
	return true;
}

/* The rows that it removes for each nanosecond */
static double
step_yield(const Step *step)
{
	return step->cost > 0 ? (step->seen - step->passed) / step->cost : 0;
}

static int
best_first(const ListCell *a, const ListCell *b)
{
	return (step_yield(lfirst(a)) < step_yield(lfirst(b))) -
		   (step_yield(lfirst(a)) > step_yield(lfirst(b)));
}

static bool
is_worth_running(const Step *step, bool in_review)
{
	return step->keys == NULL ||
		   (step->keys->is_ready && (in_review || step->passed <= USEFUL_PASS_RATE * step->seen));
}

int
block_filter_apply(BlockFilter *filter, BlockSource *source, int rows)
{
	MemoryContext previous = MemoryContextSwitchTo(filter->columns->scratch);
	bool in_review = filter->blocks++ % BLOCKS_PER_REVIEW == 0;
	const double memory = 0.9;
	ListCell *cell;

	foreach(cell, filter->steps)
	{
		Step *step = lfirst(cell);

		if (rows == 0 || !is_worth_running(step, in_review))
			continue;
		step->cost = step->cost * memory + rows * step->test(filter, step, source, rows);
		step->seen = step->seen * memory + rows;
		rows = mask_count(source->mask, source->nrows);
		step->passed = step->passed * memory + rows;
	}
	MemoryContextSwitchTo(previous);
	context_empty(filter->columns->scratch);
	if (in_review)
		list_sort(filter->steps, best_first);
	return rows;
}
