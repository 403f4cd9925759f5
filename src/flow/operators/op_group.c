/*
 * op_group.c
 *	  Keeps grouped aggregates current.
 *
 * A group's row holds its results and its states, and counts its inputs in
 * "inputs".  Aggregators live for one round: they take the states of the groups
 * that it touches, in that order, and give them back at its end.
 */
#include "postgres.h"

#include "flow/spellings.h"
#include "flow/stored_call.h"

typedef struct GroupOp
{
	StatefulOp base;
	int npassed; /* the store's first columns, which come from a group's first row */
	Vector **passed;
	Vector **keys;
	Spellings *spellings; /* of the passed columns, or NULL */
	int ncalls;
	StoredCall *calls;
	Store *rows; /* for the inner plan, or NULL */
	Op *inner;
	StatefulOp *replay;
	int nsides; /* stores beside the groups': the calls' sorted ones, then "rows" */

	/* For the groups touched in this round */
	MemoryContext round;
	RowBuffer firsts;
	int64 *sizes;
	KeyRows **sides;
	int capacity;
	RowBuffer repeated; /* the inner plan's output */
	uint32 *repeated_row;
} GroupOp;

static void
begin_round(GroupOp *group)
{
	context_empty(group->round);
	rows_init(&group->firsts, group->round, group->passed, group->npassed);
	group->capacity = BATCH_ROWS;
	group->sizes = MemoryContextAlloc(group->round, sizeof(int64) * group->capacity);
	group->sides =
		MemoryContextAlloc(group->round, sizeof(KeyRows *) * group->capacity * group->nsides);
	for (int i = 0; i < group->ncalls; i++)
	{
		if (group->calls[i].aggregator != NULL)
			aggregator_reset(group->calls[i].aggregator);
	}
}

static void
take_up_group(GroupOp *group, const KeyRows *key_rows)
{
	const Store *store = group->base.stores[0];
	const Row *old = (const Row *) key_rows->root;

	if ((int) key_rows->slot == group->capacity)
	{
		group->capacity *= 2;
		group->sizes = repalloc_huge(group->sizes, sizeof(int64) * group->capacity);
		group->sides =
			repalloc_huge(group->sides, sizeof(KeyRows *) * group->capacity * group->nsides);
	}
	group->sizes[key_rows->slot] = old ? old->inputs : 0;
	memset(&group->sides[(Size) key_rows->slot * group->nsides], 0,
		   sizeof(KeyRows *) * group->nsides);
	for (const StoredCall *call = group->calls; call < group->calls + group->ncalls; call++)
	{
		if (call->aggregator != NULL)
			stored_call_load(call, key_rows->slot + 1, store, old);
	}
}

/* For a call that sorts, which leaves out nulls; or with NULL, for the inner plan */
static void
keep_rows(GroupOp *group, const StoredCall *call, int side, const Code *groups, const int8 *signs,
		  int count)
{
	Store *store = call ? call->sorted : group->rows;
	const Vector *value = call ? store->vectors[store->format.sorter.keys[0].column] : NULL;
	bool keeps_one =
		call != NULL && call->plan->value != NULL && as_group(group->base.op.plan)->only_adds;
	KeyRows *key_rows_of[BATCH_ROWS];

	store_enter(store, store->key_vectors, count, key_rows_of);
	for (int row = 0; row < count; row++)
	{
		group->sides[(Size) (groups[row] - 1) * group->nsides + side] = key_rows_of[row];
		if (value != NULL && vector_is_null(value, row))
			continue;
		if (keeps_one)
			stored_call_offer(call, key_rows_of[row], row);
		else
			(void) stateful_change(store, key_rows_of[row], row, signs[row]);
	}
}

/* What the group shows in a passed column, as far as the round has come */
static NullableDatum
passed_value(const GroupOp *group, const KeyRows *key_rows, int column)
{
	const Row *old = (const Row *) key_rows->root;

	if (old == NULL)
		return buffered_value(&group->firsts.columns[column], key_rows->slot);
	return (NullableDatum){old->values[column], row_nulls(group->base.stores[0], old)[column]};
}

static void
show_spelling(const GroupOp *group, const KeyRows *key_rows)
{
	for (int i = 0; i < group->npassed; i++)
		group->spellings->shown[i] = passed_value(group, key_rows, i);
}

/* Returns how many rows of the batch there was room for. */
static int
evaluate_calls(const GroupOp *group, int count)
{
	int end = count;

	for (const StoredCall *call = group->calls; call < group->calls + group->ncalls; call++)
	{
		if (call->aggregator != NULL)
			end = aggregator_evaluate(call->aggregator, end);
	}
	return op_cut_batch(group->base.op.input, count, end);
}

