/*
 * advice_guess.c
 *	  Finds what stood at each $n of a normalised text: a constant or a
 *	  parameter, and of which type.
 *
 * That matters because a statement with "SELECT 1" or "id + 1" does not match
 * one whose $n has the type that the parser would infer.  The search starts
 * from the ways in which drivers commonly send values, and then departs from
 * each in one value, in two and in three, until the query_id is the entry's.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/analyze.h"
#include "parser/parse_coerce.h"
#include "parser/parse_type.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat/compat.h"
#include "tuning/advice/advice_steps.h"

#define MAX_DEPARTURES 3
#define MAX_LIST_LENGTH 100

/* Limits on the trials of one search, and on the bytes of text that they analyse in all */
#define QUICK_TRIALS 32
#define THOROUGH_TRIALS 3000
#define MAX_TRIAL_BYTES 1000000

typedef struct Choice
{
	Oid type; /* UNKNOWNOID for a quoted literal, or a parameter whose type is inferred */
	bool is_literal;
} Choice;

typedef struct Slot
{
	int leader;		   /* the members of a list follow the choice for the first */
	bool likely_count; /* by its place, as in "x + 1" or "THEN 1" */
	Oid inferred;	   /* what the parser makes of it */
	Choice choice;
	int paramid;
	Oid resolved;
} Slot;

typedef struct Guesser
{
	const StatementText *text;
	uint64 query_id;
	Slot *slots; /* from 1 */
	List *leaders;
	int hidden; /* parameters that a squashed list had after its first */
	int trials_left;
	bool seeks_match; /* else any tree will do */
	MemoryContext scratch;
	Query *query;
	ErrorData *error; /* the first */
	Guess best;
} Guesser;

static const Oid numeric_literals[] = {INT4OID, NUMERICOID, UNKNOWNOID, INT8OID, BOOLOID, 0};
static const Oid other_literals[] = {UNKNOWNOID, INT4OID, NUMERICOID, BOOLOID, 0};
static const Oid numeric_parameters[] = {UNKNOWNOID, INT4OID,	INT8OID, INT2OID,
										 NUMERICOID, FLOAT8OID, 0};
static const Oid time_parameters[] = {UNKNOWNOID, TIMESTAMPTZOID, TIMESTAMPOID, DATEOID, 0};
static const Oid array_parameters[] = {
	UNKNOWNOID, INT4ARRAYOID, INT8ARRAYOID, INT2ARRAYOID, TEXTARRAYOID, VARCHARARRAYOID, 0};
static const Oid other_parameters[] = {UNKNOWNOID, VARCHAROID, TEXTOID, INT4OID, 0};

static Slot *
slot_of(const Guesser *search, const Node *node)
{
	int number = node != NULL && IsA(node, ParamRef) ? ((const ParamRef *) node)->number : 0;

	return number > 0 ? &search->slots[number] : NULL;
}

static void
note_counts(Guesser *search, const List *nodes)
{
	ListCell *cell;

	foreach(cell, nodes)
	{
		if (slot_of(search, lfirst(cell)) != NULL)
			slot_of(search, lfirst(cell))->likely_count = true;
	}
}

static void
note_list(Guesser *search, const List *nodes)
{
	const Slot *first = NULL;
	ListCell *cell;

	foreach(cell, nodes)
	{
		Slot *slot = slot_of(search, lfirst(cell));

		if (slot != NULL && first == NULL)
			first = slot;
		else if (slot != NULL && slot->leader > first->leader)
			slot->leader = first->leader;
	}
}

static void
note_case(Guesser *search, const CaseExpr *choice)
{
	List *results = NIL;
	ListCell *cell;

	foreach(cell, choice->args)
		results = lappend(results, lfirst_node(CaseWhen, cell)->result);
	results = lappend(results, choice->defresult);
	note_list(search, results);
	note_counts(search, results);
}

