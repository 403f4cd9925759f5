/*
 * choices.c
 *	  Reads and writes the names of plans, and answers the planners' questions.
 */
#include "postgres.h"

#include <ctype.h>

#include "lib/stringinfo.h"

#include "column/hash.h"
#include "plan/lowering/choices.h"

#define MAX_NUMBER 999999

static const char *const group_names[RULE_GROUPS] = {
	"join", "precompute", "layout", "filters", "key", "heavy", "placement", "workers", "batch"};

static void __attribute__((noreturn)) report_bad_name(const char *name)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("invalid plan: \"%.*s\"", MAX_PLAN_NAME, name),
		errhint("Take one from weir.candidates or weir.decisions, or give \"" DEFAULT_PLAN "\"."));
	pg_unreachable();
}

static bool
take_text(const char **cursor, const char *text)
{
	bool found = strncmp(*cursor, text, strlen(text)) == 0;

	*cursor += found ? strlen(text) : 0;
	return found;
}

static int
take_number(const char **cursor, const char *name)
{
	char *end = NULL;
	long number = isdigit((unsigned char) **cursor) ? strtol(*cursor, &end, 10) : -1;

	if (number < 0 || number > MAX_NUMBER)
		report_bad_name(name);
	*cursor = end;
	return (int) number;
}

static Choices *
take_choice(const Choices *choices, const char **cursor, const char *name)
{
	int group = 0;
	int site = 0;
	List *values = NIL;

	while (group < RULE_GROUPS && !take_text(cursor, group_names[group]))
		group++;
	if (take_text(cursor, "."))
		site = take_number(cursor, name);
	if (group == RULE_GROUPS || !take_text(cursor, "="))
		report_bad_name(name);
	do
		values = lappend_int(values, take_number(cursor, name));
	while (take_text(cursor, ","));
	return choices_with(choices, group, site, values);
}

Choices *
choices_parse(const char *name)
{
	Choices *choices = palloc0(sizeof(Choices));

	if (name != NULL && strlen(name) > MAX_PLAN_NAME)
		report_bad_name(name);
	for (const char *cursor = name; cursor != NULL && *cursor != '\0';)
	{
		if (take_text(&cursor, PINNED_PLAN))
			choices->is_pinned = true;
		else if (!take_text(&cursor, DEFAULT_PLAN))
			choices = take_choice(choices, &cursor, name);
		if (*cursor != '\0' && !take_text(&cursor, " "))
			report_bad_name(name);
	}
	return choices;
}

char *
choices_name(const Choices *choices)
{
	StringInfoData name;
	ListCell *each;
	ListCell *cell;

	initStringInfo(&name);
	foreach(each, choices->made)
	{
		const Choice *choice = lfirst(each);

		appendStringInfo(&name, "%s%s", name.len > 0 ? " " : "", group_names[choice->group]);
		if (choice->site != 0)
			appendStringInfo(&name, ".%d", choice->site);
		foreach(cell, choice->values)
			appendStringInfo(&name, "%c%d", foreach_current_index(cell) == 0 ? '=' : ',',
							 lfirst_int(cell));
	}
	return psprintf("%s%s", name.len > 0 ? name.data : DEFAULT_PLAN,
					choices->is_pinned ? " " PINNED_PLAN : "");
}

static Choice *
find_choice(const List *list, RuleGroup group, int site)
{
	ListCell *cell;

	foreach(cell, list)
	{
		Choice *choice = lfirst(cell);

		if (choice->group == group && choice->site == site)
			return choice;
	}
	return NULL;
}

static Choice *
make_choice(RuleGroup group, int site, List *values)
{
	Choice *choice = palloc(sizeof(Choice));

	*choice = (Choice){group, site, values};
	return choice;
}

static int
compare_choices(const ListCell *a, const ListCell *b)
{
	const Choice *left = lfirst(a);
	const Choice *right = lfirst(b);

	return left->group != right->group ? (int) left->group - (int) right->group :
										 left->site - right->site;
}

Choices *
choices_with(const Choices *choices, RuleGroup group, int site, List *values)
{
	Choices *copy = palloc0(sizeof(Choices));

	copy->is_pinned = choices->is_pinned;
	copy->made = list_delete_ptr(list_copy(choices->made), find_choice(choices->made, group, site));
	if (values != NIL)
		copy->made = lappend(copy->made, make_choice(group, site, values));
	list_sort(copy->made, compare_choices);
	return copy;
}

List *
choices_alternatives(const Choices *choices, const Choice *offer)
{
	const Choice *made = find_choice(choices->made, offer->group, offer->site);
	List *names = NIL;
	ListCell *cell;

	foreach(cell, lcons(NIL, list_copy(offer->values)))
	{
		char *name = choices_name(choices_with(choices, offer->group, offer->site, lfirst(cell)));

		if (!equal(lfirst(cell), made ? made->values : NIL) && strlen(name) <= MAX_PLAN_NAME)
			names = lappend(names, name);
	}
	return names;
}

static uint64
shuffled(const Choices *choices, RuleGroup group, int site)
{
	return hash_word(hash_word((uint64) choices->shuffle * RULE_GROUPS + group) + site);
}

List *
chosen_values(const Choices *choices, RuleGroup group, int site)
{
	const Choice *choice = choices ? find_choice(choices->made, group, site) : NULL;

	if (choices != NULL && choices->shuffle != 0)
		return list_make2_int((int) (shuffled(choices, group, site) % 256),
							  (int) (choices->shuffle % 100));
	return choice ? choice->values : NIL;
}

List *
choose(Choices *choices, RuleGroup group, int site, List *alternatives)
{
	List *values = chosen_values(choices, group, site);

	if (choices == NULL || alternatives == NIL)
		return NIL;
	if (find_choice(choices->offers, group, site) == NULL)
		choices->offers = lappend(choices->offers, make_choice(group, site, alternatives));
	if (choices->shuffle != 0)
		return list_nth(lcons(NIL, list_copy(alternatives)),
						(int) (shuffled(choices, group, site) % (list_length(alternatives) + 1)));
	return list_member(alternatives, values) ? values : NIL;
}

int
choose_number(Choices *choices, RuleGroup group, int site, const List *numbers, int usual)
{
	List *alternatives = NIL;
	const List *values;
	ListCell *cell;

	foreach(cell, numbers)
	{
		if (lfirst_int(cell) != usual)
			alternatives = lappend(alternatives, list_make1_int(lfirst_int(cell)));
	}
	values = choose(choices, group, site, alternatives);
	return values ? linitial_int(values) : usual;
}
