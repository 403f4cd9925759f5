/*
 * store.c
 *	  Keeps a store's rows in order, and by when they settle.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "compat/assertion.h"
#include "flow/store.h"
#include "flow/window.h"

Bitmapset *
shape_columns(const Shape *shape)
{
	Bitmapset *columns = shape->clock ? bms_make_singleton(shape->clock->varattno) : NULL;
	ListCell *cell;

	foreach(cell, list_concat_copy(shape->keys, shape->order))
		columns = bms_add_member(columns, lfirst_node(Var, cell)->varattno);
	return columns;
}

int
store_column(const Store *store, int id)
{
	for (int i = 0; i < store->ncolumns; i++)
	{
		if (store->ids[i] == id)
			return i;
	}
	return -1;
}

static int
settles_sooner(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	TimestampTz left = pairingheap_const_container(Row, queue_node, a)->settles;
	TimestampTz right = pairingheap_const_container(Row, queue_node, b)->settles;

	return (left < right) - (left > right);
}

Store *
store_create(const Op *source, const Bitmapset *columns, const Shape *shape)
{
	Store *store = palloc0(sizeof(Store));
	ListCell *cell;

	columns = bms_union(columns, shape_columns(shape));
	store->ids = palloc(sizeof(int) * source->ncolumns);
	store->vectors = palloc(sizeof(Vector *) * source->ncolumns);
	for (int i = 0; i < source->ncolumns; i++)
	{
		if (!bms_is_member(source->ids[i], columns))
			continue;
		store->ids[store->ncolumns] = source->ids[i];
		store->vectors[store->ncolumns++] = source->vectors[i];
	}

	store->key_columns = palloc(sizeof(int) * list_length(shape->keys));
	store->key_vectors = palloc(sizeof(Vector *) * list_length(shape->keys));
	foreach(cell, shape->keys)
	{
		store->key_columns[store->nkeys] = store_column(store, lfirst_node(Var, cell)->varattno);
		store->key_vectors[store->nkeys++] = op_vector(source, lfirst_node(Var, cell)->varattno);
	}
	key_codec_init(&store->codec, shape->specs, true);
	foreach(cell, shape->order)
	{
		const SortGroupClause *clause = list_nth(shape->clauses, foreach_current_index(cell));

		sorter_add_key(&store->sorter, store_column(store, lfirst_node(Var, cell)->varattno),
					   clause->sortop, lfirst_node(Var, cell)->varcollid, clause->nulls_first);
	}
	key_codec_init(&store->split, shape->split_specs, true);
	store->split_vectors = palloc(sizeof(Vector *) * list_length(shape->split));
	foreach(cell, shape->split)
		store->split_vectors[foreach_current_index(cell)] =
			op_vector(source, lfirst_node(Var, cell)->varattno);
	store->clock = shape->clock ? store_column(store, shape->clock->varattno) : -1;
	store->lag = shape->lag;
	store->scale = shape->scale;
	store->queue.ph_compare = settles_sooner;
	store->step = 1;
	store->context =
		AllocSetContextCreate(CurrentMemoryContext, "weir store", ALLOCSET_DEFAULT_SIZES);
	store_start_keys(store);
	return store;
}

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
	if (key_rows->step == store->step)
		return false;
	key_rows->step = store->step;
	key_rows->slot = list_length(store->touched);
	store->touched = append_to(store, store->touched, key_rows);
	return true;
}

static Datum
flat_value(const Vector *vector, int row)
{
	Datum value = vector_value(vector, row);

	return vector->type.length == -1 ? PointerGetDatum(varlena_flat(value)) : value;
}

static Row *
make_row(const Store *store, int row, MemoryContext context)
{
	Size header =
		MAXALIGN(offsetof(Row, values) + store->ncolumns * (sizeof(Datum) + sizeof(bool)));
	Size size = header;
	Row *made;
	char *data;

	for (int i = 0; i < store->ncolumns; i++)
	{
		Vector *vector = store->vectors[i];

		if (vector->type.by_value || vector_is_null(vector, row))
			continue;
		vector->values[row] = flat_value(vector, row);
		size += MAXALIGN(datumGetSize(vector->values[row], false, vector->type.length));
	}
	made = memset(MemoryContextAlloc(context, size), 0, offsetof(Row, values));
	data = (char *) made + header;
	for (int i = 0; i < store->ncolumns; i++)
	{
		const Vector *vector = store->vectors[i];
		bool is_null = row_nulls(store, made)[i] = vector_is_null(vector, row);

		made->values[i] = is_null ? 0 : vector->values[row];
		if (vector->type.by_value || is_null)
			continue;
		size = datumGetSize(made->values[i], false, vector->type.length);
		made->values[i] = PointerGetDatum(memcpy(data, DatumGetPointer(made->values[i]), size));
		data += MAXALIGN(size);
	}
	return made;
}

Row *
row_make(const Store *store, int row)
{
	return make_row(store, row, CurrentMemoryContext);
}

int
store_compare_order(const Store *store, const Row *a, const Row *b)
{
	for (SortKey *key = store->sorter.keys; key < store->sorter.keys + store->sorter.nkeys; key++)
	{
		int i = key->column;
		int result = ApplySortComparator(a->values[i], row_nulls(store, a)[i], b->values[i],
										 row_nulls(store, b)[i], &key->support);

		if (result != 0)
			return result;
	}
	return 0;
}

int
store_compare(const Store *store, const Row *a, const Row *b)
{
	int result = store_compare_order(store, a, b);

	for (int i = 0; result == 0 && i < store->ncolumns; i++)
	{
		result = row_nulls(store, a)[i] - row_nulls(store, b)[i];
		if (result == 0 && a->values[i] != b->values[i])
			result = compare_images(a->values[i], b->values[i], store->vectors[i]->type);
	}
	return result;
}

bool
store_input_follows(const Store *store, int row, const Row *other)
{
	for (SortKey *key = store->sorter.keys; key < store->sorter.keys + store->sorter.nkeys; key++)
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
store_input_settles(const Store *store, int row)
{
	const Vector *times = store->vectors[store->clock];

	return vector_is_null(times, row) ?
			   DT_NOBEGIN :
			   time_plus(clock_time(times->values[row], !times->type.by_value, store->scale),
						 store->lag);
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
static void
enqueue(Store *store, Row *row)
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

static void
dequeue(Store *store, Row *row)
{
	weir_assert(row->is_queued);
	pairingheap_remove(&store->queue, &row->queue_node);
	row->is_queued = false;
	if (*last_queued(store, row) == row)
		*last_queued(store, row) = NULL;
}

static void
link_row(Store *store, KeyRows *key_rows, TreeNode *parent, Side side, Row *row)
{
	store->occupied += key_rows->root == NULL;
	store->nrows++;
	row->key_rows = key_rows;
	tree_link(&key_rows->root, parent, side, &row->node);
	if (store->clock >= 0)
		enqueue(store, row);
}

static void
unlink_row(Store *store, Row *row)
{
	weir_assert(!row->is_dropped);
	if (store->is_weighed)
		tree_add_weight(&row->node, -row->count);
	tree_unlink(&row->key_rows->root, &row->node);
	store->occupied -= row->key_rows->root == NULL;
	store->nrows--;
	if (row->is_queued)
		dequeue(store, row);
	row->is_dropped = true;
}

/* Finds the row that equals one of the vectors', or else adds it with no count if "may_add" */
static Row *
find_row(Store *store, KeyRows *key_rows, int row, bool may_add)
{
	TreeNode *parent = NULL;
	Side side = BEFORE;
	Row *sought;

	if (store->one_per_key && key_rows->root != NULL)
		return (Row *) key_rows->root;
	sought = make_row(store, row, store->context);
	for (TreeNode *node = key_rows->root; node != NULL; node = node->child[side])
	{
		int order = store_compare(store, sought, (Row *) node);

		if (order == 0)
		{
			pfree(sought);
			return (Row *) node;
		}
		parent = node;
		side = order > 0;
	}
	if (!may_add)
	{
		pfree(sought);
		return NULL;
	}
	sought->settles = store->clock >= 0 ? store_input_settles(store, row) : 0;
	link_row(store, key_rows, parent, side, sought);
	return sought;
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
	weir_assert(count >= 0 && !row->is_dropped);
	weir_assert(row->is_changed || row->before == row->count);
	if (store->is_weighed)
		tree_add_weight(&row->node, count - row->count);
	row->count = count;
	note_change(store, row);
}