static bool
survey(Node *node, void *search)
{
	const A_Expr *operation = (A_Expr *) node;

	if (node == NULL)
		return false;
	if (IsA(node, A_Expr) && operation->kind == AEXPR_IN)
		note_list(search, (List *) operation->rexpr);
	else if (IsA(node, A_Expr) && strpbrk(strVal(llast(operation->name)), "+-*/%") != NULL &&
			 strlen(strVal(llast(operation->name))) == 1)
		note_counts(search, list_make2(operation->lexpr, operation->rexpr));
	else if (IsA(node, A_ArrayExpr))
		note_list(search, ((A_ArrayExpr *) node)->elements);
	else if (IsA(node, CaseExpr))
		note_case(search, (CaseExpr *) node);
	else if (IsA(node, ResTarget))
		note_counts(search, list_make1(((ResTarget *) node)->val));
	else if (IsA(node, FuncCall) && list_length(((FuncCall *) node)->args) == 1)
		note_counts(search, ((FuncCall *) node)->args);
	return raw_expression_tree_walker(node, survey, search);
}

/* A constant's location carries the number of its slot through the parser's coercions. */
static int
slot_location(const Guesser *search, int number)
{
	return (int) strlen(search->text->sql) + number;
}

static Node *
make_value(ParseState *parser, ParamRef *reference)
{
	const Guesser *search = parser->p_ref_hook_state;
	const Slot *slot = slot_of(search, (Node *) reference);
	Param *parameter;

	if (slot == NULL)
		return NULL;
	if (slot->choice.is_literal)
	{
		Const *constant = makeNullConst(slot->choice.type, -1, InvalidOid);

		/*
		 * Give the constants different values, or the parser would take "x + 1" and "x + 2" for one
		 * expression.
		 */
		constant->constisnull = slot->choice.type != INT4OID;
		constant->constvalue = Int32GetDatum(constant->constisnull ? 0 : reference->number);
		constant->location = slot_location(search, reference->number);
		return (Node *) constant;
	}
	parameter = makeNode(Param);
	parameter->paramkind = PARAM_EXTERN;
	parameter->paramid = slot->paramid;
	parameter->paramtype = slot->resolved;
	parameter->paramtypmod = -1;
	parameter->paramcollid = get_typcollation(slot->resolved);
	parameter->location = slot_location(search, reference->number);
	return (Node *) parameter;
}

static Node *
infer_parameter(ParseState *parser, Param *parameter, Oid type, int32 typmod, int location)
{
	const Guesser *search = parser->p_ref_hook_state;

	if (parameter->paramkind != PARAM_EXTERN || parameter->paramtype != UNKNOWNOID)
		return NULL;
	search->slots[parameter->location - slot_location(search, 0)].resolved = type;
	parameter->paramtype = type;
	parameter->paramcollid = get_typcollation(type);
	return (Node *) parameter;
}

/* Other extensions' hooks and the parser's errors would look for our locations in the text. */
static Query *
analyze_without_text(Guesser *search)
{
	ParseState *parser = make_parsestate(NULL);
	Query *query;

	parser->p_ref_hook_state = search;
	parser->p_paramref_hook = make_value;
	parser->p_coerce_param_hook = infer_parameter;
	query = transformTopLevelStmt(parser, copyObjectImpl(search->text->tree));
	free_parsestate(parser);
	query_compute_id(query, search->text->sql);
	return query;
}

static void
analyze_choices(void *arg)
{
	Guesser *search = arg;
	int literals = 0;

	for (int number = 1; number <= search->text->nparameters; number++)
	{
		Slot *slot = &search->slots[number];

		slot->choice = search->slots[slot->leader].choice;
		slot->resolved = slot->choice.type;
		literals += slot->choice.is_literal;
		slot->paramid = number - literals;
		if (number > search->text->first_of_list)
			slot->paramid += search->hidden;
	}
	search->query = analyze_without_text(search);
}

static bool
resolve_literals(Node *node, void *context)
{
	const Guesser *search = context;

	if (node == NULL)
		return false;
	if (IsA(node, Const) && ((Const *) node)->location > slot_location(search, 0))
		search->slots[((Const *) node)->location - slot_location(search, 0)].resolved =
			((Const *) node)->consttype;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, resolve_literals, context, 0);
	return expression_tree_walker(node, resolve_literals, context);
}

static void
keep_guess(Guesser *search)
{
	Guess *best = &search->best;

	(void) resolve_literals((Node *) search->query, search);
	best->query = copyObjectImpl(search->query);
	best->types = palloc(sizeof(Oid) * search->text->nparameters);
	best->is_verified = (uint64) search->query->queryId == search->query_id;
	for (int i = 0; i < search->text->nparameters; i++)
		best->types[i] = search->slots[i + 1].resolved;
}

