/*
 * sample.h
 *	  A private copy of a source's sample, by column.
 */
#ifndef WEIR_SAMPLE_H
#define WEIR_SAMPLE_H

#include "shmem/samples.h"
#include "stream/reader.h"

typedef struct SampleColumn
{
	Oid type; /* never a domain */
	NullableDatum *values;
} SampleColumn;

typedef struct Sample
{
	int nrows;	  /* oldest first */
	int ncolumns; /* less the dropped ones */
	SampleColumn *columns;
	int event_time; /* a column, or -1 */

	double rate; /* rows a second, or 0 if not known yet */
	TimestampTz newest;
	int ngaps;
	double *gaps;
	double cycle[HOURS]; /* the rate in each hour of the day, or -1 */

	/* Only on the server that took it */
	Source source;
	const SharedSample *shared;
} Sample;

extern Sample *sample_make(const List *types, int nrows);

/* These return NULL if no row has been sampled. */
extern Sample *sample_of_stream(StreamReader *reader);
extern Sample *sample_of_relation(Oid relid);
extern Sample *sample_of_statement(const char *name, List **labels);

#endif
