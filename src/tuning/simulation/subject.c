/*
 * subject.c
 *	  Gathers subjects from the catalogs and from shared memory.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/label.h"
#include "column/hash.h"
#include "continuous/planning/definition.h"
#include "plan/lowering/choices.h"
#include "shmem/queries.h"
#include "stream/stream_am.h"
#include "tuning/models/generator.h"
#include "tuning/simulation/subject.h"

/* The time to write a few rows is mostly overhead, so it is averaged with a usual cost. */
#define ASSUMED_ROWS 256
#define ASSUMED_WRITING_US 1.0

Subject *
subject_of_statement(const Declaration *declaration)
{
	Subject *subject = palloc0(sizeof(Subject));
	List *labels;
	Sample *sample = sample_of_statement(declaration->name, &labels);

	subject->declaration = *declaration;
	subject->declaration.plan = choices_name(choices_parse(declaration->plan));
	subject->samples = list_make1(sample);
	subject->identity = sample ? sample->source.statement.serial : 0;
	return subject;
}

Subject *
subject_of_query(const ContinuousQuery *query)
{
	Subject *subject = palloc0(sizeof(Subject));
	QueryStatus status = query_status_get(query->anchor);
	Oid result = query->result;
	ListCell *cell;

	subject->is_query = true;
	subject->declaration = (Declaration){
		.name = DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(result))),
		.owner = query->owner,
		.search_path = "pg_catalog",
		.sql = definition_text(query->definition),
		.plan = choices_name(choices_parse(query->options.plan))};
	subject->label = label_get(query->anchor, 0);
	subject->result_is_stream = relation_is_stream(result);
	subject->writing_us = (Max(status.writing_us, 0) + ASSUMED_ROWS * ASSUMED_WRITING_US) /
						  (status.written + ASSUMED_ROWS);
	subject->step_us = status.step_us;
	subject->anchor = query->anchor;
	subject->result = result;
	subject->identity = hash_word((uint64) MyDatabaseId << 32 | query->anchor);

	/* A simulation feeds each source from one sample, so it cannot take partitions. */
	foreach(cell, query->read)
		subject->samples = lappend(subject->samples, get_rel_relispartition(lfirst_oid(cell)) ?
														 NULL :
														 sample_of_relation(lfirst_oid(cell)));
	return subject;
}

bool
subject_is_modelled(const Subject *subject)
{
	return !list_member_ptr(subject->samples, NULL);
}

double
subject_rate(const Subject *subject)
{
	double rate = 0;
	ListCell *cell;

	foreach(cell, subject->samples)
		rate += sample_rate(lfirst(cell));
	return rate;
}
