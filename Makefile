# `make && make install` is plain PGXS. `make demo`, `make test` and `make bench` also install what they need.
EXTENSION = scidb_pg
EXTENSION_VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" scidb_pg.control)
PG_CONFIG ?= pg_config

ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS))$(filter clean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell getconf _NPROCESSORS_ONLN)
endif

# These start before PostgreSQL is installed, so they cannot include PGXS.
SELF_CONTAINED = demo demo-stop cluster-demo test soak sanitize bench dist deb
ifneq ($(filter $(SELF_CONTAINED),$(MAKECMDGOALS)),)
.PHONY: $(SELF_CONTAINED)
$(SELF_CONTAINED):
	+@PG_CONFIG='$(PG_CONFIG)' test/scripts/$@
else

LIBRARIES = fmt re2 liblz4 libzstd libxxhash libpng libjpeg pugixml
# These two are not linked, but loaded on first use. The name of libnetcdf's file changes with its release.
LATE_LIBRARIES = netcdf cairo
NETCDF_FLAGS = -DSCIDB_NETCDF_LIBRARY='"$(shell objdump -p $$(pkg-config --variable=libdir netcdf)/libnetcdf.so | sed -n 's/ *SONAME *//p')"'
LIBRARY_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES) $(LATE_LIBRARIES) eigen3))
LIBRARY_LINK := $(shell pkg-config --libs $(LIBRARIES)) -lstdc++ -lm -ldl -fopenmp

