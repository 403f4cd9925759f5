/*
 * upkeep.h
 *	  Plans how each synopsis follows the changes of its tables.
 */
#ifndef WEIR_UPKEEP_H
#define WEIR_UPKEEP_H

#include "plan/lowering/lower.h"

/* May add more synopses to the program. */
extern void plan_upkeep(Lowerer *lowerer);

#endif
