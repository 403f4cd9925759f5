/*
 * store_rows.c
 *	  Finds and changes the rows of a key.
 */
#include "postgres.h"

#include "compat/assertion.h"
#include "flow/store_cache.h"
#include "flow/window.h"

static List *
append_to(const Store *store, List *list, void *item)
{
	MemoryContext previous = MemoryContextSwitchTo(store->context);

	list = lappend(list, item);
	MemoryContextSwitchTo(previous);
	return list;
}

bool
store_touch(Store *store, KeyRows *key_rows)
{
	if (key_rows->round == store->round)
		return false;
	key_rows->round = store->round;
	key_rows->slot = list_length(store->touched);
	store->touched = append_to(store, store->touched, key_rows);
	return true;
}

/* They are valid until the next call, and point at what the vectors point at. */
static const Datum *
input_values(const Store *store, int row)
{
	bool *nulls = format_nulls(&store->format, store->sought);

	for (int i = 0; i < store->ncolumns; i++)
	{
		const Vector *vector = store->vectors[i];

		nulls[i] = vector_is_null(vector, row);
		store->sought[i] = nulls[i] ? 0 : vector_value(vector, row);
		if (!nulls[i] && vector->type.length == -1)
			store->sought[i] = PointerGetDatum(varlena_flat(store->sought[i]));
	}
	return store->sought;
}

Row *
row_of_values(const Store *store, const Datum *values, MemoryContext context)
{
	return memset(format_copy(&store->format, values, offsetof(Row, values), context), 0,
				  offsetof(Row, values));
}

Row *
row_make(const Store *store, int row)
{
	return row_of_values(store, input_values(store, row), CurrentMemoryContext);
}

int
store_compare_order(const Store *store, const Row *a, const Row *b)
{
	return format_compare_order(&store->format, a->values, b->values);
}

int
store_compare(const Store *store, const Row *a, const Row *b)
{
	return format_compare(&store->format, a->values, b->values);
}

bool
store_input_follows(const Store *store, int row, const Row *other)
{
	const Sorter *sorter = &store->format.sorter;

	for (SortKey *key = sorter->keys; key < sorter->keys + sorter->nkeys; key++)
	{
		const Vector *vector = store->vectors[key->column];
		int order = ApplySortComparator(vector->values[row], vector_is_null(vector, row),
										other->values[key->column],
										row_nulls(store, other)[key->column], &key->support);

		if (order != 0)
			return order > 0;
	}
	return false;
}

TimestampTz
store_value_settles(const Store *store, Datum time, bool is_null)
{
	if (is_null)
		return DT_NOBEGIN;
	return time_plus(clock_time(time, !store->format.types[store->clock].by_value, store->scale),
					 store->lag);
}

TimestampTz
store_input_settles(const Store *store, int row)
{
	const Vector *times = store->vectors[store->clock];

	return store_value_settles(store, times->values[row], vector_is_null(times, row));
}

void
store_link(KeyRows *key_rows, Row *neighbour, Side side, Row *row)
{
	Store *store = key_rows->store;
	TreeNode *parent = neighbour ? &neighbour->node : key_rows->root;

	if (neighbour == NULL || parent->child[side] != NULL)
	{
		parent = tree_end(neighbour ? parent->child[side] : parent, !side);
		side = !side;
	}
	store->occupied += key_rows->root == NULL;
	store->nrows++;
	row->key_rows = key_rows;
	tree_link(&key_rows->root, parent, side, &row->node);
	if (store->is_weighed)
		tree_add_weight(&row->node, row->count);
	if (store->clock < 0)
		return;
	row->settles =
		store_value_settles(store, row->values[store->clock], row_nulls(store, row)[store->clock]);
	if (store->schedule == NULL)
		store_enqueue(store, row);
}

