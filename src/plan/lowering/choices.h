/*
 * choices.h
 *	  Where the planners have more than one right way, and which they take.
 *
 * A plan is named by how it departs from the planner's own, as in
 * "join.3=2,3,1 workers=1": a group of rules, a site, and the alternative taken.
 * A planner that does not offer that alternative there passes over it, so no
 * name can make a plan wrong.
 */
#ifndef WEIR_CHOICES_H
#define WEIR_CHOICES_H

#include "nodes/pg_list.h"

#define DEFAULT_PLAN "default"
#define PINNED_PLAN "pinned"
#define MAX_PLAN_NAME 255

/* In the order in which they are tuned */
typedef enum RuleGroup
{
	RULES_JOIN,
	RULES_PRECOMPUTE,
	RULES_LAYOUT,
	RULES_FILTERS,
	RULES_KEY,
	RULES_HEAVY, /* its values come from a simulation, so it offers none */
	RULES_PLACEMENT,
	RULES_WORKERS,
	RULES_BATCH,
	RULE_GROUPS
} RuleGroup;

typedef struct Choice
{
	RuleGroup group;
	int site;	  /* a column's number, or 0 for the whole plan */
	List *values; /* integers; in an offer, a list of them for each alternative */
} Choice;

typedef struct Choices
{
	List *made;
	bool is_pinned; /* only a person may change them */
	uint32 shuffle; /* if not 0, seeds random choices in their place */
	List *offers;	/* what planning came upon */
} Choices;

/* NULL is the default plan. */
extern Choices *choices_parse(const char *name);
extern char *choices_name(const Choices *choices);

/* A copy, with another choice at that site.  NIL is the planner's own. */
extern Choices *choices_with(const Choices *choices, RuleGroup group, int site, List *values);

/* The names of the plans that differ from this one at one of its offers */
extern List *choices_alternatives(const Choices *choices, const Choice *offer);

/* For planners.  These return NIL, or "usual", if "choices" is NULL or names no alternative. */
extern List *choose(Choices *choices, RuleGroup group, int site, List *alternatives);
extern int choose_number(Choices *choices, RuleGroup group, int site, const List *numbers,
						 int usual);
extern List *chosen_values(const Choices *choices, RuleGroup group, int site);

#endif
