/*
 * advice_judge.c
 *	  Works out the declaration for one entry of the workload, and whether
 *	  weir.accelerate would take it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/confine.h"
#include "compat/compat.h"
#include "plan/algebra/families.h"
#include "plan/upkeep/statement_planner.h"
#include "shmem/statements.h"
#include "storage/attachment.h"
#include "storage/table_version.h"
#include "tuning/advice/advice_steps.h"

/* How many other schemas are tried, in case the application set its own search_path */
#define MAX_OTHER_SCHEMAS 16

#define MAX_NAME_STEM 40

typedef struct Case
{
	const WorkloadEntry *entry;
	Advice *advice;
	Oid caller;
	bool thorough;
	int max_wait_ms;
	const char *callers_path;

	StatementText *text;
	List *schemas;		/* that have a relation of the first name that it leaves unqualified */
	const char *trying; /* a search_path */
	List *tried;
	Guess guess;
	const char *path; /* of the guess */
	bool is_analysed;
} Case;

static bool
find_schemas(Node *node, void *context)
{
	Case *work = context;
	CatCList *namesakes;

	if (node == NULL)
		return false;
	if (!IsA(node, RangeVar) || ((RangeVar *) node)->schemaname != NULL)
		return raw_expression_tree_walker(node, find_schemas, context);
	namesakes = SearchSysCacheList1(RELNAMENSP, CStringGetDatum(((RangeVar *) node)->relname));
	for (int i = 0; i < namesakes->n_members && i < MAX_OTHER_SCHEMAS; i++)
	{
		Form_pg_class relation = (Form_pg_class) GETSTRUCT(&namesakes->members[i]->tuple);

		if (relation->relpersistence != RELPERSISTENCE_TEMP)
			work->schemas = lappend_oid(work->schemas, relation->relnamespace);
	}
	ReleaseSysCacheList(namesakes);
	return work->schemas != NIL;
}

static List *
paths_to_try(Case *work)
{
	List *paths = list_make2(work->entry->search_path, unconstify(char *, work->callers_path));
	ListCell *cell;

	(void) find_schemas(work->text->tree->stmt, work);
	foreach(cell, work->schemas)
	{
		const char *schema = get_namespace_name(lfirst_oid(cell));

		if (schema != NULL)
			paths = lappend(paths, psprintf("%s, public", quote_identifier(schema)));
	}
	return paths;
}

/* The caller's temporary tables must not stand in for the application's. */
static void
use_path(const char *path)
{
	set_locally("search_path", path[0] != '\0' ? psprintf("%s, pg_temp", path) : "pg_temp");
}

static void
guess_under_path(void *arg)
{
	Case *work = arg;
	char *path;
	Guess guess;

	set_locally("search_path", work->trying);
	path = current_search_path();
	if (list_member(work->tried, makeString(path)))
		return;
	work->tried = lappend(work->tried, makeString(path));
	use_path(path);
	guess = guess_statement(work->text, work->entry->query_id, false);
	if (work->path == NULL || guess.is_verified)
	{
		work->guess = guess;
		work->path = path;
	}
}

static void
guess_with_path(Case *work)
{
	ErrorData *first_error = NULL;
	ListCell *cell;

	foreach(cell, paths_to_try(work))
	{
		ErrorData *error;

		work->trying = lfirst(cell);
		error = attempt_and_undo(guess_under_path, work);
		if (error != NULL && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
			ReThrowError(error);
		if (first_error == NULL)
			first_error = error;
		if (work->guess.is_verified)
			break;
	}
	if (work->path == NULL && !work->thorough)
		ReThrowError(first_error);
	if (work->path == NULL)
		work->path = strVal(linitial(work->tried));
	use_path(work->path);
	if (work->thorough && !work->guess.is_verified)
		work->guess = guess_statement(work->text, work->entry->query_id, true);
	work->advice->is_verified =
		work->guess.is_verified && (QUERY_ID_KNOWS_SCHEMAS || list_length(work->schemas) <= 1);
}

static bool
find_tables(Node *node, void *context)
{
	Advice *advice = context;
	const RangeTblEntry *rte = (RangeTblEntry *) node;
	bool unsettled = false;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_tables, context, QTW_EXAMINE_RTES_BEFORE);
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, find_tables, context);
	if (rte->rtekind == RTE_RELATION && rte->relkind != RELKIND_VIEW)
	{
		advice->tables = list_append_unique_oid(advice->tables, rte->relid);
		advice->leaves = list_concat_unique_oid(advice->leaves,
												relation_leaves(rte->relid, rte->inh, &unsettled));
	}
	return false;
}

static List *
guessed_type_names(const Case *work)
{
	List *names = NIL;

	for (int i = 0; i < work->text->nparameters; i++)
	{
		Oid type = work->guess.types[i] == UNKNOWNOID ? TEXTOID : work->guess.types[i];

		names = lappend(names, type < FirstGenbkiObjectId ? format_type_be(type) :
															format_type_be_qualified(type));
	}
	return names;
}

