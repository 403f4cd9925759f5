/*
 * advice_apply.c
 *	  Follows the advice, for weir.auto_accelerate.
 *
 * One statement is declared at a time, so that the next is weighed against the
 * memory that is really left.  The declaration belongs to the tables' owner, who
 * did not choose its text: so nothing that it names may be another role's to
 * change.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "catalog/confine.h"
#include "catalog/settings.h"
#include "compat/compat.h"
#include "plan/algebra/families.h"
#include "plan/translation/translate.h"
#include "shmem/arena.h"
#include "storage/attachment.h"
#include "storage/journal.h"
#include "tuning/advice/advice_steps.h"

#define MIN_CALLS 100
#define MIN_FRACTION 0.01
#define MIN_STABILITY 0.9

/* A rebuild takes place beside the old version. */
#define COPIES 2

/* Less effort than weir.advise makes, because the loader follows no writes while it does this. */
static const Effort effort = {.entries = 100, .thorough_entries = 5};

typedef struct Candidate
{
	const Advice *advice;
	Declaration declaration;
	const Declaration *earlier;
	bool is_alike;
} Candidate;

/* InvalidOid if the object is gone */
static Oid
owner_of(Oid catalog, Oid object)
{
	return GetSysCacheOid1(get_object_catcache_oid(catalog), get_object_attnum_owner(catalog),
						   ObjectIdGetDatum(object));
}

/* InvalidOid unless all are attached and have one owner */
static Oid
common_owner(const List *leaves)
{
	Oid owner = leaves ? owner_of(RelationRelationId, linitial_oid(leaves)) : InvalidOid;
	ListCell *cell;

	foreach(cell, leaves)
	{
		if (!relation_is_attached(lfirst_oid(cell)) ||
			owner_of(RelationRelationId, lfirst_oid(cell)) != owner)
			return InvalidOid;
	}
	return owner;
}

static bool
is_strangers(const Candidate *candidate, Oid catalog, Oid object)
{
	Oid owner = owner_of(catalog, object);

	return owner != ROLE_PG_DATABASE_OWNER &&
		   !has_privs_of_role(owner, candidate->declaration.owner);
}

static bool
is_strangers_function(Oid function, void *candidate)
{
	return is_strangers(candidate, ProcedureRelationId, function);
}

static bool
uses_strangers_object(Node *node, void *candidate)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return rte_names_relation((RangeTblEntry *) node) &&
			   is_strangers(candidate, RelationRelationId, ((RangeTblEntry *) node)->relid);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, uses_strangers_object, candidate,
								 QTW_EXAMINE_RTES_BEFORE);
	return check_functions_in_node(node, is_strangers_function, candidate) ||
		   expression_tree_walker(node, uses_strangers_object, candidate);
}

/* "names" are identifiers as they are written, with commas between. */
static bool
names_open_schema(const Candidate *candidate, const char *names)
{
	List *list;
	ListCell *cell;

	if (!SplitIdentifierString(pstrdup(names), ',', &list))
		return true;
	foreach(cell, list)
	{
		Oid schema = get_namespace_oid(lfirst(cell), true);

		if (OidIsValid(schema) &&
			(is_strangers(candidate, NamespaceRelationId, schema) ||
			 object_aclcheck(NamespaceRelationId, schema, candidate->advice->declaration.owner,
							 ACL_CREATE) == ACLCHECK_OK))
			return true;
	}
	return false;
}

/* Whatever stands before a dot may be a schema. */
static bool
qualifies_by_open_schema(const Candidate *candidate, const char *sql)
{
	List *tokens = text_tokens(sql);

	for (int i = 1; i < list_length(tokens); i++)
	{
		const Token *name = list_nth(tokens, i - 1);
		const Token *dot = list_nth(tokens, i);
		const char *written = pnstrdup(sql + name->start, name->end - name->start);

		/* A name with Unicode escapes would have to be decoded. */
		if (pg_strncasecmp(written, "U&\"", 3) == 0 ||
			(sql[dot->start] == '.' && dot->end == dot->start + 1 &&
			 names_open_schema(candidate, written)))
			return true;
	}
	return false;
}

