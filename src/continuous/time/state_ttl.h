/*
 * state_ttl.h
 *	  weir.state_ttl: which operators forget idle keys, and by which clock.
 */
#ifndef WEIR_STATE_TTL_H
#define WEIR_STATE_TTL_H

#include "flow/nodes.h"

/* Could an operator with that shape forget keys, if its input's rows only come? */
extern bool may_forget_keys(const Shape *shape);

/* Has the node, whose inputs only add rows, forget its idle keys if it may */
extern void plan_forgetting(FlowPlan *node);

/* When the operators have ended a step, and before their stores are saved */
extern void step_forget_keys(Executable *executable, int ninputs);

#endif
