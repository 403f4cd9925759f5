/*
 * store_settle.c
 *	  Finds the rows of a store that have settled.
 *
 * The runs pass over rows that have expired, so only cached ones need a queue.
 * A row that its operator must see may be on disk, and is found by the schedule:
 * a store of (time of settling, keys, sort columns).  An entry there can outlast
 * its row, which costs only a lookup.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"

#include "compat/assertion.h"
#include "flow/store_cache.h"

#define SCHEDULE_TIME 0
#define SCHEDULE_KEYS 1

static int
settles_sooner(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	TimestampTz left = pairingheap_const_container(Row, queue_node, a)->settles;
	TimestampTz right = pairingheap_const_container(Row, queue_node, b)->settles;

	return (left < right) - (left > right);
}

static Row **
last_queued(Store *store, const Row *row)
{
	return &store->queued[hash_word(row->settles) % RECENTLY_QUEUED];
}

/*
 * The rows of one window settle at the same time.  Each is linked as the only child of the one
 * before it, so that the heap need not be rearranged when they are taken out.
 */
void
store_enqueue(Store *store, Row *row)
{
	Row **last = last_queued(store, row);

	if (*last != NULL && (*last)->settles == row->settles &&
		(*last)->queue_node.first_child == NULL)
	{
		row->queue_node = (pairingheap_node){.prev_or_parent = &(*last)->queue_node};
		(*last)->queue_node.first_child = &row->queue_node;
	}
	else
		pairingheap_add(&store->queue, &row->queue_node);
	row->is_queued = true;
	*last = row;
}

void
store_dequeue(Store *store, Row *row)
{
	weir_assert(row->is_queued);
	pairingheap_remove(&store->queue, &row->queue_node);
	row->is_queued = false;
	if (*last_queued(store, row) == row)
		*last_queued(store, row) = NULL;
}

/* Its columns after the time are the keys, the sort columns, and any others that name a share. */
static Store *
make_schedule(Store *store)
{
	int most = SCHEDULE_KEYS + store->nkeys + store->format.sorter.nkeys + store->split.ncolumns;
	Vector **vectors = palloc(sizeof(Vector *) * most);
	Oid *types = palloc(sizeof(Oid) * most);
	int *split_columns = palloc(sizeof(int) * store->split.ncolumns);
	int *sources = store->scheduled_columns = palloc(sizeof(int) * most);
	int count = SCHEDULE_KEYS;
	Store *schedule;

	for (int k = 0; k < store->nkeys; k++)
		sources[count++] = store->key_columns[k];
	for (int k = 0; k < store->format.sorter.nkeys; k++)
		sources[count++] = store->format.sorter.keys[k].column;
	for (int k = 0; k < store->split.ncolumns; k++)
	{
		int i = SCHEDULE_KEYS;

		while (i < count && sources[i] != store->split_columns[k])
			i++;
		sources[split_columns[k] = i] = store->split_columns[k];
		count += i == count;
	}
	for (int i = 0; i < count; i++)
		vectors[i] = vector_create(
			value_type(types[i] = i == SCHEDULE_TIME ? INT8OID : store->types[sources[i]]));
	schedule = store_of_vectors(count, vectors, types);
	sorter_add_key(&schedule->format.sorter, SCHEDULE_TIME, Int8LessOperator, InvalidOid, true);
	schedule->clock = SCHEDULE_TIME;
	schedule->keeps_settled = true;
	schedule->split = store->split;
	schedule->split_columns = split_columns;
	schedule->plan = store->plan;
	return schedule;
}

static bool
is_in_order_of_settling(const Store *store)
{
	const SortKey *key = store->format.sorter.keys;

	return store->nkeys == 0 && store->format.sorter.nkeys > 0 && key->column == store->clock &&
		   !key->support.ssup_reverse && key->support.ssup_nulls_first && store->scale == NULL &&
		   store->format.types[store->clock].by_value;
}

void
store_prepare_settling(Store *store)
{
	store->queue.ph_compare = settles_sooner;
	if (store->clock < 0 || (!store->keeps_settled && store->on_settle == NULL))
		return;
	if (store->keeps_settled && is_in_order_of_settling(store))
		store->schedule = store;
	else
		store_attach(store->schedule = make_schedule(store), store->space);
}

static KeyRows *
all_rows(Store *store)
{
	KeyRows *key_rows;

	store_enter(store, NULL, 1, &key_rows);
	return key_rows;
}

