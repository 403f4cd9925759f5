/*
 * bind_statement.c
 *	  Binds a declaration to the catalog as it is now, and publishes its pattern.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/sinval.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/confine.h"
#include "catalog/settings.h"
#include "plan/translation/translate.h"
#include "plan/matching/pattern.h"
#include "storage/attachment.h"
#include "workers/pass.h"
#include "workers/worker.h"

static void
require_attached(const List *leaves)
{
	ListCell *cell;

	foreach(cell, leaves)
	{
		if (!relation_is_attached(lfirst_oid(cell)))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("table \"%s\" is not attached", get_rel_name(lfirst_oid(cell))));
		if (RecoveryInProgress() && !relation_is_loadable(lfirst_oid(cell)))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("unlogged table \"%s\" cannot be read during recovery",
						   get_rel_name(lfirst_oid(cell))));
	}
}

/* A transaction's invalidations are logged at its commit, which a standby cannot do. */
static void
invalidate_plans(Oid relid)
{
	SharedInvalidationMessage message = {.rc = {SHAREDINVALRELCACHE_ID, MyDatabaseId, relid}};

	if (RecoveryInProgress())
		SendSharedInvalidMessages(&message, 1);
	else
		CacheInvalidateRelcacheByRelid(relid);
}

bool
statement_pattern_is(StatementEntry *entry, const Query *query)
{
	const PublishedPattern *published = published_pin(&entry->pattern, CurrentMemoryContext);

	return published != NULL && strcmp(published->query, nodeToString(query)) == 0;
}

static void
publish_pattern(StatementEntry *entry, Query *query, const List *families)
{
	const char *text = nodeToString(query);
	Size size = strlen(text) + 1;
	Region *region = region_create(CurrentMemoryContext, offsetof(PublishedPattern, query) + size);
	ListCell *cell;

	memcpy(((PublishedPattern *) region_root(region))->query, text, size);
	statement_set_pattern(entry, region, pattern_hash(query));

	/* Sessions that prepared the statement earlier hold stock plans. */
	foreach(cell, families)
		invalidate_plans(((Family *) lfirst(cell))->relid);
}

void
statement_note_overrun(void *tracked)
{
	StatementEntry *entry = ((TrackedStatement *) tracked)->entry;

	((TrackedStatement *) tracked)->binds = ((TrackedStatement *) tracked)->verified = false;
	statement_set_pattern(entry, NULL, 0);
	statement_set_status(entry, BUILD_INVALID, overrun_message());
	entry->overrun_ms = weir_worker_timeout_ms;
}

static bool
would_overrun(const TrackedStatement *tracked)
{
	return OidIsValid(tracked->payer) && weir_worker_timeout_ms > 0 &&
		   weir_worker_timeout_ms <= tracked->entry->overrun_ms;
}

void
statement_begin_work(TrackedStatement *tracked)
{
	turn_start(tracked->payer, statement_note_overrun, tracked);
	restrict_to_role(tracked->declaration->owner);
}

static void
bind_declaration(void *arg)
{
	TrackedStatement *tracked = arg;
	Query *query;
	Pattern *pattern;
	StatementVersion *version;
	List *families;
	List *leaves;

	statement_begin_work(tracked);
	query = declaration_analyze(tracked->declaration);
	pattern = pattern_of_declaration(query);
	translate_statement(pattern_query(pattern), pattern_parameter_types(pattern));
	families = statement_families(tracked->declaration->owner, &leaves);
	require_attached(leaves);
	if (!statement_pattern_is(tracked->entry, query))
		publish_pattern(tracked->entry, query, families);

	version = unconstify(void *, published_pin(&tracked->entry->version, CurrentMemoryContext));
	if (version != NULL && !version_fits_definitions(version))
	{
		/*
		 * Drop the version now.  If writes were applied to it under the new definitions, it would
		 * be wrong once those were changed back.
		 */
		published_set(&tracked->entry->version, NULL);
		version = NULL;
	}
	tracked->outdated = version != NULL && !version_fits_catalog(version);
	if (tracked->outdated && (version->stale_since = version_stale_since(version)) == 0)
		version->stale_since = GetCurrentTimestamp();

	MemoryContextSwitchTo(GetMemoryChunkContext(tracked));
	tracked->leaves = list_copy(leaves);
}

void
statement_bind(Pass *pass, TrackedStatement *tracked)
{
	const Size room_for_pattern = (Size) 512 * 1024;
	ErrorData *error;
	BuildState state;

	if (tracked->entry == NULL)
		tracked->entry =
			statement_entry_create(tracked->declaration->name,
								   declaration_fingerprint(tracked->declaration), tracked->payer);

	/* A backend may have withdrawn the pattern. */
	if (tracked->entry == NULL ||
		(tracked->verified && tracked->binds == (tracked->entry->serial != 0)) ||
		would_overrun(tracked) || !pass_has_turn(pass, tracked->payer))
		return;
	error = worker_attempt(bind_declaration, tracked);
	if (error != NULL && pass_note_error(pass, error) == BUILD_NO_MEMORY &&
		make_room(pass, NULL, arena_free_bytes() + room_for_pattern))
		error = worker_attempt(bind_declaration, tracked);

	state = error ? pass_note_error(pass, error) : BUILD_READY;
	tracked->binds = state == BUILD_READY;
	tracked->verified = state == BUILD_READY || state == BUILD_INVALID;
	if (is_overrun(error))
		statement_note_overrun(tracked);
	else if (state == BUILD_INVALID || state == BUILD_NO_MEMORY)
	{
		statement_set_pattern(tracked->entry, NULL, 0);
		statement_set_status(tracked->entry, state, error->message);
	}
}