void
store_set_extra(Store *store, Row *row, int64 extra)
{
	weir_assert(!row->is_dropped);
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

	/* Loading the new row from the log replaces the old one, so that needs no entry. */
	if (old != NULL)
	{
		unlink_row(store, old);
		note_change(store, old);
	}
	return store_change(store, key_rows, row, 1);
}

Row *
store_seek(const Store *store, const KeyRows *key_rows, TimestampTz time, bool past_equal)
{
	SortKey *key = &store->sorter.keys[0];
	Row *found = NULL;

	for (TreeNode *node = key_rows ? key_rows->root : NULL; node != NULL;)
	{
		Row *row = (Row *) node;
		int order =
			ApplySortComparator(row->values[key->column], row_nulls(store, row)[key->column],
								(Datum) time, false, &key->support);
		bool is_before = order < 0 || (order == 0 && past_equal);

		found = is_before ? found : row;
		node = node->child[is_before];
	}
	return found;
}

Row *
store_seek_before_input(const Store *store, const KeyRows *key_rows)
{
	Row *found = NULL;

	for (TreeNode *node = key_rows->root; node != NULL;)
	{
		bool is_before = store_input_follows(store, 0, (Row *) node);

		found = is_before ? (Row *) node : found;
		node = node->child[is_before];
	}
	return found;
}

