/*
 * dependencies.c
 *	  Walks a tree for what its value varies with, and for the objects that it
 *	  depends on.  Each object that is found may lead to more.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/nbtree.h"
#include "access/table.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config_map.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "catalog/dependencies.h"
#include "catalog/source_names.h"
#include "compat/compat.h"
#include "compat/json_nodes.h"

typedef struct Walk
{
	int variability;
	int sought;		   /* the bits of Variability to look for */
	const char *cause; /* the first that was found */

	/* The rest is for finding dependencies, which is not done while "known" is NULL. */
	HTAB *known; /* of Dependency, by kind and OID */
	List *found; /* the same, in order */
	bool follows_calls;
	bool lets_stable_change;
	bool writes_records; /* as text, and an anonymous record can hold any of the types */
	Oid owner;
	List *schemas;

	/* Of the functions' sources */
	bool has_source;
	bool has_cast;
	bool lists_labels;
	List *operators; /* users' own that have a built-in one's name */
} Walk;

static bool walk_node(Node *node, void *context);
static List *component_types(Oid oid);

static void
note_variability(Walk *walk, int variability, const char *cause)
{
	if (walk->cause == NULL && (variability & walk->sought))
		walk->cause = cause;
	walk->variability |= variability;
}

/* Text search's built-in objects can be altered, unlike built-in functions and types. */
static Dependency *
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

static void
depend_by_name(Walk *walk, DependencyKind kind, Oid oid)
{
	Dependency *dependency = depend_on(walk, kind, oid);

	if (dependency != NULL)
		dependency->is_by_name = true;
}

static void
depend_on_each(Walk *walk, DependencyKind kind, const List *oids)
{
	ListCell *cell;

	foreach(cell, oids)
		(void) depend_on(walk, kind, lfirst_oid(cell));
}

static void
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
static void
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
		if (entry.rtekind == RTE_RELATION && entry.relkind == RELKIND_VIEW && walk->follows_calls)
			(void) depend_on(walk, DEPENDS_ON_VIEW, entry.relid);
		(void) range_table_entry_walker(&entry, walk_node, walk, QTW_IGNORE_JOINALIASES);
	}
}

static bool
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

int
expr_variability(const void *expr)
{
	Walk walk = {0};

	(void) walk_node((Node *) expr, &walk);
	return walk.variability;
}

const char *
expr_varying_part(const void *expr, int variability)
{
	Walk walk = {.sought = variability};

	(void) walk_node((Node *) expr, &walk);
	return walk.cause;
}

static void
walk_function_tree(Walk *walk, HeapTuple function, AttrNumber column)
{
	const char *tree = function_text(function, column);

	if (tree != NULL)
		(void) walk_node(stringToNode(tree), walk);
}

/*
 * If the function sets search_path, the functions that it calls run under that path too.  So its
 * schemas are searched for every name that is met later.
 */
static void
add_function_path(Walk *walk, HeapTuple function)
{
	static const char prefix[] = "search_path=";
	bool is_null;
	Datum settings = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proconfig, &is_null);
	Datum *each;
	int count = 0;

	if (!is_null)
		deconstruct_array(DatumGetArrayTypeP(settings), TEXTOID, -1, false, TYPALIGN_INT, &each,
						  NULL, &count);
	for (int i = 0; i < count; i++)
	{
		const char *setting = TextDatumGetCString(each[i]);

		if (strncmp(setting, prefix, strlen(prefix)) == 0)
			walk->schemas = list_concat_unique_oid(
				walk->schemas, search_path_schemas(setting + strlen(prefix), walk->owner));
	}
}

static void
follow_source(Walk *walk, HeapTuple function)
{
	SourceNames names;
	ListCell *cell;

	add_function_path(walk, function);
	names = source_names(function, walk->schemas);
	foreach(cell, names.functions)
		depend_by_name(walk, DEPENDS_ON_FUNCTION, lfirst_oid(cell));
	foreach(cell, names.types)
		depend_on_text(walk, lfirst_oid(cell));
	foreach(cell, names.views)
	{
		depend_by_name(walk, DEPENDS_ON_VIEW, lfirst_oid(cell));
		depend_on_text(walk, get_rel_type_id(lfirst_oid(cell)));
	}
	foreach(cell, names.configurations)
		depend_on_mappings(walk, lfirst_oid(cell));
	if (names.searches_text && names.configurations == NIL)
		depend_on_mappings(walk, InvalidOid);
	depend_on_each(walk, DEPENDS_ON_DICTIONARY, names.dictionaries);
	depend_on_each(walk, DEPENDS_ON_TYPE_INPUT, names.types);
	depend_on_each(walk, DEPENDS_ON_DOMAIN, names.argument_types);
	walk->operators = list_concat_unique_oid(walk->operators, names.operators);
	walk->has_source = true;
	walk->has_cast |= names.has_cast;
	walk->lists_labels |= names.lists_labels;
}

