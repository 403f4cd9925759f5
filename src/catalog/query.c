/*
 * query.c
 *	  Finds continuous queries by their anchors, and reads their options.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_seclabel.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "datatype/timestamp.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "catalog/fingerprint.h"
#include "catalog/invalidation.h"
#include "catalog/label.h"
#include "catalog/privileges.h"
#include "catalog/query.h"
#include "catalog/settings.h"
#include "catalog/stream_options.h"
#include "compat/compat.h"

#define CHANGE_LOG_PREFIX "changes_"

#define DEFAULT_LATENCY_US 100000
#define DEFAULT_MAX_MEMORY (INT64CONST(1) << 30)

/* Each query has a memory context of its own, so that only those that change are read again. */
static struct
{
	MemoryContext context; /* of the list */
	uint64 generation;
	List *queries;
} cache;

ResultClock *
result_clock(int column, int64 lag)
{
	ResultClock *clock = palloc(sizeof(ResultClock));

	*clock = (ResultClock){.column = column, .lag = lag};
	return clock;
}

bool
query_option_exists(const char *name)
{
	static const char *const names[] = {"latency",	 "emit",		   "on_late",
										"on_error",	 "max_memory",	   "processing_time",
										"state_ttl", "on_table_change"};

	for (size_t i = 0; i < lengthof(names); i++)
	{
		if (strcmp(names[i], name) == 0)
			return true;
	}
	return false;
}

static bool
is_second_choice(const DefElem *field, const char *first, const char *second)
{
	const char *value = field_string(field);

	if (pg_strcasecmp(value, first) != 0 && pg_strcasecmp(value, second) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for weir.%s: \"%s\"", field->defname, value),
				errhint("It is '%s' or '%s'.", first, second));
	return pg_strcasecmp(value, second) == 0;
}

static bool
is_on(const DefElem *field)
{
	bool value;

	if (!parse_bool(field_string(field), &value))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for weir.%s: \"%s\"", field->defname, field_string(field)),
				errhint("It is true or false."));
	return value;
}

static List *
parse_clocks(const List *numbers)
{
	List *clocks = NIL;

	for (int i = 0; i + 1 < list_length(numbers); i += 2)
		clocks = lappend(clocks, result_clock(Max(pg_strtoint16(strVal(list_nth(numbers, i))), 1),
											  pg_strtoint64(strVal(list_nth(numbers, i + 1))) %
												  (USECS_PER_DAY * 365000)));
	return clocks;
}

static List *
parse_numbers(const List *strings)
{
	List *numbers = NIL;
	ListCell *cell;

	foreach(cell, strings)
		numbers = lappend_int(numbers, pg_strtoint32(strVal(lfirst(cell))));
	return numbers;
}

static int
parse_format(const DefElem *field)
{
	int format = pg_strtoint32(field_string(field));

	if (format < QUERY_FORMAT_0_1 || format > QUERY_FORMAT)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("unsupported format %d of a continuous query", format),
				errdetail("This version of weir reads formats %d to %d.", QUERY_FORMAT_0_1,
						  QUERY_FORMAT),
				errhint("Install the version of weir that made the query, or a later one."));
	return format;
}