void
store_schedule_rows(Store *store, int first)
{
	Store *schedule = store->schedule;

	for (int i = first; schedule != NULL && schedule != store && i < list_length(store->changed);
		 i++)
	{
		Row *row = list_nth(store->changed, i);
		Row *entry;

		if (row->is_scheduled || row->is_unlinked || row->count == 0)
			continue;
		CHECK_FOR_INTERRUPTS();
		vector_put(schedule->vectors[SCHEDULE_TIME], 0, Int64GetDatum(row->settles), false);
		for (int k = SCHEDULE_KEYS; k < schedule->ncolumns; k++)
			vector_put(schedule->vectors[k], 0, row->values[store->scheduled_columns[k]],
					   row_nulls(store, row)[store->scheduled_columns[k]]);
		entry = store_change(schedule, all_rows(schedule), 0, 1);
		store_set_count(schedule, entry, 1);
		row->is_scheduled = true;
	}
	store->nscheduled = list_length(store->changed);
}

/* Of a store that is in order of settling */
static Row *
first_to_settle(Store *store)
{
	Row *row = key_rows_end(all_rows(store), BEFORE);

	/* Dropping the rows that have gone spares the next call the walk over them. */
	while (row != NULL && row->count == 0)
	{
		Row *gone = row;

		CHECK_FOR_INTERRUPTS();
		row = row_step(gone, AFTER);
		store_drop(store, gone);
	}
	return row;
}

TimestampTz
store_next_settling(Store *store)
{
	const Row *first;

	store_schedule_rows(store, store->nscheduled);
	first = first_to_settle(store->schedule);
	return first ? first->settles : DT_NOEND;
}

/* The next of the rows that have the entry's keys and sort columns, or NULL */
static Row *
next_of_entry(Store *store, const Row *entry)
{
	const Store *schedule = store->schedule;
	RowPlace place = {&store->format, store->sought};
	KeyRows *key_rows;
	Row *ends[2];

	for (int k = SCHEDULE_KEYS; k < schedule->ncolumns; k++)
	{
		store->sought[store->scheduled_columns[k]] = entry->values[k];
		format_nulls(&store->format, store->sought)[store->scheduled_columns[k]] =
			row_nulls(schedule, entry)[k];
	}
	key_rows = store_enter_values(store, store->sought);
	if (store->taken_values == NULL)
		store_locate(key_rows, row_precedes_peers, &place, ends);
	else if ((ends[AFTER] = store_resume(key_rows, store->taken_values)) != NULL &&
			 format_compare(&store->format, ends[AFTER]->values, store->taken_values) == 0)
		ends[AFTER] = row_step(ends[AFTER], AFTER);
	if (ends[AFTER] == NULL ||
		format_compare_order(&store->format, ends[AFTER]->values, store->sought) != 0)
		return NULL;
	return ends[AFTER];
}

/* The row may be dropped or spilled before the next call, so the place is kept as a copy. */
static void
note_taken(Store *store, const Row *row)
{
	if (store->taken_values != NULL)
		pfree(store->taken_values);
	store->taken_values =
		row ? format_copy(&store->format, row->values, 0, store->runs->context) : NULL;
}

Row *
store_take_settled(Store *store, TimestampTz horizon)
{
	Row *entry;

	store_schedule_rows(store, store->nscheduled);
	while ((entry = first_to_settle(store->schedule)) != NULL && entry->settles <= horizon)
	{
		Row *row = store->schedule == store ? entry : next_of_entry(store, entry);

		CHECK_FOR_INTERRUPTS();
		if (store->schedule == store)
			return row;
		note_taken(store, store->one_per_key ? NULL : row);
		if (row == NULL || store->one_per_key)
			store_drop(store->schedule, entry);
		if (row != NULL && row->count > 0 && row->settles <= horizon)
			return row;
	}
	return NULL;
}

static void
expire_cached_rows(Store *store, TimestampTz horizon)
{
	while (!pairingheap_is_empty(&store->queue))
	{
		Row *row = pairingheap_container(Row, queue_node, pairingheap_first(&store->queue));

		CHECK_FOR_INTERRUPTS();
		if (row->settles > horizon || row->settles == DT_NOEND)
			break;
		store_unlink(store, row, false);
		row->is_saved = false;
		if (!row->is_changed)
			pfree(row);
	}
}

void
store_settle(Store *store, TimestampTz horizon)
{
	Row *row;

	if (store->schedule == NULL)
		expire_cached_rows(store, horizon);
	while (store->schedule != NULL && store->on_settle != NULL &&
		   (row = store_take_settled(store, horizon)) != NULL)
	{
		store->on_settle(store, row);
		if (store_is_full(store, 0))
			store_spill(store);
	}
}
