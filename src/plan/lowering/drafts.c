/*
 * drafts.c
 *	  Collects the synopses that a program probes.  Joins that need the same
 *	  rows of a table under the same key share one.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"

#include "compat/compat.h"
#include "plan/lowering/lower.h"

static Node *
shift_columns(Node *node, void *shift)
{
	if (node == NULL || *(int *) shift == 0)
		return node;
	if (IsA(node, Var))
		return (Node *) column_at(((Var *) node)->varattno + *(int *) shift)->var;
	return expression_tree_mutator(node, shift_columns, shift);
}

static void *
shifted(const void *expr, int shift)
{
	return shift_columns((Node *) expr, &shift);
}

/* All single keys that compare alike share a domain, so that a join between them is on codes. */
static int
domain_for(Program *program, List *keys)
{
	Domain *domain;
	ListCell *cell;

	if (keys == NIL)
		return NO_DOMAIN;
	foreach(cell, program->domains)
	{
		domain = lfirst(cell);
		if (list_length(keys) == 1 && list_length(domain->keys) == 1 &&
			key_specs_share_codes(linitial(keys), linitial(domain->keys)))
			return foreach_current_index(cell);
	}
	domain = palloc0(sizeof(Domain));
	foreach(cell, keys)
		domain->keys =
			lappend(domain->keys, memcpy(palloc(sizeof(KeySpec)), lfirst(cell), sizeof(KeySpec)));
	program->domains = lappend(program->domains, domain);
	return list_length(program->domains) - 1;
}

StoredExpr
stored_code(Lowerer *lowerer, Expr *expr, const KeySpec *key)
{
	StoredExpr stored = {strip_relabel(expr), {.kind = STORED_CODE}};

	stored.column.domain = domain_for(lowerer->program, list_make1(unconstify(KeySpec *, key)));
	return stored;
}

static bool
same_stored(const StoredExpr *a, const StoredExpr *b, int shift)
{
	return memcmp(&a->column, &b->column, sizeof(SynopsisColumn)) == 0 &&
		   equal(a->expr, shifted(b->expr, shift));
}

int
probe_stored_column(const Probe *probe, const StoredExpr *stored)
{
	Draft *draft = probe->draft;
	StoredExpr *added;
	ListCell *cell;

	foreach(cell, draft->stored)
	{
		if (same_stored(lfirst(cell), stored, probe->shift))
			return foreach_current_index(cell);
	}
	added = palloc(sizeof(StoredExpr));
	*added = (StoredExpr){shifted(stored->expr, probe->shift), stored->column};
	draft->stored = lappend(draft->stored, added);
	draft->plan.columns = lappend(draft->plan.columns, &added->column);
	return list_length(draft->stored) - 1;
}

Expr *
probe_read(Lowerer *lowerer, const Probe *probe, const StoredExpr *stored)
{
	Node *like = stored->column.kind == STORED_CODE ?
					 (Node *) makeNullConst(INT8OID, -1, InvalidOid) :
					 (Node *) stored->expr;
	Var *var = program_add_column(lowerer->program, COLUMN_STORED, like);
	PlanColumn *column = program_column(lowerer->program, var->varattno);

	column->synopsis = probe->draft->number;
	column->stored = probe_stored_column(probe, stored);
	column->position = probe->position;
	column->qualifier = column_at(expr_as_column(stored->expr))->qualifier;
	column->name = column_at(expr_as_column(stored->expr))->name;
	return (Expr *) var;
}

static bool
order_fits(const Draft *draft, List *order, int shift)
{
	ListCell *have_cell;
	ListCell *want_cell;

	if (draft->plan.order == NIL || order == NIL)
		return true;
	forboth(have_cell, draft->plan.order, want_cell, order)
	{
		const SynopsisOrder *have = lfirst(have_cell);
		const AccessOrder *want = lfirst(want_cell);

		if (have->sortop != want->sortop || have->collation != want->collation ||
			have->nulls_first != want->nulls_first ||
			!same_stored(list_nth(draft->stored, have->column), &want->stored, shift))
			return false;
	}
	return list_length(order) <= list_length(draft->plan.order);
}

static bool
keys_fit(const Program *program, const Draft *draft, List *keys, int shift)
{
	ListCell *cell;

	if (list_length(keys) != list_length(draft->keys))
		return false;
	foreach(cell, keys)
	{
		const AccessKey *key = lfirst(cell);
		const Domain *domain = list_nth(program->domains, draft->plan.domain);
		int i = foreach_current_index(cell);

		if (!equal(list_nth(draft->keys, i), shifted(key->comparison.stored, shift)) ||
			!key_specs_share_codes(list_nth(domain->keys, i), &key->spec))
			return false;
	}
	return true;
}

