/*
 * disjunctions.c
 *	  Factors ORs, and derives weaker conditions from them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "plan/rewriting/disjunctions.h"

List *
factor_disjunctions(List *quals)
{
	List *factored = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		if (is_orclause(lfirst(cell)))
			factored =
				list_concat(factored, make_ands_implicit(canonicalize_qual(lfirst(cell), false)));
		else
			factored = lappend(factored, lfirst(cell));
	}
	return factored;
}

/* NULL if the condition implies nothing of the columns */
static Expr *
restriction_of(Expr *condition, const Bitmapset *columns, bool (*may_move)(Expr *))
{
	List *parts = NIL;
	ListCell *cell;

	check_stack_depth();
	if (!is_andclause(condition) && !is_orclause(condition))
		return expr_reads(condition, columns) && bms_is_subset(expr_columns(condition), columns) &&
					   may_move(condition) ?
				   condition :
				   NULL;
	foreach(cell, ((BoolExpr *) condition)->args)
	{
		Expr *part = restriction_of(lfirst(cell), columns, may_move);

		if (part != NULL)
			parts = lappend(parts, part);
		else if (is_orclause(condition))
			return NULL;
	}
	if (parts == NIL)
		return NULL;
	return is_orclause(condition) ? make_orclause(parts) : make_ands_explicit(parts);
}

List *
implied_restrictions(List *quals, const Bitmapset *columns, bool (*may_move)(Expr *))
{
	List *implied = NIL;
	ListCell *cell;

	foreach(cell, quals)
	{
		Expr *restriction =
			is_orclause(lfirst(cell)) && !bms_is_subset(expr_columns(lfirst(cell)), columns) ?
				restriction_of(lfirst(cell), columns, may_move) :
				NULL;

		if (restriction != NULL)
			implied = lappend(implied, restriction);
	}
	return implied;
}
