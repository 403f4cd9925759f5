/*
 * refresh_statement.c
 *	  Builds a statement afresh, when it has no version or its version can no
 *	  longer follow its tables.  The old one stays meanwhile, if there is room.
 */
#include "postgres.h"

#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/confine.h"
#include "catalog/settings.h"
#include "engine/synopses/advance.h"
#include "plan/upkeep/statement_planner.h"
#include "workers/pass.h"
#include "workers/worker.h"

/* Each try that does not fit learns better how much room to make. */
#define MAX_TRIES 4

/*
 * How many other statements over the same tables are tried for synopses to reuse.  Each costs
 * reading a program.
 */
#define MAX_HOLDERS_TRIED 32

/* The pause after a build, as a multiple of the time that the build took */
#define PAUSE_AFTER_BUILD 2
#define PAUSE_AFTER_FAILURE 16
#define PAUSE_WHILE_HOT 32

typedef struct Build
{
	const Pass *pass;
	TrackedStatement *statement;
	bool cautiously;
	Size bytes;
	List *tables; /* the TableVersions that it was built from */
} Build;

static void
report_changed(void)
{
	ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("a table changed during the build"));
}

static List *
loaded_tables(const Pass *pass, const List *leaves)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, leaves)
	{
		TableVersion *table = table_loaded(pass_find_table(pass, lfirst_oid(cell)));

		if (table == NULL || !stamp_fits_relation(&table->stamp))
			report_changed();
		tables = lappend(tables, table);
	}
	return tables;
}

/* Shares another statement's synopses, if one has the same */
static StatementVersion *
share_version(const Build *build, const Blueprint *blueprint)
{
	StatementVersion *version = NULL;
	List *tried = NIL;
	ListCell *cell;

	foreach(cell, weir_enable_sharing ? build->pass->statements : NIL)
	{
		TrackedStatement *other = lfirst(cell);
		const StatementVersion *theirs;

		if (version != NULL || other == build->statement || !other->binds || other->outdated ||
			!equal(other->leaves, build->statement->leaves))
			continue;
		theirs = published_pin(&other->entry->version, CurrentMemoryContext);
		if (theirs == NULL || list_member_ptr(tried, theirs->build->holder) ||
			list_length(tried) == MAX_HOLDERS_TRIED)
			continue;
		tried = lappend(tried, theirs->build->holder);
		version = version_share(blueprint, theirs);
	}
	return version;
}

static const char *
declared_plan(const TrackedStatement *tracked)
{
	return tracked->declaration->plan ? tracked->declaration->plan : DEFAULT_PLAN;
}

static void
build_version(void *arg)
{
	Build *build = arg;
	StatementEntry *entry = build->statement->entry;
	Blueprint blueprint = {.statement = {(int) (entry - statement_entry(0)), entry->serial}};
	Query *query;
	Pattern *pattern;
	Choices *choices = choices_parse(blueprint.plan = declared_plan(build->statement));
	StatementVersion *version;
	List *leaves;

	pgstat_report_activity(STATE_RUNNING, psprintf("building %s", NameStr(entry->name)));
	statement_begin_work(build->statement);
	query = declaration_analyze(build->statement->declaration);
	pattern = pattern_of_declaration(query);
	if (!statement_pattern_is(entry, query))
		report_changed();
	blueprint.owner = build->statement->declaration->owner;

	/*
	 * Take the fingerprints before planning.  A definition that changes in between then makes them
	 * stale, and the version is built again.
	 */
	blueprint.dependencies = statement_dependencies(query);
	choices->shuffle = weir_shuffle_plans ? (uint32) segment_next_serial() : 0;
	blueprint.program = plan_statement(pattern, choices, build->cautiously);
	blueprint.description = program_describe(blueprint.program, pattern_parameter_labels(pattern));
	blueprint.families = statement_families(blueprint.owner, &leaves);
	blueprint.tables = loaded_tables(build->pass, leaves);

	/* The rest reads only blocks, so let the tables' locks go. */
	worker_restart_transaction();
	restrict_to_role(blueprint.owner);
	if ((version = share_version(build, &blueprint)) == NULL)
		version = version_build(&blueprint, &build->bytes);
	build->bytes = version_bytes(version);
	version_publish(build->pass, entry, version);

	MemoryContextSwitchTo(GetMemoryChunkContext(build->statement));
	build->tables = list_copy(blueprint.tables);
}

