/*
 * advice_text.c
 *	  Turns a text of pg_stat_statements back into a statement.
 *
 * Normalising puts $n wherever the tree has a constant.  That breaks syntax
 * which takes only a literal, and misses the literals of a GROUP BY or ORDER BY
 * item that the tree shares with the select list.  Each repair here is a set of
 * edits to the text, so that the rest stays as the application wrote it.
 */
#include "postgres.h"

#include <ctype.h>

#include "miscadmin.h"
#include "parser/parser.h"
#include "parser/scanner.h"

#include "compat/compat.h"
#include "tuning/advice/advice_steps.h"

/* What follows the one $n that is left of a list, since PostgreSQL 18 */
#define SQUASHED_LIST " /*, ... */"

/* The protocol allows 65,535 parameters, and lists of constants can be longer still. */
#define MAX_PARAMETERS 100000

typedef struct Edit
{
	int start;
	int end;
	const char *replacement;
} Edit;

typedef struct Editor
{
	const char *sql;
	List *tokens;
	List *edits;
} Editor;

/* Stops after "limit" tokens, unless that is 0. */
static List *
scan_tokens(const char *sql, int limit)
{
	core_yy_extra_type state;
	core_yyscan_t scanner = scanner_init(sql, &state, &ScanKeywords, ScanKeywordTokens);
	core_YYSTYPE value;
	List *tokens = NIL;
	int start;

	state.escape_string_warning = false;
	while ((limit == 0 || list_length(tokens) < limit) && core_yylex(&value, &start, scanner) != 0)
	{
		Token *token = palloc(sizeof(Token));
		bool is_parameter = sql[start] == '$' && isdigit((unsigned char) sql[start + 1]);

		/* The scanner ends its copy of the text after the current token. */
		*token = (Token){start, start + (int) strlen(state.scanbuf + start),
						 is_parameter ? value.ival : 0};
		tokens = lappend(tokens, token);
		CHECK_FOR_INTERRUPTS();
	}
	scanner_finish(scanner);
	return tokens;
}

List *
text_tokens(const char *sql)
{
	return scan_tokens(sql, 0);
}

static Editor
begin_editing(const char *sql)
{
	return (Editor){sql, text_tokens(sql), NIL};
}

static const Token *
token_at(const Editor *editor, int index)
{
	return list_nth(editor->tokens, index);
}

/* Returns -1 if no token starts there. */
static int
find_token(const Editor *editor, int start)
{
	int low = 0;
	int high = list_length(editor->tokens);

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (token_at(editor, middle)->start < start)
			low = middle + 1;
		else
			high = middle;
	}
	return low < list_length(editor->tokens) && token_at(editor, low)->start == start ? low : -1;
}

/* "words" has a space before and after each. */
static bool
token_is(const Editor *editor, int index, const char *words)
{
	const Token *token = index < list_length(editor->tokens) ? token_at(editor, index) : NULL;
	char *word;

	if (token == NULL)
		return false;
	word = psprintf(" %.*s ", token->end - token->start, editor->sql + token->start);
	for (char *letter = word; *letter != '\0'; letter++)
		*letter = (char) pg_ascii_tolower((unsigned char) *letter);
	return strstr(words, word) != NULL;
}

static void
add_edit(Editor *editor, int start, int end, const char *replacement)
{
	Edit *edit = palloc(sizeof(Edit));

	*edit = (Edit){start, end, replacement};
	editor->edits = lappend(editor->edits, edit);
}

static int
leftmost_first(const ListCell *a, const ListCell *b)
{
	return ((const Edit *) lfirst(a))->start - ((const Edit *) lfirst(b))->start;
}

static char *
finish_editing(Editor *editor)
{
	StringInfo result = makeStringInfo();
	int copied = 0;
	ListCell *cell;

	list_sort(editor->edits, leftmost_first);
	foreach(cell, editor->edits)
	{
		const Edit *edit = lfirst(cell);

		if (edit->start < copied)
			continue;
		appendBinaryStringInfo(result, editor->sql + copied, edit->start - copied);
		appendStringInfoString(result, edit->replacement);
		copied = edit->end;
	}
	appendStringInfoString(result, editor->sql + copied);
	return result->data;
}

static RawStmt *
parse_one(const char *sql)
{
	List *statements = raw_parser(sql, RAW_PARSE_DEFAULT);

	if (list_length(statements) != 1)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("it is not one statement"));
	return linitial(statements);
}

/* The first token of the statement itself, which may follow "PREPARE name (types) AS" */
static int
first_of_body(const Editor *editor)
{
	int index = 0;

	if (!token_is(editor, 0, " prepare "))
		return 0;
	while (index < list_length(editor->tokens) && !token_is(editor, index, " as "))
		index++;
	return index + 1;
}