void
store_unlink(Store *store, Row *row, bool leaves_gap)
{
	KeyRows *key_rows = row->key_rows;

	weir_assert(!row->is_unlinked);
	leaves_gap |= row->gap[BEFORE] || row->gap[AFTER];
	for (int side = BEFORE; leaves_gap && side <= AFTER; side++)
	{
		Row *neighbour = (Row *) tree_step(&row->node, side);

		if (neighbour != NULL)
			neighbour->gap[!side] = true;
	}
	if (store->is_weighed)
		tree_add_weight(&row->node, -row->count);
	tree_unlink(&key_rows->root, &row->node);
	key_rows->is_whole &= !leaves_gap;
	key_rows->is_open = key_rows->root != NULL || !leaves_gap;
	store->occupied -= key_rows->root == NULL;
	store->nrows--;
	if (row->is_queued)
		store_dequeue(store, row);
	row->is_unlinked = true;
}

static bool
is_gap_between(Row *const *ends)
{
	return ends[BEFORE] ? ends[BEFORE]->gap[AFTER] : ends[AFTER] && ends[AFTER]->gap[BEFORE];
}

void
store_locate(const KeyRows *key_rows, RowTest test, const void *place, Row **ends)
{
	for (;;)
	{
		ends[BEFORE] = ends[AFTER] = NULL;
		for (TreeNode *node = key_rows ? key_rows->root : NULL; node != NULL;)
		{
			bool is_before = test(place, ((Row *) node)->values);

			ends[!is_before] = (Row *) node;
			node = node->child[is_before];
		}
		if (likely(!is_gap_between(ends)))
			return;
		store_load_around(ends, test, place);
	}
}

/* Finds the row that equals one of the vectors', or else adds it with no count if "may_add" */
static Row *
find_row(Store *store, KeyRows *key_rows, int row, bool may_add)
{
	Row *ends[2] = {NULL, NULL};
	RowPlace place;
	Row *added;

	if (store->one_per_key && key_rows->root != NULL)
		return (Row *) key_rows->root;
	place = (RowPlace){&store->format, input_values(store, row)};
	for (TreeNode *node = key_rows->root; node != NULL;)
	{
		int order = format_compare(&store->format, place.values, ((Row *) node)->values);

		if (order == 0)
			return (Row *) node;
		ends[order < 0] = (Row *) node;
		node = node->child[order > 0];
	}
	if (unlikely(is_gap_between(ends)))
	{
		store_locate(key_rows, row_precedes, &place, ends);
		if (ends[AFTER] && format_compare(&store->format, place.values, ends[AFTER]->values) == 0)
			return ends[AFTER];
	}
	if (!may_add)
		return NULL;
	added = row_of_values(store, place.values, store->context);
	store_link(key_rows, ends[BEFORE], AFTER, added);
	return added;
}

static void
note_change(Store *store, Row *row)
{
	if (!row->is_changed)
		store->changed = append_to(store, store->changed, row);
	row->is_changed = true;
}

void
store_set_count(Store *store, Row *row, int64 count)
{
	weir_assert(count >= 0 && !row->is_unlinked);
	weir_assert(row->is_changed || row->before == row->count);
	if (store->is_weighed)
		tree_add_weight(&row->node, count - row->count);
	row->count = count;
	note_change(store, row);
}

void
store_set_extra(Store *store, Row *row, int64 extra)
{
	weir_assert(!row->is_unlinked);
	row->extra = extra;
	note_change(store, row);
}

Row *
store_change(Store *store, KeyRows *key_rows, int row, int64 change)
{
	Row *found = find_row(store, key_rows, row, change > 0);

	if (found == NULL || found->count + change < 0)
		return NULL;
	store_set_count(store, found, found->count + change);
	return found;
}

Row *
store_replace(Store *store, KeyRows *key_rows, int row)
{
	Row *old = (Row *) key_rows->root;
	Row *new;

	if (old != NULL)
		store_unlink(store, old, false);
	new = store_change(store, key_rows, row, 1);
	if (old == NULL)
		return new;

	/* The new row's entry overrides the old one's, unless its key is written differently. */
	if (store_compare(store, old, new) == 0)
	{
		new->is_saved = old->is_saved;
		new->is_scheduled = old->is_scheduled && old->settles == new->settles;
		old->is_saved = false;
	}
	note_change(store, old);
	return new;
}

