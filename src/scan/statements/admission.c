/*
 * admission.c
 *	  Pins a version, and checks it against the caller's catalog, privileges
 *	  and snapshot.  The executor itself checks privileges on tables.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/timestamp.h"

#include "catalog/invalidation.h"
#include "catalog/settings.h"
#include "scan/statements/admission.h"
#include "shmem/registry.h"
#include "storage/attachment.h"

#define REMINDER_MS 200

typedef struct CheckedVersion
{
	uint64 serial;
	uint64 catalog_generation;
} CheckedVersion;

/* By statement number */
static CheckedVersion *checked_versions;

static bool
may_execute_functions(Call *call)
{
	uint64 generation = code_generation;
	ListCell *cell;

	if (call->checked_generation == generation && call->checked_role == GetUserId())
		return true;
	foreach(cell, call->functions)
	{
		if (object_aclcheck(ProcedureRelationId, lfirst_oid(cell), GetUserId(), ACL_EXECUTE) !=
			ACLCHECK_OK)
			return false;
	}
	call->checked_generation = generation;
	call->checked_role = GetUserId();
	return true;
}

/* The plan locks only the tables that it names, and a partition can be truncated alone. */
static void
lock_descendants(const StatementVersion *version)
{
	for (int i = 0; i < version->build->nfamilies; i++)
	{
		const Family *family = &version->build->families[i];

		for (int k = 0; k < family->nleaves; k++)
		{
			if (family->leaves[k] != family->relid)
				LockRelationOid(family->leaves[k], AccessShareLock);
		}
	}
}

static FallbackReason
check_catalog(const StatementVersion *version)
{
	CheckedVersion *checked;
	uint64 generation;

	if (checked_versions == NULL)
		checked_versions =
			MemoryContextAllocZero(TopMemoryContext, sizeof(CheckedVersion) * weir_max_statements);
	checked = &checked_versions[version->build->number];

	lock_descendants(version);
	generation = catalog_generation;
	if (checked->serial == version->build->serial && checked->catalog_generation == generation)
		return FALLBACK_NONE;
	if (!version_fits_definitions(version))
		return FALLBACK_DEFINITION_CHANGED;
	if (!version_fits_catalog(version))
		return FALLBACK_TABLE_ALTERED;
	*checked = (CheckedVersion){version->build->serial, generation};
	return FALLBACK_NONE;
}

/*
 * Does weir.max_staleness let the version be used all the same?  One that is newer than the
 * snapshot is accepted only if each statement of the transaction takes a new snapshot.
 */
static bool
is_stale_but_accepted(const StatementVersion *version, FallbackReason refusal)
{
	TimestampTz since;

	if (weir_max_staleness_ms == 0 || !version->coherent ||
		(refusal != FALLBACK_TABLE_WRITTEN && refusal != FALLBACK_TABLE_ALTERED &&
		 (refusal != FALLBACK_OLD_SNAPSHOT || IsolationUsesXactSnapshot())))
		return false;

	/* Not yet known to be stale: a writer has just committed, unless the table was altered. */
	if ((since = version_stale_since(version)) == 0)
		return refusal != FALLBACK_TABLE_ALTERED;
	return !TimestampDifferenceExceeds(since, GetCurrentTimestamp(), weir_max_staleness_ms);
}

/* weir.max_staleness never hides a transaction's own DDL or writes from it. */
static FallbackReason
find_refusal(Call *call, const StatementVersion *version, Snapshot snapshot)
{
	FallbackReason refusal;

	if (version == NULL || version->build->pattern_serial != call->statement.serial)
		return FALLBACK_NOT_BUILT;
	refusal = stamps_check_snapshot(version->stamps, version->nstamps, snapshot);
	if (refusal != FALLBACK_NONE && !is_stale_but_accepted(version, refusal))
		return refusal;
	refusal = check_catalog(version);
	if (refusal != FALLBACK_NONE && ((MyXactFlags & XACT_FLAGS_ACQUIREDACCESSEXCLUSIVELOCK) ||
									 !is_stale_but_accepted(version, refusal)))
		return refusal;
	return may_execute_functions(call) ? FALLBACK_NONE : FALLBACK_PRIVILEGE;
}