static void
prime_version(void *arg)
{
	const Build *build = arg;
	const StatementVersion *version =
		published_pin(&build->statement->entry->version, CurrentMemoryContext);

	statement_begin_work(build->statement);
	if (version != NULL && version->build->holder == version->build)
		version_prime(version, build->tables);
}

static BuildState
build_synopses(Pass *pass, TrackedStatement *tracked, const char **reason)
{
	Build build = {pass, tracked, false, 0, NIL};
	ErrorData *error = worker_attempt(build_version, &build);
	BuildState state;

	/* Some row may fail an expression that no request would ever evaluate for it. */
	build.cautiously = true;
	if (error != NULL && !is_overrun(error) && pass_note_error(pass, error) == BUILD_INVALID)
		error = worker_attempt(build_version, &build);

	if (error == NULL)
		(void) worker_attempt(prime_version, &build);
	else if (is_overrun(error))
		statement_note_overrun(tracked);
	list_free(build.tables);

	state = error ? pass_note_error(pass, error) : BUILD_READY;
	*reason = error ? error->message : NULL;
	tracked->entry->build_bytes =
		state == BUILD_NO_MEMORY ? at_least_more_than_free(build.bytes) : build.bytes;
	return state;
}

static BuildState
load_tables(Pass *pass, const TrackedStatement *tracked, const char **reason)
{
	ListCell *cell;

	foreach(cell, tracked->leaves)
	{
		TrackedTable *table = pass_find_table(pass, lfirst_oid(cell));

		*reason = table && table->entry == NULL ? tables_shortage(table->payer) : NULL;
		if (table == NULL || table->entry == NULL)
			return table ? BUILD_NO_MEMORY : BUILD_PENDING;
		if (table_loaded(table) == NULL)
			table_load(pass, table);
		*reason = table->entry->status.reason;
		if (table_loaded(table) == NULL)
			return table->entry->status.state;
	}

	/*
	 * Each table was loaded under its own snapshot, so fold them all up to a single one.  That also
	 * advances the other statements, which have waited meanwhile.
	 */
	arena_charge_to(InvalidOid);
	pass_propagate(pass, false);
	arena_charge_to(tracked->payer);
	return BUILD_READY;
}

/* What the statement's tables call for, taken together */
typedef struct Needs
{
	uint64 identity; /* tells one state of them from another */
	Size missing_bytes;
	Size held_bytes;
	TimestampTz not_before;
	bool hot;
} Needs;

static Needs
gather_needs(const Pass *pass, const TrackedStatement *tracked)
{
	const StatementEntry *entry = tracked->entry;
	const char *plan = declared_plan(tracked);
	Needs needs = {entry->serial + hash_span(plan, strlen(plan)), entry->build_bytes, 0,
				   entry->not_before, false};
	ListCell *cell;

	foreach(cell, tracked->leaves)
	{
		const TrackedTable *table = pass_find_table(pass, lfirst_oid(cell));

		if (table == NULL || table->entry == NULL)
			continue;
		needs.hot |= table->entry->hot;
		needs.identity = hash_word(needs.identity) + table_identity(table);
		if (table_loaded(table) != NULL)
			needs.held_bytes += region_bytes(region_of_root(table_loaded(table)));
		else
		{
			needs.missing_bytes += table->entry->status.bytes_needed;
			needs.not_before = Max(needs.not_before, table->entry->not_before);
		}
	}
	return needs;
}

