/*
 * accelerate.c
 *	  weir.accelerate and weir.decelerate.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "api/api.h"
#include "api/statements/declaration_api.h"
#include "catalog/confine.h"
#include "catalog/settings.h"
#include "compat/compat.h"
#include "plan/algebra/families.h"
#include "plan/translation/translate.h"
#include "plan/upkeep/statement_planner.h"
#include "shmem/lookups.h"
#include "shmem/registry.h"
#include "storage/journal.h"
#include "tuning/advice/advice.h"

static char *
required_text(FunctionCallInfo fcinfo, int number, const char *what)
{
	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s cannot be null", what),
				errhint("Pass the declaration's name and the statement's text."));
	return text_to_cstring(PG_GETARG_TEXT_PP(number));
}

void
require_statement_name(const char *name)
{
	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("invalid name for a statement: \"%s\"", name),
				errhint("A name has 1 to %d bytes.", NAMEDATALEN - 1));
	if (strncmp(name, LOOKUP_PREFIX, strlen(LOOKUP_PREFIX)) == 0)
		ereport(
			ERROR, errcode(ERRCODE_RESERVED_NAME),
			errmsg("statement name \"%s\" is reserved", name),
			errhint("Names that begin with \"%s\" belong to continuous queries.", LOOKUP_PREFIX));
}

static char *
name_argument(FunctionCallInfo fcinfo)
{
	char *name = required_text(fcinfo, 0, "the name");

	require_statement_name(name);
	return name;
}

static char *
search_path_argument(FunctionCallInfo fcinfo)
{
	int level = NewGUCNestLevel();
	char *path;

	if (!PG_ARGISNULL(4))
		set_locally("search_path", text_to_cstring(PG_GETARG_TEXT_PP(4)));
	path = current_search_path();
	AtEOXact_GUC(false, level);
	return path;
}

static List *
type_names(ArrayType *array)
{
	List *names = NIL;
	Datum *types;
	int count;

	if (array_contains_nulls(array))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("a parameter's type cannot be null"),
				errhint("Give \"unknown\" for a type that should be inferred."));
	deconstruct_array(array, REGTYPEOID, sizeof(Oid), true, TYPALIGN_INT, &types, NULL, &count);
	for (int i = 0; i < count; i++)
	{
		Oid type = DatumGetObjectId(types[i]);

		if (!get_typisdefined(type))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("parameter $%d has no valid type: OID %u", i + 1, type),
					errhint("Give \"unknown\" for a type that should be inferred."));
		names = lappend(names, format_type_be_qualified(type));
	}
	return names;
}

/* DROP ROLE knows nothing of declarations, so one that it has orphaned is anybody's to replace. */
bool
may_change_declaration(const Declaration *declaration)
{
	return has_privs_of_role(GetUserId(), declaration->owner) ||
		   !SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(declaration->owner));
}

/* Returns the declaration of this name, if there is one, having made sure that it may be changed.
 */
static Declaration *
begin_change(const char *name, const char *command)
{
	Declaration *existing;

	require_preload();
	PreventCommandIfReadOnly(command);
	PreventCommandIfParallelMode(command);
	declarations_lock();
	existing = declaration_find(name);
	if (existing != NULL && !may_change_declaration(existing))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of accelerated statement \"%s\"", name),
				errhint("Choose another name, or ask its owner."));
	return existing;
}

void
require_room_for_declaration(void)
{
	List *declarations = declarations_read();
	int own = 0;
	ListCell *cell;

	foreach(cell, declarations)
		own += ((Declaration *) lfirst(cell))->owner == GetUserId();
	if (list_length(declarations) >= weir_max_statements)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("cannot accelerate more than %d statements", weir_max_statements),
				errhint("Raise weir.max_statements, or decelerate another statement."));
	require_within_quota(own, weir_max_statements, "accelerated statements");
}

WEIR_FUNCTION(weir_accelerate);
Datum
weir_accelerate(PG_FUNCTION_ARGS)
{
	Declaration declaration = {.name = name_argument(fcinfo),
							   .owner = GetUserId(),
							   .search_path = search_path_argument(fcinfo),
							   .type_names =
								   PG_ARGISNULL(2) ? NIL : type_names(PG_GETARG_ARRAYTYPE_P(2)),
							   .sql = required_text(fcinfo, 1, "the statement")};
	Pattern *pattern;
	List *tables;

	if (begin_change(declaration.name, "weir.accelerate()") == NULL)
		require_room_for_declaration();

	/* Plan it now, so that whatever is refused is refused to the caller. */
	pattern = pattern_of_declaration(declaration_analyze(&declaration));
	translate_statement(pattern_query(pattern), pattern_parameter_types(pattern));
	(void) statement_families(declaration.owner, &tables);
	(void) plan_statement(pattern, NULL, false);

	if (PG_ARGISNULL(3) || PG_GETARG_BOOL(3))
		attach_with_notice(tables);
	declaration_store(&declaration);
	journal_note_declaration(declaration.name);
	PG_RETURN_VOID();
}

WEIR_FUNCTION(weir_decelerate);
Datum
weir_decelerate(PG_FUNCTION_ARGS)
{
	const char *name = name_argument(fcinfo);
	Declaration *declaration = begin_change(name, "weir.decelerate()");

	if (declaration == NULL)
		report_unknown_statement(name);
	declaration->is_declined = weir_auto_accelerate_s > 0 ||
							   strncmp(name, AUTOMATIC_PREFIX, strlen(AUTOMATIC_PREFIX)) == 0;
	if (declaration->is_declined)
		declaration_store(declaration);
	else
		declaration_delete(name);
	journal_note_declaration(name);
	PG_RETURN_VOID();
}

/* For what writes straight to the table, such as a subscription or a superuser's DELETE */
WEIR_FUNCTION(weir_declarations_changed);
Datum
weir_declarations_changed(PG_FUNCTION_ARGS)
{
	CacheInvalidateRelcache(require_trigger(fcinfo, TRIGGER_EVENT_AFTER)->tg_relation);
	journal_note_ddl();
	return PointerGetDatum(NULL);
}