TextKind
text_kind(const char *normalized)
{
	Editor editor = {normalized, scan_tokens(normalized, 1), NIL};
	int first;

	if (token_is(&editor, 0, " prepare "))
		editor = begin_editing(normalized);
	first = first_of_body(&editor);
	if (token_is(&editor, first, " select with table values ( "))
		return TEXT_SELECT;
	return token_is(&editor, first, " insert update delete merge ") ? TEXT_WRITE : TEXT_UTILITY;
}

static void
unwrap_prepare(StatementText *text)
{
	Editor editor = begin_editing(text->sql);
	int body = token_at(&editor, first_of_body(&editor))->start;

	if (first_of_body(&editor) == 0)
		return;
	text->prepared_types =
		castNode(PrepareStmt, parse_one(psprintf("%.*s SELECT", body, text->sql))->stmt)->argtypes;
	text->sql += body;
}

/* Constants are numbered from left to right, after the statement's own parameters. */
static void
count_parameters(StatementText *text)
{
	List *tokens = text_tokens(text->sql);
	int least_after = PG_INT32_MAX;

	for (int i = list_length(tokens) - 1; i >= 0; i--)
	{
		int number = ((const Token *) list_nth(tokens, i))->parameter;

		if (number > MAX_PARAMETERS)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("it has more than %d values", MAX_PARAMETERS));
		if (number <= 0)
			continue;
		text->nparameters = Max(text->nparameters, number);
		if (number >= least_after)
			text->min_bound = Max(text->min_bound, least_after);
		least_after = Min(least_after, number);
	}
}

/* Two elements make a list that matches one of any length. */
static void
expand_lists(StatementText *text)
{
	Editor editor = begin_editing(text->sql);
	ListCell *cell;

	foreach(cell, editor.tokens)
	{
		const Token *token = lfirst(cell);

		if (token->parameter == 0 ||
			strncmp(text->sql + token->end, SQUASHED_LIST, strlen(SQUASHED_LIST)) != 0)
			continue;
		add_edit(&editor, token->end, token->end + (int) strlen(SQUASHED_LIST),
				 psprintf(", $%d", ++text->nparameters));
		if (text->first_of_list == 0)
			text->first_of_list = token->parameter;
	}
	text->sql = finish_editing(&editor);
}

/* The token of the $n that a literal stands in for, or -1 */
static int
replaced_parameter(const Editor *editor, const Node *node)
{
	int index = IsA(node, A_Const) ? find_token(editor, ((const A_Const *) node)->location) : -1;

	return index >= 0 && token_at(editor, index)->parameter != 0 ? index : -1;
}

/* "interval $1 day" becomes "CAST($1 AS interval day)". */
static void
edit_typed_literal(Editor *editor, const TypeCast *cast, int index)
{
	const Token *value = token_at(editor, index);
	int start = cast->typeName->location;
	int last = index;

	if (strcmp(strVal(llast(cast->typeName->names)), "interval") == 0)
	{
		while (token_is(editor, last + 1, " year month day hour minute second to "))
			last++;
		if (last > index && token_is(editor, last + 1, " ( "))
			last += 3;
	}
	add_edit(editor, start, token_at(editor, last)->end,
			 psprintf("CAST($%d AS %.*s%.*s)", value->parameter,
					  token_at(editor, index - 1)->end - start, editor->sql + start,
					  token_at(editor, last)->end - value->end, editor->sql + value->end));
}

/* "extract($1 FROM t)" becomes "pg_catalog.extract($1, t)". */
static void
edit_extract(Editor *editor, const FuncCall *call, int index)
{
	if (token_is(editor, index + 1, " from "))
		add_edit(editor, call->location, token_at(editor, index + 1)->end,
				 psprintf("pg_catalog.extract($%d,", token_at(editor, index)->parameter));
}

static bool
find_literal_syntax(Node *node, void *editor)
{
	const TypeCast *cast = (TypeCast *) node;
	const FuncCall *call = (FuncCall *) node;
	int index;

	if (node == NULL)
		return false;
	if (IsA(node, TypeCast) && (index = replaced_parameter(editor, cast->arg)) >= 0 &&
		cast->typeName->location >= 0 && cast->typeName->location < token_at(editor, index)->start)
		edit_typed_literal(editor, cast, index);
	if (IsA(node, FuncCall) && call->funcformat == COERCE_SQL_SYNTAX &&
		strcmp(strVal(llast(call->funcname)), "extract") == 0 &&
		(index = replaced_parameter(editor, linitial(call->args))) >= 0)
		edit_extract(editor, call, index);
	return raw_expression_tree_walker(node, find_literal_syntax, editor);
}

