/*
 * store_create.c
 *	  Makes stores from what the planner has decided.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "flow/store_cache.h"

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

Store *
store_of_vectors(int ncolumns, Vector **vectors, Oid *types)
{
	Store *store = palloc0(sizeof(Store));

	store->ncolumns = ncolumns;
	store->vectors = vectors;
	store->types = types;
	store->format = (RowFormat){ncolumns, types, palloc(sizeof(ValueType) * ncolumns),
								.nidentity = ncolumns, palloc(sizeof(int) * ncolumns)};
	for (int i = 0; i < ncolumns; i++)
	{
		store->format.types[i] = vectors[i]->type;
		store->format.identity[i] = i;
	}
	store->sought = palloc0(format_array_bytes(&store->format));
	store->clock = -1;
	store->round = 1;
	store->is_complete = true;
	store->context =
		AllocSetContextCreate(CurrentMemoryContext, "weir store", ALLOCSET_START_SMALL_SIZES);
	return store;
}

static Store *
store_of_columns(const Op *source, const Bitmapset *columns)
{
	int *ids = palloc(sizeof(int) * source->ncolumns);
	Vector **vectors = palloc(sizeof(Vector *) * source->ncolumns);
	Oid *types = palloc(sizeof(Oid) * source->ncolumns);
	int count = 0;
	Store *store;

	for (int i = 0; i < source->ncolumns; i++)
	{
		if (!bms_is_member(source->ids[i], columns))
			continue;
		ids[count] = source->ids[i];
		types[count] = getBaseType(program_column(source->executable->program, ids[count])->type);
		vectors[count++] = source->vectors[i];
	}
	store = store_of_vectors(count, vectors, types);
	store->ids = ids;
	return store;
}

Store *
store_create(const Op *source, const Bitmapset *columns, const Shape *shape)
{
	Store *store = store_of_columns(source, bms_union(columns, shape_columns(shape)));
	ListCell *cell;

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

		sorter_add_key(&store->format.sorter, store_column(store, lfirst_node(Var, cell)->varattno),
					   clause->sortop, lfirst_node(Var, cell)->varcollid, clause->nulls_first);
	}
	key_codec_init(&store->split, shape->split_specs, true);
	store->split_columns = palloc(sizeof(int) * list_length(shape->split));
	foreach(cell, shape->split)
		store->split_columns[foreach_current_index(cell)] =
			store_column(store, lfirst_node(Var, cell)->varattno);
	store->clock = shape->clock ? store_column(store, shape->clock->varattno) : -1;
	store->lag = shape->lag;
	store->scale = shape->scale;
	return store;
}

void
store_attach(Store *store, StoreSpace *space)
{
	if (store->one_per_key)
	{
		store->format.nidentity = store->nkeys;
		store->format.identity = store->key_columns;
		store->format.sorter.nkeys = 0;
	}
	store->own_keys = palloc(sizeof(Vector *) * store->nkeys);
	for (int k = 0; k < store->nkeys; k++)
		store->own_keys[k] = vector_create_scalar(store->format.types[store->key_columns[k]]);
	store->split_vectors = palloc(sizeof(Vector *) * store->split.ncolumns);
	for (int k = 0; store->nkeys == 0 && k < store->split.ncolumns; k++)
		store->split_vectors[k] =
			vector_create_scalar(store->format.types[store->split_columns[k]]);
	store->space = space;
	store->runs = runs_create(&space->runs, store->format, list_length(space->stores));
	space->stores = lappend(space->stores, store);
	store_prepare_settling(store);
}
