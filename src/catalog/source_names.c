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
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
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
static bool
is_users_own(Oid class, Oid object)
{
	return object >= FirstNormalObjectId && !OidIsValid(getExtensionOfObject(class, object));
}

static void
find_functions(SourceNames *found, const char *name, const List *schemas)
{
	CatCList *namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));

	for (int i = 0; i < namesakes->n_members; i++)
	{
		Form_pg_proc function = (Form_pg_proc) GETSTRUCT(&namesakes->members[i]->tuple);

		if (list_member_oid(schemas, function->pronamespace) &&
			is_users_own(ProcedureRelationId, function->oid))
			found->functions = list_append_unique_oid(found->functions, function->oid);
	}
	ReleaseSysCacheList(namesakes);
}

/*
 * Nearly every source has "=", so only an operator whose name PostgreSQL does not use itself is a
 * dependency.
 */
static void
find_operators(SourceNames *found, const char *name)
{
	CatCList *namesakes = SearchSysCacheList1(OPERNAMENSP, CStringGetDatum(name));
	List *functions = NIL;
	bool is_builtin = false;

	for (int i = 0; i < namesakes->n_members && !is_builtin; i++)
	{
		Form_pg_operator namesake = (Form_pg_operator) GETSTRUCT(&namesakes->members[i]->tuple);

		is_builtin = namesake->oid < FirstNormalObjectId;
		if (is_users_own(ProcedureRelationId, namesake->oprcode))
			functions = lappend_oid(functions, namesake->oprcode);
	}
	ReleaseSysCacheList(namesakes);
	if (!is_builtin)
		found->functions = list_concat_unique_oid(found->functions, functions);
}

static void
find_types(SourceNames *found, const char *name, const List *schemas)
{
	ListCell *cell;

	foreach(cell, schemas)
	{
		Oid type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name),
								   ObjectIdGetDatum(lfirst_oid(cell)));
		Oid relid = OidIsValid(type) ? get_typ_typrelid(type) : InvalidOid;

		if (is_users_own(TypeRelationId, type) &&
			(!OidIsValid(relid) || get_rel_relkind(relid) == RELKIND_COMPOSITE_TYPE))
			found->types = list_append_unique_oid(found->types, type);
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

SourceNames
source_names(const char *source, const List *schemas)
{
	SourceNames found = {NIL, NIL};
	Oid qualifier = InvalidOid;

	while (*(source += strspn(source, SPACES)) != '\0')
	{
		const List *sought_in = OidIsValid(qualifier) ? list_make1_oid(qualifier) : schemas;
		const char *name = read_name(&source);

		CHECK_FOR_INTERRUPTS();
		qualifier = InvalidOid;
		if (name == NULL)
		{
			read_operator(&found, &source);
			continue;
		}
		source += strspn(source, SPACES);
		if (*source == '(')
			find_functions(&found, name, sought_in);
		else if (*source != '.')
			find_types(&found, name, sought_in);
		else
		{
			qualifier = get_namespace_oid(name, true);
			source++;
		}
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
