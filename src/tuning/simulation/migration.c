/*
 * migration.c
 *	  Stores another plan for a subject.
 *
 * That is all that a migration writes, so a crash leaves one plan or the other.
 * The loader builds a statement's new plan beside the old, and requests go over
 * when it is published.  A query goes over between two steps, and loads the state
 * that the old plan has logged.
 */
#include "postgres.h"

#include "nodes/value.h"
#include "storage/lmgr.h"

#include "catalog/label.h"
#include "plan/lowering/choices.h"
#include "storage/journal.h"
#include "tuning/simulation/subject.h"

static void __attribute__((noreturn)) report_changed(const Subject *subject)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("\"%s\" changed while its plan was being chosen", subject->declaration.name),
			errhint("Try again."));
	pg_unreachable();
}

static bool
is_same_plan(const Subject *subject, const char *stored)
{
	return strcmp(choices_name(choices_parse(stored)), subject->declaration.plan) == 0;
}

static void
migrate_statement(const Subject *subject, char *plan)
{
	Declaration *declaration;

	declarations_lock();
	declaration = declaration_find(subject->declaration.name);
	if (declaration == NULL || !is_same_plan(subject, declaration->plan) ||
		declaration_fingerprint(declaration) != declaration_fingerprint(&subject->declaration))
		report_changed(subject);
	declaration->plan = plan;
	declaration_store(declaration);
}

static void
migrate_query(const Subject *subject, char *plan)
{
	const ContinuousQuery *query;

	LockRelationOid(subject->anchor, ExclusiveLock);
	if ((query = query_of_anchor(subject->anchor)) == NULL ||
		!is_same_plan(subject, query->options.plan))
		report_changed(subject);
	label_set(subject->anchor, 0,
			  label_format(fields_with(label_parse(label_get(subject->anchor, 0)), "plan",
									   plan ? (Node *) makeString(plan) : NULL)));
}

void
subject_migrate(const Subject *subject, const char *plan)
{
	(subject->is_query ? migrate_query : migrate_statement)(
		subject, strcmp(plan, DEFAULT_PLAN) == 0 ? NULL : pstrdup(plan));
	journal_note_ddl();
}
