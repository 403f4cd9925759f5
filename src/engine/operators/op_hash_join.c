/*
 * op_hash_join.c
 *	  Probes a hash join's table.  For each batch of the first input it goes
 *	  through the pairs, and then gives the rows that need no partner.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"

#include "engine/operators/hash_join.h"

typedef enum Phase
{
	PHASE_BUILD,
	PHASE_FETCH,
	PHASE_PAIRS,
	PHASE_SINGLES,
	PHASE_NEXT_SPILL,
	PHASE_END
} Phase;

typedef struct HashJoinOp
{
	Op op;
	JoinType type;
	JoinBuild join;
	Evaluator *qual;
	int nprobe_columns;
	Vector **probe_columns; /* those of the first input that become our first */
	int *build_columns;		/* for the rest of ours, their places among the built rows' */

	Phase phase;
	int count; /* of the first input's batch */
	int ncandidates;
	int candidate;
	uint32 within; /* that one's bucket */
	RowIndex candidates[BATCH_ROWS];
	uint32 buckets[BATCH_ROWS];
	bool matched[BATCH_ROWS];
} HashJoinOp;

bool
hash_join_is_exact(List *specs)
{
	return list_length(specs) == 1 && ((KeySpec *) linitial(specs))->kind == KEY_WORD;
}

const JoinTable *
hash_join_table(const Op *join)
{
	return &((const HashJoinOp *) join)->join.table;
}

int64
hash_join_spill_batches(const Op *join)
{
	return ((const HashJoinOp *) join)->join.nbatches;
}

bool
hash_join_forget(Op *self, bool keeps_whole_table)
{
	JoinBuild *join = &((HashJoinOp *) self)->join;

	if (keeps_whole_table && join->table.is_ready)
		return false;
	while (join_next_spill_batch(join))
		continue;
	join->spilled = NULL;
	join->table.is_ready = false;
	context_empty(join->files);
	op_rewind(join->build.input, ALL_ROWS);
	return true;
}

static void
hash_join_rewind(Op *self, int64 wanted)
{
	((HashJoinOp *) self)->phase = PHASE_BUILD;
	op_rewind(self->input, wanted);
}

static bool
keeps_unmatched(const HashJoinOp *op)
{
	return op->type == JOIN_LEFT || op->type == JOIN_ANTI;
}

static bool
gives_pairs(const HashJoinOp *op)
{
	return op->type == JOIN_INNER || op->type == JOIN_LEFT;
}

static Phase
prepare_table(HashJoinOp *op)
{
	if (!op->join.table.is_ready && !join_build(&op->join))
		return PHASE_NEXT_SPILL;
	return op->join.rows.nrows > 0 || keeps_unmatched(op) ? PHASE_FETCH : PHASE_NEXT_SPILL;
}

static Phase
fetch_batch(HashJoinOp *op)
{
	Selection keyed;

	if ((op->count = join_side_next(&op->join, &op->join.probe, &keyed, op->candidates)) == 0)
		return PHASE_NEXT_SPILL;
	op->ncandidates =
		join_table_probe(&op->join.table, op->join.probe.words, keyed, op->candidates, op->buckets);
	op->candidate = 0;
	op->within = 0;
	memset(op->matched, 0, op->count);
	return PHASE_PAIRS;
}

/* Up to a batch of the pairs whose keys have the same word */
static int
list_pairs(HashJoinOp *op, RowIndex *rows, uint32 *partners)
{
	const JoinTable *table = &op->join.table;
	const Datum *words = op->join.rows.columns[op->join.rows.ncolumns - 1].values;
	bool needs_one = !gives_pairs(op) && op->qual == NULL;
	int count = 0;

	for (; op->candidate < op->ncandidates; op->candidate++, op->within = 0)
	{
		RowIndex row = op->candidates[op->candidate];
		uint32 bucket = op->buckets[op->candidate];
		uint32 start = table->starts ? table->starts[bucket] : bucket;
		uint32 end = table->starts ? table->starts[bucket + 1] : bucket + 1;

		if (!gives_pairs(op) && op->matched[row])
			continue;
		for (uint32 partner = start + op->within; partner < end; partner++)
		{
			if (!table->is_dense && words[partner] != op->join.probe.words[row])
				continue;
			if (count == BATCH_ROWS)
			{
				op->within = partner - start;
				return count;
			}
			rows[count] = row;
			partners[count++] = partner;
			if (needs_one)
				break;
		}
	}
	return count;
}

static void
read_partners(const HashJoinOp *op, int column, const uint32 *partners, int count, Vector *vector)
{
	const BufferedColumn *built = &op->join.rows.columns[column];
	const CodedColumn coded = op->join.coded[column];
	const RowBuffer one = {.columns = unconstify(BufferedColumn *, built)};
	uint16 *codes = vector->codes;
	Datum *values = vector->values;

	vector->dictionary = coded.dictionary;
	if (coded.dictionary.serial == 0)
	{
		rows_read(&one, partners, 0, count, &vector, 1);
		return;
	}
	for (int k = 0; coded.small_codes != NULL && k < count; k++)
		codes[k] = coded.small_codes[partners[k]];
	for (int k = 0; coded.codes != NULL && k < count; k++)
		codes[k] = coded.codes[partners[k]];
	for (int k = 0; k < count; k++)
		values[k] = coded.dictionary.entries[codes[k]];
	for (int k = 0; built->nulls != NULL && k < count; k++)
		vector->null_buffer[k] = built->nulls[partners[k]];
	vector->nulls = built->nulls ? vector->null_buffer : no_nulls;
}