void
report_functions(const Call *call)
{
	ListCell *cell;

	foreach(cell, object_access_hook != own_object_access_hook ? call->functions : NIL)
		InvokeFunctionExecuteHook(lfirst_oid(cell));
}

Admission *
admit(Call *call, Snapshot snapshot)
{
	Admission *admission = admit_before_start(call, snapshot);

	if (admission->refusal == FALLBACK_NONE)
		report_functions(call);
	return admission;
}

Admission *
admit_before_start(Call *call, Snapshot snapshot)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "weir call", ALLOCSET_DEFAULT_SIZES);
	Admission *admission = MemoryContextAlloc(
		context, offsetof(Admission, values) + sizeof(NullableDatum) * list_length(call->types));

	admission->context = context;
	admission->version = published_pin(&statement_entry(call->statement.number)->version, context);
	admission->refusal = find_refusal(call, admission->version, snapshot);
	return admission;
}

/* The loader hears of most changes, but not of all DDL, nor that an evicted statement is wanted. */
static void
remind_loader(void)
{
	static TimestampTz last = 0;
	TimestampTz now = GetCurrentStatementStartTimestamp();

	if (!TimestampDifferenceExceeds(last, now, REMINDER_MS))
		return;
	last = now;
	database_request_pass(MyDatabaseId);
}

/* The error for a statement that matches nothing */
static void
report_unmatched(Oid relid)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("statement cannot be served from memory: it matches no declaration"),
			OidIsValid(relid) ? errdetail("It reads the weir table \"%s\".", get_rel_name(relid)) :
								0,
			errhint("Ask weir.match why, or turn weir.require off."));
}

void
note_fallback(const Call *call, FallbackReason reason)
{
	StatementEntry *entry = statement_entry(call->statement.number);
	NameData name = entry->name;

	if (entry->serial != call->statement.serial)
	{
		/* The declaration is gone or changed, so the next execution should plan afresh. */
		ResetPlanCache();
		if (weir_require)
			report_unmatched(InvalidOid);
		return;
	}
	statement_count_fallback(entry, reason);
	if (reason == FALLBACK_NOT_BUILT || reason == FALLBACK_TABLE_ALTERED ||
		reason == FALLBACK_TABLE_WRITTEN || reason == FALLBACK_DEFINITION_CHANGED)
		remind_loader();

	/* A missing privilege is left to the stock plan, which raises the usual error. */
	if (weir_require && reason != FALLBACK_PRIVILEGE)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("statement \"%s\" cannot be served from memory: %s", NameStr(name),
					   fallback_reason_text(reason)),
				errhint("See the view weir.statements, call weir.sync, or turn weir.require off."));
}

bool
memory_is_required(const EState *executor)
{
	/* weir.require does not apply to the queries that check foreign keys. */
	return weir_require && weir_enabled && executor->es_plannedstmt->commandType == CMD_SELECT &&
		   !InNoForceRLSOperation();
}

static bool
refuse_heap_scan(PlanState *state, void *context)
{
	switch (nodeTag(state))
	{
		case T_SeqScanState:
		case T_SampleScanState:
		case T_IndexScanState:
		case T_IndexOnlyScanState:
		case T_BitmapHeapScanState:
		case T_TidScanState:
		case T_TidRangeScanState:
			if (relation_is_attached(RelationGetRelid(((ScanState *) state)->ss_currentRelation)))
				report_unmatched(RelationGetRelid(((ScanState *) state)->ss_currentRelation));
			break;
		default:
			break;
	}
	return planstate_tree_walker(state, refuse_heap_scan, context);
}

void
require_block_scans(const QueryDesc *query)
{
	if (memory_is_required(query->estate))
		(void) refuse_heap_scan(query->planstate, NULL);
}
