/*
 * dependency_walk.c
 *	  Walks a tree for what its value varies with, and for the objects that it names.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/nbtree.h"
#include "access/table.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config_map.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/dependency_walk.h"
#include "catalog/source_names.h"
#include "compat/compat.h"
#include "compat/json_nodes.h"

static void
note_variability(Walk *walk, int variability, const char *cause)
{
	if (walk->cause == NULL && (variability & walk->sought))
		walk->cause = cause;
	walk->variability |= variability;
}

/* Text search's built-in objects can be altered, unlike built-in functions and types. */
Dependency *
depend_on(Walk *walk, DependencyKind kind, Oid oid)
{
	bool is_text_search = kind == DEPENDS_ON_CONFIGURATION || kind == DEPENDS_ON_DICTIONARY;
	Dependency key = {.kind = kind, .oid = oid};
	Dependency *dependency;
	bool is_known;

	if (walk->known == NULL || (oid < FirstNormalObjectId && !is_text_search))
		return NULL;
	dependency = hash_search(walk->known, &key, HASH_ENTER, &is_known);
	if (!is_known)
	{
		*dependency = key;
		walk->found = lappend(walk->found, dependency);
	}
	return dependency;
}

void
depend_by_name(Walk *walk, DependencyKind kind, Oid oid)
{
	Dependency *dependency = depend_on(walk, kind, oid);

	if (dependency != NULL)
		dependency->is_by_name = true;
}

void
depend_on_each(Walk *walk, DependencyKind kind, const List *oids)
{
	ListCell *cell;

	foreach(cell, oids)
		(void) depend_on(walk, kind, lfirst_oid(cell));
}

void
depend_on_text(Walk *walk, Oid type)
{
	walk->writes_records |= type == RECORDOID || type == RECORDARRAYOID;
	(void) depend_on(walk, DEPENDS_ON_TYPE, type);
	(void) depend_on(walk, DEPENDS_ON_TYPE_TEXT, type);
}

/*
 * With InvalidOid, depends on every text search configuration.  Otherwise depends on the
 * dictionaries of that one.
 */