/* Without partners, the second input's columns are null. */
static void
fill_columns(HashJoinOp *op, const RowIndex *rows, const uint32 *partners, int count)
{
	for (int i = 0; i < op->op.ncolumns; i++)
	{
		Vector *vector = op->op.vectors[i];

		if (i < op->nprobe_columns)
			vector_gather(vector, op->probe_columns[i], rows, count);
		else if (partners != NULL)
			read_partners(op, op->build_columns[i], partners, count, vector);
		else
		{
			vector->nulls = memset(vector->null_buffer, true, count);
			vector->dictionary.serial = 0;
		}
	}
}

static int
next_pairs(HashJoinOp *op)
{
	RowIndex listed_rows[BATCH_ROWS];
	uint32 listed_partners[BATCH_ROWS];
	RowIndex passed[BATCH_ROWS];
	bool are_listed = !op->join.table.is_dense || op->join.table.starts != NULL;
	const RowIndex *rows = are_listed ? listed_rows : op->candidates;
	int count = are_listed ? list_pairs(op, listed_rows, listed_partners) : op->ncandidates;
	Selection kept = first_rows(count);

	if (!are_listed || op->candidate == op->ncandidates)
		op->phase = op->type == JOIN_INNER ? PHASE_FETCH : PHASE_SINGLES;
	if (gives_pairs(op) || op->qual != NULL)
		fill_columns(op, rows, are_listed ? listed_partners : op->buckets, count);
	if (op->qual != NULL && count > 0)
		kept = (Selection){evaluator_filter(op->qual, kept, passed), passed};
	for (int k = 0; op->type != JOIN_INNER && k < kept.count; k++)
		op->matched[rows[kept.rows[k]]] = true;
	return gives_pairs(op) ? op_keep_rows(&op->op, count, kept.rows, kept.count) : 0;
}

static int
next_singles(HashJoinOp *op)
{
	RowIndex rows[BATCH_ROWS];
	int count = 0;

	for (int row = 0; row < op->count; row++)
	{
		rows[count] = (RowIndex) row;
		count += op->matched[row] != keeps_unmatched(op);
	}
	fill_columns(op, rows, NULL, count);
	op->phase = PHASE_FETCH;
	return count;
}

static int
hash_join_next(Op *self)
{
	HashJoinOp *op = (HashJoinOp *) self;
	int count = 0;

	while (count == 0 && op->phase != PHASE_END)
	{
		CHECK_FOR_INTERRUPTS();
		context_empty(self->scratch);
		if (op->phase == PHASE_BUILD)
			op->phase = prepare_table(op);
		else if (op->phase == PHASE_FETCH)
			op->phase = fetch_batch(op);
		else if (op->phase == PHASE_PAIRS)
			count = next_pairs(op);
		else if (op->phase == PHASE_SINGLES)
			count = next_singles(op);
		else
			op->phase = join_next_spill_batch(&op->join) ? PHASE_BUILD : PHASE_END;
	}
	return count;
}

static void
create_side(JoinSide *side, Executable *executable, const Physical *plan, List *keys,
			const Bitmapset *needed)
{
	side->input =
		op_create(executable, plan, bms_union(needed, vectors_used(executable->program, keys)));
	side->own_vectors = palloc(sizeof(Vector) * side->input->ncolumns);
	for (int i = 0; i < side->input->ncolumns; i++)
		side->own_vectors[i] = *side->input->vectors[i];
	side->keys = evaluators_compile(executable, side->input, keys);
	side->key_vectors = evaluator_results(side->keys, list_length(keys));
}

static void
add_columns(HashJoinOp *op, const Bitmapset *shown)
{
	JoinBuild *join = &op->join;
	const Op *build = join->build.input;

	op->probe_columns = op_mirror_columns(&op->op, join->probe.input, shown);
	op->nprobe_columns = op->op.ncolumns;
	op->build_columns = palloc(sizeof(int) * (op->nprobe_columns + build->ncolumns));
	join->coded = palloc0(sizeof(CodedColumn) * build->ncolumns);
	join->is_shown = palloc(sizeof(bool) * build->ncolumns);
	join->buffered = palloc(sizeof(Vector *) * (build->ncolumns + 1));
	for (int i = 0; i < build->ncolumns; i++)
	{
		join->buffered[i] = build->vectors[i];
		if (!(join->is_shown[i] = bms_is_member(build->ids[i], shown)))
			continue;
		op->build_columns[op->op.ncolumns] = i;
		op_add_column(&op->op, build->ids[i]);
	}
	join->buffered[build->ncolumns] = vector_create(value_type(INT8OID));
	for (int i = 0; i < op->op.ncolumns; i++)
		(void) vector_allow_codes(op->op.vectors[i]);
}

Op *
hash_join_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const HashJoinPlan *node = as_hash_join(plan);
	HashJoinOp *op = op_make(sizeof(HashJoinOp), executable, plan);
	Bitmapset *shown = bms_union(needed, vectors_used(executable->program, node->quals));

	op->op.next = hash_join_next;
	op->op.rewind = hash_join_rewind;
	op->type = node->join_type;
	op->join.state = executable_add_context(executable);
	op->join.files = executable_add_context(executable);
	key_codec_init(&op->join.codec, node->key_specs, false);
	create_side(&op->join.probe, executable, linitial(plan->inputs), node->probe_keys, shown);
	create_side(&op->join.build, executable, lsecond(plan->inputs), node->build_keys, shown);
	op->op.input = op->join.probe.input;
	add_columns(op, shown);
	if (node->quals != NIL)
		op->qual = evaluator_compile(executable, &op->op, make_ands_explicit(node->quals));
	return &op->op;
}
