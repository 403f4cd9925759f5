/*
 * api.h
 *	  What the SQL functions share.
 */
#ifndef WEIR_API_H
#define WEIR_API_H

#include "commands/trigger.h"
#include "fmgr.h"
#include "nodes/pg_list.h"

/* Before PostgreSQL 16, PG_FUNCTION_INFO_V1 does not export the function itself. */
#define WEIR_FUNCTION(name)                                                                        \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS);                                               \
	PG_FUNCTION_INFO_V1(name)

/* checks.c.  The last refuses a null among the first "count" arguments, which "names" names. */
extern void require_relation(Oid relid);
extern void require_owner(Oid relid);
extern void require_arguments(FunctionCallInfo fcinfo, int count, const char *names);

/* "kind" is the trigger's timing, with TRIGGER_EVENT_ROW if it is for each row. */
extern const TriggerData *require_trigger(FunctionCallInfo fcinfo, TriggerEvent kind);
extern void refuse_trigger(FunctionCallInfo fcinfo) __attribute__((noreturn));

/* May the current role see every role's SQL and values, or those of this owner? */
extern bool may_see_all(void);
extern bool may_see_declaration(Oid owner);

/* commands.c */
extern char *qualified_name(Oid relid);
extern void run_command(const char *sql);
extern char *random_name(void);

/* attach.c.  These give a NOTICE for each table; the second passes over those that it cannot
 * attach. */
extern void attach_with_notice(const List *relids);
extern void attach_where_possible(const List *relids);
extern void detach_all_tables(bool check_owner);

/* drop_extension.c.  The first goes before any command, and the second before a method is dropped.
 */
extern void keep_tables_if_dropping(const Node *command);
extern void check_dropped_method(Oid method);

/* ddl.c */
extern void ddl_install_hook(void);

/* succession.c.  The first returns what the second needs. */
extern Oid succession_before(const Node *command);
extern void succession_after(const Node *command, Oid renamed);

#endif
