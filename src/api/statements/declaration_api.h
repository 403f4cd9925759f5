/*
 * declaration_api.h
 *	  What the functions and commands that change declarations share.
 */
#ifndef WEIR_DECLARATION_API_H
#define WEIR_DECLARATION_API_H

#include "catalog/declaration.h"

/* accelerate.c */
extern void require_statement_name(const char *name);
extern void require_room_for_declaration(void);
extern bool may_change_declaration(const Declaration *declaration);

/* declaration_roles.c.  After a command, whose privileges PostgreSQL has checked. */
extern void declarations_follow_roles(const Node *command);

#endif
