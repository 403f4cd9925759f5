/*
 * declaration.c
 *	  Reads and writes weir.stored_declaration, and analyses what it holds.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/confine.h"
#include "catalog/declaration.h"
#include "compat/compat.h"

Oid
declarations_relid(void)
{
	Oid schema = get_namespace_oid("weir", true);
	Oid relid;

	if (!OidIsValid(schema) || !OidIsValid(get_extension_oid("weir", true)))
		return InvalidOid;
	relid = get_relname_relid("stored_declaration", schema);

	/* Until the extension is updated from 0.1.0 */
	return OidIsValid(relid) ? relid : get_relname_relid("declaration", schema);
}

bool
declarations_installed(void)
{
	return OidIsValid(declarations_relid());
}

static Relation
open_catalog(LOCKMODE mode)
{
	Relation rel = table_open(declarations_relid(), mode);

	if (RelationGetNumberOfAttributes(rel) != DECLARATION_COLUMNS)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the table of declarations does not fit this version of the library"),
				errhint("Run ALTER EXTENSION weir UPDATE."));
	return rel;
}

Declaration *
declaration_from_values(const Datum *values, const bool *nulls)
{
	Declaration *declaration = palloc0(sizeof(Declaration));
	Datum *types;
	int ntypes;

	declaration->name = pstrdup(NameStr(*DatumGetName(values[DECLARATION_NAME])));
	declaration->owner = DatumGetObjectId(values[DECLARATION_OWNER]);
	declaration->is_declined = DatumGetBool(values[DECLARATION_DECLINED]);
	declaration->search_path = TextDatumGetCString(values[DECLARATION_SEARCH_PATH]);
	declaration->sql = TextDatumGetCString(values[DECLARATION_SQL]);
	declaration->plan =
		nulls[DECLARATION_PLAN] ? NULL : TextDatumGetCString(values[DECLARATION_PLAN]);
	deconstruct_array(DatumGetArrayTypeP(values[DECLARATION_TYPES]), TEXTOID, -1, false,
					  TYPALIGN_INT, &types, NULL, &ntypes);
	for (int i = 0; i < ntypes; i++)
		declaration->type_names = lappend(declaration->type_names, TextDatumGetCString(types[i]));
	return declaration;
}

static Declaration *
from_tuple(HeapTuple tuple, TupleDesc desc)
{
	Datum values[DECLARATION_COLUMNS];
	bool nulls[DECLARATION_COLUMNS];

	heap_deform_tuple(tuple, desc, values, nulls);
	return declaration_from_values(values, nulls);
}

/*
 * Returns the rows, or only the one called "name"; may delete them too.  Without a snapshot, they
 * are the latest committed ones.
 */
static List *
scan_catalog(Snapshot as_of, const char *name, bool delete)
{
	Relation rel = open_catalog(delete ? RowExclusiveLock : AccessShareLock);
	Snapshot snapshot = RegisterSnapshot(as_of ? as_of : GetLatestSnapshot());
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	List *found = NIL;

	ScanKeyInit(&key, DECLARATION_NAME + 1, BTEqualStrategyNumber, F_NAMEEQ, CStringGetDatum(name));
	scan = systable_beginscan(rel, InvalidOid, false, snapshot, name != NULL, &key);
	PushActiveSnapshot(snapshot);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		found = lappend(found, from_tuple(tuple, RelationGetDescr(rel)));
		if (delete)
			CatalogTupleDelete(rel, &tuple->t_self);
	}
	PopActiveSnapshot();
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(rel, delete ? NoLock : AccessShareLock);
	return found;
}

static List *
without_declined(List *declarations)
{
	ListCell *cell;

	foreach(cell, declarations)
	{
		if (((Declaration *) lfirst(cell))->is_declined)
			declarations = foreach_delete_current(declarations, cell);
	}
	return declarations;
}

List *
declarations_read(void)
{
	return without_declined(scan_catalog(NULL, NULL, false));
}

List *
declarations_read_with_declined(void)
{
	return scan_catalog(NULL, NULL, false);
}

List *
declarations_read_as_of(Snapshot snapshot)
{
	return scan_catalog(snapshot, NULL, false);
}

Declaration *
declaration_find(const char *name)
{
	List *found = without_declined(scan_catalog(NULL, name, false));

	return found == NIL ? NULL : linitial(found);
}

void
report_unknown_statement(const char *name)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("accelerated statement \"%s\" does not exist", name),
			errhint("The view weir.statements lists them."));
	pg_unreachable();
}