static void
parse_field(QueryOptions *options, const DefElem *field)
{
	const char *name = field->defname;

	if (strcmp(name, "latency") == 0)
		options->latency = option_amount(name, field_string(field), false, true);
	else if (strcmp(name, "retention") == 0)
		options->retention = option_amount(name, field_string(field), false, false);
	else if (strcmp(name, "state_ttl") == 0)
		options->state_ttl = option_amount(name, field_string(field), false, false);
	else if (strcmp(name, "max_memory") == 0)
		options->max_memory = option_amount(name, field_string(field), true, false);
	else if (strcmp(name, "emit") == 0)
		options->emits_final = is_second_choice(field, "changes", "final");
	else if (strcmp(name, "on_late") == 0)
	{
		options->updates_late = is_second_choice(field, "skip", "update");
		options->chooses_on_late = true;
	}
	else if (strcmp(name, "on_table_change") == 0)
	{
		options->follows_tables = is_second_choice(field, "ignore", "update");
		options->chooses_on_table_change = true;
	}
	else if (strcmp(name, "on_error") == 0)
		options->skips_errors = is_second_choice(field, "stop", "skip");
	else if (strcmp(name, "processing_time") == 0)
		options->uses_processing_time = is_on(field);
	else if (strcmp(name, "serializes") == 0)
		options->serializes_states = is_on(field);
	else if (strcmp(name, "paused") == 0)
		options->is_paused = is_second_choice(field, "false", "true");
	else if (strcmp(name, "waiting") == 0)
		options->waiting = field_string(field);
	else if (strcmp(name, "epoch") == 0)
		options->epoch = field_string(field);
	else if (strcmp(name, "plan") == 0)
		options->plan = field_string(field);
	else if (strcmp(name, "id") == 0)
		options->consumer = psprintf("%s%s", QUERY_CONSUMER_PREFIX, field_string(field));
	else if (strcmp(name, "settings") == 0)
		options->settings = field_strings(field);
	else if (strcmp(name, "starts") == 0)
		options->starts = field_strings(field);
	else if (strcmp(name, "backfill") == 0)
		options->backfill = field_strings(field);
	else if (strcmp(name, "emitted") == 0)
		options->emitted = field_strings(field);
	else if (strcmp(name, "clocks") == 0)
		options->clocks = parse_clocks(field_strings(field));
	else if (strcmp(name, "scales") == 0)
		options->scales = field_strings(field);
	else if (strcmp(name, "followed") == 0)
		options->followed = field_strings(field);
	else if (strcmp(name, "policies") == 0)
		options->policies = pg_strtoint64(field_string(field));
	else if (strcmp(name, "columns") == 0)
		options->columns = field_strings(field);
	else if (strcmp(name, "decisions") == 0)
		options->decisions = parse_numbers(field_strings(field));
	else if (strcmp(name, "untimed") == 0)
		options->untimed = parse_numbers(field_strings(field));
	else if (strcmp(name, "format") == 0)
		options->format = parse_format(field);
	else
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unrecognized option \"weir.%s\"", name),
				errhint("A continuous query has " QUERY_OPTION_NAMES "."));
}

QueryOptions
query_options_parse(const List *fields)
{
	QueryOptions options = {.latency = DEFAULT_LATENCY_US,
							.retention = OPTION_UNSET,
							.state_ttl = OPTION_UNSET,
							.max_memory = DEFAULT_MAX_MEMORY,
							.format = QUERY_FORMAT_0_1,
							.epoch = "",
							.plan = "",
							.consumer = QUERY_CONSUMER_PREFIX};
	ListCell *cell;

	foreach(cell, fields)
		parse_field(&options, lfirst(cell));
	if (!options.chooses_on_late)
		options.updates_late = options.format > QUERY_FORMAT_0_1 && !options.emits_final;
	if (!options.chooses_on_table_change)
		options.follows_tables = options.format > QUERY_FORMAT_0_1 && !options.emits_final;
	return options;
}

char *
change_log_name(Oid table)
{
	return psprintf(CHANGE_LOG_PREFIX "%u", table);
}

Oid
change_log_of(Oid table)
{
	Oid relid = get_relname_relid(change_log_name(table), get_namespace_oid("weir", true));

	return OidIsValid(relid) && change_log_table(relid) == table ? relid : InvalidOid;
}

/* The schema's owner need not be trusted with other roles' rows, so the log's owner counts too. */
Oid
change_log_table_of_class(const FormData_pg_class *class)
{
	if (class->relowner != BOOTSTRAP_SUPERUSERID || class->relkind != RELKIND_RELATION ||
		strncmp(NameStr(class->relname), CHANGE_LOG_PREFIX, strlen(CHANGE_LOG_PREFIX)) != 0 ||
		class->relnamespace != get_namespace_oid("weir", true))
		return InvalidOid;
	return atooid(NameStr(class->relname) + strlen(CHANGE_LOG_PREFIX));
}

Oid
change_log_table(Oid log)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(log));
	Oid table;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	table = change_log_table_of_class((Form_pg_class) GETSTRUCT(tuple));
	ReleaseSysCache(tuple);
	return table;
}