TimestampTz
store_next_settling(Store *store)
{
	return pairingheap_is_empty(&store->queue) ?
			   DT_NOEND :
			   pairingheap_container(Row, queue_node, pairingheap_first(&store->queue))->settles;
}

Row *
store_take_settled(Store *store, TimestampTz horizon)
{
	Row *row;

	CHECK_FOR_INTERRUPTS();
	if (pairingheap_is_empty(&store->queue) || store_next_settling(store) > horizon)
		return NULL;
	row = pairingheap_container(Row, queue_node, pairingheap_first(&store->queue));
	dequeue(store, row);
	return row;
}

void
store_drop(Store *store, Row *row)
{
	unlink_row(store, row);
	if (!row->is_changed)
		pfree(row);
}

void
store_drop_beyond(Store *store, const Row *row, Side side)
{
	Row *next;

	while ((next = row_step(row, side)) != NULL)
		store_drop(store, next);
}

static void
settle(Store *store, TimestampTz horizon)
{
	ListCell *cell;
	Row *row;

	foreach(cell, store->changed)
	{
		row = lfirst(cell);
		if (row->count == 0 && !row->is_dropped)
			unlink_row(store, row);
	}
	while (!store->keeps_settled && (row = store_take_settled(store, horizon)) != NULL)
		(store->on_settle ? store->on_settle : store_drop)(store, row);
}

/* A settled row needs no entry, since a restored store drops it again. */
static bool
needs_entry(const Row *row)
{
	return row->count == 0 ? row->before > 0 : !row->is_dropped;
}

void
store_log_step(Store *store, TimestampTz horizon, RowVisitor log, void *arg)
{
	ListCell *cell;

	settle(store, horizon);
	foreach(cell, store->changed)
	{
		CHECK_FOR_INTERRUPTS();
		if (needs_entry(lfirst(cell)))
			log(store, lfirst(cell), arg);
	}
}

void
store_finish_step(Store *store, TimestampTz horizon, RowVisitor log, void *arg)
{
	ListCell *cell;

	settle(store, horizon);
	foreach(cell, store->changed)
	{
		Row *row = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		weir_assert(row->is_changed && (row->count > 0 || row->is_dropped));
		if (log != NULL && needs_entry(row))
			log(store, row, arg);
		row->before = row->count;
		row->is_changed = false;
		if (row->is_dropped)
			pfree(row);
	}
	weir_assert(store->occupied <= store->nrows && (store->occupied > 0) == (store->nrows > 0));
	list_free(store->changed);
	list_free(store->touched);
	store->changed = store->touched = NIL;
	store->step++;
	store_forget_vacant_keys(store);
}

void
store_visit(const Store *store, RowVisitor visit, void *arg)
{
	for (Code code = 1; code < store->capacity; code++)
	{
		for (Row *row = key_rows_end(store->key_rows_of[code], BEFORE); row != NULL;
			 row = row_step(row, AFTER))
		{
			CHECK_FOR_INTERRUPTS();
			visit(store, row, arg);
		}
	}
}

void
store_show_row(const Store *store, int place, const Row *row)
{
	for (int i = 0; i < store->ncolumns; i++)
		vector_put(store->vectors[i], place, row->values[i], row_nulls(store, row)[i]);
}

typedef struct Comparing
{
	Store *store;
	bool is_equal;
} Comparing;

static void
seek_twin(const Store *other, const Row *row, void *arg)
{
	Comparing *comparing = arg;
	KeyRows *key_rows;
	const Row *twin;

	if (!comparing->is_equal)
		return;
	store_show_row(comparing->store, 0, row);
	store_enter(comparing->store, comparing->store->key_vectors, 1, &key_rows);
	twin = find_row(comparing->store, key_rows, 0, false);
	comparing->is_equal = twin != NULL && twin->count == row->count && twin->extra == row->extra &&
						  store_compare(other, twin, row) == 0;
}

bool
stores_are_equal(Store *a, const Store *b)
{
	Comparing comparing = {a, a->nrows == b->nrows};

	weir_assert(a->changed == NIL && b->changed == NIL);
	if (comparing.is_equal)
		store_visit(b, seek_twin, &comparing);
	return comparing.is_equal;
}

void
store_discard(Store *store)
{
	MemoryContextReset(store->context);
	store->key_rows_of = NULL;
	store->nrows = store->capacity = 0;
}

void
store_restore(Store *store, int64 count, int64 extra)
{
	KeyRows *key_rows;
	Row *row;

	weir_assert(store->changed == NIL);
	store_enter(store, store->key_vectors, 1, &key_rows);
	if ((row = find_row(store, key_rows, 0, false)) != NULL)
		store_drop(store, row);
	if (count <= 0)
		return;
	row = find_row(store, key_rows, 0, true);
	if (store->is_weighed)
		tree_add_weight(&row->node, count);
	row->count = row->before = count;
	row->extra = extra;
}
