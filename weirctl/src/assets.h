/*
 * assets.h
 *	  The files of the page, and of its SQL, that the build compiles in.
 */
#ifndef WEIRCTL_ASSETS_H
#define WEIRCTL_ASSETS_H

typedef struct Asset
{
	const char *name; /* without its directory; NULL ends the table */
	const char *text;
} Asset;

extern const Asset assets[];

#endif