/* Each commit to a followed table asks. */
bool
relation_is_change_log(Relation rel)
{
	static Oid last_log;

	if (rel->rd_rel->relowner != BOOTSTRAP_SUPERUSERID ||
		strncmp(RelationGetRelationName(rel), CHANGE_LOG_PREFIX, strlen(CHANGE_LOG_PREFIX)) != 0 ||
		(RelationGetRelid(rel) != last_log && !OidIsValid(change_log_table(RelationGetRelid(rel)))))
		return false;
	last_log = RelationGetRelid(rel);
	return true;
}

static List *
anchor_columns(Oid anchor)
{
	const Query *row = stored_view_query(anchor);

	return row ? row->targetList : NIL;
}

bool
query_read_anchor(Oid anchor, ContinuousQuery *query)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(anchor));
	Oid *const fixed[] = {&query->result, &query->definition, &query->state_log, &query->rejects};
	bool is_matview;
	Oid input = InvalidOid; /* the last one so far */
	ListCell *cell;

	if (!HeapTupleIsValid(tuple))
		return false;
	*query = (ContinuousQuery){.anchor = anchor,
							   .owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner,
							   .is_populated = ((Form_pg_class) GETSTRUCT(tuple))->relispopulated};
	is_matview = ((Form_pg_class) GETSTRUCT(tuple))->relkind == RELKIND_MATVIEW;
	ReleaseSysCache(tuple);
	foreach(cell, is_matview ? anchor_columns(anchor) : NIL)
	{
		const Const *column = (Const *) lfirst_node(TargetEntry, cell)->expr;
		size_t place = foreach_current_index(cell);

		if (!IsA(column, Const) || column->consttype != REGCLASSOID ||
			(column->constisnull && list_length(query->inputs) == list_length(query->read)))
			return false;
		if (column->constisnull)
		{
			query->tables = lappend_oid(query->tables, input);
			query->read = lappend_oid(query->read, change_log_of(input));
		}
		else if (place < lengthof(fixed))
			*fixed[place] = DatumGetObjectId(column->constvalue);
		else if (list_length(query->inputs) == list_length(query->read))
			query->inputs =
				lappend_oid(query->inputs, input = DatumGetObjectId(column->constvalue));
		else
			query->read = lappend_oid(query->read, DatumGetObjectId(column->constvalue));
	}
	return query->inputs != NIL && list_length(query->inputs) == list_length(query->read);
}

static List *
labelled_relations(void)
{
	Relation catalog = table_open(SecLabelRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	List *relids = NIL;

	ScanKeyInit(&key, Anum_pg_seclabel_provider, BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(LABEL_PROVIDER));
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		const FormData_pg_seclabel *label = (FormData_pg_seclabel *) GETSTRUCT(tuple);

		if (label->classoid == RelationRelationId && label->objsubid == 0)
			relids = lappend_oid(relids, label->objoid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return relids;
}

/* Returns NULL if the relation is no anchor. */
static ContinuousQuery *
read_query(Oid anchor, uint64 generation)
{
	const char *label = get_rel_relkind(anchor) == RELKIND_MATVIEW ? label_get(anchor, 0) : NULL;
	ContinuousQuery found;
	ContinuousQuery *query;
	MemoryContext previous;
	List *fields;

	if (label == NULL || !query_read_anchor(anchor, &found))
		return NULL;
	fields = label_parse(label);
	previous = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "weir query", ALLOCSET_SMALL_SIZES));
	query = palloc(sizeof(ContinuousQuery));
	*query = found;
	query->generation = generation;
	query->inputs = list_copy(found.inputs);
	query->read = list_copy(found.read);
	query->tables = list_copy(found.tables);
	query->options = query_options_parse(copyObjectImpl(fields));
	query->is_restored = query->is_populated && query->options.waiting == NULL;
	MemoryContextSwitchTo(previous);
	return query;
}

static int
compare_queries(const ListCell *a, const ListCell *b)
{
	return oid_cmp(&((ContinuousQuery *) lfirst(a))->anchor,
				   &((ContinuousQuery *) lfirst(b))->anchor);
}

