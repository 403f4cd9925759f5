/*
 * filter_order.h
 *	  Offers other orders for a filter's conditions.
 *
 * One condition may guard the next, so only one that no row can make fail is
 * ever moved ahead of another.
 */
#ifndef WEIR_FILTER_ORDER_H
#define WEIR_FILTER_ORDER_H

#include "plan/lowering/choices.h"

/* Of logical quals */
extern List *order_filters(Choices *choices, List *quals);

#endif
