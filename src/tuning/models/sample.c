/*
 * sample.c
 *	  Copies samples out of shared memory.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "engine/synopses/version.h"
#include "plan/matching/pattern.h"
#include "stream/stream_am.h"
#include "tuning/models/observe.h"
#include "tuning/models/sample.h"

/* An hour seen for less time says nothing of the cycle. */
#define LEAST_SECONDS_OF_HOUR 60

Sample *
sample_make(const List *types, int nrows)
{
	Sample *sample = palloc0(sizeof(Sample));
	ListCell *cell;

	sample->nrows = nrows;
	sample->event_time = -1;
	sample->columns = palloc(sizeof(SampleColumn) * list_length(types));
	foreach(cell, types)
		sample->columns[sample->ncolumns++] =
			(SampleColumn){getBaseType(lfirst_oid(cell)), palloc(sizeof(NullableDatum) * nrows)};
	return sample;
}

static void
read_rows(Sample *sample, SharedSample *shared)
{
	int row = 0;

	for (int i = 1; i <= SAMPLE_SEGMENTS; i++)
	{
		SampleSegment *segment = &shared->segments[(shared->newest_segment + i) % SAMPLE_SEGMENTS];
		char *cursor = segment->data;

		for (int end = row + segment->rows; row < end; row++)
		{
			for (SampleColumn *column = sample->columns;
				 column < sample->columns + sample->ncolumns; column++)
				column->values[row].value = datumRestore(&cursor, &column->values[row].isnull);
		}
	}
}

static void
read_arrivals(Sample *sample, const Arrivals *arrivals)
{
	sample->rate =
		arrivals->recent_seconds > 0 ? arrivals->recent_rows / arrivals->recent_seconds : 0;
	sample->newest = arrivals->newest;
	sample->ngaps = (int) Min(arrivals->ngaps, SAMPLE_GAPS);
	sample->gaps = palloc(sizeof(double) * sample->ngaps);
	for (int i = 0; i < sample->ngaps; i++)
		sample->gaps[i] = arrivals->gaps[i];
	for (int hour = 0; hour < HOURS; hour++)
		sample->cycle[hour] = arrivals->hour_seconds[hour] < LEAST_SECONDS_OF_HOUR ?
								  -1 :
								  arrivals->hour_rows[hour] / arrivals->hour_seconds[hour];
}

static Sample *
read_sample(Source source, uint64 layout, const List *types)
{
	SharedSample *shared = sample_copy(source, layout);
	Sample *sample;
	int nrows = 0;

	for (int i = 0; shared != NULL && i < SAMPLE_SEGMENTS; i++)
		nrows += shared->segments[i].rows;
	if (nrows == 0)
		return NULL;
	sample = sample_make(types, nrows);
	sample->source = source;
	sample->shared = shared;
	read_rows(sample, shared);
	read_arrivals(sample, &shared->arrivals);
	return sample;
}

Sample *
sample_of_stream(StreamReader *reader)
{
	Relation rel = reader->directory.stream;
	AttrNumber event_attribute = stream_options(rel).event_time;
	List *types = NIL;
	int event_time = -1;
	Sample *sample;

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), i);

		event_time = attribute->attnum == event_attribute ? list_length(types) : event_time;
		types = attribute->attisdropped ? types : lappend_oid(types, attribute->atttypid);
	}
	sample = read_sample((Source){MyDatabaseId, RelationGetRelid(rel), {0}},
						 stream_sample_layout(reader), types);
	if (sample != NULL)
		sample->event_time = event_time;
	return sample;
}

Sample *
sample_of_relation(Oid relid)
{
	Relation rel = stream_try_open(relid, AccessShareLock);
	Snapshot snapshot;
	StreamReader *reader;
	Sample *sample;

	if (rel == NULL)
		return NULL;
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	reader = reader_begin(rel, snapshot);
	sample = sample_of_stream(reader);
	reader_end(reader);
	UnregisterSnapshot(snapshot);
	relation_close(rel, AccessShareLock);
	return sample;
}

/* The published pattern, unlike the declaration, is sure to have the types that were sampled. */
Sample *
sample_of_statement(const char *name, List **labels)
{
	MemoryContext pins =
		AllocSetContextCreate(CurrentMemoryContext, "weir pin", ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(pins);
	const StatementVersion *version = NULL;
	const PublishedPattern *published = NULL;
	Source source = {MyDatabaseId, InvalidOid, {0}};
	StatementEntry entry;
	Pattern *pattern = NULL;

	if (statement_inspect(name, &entry, (const void **) &version) && version != NULL)
	{
		source.statement = (StatementRef){version->build->number, version->build->pattern_serial};
		published = published_pin(&statement_entry(source.statement.number)->pattern, pins);
	}
	MemoryContextSwitchTo(previous);
	if (published != NULL && published->serial == source.statement.serial)
		pattern = pattern_of_declaration(stringToNode(published->query));
	MemoryContextDelete(pins);
	if (pattern == NULL)
		return NULL;
	*labels = pattern_parameter_labels(pattern);
	return read_sample(source, 0, pattern_parameter_types(pattern));
}