static bool
depends_on_types(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_UNDEFINED_FUNCTION ||
		   error->sqlerrcode == ERRCODE_AMBIGUOUS_FUNCTION ||
		   error->sqlerrcode == ERRCODE_DATATYPE_MISMATCH ||
		   error->sqlerrcode == ERRCODE_INDETERMINATE_DATATYPE ||
		   error->sqlerrcode == ERRCODE_CANNOT_COERCE ||
		   error->sqlerrcode == ERRCODE_WRONG_OBJECT_TYPE;
}

/* Analyses the text with the present choices.  Returns true if the search is over. */
static bool
try_choices(Guesser *search)
{
	MemoryContext caller = MemoryContextSwitchTo(search->scratch);
	ErrorData *error;

	MemoryContextReset(search->scratch);
	error = attempt_and_undo(analyze_choices, search);
	MemoryContextSwitchTo(caller);

	if (error != NULL && (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
						  (!search->seeks_match && !depends_on_types(error))))
		ReThrowError(error);
	if (error != NULL && search->error == NULL)
	{
		search->error = error;
		search->scratch = AllocSetContextCreate(caller, "weir guess", ALLOCSET_DEFAULT_SIZES);
	}
	if (error == NULL &&
		(search->best.query == NULL || (uint64) search->query->queryId == search->query_id))
		keep_guess(search);
	return --search->trials_left <= 0 || search->best.is_verified ||
		   (error == NULL && !search->seeks_match);
}

/* The likeliest first, and then 0 */
static const Oid *
types_to_try(const Slot *slot, bool is_literal)
{
	TYPCATEGORY category = TypeCategory(slot->inferred);

	if (category == TYPCATEGORY_NUMERIC)
		return is_literal ? numeric_literals : numeric_parameters;
	if (is_literal)
		return other_literals;
	if (category == TYPCATEGORY_DATETIME)
		return time_parameters;
	return category == TYPCATEGORY_ARRAY ? array_parameters : other_parameters;
}

/* Tries each way to change "count" more choices, among the leaders from "first" on */
static bool
try_departures(Guesser *search, int first, int count)
{
	if (count == 0)
		return try_choices(search);
	for (int i = first; i < list_length(search->leaders); i++)
	{
		Slot *slot = lfirst(list_nth_cell(search->leaders, i));
		Choice usual = slot->choice;

		for (const Oid *type = types_to_try(slot, usual.is_literal); *type != 0; type++)
		{
			slot->choice.type = *type;
			if (*type != usual.type && try_departures(search, i + 1, count - 1))
				return true;
		}

		/* With a squashed list, parameters and constants are numbered together. */
		slot->choice = (Choice){types_to_try(slot, !usual.is_literal)[0], !usual.is_literal};
		if (search->text->first_of_list != 0 && try_departures(search, i + 1, count - 1))
			return true;
		slot->choice = usual;
	}
	return false;
}

/* How a driver sends values: the first so many as parameters, with these types */
typedef struct Style
{
	int nbound;
	Oid integers;
	Oid strings;
} Style;

/* Returns false if a plainer style gives the same choices. */
static bool
choose_style(Guesser *search, const Style *style)
{
	bool has_integer = false;
	bool has_string = false;
	ListCell *cell;

	foreach(cell, search->leaders)
	{
		Slot *slot = lfirst(cell);
		bool is_literal = slot->leader > style->nbound;
		Oid type = types_to_try(slot, is_literal)[0];

		if (slot->leader <= list_length(search->text->prepared_types))
			type = typenameTypeId(NULL, list_nth(search->text->prepared_types, slot->leader - 1));
		else if (!is_literal && TypeCategory(slot->inferred) == TYPCATEGORY_STRING)
		{
			has_string = true;
			type = style->strings;
		}
		else if (!is_literal && (slot->inferred == INT2OID || slot->inferred == INT4OID ||
								 slot->inferred == INT8OID))
		{
			has_integer = true;
			type = style->integers;
		}
		slot->choice = (Choice){type, is_literal};
	}
	return (has_integer || style->integers == UNKNOWNOID) &&
		   (has_string || style->strings == UNKNOWNOID);
}

static List *
add_styles(List *styles, Guesser *search, int nbound)
{
	static const Oid integers[] = {UNKNOWNOID, INT4OID, INT8OID, INT2OID};

	for (size_t i = 0; i < 2 * lengthof(integers); i++)
	{
		Style *style = palloc(sizeof(Style));

		*style = (Style){nbound, integers[i / 2], i % 2 ? VARCHAROID : UNKNOWNOID};
		if (choose_style(search, style))
			styles = lappend(styles, style);
	}
	return styles;
}

