/*
 * pattern.h
 *	  Decides whether an analysed statement is a declared one.
 *
 * A statement is split into a shape and sites.  A site is a place where a
 * value stands: a literal, a parameter, a cast of one, or a list of them.  The
 * shape is all the rest, without aliases, with integer comparisons widened to
 * bigint, and with "x op ANY (list)" written as "x op value".  Two statements
 * match if their shapes are equal and each constant of the declared one is
 * the same in the other.  Its other sites are the CQL plan's parameters.
 */
#ifndef WEIR_PATTERN_H
#define WEIR_PATTERN_H

#include "nodes/parsenodes.h"

typedef struct Pattern
{
	Query *shape;
	List *sites;
	List *parameters; /* for each of the plan's parameters, its first site */
} Pattern;

/* Equal for statements that can match.  Allocates nothing. */
extern uint32 pattern_hash(Query *query);

/* Only a declaration's pattern has parameters. */
extern Pattern *pattern_of_declaration(Query *query);
extern Pattern *pattern_of_statement(Query *query);

/* The statement to plan.  Its $n are the pattern's parameters. */
extern Query *pattern_query(const Pattern *pattern);
extern List *pattern_parameter_types(const Pattern *pattern);

/* For each parameter, the $n of the declaration's text that it comes from */
extern List *pattern_parameter_labels(const Pattern *pattern);

/*
 * pattern_match.c.  On a match, sets *arguments to a list for each parameter of the
 * expressions that give its value, which must agree when there are several.  An
 * integer among them may be narrower than the parameter.
 */
extern bool pattern_match(const Pattern *declared, const Pattern *statement, List **arguments);

/* Of two declarations: does the first match all that the second does? */
extern bool pattern_covers(const Pattern *wide, const Pattern *narrow);

#endif