static ContinuousQuery *
find_cached(Oid anchor)
{
	ListCell key = {.ptr_value = &(ContinuousQuery){.anchor = anchor}};
	const ListCell *found =
		cache.queries == NIL ?
			NULL :
			bsearch(&key, cache.queries->elements, list_length(cache.queries), sizeof(ListCell),
					(int (*)(const void *, const void *)) compare_queries);

	return found ? lfirst(found) : NULL;
}

/* Callers may still hold the old list and its queries, so those stay until the transaction ends. */
static void
replace_cached(const List *stale, const List *fresh)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir queries", ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	List *queries = list_concat(
		stale == cache.queries ? NIL : list_difference_ptr(cache.queries, stale), fresh);
	ListCell *cell;

	MemoryContextSwitchTo(previous);
	list_sort(queries, compare_queries);
	foreach(cell, stale)
		MemoryContextSetParent(GetMemoryChunkContext(lfirst(cell)), TopTransactionContext);
	foreach(cell, fresh)
		MemoryContextSetParent(GetMemoryChunkContext(lfirst(cell)), TopMemoryContext);
	if (cache.context != NULL)
		MemoryContextSetParent(cache.context, TopTransactionContext);
	MemoryContextSetParent(cache.context = context, TopMemoryContext);
	cache.queries = queries;
}

static void
refresh_cache(void)
{
	uint64 generation = relation_generation;
	List *relids;
	bool knows_changes = relations_changed_since(cache.generation, &relids);
	List *stale = knows_changes ? NIL : cache.queries;
	List *fresh = NIL;
	ListCell *cell;

	foreach(cell, knows_changes ? relids : labelled_relations())
	{
		ContinuousQuery *old = knows_changes ? find_cached(lfirst_oid(cell)) : NULL;
		ContinuousQuery *new = read_query(lfirst_oid(cell), generation);

		stale = old ? lappend(stale, old) : stale;
		fresh = new ? lappend(fresh, new) : fresh;
	}
	if (stale != NIL || fresh != NIL)
		replace_cached(stale, fresh);
	cache.generation = generation;
}

List *
continuous_queries(void)
{
	MemoryContext context;
	MemoryContext previous;

	if (cache.generation == relation_generation)
		return cache.queries;
	context = AllocSetContextCreate(TopTransactionContext, "weir reading", ALLOCSET_DEFAULT_SIZES);
	previous = MemoryContextSwitchTo(context);
	refresh_cache();
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
	return cache.queries;
}

ContinuousQuery *
query_of_result(Oid relid)
{
	ListCell *cell;

	foreach(cell, continuous_queries())
	{
		if (((ContinuousQuery *) lfirst(cell))->result == relid)
			return lfirst(cell);
	}
	return NULL;
}

ContinuousQuery *
query_of_anchor(Oid anchor)
{
	return continuous_queries() != NIL ? find_cached(anchor) : NULL;
}

bool
query_keeps_matview(const ContinuousQuery *query)
{
	return get_rel_relkind(query->result) == RELKIND_MATVIEW;
}

List *
query_own_streams(const ContinuousQuery *query)
{
	List *streams = list_make2_oid(query->state_log, query->rejects);
	ListCell *input;
	ListCell *read;

	forboth(input, query->inputs, read, query->read)
	{
		if (lfirst_oid(read) != lfirst_oid(input) &&
			!list_member_oid(query->tables, lfirst_oid(input)))
			streams = lappend_oid(streams, lfirst_oid(read));
	}
	return streams;
}

Bitmapset *
query_columns_of_log(const ContinuousQuery *query, Oid log)
{
	const List *numbers = query->options.columns;
	Bitmapset *attributes = NULL;

	for (int i = 0; i + 1 < list_length(numbers); i += 2)
	{
		int64 input = nth_number(numbers, i);
		int64 attribute = nth_number(numbers, i + 1);

		if (input >= 0 && input < list_length(query->read) && attribute > 0 &&
			attribute <= MaxHeapAttributeNumber && list_nth_oid(query->read, (int) input) == log)
			attributes = bms_add_member(attributes, (int) attribute);
	}
	return attributes;
}

ContinuousQuery *
query_that_writes(Oid relid)
{
	ListCell *cell;

	foreach(cell, continuous_queries())
	{
		ContinuousQuery *query = lfirst(cell);

		if (query->result == relid || query->state_log == relid || query->rejects == relid ||
			(list_member_oid(query->read, relid) &&
			 list_member_oid(query_own_streams(query), relid)))
			return query;
	}
	return NULL;
}