/*
 * The style without parameters comes first, since its guess is kept if none is verified.  Those
 * with the most parameters come next.
 */
static List *
list_styles(Guesser *search)
{
	int fewest = Max(search->text->min_bound, list_length(search->text->prepared_types));
	List *styles = add_styles(NIL, search, fewest);

	for (int i = list_length(search->leaders) - 1; i >= 0; i--)
	{
		const Slot *slot = list_nth(search->leaders, i);

		if (slot->leader > fewest && list_length(styles) < search->trials_left)
			styles = add_styles(styles, search, slot->leader);
	}
	return styles;
}

static bool
try_styles(Guesser *search, const List *styles, int departures)
{
	ListCell *cell;

	foreach(cell, styles)
	{
		(void) choose_style(search, lfirst(cell));
		if (try_departures(search, 0, departures))
			return true;
	}
	return false;
}

/* The parameters after a squashed list had numbers that depend on its length. */
static bool
try_list_lengths(Guesser *search, const List *styles)
{
	const Slot *last = search->text->first_of_list != 0 ? llast(search->leaders) : NULL;
	List *all_bound = NIL;
	ListCell *cell;

	if (last == NULL || last->leader <= search->text->first_of_list)
		return false;
	foreach(cell, styles)
	{
		if (((Style *) lfirst(cell))->nbound >= last->leader)
			all_bound = lappend(all_bound, lfirst(cell));
	}
	for (search->hidden = 1; search->hidden < MAX_LIST_LENGTH; search->hidden++)
	{
		if (try_styles(search, all_bound, 0))
			return true;
	}
	search->hidden = 0;
	return false;
}

static void
seek_match(Guesser *search)
{
	List *styles = list_styles(search);

	search->seeks_match = true;
	for (int departures = 0; departures <= MAX_DEPARTURES; departures++)
	{
		if (try_styles(search, styles, departures) ||
			(departures == 1 && try_list_lengths(search, styles)))
			return;
	}
}

/* Finds any constants with which the text can be analysed, to learn what the parser expects. */
static void
infer_types(Guesser *search)
{
	bool is_over = false;
	ListCell *cell;

	for (int attempt = 0; !is_over && attempt < 2 * (MAX_DEPARTURES + 1); attempt++)
	{
		foreach(cell, search->leaders)
		{
			Slot *slot = lfirst(cell);
			bool as_count = slot->likely_count && attempt % 2 == 0;

			slot->choice = (Choice){as_count ? INT4OID : UNKNOWNOID, true};
		}
		is_over = try_departures(search, 0, attempt / 2);
	}
	if (search->best.query == NULL)
		ReThrowError(search->error);
	for (int number = 1; number <= search->text->nparameters; number++)
		search->slots[number].inferred = getBaseType(search->best.types[number - 1]);
}

Guess
guess_statement(const StatementText *text, uint64 query_id, bool thorough)
{
	Guesser search = {.text = text,
					  .query_id = query_id,
					  .slots = palloc0(sizeof(Slot) * (text->nparameters + 1))};
	int trials = (int) Min(thorough ? THOROUGH_TRIALS : QUICK_TRIALS,
						   MAX_TRIAL_BYTES / strlen(text->sql) + 2);
	Guess plainest;

	search.scratch =
		AllocSetContextCreate(CurrentMemoryContext, "weir guess", ALLOCSET_DEFAULT_SIZES);
	for (int number = 1; number <= text->nparameters; number++)
		search.slots[number] = (Slot){.leader = number, .inferred = UNKNOWNOID};
	(void) survey(text->tree->stmt, &search);
	for (int number = 1; number <= text->nparameters; number++)
	{
		Slot *slot = &search.slots[number];

		slot->leader = search.slots[slot->leader].leader;
		if (slot->leader == number)
			search.leaders = lappend(search.leaders, slot);
	}

	search.trials_left = trials;
	infer_types(&search);
	plainest = search.best;
	if (!plainest.is_verified)
	{
		search.best.query = NULL;
		search.trials_left = trials;
		seek_match(&search);
	}
	MemoryContextDelete(search.scratch);
	return search.best.query != NULL ? search.best : plainest;
}
