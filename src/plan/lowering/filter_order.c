/*
 * filter_order.c
 *	  Lists the orders in which conditions can safely be tested.
 */
#include "postgres.h"

#include "plan/algebra/algebra.h"
#include "plan/algebra/safety.h"
#include "plan/lowering/filter_order.h"

/* With more, only the first place is contested. */
#define MAX_PERMUTED 4

/* Adds the orders that begin with "placed".  Conditions count from 1. */
static List *
add_orders(List *orders, const List *placed, const List *rest, const Bitmapset *movable)
{
	ListCell *cell;

	if (rest == NIL || (placed != NIL && list_length(placed) + list_length(rest) > MAX_PERMUTED))
		return lappend(orders, list_concat_copy(placed, rest));
	foreach(cell, rest)
	{
		if (foreach_current_index(cell) == 0 || bms_is_member(lfirst_int(cell), movable))
			orders = add_orders(orders, lappend_int(list_copy(placed), lfirst_int(cell)),
								list_delete_int(list_copy(rest), lfirst_int(cell)), movable);
	}
	return orders;
}

List *
order_filters(Choices *choices, List *quals)
{
	Bitmapset *movable = NULL;
	List *numbers = NIL;
	List *ordered = NIL;
	ListCell *cell;

	if (choices == NULL || list_length(quals) < 2)
		return quals;
	foreach(cell, quals)
	{
		numbers = lappend_int(numbers, foreach_current_index(cell) + 1);
		if (expr_cannot_fail(lfirst(cell)))
			movable = bms_add_member(movable, llast_int(numbers));
	}
	foreach(cell, choose(choices, RULES_FILTERS, Max(bms_prev_member(expr_columns(quals), -1), 0),
						 list_delete_first(add_orders(NIL, NIL, numbers, movable))))
		ordered = lappend(ordered, list_nth(quals, lfirst_int(cell) - 1));
	return ordered ? ordered : quals;
}
