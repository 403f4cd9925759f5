/*
 * arguments.h
 *	  Computes the CQL plan's parameters from a statement's literals and $n.
 */
#ifndef WEIR_ARGUMENTS_H
#define WEIR_ARGUMENTS_H

#include "nodes/params.h"

#include "scan/statements/call.h"

/*
 * Fills "values" in the current memory context.  Returns false if the
 * declaration repeats a parameter and the statement gives it two values.
 */
extern bool arguments_evaluate(Call *call, ParamListInfo parameters, NullableDatum *values);

#endif
