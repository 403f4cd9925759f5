#!/usr/bin/env bash
# Prints the C source of a table of the files given; see src/assets.h.

set -euo pipefail

echo '#include "assets.h"'
echo 'const Asset assets[] = {'
for file; do
	echo "{\"${file##*/}\", (const char *) (const unsigned char[]){"
	od -A n -t u1 -v "$file" | sed 's/[0-9][0-9]*/&,/g'
	echo '0}},'
done
echo '{0}};'
