/*
 * after_triggers.h
 *	  Fires a result's AFTER ROW triggers, in bounded memory.
 *
 * They fire only when all of a step's changes are in the table, and PostgreSQL
 * would keep an event in memory for each until then.  So they are switched off
 * while the step writes, which notes its rows in a spool, and are then queued and
 * fired for a few rows at a time.
 */
#ifndef WEIR_AFTER_TRIGGERS_H
#define WEIR_AFTER_TRIGGERS_H

#include "nodes/execnodes.h"

typedef struct AfterTriggers AfterTriggers;

/* In place of AfterTriggerBeginQuery() */
extern AfterTriggers *after_triggers_begin(ResultRelInfo *target, EState *executor);

/* For a row that has been inserted (1) or deleted (-1) */
extern void after_triggers_note(AfterTriggers *self, const TupleTableSlot *row, int sign);

/* In place of AfterTriggerEndQuery() */
extern void after_triggers_end(AfterTriggers *self);

#endif