/* Keeps other transactions from changing declarations until this one ends. */
void
declarations_lock(void)
{
	LockRelationOid(declarations_relid(), ShareUpdateExclusiveLock);
}

void
declaration_delete(const char *name)
{
	(void) scan_catalog(NULL, name, true);

	/* This is how the loader learns that it must read the table again. */
	CacheInvalidateRelcacheByRelid(declarations_relid());
	CommandCounterIncrement();
}

void
declaration_store(const Declaration *declaration)
{
	Datum values[DECLARATION_COLUMNS] = {0};
	bool nulls[DECLARATION_COLUMNS] = {false};
	int ntypes = list_length(declaration->type_names);
	Datum *types = palloc(sizeof(Datum) * ntypes);
	NameData name;
	Relation rel;
	ListCell *cell;

	declaration_delete(declaration->name);

	foreach(cell, declaration->type_names)
		types[foreach_current_index(cell)] = CStringGetTextDatum(lfirst(cell));
	namestrcpy(&name, declaration->name);
	values[DECLARATION_NAME] = NameGetDatum(&name);
	values[DECLARATION_OWNER] = ObjectIdGetDatum(declaration->owner);
	values[DECLARATION_DECLINED] = BoolGetDatum(declaration->is_declined);
	values[DECLARATION_SEARCH_PATH] = CStringGetTextDatum(declaration->search_path);
	values[DECLARATION_TYPES] =
		PointerGetDatum(construct_array(types, ntypes, TEXTOID, -1, false, TYPALIGN_INT));
	values[DECLARATION_SQL] = CStringGetTextDatum(declaration->sql);
	if (!(nulls[DECLARATION_PLAN] = declaration->plan == NULL))
		values[DECLARATION_PLAN] = CStringGetTextDatum(declaration->plan);

	rel = open_catalog(RowExclusiveLock);
	CatalogTupleInsert(rel, heap_form_tuple(RelationGetDescr(rel), values, nulls));
	table_close(rel, NoLock);
	CommandCounterIncrement();
}

char *
current_search_path(void)
{
	StringInfo path = makeStringInfo();
	ListCell *cell;

	foreach(cell, fetch_search_path(false))
	{
		if (!isTempNamespace(lfirst_oid(cell)))
			appendStringInfo(path, "%s%s", path->len > 0 ? ", " : "",
							 quote_identifier(get_namespace_name(lfirst_oid(cell))));
	}
	return path->data;
}

static uint64
add_string(uint64 hash, const char *string)
{
	return hash_bytes_extended((const unsigned char *) string, (int) strlen(string), hash);
}

uint64
declaration_fingerprint(const Declaration *declaration)
{
	uint64 hash = add_string(declaration->owner, declaration->sql);
	ListCell *cell;

	foreach(cell, declaration->type_names)
		hash = add_string(hash, lfirst(cell));
	return add_string(hash, declaration->search_path);
}

void
locate_error_in(void *sql)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(sql);
	}
}

static Query *
analyze_select(const Declaration *declaration)
{
	List *statements = pg_parse_query(declaration->sql);
	int ntypes = list_length(declaration->type_names);
	Oid *types = palloc(sizeof(Oid) * ntypes);
	RawStmt *raw = list_length(statements) == 1 ? linitial(statements) : NULL;
	Query *query = NULL;
	ListCell *cell;

	foreach(cell, declaration->type_names)
		types[foreach_current_index(cell)] =
			DatumGetObjectId(DirectFunctionCall1(regtypein, CStringGetDatum(lfirst(cell))));

	if (raw != NULL && IsA(raw->stmt, SelectStmt))
		query = linitial(
			pg_analyze_and_rewrite_varparams(raw, declaration->sql, &types, &ntypes, NULL));
	if (query == NULL || query->commandType != CMD_SELECT)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot accelerate anything but a single SELECT"),
				errhint("Pass one SELECT statement, without INTO."));
	return query;
}

Query *
declaration_analyze(const Declaration *declaration)
{
	ErrorContextCallback context = {error_context_stack, locate_error_in, declaration->sql};
	Caller caller;
	Query *query;

	if (!SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(declaration->owner)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("the role that declared the statement no longer exists"),
				errhint("Call weir.accelerate again."));

	/* Analysis can run users' code, such as a domain's constraints. */
	caller = act_as_owner(declaration->owner, declaration->search_path);
	error_context_stack = &context;

	query = analyze_select(declaration);

	error_context_stack = context.previous;
	return_to_caller(caller);
	return query;
}
