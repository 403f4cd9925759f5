/*
 * subject.h
 *	  A statement or a continuous query, with all that a simulation needs of it.
 *	  It holds names and values, so another server can simulate it too.
 */
#ifndef WEIR_SUBJECT_H
#define WEIR_SUBJECT_H

#include "catalog/declaration.h"
#include "catalog/query.h"

typedef struct Subject
{
	Declaration declaration; /* a query has its result's name and its view's text; never no plan */
	bool is_query;
	List *samples; /* of Sample, one for each input; NULL for one that has none yet */

	/* Of a query */
	char *label;
	bool result_is_stream;
	double writing_us; /* measured, for a row of the result or of the log */
	double step_us;	   /* likewise, for beginning and committing a step */

	/* Only on its own server */
	Oid anchor;
	Oid result;
	uint64 identity;
} Subject;

extern Subject *subject_of_statement(const Declaration *declaration);
extern Subject *subject_of_query(const ContinuousQuery *query);

extern bool subject_is_modelled(const Subject *subject);

/* The rows a second of all its inputs */
extern double subject_rate(const Subject *subject);

/* migration.c.  It takes effect at commit.  Raises an error if the subject has changed meanwhile.
 */
extern void subject_migrate(const Subject *subject, const char *plan);

#endif
