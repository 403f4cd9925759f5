/*
 * label.h
 *	  weir's security labels, in which it keeps what pg_dump must restore with a
 *	  relation and before its rows.
 *
 * A relation's label is a JSON object of strings and arrays of strings.  Here
 * it is a list of DefElems, each with a String or a List of them.
 */
#ifndef WEIR_LABEL_H
#define WEIR_LABEL_H

#include "nodes/parsenodes.h"

#define LABEL_PROVIDER "weir"

/* Column 0 is the relation itself.  NULL stands for no label. */
extern char *label_get(Oid relid, AttrNumber column);
extern void label_set(Oid relid, AttrNumber column, const char *label);

extern List *label_parse(const char *json);
extern char *label_format(const List *fields);

/* These raise an error for a field of the other kind. */
extern char *field_string(const DefElem *field);
extern List *field_strings(const DefElem *field);

/* A field holds a number as a String.  Past the end of a list of them, nth_number() returns 0. */
extern Node *number_text(int64 number);
extern int64 nth_number(const List *numbers, int n);

/* A NULL value removes the field. */
extern List *fields_with(List *fields, const char *name, Node *value);

#endif
