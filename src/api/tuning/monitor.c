/*
 * monitor.c
 *	  weir.monitor, which joins a watch's figures to the lines of weir.explain.
 */
#include "postgres.h"

#include "funcapi.h"

#include "api/api.h"
#include "api/tuning/tuning_api.h"
#include "api/view_row.h"
#include "catalog/stream_options.h"
#include "continuous/running/step.h"
#include "engine/synopses/version.h"

#define LONGEST_LEASE_US USECS_PER_HOUR
#define INDENT 2

typedef struct Line
{
	char *text;
	int depth;
	int parent;		 /* or -1 */
	bool is_heading; /* it has no operator of its own */
	int ninputs;
	int64 rows;
	int64 input_rows;
	int64 nanoseconds;
	int64 input_nanoseconds;
} Line;

/* A statement's first line, and each subplan's, only names what is below it. */
static int
read_lines(Line *lines, const char *text, bool has_headings, Watch *watch)
{
	int count = 0;

	for (const char *end; count < MAX_WATCHED_LINES && (end = strchr(text, '\n')) != NULL;
		 text = end + 1)
	{
		Line *line = &lines[count];
		int spaces = (int) strspn(text, " ");

		if (has_headings && strncmp(text, "Synopsis", strlen("Synopsis")) == 0)
			break;
		*line = (Line){.text = pnstrdup(text + spaces, end - text - spaces),
					   .depth = spaces / INDENT,
					   .parent = count - 1,
					   .is_heading = has_headings && spaces == 0,
					   .rows = (int64) pg_atomic_read_u64(&watch->lines[count].rows),
					   .nanoseconds = (int64) pg_atomic_read_u64(&watch->lines[count].nanoseconds)};
		while (line->parent >= 0 && lines[line->parent].depth >= line->depth)
			line->parent--;
		if (line->parent >= 0)
		{
			lines[line->parent].ninputs++;
			lines[line->parent].input_rows += line->rows;
			lines[line->parent].input_nanoseconds += line->nanoseconds;
		}
		count++;
	}
	return count;
}

static void
add_line(FunctionCallInfo fcinfo, const Line *line, int number, Watch *watch)
{
	double seconds = (double) (GetCurrentTimestamp() - watch->since) / USECS_PER_SEC;
	int64 rows_out = line->is_heading ? line->input_rows : line->rows;
	int64 rows_in = line->ninputs > 0 ? line->input_rows : rows_out;
	ViewRow row = {0};

	put(&row, Int32GetDatum(number + 1), true);
	put(&row, Int32GetDatum(line->parent >= 0 ? line->parent + 1 : 1), number > 0);
	put_text(&row, line->text);
	put_count(&row, rows_in);
	put_count(&row, rows_out);
	put_number(&row, seconds > 0 ? (double) rows_out / seconds : 0, true);
	put_number(&row, (double) rows_out / (double) Max(rows_in, 1), rows_in > 0);
	put_number(&row, (double) Max(line->nanoseconds - line->input_nanoseconds, 0) / 1e6, true);
	put_count(&row, pg_atomic_read_u64(&watch->lines[number].bytes));
	put_number(&row, seconds, true);
	add_result_row(fcinfo, row.values, row.nulls);
}

WEIR_FUNCTION(weir_monitor);
Datum
weir_monitor(PG_FUNCTION_ARGS)
{
	NamedPlan plan = find_named_plan(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	int64 lease = interval_microseconds(PG_GETARG_DATUM(1));
	const StatementBuild *build = plan.query ? NULL : build_in_memory(plan.declaration);
	const char *text;
	Line *lines = palloc(sizeof(Line) * MAX_WATCHED_LINES);
	Watch *watch;
	int count;

	if (plan.query == NULL && build == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("statement \"%s\" has no plan in memory", plan.declaration->name),
				errhint("The view weir.statements says why."));
	text = build ? build->description : query_explain(plan.query);
	if (lease < 0 || lease > LONGEST_LEASE_US)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a subscription lasts from 0 to 1 hour"),
				errhint("Call weir.monitor again to prolong it."));
	watch = watch_subscribe(build ? build->serial : query_plan_identity(plan.query),
							GetCurrentTimestamp() + lease);
	count = read_lines(lines, text, build != NULL, watch);
	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; i < count; i++)
		add_line(fcinfo, &lines[i], i, watch);
	return (Datum) 0;
}
