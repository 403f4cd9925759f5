/*
 * stream_options.c
 *	  Reads and writes the labels of streams.
 */
#include "postgres.h"

#include "datatype/timestamp.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "catalog/invalidation.h"
#include "catalog/stream_options.h"

#define CONSUMERS_KEY "consumers"

/* So that adding one to a timestamp cannot overflow */
#define LONGEST_INTERVAL (INT64CONST(1000) * 365 * USECS_PER_DAY)

static const char *const option_names[] = {[OPTION_LATENESS] = "lateness",
										   [OPTION_IDLE_TIMEOUT] = "idle_timeout",
										   [OPTION_RETENTION] = "retention",
										   [OPTION_MAX_FUTURE] = "max_future",
										   [OPTION_MAX_SIZE] = "max_size"};

StreamOption
stream_option_named(const char *name)
{
	for (int option = 0; option < STREAM_OPTIONS; option++)
	{
		if (strcmp(option_names[option], name) == 0)
			return option;
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unrecognized option \"weir.%s\"", name),
			errhint("A stream has weir.event_time, weir.lateness, weir.idle_timeout, "
					"weir.retention, weir.max_size and weir.max_future."));
	pg_unreachable();
}

int64
interval_microseconds(Datum interval)
{
	const Interval *span = DatumGetIntervalP(interval);
	double days = (double) span->month * DAYS_PER_MONTH + span->day;
	double total = days * USECS_PER_DAY + (double) span->time;

	return (int64) Max(Min(total, LONGEST_INTERVAL), -LONGEST_INTERVAL);
}

typedef struct Amount
{
	const char *name;
	const char *example;
} Amount;

static void
name_option_in_error(void *arg)
{
	errcontext("option weir.%s", ((Amount *) arg)->name);
	errhint("Write it like '%s'.", ((Amount *) arg)->example);
}

/* IntervalStyle says how far a leading sign reaches, and a label is read by every session. */
Datum
option_interval(const char *value)
{
	int style = IntervalStyle;
	volatile Datum interval = 0;

	IntervalStyle = INTSTYLE_POSTGRES;
	PG_TRY();
	{
		interval = DirectFunctionCall3(interval_in, CStringGetDatum(value),
									   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	}
	PG_FINALLY();
	{
		IntervalStyle = style;
	}
	PG_END_TRY();
	return interval;
}

int64
option_amount(const char *name, const char *value, bool is_size, bool may_be_zero)
{
	Amount amount = {name, is_size ? "10 GB" : "5 min"};
	ErrorContextCallback context = {error_context_stack, name_option_in_error, &amount};
	int64 parsed;

	error_context_stack = &context;
	if (is_size)
		parsed = DatumGetInt64(DirectFunctionCall1(pg_size_bytes, CStringGetTextDatum(value)));
	else
		parsed = interval_microseconds(option_interval(value));
	error_context_stack = context.previous;

	if (parsed < 0 || (parsed == 0 && !may_be_zero))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				may_be_zero ? errmsg("weir.%s cannot be negative", name) :
							  errmsg("weir.%s must be above zero", name),
				errhint("Write it like '%s', or RESET it.", amount.example));
	return parsed;
}

int64
stream_option_parse(StreamOption option, const char *value)
{
	if (value == NULL && option != OPTION_MAX_FUTURE)
		return OPTION_UNSET;
	return option_amount(option_names[option], value ? value : DEFAULT_MAX_FUTURE,
						 option == OPTION_MAX_SIZE,
						 option == OPTION_LATENESS || option == OPTION_MAX_FUTURE);
}

StreamLabel
stream_label_parse(const char *json)
{
	StreamLabel label = {0};
	ListCell *cell;

	foreach(cell, label_parse(json))
	{
		const DefElem *field = lfirst(cell);

		if (strcmp(field->defname, CONSUMERS_KEY) == 0)
			label.consumers = list_concat_unique(NIL, field_strings(field));
		else
			label.options[stream_option_named(field->defname)] = field_string(field);
	}
	return label;
}

StreamLabel
stream_label_read(Oid relid)
{
	return stream_label_parse(label_get(relid, 0));
}

void
stream_label_write(Relation rel, const StreamLabel *label)
{
	List *fields = NIL;

	for (int option = 0; option < STREAM_OPTIONS; option++)
	{
		if (label->options[option] != NULL)
			fields = fields_with(fields, option_names[option],
								 (Node *) makeString(label->options[option]));
	}
	label_set(RelationGetRelid(rel), 0,
			  label_format(fields_with(fields, CONSUMERS_KEY, (Node *) label->consumers)));
}

static AttrNumber
find_event_time(Relation rel)
{
	for (int column = RelationGetNumberOfAttributes(rel); column > 0; column--)
	{
		if (label_get(RelationGetRelid(rel), (AttrNumber) column) != NULL)
			return (AttrNumber) column;
	}
	return 0;
}

void
stream_set_event_time(Relation rel, AttrNumber column)
{
	AttrNumber previous = find_event_time(rel);

	if (previous != 0)
		label_set(RelationGetRelid(rel), previous, NULL);
	if (column != 0)
		label_set(RelationGetRelid(rel), column, EVENT_TIME_LABEL);
}

StreamOptions
stream_options(Relation rel)
{
	uint64 generation = catalog_generation;
	StreamOptions options;
	StreamLabel label;

	if (rel->rd_amcache != NULL)
		return *(StreamOptions *) rel->rd_amcache;

	label = stream_label_read(RelationGetRelid(rel));
	options.event_time = find_event_time(rel);
	for (int option = 0; option < STREAM_OPTIONS; option++)
		options.values[option] = stream_option_parse(option, label.options[option]);

	/*
	 * Cache the options only if no invalidation came while we read them, since it would not come
	 * again.
	 */
	if (generation == catalog_generation)
		rel->rd_amcache = memcpy(MemoryContextAlloc(CacheMemoryContext, sizeof(options)), &options,
								 sizeof(options));
	return options;
}
