# Builds weirctl, here or, with "make -f", elsewhere.  Needs libpq, libmicrohttpd and npm.

PG_CONFIG ?= pg_config
bindir ?= $(shell $(PG_CONFIG) --bindir)

here := $(dir $(firstword $(MAKEFILE_LIST)))
objects := $(patsubst %.c,%.o,$(notdir $(wildcard $(here)src/*.c))) asset_table.o
assets := $(here)page/index.html page.js page.css $(wildcard $(here)sql/*.sql)
libdir := $(shell $(PG_CONFIG) --libdir)

CPPFLAGS += -D_GNU_SOURCE -I$(here)src -isystem $(shell $(PG_CONFIG) --includedir) \
	-DWEIR_VERSION='"$(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(here)../extension.control)"'
CFLAGS ?= -O2 -g
CFLAGS += -Wall -Wextra -Wno-unused-parameter -Wmissing-prototypes $(if $(WERROR),-Werror)
LDFLAGS += -L$(libdir) -Wl,-rpath,$(libdir)

vpath %.c $(here)src

.DELETE_ON_ERROR:
.PHONY: install uninstall clean

weirctl: $(objects)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lpq -lmicrohttpd

%.o: %.c
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<

-include $(objects:.o=.d)

# The page and its SQL are compiled in, so that the program is one file.
asset_table.c: $(here)embed.sh $(assets)
	bash $^ >$@

libraries/node_modules/.package-lock.json: $(here)package.json $(here)package-lock.json
	mkdir -p libraries
	cp $^ libraries
	cd libraries && npm ci --omit=dev --ignore-scripts --prefer-offline --loglevel=error >/dev/null

page.js page.css &: libraries/node_modules/.package-lock.json $(wildcard $(here)page/* $(here)page/*/*)
	NODE_PATH=libraries/node_modules libraries/node_modules/.bin/esbuild $(here)page/main.tsx \
		--bundle --minify --log-level=warning --outfile=page.js \
		--banner:js="/* $$(cat libraries/node_modules/preact/LICENSE libraries/node_modules/uplot/LICENSE) */"

install: weirctl
	install -D weirctl '$(DESTDIR)$(bindir)/weirctl'

uninstall:
	rm -f '$(DESTDIR)$(bindir)/weirctl'

clean:
	rm -rf weirctl $(objects) $(objects:.o=.d) asset_table.c page.js page.css libraries
