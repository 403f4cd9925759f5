/*
 * fingerprint.c
 *	  Hashes what an object's definition says about the values that it gives.
 *
 * Its name, its owner, its privileges and its cost say nothing about them, so
 * they can change freely.  An object that is gone has the fingerprint 0.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_config_map.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "rewrite/rewriteSupport.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/fingerprint.h"
#include "catalog/invalidation.h"

#define REMEMBERED_FUNCTIONS 64

/* The catalog rows whose leading key is an object's OID, and the columns of theirs that count */
typedef struct CatalogRows
{
	Oid catalog;
	Oid index;
	AttrNumber key;
	AttrNumber columns[16]; /* ends with 0 */
} CatalogRows;

static const CatalogRows function_rows = {ProcedureRelationId,
										  ProcedureOidIndexId,
										  Anum_pg_proc_oid,
										  {Anum_pg_proc_prolang, Anum_pg_proc_proisstrict,
										   Anum_pg_proc_provolatile, Anum_pg_proc_prosecdef,
										   Anum_pg_proc_proargdefaults, Anum_pg_proc_proconfig}};
static const CatalogRows body_rows = {ProcedureRelationId,
									  ProcedureOidIndexId,
									  Anum_pg_proc_oid,
									  {Anum_pg_proc_prosrc, Anum_pg_proc_prosqlbody}};
static const CatalogRows aggregate_rows = {
	AggregateRelationId,
	AggregateFnoidIndexId,
	Anum_pg_aggregate_aggfnoid,
	{Anum_pg_aggregate_aggtransfn, Anum_pg_aggregate_aggfinalfn, Anum_pg_aggregate_aggmtransfn,
	 Anum_pg_aggregate_aggminvtransfn, Anum_pg_aggregate_aggmfinalfn, Anum_pg_aggregate_aggsortop,
	 Anum_pg_aggregate_aggtranstype, Anum_pg_aggregate_aggmtranstype, Anum_pg_aggregate_agginitval,
	 Anum_pg_aggregate_aggminitval}};

/* A dropped attribute stays, so adding one and dropping it again does not give the old hash. */
static const CatalogRows layout_rows = {
	AttributeRelationId,
	AttributeRelidNumIndexId,
	Anum_pg_attribute_attrelid,
	{Anum_pg_attribute_attnum, Anum_pg_attribute_atttypid, Anum_pg_attribute_attcollation}};
static const CatalogRows name_rows = {AttributeRelationId,
									  AttributeRelidNumIndexId,
									  Anum_pg_attribute_attrelid,
									  {Anum_pg_attribute_attnum, Anum_pg_attribute_attname}};
static const CatalogRows label_rows = {
	EnumRelationId, EnumOidIndexId, Anum_pg_enum_oid, {Anum_pg_enum_enumlabel}};
static const CatalogRows enum_rows = {
	EnumRelationId, EnumTypIdLabelIndexId, Anum_pg_enum_enumtypid, {Anum_pg_enum_oid}};
static const CatalogRows domain_rows = {
	TypeRelationId, TypeOidIndexId, Anum_pg_type_oid, {Anum_pg_type_typnotnull}};
static const CatalogRows constraint_rows = {ConstraintRelationId,
											ConstraintTypidIndexId,
											Anum_pg_constraint_contypid,
											{Anum_pg_constraint_conbin}};
static const CatalogRows children_rows = {InheritsRelationId,
										  InheritsParentIndexId,
										  Anum_pg_inherits_inhparent,
										  {Anum_pg_inherits_inhrelid}};
static const CatalogRows mapping_rows = {TSConfigMapRelationId,
										 TSConfigMapIndexId,
										 Anum_pg_ts_config_map_mapcfg,
										 {Anum_pg_ts_config_map_maptokentype,
										  Anum_pg_ts_config_map_mapseqno,
										  Anum_pg_ts_config_map_mapdict}};
static const CatalogRows dictionary_rows = {TSDictionaryRelationId,
											TSDictionaryOidIndexId,
											Anum_pg_ts_dict_oid,
											{Anum_pg_ts_dict_dictinitoption}};

static void
mix(Dependency *dependency, uint64 word)
{
	dependency->fingerprint = hash_combine64(dependency->fingerprint, word);
}

/*
 * A tree records where each node stood in the command, and the columns that its relations had at
 * the time.  The same definition need not repeat those.  The columns count only if a whole row is
 * used.
 */
static bool
is_incidental(const char *field, bool has_whole_row)
{
	static const char *const of_columns[] = {":eref",		   ":selectedCols", ":resname",
											 ":resno",		   ":varattnosyn",	":usingClause",
											 ":joinaliasvars", ":joinleftcols", ":joinrightcols"};

	for (size_t i = 0; !has_whole_row && i < lengthof(of_columns); i++)
	{
		if (strcmp(field, of_columns[i]) == 0)
			return true;
	}
	return strstr(field, "location") != NULL || strcmp(field, ":stmt_len") == 0 ||
		   strncmp(field, ":list_", strlen(":list_")) == 0;
}

