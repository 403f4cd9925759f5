/*
 * pattern.c
 *	  Splits statements into shapes and sites, and puts them together again.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "compat/compat.h"
#include "plan/algebra/conditions.h"
#include "plan/matching/pattern.h"
#include "plan/matching/sites.h"

typedef struct Shaper
{
	List *sites;
	List *levels;	 /* the original Query nodes, innermost first */
	int guards;		 /* CASEs and COALESCEs around the current node */
	bool keep_names; /* a whole-row value shows its columns' aliases */
} Shaper;

static Node *shape_node(Node *node, void *context);

static bool
hash_node(Node *node, void *context)
{
	uint32 *hash = context;
	uint32 term;

	if (node == NULL || is_site(node))
		return false;
	switch (nodeTag(node))
	{
		case T_Var:
			term = (uint32) ((Var *) node)->varno << 16 | (uint16) ((Var *) node)->varattno;
			break;
		case T_RangeTblEntry:
			term = ((RangeTblEntry *) node)->rtekind == RTE_RELATION ?
					   ((RangeTblEntry *) node)->relid :
					   0;
			break;
		case T_FuncExpr:
			term = ((FuncExpr *) node)->funcid;
			break;
		case T_Aggref:
			term = ((Aggref *) node)->aggfnoid;
			break;
		case T_ScalarArrayOpExpr:
			term = T_OpExpr;
			break;
		default:
			term = nodeTag(node);
			break;
	}
	*hash = *hash * 31 + term;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, hash_node, context,
								 QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_JOINALIASES);
	return !IsA(node, Var) && !IsA(node, RangeTblEntry) &&
		   expression_tree_walker(node, hash_node, context);
}

uint32
pattern_hash(Query *query)
{
	uint32 hash = 0;

	(void) hash_node((Node *) query, &hash);
	return murmurhash32(hash);
}

static bool
has_whole_row(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varattno == InvalidAttrNumber;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_whole_row, context, 0);
	return expression_tree_walker(node, has_whole_row, context);
}

/*
 * Sites are computed before the plan runs.  So a cast that can fail is no site under a CASE or a
 * COALESCE, which might never have reached it.
 */
static bool
takes_as_site(const Shaper *shaper, Node *node)
{
	return is_site(node) && !(shaper->guards > 0 && site_may_fail(node, NULL));
}

static Node *
add_site(Shaper *shaper, Node *written, Oid type, Quantifier quantifier)
{
	shaper->sites = lappend(shaper->sites, site_make((Expr *) written, type, quantifier));
	return make_parameter(list_length(shaper->sites), type, -1, InvalidOid);
}

/* Returns the two shaped operands, and changes *opno if it widens one of them. */
static List *
shape_operands(Shaper *shaper, Oid *opno, Node *left, Node *right, Quantifier quantifier)
{
	bool left_is_site = takes_as_site(shaper, left);
	bool right_is_site = takes_as_site(shaper, right);
	Oid lefttype = exprType(left);
	Oid righttype = quantifier ? get_base_element_type(exprType(right)) : exprType(right);

	if ((left_is_site || right_is_site) && is_integer_type(lefttype) && is_integer_type(righttype))
	{
		Oid wide = integer_comparison(*opno, left_is_site ? INT8OID : lefttype,
									  right_is_site ? INT8OID : righttype);

		if (OidIsValid(wide))
		{
			*opno = wide;
			lefttype = righttype = INT8OID;
		}
	}
	left =
		left_is_site ? add_site(shaper, left, lefttype, QUANTIFIER_NONE) : shape_node(left, shaper);
	right =
		right_is_site ? add_site(shaper, right, righttype, quantifier) : shape_node(right, shaper);
	return list_make2(left, right);
}

static Node *
shape_operator(Shaper *shaper, const OpExpr *original, Quantifier quantifier)
{
	OpExpr *shaped = palloc(sizeof(OpExpr));

	*shaped = *original;
	shaped->opfuncid = InvalidOid;
	shaped->args = shape_operands(shaper, &shaped->opno, linitial(original->args),
								  lsecond(original->args), quantifier);
	return (Node *) shaped;
}

static Node *
shape_list_test(Shaper *shaper, const ScalarArrayOpExpr *test)
{
	Expr *single = make_opclause(test->opno, BOOLOID, false, linitial(test->args),
								 lsecond(test->args), InvalidOid, test->inputcollid);

	return shape_operator(shaper, (OpExpr *) single, test->useOr ? QUANTIFIER_ANY : QUANTIFIER_ALL);
}