ContinuousQuery *
query_of_companion(Oid stream)
{
	ContinuousQuery *query = query_that_writes(stream);

	return query != NULL && query->result != stream ? query : NULL;
}

/*
 * A query's own streams hold rows of its inputs.  Default privileges and pg_read_all_data cover
 * them, as dumps need, but neither may get round the inputs' privileges or row security.
 */
bool
query_hides_stream(Oid relid)
{
	const ContinuousQuery *query = query_of_companion(relid);

	if (OidIsValid(change_log_table(relid)))
		return !superuser();
	return query != NULL && !has_privs_of_role(GetUserId(), query->owner) &&
		   !may_read_sources_of_view(query->definition, SOURCE_TABLES);
}

void
query_check_reader(Oid relid)
{
	/* An owner need not wait for the list of queries to be read. */
	if (!object_ownercheck(RelationRelationId, relid, GetUserId()) && query_hides_stream(relid))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for table %s", get_rel_name(relid)),
			errdetail(
				"It holds rows of a continuous query's tables, which this role cannot read whole."),
			errhint("Read it as the query's owner."));
}

List *
stream_consumers(Oid relid)
{
	List *consumers = stream_label_read(relid).consumers;
	ListCell *cell;

	foreach(cell, continuous_queries())
	{
		const ContinuousQuery *query = lfirst(cell);

		if (query_consumes(query, relid))
			consumers = lappend(consumers, makeString(pstrdup(query->options.consumer)));
	}
	return consumers;
}

/* As in a SELECT, a partition may be read through a table above it. */
static bool
may_read_through_parent(Oid relid)
{
	ListCell *cell;

	foreach(cell, get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL)
	{
		if (pg_class_aclcheck(lfirst_oid(cell), GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
			check_enable_rls(lfirst_oid(cell), InvalidOid, true) != RLS_ENABLED)
			return true;
	}
	return false;
}

void
query_check_whole_input(Oid relid)
{
	query_check_reader(relid);
	if (may_read_through_parent(relid))
		return;
	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
		pg_attribute_aclcheck_all(relid, GetUserId(), ACL_SELECT, ACLMASK_ALL) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table %s", get_rel_name(relid)),
				errhint("A continuous query needs SELECT on all columns of what it follows."));
	if (check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("a continuous query cannot apply the row security of \"%s\"",
					   get_rel_name(relid)),
				errhint("Give the query to a role that row security does not apply to."));
}

void
query_check_inputs(const ContinuousQuery *query)
{
	ListCell *cell;

	foreach(cell, query->inputs)
	{
		Oid relid = lfirst_oid(cell);

		if (!list_member_oid(query->tables, relid) ||
			(pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
			 pg_attribute_aclcheck_all(relid, GetUserId(), ACL_SELECT, ACLMASK_ANY) != ACLCHECK_OK))
			query_check_whole_input(relid);
	}
}

/*
 * Counts the rounds that it takes to remove all queries, removing in each those that read no
 * remaining one.  Anchors that were written by hand can form a cycle.
 */
int
query_chain_length(void)
{
	List *left = continuous_queries();

	for (int length = 0;; length++)
	{
		List *results = NIL;
		List *followers = NIL;
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		foreach(cell, left)
			results = lappend_oid(results, ((ContinuousQuery *) lfirst(cell))->result);
		foreach(cell, left)
		{
			const List *inputs = ((ContinuousQuery *) lfirst(cell))->inputs;

			if (list_length(list_difference_oid(inputs, results)) < list_length(inputs))
				followers = lappend(followers, lfirst(cell));
		}
		if (list_length(followers) == list_length(left))
			return length;
		left = followers;
	}
}

uint64
query_epoch(const ContinuousQuery *query)
{
	return hash_bytes_extended((const unsigned char *) query->options.epoch,
							   (int) strlen(query->options.epoch), 0);
}

int64
query_memory_limit(const QueryOptions *options, Oid owner)
{
	return superuser_arg(owner) ?
			   options->max_memory :
			   Min(options->max_memory, (int64) weir_max_state_per_role_kb * 1024);
}