/* Returns the end of the token, list or node that starts there. */
static const char *
skip_value(const char *next)
{
	for (int depth = 0; *next != '\0' && (depth > 0 || strchr(" )}", *next) == NULL); next++)
	{
		depth += (*next == '(' || *next == '{') - (*next == ')' || *next == '}');
		next += *next == '\\' && next[1] != '\0';
	}
	return next;
}

static void
mix_tree(Dependency *dependency, const char *tree)
{
	bool has_whole_row = strstr(tree, ":varattno 0 ") != NULL;

	while (*(tree += strspn(tree, " {}()")) != '\0')
	{
		char *token = pnstrdup(tree, skip_value(tree) - tree);

		tree += strlen(token);
		mix(dependency, hash_bytes_extended((unsigned char *) token, (int) strlen(token), 0));
		if (token[0] == ':' && *tree == ' ' && is_incidental(token, has_whole_row))
			tree = skip_value(tree + 1);
		pfree(token);
	}
}

static void
note_version(Dependency *dependency, HeapTuple tuple)
{
	dependency->is_own_version |=
		TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data));
}

static void
mix_row(Dependency *dependency, HeapTuple tuple, TupleDesc desc, const AttrNumber *columns)
{
	note_version(dependency, tuple);
	for (; *columns != 0; columns++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, *columns - 1);
		bool is_null;
		Datum value = heap_getattr(tuple, *columns, desc, &is_null);

		mix(dependency, is_null);
		if (!is_null && column->atttypid == PG_NODE_TREEOID)
			mix_tree(dependency, TextDatumGetCString(value));
		else if (!is_null)
			mix(dependency, datum_image_hash(value, column->attbyval, column->attlen));
	}
}

/* Rows with equal keys come in no fixed order, so their hashes are added. */
static void
mix_rows(Dependency *dependency, const CatalogRows *rows, Oid object)
{
	Relation catalog = table_open(rows->catalog, AccessShareLock);
	uint64 sum = dependency->fingerprint;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, rows->key, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(object));
	scan = systable_beginscan(catalog, rows->index, true, NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		dependency->fingerprint = 0;
		mix_row(dependency, tuple, RelationGetDescr(catalog), rows->columns);
		sum += hash_bytes_extended((unsigned char *) &dependency->fingerprint, sizeof(uint64), 0);
	}
	dependency->fingerprint = sum;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/* What a compiled function does is not in the catalog, and an update may rename its library. */
static void
mix_function(Dependency *dependency)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(dependency->oid));
	Oid language;

	if (!HeapTupleIsValid(tuple))
		return;
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	ReleaseSysCache(tuple);
	mix_rows(dependency, &function_rows, dependency->oid);
	mix_rows(dependency, &aggregate_rows, dependency->oid);
	if (language != ClanguageId)
		mix_rows(dependency, &body_rows, dependency->oid);
}

static void
mix_type_text(Dependency *dependency)
{
	HeapTuple cast = SearchSysCache2(CASTSOURCETARGET, ObjectIdGetDatum(dependency->oid),
									 ObjectIdGetDatum(JSONOID));

	mix_rows(dependency, &name_rows, get_typ_typrelid(dependency->oid));
	if (!HeapTupleIsValid(cast))
		return;
	note_version(dependency, cast);
	mix(dependency, ((Form_pg_cast) GETSTRUCT(cast))->castfunc);
	ReleaseSysCache(cast);
}

/* Returns 0 unless the relation has a rule that makes it a view. */
static Datum
view_actions(Oid view, Dependency *dependency)
{
	HeapTuple rule = SearchSysCacheCopy2(RULERELNAME, ObjectIdGetDatum(view),
										 CStringGetDatum(ViewSelectRuleName));
	bool is_null;

	if (!HeapTupleIsValid(rule))
		return 0;
	if (dependency != NULL)
		note_version(dependency, rule);
	return SysCacheGetAttr(RULERELNAME, rule, Anum_pg_rewrite_ev_action, &is_null);
}

Query *
stored_view_query(Oid view)
{
	Datum actions = view_actions(view, NULL);

	return actions ? linitial_node(Query, stringToNode(TextDatumGetCString(actions))) : NULL;
}

