/*
 * definition.h
 *	  A continuous query's SQL, and the role and settings under which it runs.
 */
#ifndef WEIR_DEFINITION_H
#define WEIR_DEFINITION_H

#include "nodes/parsenodes.h"

#include "catalog/confine.h"
#include "catalog/query.h"

/* The session's values of the settings that results depend on, for QueryOptions.settings */
extern List *definition_capture_settings(void);

/* NULL unless the query has captured it */
extern const char *definition_setting(const QueryOptions *options, const char *name);

/* Returns the level to give to AtEOXact_GUC(). */
extern int definition_apply_settings(const QueryOptions *options);

/* Applies them, and acts as the owner, until return_to_caller(). */
extern Caller act_as_query_owner(const ContinuousQuery *query);

/* The view's text, which means the same under any settings */
extern char *definition_text(Oid view);

/* Analysed and rewritten, as "owner" */
extern Query *definition_analyze_text(char *sql, Oid owner);
extern Query *definition_analyze(Oid view, Oid owner);

/* Raises an error unless the current role may run it.  Returns the relations that it uses. */
extern List *definition_check_privileges(const Query *query);

#endif
