/*
 * source_names.c
 *	  Splits a function's source into words and operators, and looks them up.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "catalog/source_names.h"

#define SPACES " \t\n\r\f"
#define OPERATOR_CHARACTERS "+-*/<>=~!@#%^&|`?"

List *
search_path_schemas(const char *search_path, Oid user)
{
	List *schemas = NIL;
	List *names;
	ListCell *cell;

	if (!SplitIdentifierString(pstrdup(search_path), ',', &names))
		return NIL;
	foreach(cell, names)
	{
		const char *name =
			strcmp(lfirst(cell), "$user") == 0 ? GetUserNameFromId(user, true) : lfirst(cell);
		Oid schema = name ? get_namespace_oid(name, true) : InvalidOid;

		if (OidIsValid(schema))
			schemas = lappend_oid(schemas, schema);
	}
	return schemas;
}

/* Extensions add namesakes of built-in functions for their own types, which change no call. */
bool
is_users_own(Oid class, Oid object)
{
	return object >= FirstNormalObjectId && !OidIsValid(getExtensionOfObject(class, object));
}

bool
is_text_search_name(const char *name)
{
	return strstr(name, "to_ts") != NULL || strncmp(name, "ts_", 3) == 0;
}

bool
lists_labels(const char *name)
{
	return strcmp(name, "enum_first") == 0 || strcmp(name, "enum_last") == 0 ||
		   strcmp(name, "enum_range") == 0;
}

/* "arguments" has the type of each, or InvalidOid.  It is NIL if even their number is unknown. */
static bool
could_be_called(Form_pg_proc function, const List *arguments)
{
	int count = list_length(arguments);
	Oid types[FUNC_MAX_ARGS];
	oidvector *signature;

	if (count == 0 || count > FUNC_MAX_ARGS || function->prokind != PROKIND_FUNCTION ||
		OidIsValid(function->provariadic))
		return true;
	if (count > function->pronargs || count < function->pronargs - function->pronargdefaults)
		return false;
	for (int i = 0; i < count; i++)
		types[i] = list_nth_oid(arguments, i);
	signature = buildoidvector(types, count);

	/* A built-in function that matches exactly yields only to another exact match. */
	return memcmp(types, function->proargtypes.values, count * sizeof(Oid)) == 0 ||
		   !SearchSysCacheExists3(PROCNAMEARGSNSP, NameGetDatum(&function->proname),
								  PointerGetDatum(signature),
								  ObjectIdGetDatum(PG_CATALOG_NAMESPACE));
}

static void
find_functions(SourceNames *found, const char *name, const List *schemas, const List *arguments)
{
	CatCList *namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));

	for (int i = 0; i < namesakes->n_members; i++)
	{
		Form_pg_proc function = (Form_pg_proc) GETSTRUCT(&namesakes->members[i]->tuple);

		found->searches_text |= function->oid < FirstNormalObjectId && is_text_search_name(name);
		if (!list_member_oid(schemas, function->pronamespace) ||
			!is_users_own(ProcedureRelationId, function->oid) ||
			!could_be_called(function, arguments))
			continue;
		found->functions = list_append_unique_oid(found->functions, function->oid);
		for (int j = 0; j < function->pronargs; j++)
			found->argument_types =
				list_append_unique_oid(found->argument_types, function->proargtypes.values[j]);
	}
	ReleaseSysCacheList(namesakes);
	found->lists_labels |= lists_labels(name);
}

/* Nearly every source has "=", so an operator with a built-in one's name is only a candidate. */
static void
find_operators(SourceNames *found, const char *name)
{
	CatCList *namesakes = SearchSysCacheList1(OPERNAMENSP, CStringGetDatum(name));
	List *functions = NIL;
	List *operators = NIL;
	bool is_builtin = false;

	for (int i = 0; i < namesakes->n_members; i++)
	{
		Form_pg_operator namesake = (Form_pg_operator) GETSTRUCT(&namesakes->members[i]->tuple);

		is_builtin |= namesake->oid < FirstNormalObjectId;
		if (!is_users_own(ProcedureRelationId, namesake->oprcode))
			continue;
		functions = lappend_oid(functions, namesake->oprcode);
		operators = lappend_oid(operators, namesake->oid);
	}
	ReleaseSysCacheList(namesakes);
	if (is_builtin)
		found->operators = list_concat_unique_oid(found->operators, operators);
	else
		found->functions = list_concat_unique_oid(found->functions, functions);
}

/* In each of these catalogs the OID is the first column. */
static Oid
find_object(List **found, int cache, const char *name, Oid schema)
{
	Oid object = GetSysCacheOid2(cache, 1, CStringGetDatum(name), ObjectIdGetDatum(schema));

	if (found != NULL && OidIsValid(object))
		*found = list_append_unique_oid(*found, object);
	return object;
}

static void
find_objects(SourceNames *found, const char *name, const List *schemas)
{
	ListCell *cell;

	foreach(cell, lappend_oid(list_copy(schemas), PG_CATALOG_NAMESPACE))
	{
		Oid type = find_object(NULL, TYPENAMENSP, name, lfirst_oid(cell));
		Oid relid = OidIsValid(type) ? get_typ_typrelid(type) : InvalidOid;

		(void) find_object(&found->configurations, TSCONFIGNAMENSP, name, lfirst_oid(cell));
		(void) find_object(&found->dictionaries, TSDICTNAMENSP, name, lfirst_oid(cell));
		if (is_users_own(TypeRelationId, type) &&
			(!OidIsValid(relid) || get_rel_relkind(relid) == RELKIND_COMPOSITE_TYPE))
			found->types = list_append_unique_oid(found->types, type);
		else if (is_users_own(RelationRelationId, relid) && get_rel_relkind(relid) == RELKIND_VIEW)
			found->views = list_append_unique_oid(found->views, relid);
	}
}

