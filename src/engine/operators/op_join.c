/*
 * op_join.c
 *	  Joins each input row with its run of a synopsis: inner, left, semi or
 *	  anti.  Rows come out in the input's order, then in the run's.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "engine/operators/lookahead.h"
#include "engine/operators/semijoin_filter.h"

#define MIN_BATCH_ROWS 8

typedef struct JoinOp
{
	Op op;
	Prober prober;
	JoinType type;
	Evaluator *qual;
	SemijoinFilter *semijoin;
	Lookahead *lookahead;
	bool skips_duplicates;
	bool first_settles; /* a semi or anti join whose qual does not read the run */
	int ncarried;
	Vector **carried; /* the input's vectors that become our first ones */
	Vector *positions;

	int capacity; /* of the next batch; starts small under a LIMIT */
	int ninput;
	int cursor;	   /* the input row being joined */
	bool matched;  /* it has had a match in an earlier batch */
	int64 pending; /* rows counted and not yet reported, when none has a column */
	Run runs[BATCH_ROWS];
} JoinOp;

static void
join_rewind(Op *self, int64 wanted)
{
	JoinOp *join = (JoinOp *) self;

	join->capacity = (int) Min(Max(wanted, MIN_BATCH_ROWS), BATCH_ROWS);
	join->ninput = join->cursor = 0;
	join->pending = 0;
	join->matched = false;
	if (join->semijoin != NULL)
		join->semijoin->found = false;
	op_rewind(self->input, wanted);
}

static bool
take_input(JoinOp *join)
{
	join->cursor = 0;
	join->ninput = op_next(join->op.input);
	if (join->ninput == 0)
		return false;
	if (join->lookahead != NULL && join->op.executable->batch_rows > 1)
		lookahead_advance(join->lookahead);
	join->ninput = op_cut_batch(join->op.input, join->ninput,
								prober_find_runs(&join->prober, join->ninput, join->runs));
	if (join->semijoin != NULL)
		semijoin_filter_prepare(join->semijoin, join->runs, join->ninput);
	else if (join->op.ncolumns > join->ncarried)
		prefetch_runs(join->prober.synopsis, join->runs, join->ninput);
	return true;
}

static int64
join_weight(Op *self)
{
	JoinOp *join = (JoinOp *) self;

	return take_input(join) ? join->runs[0].end - join->runs[0].start : 0;
}

/* Takes rows from the front of the run, and lists the positions of those that qualify. */
static int
take_positions(const JoinOp *join, Run *run, int room, Datum *positions)
{
	Run piece = run_take(run, room);
	int count = 0;

	if (join->semijoin != NULL)
		return semijoin_filter_select(join->semijoin, piece, positions);
	if (!join->skips_duplicates)
	{
		for (uint32 position = piece.start; position < piece.end; position++)
			positions[count++] = position;
		return count;
	}

	/* Of rows with equal codes keep the last, which needs nothing from the piece before. */
	for (uint32 position = piece.start; position < piece.end; position++)
	{
		positions[count] = position;
		count += position + 1 == run->end || column_word(join->prober.sort_codes, position) !=
												 column_word(join->prober.sort_codes, position + 1);
	}
	return count;
}

static void
carry_columns(const JoinOp *join, const RowIndex *owners, int count)
{
	for (int i = 0; i < join->ncarried; i++)
		vector_gather(join->op.vectors[i], join->carried[i], owners, count);
}

static int
expand_inner(JoinOp *join)
{
	RowIndex owners[BATCH_ROWS];
	int count = 0;

	while (join->cursor < join->ninput && count < join->capacity)
	{
		Run *run = &join->runs[join->cursor];
		int taken =
			take_positions(join, run, join->capacity - count, join->positions->values + count);

		CHECK_FOR_INTERRUPTS();
		for (int k = 0; join->ncarried > 0 && k < taken; k++)
			owners[count + k] = (RowIndex) join->cursor;
		count += taken;
		join->cursor += run->start == run->end;
	}
	join->positions->nulls = no_nulls;
	carry_columns(join, owners, count);
	return count;
}

/* When nothing above reads a column, rows need only be counted. */
static int
count_inner(JoinOp *join)
{
	int count;

	for (; join->cursor < join->ninput && join->pending < join->capacity; join->cursor++)
	{
		Run run = join->runs[join->cursor];

		join->pending +=
			join->semijoin ? semijoin_filter_count(join->semijoin, run) : run.end - run.start;
	}
	count = (int) Min(join->pending, BATCH_ROWS);
	join->pending -= count;
	return count;
}

