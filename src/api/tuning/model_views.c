/*
 * model_views.c
 *	  The function behind weir.models.
 */
#include "postgres.h"

#include <math.h>

#include "common/shortest_dec.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "api/api.h"
#include "api/streams/glance.h"
#include "api/tuning/tuning_api.h"
#include "api/view_row.h"
#include "catalog/declaration.h"
#include "catalog/privileges.h"
#include "catalog/settings.h"
#include "tuning/models/density.h"
#include "tuning/models/drift.h"
#include "tuning/models/model.h"
#include "tuning/models/numbers.h"

/* With fewer, a spike could fall between two. */
#define CURVE_POINTS WAVELET_BINS

#define MAX_KEYS_SHOWN 32
#define MAX_KEY_BYTES 200

/* Gaps are counted in classes, each this many times as long as the last, from a microsecond. */
#define GAP_RATIO 2.0
#define GAP_CLASSES 48

/* What the rows about one column, or about arrivals, have in common */
typedef struct ModelRows
{
	FunctionCallInfo fcinfo;
	const char *source;
	const char *kind;
	const Sample *sample;
	const char *attribute;
	const ColumnModel *model;
	double drift;
	StringInfoData points;
} ModelRows;

static void
add_point(ModelRows *rows, const char *x, double y)
{
	if (isfinite(y))
		appendStringInfo(&rows->points, "%s[%s, %.6g]", rows->points.len > 0 ? ", " : "", x, y);
}

static void
add_model(ModelRows *rows, const char *name)
{
	const ColumnModel *model = rows->model;
	ViewRow row = {0};

	if (rows->points.len == 0)
		return;
	put_text(&row, rows->source);
	put_text(&row, rows->kind);
	put_text(&row, rows->attribute);
	put_text(&row, name);
	put_count(&row, rows->sample->nrows);
	put_number(&row, model ? model->null_fraction : 0, model != NULL);
	put_number(&row, model ? rint(model->light_values) + list_length(model->heavy) : 0,
			   model != NULL && isfinite(model->light_values));
	put_number(&row, rows->drift, true);
	put(&row, DirectFunctionCall1(jsonb_in, CStringGetDatum(psprintf("[%s]", rows->points.data))),
		true);
	put_number(&row, rows->sample->rate, rows->sample->rate > 0);
	add_result_row(rows->fcinfo, row.values, row.nulls);
	resetStringInfo(&rows->points);
}

static void
add_arrivals(ModelRows *rows)
{
	const Sample *sample = rows->sample;
	int counts[GAP_CLASSES] = {0};

	initStringInfo(&rows->points);
	rows->drift = column_drift(sample, -1);
	for (int i = 0; i < sample->ngaps; i++)
		counts[(int) Min(rint(log(Max(sample->gaps[i] * USECS_PER_SEC, 1)) / log(GAP_RATIO)),
						 GAP_CLASSES - 1)]++;
	for (int i = 0; i < GAP_CLASSES; i++)
	{
		if (counts[i] > 0)
			add_point(rows, double_to_shortest_decimal(pow(GAP_RATIO, i) / USECS_PER_SEC),
					  (double) counts[i] / sample->ngaps);
	}
	add_model(rows, "gaps");
	for (int hour = 0; hour < HOURS; hour++)
	{
		if (sample->cycle[hour] >= 0)
			add_point(rows, psprintf("%d", hour), sample->cycle[hour]);
	}
	add_model(rows, "cycle");
}

static void
add_curve(ModelRows *rows, const Density *density, double (*estimate)(const Density *, double),
		  const char *name)
{
	for (int i = 0; i < CURVE_POINTS; i++)
	{
		double x = density->low + (density->high - density->low) * ((i + 0.5) / CURVE_POINTS);

		add_point(rows, double_to_shortest_decimal(x), estimate(density, x));
	}
	add_model(rows, name);
}

static void
add_keys(ModelRows *rows)
{
	const SampleColumn *column = rows->model->column;
	Oid output;
	bool is_varlena;
	ListCell *cell;

	getTypeOutputInfo(column->type, &output, &is_varlena);
	foreach(cell, list_truncate(list_copy(rows->model->heavy), MAX_KEYS_SHOWN))
	{
		const HeavyHitter *hitter = lfirst(cell);
		char *text = OidOutputFunctionCall(output, column->values[hitter->row].value);
		StringInfo quoted = makeStringInfo();

		escape_json(quoted, pnstrdup(text, pg_mbcliplen(text, (int) strlen(text), MAX_KEY_BYTES)));
		add_point(rows, quoted->data, hitter->fraction);
	}
}

static void
add_column(ModelRows *rows, int column, const char *attribute)
{
	const Density *density = type_is_time(rows->sample->columns[column].type) ?
								 NULL :
								 column_density(rows->sample, column);

	CHECK_FOR_INTERRUPTS();
	rows->attribute = attribute;
	rows->drift = column_drift(rows->sample, column);
	rows->model = column_model(rows->sample, column);
	add_keys(rows);

	/* A column with neither heavy hitters nor a density still has its figures. */
	appendStringInfoString(&rows->points, density == NULL ? " " : "");
	add_model(rows, "keys");
	if (density == NULL)
		return;
	add_curve(rows, density, density_by_kernel, "kernel");
	add_curve(rows, density, density_by_wavelet, "wavelet");
}

static void
add_stream(FunctionCallInfo fcinfo, StreamReader *reader)
{
	Relation rel = reader->directory.stream;
	Oid relid = RelationGetRelid(rel);
	ModelRows rows = {.fcinfo = fcinfo, .kind = "stream", .sample = sample_of_stream(reader)};
	bool sees_values = may_see_values(relid);
	int column = 0;

	if (rows.sample == NULL)
		return;
	rows.source = DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relid)));
	add_arrivals(&rows);
	for (int i = 0; sees_values && i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), i);

		if (!attribute->attisdropped && column++ != rows.sample->event_time)
			add_column(&rows, column - 1, NameStr(attribute->attname));
	}
}

/*
 * Parameters were sent by other roles, and most are values of the rows that they found.  So they
 * are shown only to a role that may read those rows.
 */
static bool
may_see_parameters(const char *name)
{
	const StatementVersion *version = NULL;
	StatementEntry entry;

	return may_see_all() && statement_inspect(name, &entry, (const void **) &version) &&
		   may_read_statement(&entry, SOURCE_TABLES);
}

static void
add_statement(FunctionCallInfo fcinfo, const Declaration *declaration)
{
	List *labels = NIL;
	ModelRows rows = {.fcinfo = fcinfo,
					  .source = declaration->name,
					  .kind = "parameters",
					  .sample = sample_of_statement(declaration->name, &labels)};

	if (rows.sample == NULL)
		return;
	add_arrivals(&rows);
	if (!may_see_parameters(declaration->name))
		return;
	for (int i = 0; i < rows.sample->ncolumns; i++)
		add_column(&rows, i, psprintf("$%d", list_nth_int(labels, i)));
}

WEIR_FUNCTION(weir_model_status);
Datum
weir_model_status(PG_FUNCTION_ARGS)
{
	int patience_ms = GLANCE_PATIENCE_MS;
	ListCell *cell;

	require_preload();
	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, visible_streams())
	{
		StreamReader *reader = glance_begin(lfirst_oid(cell), &patience_ms);

		if (reader != NULL)
			add_stream(fcinfo, reader);
		glance_end(reader);
	}
	foreach(cell, declarations_read())
	{
		if (may_see_declaration(((Declaration *) lfirst(cell))->owner))
			add_statement(fcinfo, lfirst(cell));
	}
	return (Datum) 0;
}
