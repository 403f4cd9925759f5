# Builds weir with PGXS, in the source tree or, with "make -f", outside it.
# docs/development.md describes the targets and their variables.

PG_CONFIG ?= pg_config

top := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
source_files = $(sort $(patsubst $(top)/%,%,$(wildcard $(addprefix $(top)/,$(1)))))

# These targets set up all that they need, PostgreSQL included, so they cannot rely on PGXS.
standalone_targets = test test-integration demo demo-ads bench lint format dist

ifneq ($(filter-out $(standalone_targets),$(or $(MAKECMDGOALS),all)),)

MODULE_big = weir
OBJS := $(patsubst %.c,%.o,$(call source_files,src/*/*.c src/*/*/*.c workers/*.c))

# EXTENSION is left unset because it would look for weir.control among the sources.
MODULEDIR = extension
DATA := $(call source_files,src/api/weir--*.sql src/shards/weir_shards*)
DATA_built = weir.control

# Before PostgreSQL 16, PGDLLEXPORT is empty unless we define it.
PG_CPPFLAGS = -I$(top)/src -I$(top) -DPGDLLEXPORT='__attribute__((visibility("default")))'
PG_CFLAGS = -fvisibility=hidden

# For weir.tuning_server
PG_CPPFLAGS += -I$(libpq_srcdir)
SHLIB_LINK_INTERNAL = $(libpq)
ifdef WERROR
PG_CPPFLAGS += -isystem $(shell $(PG_CONFIG) --includedir-server)
PG_CFLAGS += -Wall -Wextra -Wno-unused-parameter -Werror
endif
ifeq ($(ASSERTS),1)
PG_CPPFLAGS += -DWEIR_ASSERTS
endif

ENCODING = UTF8
NO_LOCALE = 1
REGRESS := $(basename $(notdir $(call source_files,sql/*.sql)))
REGRESS_OPTS = --load-extension=weir
ISOLATION := $(basename $(notdir $(call source_files,test/isolation/specs/*.spec)))
ISOLATION_OPTS = --load-extension=weir --inputdir=$(top)/test/isolation
PROVE_TESTS := $(call source_files,test/t/*.pl)
# The TAP tests start servers, which root cannot.
is_root := $(filter 0,$(shell id -u))
TAP_TESTS := $(if $(is_root),,$(if $(PROVE_TESTS),1))
REGRESS_PREP = ready-for-installcheck

EXTRA_CLEAN = $(OBJS:.o=.d)

override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PGXS was not found: install PostgreSQL's server development files, or set PG_CONFIG)
endif
include $(PGXS)

PG_PROVE_FLAGS += -I test/lib

# Search the source tree for sources only, lest its objects leak into a build outside it.
override srcdir := $(top)
override VPATH =
vpath %.c $(top)

$(OBJS): %.o: %.c $(top)/Makefile
	@$(MKDIR_P) $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<

# Their loops are a few instructions long.
KERNELS = $(addprefix column/,decimal packed vector) \
	$(addprefix engine/,aggregates/count aggregates/exact_sum aggregates/float_sum \
	expressions/eval_decimal expressions/eval_kernels operators/op_hash_join rows/grouper rows/join_table)
$(KERNELS:%=src/%.o): CFLAGS += $(CFLAGS_UNROLL_LOOPS) $(CFLAGS_VECTORIZE)

-include $(OBJS:.o=.d)

weir.control: $(top)/extension.control
	cp $< $@

# The TAP tests' clusters take their encoding and locale from the environment.
installcheck: export LANG = C.UTF-8
unexport LC_COLLATE LC_CTYPE LC_MONETARY LC_NUMERIC LC_TIME

.PHONY: ready-for-installcheck
ready-for-installcheck:
	$(if $(REGRESS)$(ISOLATION),@$(top)/tools/check-server '$(bindir)')
	$(if $(is_root),$(if $(PROVE_TESTS),@echo 'The TAP tests are skipped: root cannot run them.'))
ifeq ($(TAP_TESTS) $(enable_tap_tests),1 yes)
	@perl -MIPC::Run -e1 2>/dev/null || { \
		echo "The TAP tests need Perl's IPC::Run (libipc-run-perl); PROVE_TESTS= leaves them out." >&2; \
		exit 1; }
endif

# For clang-tidy, which must see what the compiler sees.
.PHONY: print-cppflags
print-cppflags:
	@printf '%s\n' $(CPPFLAGS)

endif

.PHONY: $(standalone_targets)

test demo demo-ads bench lint dist:
	@$(top)/tools/$@

test-integration:
	@$(top)/tools/test --integration

format:
	@$(top)/tools/lint --fix
