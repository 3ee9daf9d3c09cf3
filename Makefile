# `make && make install` is plain PGXS. `make demo`, `make test` and `make bench` also install what they need.
EXTENSION = scidb_pg
EXTENSION_VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" scidb_pg.control)
PG_CONFIG ?= pg_config

ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS))$(filter clean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell getconf _NPROCESSORS_ONLN)
endif

# These start before PostgreSQL is installed, so they cannot include PGXS.
SELF_CONTAINED = demo demo-stop cluster-demo test soak bench dist deb
ifneq ($(filter $(SELF_CONTAINED),$(MAKECMDGOALS)),)
.PHONY: $(SELF_CONTAINED)
$(SELF_CONTAINED):
	+@PG_CONFIG='$(PG_CONFIG)' test/scripts/$@
else

LIBRARIES = fmt re2 netcdf liblz4 libzstd libpng libjpeg cairo pugixml
LIBRARY_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES) eigen3))
LIBRARY_LINK := $(shell pkg-config --libs $(LIBRARIES)) -lstdc++ -lm -fopenmp

CORE_OBJS := $(patsubst %.cpp,build/%.o,$(shell find src -name '*.cpp' -not -path 'src/pg/*' | sort))
SERVER_BUILD := build/pg$(shell $(PG_CONFIG) --version | sed 's/[^0-9]*\([0-9]*\).*/\1/')
SERVER_OBJS := $(patsubst src/pg/%.cpp,$(SERVER_BUILD)/%.o,$(shell find src/pg -name '*.cpp' | sort))
UNIT_OBJS = $(patsubst %.cpp,build/%.o,$(shell find test/unit -name '*.cpp' | sort))

MODULE_big = scidb_pg
OBJS = $(CORE_OBJS) $(SERVER_OBJS)
SHLIB_LINK = $(LIBRARY_LINK) -Wl,--version-script=src/pg/exports.map
DATA_built = build/scidb_pg--$(EXTENSION_VERSION).sql
HEADERS = include/scidb_pg/plugin.h
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --outputdir=build/regress --load-extension=scidb_pg --encoding=UTF8
ISOLATION = $(sort $(basename $(notdir $(wildcard test/isolation/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test/isolation --outputdir=build/isolation --load-extension=scidb_pg
EXTRA_CLEAN = build

override with_llvm = no
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# A server that was built elsewhere, as conda-forge's are, names compilers that may not be installed here.
ifeq ($(shell command -v $(firstword $(CXX))),)
CC = gcc
CXX = g++
override CFLAGS =
endif

# Without contraction every CPU gives the same bits. Neither errno nor traps are read, and both block vectorizing.
LANGUAGE_FLAGS = -std=c++20 -Isrc -Iinclude $(LIBRARY_FLAGS) -fopenmp -DEIGEN_DONT_PARALLELIZE \
  -DSCIDB_VERSION='"$(EXTENSION_VERSION)"' -fwrapv -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math \
  -Wall -Wextra -Wno-psabi
# Only src/pg is told where the server's headers are.
SERVER_FLAGS = -isystem $(includedir_server) -idirafter src/pg/fallback $(filter -D%,$(CPPFLAGS))
# These passes, and GCC's garbage collector, take a fifth of the build's time, and the kernels do not need them.
QUICKER_BUILD = -pipe --param ggc-min-heapsize=600000 -fno-schedule-insns2 -fno-gcse -fno-ipa-icf -fno-ipa-bit-cp \
  -fno-ipa-vrp -fno-devirtualize-speculatively
OPTIMIZE ?= -O2 -ftree-vectorize -fvect-cost-model=dynamic $(QUICKER_BUILD)
COMPILE = $(CXX) $(LANGUAGE_FLAGS) -fPIC -fno-semantic-interposition -fvisibility-inlines-hidden \
  -fstack-protector-strong -MMD -MP $(PG_CXXFLAGS) -c $< -o $@

# The compiler takes a precompiled header only under the macros that it was made with, so src/pg has its own.
build/src/precompiled.h.gch: src/precompiled.h
	@mkdir -p $(@D) && cp $< $(@D)
	$(COMPILE) $(OPTIMIZE)

$(SERVER_BUILD)/precompiled.h.gch: src/precompiled.h
	@mkdir -p $(@D) && cp $< $(@D)
	$(COMPILE) $(OPTIMIZE) $(SERVER_FLAGS)

build/src/%.o: src/%.cpp build/src/precompiled.h.gch
	@mkdir -p $(@D)
	$(COMPILE) $(OPTIMIZE) -include build/src/precompiled.h

$(SERVER_BUILD)/%.o: src/pg/%.cpp $(SERVER_BUILD)/precompiled.h.gch
	@mkdir -p $(@D)
	$(COMPILE) $(OPTIMIZE) $(SERVER_FLAGS) -include $(SERVER_BUILD)/precompiled.h

# A matrix product needs fused multiply-adds to reach the speed of the CPU.
build/src/numeric/product.o: private OPTIMIZE += -ffp-contract=fast

build/test/%.o: test/%.cpp
	@mkdir -p $(@D)
	$(COMPILE) -Itest/unit

# Relinks when PG_CONFIG names another server. The file must exist all along, as PGXS does not remake a missing one.
$(shlib): src/pg/exports.map build/server-version
build/server-version: always
	@mkdir -p build && echo $(MAJORVERSION) | cmp -s - $@ || echo $(MAJORVERSION) > $@
.PHONY: always

$(DATA_built): $(sort $(wildcard sql/extension/*.sql))
	@mkdir -p $(@D)
	cat $^ > $@

build/unit_tests: $(UNIT_OBJS) $(CORE_OBJS)
	$(CXX) $^ -o $@ $(PG_CXXFLAGS) -lgmock -lgtest -lgtest_main $(LIBRARY_LINK)

# Everything but src/pg, under libFuzzer and the sanitizers. test/fuzz/run starts these.
FUZZ_FLAGS = -O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_OBJS = $(patsubst build/%,build/fuzz/%,$(CORE_OBJS))
build/fuzz/%.o: %.cpp
	@mkdir -p $(@D)
	clang++ $(filter-out -fopenmp,$(LANGUAGE_FLAGS)) -Itest/unit $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

build/fuzz/bin/%: build/fuzz/test/fuzz/%.o $(FUZZ_OBJS)
	@mkdir -p $(@D)
	clang++ $(FUZZ_FLAGS) -fsanitize=fuzzer $^ -o $@ $(filter-out -fopenmp,$(LIBRARY_LINK))

CPP_FILES = $(shell find src include test -name '*.cpp' -o -name '*.h')
.PHONY: format check-format tidy
format:
	clang-format -i $(CPP_FILES)
check-format:
	clang-format --dry-run -Werror $(CPP_FILES)
tidy: $(addprefix tidy/,$(filter %.cpp,$(CPP_FILES)))
tidy/%:
	@clang-tidy --quiet $* -- $(filter-out -fopenmp,$(LANGUAGE_FLAGS)) -Itest/unit $(SERVER_FLAGS) -fno-caret-diagnostics

-include $(OBJS:.o=.d) $(UNIT_OBJS:.o=.d) $(FUZZ_OBJS:.o=.d) build/src/precompiled.h.d $(SERVER_BUILD)/precompiled.h.d
endif
