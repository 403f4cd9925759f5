/*
 * consolidator.c
 *	  Counts signed rows in a hash table, which is spilled whenever it is full.
 *
 * A spilled row is written with its count, to one of several spill batches that
 * its hash chooses.  At the end each batch is counted by itself, and one that is
 * still too large is divided again by another hash.  Its rows that go are given
 * at once.  Those that come wait in one more file until all batches are done.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "engine/rows/spill.h"
#include "flow/consolidator.h"

#define FAN_OUT_BITS 5
#define FAN_OUT (1 << FAN_OUT_BITS)

/* Rows that so many hashes have not told apart never will be. */
#define MAX_DEPTH 12

typedef struct SpillBatch
{
	Spill rows;
	int depth;		   /* how many times its rows have been divided */
	bool has_removals; /* if not, it has nothing to cancel */
} SpillBatch;

struct Consolidator
{
	Executable *executable;
	int ncolumns;
	Vector **columns;
	Vector *signs;
	KeyCodec codec;

	/* The rows in memory, each with a count */
	MemoryContext table_context;
	KeyTable table;
	int64 *counts; /* by code less one; NULL while there is no table */
	Code capacity;

	/* What is being given of the table: the rows with this sign, or with 0 none yet */
	int sign;
	Code next;

	MemoryContext spill_context;
	MemoryContext scratch; /* of one batch of a file */
	Vector **spilled;	   /* the columns and then the count; NULL until something is spilled */
	SpillBatch *filling;   /* FAN_OUT of them, or NULL */
	List *pending;		   /* a stack of full SpillBatches */
	int pending_removals;  /* how many of those have any */
	Spill additions;	   /* net rows that come */
};

Consolidator *
consolidator_create(Executable *executable, Vector *const *columns, int ncolumns, Vector *signs)
{
	Consolidator *self = palloc0(sizeof(Consolidator));

	self->executable = executable;
	self->ncolumns = ncolumns;
	self->columns = palloc(sizeof(Vector *) * ncolumns);
	for (int i = 0; i < ncolumns; i++)
		self->columns[i] = columns[i];
	self->signs = signs;
	key_codec_init_for_images(&self->codec, columns, ncolumns);
	self->table_context = executable_add_context(executable);
	self->spill_context = AllocSetContextCreate(executable->context, "weir spill batches",
												ALLOCSET_START_SMALL_SIZES);
	self->scratch =
		AllocSetContextCreate(executable->context, "weir spilled rows", ALLOCSET_START_SMALL_SIZES);
	executable_claim_work_memory(executable);
	return self;
}

static void
drop_table(Consolidator *self)
{
	context_empty(self->table_context);
	self->counts = NULL;
	self->table.ncodes = self->capacity = self->next = 0;
}

/* Finds each row's code, and makes room for its count */
static void
enter_rows(Consolidator *self, Vector *const *columns, int count, Code *codes)
{
	if (self->counts == NULL)
		key_table_init(&self->table, &self->codec, self->table_context);
	if (self->ncolumns > 0)
		key_table_insert(&self->table, &self->codec, columns, count, codes);
	else
	{
		for (int row = 0; row < count; row++)
			codes[row] = self->table.ncodes = 1;
	}
	if (self->counts == NULL || self->table.ncodes > self->capacity)
	{
		Code capacity = Max(self->capacity * 2, BATCH_ROWS);

		self->counts =
			grow_zeroed(self->table_context, self->counts, sizeof(int64), self->capacity, capacity);
		self->capacity = capacity;
	}
}

static bool
table_is_full(const Consolidator *self)
{
	return self->table.ncodes > 1 && executable_work_is_full(self->executable, self->table_context);
}

static void
begin_spilling(Consolidator *self, int depth)
{
	MemoryContext previous = MemoryContextSwitchTo(self->spill_context);

	if (self->spilled == NULL)
	{
		self->spilled = palloc(sizeof(Vector *) * (self->ncolumns + 1));
		for (int i = 0; i < self->ncolumns; i++)
			self->spilled[i] = vector_create(self->columns[i]->type);
		self->spilled[self->ncolumns] = vector_create(value_type(INT8OID));
	}
	self->filling = palloc0(sizeof(SpillBatch) * FAN_OUT);
	for (int i = 0; i < FAN_OUT; i++)
		self->filling[i].depth = depth;
	MemoryContextSwitchTo(previous);
}

