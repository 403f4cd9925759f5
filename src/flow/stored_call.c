/*
 * stored_call.c
 *	  Moves aggregates' states between aggregators and stores.
 */
#include "postgres.h"

#include <math.h>

#include "utils/timestamp.h"

#include "compat/interval_sum.h"
#include "flow/stored_call.h"

static int
add_column(Op *layout, int id, Bitmapset **columns)
{
	if (id == 0)
		return -1;
	op_add_column(layout, id);
	*columns = bms_add_member(*columns, id);
	return layout->ncolumns - 1;
}

StoredCall
stored_call_make(const GroupCall *plan, const Op *input, MemoryContext context, Op *layout,
				 Bitmapset **columns)
{
	StoredCall call = {.plan = plan};

	call.result = add_column(layout, plan->result, columns);
	call.state = add_column(layout, plan->state, columns);
	call.inputs = add_column(layout, plan->inputs, columns);
	if (plan->mode == CALL_KEEPS_STATE)
		call.aggregator = aggregator_create(input, plan->call, plan->plan, context, NULL);
	else if (plan->mode == CALL_SORTS)
	{
		Bitmapset *value = plan->value ? bms_make_singleton(plan->value->varattno) : NULL;

		call.sorted = flow_add_store(input->executable->flow, input, value, &plan->shape);
		call.sorted->is_weighed = true;
	}
	return call;
}

static SavedState
from_older_state(const StoredCall *call, SavedState older)
{
	IntervalSum state = {0};

	if (!older.value.isnull && call->state >= 0)
		state = interval_sum_from_array(older.value.value);
	else if (!older.value.isnull)
		state = (IntervalSum){*DatumGetIntervalP(older.value.value),
							  call->inputs >= 0 ? older.inputs : 1};
	return (SavedState){{interval_sum_serialize(state), false}, state.count};
}

void
stored_call_load(const StoredCall *call, Code group, const Store *store, const Row *row)
{
	int column = call->state >= 0 ? call->state : call->result;
	SavedState saved;

	aggregator_grow(call->aggregator, group);
	if (row == NULL)
		return;
	saved = (SavedState){{row->values[column], row_nulls(store, row)[column]},
						 call->inputs >= 0 ? (int64) row->values[call->inputs] : 0};
	aggregator_load(call->aggregator, group,
					call->plan->has_older_state ? from_older_state(call, saved) : saved);
}

static NullableDatum
older_state(const StoredCall *call, NullableDatum serialized)
{
	IntervalSum state =
		serialized.isnull ? (IntervalSum){0} : interval_sum_deserialize(serialized.value);

	/* The older state has no room for the finite sum, which would be needed when that row goes. */
	if (call->inputs >= 0 && interval_is_infinite(&state.sum))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("cannot add an infinite interval to a sum that began before PostgreSQL 17"),
				errhint("Start the query afresh with weir.replace."));
	return (NullableDatum){interval_sum_to_array(state), false};
}

void
stored_call_save(const StoredCall *call, const Store *store, int first, int count)
{
	/* A final function may use up the state, so that is taken first. */
	for (int row = 0; (call->state >= 0 || call->inputs >= 0) && row < count; row++)
	{
		SavedState saved = aggregator_save(call->aggregator, first + row + 1);

		if (call->plan->has_older_state)
			saved.value = older_state(call, saved.value);
		if (call->state >= 0)
			vector_put(store->vectors[call->state], row, saved.value.value, saved.value.isnull);
		if (call->inputs >= 0)
			vector_put(store->vectors[call->inputs], row, (Datum) saved.inputs, false);
	}
	aggregator_finish(call->aggregator, first, count, store->vectors[call->result]);
}

static Datum
sorted_value(const Store *store, const Row *row)
{
	return row->values[store->format.sorter.keys[0].column];
}

static Datum
input_at(const Store *store, KeyRows *inputs, double position)
{
	return sorted_value(store, store_select(inputs, (int64) position));
}

/* The least and the greatest are found without counting the rest. */
static NullableDatum
pick_end(const Store *store, const KeyRows *inputs, Side side)
{
	const Row *end = row_present(key_rows_end(inputs, side), !side);

	return (NullableDatum){end ? sorted_value(store, end) : 0, end == NULL};
}

static NullableDatum
pick_value(const StoredCall *call, const KeyRows *inputs)
{
	const Row *first = row_present(key_rows_end(inputs, BEFORE), AFTER);
	int column = store_column(call->sorted, call->plan->value->varattno);

	if (first == NULL)
		return (NullableDatum){0, true};
	return (NullableDatum){first->values[column], row_nulls(call->sorted, first)[column]};
}

void
stored_call_offer(const StoredCall *call, KeyRows *inputs, int row)
{
	Store *store = call->sorted;
	Row *first = row_present(key_rows_end(inputs, BEFORE), AFTER);

	if (first != NULL && store_input_follows(store, row, first))
		return;

	/* Of rows with the same time the store's order picks one, so arrival makes no difference. */
	(void) stateful_change(store, inputs, row, 1);
	first = row_present(key_rows_end(inputs, BEFORE), AFTER);
	store_set_count(store, first, 1);
	store_drop_beyond(store, first, AFTER);
}

NullableDatum
stored_call_pick(const StoredCall *call, KeyRows *inputs)
{
	double fraction = call->plan->fraction;
	double count;
	double position;
	Datum low;
	double high;

	if (call->plan->value != NULL)
		return pick_value(call, inputs);
	if (inputs == NULL || fraction == 0 || fraction == 1)
		return pick_end(call->sorted, inputs, fraction == 0 ? BEFORE : AFTER);
	if ((count = (double) store_weigh(inputs)) == 0)
		return (NullableDatum){0, true};
	position =
		call->plan->interpolates ? fraction * (count - 1) : Max(ceil(fraction * count) - 1, 0);
	low = input_at(call->sorted, inputs, floor(position));
	if (position == floor(position))
		return (NullableDatum){low, false};
	high = DatumGetFloat8(input_at(call->sorted, inputs, ceil(position)));
	return (NullableDatum){Float8GetDatum(DatumGetFloat8(low) + (position - floor(position)) *
																	(high - DatumGetFloat8(low))),
						   false};
}
