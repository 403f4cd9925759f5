/*
 * source_clocks.c
 *	  The clocks that a query starts from: a stream's event time, or the columns of another
 *	  query's result, as that query's label describes them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "catalog/label.h"
#include "continuous/planning/stage.h"
#include "stream/partitions.h"

/* A label has these for each clock, beside its column and its lag. */
enum
{
	SCALE_GRID,
	SCALE_ORIGIN,
	SCALE_UNIT,
	SCALE_MONTHS,
	SCALE_LENGTH,
	SCALE_ZONE,
	SCALE_FIELDS
};

/* And these for each clock of a result stream that the query goes by */
enum
{
	FOLLOWED_INPUT,
	FOLLOWED_COLUMN,
	FOLLOWED_LAG,
	FOLLOWED_SCALE,
	FOLLOWED_FIELDS = FOLLOWED_SCALE + SCALE_FIELDS
};

/* Another query's owner can write anything in its label. */
#define LONGEST_US (USECS_PER_DAY * 365000)
#define MOST_MONTHS 12000

ResultClock *
clock_of_result(const Clock *clock, int column)
{
	ResultClock *result = result_clock(column, clock->lag);
	const TimeScale *scale = &clock->scale;

	result->scale = clock_scale(clock);
	result->grid = clock->grid;
	result->origin = clock->grid != 0 ? clock->origin % clock->grid : 0;

	/* Months nest only if they count from the same one. */
	result->description =
		lappend(list_make5(number_text(clock->grid),
						   number_text(scale->months != 0 ? clock->origin : result->origin),
						   number_text(scale->unit), number_text(scale->months),
						   number_text(scale->length)),
				makeString(pstrdup(scale->zone ? pg_get_timezone_name(scale->zone) : "")));
	return result;
}

static int64
bounded_number(const List *strings, int n, int64 limit)
{
	return labs(nth_number(strings, n) % limit);
}

/* Returns false if a value of that type cannot be read so.  "strings" may be NIL. */
static bool
read_scale(Clock *clock, Oid type, const List *strings, int first)
{
	TimeScale *scale = &clock->scale;
	const char *zone = first + SCALE_ZONE < list_length(strings) ?
						   strVal(list_nth(strings, first + SCALE_ZONE)) :
						   "";

	clock->grid = bounded_number(strings, first + SCALE_GRID, LONGEST_US);
	clock->origin = nth_number(strings, first + SCALE_ORIGIN) % LONGEST_US;
	*scale = (TimeScale){type, bounded_number(strings, first + SCALE_UNIT, LONGEST_US),
						 (int) bounded_number(strings, first + SCALE_MONTHS, MOST_MONTHS),
						 bounded_number(strings, first + SCALE_LENGTH, LONGEST_US),
						 zone[0] != '\0' ? pg_tzset(zone) : NULL};
	if (zone[0] != '\0' && scale->zone == NULL)
		return false;
	if (type == INT4OID || type == INT8OID || type == FLOAT8OID || type == NUMERICOID)
		return scale->unit > 0;
	return type == TIMESTAMPTZOID || type == TIMESTAMPOID || type == DATEOID ||
		   type == TSTZRANGEOID;
}

/* The clock's lag and scale are set.  "attribute" is the input's. */
static void
add_clock(Stage *stage, InputPlan *input, Clock clock, int attribute)
{
	int column = list_nth_int(stage->plan->columns, attribute);
	Var *var = column_at(column)->var;
	CaseTestExpr *value = makeNode(CaseTestExpr);
	Guard *guard = palloc(sizeof(Guard));

	*value = (CaseTestExpr){value->xpr, var->vartype, -1, InvalidOid};
	*guard = (Guard){.input = input,
					 .column = (AttrNumber) source_attribute(stage->plan, column),
					 .value = (Expr *) value,
					 .is_range = clock.scale.type == TSTZRANGEOID,
					 .scale = clock_scale(&clock),
					 .lag = clock.lag,
					 .is_strictest = true};
	input->has_event_time = clock.is_raw;
	clock.expr = (Expr *) var;
	clock.guards = list_make1(guard);
	clock.is_exact = clock.is_raw || planner_state->options->format > QUERY_FORMAT_0_1;
	stage->clocks = lappend(stage->clocks, memcpy(palloc(sizeof(Clock)), &clock, sizeof(Clock)));
}