static void
end_spilling(Consolidator *self)
{
	MemoryContext previous = MemoryContextSwitchTo(self->spill_context);

	for (const SpillBatch *batch = self->filling; batch < self->filling + FAN_OUT; batch++)
	{
		if (batch->rows.nrows == 0)
			continue;
		self->pending =
			lappend(self->pending, memcpy(palloc(sizeof(SpillBatch)), batch, sizeof(SpillBatch)));
		self->pending_removals += batch->has_removals;
	}
	pfree(self->filling);
	self->filling = NULL;
	MemoryContextSwitchTo(previous);
}

/* Writes the listed rows of the table, with their counts */
static void
write_rows(Consolidator *self, Spill *spill, const uint32 *order, int count)
{
	Vector *counts = self->spilled[self->ncolumns];

	rows_read(&self->table.keys, order, 0, count, self->spilled, self->ncolumns);
	for (int row = 0; row < count; row++)
		counts->values[row] = Int64GetDatum(self->counts[order[row]]);
	counts->nulls = no_nulls;
	spill_write(spill, self->spill_context, self->spilled, self->ncolumns + 1, first_rows(count));
}

/* The number of the spill batch for each row of the table */
static uint8 *
choose_batches(Consolidator *self)
{
	uint8 *numbers = MemoryContextAllocHuge(self->table_context, self->table.ncodes);
	uint64 seed = self->filling->depth * HASH_MULTIPLIER;
	uint32 done = 0;
	int count;

	while ((count = rows_next_batch(&self->table.keys, NULL, self->table.ncodes, &done,
									self->spilled, self->ncolumns)) > 0)
	{
		uint64 words[BATCH_ROWS];

		CHECK_FOR_INTERRUPTS();
		key_words(&self->codec, self->spilled, count, words);
		for (int row = 0; row < count; row++)
			numbers[done - count + row] =
				(uint8) (hash_word(words[row] + seed) >> (64 - FAN_OUT_BITS));
	}
	return numbers;
}

/* Moves the table's rows to the spill batches of that depth */
static void
spill_table(Consolidator *self, int depth)
{
	uint32(*orders)[BATCH_ROWS] =
		MemoryContextAlloc(self->table_context, sizeof(*orders) * FAN_OUT);
	int lengths[FAN_OUT] = {0};
	const uint8 *numbers;

	if (self->filling == NULL)
		begin_spilling(self, depth);
	numbers = choose_batches(self);
	for (Code row = 0; row < self->table.ncodes; row++)
	{
		int number = numbers[row];

		CHECK_FOR_INTERRUPTS();
		if (self->counts[row] == 0)
			continue;
		self->filling[number].has_removals |= self->counts[row] < 0;
		orders[number][lengths[number]++] = row;
		if (lengths[number] == BATCH_ROWS)
		{
			write_rows(self, &self->filling[number].rows, orders[number], BATCH_ROWS);
			lengths[number] = 0;
		}
	}
	for (int number = 0; number < FAN_OUT; number++)
	{
		if (lengths[number] > 0)
			write_rows(self, &self->filling[number].rows, orders[number], lengths[number]);
	}
	drop_table(self);
}

void
consolidator_add(Consolidator *self, int count)
{
	Code codes[BATCH_ROWS];

	Assert(self->sign == 0);
	if (count == 0)
		return;
	if (table_is_full(self))
		spill_table(self, 1);
	enter_rows(self, self->columns, count, codes);
	for (int row = 0; row < count; row++)
		self->counts[codes[row] - 1] += DatumGetInt32(vector_value(self->signs, row));
}

bool
consolidator_has_spilled(const Consolidator *self)
{
	return self->filling != NULL;
}

int
consolidator_cancel(Consolidator *self, int count)
{
	Code codes[BATCH_ROWS];
	RowIndex rows[BATCH_ROWS];
	int kept = 0;

	if (self->counts == NULL)
		return count;
	if (self->ncolumns > 0)
		key_table_lookup(&self->table, &self->codec, self->columns, count, codes);
	for (int row = 0; row < count; row++)
	{
		Code code = self->ncolumns > 0 ? codes[row] : 1;

		if (code != 0 && self->counts[code - 1] < 0)
			self->counts[code - 1]++;
		else
			rows[kept++] = row;
	}
	for (int i = 0; kept < count && i < self->ncolumns; i++)
		vector_gather(self->columns[i], self->columns[i], rows, kept);
	return kept;
}

