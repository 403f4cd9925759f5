/*
 * arguments.c
 *	  Literals, parameters and lists of them are read directly.  Only a cast
 *	  needs the stock evaluator, which costs more than a whole request to set up.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "column/vector.h"
#include "scan/statements/arguments.h"

typedef struct Argument
{
	ValueType type;
	Oid element; /* InvalidOid unless it is an array */
	ValueType element_type;
} Argument;

typedef struct Arguments
{
	int count;
	Argument each[FLEXIBLE_ARRAY_MEMBER];
} Arguments;

static NullableDatum
evaluate_by_executor(Expr *expr, ParamListInfo parameters)
{
	ExprContext *context = CreateStandaloneExprContext();
	NullableDatum result;

	expr = copyObject(expr);
	fix_opfuncids((Node *) expr);
	context->ecxt_param_list_info = parameters;
	result.value = ExecEvalExpr(ExecInitExpr(expr, NULL), context, &result.isnull);
	return result;
}

static NullableDatum
evaluate_value(Expr *expr, ParamListInfo parameters)
{
	const Param *parameter = (Param *) expr;

	if (IsA(expr, Param) && parameters != NULL && parameter->paramid <= parameters->numParams)
	{
		ParamExternData workspace;
		const ParamExternData *given =
			parameters->paramFetch ?
				parameters->paramFetch(parameters, parameter->paramid, false, &workspace) :
				&parameters->params[parameter->paramid - 1];

		/* A parameter of another type is left to the stock evaluator, which raises the error. */
		if (given->ptype == parameter->paramtype)
			return (NullableDatum){given->value, given->isnull};
	}
	else if (IsA(expr, Const))
		return (NullableDatum){((Const *) expr)->constvalue, ((Const *) expr)->constisnull};
	else if (IsA(expr, RelabelType))
		return evaluate_value(((RelabelType *) expr)->arg, parameters);
	else if (IsA(expr, NullTest) && !((NullTest *) expr)->argisrow)
	{
		bool is_null = evaluate_value(((NullTest *) expr)->arg, parameters).isnull;

		return (NullableDatum){
			BoolGetDatum(is_null == (((NullTest *) expr)->nulltesttype == IS_NULL)), false};
	}
	return evaluate_by_executor(expr, parameters);
}

static Datum
make_array(const Argument *argument, Datum *elements, bool *nulls, int ndims, int *dims,
		   int *bounds)
{
	ValueType type = argument->element_type;

	return PointerGetDatum(construct_md_array(elements, nulls, ndims, dims, bounds,
											  argument->element, type.length, type.by_value,
											  type.align));
}

/* A narrower integer's Datum is already that of the same bigint. */
static Datum
evaluate_list(const Argument *argument, const ArrayExpr *list, ParamListInfo parameters)
{
	int count = list_length(list->elements);
	int lower_bound = 1;
	Datum *elements = palloc(sizeof(Datum) * count);
	bool *nulls = palloc(sizeof(bool) * count);
	ListCell *cell;

	foreach(cell, list->elements)
	{
		NullableDatum element = evaluate_value(lfirst(cell), parameters);

		elements[foreach_current_index(cell)] = element.value;
		nulls[foreach_current_index(cell)] = element.isnull;
	}
	return make_array(argument, elements, nulls, 1, &count, &lower_bound);
}

/* Between integer widths, or between text and varchar */
static Datum
convert_array(const Argument *argument, ArrayType *array)
{
	ValueType type;
	Datum *elements;
	bool *nulls;
	int count;

	if (ARR_ELEMTYPE(array) == argument->element)
		return PointerGetDatum(array);
	type = value_type(ARR_ELEMTYPE(array));
	deconstruct_array(array, ARR_ELEMTYPE(array), type.length, type.by_value, type.align, &elements,
					  &nulls, &count);
	return make_array(argument, elements, nulls, ARR_NDIM(array), ARR_DIMS(array),
					  ARR_LBOUND(array));
}

static NullableDatum
evaluate_argument(const Argument *argument, Expr *expr, ParamListInfo parameters)
{
	NullableDatum result;

	if (IsA(expr, ArrayExpr))
		return (NullableDatum){evaluate_list(argument, (ArrayExpr *) expr, parameters), false};
	result = evaluate_value(expr, parameters);
	if (result.isnull || argument->type.length != -1)
		return result;
	if (OidIsValid(argument->element))
		result.value = convert_array(argument, DatumGetArrayTypeP(result.value));
	else
		result.value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(result.value));
	return result;
}

static Arguments *
compile_arguments(const Call *call)
{
	Arguments *arguments = MemoryContextAllocZero(GetMemoryChunkContext(unconstify(Call *, call)),
												  offsetof(Arguments, each) +
													  sizeof(Argument) * list_length(call->types));
	ListCell *cell;

	foreach(cell, call->types)
	{
		Argument *argument = &arguments->each[arguments->count++];

		argument->type = value_type(lfirst_oid(cell));
		argument->element = get_base_element_type(lfirst_oid(cell));
		if (OidIsValid(argument->element))
			argument->element_type = value_type(argument->element);
	}
	return arguments;
}

bool
arguments_evaluate(Call *call, ParamListInfo parameters, NullableDatum *values)
{
	if (call->compiled_arguments == NULL)
		call->compiled_arguments = compile_arguments(call);
	for (int i = 0; i < call->compiled_arguments->count; i++)
	{
		const Argument *argument = &call->compiled_arguments->each[i];
		List *exprs = list_nth(call->arguments, i);

		values[i] = evaluate_argument(argument, linitial(exprs), parameters);
		for (int k = 1; k < list_length(exprs); k++)
		{
			NullableDatum other = evaluate_argument(argument, list_nth(exprs, k), parameters);

			if (other.isnull != values[i].isnull ||
				(!other.isnull && !datum_image_eq(other.value, values[i].value,
												  argument->type.by_value, argument->type.length)))
				return false;
		}
	}
	return true;
}
