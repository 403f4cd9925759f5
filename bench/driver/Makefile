# Builds the benchmark driver, here or, with "make -f", elsewhere.

PG_CONFIG ?= pg_config

here := $(dir $(firstword $(MAKEFILE_LIST)))
objects := $(patsubst %.c,%.o,$(notdir $(wildcard $(here)*.c)))
libdir := $(shell $(PG_CONFIG) --libdir)

CC := $(shell $(PG_CONFIG) --cc)
CPPFLAGS = -D_GNU_SOURCE -isystem $(shell $(PG_CONFIG) --includedir)
CFLAGS = -O2 -g -pthread -Wall -Wextra -Wmissing-prototypes $(if $(WERROR),-Werror)
LDFLAGS = $(shell $(PG_CONFIG) --ldflags) -L$(libdir) -Wl,-rpath,$(libdir)

vpath %.c $(here)

weir_bench: $(objects)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lpq -lm

%.o: %.c
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<

-include $(objects:.o=.d)

.PHONY: clean
clean:
	rm -f weir_bench $(objects) $(objects:.o=.d)