/* Adds the next rows of a file to the table */
static void
read_rows(Consolidator *self, Spill *spill)
{
	MemoryContext previous = MemoryContextSwitchTo(self->scratch);
	const Vector *counts = self->spilled[self->ncolumns];
	int count = spill_read(spill, self->spilled, self->ncolumns + 1);
	Code codes[BATCH_ROWS];

	CHECK_FOR_INTERRUPTS();
	enter_rows(self, self->spilled, count, codes);
	for (int row = 0; row < count; row++)
		self->counts[codes[row] - 1] += DatumGetInt64(counts->values[row]);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(self->scratch);
}

/* If the table is part of something that was spilled, the rest of it follows. */
static void
finish_table(Consolidator *self)
{
	if (self->filling == NULL)
		return;
	if (self->counts != NULL)
		spill_table(self, self->filling->depth);
	end_spilling(self);
}

/*
 * Fills the table from the last pending batch, or divides that batch and leaves the table empty.  A
 * batch with nothing to cancel is just taken a piece at a time.
 */
static void
load_pending(Consolidator *self)
{
	SpillBatch *batch = llast(self->pending);

	do
	{
		if (batch->has_removals && batch->depth < MAX_DEPTH && table_is_full(self))
			spill_table(self, batch->depth + 1);
		read_rows(self, &batch->rows);
	} while (batch->rows.nrows > 0 && batch->has_removals);
	if (batch->rows.nrows > 0)
		return;
	self->pending = list_delete_last(self->pending);
	self->pending_removals -= batch->has_removals;
	spill_close(&batch->rows);
	pfree(batch);
	finish_table(self);
}

/* Sets aside the table's rows that come, once those that go have been given */
static void
defer_additions(Consolidator *self)
{
	uint32 order[BATCH_ROWS];
	int count = 0;

	for (Code row = 0; row < self->table.ncodes; row++)
	{
		CHECK_FOR_INTERRUPTS();
		order[count] = row;
		count += self->counts[row] > 0;
		if (count == BATCH_ROWS || (count > 0 && row + 1 == self->table.ncodes))
		{
			write_rows(self, &self->additions, order, count);
			count = 0;
		}
	}
}

/* Gives the table's next rows that have the current sign */
static int
give_rows(Consolidator *self)
{
	uint32 order[BATCH_ROWS];
	int count = 0;

	while (count < BATCH_ROWS && self->next < self->table.ncodes)
	{
		if (self->counts[self->next] * self->sign <= 0)
			self->next++;
		else
		{
			self->counts[self->next] -= self->sign;
			self->signs->values[count] = Int32GetDatum(self->sign);
			order[count++] = self->next;
		}
	}
	if (count == 0)
		return 0;
	rows_read(&self->table.keys, order, 0, count, self->columns, self->ncolumns);
	self->signs->nulls = no_nulls;
	self->signs->dictionary.serial = 0;
	for (int i = 0; i < self->ncolumns; i++)
		self->columns[i]->dictionary.serial = 0;
	return count;
}

/* Moves on to other rows to give.  Returns false if there are none. */
static bool
advance(Consolidator *self)
{
	if (self->sign < 0 && self->pending_removals == 0)
	{
		self->sign = 1;
		self->next = 0;
		return true;
	}
	if (self->sign < 0)
		defer_additions(self);
	drop_table(self);
	self->sign = -1;
	if (self->pending != NIL)
		load_pending(self);
	else if (self->additions.nrows > 0)
		read_rows(self, &self->additions);
	else
		return false;
	return true;
}

static void
begin_giving(Consolidator *self)
{
	if (self->sign != 0)
		return;
	finish_table(self);
	self->sign = -1;
}

bool
consolidator_has_removals(Consolidator *self)
{
	for (begin_giving(self); self->sign < 0; (void) advance(self))
	{
		CHECK_FOR_INTERRUPTS();
		while (self->next < self->table.ncodes && self->counts[self->next] >= 0)
			self->next++;
		if (self->next < self->table.ncodes)
			return true;
	}
	return false;
}

int
consolidator_next(Consolidator *self)
{
	int count;

	begin_giving(self);
	while ((count = give_rows(self)) == 0 && advance(self))
		CHECK_FOR_INTERRUPTS();
	if (count > 0)
		return count;
	spill_close(&self->additions);
	context_empty(self->spill_context);
	self->spilled = NULL;
	self->sign = 0;
	return 0;
}
