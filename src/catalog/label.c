/*
 * label.c
 *	  Reads and writes labels.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "commands/seclabel.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/json.h"
#include "utils/jsonb.h"

#include "catalog/label.h"

char *
label_get(Oid relid, AttrNumber column)
{
	return GetSecurityLabel(&(ObjectAddress){RelationRelationId, relid, column}, LABEL_PROVIDER);
}

void
label_set(Oid relid, AttrNumber column, const char *label)
{
	SetSecurityLabel(&(ObjectAddress){RelationRelationId, relid, column}, LABEL_PROVIDER, label);
	CacheInvalidateRelcacheByRelid(relid);
	CommandCounterIncrement();
}

static void __attribute__((noreturn)) report_bad_label(void)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("invalid weir label"),
		errhint("Change options with ALTER TABLE ... SET, and consumers with their functions."));
	pg_unreachable();
}

static Node *
string_of(const JsonbValue *value)
{
	if (value->type != jbvString)
		report_bad_label();
	return (Node *) makeString(pnstrdup(value->val.string.val, value->val.string.len));
}

static Node *
value_of(const JsonbValue *value)
{
	List *strings = NIL;

	if (value->type != jbvBinary || !JsonContainerIsArray(value->val.binary.data))
		return string_of(value);
	for (uint32 i = 0; i < JsonContainerSize(value->val.binary.data); i++)
		strings =
			lappend(strings, string_of(getIthJsonbValueFromContainer(value->val.binary.data, i)));
	return (Node *) strings;
}

List *
label_parse(const char *json)
{
	List *fields = NIL;
	JsonbIterator *iterator;
	JsonbValue value;

	if (json == NULL)
		return NIL;
	iterator = JsonbIteratorInit(
		&DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)))->root);
	if (JsonbIteratorNext(&iterator, &value, false) != WJB_BEGIN_OBJECT)
		report_bad_label();
	while (JsonbIteratorNext(&iterator, &value, true) == WJB_KEY)
	{
		Node *name = string_of(&value);

		(void) JsonbIteratorNext(&iterator, &value, true);
		fields = fields_with(fields, strVal(name), value_of(&value));
	}
	return fields;
}

char *
label_format(const List *fields)
{
	StringInfoData json;
	ListCell *cell;
	ListCell *each;

	if (fields == NIL)
		return NULL;
	initStringInfo(&json);
	foreach(cell, fields)
	{
		const DefElem *field = lfirst(cell);
		bool is_array = IsA(field->arg, List);

		appendStringInfoString(&json, json.len == 0 ? "{" : ", ");
		escape_json(&json, field->defname);
		appendStringInfoString(&json, is_array ? ": [" : ": ");
		foreach(each, is_array ? (List *) field->arg : list_make1(field->arg))
		{
			appendStringInfoString(&json, foreach_current_index(each) > 0 ? ", " : "");
			escape_json(&json, strVal(lfirst(each)));
		}
		appendStringInfoString(&json, is_array ? "]" : "");
	}
	appendStringInfoChar(&json, '}');
	return json.data;
}

char *
field_string(const DefElem *field)
{
	if (!IsA(field->arg, String))
		report_bad_label();
	return strVal(field->arg);
}

List *
field_strings(const DefElem *field)
{
	if (!IsA(field->arg, List))
		report_bad_label();
	return (List *) field->arg;
}

List *
fields_with(List *fields, const char *name, Node *value)
{
	ListCell *cell;

	foreach(cell, fields)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			fields = foreach_delete_current(fields, cell);
	}
	return value ? lappend(fields, makeDefElem(pstrdup(name), value, -1)) : fields;
}

Node *
number_text(int64 number)
{
	return (Node *) makeString(psprintf(INT64_FORMAT, number));
}

int64
nth_number(const List *numbers, int n)
{
	return n < list_length(numbers) ? pg_strtoint64(strVal(list_nth(numbers, n))) : 0;
}