typedef struct TimePlace
{
	const RowFormat *format;
	TimestampTz time;
	bool past_equal;
} TimePlace;

static bool
row_precedes_time(const void *place, const Datum *values)
{
	const TimePlace *sought = place;
	SortKey *key = &sought->format->sorter.keys[0];
	int order =
		ApplySortComparator(values[key->column], format_nulls(sought->format, values)[key->column],
							(Datum) sought->time, false, &key->support);

	return order < 0 || (order == 0 && sought->past_equal);
}

Row *
store_seek(const Store *store, const KeyRows *key_rows, TimestampTz time, bool past_equal)
{
	Row *ends[2];

	store_locate(key_rows, row_precedes_time, &(TimePlace){&store->format, time, past_equal}, ends);
	return ends[AFTER];
}

Row *
store_seek_before_input(const Store *store, const KeyRows *key_rows)
{
	const Sorter *sorter = &store->format.sorter;
	Row *ends[2];

	/* The other vectors need not hold anything. */
	for (const SortKey *key = sorter->keys; key < sorter->keys + sorter->nkeys; key++)
	{
		store->sought[key->column] = vector_value(store->vectors[key->column], 0);
		format_nulls(&store->format, store->sought)[key->column] =
			vector_is_null(store->vectors[key->column], 0);
	}
	store_locate(key_rows, row_precedes_peers, &(RowPlace){&store->format, store->sought}, ends);
	return ends[BEFORE];
}

Row *
store_resume(const KeyRows *key_rows, const Datum *values)
{
	Row *ends[2];

	store_locate(key_rows, row_precedes, &(RowPlace){&key_rows->store->format, values}, ends);
	return ends[AFTER];
}

/* The runs still have the row, so it must stay where a gap beside it could bring that back. */
void
store_drop(Store *store, Row *row)
{
	store_set_count(store, row, 0);
	row->is_scheduled = false;
	if (!row->gap[BEFORE] && !row->gap[AFTER])
		store_unlink(store, row, false);
}

void
store_drop_beyond(Store *store, const Row *row, Side side)
{
	for (Row *next = row_step(row, side), *dropped; (dropped = next) != NULL;)
	{
		CHECK_FOR_INTERRUPTS();
		next = row_step(dropped, side);
		store_drop(store, dropped);
	}
}

/* Walks from the first row to the one at that position, if there is one.  Counts what it passes. */
static Row *
walk_to(KeyRows *key_rows, int64 position, int64 *passed)
{
	Row *row = key_rows_end(key_rows, BEFORE);

	key_rows->is_whole = true;
	for (*passed = 0; row != NULL && *passed + row->count <= position;)
	{
		Row *left = row;

		CHECK_FOR_INTERRUPTS();
		*passed += left->count;
		if ((row = row_step(left, AFTER)) != NULL)
			store_evict(left, row);
	}
	key_rows->is_whole &= row == NULL;
	return row;
}

/* The tree's sums leave out the gaps, so a key that does not fit in memory is read through. */
int64
store_weigh(KeyRows *key_rows)
{
	int64 copies;

	if (key_rows->is_whole)
		return key_rows->root ? key_rows->root->weight : 0;
	(void) walk_to(key_rows, PG_INT64_MAX, &copies);
	return copies;
}

Row *
store_select(KeyRows *key_rows, int64 position)
{
	int64 passed;

	return key_rows->is_whole ? (Row *) tree_select(key_rows->root, position) :
								walk_to(key_rows, position, &passed);
}

void
store_show_values(const Store *store, int place, const Datum *values)
{
	for (int i = 0; i < store->ncolumns; i++)
		vector_put(store->vectors[i], place, values[i], format_nulls(&store->format, values)[i]);
}

void
store_restore(Store *store, int64 count, int64 extra)
{
	KeyRows *key_rows;
	Row *row;

	store_enter(store, store->key_vectors, 1, &key_rows);
	row = store->one_per_key && count > 0 ? store_replace(store, key_rows, 0) :
											find_row(store, key_rows, 0, count > 0);
	if (row == NULL)
		return;
	store_set_count(store, row, Max(count, 0));
	row->extra = extra;
}
