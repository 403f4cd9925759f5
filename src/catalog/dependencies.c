/*
 * dependencies.c
 *	  Follows each object that a tree names to the objects that it depends on in turn,
 *	  and compares two such lists.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/nbtree.h"
#include "access/table.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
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
#include "catalog/dependency_walk.h"
#include "catalog/source_names.h"
#include "compat/compat.h"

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
		bool is_view = dependency->kind == DEPENDS_ON_VIEW || dependency->kind == DEPENDS_ON_RULE;

		CHECK_FOR_INTERRUPTS();
		dependency_take_fingerprint(dependency);

		/* What a function calls is part of that function, however it is marked. */
		walk->lets_stable_change = lets_stable_change && is_view;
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
		else if (is_view)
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

List *
statement_dependencies(Query *query)
{
	Walk walk = {0};

	begin_walk(&walk);
	(void) walk_node((Node *) query, &walk);
	return finish_walk(&walk);
}

List *
definition_dependencies(Oid view, DependencyKind kind, const List *inputs, Oid owner,
						const char *search_path, bool lets_stable_change)
{
	Walk walk = {.follows_calls = true,
				 .lets_stable_change = lets_stable_change,
				 .view = view,
				 .owner = owner,
				 .schemas = search_path_schemas(search_path, owner)};
	ListCell *cell;

	begin_walk(&walk);
	(void) depend_on(&walk, kind, view);
	foreach(cell, inputs)
		(void) depend_on(&walk, DEPENDS_ON_CHILDREN, lfirst_oid(cell));
	return finish_walk(&walk);
}

static bool
has_source(Oid function)
{
	Oid language = GetSysCacheOid1(PROCOID, Anum_pg_proc_prolang, ObjectIdGetDatum(function));

	return language != ClanguageId && language != INTERNALlanguageId;
}

bool
dependencies_surely_hold(const List *dependencies)
{
	ListCell *cell;

	foreach(cell, dependencies)
	{
		const Dependency *dependency = lfirst(cell);

		if ((dependency->kind == DEPENDS_ON_FUNCTION && has_source(dependency->oid)) ||
			!dependency_holds(dependency))
			return false;
	}
	return true;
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