static Node *
shape_row_comparison(Shaper *shaper, const RowCompareExpr *original)
{
	RowCompareExpr *shaped = palloc(sizeof(RowCompareExpr));

	*shaped = *original;
	shaped->opnos = list_copy(original->opnos);
	shaped->largs = shaped->rargs = NIL;
	for (int i = 0; i < list_length(original->opnos); i++)
	{
		List *operands = shape_operands(shaper, &list_nth_cell(shaped->opnos, i)->oid_value,
										list_nth(original->largs, i), list_nth(original->rargs, i),
										QUANTIFIER_NONE);

		shaped->largs = lappend(shaped->largs, linitial(operands));
		shaped->rargs = lappend(shaped->rargs, lsecond(operands));
	}
	return (Node *) shaped;
}

/* A WITH query is renamed after its place in the list. */
static char *
cte_label(const Query *owner, const char *name)
{
	ListCell *cell;

	foreach(cell, owner->cteList)
	{
		if (strcmp(lfirst_node(CommonTableExpr, cell)->ctename, name) == 0)
			return psprintf("%d", foreach_current_index(cell));
	}
	return unconstify(char *, name);
}

static Alias *
blank_alias(const Shaper *shaper, const RangeTblEntry *rte)
{
	static String blank = {.type = T_String, .sval = "?"};
	List *names = NIL;

	if (shaper->keep_names)
		names = rte->eref->colnames;
	else if (rte->rtekind == RTE_FUNCTION || rte->rtekind == RTE_VALUES ||
			 rte->rtekind == RTE_TABLEFUNC)
	{
		/* The stock planner needs the number of names, but not the names. */
		for (int i = 0; i < list_length(rte->eref->colnames); i++)
			names = lappend(names, &blank);
	}
	return makeAlias("?", names);
}

static void
forget_names(const Shaper *shaper, Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
	{
		RangeTblEntry *rte = lfirst(cell);

		rte->eref = blank_alias(shaper, rte);
		rte->alias = rte->join_using_alias = NULL;
		if (rte->rtekind == RTE_SUBQUERY)
		{
			/* What is left of an expanded view does not all survive nodeToString(). */
			rte->relid = InvalidOid;
			rte->relkind = '\0';
			rte->rellockmode = NoLock;
			rte->inh = false;
		}
		if (rte->rtekind == RTE_CTE)
			rte->ctename =
				cte_label(list_nth(shaper->levels, (int) rte->ctelevelsup), rte->ctename);
	}
	foreach(cell, query->cteList)
	{
		CommonTableExpr *cte = lfirst(cell);

		cte->ctename = cte_label(linitial(shaper->levels), cte->ctename);
		cte->aliascolnames = cte->ctecolnames = NIL;
	}
	foreach(cell, query->windowClause)
		lfirst_node(WindowClause, cell)->name = lfirst_node(WindowClause, cell)->refname = NULL;
	foreach(cell, query->targetList)
		lfirst_node(TargetEntry, cell)->resname = NULL;
}

static Node *
shape_query(Shaper *shaper, Query *original)
{
	Query *query;

	shaper->levels = lcons(original, shaper->levels);
	query = query_tree_mutator(original, shape_node, shaper, 0);
	forget_names(shaper, query);
	shaper->levels = list_delete_first(shaper->levels);

	query_forget_permissions(query);
	query->querySource = QSRC_ORIGINAL;
	query->canSetTag = true;
	query->stmt_location = query->stmt_len = 0;

	/*
	 * This flag is set even for a role that bypasses the policies, so it is not in the shape.
	 * The policies that apply are in the range table.
	 */
	query->hasRowSecurity = false;
	return (Node *) query;
}

