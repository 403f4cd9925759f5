/*
 * statement_planner.c
 *	  Takes a declared statement through the phases: translation, rewriting,
 *	  lowering and upkeep.
 */
#include "postgres.h"

#include "plan/algebra/estimate.h"
#include "plan/algebra/rewrite.h"
#include "plan/translation/translate.h"
#include "plan/upkeep/statement_planner.h"
#include "plan/upkeep/upkeep.h"

Program *
plan_statement(const Pattern *pattern, Choices *choices, bool cautiously)
{
	PlanMode mode;
	Lowerer *lowerer;

	translate_statement(pattern_query(pattern), pattern_parameter_types(pattern));
	rewrite_statement();
	estimate_begin();
	mode = plan_mode(choices, cautiously);
	lowerer = lower_program(&mode, statement->root, statement->outputs, false);

	/* Choices are about requests, and not about how synopses are made or kept. */
	lowerer->mode.choices = NULL;
	lowerer->mode.tables_only = false;
	plan_upkeep(lowerer);
	finish_drafts(lowerer);
	program_partition(lowerer->program);
	return lowerer->program;
}
