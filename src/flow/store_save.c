/*
 * store_save.c
 *	  Writes a store's changed rows as a run, and keeps its cache within bounds.
 *
 * Nothing in the cache is newer than the runs once a round has ended, so it is
 * simply emptied when it is too large.  The rows that matter come back on demand.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "compat/assertion.h"
#include "flow/store_cache.h"

/*
 * A Row takes ten times the memory of its entry, so between steps few are kept.  More are if keys
 * with many rows have to be loaded again and again.
 */
#define LEAST_KEPT_BYTES ((Size) 4 * 1024 * 1024)
#define MANY_ROWS_PER_KEY 4

/* Keys cannot be deleted from a key table, so it is emptied when most of them have no rows. */
#define LEAST_VACANT_KEYS 4096

typedef struct Change
{
	uint32 hash;
	Row *row;
} Change;

static inline int
compare_changes(const Change *a, const Change *b, const Store *store)
{
	return a->hash != b->hash ? (a->hash > b->hash ? 1 : -1) : store_compare(store, a->row, b->row);
}

#define ST_SORT sort_bucket
#define ST_ELEMENT_TYPE Change
#define ST_COMPARE(a, b, store) compare_changes(a, b, store)
#define ST_COMPARE_ARG_TYPE const Store
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Hashes are spread evenly, so their first bits put most changes in their place. */
static Change *
sort_changes(const Store *store, const Change *changes, int count)
{
	int shift = 32 - pg_leftmost_one_pos32(count);
	int nbuckets = (int) pg_prevpower2_32(count);
	int *places = palloc0(sizeof(int) * (nbuckets + 1));
	Change *sorted = MemoryContextAllocHuge(CurrentMemoryContext, sizeof(Change) * count);

	for (int i = 0; i < count; i++)
		places[((uint64) changes[i].hash >> shift) + 1]++;
	for (int bucket = 1; bucket < nbuckets; bucket++)
		places[bucket] += places[bucket - 1];
	for (int i = 0; i < count; i++)
		sorted[places[(uint64) changes[i].hash >> shift]++] = changes[i];
	for (int bucket = 0, first = 0; bucket < nbuckets; first = places[bucket++])
	{
		if (places[bucket] - first > 1)
			sort_bucket(sorted + first, places[bucket] - first, store);
	}
	pfree(places);
	return sorted;
}

static bool
is_present(const Row *row)
{
	return row->count > 0 && !row->is_unlinked;
}

static void
write_sorted(Store *store, const Change *changes, int count, bool is_private)
{
	RunWriter *writer = run_writer_begin(store->runs, NULL, is_private);
	bool expires = store->clock >= 0 && store->schedule == NULL;

	for (int i = 0; i < count; i++)
	{
		const Row *row = changes[i].row;
		bool is_saved = row->is_saved;

		__builtin_prefetch(changes[Min(i + 8, count - 1)].row);
		__builtin_prefetch(changes[Min(i + 8, count - 1)].row->values);

		/* A row that was replaced or dropped can have come again as another Row. */
		if (i + 1 < count && compare_changes(&changes[i], &changes[i + 1], store) == 0)
		{
			row = is_present(row) ? row : changes[i + 1].row;
			is_saved = true;
			i++;
		}
		run_writer_add(writer, &(Entry){.hash = changes[i].hash,
										.is_new = !is_saved,
										.count = is_present(row) ? row->count : 0,
										.extra = row->extra,
										.settles = expires ? row->settles : DT_NOEND,
										.values = row->values});
	}
	run_writer_end(writer, true);
}

/* Returns how many entries it wrote. */
static int
write_changes(Store *store, bool is_private)
{
	Change *changes;
	int count = 0;
	ListCell *cell;

	store_schedule_rows(store, 0);
	if (store->changed == NIL)
		return 0;
	changes =
		MemoryContextAllocHuge(CurrentMemoryContext, sizeof(Change) * list_length(store->changed));
	foreach(cell, store->changed)
	{
		Row *row = lfirst(cell);

		if (row->is_saved || is_present(row))
			changes[count++] = (Change){row->key_rows->hash, row};
	}
	if (count > 0)
	{
		Change *sorted = sort_changes(store, changes, count);

		write_sorted(store, sorted, count, is_private);
		pfree(sorted);
	}
	pfree(changes);
	return count;
}

static void
count_bytes(Store *store)
{
	Size bytes = MemoryContextMemAllocated(store->context, false);

	store->space->cached_bytes += bytes - store->counted_bytes;
	store->counted_bytes = bytes;
}