static void
follow_aggregate(Walk *walk, Oid oid)
{
	HeapTuple tuple = SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(oid));
	Form_pg_aggregate aggregate = tuple ? (Form_pg_aggregate) GETSTRUCT(tuple) : NULL;

	if (aggregate == NULL)
		return;
	(void) depend_on(walk, DEPENDS_ON_FUNCTION, aggregate->aggtransfn);
	(void) depend_on(walk, DEPENDS_ON_FUNCTION, aggregate->aggfinalfn);
	(void) depend_on(walk, DEPENDS_ON_FUNCTION, aggregate->aggmtransfn);
	(void) depend_on(walk, DEPENDS_ON_FUNCTION, aggregate->aggminvtransfn);
	(void) depend_on(walk, DEPENDS_ON_FUNCTION, aggregate->aggmfinalfn);
	(void) depend_on(walk, DEPENDS_ON_TYPE, aggregate->aggtranstype);
	(void) depend_on(walk, DEPENDS_ON_TYPE, aggregate->aggmtranstype);
}

static void
follow_function(Walk *walk, Oid oid)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(oid));
	Form_pg_proc function = tuple ? (Form_pg_proc) GETSTRUCT(tuple) : NULL;

	if (function == NULL)
		return;
	walk_function_tree(walk, tuple, Anum_pg_proc_proargdefaults);
	if (function->prokind == PROKIND_AGGREGATE)
		follow_aggregate(walk, oid);
	if (!walk->follows_calls || function->prolang == ClanguageId ||
		function->prolang == INTERNALlanguageId)
		return;
	depend_on_text(walk, function->prorettype);
	(void) depend_on(walk, DEPENDS_ON_DOMAIN, function->prorettype);
	for (int i = 0; i < function->pronargs; i++)
		depend_on_text(walk, function->proargtypes.values[i]);
	walk_function_tree(walk, tuple, Anum_pg_proc_prosqlbody);
	follow_source(walk, tuple);
}

/* The types of which a value of this one is made */
static List *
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

static void
follow_type(Walk *walk, Oid type)
{
	const TypeCacheEntry *entry;

	depend_on_each(walk, DEPENDS_ON_TYPE, component_types(type));
	if (!get_typisdefined(type))
		return;
	entry = lookup_type_cache(type, TYPECACHE_CMP_PROC | TYPECACHE_HASH_PROC);
	(void) depend_on(walk, DEPENDS_ON_FUNCTION, entry->cmp_proc);
	(void) depend_on(walk, DEPENDS_ON_FUNCTION, entry->hash_proc);
}

static void
follow_type_text(Walk *walk, Oid type)
{
	CatCList *labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
	ListCell *cell;

	for (int i = 0; i < labels->n_members; i++)
		(void) depend_on(walk, DEPENDS_ON_LABEL,
						 ((Form_pg_enum) GETSTRUCT(&labels->members[i]->tuple))->oid);
	ReleaseSysCacheList(labels);
	foreach(cell, component_types(type))
		depend_on_text(walk, lfirst_oid(cell));
	(void) depend_on(walk, DEPENDS_ON_FUNCTION,
					 GetSysCacheOid2(CASTSOURCETARGET, Anum_pg_cast_castfunc,
									 ObjectIdGetDatum(type), ObjectIdGetDatum(JSONOID)));
}

static void
follow_domain(Walk *walk, Oid type)
{
	Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_constraint_contypid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(type));
	scan = systable_beginscan(catalog, ConstraintTypidIndexId, true, NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		bool is_null;
		Datum check =
			heap_getattr(tuple, Anum_pg_constraint_conbin, RelationGetDescr(catalog), &is_null);

		if (!is_null)
			(void) walk_node(stringToNode(TextDatumGetCString(check)), walk);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	(void) depend_on(walk, DEPENDS_ON_DOMAIN,
					 GetSysCacheOid1(TYPEOID, Anum_pg_type_typbasetype, ObjectIdGetDatum(type)));
}

/* The types that functions take, return or name are among those whose text counts. */
static bool
is_handled(Walk *walk, Oid type)
{
	return hash_search(walk->known, &(Dependency){.kind = DEPENDS_ON_TYPE_TEXT, .oid = type},
					   HASH_FIND, NULL) != NULL;
}

/* A source need not name the function of a cast or an operator, so go by the types that it handles.
 */
