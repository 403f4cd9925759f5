/*
 * describe_select.c
 *	  What the coordinator must know of a SELECT that each shard is to run.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/ruleutils.h"

#include "api/api.h"
#include "catalog/confine.h"
#include "catalog/declaration.h"
#include "compat/compat.h"
#include "continuous/planning/definition.h"

typedef struct Survey
{
	const Query *query; /* the innermost */
	List *tables;		/* with repeats */
	bool adds_nulls;	/* perhaps to the columns of a distributed table */
} Survey;

static bool
may_null_distributed(const JoinExpr *join, const Query *query)
{
	const RangeTblEntry *right;

	if (join->jointype != JOIN_LEFT || !IsA(join->rarg, RangeTblRef))
		return join->jointype != JOIN_INNER;
	right = rt_fetch(((const RangeTblRef *) join->rarg)->rtindex, query->rtable);
	return right->rtekind != RTE_RELATION || right->relkind != RELKIND_RELATION;
}

static bool
survey_node(Node *node, void *context)
{
	Survey *survey = context;
	const Query *outer = survey->query;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		if (((RangeTblEntry *) node)->rtekind == RTE_RELATION &&
			((RangeTblEntry *) node)->relkind != RELKIND_VIEW)
			survey->tables = lappend_oid(survey->tables, ((RangeTblEntry *) node)->relid);
		return false;
	}
	if (IsA(node, JoinExpr))
		survey->adds_nulls |= may_null_distributed((JoinExpr *) node, outer);
	if (!IsA(node, Query))
		return expression_tree_walker(node, survey_node, context);

	survey->query = (Query *) node;
	survey->adds_nulls |= survey->query->groupingSets != NIL;
	(void) query_tree_walker((Query *) node, survey_node, context, QTW_EXAMINE_RTES_BEFORE);
	survey->query = outer;
	return false;
}

static int
count_reads(const Survey *survey, Oid relid)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, survey->tables)
		count += lfirst_oid(cell) == relid;
	return count;
}

/* With every name qualified, as postgres_fdw's sessions need it */
static char *
qualified_definition(Query *query)
{
	int level = use_exact_settings();
	char *definition = pg_get_querydef(query, false);

	AtEOXact_GUC(false, level);
	return definition;
}

static void
add_element(ArrayBuildState *array, Datum value)
{
	(void) accumArrayResult(array, value, false, array->element_type, CurrentMemoryContext);
}

/*
 * A column's origin is 0 unless all such columns of a result row come, as they
 * are, from one row of that table.
 */
WEIR_FUNCTION(weir_describe_select);
Datum
weir_describe_select(PG_FUNCTION_ARGS)
{
	Declaration declaration = {.owner = GetUserId(),
							   .search_path = pstrdup(namespace_search_path),
							   .sql = text_to_cstring(PG_GETARG_TEXT_PP(0))};
	Query *query = declaration_analyze(&declaration);
	ArrayBuildState *tables = initArrayResult(REGCLASSOID, CurrentMemoryContext, false);
	ArrayBuildState *origins = initArrayResult(REGCLASSOID, CurrentMemoryContext, false);
	ArrayBuildState *columns = initArrayResult(INT2OID, CurrentMemoryContext, false);
	Survey survey = {.query = query};
	Datum values[4];
	bool nulls[4] = {false};
	TupleDesc desc;
	ListCell *cell;

	(void) survey_node((Node *) query, &survey);
	foreach(cell, survey.tables)
		add_element(tables, ObjectIdGetDatum(lfirst_oid(cell)));
	foreach(cell, query->targetList)
	{
		const TargetEntry *target = lfirst(cell);
		bool is_traced = !survey.adds_nulls && count_reads(&survey, target->resorigtbl) == 1;

		if (target->resjunk)
			continue;
		add_element(origins, ObjectIdGetDatum(is_traced ? target->resorigtbl : InvalidOid));
		add_element(columns, Int16GetDatum(target->resorigcol));
	}

	values[0] = CStringGetTextDatum(qualified_definition(query));
	values[1] = makeArrayResult(tables, CurrentMemoryContext);
	values[2] = makeArrayResult(origins, CurrentMemoryContext);
	values[3] = makeArrayResult(columns, CurrentMemoryContext);
	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), values, nulls));
}
