/*
 * layout.h
 *	  Describes a plan's struct field by field, so that one loop can serialise or walk any.
 */
#ifndef WEIR_LAYOUT_H
#define WEIR_LAYOUT_H

typedef enum FieldKind
{
	FIELD_END,
	FIELD_INT32,
	FIELD_BOOL,
	FIELD_NODE,
	FIELD_EXPR, /* a node that the operator evaluates, or lists of them */
	FIELD_STRUCT,
	FIELD_STRUCTS /* a List of them */
} FieldKind;

typedef struct Field
{
	FieldKind kind;
	Size offset;				/* for FIELD_END, the size of the struct */
	const struct Field *layout; /* of a struct; NULL for a Physical, whose kind says */
} Field;

#define FIELD(kind, type, name)                                                                    \
	{                                                                                              \
		kind, offsetof(type, name), NULL                                                           \
	}
#define END_OF(type)                                                                               \
	{                                                                                              \
		FIELD_END, sizeof(type), NULL                                                              \
	}

/* physical.c.  By PhysicalKind, which is the first field of each. */
extern const Field *const physical_layouts[];

#endif