/* The first table's name, as far as it needs no quoting, and a hash of the declaration */
static char *
suggest_name(const Advice *advice)
{
	const char *table = advice->tables ? get_rel_name(linitial_oid(advice->tables)) : "";
	int length =
		(int) strspn(table, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
	Declaration unowned = advice->declaration;

	unowned.owner = InvalidOid;
	return psprintf("%.*s_%08x", Min(length, MAX_NAME_STEM), table,
					(uint32) declaration_fingerprint(&unowned));
}

typedef struct Proposal
{
	Advice *advice;
	const Pattern *statement;
} Proposal;

static void
propose(void *arg)
{
	const Proposal *proposal = arg;
	Query *query = declaration_analyze(&proposal->advice->declaration);
	Pattern *pattern = pattern_of_declaration(query);
	List *arguments;

	if (!pattern_match(pattern, proposal->statement, &arguments))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a parameter cannot stand for one of its constants: "
					   "declare it with the application's own text"));
	proposal->advice->pattern = pattern;
	proposal->advice->shape_hash = pattern_hash(query);
}

/* Gives the parameters' types only if it must. */
static void
find_declaration(Case *work, const Pattern *statement)
{
	Advice *advice = work->advice;
	Proposal proposal = {advice, statement};

	advice->declaration = (Declaration){.owner = work->entry->role,
										.search_path = unconstify(char *, work->path),
										.sql = work->text->sql};
	if (attempt_and_undo(propose, &proposal) != NULL)
	{
		advice->declaration.type_names = guessed_type_names(work);
		propose(&proposal);
	}
	advice->declaration.name = suggest_name(advice);
}

static void
find_existing(Advice *advice, MemoryContext result_context)
{
	ListCell *cell;

	foreach(cell, statements_with_shape(advice->shape_hash))
	{
		StatementEntry *entry = statement_entry(((StatementRef *) lfirst(cell))->number);
		const PublishedPattern *published = published_pin(&entry->pattern, CurrentMemoryContext);
		NameData name = entry->name;
		Pattern *declared;

		if (published == NULL || published->serial != ((StatementRef *) lfirst(cell))->serial)
			continue;
		declared = pattern_of_declaration(stringToNode(published->query));
		if (advice->is_served || !equal(declared->shape, advice->pattern->shape))
			continue;
		advice->declared_as = MemoryContextStrdup(result_context, NameStr(name));
		advice->is_served = pattern_covers(declared, advice->pattern);
	}
}

static void
check_attachable(Oid relid, Oid caller)
{
	AclResult access =
		object_aclcheck(NamespaceRelationId, get_rel_namespace(relid), caller, ACL_USAGE);

	if (access != ACLCHECK_OK)
		aclcheck_error(access, OBJECT_SCHEMA, get_namespace_name(get_rel_namespace(relid)));
	if (relid == declarations_relid() ||
		(!relation_is_attached(relid) && get_rel_relam(relid) != HEAP_TABLE_AM_OID))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("\"%s\" cannot be attached", get_rel_name(relid)));
}

static void
plan_declaration(Case *work)
{
	MemoryContext context = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(context, "weir plan", ALLOCSET_DEFAULT_SIZES);
	Program *program;
	List *leaves;
	ListCell *cell;

	MemoryContextSwitchTo(scratch);
	program = plan_statement(work->advice->pattern, NULL, false);
	(void) statement_families(work->caller, &leaves);
	foreach(cell, leaves)
		check_attachable(lfirst_oid(cell), work->caller);
	work->advice->bytes_needed = estimate_bytes_needed(program, leaves);
	find_existing(work->advice, context);
	MemoryContextSwitchTo(context);
	MemoryContextDelete(scratch);
}

static void
report_no_select(void)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("only a SELECT can be accelerated"));
}

static void
judge(void *arg)
{
	Case *work = arg;
	TextKind kind = text_kind(work->entry->text);
	Query *query;

	if (kind == TEXT_UTILITY)
	{
		work->advice = NULL;
		return;
	}
	work->is_analysed = true;
	if (kind == TEXT_WRITE)
		report_no_select();
	if (!SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(work->entry->role)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("the role that sent it no longer exists"));
	work->is_analysed = false;

	set_locally("pg_stat_statements.track", "none");
	set_locally("lock_timeout", psprintf("%d", work->max_wait_ms));
	set_locally("client_min_messages", "error");
	restrict_to_role(work->entry->role);
	attempt_distrust_functions();
	work->text = text_restore(work->entry->text);
	if ((work->is_analysed = !IsA(work->text->tree->stmt, SelectStmt) ||
							 ((SelectStmt *) work->text->tree->stmt)->intoClause != NULL))
		report_no_select();
	guess_with_path(work);
	work->is_analysed = true;

	/* The locks went with the guess's subtransaction. */
	query = work->guess.query;
	if (query->commandType != CMD_SELECT || query->hasModifyingCTE)
		report_no_select();
	AcquireRewriteLocks(query, true, false);
	query = linitial(QueryRewrite(query));
	(void) find_tables((Node *) query, work->advice);
	find_declaration(work, pattern_of_statement(query));
	plan_declaration(work);
}

Advice *
judge_entry(const WorkloadEntry *entry, bool thorough, int *max_wait_ms)
{
	Case work = {.entry = entry,
				 .advice = palloc0(sizeof(Advice)),
				 .caller = GetUserId(),
				 .thorough = thorough,
				 .max_wait_ms = *max_wait_ms,
				 .callers_path = current_search_path()};
	ErrorData *error;

	work.advice->text = entry->text;
	work.advice->calls = entry->calls;
	work.advice->total_ms = entry->total_ms;
	error = attempt_and_undo(judge, &work);
	if (error == NULL)
		return work.advice;

	if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
	{
		*max_wait_ms = 1;
		work.advice->refusal = "one of its tables is locked: ask again later";
	}
	else
		work.advice->refusal = work.is_analysed ?
								   error->message :
								   psprintf("its text cannot be analysed: %s", error->message);
	return work.advice;
}