static BuildState
build_within_budget(Pass *pass, TrackedStatement *tracked, const char **reason)
{
	BuildState state = BUILD_NO_MEMORY;

	/* The first try goes ahead in any case, since the estimate may be out of date. */
	for (int attempt = 0; attempt < MAX_TRIES && state == BUILD_NO_MEMORY; attempt++)
	{
		if (!make_room(pass, tracked, gather_needs(pass, tracked).missing_bytes) && attempt > 0)
			break;
		if ((state = load_tables(pass, tracked, reason)) == BUILD_READY)
			state = build_synopses(pass, tracked, reason);
	}
	return state;
}

/* A backend may withdraw the version at any time, and a pin that lasted would keep its memory. */
static bool
needs_building(const Pass *pass, const TrackedStatement *tracked)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir pin", ALLOCSET_SMALL_SIZES);
	const StatementVersion *version = published_pin(&tracked->entry->version, context);
	bool needed =
		version == NULL || version->build->pattern_serial != tracked->entry->serial ||
		tracked->outdated || strcmp(version->build->plan, declared_plan(tracked)) != 0 ||
		(weir_shuffle_plans && version->sequence > 0 && version->build->holder == version->build);

	/*
	 * A version that has all the changes in a table's blocks needs no build: the next round of
	 * folding brings it the rest.
	 */
	for (int i = 0; !needed && i < version->nstamps; i++)
	{
		const TableStamp *stamp = &version->stamps[i];
		const TableVersion *table = table_loaded(pass_find_table(pass, stamp->relid));

		needed =
			!stamp_is_current(stamp) && (table == NULL || table->stamp.serial != stamp->serial);
	}
	MemoryContextDelete(context);
	return needed;
}

static void
rebuild(Pass *pass, TrackedStatement *tracked)
{
	StatementEntry *entry = tracked->entry;
	TimestampTz start = GetCurrentTimestamp();
	const char *reason = NULL;
	BuildState state;
	Needs needs;
	int64 took;

	statement_set_status(entry, BUILD_BUILDING, NULL);
	state = build_within_budget(pass, tracked, &reason);
	if (state == BUILD_INVALID || state == BUILD_NO_MEMORY)
		published_set(&entry->version, NULL);
	tracked->outdated &= state == BUILD_PENDING;

	took = GetCurrentTimestamp() - start;
	needs = gather_needs(pass, tracked);
	entry->status.bytes_needed = needs.missing_bytes + needs.held_bytes;
	entry->status.build_ms = (double) took / 1000;
	entry->status.builds += state == BUILD_READY;
	entry->not_before =
		start + took +
		took * (state == BUILD_READY || state == BUILD_PENDING ? PAUSE_AFTER_BUILD :
																 PAUSE_AFTER_FAILURE);
	statement_set_status(entry, state, reason);
}

void
statement_refresh(Pass *pass, TrackedStatement *tracked)
{
	StatementEntry *entry = tracked->entry;
	Needs needs;

	if (!tracked->binds || !needs_building(pass, tracked))
		return;
	if (entry->behind_since == 0)
		entry->behind_since = GetCurrentTimestamp();
	needs = gather_needs(pass, tracked);
	if (needs.identity == entry->attempted_inputs &&
		(entry->status.state == BUILD_INVALID ||
		 (entry->status.state == BUILD_NO_MEMORY &&
		  !can_make_room(pass, tracked, needs.missing_bytes))))
		return;

	/*
	 * While a table is written so fast that an exact reader could not use a new version, builds are
	 * spaced further apart.
	 */
	if (needs.hot)
		needs.not_before =
			Max(needs.not_before,
				TimestampTzPlusMilliseconds(entry->behind_since,
											(int64) (entry->status.build_ms * PAUSE_WHILE_HOT)));
	if (!pass_has_turn(pass, tracked->payer) || !pass_may_start(pass, needs.not_before))
	{
		if (entry->status.state == BUILD_READY && tracked->outdated)
			statement_set_status(entry, BUILD_PENDING, NULL);
		return;
	}
	entry->attempted_inputs = needs.identity;
	entry->behind_since = 0;
	rebuild(pass, tracked);
}
