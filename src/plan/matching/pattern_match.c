/*
 * pattern_match.c
 *	  Compares two patterns, and pairs the one's parameters with the other's values.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "plan/matching/pattern.h"
#include "plan/matching/sites.h"

/* The parser turns IN with one element into a plain comparison. */
static Expr *
argument_for(const Site *declared, const Site *given)
{
	ArrayExpr *list;

	if (declared->quantifier == given->quantifier)
		return given->value;
	list = makeNode(ArrayExpr);
	list->array_typeid = site_value_type(declared);
	list->element_typeid = declared->type;
	list->elements = list_make1(given->value);
	list->location = -1;
	return (Expr *) list;
}

/* Adds another expression for a parameter.  Returns false if it cannot have the same value. */
static bool
add_argument(List **expressions, Expr *argument)
{
	ListCell *cell;

	foreach(cell, *expressions)
	{
		if (site_values_agree(lfirst(cell), argument))
			return true;
		if (IsA(lfirst(cell), Const) && IsA(argument, Const) &&
			!OidIsValid(get_element_type(exprType((Node *) argument))))
			return false;
	}
	*expressions = lappend(*expressions, argument);
	return true;
}

bool
pattern_match(const Pattern *declared, const Pattern *statement, List **arguments)
{
	ListCell *wanted_cell;
	ListCell *given_cell;

	if (list_length(declared->sites) != list_length(statement->sites))
		return false;

	*arguments = NIL;
	for (int i = 0; i < list_length(declared->parameters); i++)
		*arguments = lappend(*arguments, NIL);
	forboth(wanted_cell, declared->sites, given_cell, statement->sites)
	{
		const Site *wanted = lfirst(wanted_cell);
		const Site *given = lfirst(given_cell);

		if (wanted->parameter == 0)
		{
			if (wanted->quantifier != given->quantifier ||
				!site_values_agree(wanted->value, given->value))
				return false;
		}
		else if ((given->quantifier != wanted->quantifier &&
				  given->quantifier != QUANTIFIER_NONE) ||
				 !add_argument((List **) &lfirst(list_nth_cell(*arguments, wanted->parameter - 1)),
							   argument_for(wanted, given)))
			return false;
	}
	return equal(declared->shape, statement->shape);
}

/* If "wide" uses one parameter at two sites, "narrow" may give them different values. */
bool
pattern_covers(const Pattern *wide, const Pattern *narrow)
{
	List *arguments;
	ListCell *cell;

	if (!pattern_match(wide, narrow, &arguments))
		return false;
	foreach(cell, arguments)
	{
		if (list_length(lfirst(cell)) > 1)
			return false;
	}
	return true;
}
