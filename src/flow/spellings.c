/*
 * spellings.c
 *	  Counts the spellings that a group does not show.
 */
#include "postgres.h"

#include "flow/spellings.h"

Spellings *
spellings_create(const StatefulOp *owner, const Store *groups, int ncolumns)
{
	const Shape *shape = &owner->plan->shapes[0];
	Bitmapset *kept = bms_union(owner->plan->spelled, shape_columns(shape));
	Bitmapset *columns = NULL;
	Spellings *spellings;
	Op *layout;

	if (owner->plan->spelled == NULL)
		return NULL;
	layout = op_make(sizeof(Op), owner->op.executable, owner->op.plan);
	spellings = palloc(sizeof(Spellings));
	spellings->is_spelled = palloc(sizeof(bool) * ncolumns);
	spellings->is_kept = palloc(sizeof(bool) * ncolumns);
	spellings->shown = palloc(sizeof(NullableDatum) * ncolumns);
	for (int i = 0; i < ncolumns; i++)
	{
		op_add_column(layout, groups->ids[i]);
		columns = bms_add_member(columns, groups->ids[i]);
		spellings->is_spelled[i] = bms_is_member(groups->ids[i], owner->plan->spelled);
		spellings->is_kept[i] = bms_is_member(groups->ids[i], kept);
	}
	spellings->others = flow_add_store(owner->flow, layout, columns, shape);
	spellings->others->is_weighed = true;
	spellings->others->is_annex = true;
	return spellings;
}

void
spellings_show_row(Spellings *spellings, const Store *groups, const Row *row)
{
	for (int i = 0; i < spellings->others->ncolumns; i++)
		spellings->shown[i] = (NullableDatum){row->values[i], row_nulls(groups, row)[i]};
}

static bool
is_spelled_as_shown(const Spellings *spellings, Vector *const *columns, int row)
{
	for (int i = 0; i < spellings->others->ncolumns; i++)
	{
		NullableDatum shown = spellings->shown[i];

		if (spellings->is_spelled[i] &&
			(shown.isnull != vector_is_null(columns[i], row) ||
			 (!shown.isnull &&
			  compare_images(shown.value, vector_value(columns[i], row), columns[i]->type) != 0)))
			return false;
	}
	return true;
}

/* 0.1.0 counted no spellings, so a row that goes and is not found counts as one that is shown. */
void
spellings_count(Spellings *spellings, Vector *const *columns, int row, int sign)
{
	Store *others = spellings->others;
	KeyRows *key_rows;

	if (is_spelled_as_shown(spellings, columns, row))
		return;
	for (int i = 0; i < others->ncolumns; i++)
		vector_put(others->vectors[i], 0, vector_value(columns[i], row),
				   !spellings->is_kept[i] || vector_is_null(columns[i], row));
	store_enter(others, others->key_vectors, 1, &key_rows);
	(void) store_change(others, key_rows, 0, sign);
}

bool
spellings_choose(Spellings *spellings, int64 nrows)
{
	Store *others = spellings->others;
	KeyRows *key_rows;
	Row *successor;

	if (store_is_empty(others))
		return false;
	for (int k = 0; k < others->nkeys; k++)
		vector_put(others->key_vectors[k], 0, spellings->shown[others->key_columns[k]].value,
				   spellings->shown[others->key_columns[k]].isnull);
	store_enter(others, others->key_vectors, 1, &key_rows);
	if (store_weigh(key_rows) < Max(nrows, 1))
		return false;
	successor = store_select(key_rows, 0);
	for (int i = 0; i < others->ncolumns; i++)
	{
		if (spellings->is_spelled[i])
			spellings->shown[i] =
				(NullableDatum){successor->values[i], row_nulls(others, successor)[i]};
	}
	store_set_count(others, successor, 0);
	return true;
}