# A folder is compiled as one unit, all.o, in half the time that its files take one by one. These go by file: they
# set macros for their libraries, or their local names clash. Add the folder that you are editing.
override BY_FILE += src/engine/aggregate src/engine/expression src/numeric src/pg src/pg/scan test/unit test/unit/support
sources_in = $(sort $(wildcard $(1)/*.cpp))
units_in = $(if $(filter $(1),$(BY_FILE)),$(basename $(call sources_in,$(1))),$(1)/all)
UNITS := $(foreach folder,$(sort $(patsubst %/,%,$(dir $(shell find src test/unit -name '*.cpp')))),$(call units_in,$(folder)))

# These are compiled once more, for AVX-512. They are linked last, so that no inline function is taken from them.
WIDE = src/engine/aggregate/fold_kernels src/engine/expression/fused_steps src/engine/expression/vector_math \
  src/numeric/tap_kernel
WIDE_FLAGS = -DSCIDB_LANES=8 $(if $(filter x86_64%,$(shell $(CXX) -dumpmachine)),-mavx512bw -mavx512dq -mavx512vl)

# SANITIZE=address or thread makes a tree of its own, with clang.
BUILD := build$(SANITIZE:%=/%)
SERVER_BUILD := $(BUILD)/pg$(shell $(PG_CONFIG) --version | sed 's/[^0-9]*\([0-9]*\).*/\1/')
CORE_OBJS := $(patsubst %,$(BUILD)/%.o,$(filter-out src/pg/% test/%,$(UNITS)) $(WIDE:%=%.wide))
SERVER_OBJS := $(patsubst src/pg/%,$(SERVER_BUILD)/%.o,$(filter src/pg/%,$(UNITS)))
UNIT_OBJS := $(patsubst %,$(BUILD)/%.o,$(filter test/%,$(UNITS)))

MODULE_big = scidb_pg
OBJS = $(SERVER_OBJS) $(CORE_OBJS)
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
OPTIMIZE ?= -O2 -ftree-vectorize -fvect-cost-model=dynamic
ifdef SANITIZE
CXX = clang++
SANITIZER = -fsanitize=$(SANITIZE:address=address,undefined) -fno-sanitize-recover=all -gline-tables-only -w
OPTIMIZE = -O1 $(SANITIZER) $(if $(filter address,$(SANITIZE)),-fsanitize=fuzzer-no-link)
endif
COMPILE = $(CXX) $(LANGUAGE_FLAGS) -pipe -fPIC -fno-plt -fno-semantic-interposition -fvisibility-inlines-hidden \
  -fstack-protector-strong -MMD -MP $(PG_CXXFLAGS) -c -o $@
COMPILE_CORE = $(COMPILE) $(OPTIMIZE) -include $(BUILD)/src/precompiled.h
COMPILE_SERVER = $(COMPILE) $(OPTIMIZE) $(SERVER_FLAGS) -include $(SERVER_BUILD)/precompiled.h

# The compiler takes a precompiled header only under the macros that it was made with, so src/pg has its own.
$(BUILD)/src/precompiled.h.gch: src/precompiled.h
	@mkdir -p $(@D) && cp $< $(@D)
	$(COMPILE) $(OPTIMIZE) -x c++-header $<

$(SERVER_BUILD)/precompiled.h.gch: src/precompiled.h
	@mkdir -p $(@D) && cp $< $(@D)
	$(COMPILE) $(OPTIMIZE) $(SERVER_FLAGS) -x c++-header $<

# Takes a folder, and a file to write the source of its unit to.
write_unit = mkdir -p $(dir $(2)) && printf '\#include "%s"\n' $(call sources_in,$(1)) > $(2)
WHOLE_FLAGS = -iquote . $(if $(SANITIZE),,-Wno-subobject-linkage) $(@:.o=.cpp)

.SECONDEXPANSION:
$(BUILD)/src/%/all.o: $$(call sources_in,src/$$*) $(BUILD)/src/precompiled.h.gch
	@$(call write_unit,src/$*,$(@:.o=.cpp))
	$(COMPILE_CORE) $(WHOLE_FLAGS)

$(BUILD)/src/%.o: src/%.cpp $(BUILD)/src/precompiled.h.gch
	@mkdir -p $(@D)
	$(COMPILE_CORE) $<

$(BUILD)/src/%.wide.o: src/%.cpp
	@mkdir -p $(@D)
	$(COMPILE) $(OPTIMIZE) $(WIDE_FLAGS) $<

$(SERVER_BUILD)/%/all.o: $$(call sources_in,src/pg/$$*) $(SERVER_BUILD)/precompiled.h.gch
	@$(call write_unit,src/pg/$*,$(@:.o=.cpp))
	$(COMPILE_SERVER) $(WHOLE_FLAGS)

$(SERVER_BUILD)/%.o: src/pg/%.cpp $(SERVER_BUILD)/precompiled.h.gch
	@mkdir -p $(@D)
	$(COMPILE_SERVER) $<

$(BUILD)/test/%.o: test/%.cpp
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZER) -Itest/unit $<

$(BUILD)/src/formats/netcdf/%.o: private LANGUAGE_FLAGS += $(NETCDF_FLAGS)

# A matrix product needs fused multiply-adds to reach the speed of the CPU.
$(BUILD)/src/numeric/product.o: private OPTIMIZE += -ffp-contract=fast

# Relinks when PG_CONFIG names another server. The file must exist all along, as PGXS does not remake a missing one.
$(shlib): src/pg/exports.map build/server-version
build/server-version: always
	@mkdir -p build && echo $(MAJORVERSION) | cmp -s - $@ || echo $(MAJORVERSION) > $@
.PHONY: always

$(DATA_built): $(sort $(wildcard sql/extension/*.sql))
	@mkdir -p $(@D)
	cat $^ > $@

$(BUILD)/unit_tests: $(UNIT_OBJS) $(CORE_OBJS)
	$(CXX) $^ -o $@ $(SANITIZER) $(PG_CXXFLAGS) -lgmock -lgtest -lgtest_main $(LIBRARY_LINK)

ifdef SANITIZE
$(SERVER_OBJS) $(SERVER_BUILD)/precompiled.h.gch: OPTIMIZE = -O0 $(SANITIZER)
$(SERVER_BUILD)/scidb_pg.so: $(OBJS)
	$(CXX) -shared $^ -o $@ $(SANITIZER) -shared-libsan $(SHLIB_LINK)

FUZZ_SUPPORT = $(patsubst %.cpp,$(BUILD)/%.o,$(call sources_in,test/fuzz/support))
FUZZ_OBJS = $(patsubst %.cpp,$(BUILD)/%.o,$(call sources_in,test/fuzz)) $(FUZZ_SUPPORT)
$(FUZZ_OBJS): private SANITIZER += -Itest/fuzz
$(BUILD)/fuzz/%: $(BUILD)/test/fuzz/%.o $(FUZZ_SUPPORT) $(CORE_OBJS)
	@mkdir -p $(@D)
	$(CXX) $^ -o $@ $(SANITIZER) -fsanitize=fuzzer $(LIBRARY_LINK)
endif

CPP_FILES = $(shell find src include test -name '*.cpp' -o -name '*.h')
.PHONY: format check-format tidy
format:
	clang-format -i $(CPP_FILES)
check-format:
	clang-format --dry-run -Werror $(CPP_FILES)

# Most of clang-tidy's time goes to the libraries' headers, so it too takes a folder as one unit. It finds an
# unused `using` only in the file that it is given, so files that have one are also given alone.
TIDY_FLAGS = $(filter-out -fopenmp,$(LANGUAGE_FLAGS)) $(NETCDF_FLAGS) -Itest/unit -Itest/fuzz $(SERVER_FLAGS) -fno-caret-diagnostics
tidy: $(addprefix tidy/,$(UNITS:=.cpp) $(filter-out src/% test/unit/%,$(filter %.cpp,$(CPP_FILES))))
tidy/%/all.cpp:
	@$(call write_unit,$*,build/$@)
	@clang-tidy --quiet --checks=-bugprone-suspicious-include build/$@ -- -iquote . $(TIDY_FLAGS)
	@grep -lE '\busing [^ =]*::' $(call sources_in,$*) | xargs -I{} clang-tidy --quiet --checks='-*,misc-unused-using-decls' {} -- $(TIDY_FLAGS)
tidy/%:
	@clang-tidy --quiet $* -- $(TIDY_FLAGS)

-include $(OBJS:.o=.d) $(UNIT_OBJS:.o=.d) $(FUZZ_OBJS:.o=.d) $(BUILD)/src/precompiled.h.d $(SERVER_BUILD)/precompiled.h.d
endif