static void
follow_handled_types(Walk *walk)
{
	Relation catalog = table_open(CastRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	HeapTuple tuple;
	ListCell *cell;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_cast cast = (Form_pg_cast) GETSTRUCT(tuple);

		if ((walk->has_cast || cast->castcontext != COERCION_CODE_EXPLICIT) &&
			(is_handled(walk, cast->castsource) || is_handled(walk, cast->casttarget)) &&
			is_users_own(ProcedureRelationId, cast->castfunc))
			depend_by_name(walk, DEPENDS_ON_FUNCTION, cast->castfunc);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	foreach(cell, walk->operators)
	{
		Oid left;
		Oid right;

		op_input_types(lfirst_oid(cell), &left, &right);
		if (is_handled(walk, left) || is_handled(walk, right))
			depend_by_name(walk, DEPENDS_ON_FUNCTION, get_opcode(lfirst_oid(cell)));
		else if (Max(left, right) < FirstNormalObjectId)
			(void) depend_on(walk, DEPENDS_ON_FUNCTION, get_opcode(lfirst_oid(cell)));
	}
}

static void
begin_walk(Walk *walk)
{
	HASHCTL control = {.keysize = offsetof(Dependency, fingerprint),
					   .entrysize = sizeof(Dependency),
					   .hcxt = CurrentMemoryContext};

	walk->known =
		hash_create("weir dependencies", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* Visits each dependency from that place in the list on, including those that the visits add. */
static void
follow_from(Walk *walk, int first)
{
	bool lets_stable_change = walk->lets_stable_change;

	for (int i = first; i < list_length(walk->found); i++)
	{
		Dependency *dependency = list_nth(walk->found, i);

		CHECK_FOR_INTERRUPTS();
		dependency_take_fingerprint(dependency);

		/* What a function calls is part of that function, however it is marked. */
		walk->lets_stable_change = lets_stable_change && dependency->kind == DEPENDS_ON_VIEW;
		if (dependency->kind == DEPENDS_ON_FUNCTION)
			follow_function(walk, dependency->oid);
		else if (dependency->kind == DEPENDS_ON_TYPE)
			follow_type(walk, dependency->oid);
		else if (dependency->kind == DEPENDS_ON_TYPE_TEXT)
			follow_type_text(walk, dependency->oid);
		else if (dependency->kind == DEPENDS_ON_TYPE_INPUT)
		{
			(void) depend_on(walk, DEPENDS_ON_DOMAIN, dependency->oid);
			depend_on_each(walk, DEPENDS_ON_TYPE_INPUT, component_types(dependency->oid));
		}
		else if (dependency->kind == DEPENDS_ON_DOMAIN)
			follow_domain(walk, dependency->oid);
		else if (dependency->kind == DEPENDS_ON_VIEW)
			(void) walk_node((Node *) stored_view_query(dependency->oid), walk);
	}
	walk->lets_stable_change = lets_stable_change;
}

/* Some dependencies follow from the types that were found, and may lead to more types. */
static List *
finish_walk(Walk *walk)
{
	for (int count = 0; count < list_length(walk->found);)
	{
		follow_from(walk, count);
		count = list_length(walk->found);
		for (int i = 0; i < count; i++)
		{
			const Dependency *dependency = list_nth(walk->found, i);

			if (walk->writes_records && dependency->kind == DEPENDS_ON_TYPE)
				depend_on_text(walk, dependency->oid);
			if (walk->lists_labels && dependency->kind == DEPENDS_ON_TYPE_TEXT)
				(void) depend_on(walk, DEPENDS_ON_TYPE_INPUT, dependency->oid);
		}
		if (walk->has_source)
			follow_handled_types(walk);
	}
	return walk->found;
}

List *
statement_dependencies(Query *query)
{
	Walk walk = {0};

	begin_walk(&walk);
	(void) walk_node((Node *) query, &walk);
	return finish_walk(&walk);
}

List *
definition_dependencies(Oid view, const List *inputs, Oid owner, const char *search_path,
						bool lets_stable_change)
{
	Walk walk = {.follows_calls = true,
				 .lets_stable_change = lets_stable_change,
				 .owner = owner,
				 .schemas = search_path_schemas(search_path, owner)};
	ListCell *cell;

	begin_walk(&walk);
	(void) depend_on(&walk, DEPENDS_ON_VIEW, view);
	foreach(cell, inputs)
		(void) depend_on(&walk, DEPENDS_ON_CHILDREN, lfirst_oid(cell));
	return finish_walk(&walk);
}

static int
compare_dependencies(const ListCell *a, const ListCell *b)
{
	return memcmp(lfirst(a), lfirst(b), offsetof(Dependency, fingerprint));
}

/* Columns may have been appended to a view, so it is judged by those that it had. */
static bool
twins_differ(const Dependency *a, const Dependency *b)
{
	const Dependency *narrower = a->ncolumns < b->ncolumns ? a : b;

	return a->fingerprint != b->fingerprint &&
		   (a->ncolumns == b->ncolumns || !dependency_holds(narrower));
}

/* An object that only one list has counts if it was found by name: the name now means another. */
const Dependency *
dependencies_changed(const List *old, const List *new)
{
	List *both = list_concat_copy(old, new);

	list_sort(both, compare_dependencies);
	for (int i = 0; i < list_length(both); i++)
	{
		const Dependency *first = list_nth(both, i);
		bool has_twin =
			i + 1 < list_length(both) &&
			compare_dependencies(list_nth_cell(both, i), list_nth_cell(both, i + 1)) == 0;

		if (has_twin ? twins_differ(first, list_nth(both, ++i)) : first->is_by_name)
			return first;
	}
	return NULL;
}