/* Lists candidates, with a null position standing in for an empty run. */
static int
list_candidates(JoinOp *join, RowIndex *owners, bool *is_last)
{
	bool *absent = vector_allow_nulls(join->positions, 0);
	int count = 0;

	while (join->cursor < join->ninput && count < join->capacity)
	{
		Run *run = &join->runs[join->cursor];

		owners[count] = (RowIndex) join->cursor;
		absent[count] = run->start == run->end;
		join->positions->values[count] = run_position(*run, run->start);
		run->start += !absent[count];

		is_last[count] = run->start == run->end || join->first_settles;
		join->cursor += is_last[count++];
	}
	return count;
}

static void
test_candidates(const JoinOp *join, int count, bool *matches)
{
	RowIndex rows[BATCH_ROWS];
	int present = 0;

	for (int row = 0; row < count; row++)
	{
		matches[row] = false;
		rows[present] = (RowIndex) row;
		present += !join->positions->nulls[row];
	}
	if (join->qual != NULL && present > 0)
		present = evaluator_filter(join->qual, (Selection){present, rows}, rows);
	for (int k = 0; k < present; k++)
		matches[rows[k]] = true;
}

static int
expand_other(JoinOp *join)
{
	RowIndex owners[BATCH_ROWS];
	RowIndex rows[BATCH_ROWS];
	bool is_last[BATCH_ROWS];
	bool matches[BATCH_ROWS];
	int count = list_candidates(join, owners, is_last);
	int kept = 0;

	executable_charge(join->op.executable, count);
	carry_columns(join, owners, count);
	test_candidates(join, count, matches);
	for (int row = 0; row < count; row++)
	{
		bool first_match = matches[row] && !join->matched;
		bool no_match = is_last[row] && !matches[row] && !join->matched;

		join->matched = (join->matched || matches[row]) && !is_last[row];
		join->positions->null_buffer[row] = !matches[row];
		rows[kept] = (RowIndex) row;
		if (join->type == JOIN_LEFT)
			kept += matches[row] || no_match;
		else
			kept += join->type == JOIN_SEMI ? first_match : no_match;
	}

	/* The rest of a run that has matched can tell a semi or anti join nothing. */
	if (join->matched && join->type != JOIN_LEFT)
	{
		join->matched = false;
		join->cursor++;
	}
	return op_keep_rows(&join->op, count, rows, kept);
}

static int
join_next(Op *self)
{
	JoinOp *join = (JoinOp *) self;
	int count = 0;

	while (count == 0)
	{
		CHECK_FOR_INTERRUPTS();
		op_check_abandoned(self);
		context_empty(self->scratch);
		if (join->cursor == join->ninput && join->pending == 0 && !take_input(join))
			break;
		if (join->type != JOIN_INNER)
			count = expand_other(join);
		else if (self->ncolumns == 0 && !join->skips_duplicates)
			count = count_inner(join);
		else
			count = expand_inner(join);
		join->capacity = Min(join->capacity * 2, BATCH_ROWS);
	}
	executable_charge(self->executable, count);
	return count;
}

static Op *
push_down_semijoin(Executable *executable, const Physical *plan, const Physical *host,
				   const Bitmapset *needed)
{
	Op *top = op_create(executable, linitial(plan->inputs), needed);
	Op *op = top;

	while (op->plan != host)
		op = op->input;
	((JoinOp *) op)->semijoin = semijoin_filter_create(executable, as_join(plan));
	return top;
}

Op *
join_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const JoinPlan *node = as_join(plan);
	const Physical *host = semijoin_host(executable, node);
	int position = linitial_int(plan->columns);
	Bitmapset *shown = bms_union(needed, vectors_used(executable->program, node->quals));
	JoinOp *join;

	if (host != NULL && !bms_is_member(position, needed))
		return push_down_semijoin(executable, plan, host, needed);

	join = op_make(sizeof(JoinOp), executable, plan);
	join->op.rewind = join_rewind;
	join->op.next = join_next;
	join->op.weight = join_weight;
	join->type = node->join_type;
	prober_init(&join->prober, executable, node, op_create_input(&join->op, needed));
	join->lookahead = lookahead_create(executable, &join->prober);
	join->first_settles = join->type != JOIN_LEFT && !bms_is_member(position, shown);
	join->skips_duplicates = node->distinct && !join->prober.synopsis->unique;

	join->carried = op_mirror_columns(&join->op, join->op.input, shown);
	join->ncarried = join->op.ncolumns;
	if (bms_is_member(position, shown))
		join->positions = op_add_column(&join->op, position);
	else
		join->positions =
			vector_create(value_type(program_column(executable->program, position)->type));
	if (node->quals != NIL)
		join->qual = evaluator_compile(executable, &join->op, make_ands_explicit(node->quals));
	return &join->op;
}
