/*
 * statement_scan.h
 *	  The WeirStatement custom scan, which feeds a CQL plan its parameters.
 */
#ifndef WEIR_STATEMENT_SCAN_H
#define WEIR_STATEMENT_SCAN_H

#include "scan/statements/call.h"

extern void statement_scan_register(void);

/* The caller adds the columns; for a lateral call, also custom_exprs, which give its $n. */
extern CustomScan *statement_scan_make(Call *call);

extern bool is_statement_scan(const Plan *plan);

/* The call, if the plan is that of a statement that matched as a whole; else NULL */
extern Call *whole_statement_call(const Plan *top);

#endif