static void
add_batch(GroupOp *group, int count)
{
	Store *store = group->base.stores[0];
	const Vector *sign_vector = op_vector(group->base.op.input, group->base.flow->sign);
	KeyRows *key_rows_of[BATCH_ROWS];
	Code groups[BATCH_ROWS];
	int8 signs[BATCH_ROWS];
	RowIndex firsts[BATCH_ROWS];
	int nfirsts = 0;
	int side = 0;

	store_enter(store, group->keys, count, key_rows_of);
	for (int row = 0; row < count; row++)
	{
		if (key_rows_of[row]->round != store->round && store_touch(store, key_rows_of[row]))
		{
			take_up_group(group, key_rows_of[row]);
			firsts[nfirsts++] = (RowIndex) row;
		}
		groups[row] = key_rows_of[row]->slot + 1;
		signs[row] = (int8) sign_at(sign_vector, row);
		group->sizes[groups[row] - 1] += signs[row];
	}
	rows_append(&group->firsts, group->passed, (Selection){nfirsts, firsts});
	for (int row = 0; group->spellings != NULL && row < count; row++)
	{
		show_spelling(group, key_rows_of[row]);
		spellings_count(group->spellings, group->passed, row, signs[row]);
	}

	for (const StoredCall *call = group->calls; call < group->calls + group->ncalls; call++)
	{
		if (call->aggregator != NULL && as_group(group->base.op.plan)->only_adds)
			aggregator_add(call->aggregator, groups, count);
		else if (call->aggregator != NULL)
			aggregator_change(call->aggregator, groups, signs, count);
		else if (call->sorted != NULL)
			keep_rows(group, call, side++, groups, signs, count);
	}
	if (group->rows != NULL)
		keep_rows(group, NULL, side, groups, signs, count);
}

static void
repeat_calls(GroupOp *group)
{
	int ntouched = list_length(group->base.stores[0]->touched);
	Op *inner = group->inner;
	const Vector *slots =
		group->base.stores[0]->nkeys > 0 ? op_vector(inner, group->base.plan->number) : NULL;
	int count;

	for (int slot = 0; slot < ntouched; slot++)
	{
		const KeyRows *rows = group->sides[(Size) (slot + 1) * group->nsides - 1];

		stateful_emit_walk(group->replay,
						   (Walk){key_rows_end(rows, BEFORE), .sign = 1, .number = slot});
	}

	/* A group that has no rows left points at another's results, which are never shown. */
	group->repeated_row = MemoryContextAllocZero(group->round, sizeof(uint32) * ntouched);
	rows_init(&group->repeated, group->round, inner->vectors, inner->ncolumns);
	for (op_rewind(inner, ALL_ROWS); (count = op_next(inner)) > 0;)
	{
		for (int row = 0; row < count; row++)
			group->repeated_row[slots ? slots->values[row] : 0] = group->repeated.nrows + row;
		rows_append(&group->repeated, inner->vectors, first_rows(count));
	}
}

static bool
is_alive(const GroupOp *group, int slot)
{
	return group->sizes[slot] > 0 || group->base.stores[0]->nkeys == 0;
}

static void
read_results(const GroupOp *group, int first, int count)
{
	const Store *store = group->base.stores[0];
	int nrepeated = 0;
	int side = 0;

	for (const StoredCall *call = group->calls; call < group->calls + group->ncalls; call++)
	{
		Vector *result = store->vectors[call->result];

		if (call->aggregator != NULL)
			stored_call_save(call, store, first, count);
		for (int row = 0; call->sorted != NULL && row < count; row++)
		{
			NullableDatum value =
				stored_call_pick(call, group->sides[(Size) (first + row) * group->nsides + side]);

			vector_put(result, row, value.value, value.isnull);
		}
		for (int row = 0; call->plan->mode == CALL_REPEATS && row < count; row++)
		{
			NullableDatum value = {0, true};

			if (is_alive(group, first + row))
				value = buffered_value(&group->repeated.columns[nrepeated],
									   group->repeated_row[first + row]);
			vector_put(result, row, value.value, value.isnull);
		}
		side += call->sorted != NULL;
		nrepeated += call->plan->mode == CALL_REPEATS;
	}
}

static bool
has_same_results(const GroupOp *group, const Row *old, const Row *new)
{
	const Store *store = group->base.stores[0];

	for (const StoredCall *call = group->calls; call < group->calls + group->ncalls; call++)
	{
		int i = call->result;

		if (row_nulls(store, old)[i] != row_nulls(store, new)[i] ||
			(old->values[i] != new->values[i] &&
			 compare_images(old->values[i], new->values[i], store->vectors[i]->type) != 0))
			return false;
	}
	return true;
}

/*
 * If rows only come, it matters only whether the group has any.  The exact count would depend on
 * how the input was aggregated in slices, and would make equal states look different.
 */
static int64
stored_size(const GroupOp *group, const KeyRows *key_rows)
{
	int64 size = group->sizes[key_rows->slot];

	return as_group(group->base.op.plan)->only_adds ? Min(size, 1) : size;
}

static void
update_final_group(GroupOp *group, KeyRows *key_rows, int row)
{
	Store *store = group->base.stores[0];
	bool is_due =
		!group->base.is_interrupted && store_input_settles(store, row) <= group->base.flow->horizon;

	if (is_alive(group, (int) key_rows->slot) && !is_due)
	{
		store_replace(store, key_rows, row)->inputs = stored_size(group, key_rows);
		return;
	}
	if (key_rows->root != NULL)
		store_set_count(store, (Row *) key_rows->root, 0);
	if (is_alive(group, (int) key_rows->slot))
		stateful_emit(&group->base, stateful_change_side(&group->base, 0, NULL, row, 1), NULL, 1,
					  0);
}

