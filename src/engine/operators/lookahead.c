/*
 * lookahead.c
 *	  Prefetches for the requests to come.
 */
#include "postgres.h"

#include "engine/operators/lookahead.h"

#define LOOKAHEAD_REQUESTS 16
#define LOOKAHEAD_ROWS 32 /* of each run */

struct Lookahead
{
	const Executable *executable;
	const Prober *prober;
	int places[MAX_KEY_COLUMNS]; /* of the keys in a row of the batch */
	Vector *keys[MAX_KEY_COLUMNS];
	uint64 batch_serial;
	int reached; /* the first row not yet prefetched for */
};

Lookahead *
lookahead_create(Executable *executable, const Prober *prober)
{
	Lookahead lookahead = {.executable = executable, .prober = prober};

	if (prober->domain == NULL)
		return NULL;
	for (int i = 0; i < prober->nkeys; i++)
	{
		while (lookahead.places[i] < executable->nfed &&
			   executable->fed[lookahead.places[i]] != prober->key_vectors[i])
			lookahead.places[i]++;
		if (lookahead.places[i] == executable->nfed)
			return NULL;
	}
	for (int i = 0; i < prober->nkeys; i++)
		lookahead.keys[i] = vector_create(prober->key_vectors[i]->type);
	return memcpy(palloc(sizeof(Lookahead)), &lookahead, sizeof(Lookahead));
}

static void
read_keys(const Lookahead *lookahead, int first, int count)
{
	const Executable *executable = lookahead->executable;

	for (int i = 0; i < lookahead->prober->nkeys; i++)
	{
		Vector *key = lookahead->keys[i];

		for (int k = 0; k < count; k++)
		{
			NullableDatum value =
				executable->batch[(first + k) * executable->nfed + lookahead->places[i]];

			key->values[k] = value.value;
			key->null_buffer[k] = value.isnull;
		}
		key->nulls = key->null_buffer;
	}
}

static void
prefetch_values(const StoredColumn *column, const Run *runs, int count)
{
	for (int k = 0; k < count; k++)
	{
		uint32 end = Min(runs[k].end, runs[k].start + LOOKAHEAD_ROWS);

		for (uint32 position = runs[k].start; position < end; position++)
			__builtin_prefetch(
				DatumGetPointer(column_value(column, run_position(runs[k], position))));
	}
}

void
lookahead_advance(Lookahead *lookahead)
{
	const Executable *executable = lookahead->executable;
	const Prober *prober = lookahead->prober;
	const BlockSet *rows = &prober->synopsis->rows;
	int count = Min(executable->batch_rows - executable->batch_row, LOOKAHEAD_REQUESTS);
	Code codes[LOOKAHEAD_REQUESTS];
	Run runs[LOOKAHEAD_REQUESTS];

	if (lookahead->batch_serial == executable->batch_serial &&
		executable->batch_row < lookahead->reached)
		return;
	lookahead->batch_serial = executable->batch_serial;
	lookahead->reached = executable->batch_row + count;

	read_keys(lookahead, executable->batch_row, count);
	key_table_lookup(prober->domain, &prober->codec, lookahead->keys, count, codes);
	for (int k = 0; k < count; k++)
		runs[k] = synopsis_run(prober->synopsis, codes[k], executable->sequence);
	prefetch_runs(prober->synopsis, runs, count);
	for (int i = 0; prober->nsearches == 0 && i < rows->ncolumns; i++)
	{
		if (!rows->columns[i].type.by_value)
			prefetch_values(&rows->columns[i], runs, count);
	}
}
