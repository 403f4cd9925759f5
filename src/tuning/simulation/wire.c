/*
 * wire.c
 *	  Writes and reads subjects, with their samples.
 */
#include "postgres.h"

#include <math.h>

#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "catalog/confine.h"
#include "catalog/label.h"
#include "continuous/planning/definition.h"
#include "tuning/models/numbers.h"
#include "tuning/models/sample.h"
#include "tuning/simulation/wire.h"

/* A value's text follows this.  A null is empty. */
#define PRESENT "="

static DefElem *
find_field(const List *fields, const char *name)
{
	ListCell *cell;

	foreach(cell, fields)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return lfirst(cell);
	}
	return NULL;
}

void
wire_put(List **fields, const char *name, const char *text)
{
	DefElem *field = find_field(*fields, name);

	if (field == NULL)
		*fields = lappend(*fields, field = makeDefElem(pstrdup(name), NULL, -1));
	field->arg = (Node *) lappend((List *) field->arg, makeString(pstrdup(text)));
}

void
wire_put_number(List **fields, const char *name, double number)
{
	wire_put(fields, name, double_to_shortest_decimal(number));
}

int
wire_length(const List *fields, const char *name)
{
	const DefElem *field = find_field(fields, name);

	return field ? list_length(field_strings(field)) : 0;
}

static void __attribute__((noreturn)) report_malformed(const char *name)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid field \"%s\" in a message about a simulation", name),
			errhint("Both servers must run the same version of weir."));
	pg_unreachable();
}

char *
wire_get(const List *fields, const char *name, int place)
{
	if (place >= wire_length(fields, name))
		report_malformed(name);
	return strVal(list_nth(field_strings(find_field(fields, name)), place));
}

double
wire_get_number(const List *fields, const char *name, int place)
{
	double number = DatumGetFloat8(
		DirectFunctionCall1(float8in, CStringGetDatum(wire_get(fields, name, place))));

	if (!isfinite(number))
		report_malformed(name);
	return number;
}

static char *
sample_to_text(const Sample *sample)
{
	List *fields = NIL;

	wire_put_number(&fields, "rows", sample->nrows);
	wire_put_number(&fields, "event_time", sample->event_time);
	wire_put_number(&fields, "rate", sample->rate);
	wire_put(&fields, "newest", psprintf(INT64_FORMAT, sample->newest));
	for (int i = 0; i < sample->ngaps; i++)
		wire_put_number(&fields, "gaps", sample->gaps[i]);
	for (int hour = 0; hour < HOURS; hour++)
		wire_put_number(&fields, "cycle", sample->cycle[hour]);
	for (const SampleColumn *column = sample->columns; column < sample->columns + sample->ncolumns;
		 column++)
	{
		Oid output;
		bool is_varlena;

		wire_put(&fields, "types", format_type_be_qualified(column->type));
		getTypeOutputInfo(column->type, &output, &is_varlena);
		for (const NullableDatum *value = column->values; value < column->values + sample->nrows;
			 value++)
			wire_put(&fields, "values",
					 value->isnull ?
						 "" :
						 psprintf(PRESENT "%s", OidOutputFunctionCall(output, value->value)));
	}
	return label_format(fields);
}

static void
read_column(SampleColumn *column, const List *fields, int first, int nrows)
{
	Oid input;
	Oid parameter;

	getTypeInputInfo(column->type, &input, &parameter);
	for (int row = 0; row < nrows; row++)
	{
		char *text = wire_get(fields, "values", first + row);

		CHECK_FOR_INTERRUPTS();
		column->values[row].isnull = text[0] == '\0';
		column->values[row].value =
			text[0] == '\0' ? 0 :
							  OidInputFunctionCall(input, text + strlen(PRESENT), parameter, -1);
	}
}