static void
update_group(GroupOp *group, KeyRows *key_rows, int row)
{
	Store *store = group->base.stores[0];
	Row *old = (Row *) key_rows->root;
	Row *new = NULL;
	bool is_respelled = false;

	if (group->spellings != NULL)
	{
		show_spelling(group, key_rows);
		is_respelled = spellings_choose(group->spellings, group->sizes[key_rows->slot]);
	}
	for (int i = 0; i < group->npassed; i++)
	{
		NullableDatum value =
			is_respelled ? group->spellings->shown[i] : passed_value(group, key_rows, i);

		vector_put(store->vectors[i], row, value.value, value.isnull);
	}
	if (store->keeps_settled)
	{
		update_final_group(group, key_rows, row);
		return;
	}
	if (is_alive(group, (int) key_rows->slot))
	{
		new = store_replace(store, key_rows, row);
		new->inputs = stored_size(group, key_rows);
	}
	else if (old != NULL)
		store_set_count(store, old, 0);

	if (old != NULL && new != NULL && !is_respelled && has_same_results(group, old, new))
		return;
	stateful_emit(&group->base, old, NULL, old ? -1 : 0, 0);
	stateful_emit(&group->base, new, NULL, new ? 1 : 0, 0);
}

static void
end_round(GroupOp *group)
{
	Store *store = group->base.stores[0];

	/* Without keys there is one group, even of no rows. */
	if (store->nkeys == 0 && store->touched == NIL)
	{
		KeyRows *key_rows;

		store_enter(store, NULL, 1, &key_rows);
		if (key_rows->root == NULL && store_touch(store, key_rows))
			take_up_group(group, key_rows);
	}
	if (group->rows != NULL && store->touched != NIL)
		repeat_calls(group);
	for (int first = 0; first < list_length(store->touched); first += BATCH_ROWS)
	{
		int count = Min(list_length(store->touched) - first, BATCH_ROWS);

		CHECK_FOR_INTERRUPTS();
		context_empty(group->base.op.scratch);
		read_results(group, first, count);
		for (int row = 0; row < count; row++)
			update_group(group, list_nth(store->touched, first + row), row);
	}
}

static bool
group_advance(StatefulOp *self)
{
	GroupOp *group = (GroupOp *) self;
	int count;

	if (self->phase > 0)
		return self->stores[0]->keeps_settled && !self->is_interrupted &&
			   stateful_release(self, self->flow->horizon, 1);
	self->phase++;
	begin_round(group);
	while ((count = stateful_next_in_round(self, 0)) > 0)
		add_batch(group, evaluate_calls(group, count));
	end_round(group);
	return true;
}

Op *
group_create(Executable *executable, const Physical *plan, const Bitmapset *needed)
{
	const GroupPlan *details = as_group(plan);
	const Shape *shape = &details->flow.shapes[0];
	Bitmapset *columns = shape->keys ? bms_del_member(bms_union(needed, shape_columns(shape)),
													  executable->flow->sign) :
									   NULL;
	GroupOp *group = stateful_make(sizeof(GroupOp), executable, plan, columns, false);
	Op *input = group->base.op.input;
	Op *layout = op_make(sizeof(Op), executable, plan);
	Bitmapset *shown;
	ListCell *cell;

	group->base.advance = group_advance;
	group->base.beside = group->round = executable_add_context(executable);
	group->passed = op_mirror_columns(layout, input, columns);
	group->npassed = layout->ncolumns;
	group->keys = evaluator_results(evaluators_compile(executable, input, shape->keys),
									list_length(shape->keys));
	group->calls = palloc0(sizeof(StoredCall) * list_length(details->calls));
	foreach(cell, details->calls)
	{
		group->calls[group->ncalls] =
			stored_call_make(lfirst(cell), input, group->round, layout, &columns);
		group->nsides += group->calls[group->ncalls++].sorted != NULL;
	}
	if (details->flow.inner != NULL)
	{
		group->rows = flow_add_store(executable->flow, input, details->repeated, shape);
		group->inner = stateful_make_inner(&group->base, group->rows, NULL, &group->replay);
		group->nsides++;
	}
	group->base.stores[0] = flow_add_store(executable->flow, layout, columns, shape);
	group->base.stores[0]->one_per_key = true;
	group->base.stores[0]->keeps_settled = details->is_final;
	if (shape->keys != NIL)
		group->spellings = spellings_create(&group->base, group->base.stores[0], group->npassed);

	/* Show all keys and results, so that queries that use different ones can share it. */
	shown = bms_union(needed, shape_columns(shape));
	foreach(cell, details->calls)
		shown = bms_add_member(shown, ((GroupCall *) lfirst(cell))->result);
	stateful_show(&group->base, shown);
	if (!details->is_final)
		stateful_consolidate_rounds(&group->base);
	return &group->base.op;
}