/* With an empty string in place of each $n, the grammar shows which must be literals. */
static void
mend_literal_syntax(StatementText *text)
{
	Editor editor = begin_editing(text->sql);
	char *with_literals = pstrdup(text->sql);
	ListCell *cell;

	foreach(cell, editor.tokens)
	{
		const Token *token = lfirst(cell);

		if (token->parameter == 0)
			continue;
		memset(with_literals + token->start, ' ', token->end - token->start);
		with_literals[token->start] = with_literals[token->start + 1] = '\'';
	}
	(void) find_literal_syntax(parse_one(with_literals)->stmt, &editor);
	text->sql = finish_editing(&editor);
}

/*
 * An expression with its values blanked out, so that it can be compared, and those values as they
 * were
 */
typedef struct Outline
{
	Node *shape;
	List *values;
} Outline;

static bool
blank_values(Node *node, void *context)
{
	Outline *outline = context;

	if (node == NULL)
		return false;
	if (!IsA(node, ParamRef) && !(IsA(node, A_Const) && ((A_Const *) node)->location >= 0))
		return raw_expression_tree_walker(node, blank_values, context);

	/* Raw trees have no mutator, but the smaller node fits in the larger. */
	StaticAssertStmt(sizeof(ParamRef) <= sizeof(A_Const), "a ParamRef must fit in an A_Const");
	outline->values = lappend(outline->values, copyObjectImpl(node));
	*(ParamRef *) node = (ParamRef){.type = T_ParamRef};
	return false;
}

static List *
add_outlines(List *outlines, const List *items)
{
	ListCell *cell;

	foreach(cell, items)
	{
		Node *item = lfirst(cell);
		Outline *outline = palloc0(sizeof(Outline));

		if (item != NULL && IsA(item, ResTarget))
			item = ((ResTarget *) item)->val;
		else if (item != NULL && IsA(item, SortBy))
			item = ((SortBy *) item)->node;

		/* A bare literal is a column's number. */
		if (item == NULL || IsA(item, A_Const))
			continue;
		outline->shape = copyObjectImpl(item);
		(void) blank_values(outline->shape, outline);
		if (outline->values != NIL)
			outlines = lappend(outlines, outline);
	}
	return outlines;
}

static bool
is_normalized(const Outline *outline)
{
	ListCell *cell;

	foreach(cell, outline->values)
	{
		if (!IsA(lfirst(cell), ParamRef))
			return false;
	}
	return true;
}

static void
copy_parameters(Editor *editor, const Outline *from, const Outline *to)
{
	ListCell *parameter;
	ListCell *literal;

	forboth(parameter, from->values, literal, to->values)
	{
		int first = IsA(lfirst(literal), A_Const) ?
						find_token(editor, ((A_Const *) lfirst(literal))->location) :
						-1;

		if (first >= 0)
			add_edit(editor, token_at(editor, first)->start,
					 token_at(editor, first + token_is(editor, first, " - "))->end,
					 psprintf("$%d", ((ParamRef *) lfirst(parameter))->number));
	}
}

static bool
find_shared_items(Node *node, void *editor)
{
	const SelectStmt *select = (SelectStmt *) node;
	List *outlines = NIL;
	ListCell *item;
	ListCell *twin;

	if (node == NULL)
		return false;
	if (IsA(node, SelectStmt))
		outlines = add_outlines(
			add_outlines(add_outlines(add_outlines(NIL, select->targetList), select->sortClause),
						 select->groupClause),
			select->distinctClause);
	foreach(item, outlines)
	{
		foreach(twin, is_normalized(lfirst(item)) ? NIL : outlines)
		{
			CHECK_FOR_INTERRUPTS();
			if (is_normalized(lfirst(twin)) &&
				equal(((Outline *) lfirst(twin))->shape, ((Outline *) lfirst(item))->shape))
			{
				copy_parameters(editor, lfirst(twin), lfirst(item));
				break;
			}
		}
	}
	return raw_expression_tree_walker(node, find_shared_items, editor);
}

static void
mend_shared_items(StatementText *text)
{
	Editor editor = begin_editing(text->sql);

	(void) find_shared_items(text->tree->stmt, &editor);
	text->sql = finish_editing(&editor);
}

static void
parse_text(void *arg)
{
	StatementText *text = arg;

	text->tree = parse_one(text->sql);
}

StatementText *
text_restore(const char *normalized)
{
	StatementText *text = palloc0(sizeof(StatementText));

	text->sql = pstrdup(normalized);
	unwrap_prepare(text);
	count_parameters(text);
	expand_lists(text);
	if (attempt_and_undo(parse_text, text) != NULL)
	{
		mend_literal_syntax(text);
		parse_text(text);
	}
	mend_shared_items(text);
	parse_text(text);
	return text;
}