static void
mix_view(Dependency *dependency)
{
	Query *query = stored_view_query(dependency->oid);
	bool counts_columns = dependency->ncolumns == 0;
	ListCell *cell;

	if (query == NULL)
		return;
	(void) view_actions(dependency->oid, dependency);
	foreach(cell, query->targetList)
	{
		const TargetEntry *target = lfirst(cell);

		if (counts_columns)
			dependency->ncolumns += !target->resjunk;
		else if (target->resno > dependency->ncolumns && target->ressortgroupref == 0 &&
				 IsA(target->expr, Var))
			query->targetList = foreach_delete_current(query->targetList, cell);
	}
	mix_tree(dependency, nodeToString(query));
}

/* Many queries call the same few functions. */
static void
mix_function_once(Dependency *dependency)
{
	static struct
	{
		Oid oid;
		uint64 generation;
		uint64 fingerprint;
	} remembered[REMEMBERED_FUNCTIONS];
	uint64 generation = code_generation;
	int place = (int) (dependency->oid % REMEMBERED_FUNCTIONS);

	if (remembered[place].oid == dependency->oid && remembered[place].generation == generation)
	{
		dependency->fingerprint = remembered[place].fingerprint;
		return;
	}
	mix_function(dependency);
	remembered[place].oid = dependency->is_own_version ? InvalidOid : dependency->oid;
	remembered[place].generation = generation;
	remembered[place].fingerprint = dependency->fingerprint;
}

static void
mix_rule(Dependency *dependency)
{
	Datum actions = view_actions(dependency->oid, dependency);
	const struct varlena *stored = (const struct varlena *) DatumGetPointer(actions);

	if (stored != NULL && VARATT_IS_EXTERNAL(stored))
		stored = detoast_external_attr(unconstify(struct varlena *, stored));
	if (stored != NULL)
		mix(dependency,
			hash_bytes_extended((const unsigned char *) stored, (int) VARSIZE_ANY(stored), 0));
}

void
dependency_take_fingerprint(Dependency *dependency)
{
	dependency->fingerprint = 0;
	switch (dependency->kind)
	{
		case DEPENDS_ON_FUNCTION:
			mix_function_once(dependency);
			break;
		case DEPENDS_ON_TYPE:
			mix_rows(dependency, &layout_rows, get_typ_typrelid(dependency->oid));
			break;
		case DEPENDS_ON_TYPE_TEXT:
			mix_type_text(dependency);
			break;
		case DEPENDS_ON_TYPE_INPUT:
			mix_rows(dependency, &enum_rows, dependency->oid);
			break;
		case DEPENDS_ON_DOMAIN:
			mix_rows(dependency, &domain_rows, dependency->oid);
			mix_rows(dependency, &constraint_rows, dependency->oid);
			break;
		case DEPENDS_ON_LABEL:
			mix_rows(dependency, &label_rows, dependency->oid);
			break;
		case DEPENDS_ON_VIEW:
			mix_view(dependency);
			break;
		case DEPENDS_ON_RULE:
			mix_rule(dependency);
			break;
		case DEPENDS_ON_CHILDREN:
			mix_rows(dependency, &children_rows, dependency->oid);
			break;
		case DEPENDS_ON_CONFIGURATION:
			mix_rows(dependency, &mapping_rows, dependency->oid);
			break;
		case DEPENDS_ON_DICTIONARY:
			mix_rows(dependency, &dictionary_rows, dependency->oid);
			break;
	}
}

bool
dependency_holds(const Dependency *dependency)
{
	Dependency now = *dependency;

	dependency_take_fingerprint(&now);
	return now.fingerprint == dependency->fingerprint;
}

static Oid
enum_of_label(Oid label)
{
	return GetSysCacheOid1(ENUMOID, Anum_pg_enum_enumtypid, ObjectIdGetDatum(label));
}

char *
dependency_describe(const Dependency *dependency)
{
	static const Oid classes[] = {[DEPENDS_ON_FUNCTION] = ProcedureRelationId,
								  [DEPENDS_ON_TYPE] = TypeRelationId,
								  [DEPENDS_ON_TYPE_TEXT] = TypeRelationId,
								  [DEPENDS_ON_TYPE_INPUT] = TypeRelationId,
								  [DEPENDS_ON_DOMAIN] = TypeRelationId,
								  [DEPENDS_ON_LABEL] = TypeRelationId,
								  [DEPENDS_ON_VIEW] = RelationRelationId,
								  [DEPENDS_ON_RULE] = RelationRelationId,
								  [DEPENDS_ON_CHILDREN] = RelationRelationId,
								  [DEPENDS_ON_CONFIGURATION] = TSConfigRelationId,
								  [DEPENDS_ON_DICTIONARY] = TSDictionaryRelationId};
	Oid object =
		dependency->kind == DEPENDS_ON_LABEL ? enum_of_label(dependency->oid) : dependency->oid;
	char *description =
		getObjectDescription(&(ObjectAddress){classes[dependency->kind], object, 0}, true);

	return description ? description : "an object that a function names";
}