static Node *
shape_node(Node *node, void *context)
{
	Shaper *shaper = context;
	bool guards;

	if (node == NULL)
		return NULL;
	if (takes_as_site(shaper, node))
		return add_site(context, node, exprType(node), QUANTIFIER_NONE);
	if (IsA(node, Query))
		return shape_query(context, (Query *) node);
	if ((IsA(node, OpExpr) || IsA(node, DistinctExpr)) && list_length(((OpExpr *) node)->args) == 2)
		return shape_operator(context, (OpExpr *) node, QUANTIFIER_NONE);
	if (IsA(node, ScalarArrayOpExpr) &&
		takes_as_site(shaper, lsecond(((ScalarArrayOpExpr *) node)->args)))
		return shape_list_test(context, (ScalarArrayOpExpr *) node);
	if (IsA(node, RowCompareExpr))
		return shape_row_comparison(context, (RowCompareExpr *) node);

	guards = IsA(node, CaseExpr) || IsA(node, CoalesceExpr);
	shaper->guards += guards;
	node = expression_tree_mutator(node, shape_node, context);
	shaper->guards -= guards;
	if (IsA(node, JoinExpr))
	{
		/* USING is already spelt out in the join's quals. */
		((JoinExpr *) node)->alias = ((JoinExpr *) node)->join_using_alias = NULL;
		((JoinExpr *) node)->usingClause = NIL;
	}
	return node;
}

static void
number_parameter(Pattern *pattern, Site *site)
{
	ListCell *cell;

	foreach(cell, pattern->parameters)
	{
		const Site *known = lfirst(cell);

		if (known->type == site->type && !known->quantifier == !site->quantifier &&
			equal(known->value, site->value))
		{
			site->parameter = known->parameter;
			return;
		}
	}
	pattern->parameters = lappend(pattern->parameters, site);
	site->parameter = list_length(pattern->parameters);
}

Pattern *
pattern_of_statement(Query *query)
{
	Shaper shaper = {.keep_names = has_whole_row((Node *) query, NULL)};
	Pattern *pattern = palloc0(sizeof(Pattern));

	pattern->shape = (Query *) shape_query(&shaper, query);
	pattern->sites = shaper.sites;
	return pattern;
}

Pattern *
pattern_of_declaration(Query *query)
{
	Pattern *pattern = pattern_of_statement(query);
	ListCell *cell;

	foreach(cell, pattern->sites)
	{
		if (site_first_parameter(lfirst(cell)) != 0)
			number_parameter(pattern, lfirst(cell));
	}
	return pattern;
}

static const Site *
site_at(const Pattern *pattern, const Node *node)
{
	if (!IsA(node, Param) || ((const Param *) node)->paramkind != PARAM_EXTERN)
		return NULL;
	return list_nth(pattern->sites, ((const Param *) node)->paramid - 1);
}

static Node *
fill_site(const Site *site, const Param *marker)
{
	Param *parameter;

	if (site->parameter == 0)
		return (Node *) site_constant(site);
	parameter = palloc(sizeof(Param));
	*parameter = *marker;
	parameter->paramid = site->parameter;
	parameter->paramtype = site_value_type(site);
	parameter->paramcollid = exprCollation((Node *) site->written);
	return (Node *) parameter;
}

static Node *
fill_sites(Node *node, void *context)
{
	const Site *site;
	OpExpr *filled;
	ScalarArrayOpExpr *test;

	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, fill_sites, context, 0);
	if ((site = site_at(context, node)) != NULL)
		return fill_site(site, (Param *) node);
	if (!IsA(node, OpExpr) && !IsA(node, DistinctExpr))
		return expression_tree_mutator(node, fill_sites, context);

	site = site_at(context, llast(((OpExpr *) node)->args));
	filled = (OpExpr *) expression_tree_mutator(node, fill_sites, context);
	set_opfuncid(filled);
	if (site == NULL || site->quantifier == QUANTIFIER_NONE)
		return (Node *) filled;

	test = makeNode(ScalarArrayOpExpr);
	test->opno = filled->opno;
	test->opfuncid = filled->opfuncid;
	test->useOr = site->quantifier == QUANTIFIER_ANY;
	test->inputcollid = filled->inputcollid;
	test->args = filled->args;
	test->location = -1;
	return (Node *) test;
}

Query *
pattern_query(const Pattern *pattern)
{
	return (Query *) fill_sites((Node *) pattern->shape, unconstify(Pattern *, pattern));
}

List *
pattern_parameter_types(const Pattern *pattern)
{
	List *types = NIL;
	ListCell *cell;

	foreach(cell, pattern->parameters)
		types = lappend_oid(types, site_value_type(lfirst(cell)));
	return types;
}

List *
pattern_parameter_labels(const Pattern *pattern)
{
	List *labels = NIL;
	ListCell *cell;

	foreach(cell, pattern->parameters)
		labels = lappend_int(labels, site_first_parameter(lfirst(cell)));
	return labels;
}
