/*
 * row_type_lock.h
 *	  NULL::stream locks nothing, so ALTER TABLE could change the row type between
 *	  the start of a query and its call of weir.read or weir.slice.
 */
#ifndef WEIR_ROW_TYPE_LOCK_H
#define WEIR_ROW_TYPE_LOCK_H

#include "nodes/supportnodes.h"

/* While a call is planned: locks the table whose rows it returns, now and at each execution */
extern void row_type_lock(const SupportRequestRows *call);

#endif
