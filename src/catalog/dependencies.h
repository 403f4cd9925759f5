/*
 * dependencies.h
 *	  What a value that is computed once, and then kept, depends on.
 *
 * One walker goes over a tree and knows every kind of node that it may hold.  It
 * finds two things.  The tree's variability says what changes its value without
 * any DDL, so planners ask for that before they keep a value at all.  Its
 * dependencies are the objects whose definitions went into the value, each with a
 * fingerprint.  A kept value is good for as long as those fingerprints hold.
 *
 * Tables are not listed: their rows and layouts are followed by other means.
 */
#ifndef WEIR_DEPENDENCIES_H
#define WEIR_DEPENDENCIES_H

#include "nodes/parsenodes.h"

#include "catalog/fingerprint.h"
#include "catalog/variability.h"

extern int expr_variability(const void *expr);

/* Names the first part of the expression that has any of these bits, or returns NULL. */
extern const char *expr_varying_part(const void *expr, int variability);

/*
 * The dependencies of a rewritten query.  Its functions are run afresh for each request, so what
 * they call is left out.
 */
extern List *statement_dependencies(Query *query);

/*
 * Of the view that defines a continuous query.  It takes no lock on what it finds and checks no
 * privilege, since it runs around the DDL of every role.  The search path, with "owner" as its
 * $user, is for the names in functions' sources.  With "lets_stable_change", a STABLE function
 * that the view calls is left out, unless its SQL could be inlined.  "kind" is DEPENDS_ON_VIEW or
 * DEPENDS_ON_RULE, for the view itself.
 */
extern List *definition_dependencies(Oid view, DependencyKind kind, const List *inputs, Oid owner,
									 const char *search_path, bool lets_stable_change);

/*
 * Spares a second walk.  It returns false if any has changed, and also if there is a function whose
 * source has names that could now mean something else.
 */
extern bool dependencies_surely_hold(const List *dependencies);

/* The first dependency whose change makes a value kept under "old" wrong under "new", or NULL */
extern const Dependency *dependencies_changed(const List *old, const List *new);

#endif
