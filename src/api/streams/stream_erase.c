/*
 * stream_erase.c
 *	  weir.erase, and the parsing of its condition.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/sysattr.h"
#include "access/xact.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_collate.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/api.h"
#include "api/queries/result_guards.h"
#include "api/streams/erase_statement.h"
#include "api/streams/stream_api.h"
#include "catalog/declaration.h"
#include "catalog/query.h"

/* Puts the value of a later argument in place of $n, as a literal would be there. */
static Node *
bind_argument(ParseState *parser, ParamRef *reference)
{
	FunctionCallInfo fcinfo = parser->p_ref_hook_state;
	Datum *values = NULL;
	Oid *types = NULL;
	bool *nulls = NULL;
	int count =
		PG_NARGS() > 2 ? extract_variadic_args(fcinfo, 2, false, &values, &types, &nulls) : 0;
	int n = reference->number - 1;

	if (n < 0 || n >= count)
		return NULL;
	return (Node *) makeConst(types[n], -1, get_typcollation(types[n]), get_typlen(types[n]),
							  values[n], nulls[n], get_typbyval(types[n]));
}

static void
refuse_condition(void)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg(
			"the condition must be one expression over the stream's columns, without subqueries"),
		errhint("Pass values as further arguments: weir.erase('s', 'id = ANY ($1)', ids)."));
}

static Node *
parse_expression(const char *text)
{
	const SelectStmt *select = castNode(
		SelectStmt, linitial_node(RawStmt, raw_parser(text, RAW_PARSE_PLPGSQL_EXPR))->stmt);
	const ResTarget *target =
		list_length(select->targetList) == 1 ? linitial(select->targetList) : NULL;

	/* Only a select list can expand a bare "*". */
	if (target == NULL || target->name ||
		(IsA(target->val, ColumnRef) &&
		 IsA(linitial(((ColumnRef *) target->val)->fields), A_Star)) ||
		select->distinctClause || select->fromClause || select->whereClause ||
		select->groupClause || select->havingClause || select->windowClause || select->sortClause ||
		select->limitCount || select->limitOffset || select->lockingClause)
		refuse_condition();
	return target->val;
}

static Node *
analyze_condition(Relation rel, char *text, FunctionCallInfo fcinfo)
{
	ErrorContextCallback context = {error_context_stack, locate_error_in, text};
	ParseState *parser = make_parsestate(NULL);
	Bitmapset *columns = NULL;
	Node *condition;

	parser->p_sourcetext = text;
	parser->p_paramref_hook = bind_argument;
	parser->p_ref_hook_state = fcinfo;
	addNSItemToQuery(
		parser, addRangeTableEntryForRelation(parser, rel, RowExclusiveLock, NULL, false, false),
		false, true, true);
	error_context_stack = &context;
	condition = transformWhereClause(parser, parse_expression(text), EXPR_KIND_WHERE, "WHERE");
	assign_expr_collations(parser, condition);
	error_context_stack = context.previous;
	pull_varattnos(condition, 1, &columns);
	if (parser->p_hasSubLinks ||
		(columns != NULL && bms_next_member(columns, -1) + FirstLowInvalidHeapAttributeNumber < 0))
		refuse_condition();
	return condition;
}

/* Refuses a nested erasure, which would replace blocks that the outer one is working on. */
static int64
erase_alone(Relation rel, Node *condition, const char *text)
{
	static bool is_erasing;
	volatile int64 erased = 0;

	if (is_erasing)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("the condition of weir.erase cannot call weir.erase"),
				errhint("Call them one after the other."));
	is_erasing = true;
	PG_TRY();
	{
		erased = run_erase_statement(rel, condition, text);
	}
	PG_FINALLY();
	{
		is_erasing = false;
	}
	PG_END_TRY();
	return erased;
}

WEIR_FUNCTION(weir_erase);
Datum
weir_erase(PG_FUNCTION_ARGS)
{
	Relation rel;
	char *condition;
	int64 erased;

	require_arguments(fcinfo, 2, "the stream and the condition");
	rel = open_stream_to_change(PG_GETARG_OID(0), RowExclusiveLock, "weir.erase()");

	/* A query never reads its result stream back, and only this can take a value out of one. */
	if (query_of_companion(RelationGetRelid(rel)) != NULL)
		result_check_write(rel);
	require_plain_rows(rel, "weir.erase");

	/* An old snapshot would see the blocks that ticks have replaced, beside those rewritten here.
	 */
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("weir.erase needs the isolation level READ COMMITTED"),
				errhint("Call it after BEGIN ISOLATION LEVEL READ COMMITTED."));
	condition = text_to_cstring(PG_GETARG_TEXT_PP(1));
	erased = erase_alone(rel, analyze_condition(rel, condition, fcinfo), condition);
	relation_close(rel, NoLock);
	PG_RETURN_INT64(erased);
}
