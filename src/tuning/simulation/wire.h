/*
 * wire.h
 *	  Subjects as text, for another server: the fields of a label, with every value
 *	  as its type prints it.
 */
#ifndef WEIR_WIRE_H
#define WEIR_WIRE_H

#include "tuning/simulation/subject.h"

extern List *subject_to_fields(const Subject *subject);
extern Subject *subject_from_fields(const List *fields);

/* A field is a list of strings, to which these add.  One that is missing is empty. */
extern void wire_put(List **fields, const char *name, const char *text);
extern void wire_put_number(List **fields, const char *name, double number);

extern int wire_length(const List *fields, const char *name);

/* These raise an error past the field's end. */
extern char *wire_get(const List *fields, const char *name, int place);
extern double wire_get_number(const List *fields, const char *name, int place);

#endif