static bool
is_trustworthy(Candidate *candidate)
{
	const Declaration *sent = &candidate->advice->declaration;
	ListCell *cell;

	if (has_privs_of_role(sent->owner, candidate->declaration.owner))
		return true;
	foreach(cell, sent->type_names)
	{
		if (qualifies_by_open_schema(candidate, lfirst(cell)))
			return false;
	}
	return !names_open_schema(candidate, sent->search_path) &&
		   !qualifies_by_open_schema(candidate, sent->sql) &&
		   !uses_strangers_object((Node *) declaration_analyze(sent), candidate);
}

static bool
has_candidates_shape(const Candidate *candidate, const Declaration *declaration)
{
	return equal(pattern_of_declaration(declaration_analyze(declaration))->shape,
				 candidate->advice->pattern->shape);
}

static void
compare_with_earlier(void *arg)
{
	Candidate *candidate = arg;

	candidate->is_alike = has_candidates_shape(candidate, candidate->earlier);
}

/* Also true if the declaration has been undone since, or if the loader has yet to bind it. */
static bool
was_ever_declared(Candidate *candidate)
{
	ListCell *cell;

	foreach(cell, declarations_read_with_declined())
	{
		ErrorData *error;

		candidate->earlier = lfirst(cell);
		candidate->is_alike = strcmp(candidate->earlier->name, candidate->declaration.name) == 0;
		error = candidate->is_alike ? NULL : attempt_and_undo(compare_with_earlier, candidate);
		if (candidate->is_alike ||
			(error != NULL && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE))
			return true;
	}
	return false;
}

static void
decline(const char *why)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg_internal("%s", why));
}

/* Raises an error unless the statement may be declared for the tables' owner */
static void
vet(void *arg)
{
	Candidate *candidate = arg;
	const Pattern *pattern = candidate->advice->pattern;
	List *leaves;

	set_locally("pg_stat_statements.track", "none");
	attempt_distrust_functions();
	if (!is_trustworthy(candidate))
		decline("it names something that another role can change");
	if (was_ever_declared(candidate))
		decline("it has been declared before");
	if (!has_candidates_shape(candidate, &candidate->declaration))
		decline("it means something else to the tables' owner");
	restrict_to_role(candidate->declaration.owner);
	translate_statement(pattern_query(pattern), pattern_parameter_types(pattern));
	(void) statement_families(candidate->declaration.owner, &leaves);
}

static bool
is_worthwhile(const Advice *advice)
{
	return advice->refusal == NULL && advice->declared_as == NULL && advice->is_verified &&
		   advice->calls >= MIN_CALLS && advice->fraction >= MIN_FRACTION && advice->is_settled &&
		   advice->stability >= MIN_STABILITY;
}

static Size
room_for(Oid owner)
{
	Oid previous = arena_charge_to(payer_for(owner));
	Size bytes = arena_free_bytes();

	arena_charge_to(previous);
	return bytes;
}

static bool
declare_if_fit(const Advice *advice)
{
	Candidate candidate = {.advice = advice, .declaration = advice->declaration};
	ErrorData *error;

	candidate.declaration.name = psprintf(AUTOMATIC_PREFIX "%s", advice->declaration.name);
	candidate.declaration.owner = common_owner(advice->leaves);
	if (!OidIsValid(candidate.declaration.owner) ||
		(Size) advice->bytes_needed * COPIES > room_for(candidate.declaration.owner))
		return false;
	declarations_lock();
	if ((error = attempt_and_undo(vet, &candidate)) != NULL)
	{
		ereport(DEBUG1, errmsg_internal("weir leaves statement \"%s\" undeclared: %s",
										candidate.declaration.name, error->message));
		return false;
	}
	declaration_store(&candidate.declaration);
	journal_note_declaration(candidate.declaration.name);
	ereport(LOG, errmsg("weir declared statement \"%s\"", candidate.declaration.name),
			errdetail("It took %.0f%% of the database's time, in %lld calls.",
					  advice->fraction * 100, (long long) advice->calls),
			errhint("weir.decelerate undoes this for good."));
	return true;
}

void
advice_apply(void)
{
	ListCell *cell;

	if (!declarations_installed() || !workload_is_recorded() || attached_relations() == NIL ||
		list_length(declarations_read()) >= weir_max_statements)
		return;
	foreach(cell, advice_gather(effort))
	{
		if (is_worthwhile(lfirst(cell)) && declare_if_fit(lfirst(cell)))
			return;
	}
	ereport(DEBUG1, errmsg_internal("weir found no statement to declare"));
}