static bool
is_word_character(char character)
{
	return IS_HIGHBIT_SET(character) || isalnum((unsigned char) character) || character == '_';
}

/* A quotation mark that opens no name, as in a comment, must not hide the words that follow. */
static char *
read_quoted_name(const char **position)
{
	const char *next = *position + 1;
	StringInfoData name;

	initStringInfo(&name);
	for (; *next != '\0' && name.len < NAMEDATALEN && (*next != '"' || next[1] == '"'); next++)
		appendStringInfoChar(&name, *(next += *next == '"'));
	if (*next != '"' || name.len >= NAMEDATALEN || strpbrk(name.data, "(\n") != NULL)
		return NULL;
	*position = next + 1;
	return name.data;
}

/* Returns NULL, and stays where it is, unless a name starts there. */
static char *
read_name(const char **position)
{
	const char *start = *position;

	if (*start == '"')
		return read_quoted_name(position);
	while (is_word_character(**position))
		++*position;
	return *position > start ?
			   downcase_truncate_identifier(start, (int) (*position - start), false) :
			   NULL;
}

static void
read_operator(SourceNames *found, const char **position)
{
	size_t length = strspn(*position, OPERATOR_CHARACTERS);

	if (length > 0 && length < NAMEDATALEN)
		find_operators(found, pnstrdup(*position, length));
	*position += Max(length, 1);
}

/* The type of an argument that is just a small integer or a parameter's name, or InvalidOid */
static Oid
argument_type(HeapTuple function, const char *argument)
{
	const char *name;
	char **names;
	char *modes;
	Oid *types;
	int count = get_func_arg_info(function, &types, &names, &modes);

	argument += strspn(argument, SPACES);
	name = read_name(&argument);
	argument += strspn(argument, SPACES);
	if (name == NULL || (*argument != ',' && *argument != ')'))
		return InvalidOid;
	for (int i = 0; names != NULL && i < count; i++)
	{
		if (strcmp(names[i], name) == 0 && !IsPolymorphicType(types[i]))
			return types[i];
	}
	return strlen(name) < 10 && name[strspn(name, "0123456789")] == '\0' ? INT4OID : InvalidOid;
}

/* "next" is a call's parenthesis.  See could_be_called.  Comments and escapes are given up on. */
static List *
read_arguments(HeapTuple function, const char *next, bool knows_types)
{
	List *arguments = NIL;
	int depth = 0;

	if (next[1 + strspn(next + 1, SPACES)] == ')')
		return NIL;
	do
	{
		if (*next == '\'' || *next == '"')
			next += 1 + strcspn(next + 1, *next == '"' ? "\"" : "'\\");
		if (*next == '\0' || *next == '\\' || (*next == '$' && !isdigit((unsigned char) next[1])) ||
			strncmp(next, "--", 2) == 0 || strncmp(next, "/*", 2) == 0)
			return NIL;
		if (depth == 0 || (depth == 1 && *next == ','))
			arguments = lappend_oid(arguments,
									knows_types ? argument_type(function, next + 1) : InvalidOid);
		depth += (*next == '(' || *next == '[') - (*next == ')' || *next == ']');
		next++;
	} while (depth > 0);
	return arguments;
}

SourceNames
source_names(HeapTuple function, const List *schemas)
{
	const char *source = function_text(function, Anum_pg_proc_prosrc);
	const char *language = get_language_name(((Form_pg_proc) GETSTRUCT(function))->prolang, false);
	SourceNames found = {.has_cast =
							 strstr(source, "::") != NULL || strcasestr(source, "cast") != NULL};
	Oid qualifier = InvalidOid;
	bool follows_dot = false;

	/* Dynamic SQL may build its arguments, and a variable or a column may hide a parameter. */
	bool knows_calls = (strcmp(language, "sql") == 0 || strcmp(language, "plpgsql") == 0) &&
					   strcasestr(source, "execute") == NULL;
	bool knows_types = strcasestr(source, "declare") == NULL &&
					   strcasestr(source, "from") == NULL && strcasestr(source, "loop") == NULL;

	while (*(source += strspn(source, SPACES)) != '\0')
	{
		const List *sought_in = OidIsValid(qualifier) ? list_make1_oid(qualifier) : schemas;
		const char *name = read_name(&source);
		bool is_field = follows_dot;

		CHECK_FOR_INTERRUPTS();
		source += name ? strspn(source, SPACES) : 0;
		follows_dot = *source == '.';
		qualifier = name && follows_dot ? get_namespace_oid(name, true) : InvalidOid;
		if (name != NULL && *source == '(')
			find_functions(
				&found, name, sought_in,
				knows_calls ? read_arguments(function, source, knows_types && !is_field) : NIL);
		else if (name != NULL && is_field)
			find_functions(&found, name, schemas, list_make1_oid(InvalidOid));
		if (name != NULL && *source != '(' && !follows_dot)
			find_objects(&found, name, sought_in);
		if (name == NULL || follows_dot)
			read_operator(&found, &source);
	}
	return found;
}

char *
function_text(HeapTuple function, AttrNumber column)
{
	bool is_null;
	Datum value = SysCacheGetAttr(PROCOID, function, column, &is_null);

	return is_null ? NULL : TextDatumGetCString(value);
}