/* A store that is within its equal part need not give way, whatever the others hold. */
static bool
exceeds(Store *store, Size beside, Size limit)
{
	count_bytes(store);
	return store->space->cached_bytes + beside > limit / 3 &&
		   store->counted_bytes + beside > limit / 4 / Max(list_length(store->space->stores), 1);
}

bool
store_is_full(Store *store, Size beside)
{
	return exceeds(store, beside, store->space->memory_limit);
}

static void
start_round(Store *store)
{
	store->changed = store->touched = NIL;
	store->nscheduled = 0;
	store->round++;
}

void
store_forget(Store *store)
{
	MemoryContextReset(store->context);
	store->key_rows_of = NULL;
	store->keys.ncodes = 0;
	store->nrows = store->occupied = store->entries_read = store->keys_opened = 0;
	pairingheap_reset(&store->queue);
	memset(store->queued, 0, sizeof(store->queued));

	/* An assistant does not have the run that it has just sent. */
	store->is_complete = store->runs->runs == NIL && store->space->runs.send == NULL;
	start_round(store);
	count_bytes(store);
}

/*
 * A store that is in order of settling loses rows from its start.  Its first row stays cached, so
 * that nobody has to read through the entries that say so.
 */
static void
empty_cache(Store *store)
{
	KeyRows *key_rows =
		store->schedule == store && store->key_rows_of ? store->key_rows_of[1] : NULL;
	Row *first =
		row_present(key_rows && key_rows->is_open ? key_rows_end(key_rows, BEFORE) : NULL, AFTER);
	Row *copy = first ? row_of_values(store, first->values, CurrentMemoryContext) : NULL;
	int64 count = first ? first->count : 0;
	int64 extra = first ? first->extra : 0;

	store_forget(store);
	if (copy == NULL)
		return;
	store->is_complete = true;
	store_enter(store, NULL, 1, &key_rows);
	store->is_complete = key_rows->is_whole = false;
	first = row_of_values(store, copy->values, store->context);
	first->count = first->before = count;
	first->extra = extra;
	first->is_saved = first->gap[AFTER] = true;
	store_link(key_rows, NULL, AFTER, first);
	pfree(copy);
}

void
store_spill(Store *store)
{
	(void) write_changes(store, true);
	empty_cache(store);
	runs_merge_private(store->runs);
	if (store->schedule != NULL && store->schedule != store && store_is_full(store->schedule, 0))
		store_spill(store->schedule);
}

Row *
store_spill_at(const Row *row)
{
	Store *store = row->key_rows->store;
	Datum *values = format_copy(&store->format, row->values, 0, CurrentMemoryContext);
	Row *found;

	store_spill(store);
	found = store_resume(store_enter_values(store, values), values);
	pfree(values);
	return found;
}

static void
keep_cache(Store *store)
{
	ListCell *cell;

	foreach(cell, store->changed)
	{
		Row *row = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		row->before = row->count;
		row->is_changed = false;
		if ((row->is_saved = is_present(row)))
			continue;
		if (!row->is_unlinked)
			store_unlink(store, row, false);
		pfree(row);
	}
	weir_assert(store->occupied <= store->nrows && (store->occupied > 0) == (store->nrows > 0));
	list_free(store->changed);
	list_free(store->touched);
	start_round(store);
}

static bool
may_keep_cache(Store *store)
{
	if (exceeds(store, 0, store->space->memory_limit / 2) ||
		store->keys.ncodes > 2 * store->occupied + LEAST_VACANT_KEYS)
		return false;
	if (store->entries_read > store->nrows / 2 &&
		store->entries_read > MANY_ROWS_PER_KEY * store->keys_opened)
		store->kept_bytes = Max(store->kept_bytes, store->counted_bytes);
	return store->counted_bytes <= Max(LEAST_KEPT_BYTES, store->kept_bytes);
}

int64
store_end_step(Store *store, TimestampTz horizon)
{
	Runs *runs = store->runs;
	bool is_simulated = store->space->runs.directory == NULL;
	bool has_spilled;
	int64 entries;

	store_settle(store, horizon);
	runs->horizon = horizon;
	has_spilled = runs_first_private(runs) < list_length(runs->runs);
	entries = write_changes(store, has_spilled || is_simulated);
	if (may_keep_cache(store))
		keep_cache(store);
	else
		empty_cache(store);
	if (is_simulated)
		runs_merge_private(runs);
	else if (has_spilled)
		entries = runs_publish(runs);
	return entries;
}

int64
store_count_rows(const Store *store)
{
	store = store->original ? store->original : store;
	return store->is_complete ? store->nrows : runs_net_rows(store->runs);
}