static Sample *
sample_from_text(const char *text)
{
	const List *fields = label_parse(text);
	double nrows = wire_get_number(fields, "rows", 0);
	double event_time = wire_get_number(fields, "event_time", 0);
	List *types = NIL;
	Sample *sample;

	for (int i = 0; i < wire_length(fields, "types"); i++)
		types = lappend_oid(types, DatumGetObjectId(DirectFunctionCall1(
									   regtypein, CStringGetDatum(wire_get(fields, "types", i)))));
	if (nrows < 1 || nrows > SAMPLE_ROWS || event_time >= list_length(types) ||
		(event_time >= 0 && !type_is_time(list_nth_oid(types, (int) event_time))))
		report_malformed("rows");
	sample = sample_make(types, (int) nrows);
	sample->event_time = (int) Max(event_time, -1);
	sample->rate = wire_get_number(fields, "rate", 0);
	sample->newest = pg_strtoint64(wire_get(fields, "newest", 0));
	sample->ngaps = wire_length(fields, "gaps");
	sample->gaps = palloc(sizeof(double) * sample->ngaps);
	for (int i = 0; i < sample->ngaps; i++)
		sample->gaps[i] = fabs(wire_get_number(fields, "gaps", i));
	for (int hour = 0; hour < HOURS; hour++)
		sample->cycle[hour] = wire_get_number(fields, "cycle", hour);
	for (int i = 0; i < sample->ncolumns; i++)
		read_column(&sample->columns[i], fields, i * sample->nrows, sample->nrows);
	return sample;
}

List *
subject_to_fields(const Subject *subject)
{
	const Declaration *declaration = &subject->declaration;
	int level = use_exact_settings();
	List *fields = NIL;
	ListCell *cell;

	wire_put(&fields, "name", declaration->name);
	wire_put(&fields, "owner", GetUserNameFromId(declaration->owner, false));
	wire_put(&fields, "search_path", declaration->search_path);
	wire_put(&fields, "sql", declaration->sql);
	wire_put(&fields, "plan", declaration->plan);
	foreach(cell, declaration->type_names)
		wire_put(&fields, "types", lfirst(cell));
	if (subject->is_query)
		wire_put(&fields, "label", subject->label);
	wire_put_number(&fields, "result_is_stream", subject->result_is_stream);
	wire_put_number(&fields, "writing_us", subject->writing_us);
	wire_put_number(&fields, "step_us", subject->step_us);
	foreach(cell, subject->samples)
		wire_put(&fields, "samples", sample_to_text(lfirst(cell)));
	AtEOXact_GUC(false, level);
	return fields;
}

Subject *
subject_from_fields(const List *fields)
{
	Subject *subject = palloc0(sizeof(Subject));
	Declaration *declaration = &subject->declaration;
	int level = use_exact_settings();
	Caller caller;

	declaration->name = wire_get(fields, "name", 0);
	declaration->owner = get_role_oid(wire_get(fields, "owner", 0), false);
	declaration->search_path = wire_get(fields, "search_path", 0);
	declaration->sql = wire_get(fields, "sql", 0);
	declaration->plan = wire_get(fields, "plan", 0);
	for (int i = 0; i < wire_length(fields, "types"); i++)
		declaration->type_names = lappend(declaration->type_names, wire_get(fields, "types", i));
	subject->is_query = wire_length(fields, "label") > 0;
	subject->label = subject->is_query ? wire_get(fields, "label", 0) : NULL;
	subject->result_is_stream = wire_get_number(fields, "result_is_stream", 0) != 0;
	subject->writing_us = wire_get_number(fields, "writing_us", 0);
	subject->step_us = wire_get_number(fields, "step_us", 0);

	/* Reading a value can run users' code, such as the constraints of a domain within it. */
	caller = act_as_owner(declaration->owner, "pg_catalog");
	for (int i = 0; i < Max(wire_length(fields, "samples"), 1); i++)
		subject->samples =
			lappend(subject->samples, sample_from_text(wire_get(fields, "samples", i)));
	return_to_caller(caller);
	AtEOXact_GUC(false, level);
	return subject;
}
