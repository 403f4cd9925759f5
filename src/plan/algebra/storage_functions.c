/*
 * storage_functions.c
 *	  Follows calls through the source of users' functions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/source_names.h"
#include "compat/compat.h"
#include "plan/algebra/storage_functions.h"

typedef struct CallSearch
{
	List *visited; /* users' functions, which may call each other in a circle */
	Oid found;
} CallSearch;

static bool function_sees_storage(Oid function, void *context);

static bool
is_storage_function_name(const char *name)
{
	return strcmp(name, "pg_column_size") == 0 || strcmp(name, "pg_column_compression") == 0 ||
		   strcmp(name, "pg_column_toast_chunk_id") == 0;
}

static bool
find_call(Node *node, void *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_call, search, 0);
	return check_functions_in_node(node, function_sees_storage, search) ||
		   expression_tree_walker(node, find_call, search);
}

/* The path under which the name will be resolved is unknown, so every namesake counts. */
static bool
namesake_sees_storage(const char *name, CallSearch *search)
{
	CatCList *namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	bool sees = false;

	for (int i = 0; !sees && i < namesakes->n_members; i++)
		sees = function_sees_storage(((Form_pg_proc) GETSTRUCT(&namesakes->members[i]->tuple))->oid,
									 search);
	ReleaseSysCacheList(namesakes);
	return sees;
}

static bool
is_word_character(char c)
{
	return isalnum((unsigned char) c) || c == '_' || c == '$' || IS_HIGHBIT_SET(c);
}

/* The source may be in any language, so any word before a parenthesis is taken for a call. */
static bool
source_sees_storage(const char *source, CallSearch *search)
{
	while (*source != '\0')
	{
		const char *start = source;
		char *name;

		CHECK_FOR_INTERRUPTS();
		while (is_word_character(*source))
			source++;
		if (source == start)
			source++;
		else if (source[strspn(source, "\" \t\r\n")] == '(')
		{
			name = *source == '"' ?
					   pnstrdup(start, source - start) :
					   downcase_identifier(start, (int) (source - start), false, false);
			truncate_identifier(name, (int) strlen(name), false);
			if (namesake_sees_storage(name, search))
				return true;
		}
	}
	return false;
}

static Oid
transition_function(Oid aggregate)
{
	return GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggtransfn, ObjectIdGetDatum(aggregate));
}

static bool
body_sees_storage(HeapTuple function, CallSearch *search)
{
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(function);
	char *parsed;

	if (form->prokind == PROKIND_AGGREGATE)
		return function_sees_storage(transition_function(form->oid), search);
	if (form->prolang == INTERNALlanguageId || form->prolang == ClanguageId)
		return is_storage_function_name(function_text(function, Anum_pg_proc_prosrc));
	if ((parsed = function_text(function, Anum_pg_proc_prosqlbody)) != NULL)
		return find_call(stringToNode(parsed), search);
	return source_sees_storage(function_text(function, Anum_pg_proc_prosrc), search);
}

static bool
function_sees_storage(Oid function, void *context)
{
	CallSearch *search = context;
	HeapTuple tuple;
	bool sees;

	check_stack_depth();
	if (list_member_oid(search->visited, function) ||
		!HeapTupleIsValid(tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function))))
		return false;
	if (function < FirstNormalObjectId)
		sees = is_storage_function_name(NameStr(((Form_pg_proc) GETSTRUCT(tuple))->proname));
	else
	{
		search->visited = lappend_oid(search->visited, function);
		sees = body_sees_storage(tuple, search);
	}
	ReleaseSysCache(tuple);

	/* The outermost call is the last to return. */
	if (sees)
		search->found = function;
	return sees;
}

/* Only values of varying length are toasted, and a constant is the same wherever it is used. */
static bool
has_toastable_value(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var) || IsA(node, Param) || IsA(node, SubLink) || IsA(node, SubPlan) ||
		IsA(node, CaseTestExpr))
		return get_typlen(exprType(node)) == -1;
	return expression_tree_walker(node, has_toastable_value, context);
}

Oid
storage_function_called(Node *node)
{
	CallSearch search = {NIL, InvalidOid};

	if (!check_functions_in_node(node, function_sees_storage, &search) ||
		(search.found >= FirstNormalObjectId && !has_toastable_value(node, NULL)))
		return InvalidOid;
	return search.found;
}

static bool
find_storage_function(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_storage_function, context, 0);
	return OidIsValid(storage_function_called(node)) ||
		   expression_tree_walker(node, find_storage_function, context);
}

bool
contains_storage_function(Node *node)
{
	return find_storage_function(node, NULL);
}