void
depend_on_mappings(Walk *walk, Oid configuration)
{
	Relation catalog = table_open(TSConfigMapRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_ts_config_map mapping = (Form_pg_ts_config_map) GETSTRUCT(tuple);

		if (OidIsValid(configuration) && mapping->mapcfg != configuration)
			continue;
		(void) depend_on(walk, DEPENDS_ON_CONFIGURATION, mapping->mapcfg);
		(void) depend_on(walk, DEPENDS_ON_DICTIONARY, mapping->mapdict);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static Oid
language_of(Oid function)
{
	return GetSysCacheOid1(PROCOID, Anum_pg_proc_prolang, ObjectIdGetDatum(function));
}

static bool
uses_default_configuration(Oid function)
{
	const char *name = get_func_name(function);

	return name != NULL && is_text_search_name(name);
}

/* Does a built-in function make its result from text, or from the list of an enum's labels? */
static bool
reads_result(Oid function)
{
	const char *name = function < FirstNormalObjectId ? get_func_name(function) : NULL;

	return name != NULL && (strstr(name, "_populate_") != NULL || lists_labels(name));
}

List *
operator_functions(Oid operator)
{
	CatCList *uses;
	List *functions;

	if (operator<FirstNormalObjectId)
		return NIL;
	functions = list_make1_oid(get_opcode(operator));
	uses = SearchSysCacheList1(AMOPOPID, ObjectIdGetDatum(operator));
	for (int i = 0; i < uses->n_members; i++)
	{
		Form_pg_amop use = (Form_pg_amop) GETSTRUCT(&uses->members[i]->tuple);

		/* A hash function has the same number. */
		functions = lappend_oid(functions, get_opfamily_proc(use->amopfamily, use->amoplefttype,
															 use->amoprighttype, BTORDER_PROC));
	}
	ReleaseSysCacheList(uses);
	return list_difference_oid(functions, list_make1_oid(InvalidOid));
}

/* Returns true if the function may read or write values as text. */
static bool
note_call(Walk *walk, Oid function)
{
	int variability = function_variability(function);

	if (variability & walk->sought)
		note_variability(walk, variability, psprintf("%s()", get_func_name(function)));
	walk->variability |= variability;
	if (walk->known == NULL)
		return false;
	if (variability == VARIES_WITH_SETTINGS && uses_default_configuration(function))
		depend_on_mappings(walk, InvalidOid);
	if (!walk->lets_stable_change || variability != VARIES_FREELY ||
		language_of(function) == SQLlanguageId)
		(void) depend_on(walk, DEPENDS_ON_FUNCTION, function);
	return variability != 0 || function >= FirstNormalObjectId;
}

static bool
list_function(Oid function, void *context)
{
	List **functions = context;

	*functions = lappend_oid(*functions, function);
	return false;
}

static bool
depend_on_text_of_operand(Node *node, void *walk)
{
	if (node == NULL)
		return false;
	if (IsA(node, List) || IsA(node, TargetEntry) || node_is_json_clause(node))
		return expression_tree_walker(node, depend_on_text_of_operand, walk);
	if (!IsA(node, SortGroupClause))
		depend_on_text(walk, exprType(node));
	return false;
}

/* Folding constants turns text into a cstring, but a subquery's are not folded. */
static bool
names_relative_time(Node *node, void *context)
{
	static const char *const words[] = {"now", "today", "tomorrow", "yesterday"};
	const Const *constant = (const Const *) node;
	const char *string;

	/* In "event ->> 'today'" and "nullif(t, 'now')" the constant is not what is read. */
	if (node != NULL && (IsA(node, CoalesceExpr) || IsA(node, CaseExpr) || IsA(node, CaseWhen) ||
						 IsA(node, RelabelType) || IsA(node, List)))
		return expression_tree_walker(node, names_relative_time, context);
	if (node == NULL || !IsA(node, Const) || constant->constisnull ||
		(constant->consttype != CSTRINGOID &&
		 (TypeCategory(constant->consttype) != TYPCATEGORY_STRING || constant->constlen != -1)))
		return false;
	string = constant->consttype == CSTRINGOID ? DatumGetCString(constant->constvalue) :
												 TextDatumGetCString(constant->constvalue);
	for (size_t i = 0; i < lengthof(words); i++)
	{
		if (strcasestr(string, words[i]) != NULL)
			return true;
	}
	return false;
}

/* As in 'today'::text::date, which the parser leaves to be read anew each time */
static void
note_text_as_time(Walk *walk, const CoerceViaIO *cast)
{
	if (TypeCategory(cast->resulttype) == TYPCATEGORY_DATETIME &&
		names_relative_time((Node *) cast->arg, NULL))
		note_variability(walk, VARIES_WITH_SERVER, "a string that names the current date or time");
}

/* The types of which a value of this one is made */
List *
component_types(Oid oid)
{
	HeapTuple tuple = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(oid));
	Form_pg_type type = tuple ? (Form_pg_type) GETSTRUCT(tuple) : NULL;
	List *components;
	CatCList *attributes;

	if (type == NULL)
		return NIL;
	components = list_make4_oid(type->typbasetype, type->typelem, get_range_subtype(oid),
								get_multirange_range(oid));
	if (!OidIsValid(type->typrelid))
		return components;
	attributes = SearchSysCacheList1(ATTNUM, ObjectIdGetDatum(type->typrelid));
	for (int i = 0; i < attributes->n_members; i++)
		components = lappend_oid(
			components, ((Form_pg_attribute) GETSTRUCT(&attributes->members[i]->tuple))->atttypid);
	ReleaseSysCacheList(attributes);
	return components;
}

/* The text of a regclass and its like is a name, which follows renames and the search path. */
static bool
holds_object_name(Oid type)
{
	static const Oid names[] = {REGCLASSOID,	 REGCOLLATIONOID, REGCONFIGOID,	  REGDICTIONARYOID,
								REGNAMESPACEOID, REGOPEROID,	  REGOPERATOROID, REGPROCOID,
								REGPROCEDUREOID, REGROLEOID,	  REGTYPEOID};
	ListCell *cell;

	check_stack_depth();
	for (size_t i = 0; i < lengthof(names); i++)
	{
		if (type == names[i])
			return true;
	}
	foreach(cell, OidIsValid(type) ? component_types(type) : NIL)
	{
		if (holds_object_name(lfirst_oid(cell)))
			return true;
	}
	return false;
}

static bool
operand_holds_object_name(Node *node, void *context)
{
	if (node == NULL || IsA(node, SortGroupClause))
		return false;
	if (IsA(node, List) || IsA(node, TargetEntry) || IsA(node, RowExpr) ||
		node_is_json_clause(node))
		return expression_tree_walker(node, operand_holds_object_name, context);
	return holds_object_name(exprType(node));
}

static void
note_result_type(Walk *walk, const Node *node)
{
	const Const *constant = IsA(node, Const) ? (const Const *) node : NULL;
	Oid named = constant && !constant->constisnull ? (Oid) constant->constvalue : InvalidOid;
	Oid type = exprType(node);

	(void) depend_on(walk, DEPENDS_ON_TYPE, type);
	if (IsA(node, CoerceToDomain))
		(void) depend_on(walk, DEPENDS_ON_DOMAIN, type);
	else if (IsA(node, CoerceViaIO) || node_is_json_expression(node) ||
			 (IsA(node, FuncExpr) && reads_result(((const FuncExpr *) node)->funcid)))
		(void) depend_on(walk, DEPENDS_ON_TYPE_INPUT, type);
	if (type == REGCONFIGOID)
		depend_on_mappings(walk, named);
	else if (type == REGDICTIONARYOID)
		(void) depend_on(walk, DEPENDS_ON_DICTIONARY, named);
}

static void
note_expression(Walk *walk, Node *node)
{
	bool uses_text = IsA(node, XmlExpr) || node_is_json_expression(node);
	bool may_write_name = uses_text;
	List *functions = NIL;
	ListCell *cell;

	if (uses_text)
		walk->variability |= VARIES_WITH_SETTINGS;
	else if (IsA(node, SQLValueFunction) && ((SQLValueFunction *) node)->type == NAMEOID)
		note_variability(walk, VARIES_WITH_SERVER, "the current user, schema or database");
	else if (IsA(node, SQLValueFunction))
		note_variability(walk, VARIES_WITH_CLOCK, "the current date or time");
	else if (IsA(node, CoerceViaIO))
		note_text_as_time(walk, (CoerceViaIO *) node);

	(void) check_functions_in_node(node, list_function, &functions);
	foreach(cell, functions)
	{
		uses_text |= note_call(walk, lfirst_oid(cell));
		may_write_name |= function_variability(lfirst_oid(cell)) == VARIES_WITH_SETTINGS;
	}
	if (may_write_name && expression_tree_walker(node, operand_holds_object_name, NULL))
		note_variability(walk, VARIES_WITH_SERVER, "the name of an object as text");
	if (walk->known == NULL)
		return;
	note_result_type(walk, node);
	if (uses_text)
	{
		depend_on_text(walk, exprType(node));
		(void) expression_tree_walker(node, depend_on_text_of_operand, walk);
	}
}

/*
 * Row security policies are left out, since they are followed with their table.  So are a join's
 * aliases, which list columns that nothing reads.
 */
static void
walk_query(Walk *walk, Query *query)
{
	ListCell *cell;

	(void) query_tree_walker(query, walk_node, walk,
							 QTW_IGNORE_RANGE_TABLE | QTW_EXAMINE_SORTGROUP);
	foreach(cell, query->rtable)
	{
		RangeTblEntry entry = *lfirst_node(RangeTblEntry, cell);

		entry.securityQuals = NIL;
		if (entry.rtekind == RTE_RELATION && entry.relkind == RELKIND_VIEW && walk->follows_calls &&
			entry.relid != walk->view)
			(void) depend_on(walk, DEPENDS_ON_VIEW, entry.relid);
		(void) range_table_entry_walker(&entry, walk_node, walk, QTW_IGNORE_JOINALIASES);
	}
}

bool
walk_node(Node *node, void *context)
{
	Walk *walk = context;

	if (node == NULL)
		return false;
	CHECK_FOR_INTERRUPTS();
	switch (nodeTag(node))
	{
		case T_Query:
			walk_query(walk, (Query *) node);
			return false;
		case T_SortGroupClause:
			depend_on_each(walk, DEPENDS_ON_FUNCTION,
						   operator_functions(((SortGroupClause *) node)->eqop));
			depend_on_each(walk, DEPENDS_ON_FUNCTION,
						   operator_functions(((SortGroupClause *) node)->sortop));
			return false;
		case T_WindowClause:
			if (OidIsValid(((WindowClause *) node)->startInRangeFunc))
				(void) note_call(walk, ((WindowClause *) node)->startInRangeFunc);
			if (OidIsValid(((WindowClause *) node)->endInRangeFunc))
				(void) note_call(walk, ((WindowClause *) node)->endInRangeFunc);
			break;
		case T_RangeTblFunction:
			depend_on_each(walk, DEPENDS_ON_TYPE_INPUT, ((RangeTblFunction *) node)->funccoltypes);
			break;
		case T_TableFunc:
			depend_on_each(walk, DEPENDS_ON_TYPE_INPUT, ((TableFunc *) node)->coltypes);
			break;
		case T_CaseWhen:
		case T_CommonTableExpr:
		case T_CTECycleClause:
		case T_CTESearchClause:
		case T_FromExpr:
		case T_JoinExpr:
		case T_List:
		case T_RangeTblRef:
		case T_SetOperationStmt:
		case T_TargetEntry:
			break;
		case T_Aggref:
		case T_ArrayCoerceExpr:
		case T_ArrayExpr:
		case T_BooleanTest:
		case T_BoolExpr:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_CoerceToDomain:
		case T_CoerceToDomainValue:
		case T_CoerceViaIO:
		case T_CollateExpr:
		case T_Const:
		case T_ConvertRowtypeExpr:
		case T_DistinctExpr:
		case T_FieldSelect:
		case T_FuncExpr:
		case T_GroupingFunc:
		case T_MinMaxExpr:
		case T_NamedArgExpr:
		case T_NullIfExpr:
		case T_NullTest:
		case T_OpExpr:
		case T_Param:
		case T_RelabelType:
		case T_RowCompareExpr:
		case T_RowExpr:
		case T_ScalarArrayOpExpr:
		case T_SQLValueFunction:
		case T_SubLink:
		case T_SubscriptingRef:
		case T_Var:
		case T_WindowFunc:
		case T_XmlExpr:
			note_expression(walk, node);
			break;
		default:
			if (node_is_json_expression(node))
				note_expression(walk, node);
			else if (!node_is_json_clause(node))
			{
				note_variability(walk, VARIES_UNKNOWN,
								 "a kind of expression that weir does not know");
				return false;
			}
	}
	return expression_tree_walker(node, walk_node, walk);
}