static void
add_described_clock(Stage *stage, InputPlan *input, Relation rel, const ResultClock *described,
					const List *strings, int first)
{
	Clock clock = {.lag = described->lag};

	if (described->column >= 1 && described->column <= RelationGetNumberOfAttributes(rel) &&
		read_scale(
			&clock,
			getBaseType(TupleDescAttr(RelationGetDescr(rel), described->column - 1)->atttypid),
			strings, first))
		add_clock(stage, input, clock, described->column);
}

static void
add_result_clocks(Stage *stage, InputPlan *input, Relation rel, const QueryOptions *source)
{
	List *scales = planner_state->options->format > QUERY_FORMAT_0_1 ? source->scales : NIL;
	ListCell *cell;

	foreach(cell, source->clocks)
		add_described_clock(stage, input, rel, lfirst(cell), scales,
							foreach_current_index(cell) * SCALE_FIELDS);
}

/* Returns false if the query's label has none for the input. */
static bool
add_followed_clocks(Stage *stage, InputPlan *input, Relation rel)
{
	const List *strings = planner_state->options->followed;
	bool has_any = false;

	for (int first = 0; first + FOLLOWED_FIELDS <= list_length(strings); first += FOLLOWED_FIELDS)
	{
		if (nth_number(strings, first + FOLLOWED_INPUT) != as_source(stage->plan)->input)
			continue;
		has_any = true;
		add_described_clock(
			stage, input, rel,
			result_clock((int) bounded_number(strings, first + FOLLOWED_COLUMN, PG_INT16_MAX),
						 nth_number(strings, first + FOLLOWED_LAG) % LONGEST_US),
			strings, first + FOLLOWED_SCALE);
	}
	return has_any;
}

/* The query of a result stream that passes on its watermark as it is, or NULL */
static const ContinuousQuery *
windowed_source(Relation rel)
{
	const ContinuousQuery *source = query_of_result(RelationGetRelid(rel));

	return source != NULL && source->options.scales != NIL && stream_options(rel).event_time == 0 ?
			   source :
			   NULL;
}

void
stage_add_source_clocks(Stage *stage, InputPlan *input, Relation rel)
{
	const QueryOptions *options = planner_state->options;
	const ContinuousQuery *source;

	if (!query_uses_clocks(options))
		return;
	if (input->is_table)
	{
		source = query_of_result(input->relid);
		input->is_punctual =
			source != NULL && (options->updates_late || !source->options.updates_late);
		if (source != NULL)
			add_result_clocks(stage, input, rel, &source->options);
	}
	else if (list_member_int(options->untimed, as_source(stage->plan)->input) ||
			 add_followed_clocks(stage, input, rel))
		return;
	else if (relation_event_time(rel) != 0)
		add_clock(stage, input, (Clock){.lag = 1, .is_raw = true}, relation_event_time(rel));
	else if (options->format > QUERY_FORMAT_0_1 && (source = windowed_source(rel)) != NULL)
		add_result_clocks(stage, input, rel, &source->options);
}

List *
followed_clocks(Relation rel, int input)
{
	const ContinuousQuery *source = windowed_source(rel);
	List *strings = NIL;
	ListCell *cell;

	foreach(cell, source ? source->options.clocks : NIL)
	{
		const ResultClock *clock = lfirst(cell);
		List *scale =
			list_copy_tail(source->options.scales, foreach_current_index(cell) * SCALE_FIELDS);

		if (list_length(scale) < SCALE_FIELDS)
			break;
		strings = list_concat(strings, list_make3(number_text(input), number_text(clock->column),
												  number_text(clock->lag)));
		strings = list_concat(strings, list_truncate(scale, SCALE_FIELDS));
	}
	return strings;
}