/* A subquery names its own table's columns, so it cannot be shifted to another's. */
static bool
has_subqueries(List *filters, List *keys, List *order)
{
	List *exprs = list_copy(filters);
	ListCell *cell;

	foreach(cell, keys)
		exprs = lappend(exprs, ((AccessKey *) lfirst(cell))->comparison.stored);
	foreach(cell, order)
		exprs = lappend(exprs, ((AccessOrder *) lfirst(cell))->stored.expr);
	return expr_subqueries(exprs) != NIL;
}

static bool
find_draft(Lowerer *lowerer, Probe *probe, const Logical *source, List *filters, List *keys,
		   List *order)
{
	ListCell *cell;

	foreach(cell, lowerer->drafts)
	{
		Draft *draft = lfirst(cell);
		int shift = draft->source->first_column - source->first_column;

		if (draft->closed ||
			(draft->plan.upkeep == UPKEEP_SIGNED && has_subqueries(filters, keys, order)))
			continue;
		if (draft->source != source &&
			(source->kind != LOGICAL_TABLE || draft->source->relid != source->relid ||
			 draft->source->inherit != source->inherit || has_subqueries(filters, keys, order)))
			continue;
		if (equal(draft->filters, shifted(filters, shift)) &&
			keys_fit(lowerer->program, draft, keys, shift) && order_fits(draft, order, shift))
		{
			probe->draft = draft;
			probe->shift = shift;
			return true;
		}
	}
	return false;
}

static Draft *
add_draft(Lowerer *lowerer, Logical *source, List *filters, List *keys)
{
	Draft *draft = palloc0(sizeof(Draft));
	List *specs = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		draft->keys = lappend(draft->keys, ((AccessKey *) lfirst(cell))->comparison.stored);
		specs = lappend(specs, &((AccessKey *) lfirst(cell))->spec);
	}
	draft->number = list_length(lowerer->drafts);
	draft->source = source;
	draft->filters = filters;
	draft->key_specs = specs;
	draft->plan.domain = domain_for(lowerer->program, specs);
	lowerer->drafts = lappend(lowerer->drafts, draft);
	lowerer->program->synopses = lappend(lowerer->program->synopses, &draft->plan);
	return draft;
}

static void
set_order(const Probe *probe, List *order)
{
	ListCell *cell;

	foreach(cell, order)
	{
		const AccessOrder *wanted = lfirst(cell);
		SynopsisOrder *key = palloc(sizeof(SynopsisOrder));

		*key = (SynopsisOrder){probe_stored_column(probe, &wanted->stored), wanted->sortop,
							   wanted->collation, wanted->nulls_first};
		probe->draft->plan.order = lappend(probe->draft->plan.order, key);
	}
}

void
draft_set_order(Draft *draft, List *order)
{
	set_order(&(Probe){.draft = draft}, order);
}

/* Also binds the source's columns to the probe. */
Probe *
probe_make(Lowerer *lowerer, Logical *source, List *filters, List *keys, List *order)
{
	Probe *probe = palloc0(sizeof(Probe));
	Bitmapset *columns = logical_defined(source);
	Node *position = (Node *) makeNullConst(INT8OID, -1, InvalidOid);

	if (!find_draft(lowerer, probe, source, filters, keys, order))
		probe->draft = add_draft(lowerer, source, filters, keys);
	if (probe->draft->plan.order == NIL)
		set_order(probe, order);
	probe->position = program_add_column(lowerer->program, COLUMN_VECTOR, position)->varattno;
	program_column(lowerer->program, probe->position)->name = "position";

	for (int id = -1; (id = bms_next_member(columns, id)) >= 0;)
		bind_column(id, (Binding){.probe = probe});
	return probe;
}

List *
draft_outputs(const Draft *draft)
{
	List *outputs = list_copy(draft->keys);
	ListCell *cell;

	foreach(cell, draft->stored)
		outputs = lappend(outputs, ((StoredExpr *) lfirst(cell))->expr);
	return outputs;
}

/* Planning a source rebinds its columns, so this comes after all else. */
void
finish_drafts(Lowerer *lowerer)
{
	ListCell *cell;

	foreach(cell, lowerer->drafts)
	{
		Draft *draft = lfirst(cell);
		Lowerer *source =
			lower_program(&lowerer->mode, logical_filter(draft->source, draft->filters),
						  draft_outputs(draft), true);

		finish_drafts(source);
		draft->plan.source = source->program;
	}
}
