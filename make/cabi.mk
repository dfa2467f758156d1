# libreachwire is a small C front (cabi/front) and a Go core (cabi), which the front starts on first use.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
# pkg-config gives callers the library's directory as a run path, unless the system searches it. RPATH= turns that off.
RPATH ?= $(if $(filter /usr /usr/,$(PREFIX)),,-Wl,-rpath,$${libdir})
CFLAGS ?= -O2 -g
OBJCOPY ?= objcopy

CABI_VERSION := $(shell sed -n 's/^.define REACHWIRE_VERSION "\(.*\)"/\1/p' cabi/reachwire.h)
CABI_OBJECTS := $(BUILD)/obj
CABI_SHARED := $(BUILD)/libreachwire.so.$(CABI_VERSION)
CABI_CORE := $(BUILD)/libreachwire-core.so.$(CABI_VERSION)
CABI_FRONT := $(addprefix $(CABI_OBJECTS)/,calls.o layout.o names.o unsized.o)
CABI_GUARD := $(BUILD)/libreachwire-guard.so
# Without netgo and osusergo, a static link would need glibc's name services at run time.
CABI_TAGS := netgo,osusergo
CABI_GOFLAGS ?=
# The runtime sends no SIGURG, which would interrupt the host's system calls. And it collects its small heap in the
# calling thread's time, so that garbage cannot pile up while the host keeps every core busy.
CABI_LDFLAGS := -w -X runtime.godebugDefault=asyncpreemptoff=1,gcstoptheworld=2

ifeq ($(shell uname -s),Linux)
BUILDS += libreachwire
endif
BENCHES += bench-cabi bench-guard
CONFORMANCE += conformance-cabi conformance-guard conformance-guard-softroce
CONFORMANCE_SHORT += conformance-cabi conformance-guard-short
FUZZERS += fuzz-cabi

.PHONY: libreachwire install install-lib bench-cabi conformance-cabi fuzz-cabi cabi-always
.PHONY: bench-guard conformance-guard conformance-guard-short conformance-guard-softroce

libreachwire: $(CABI_SHARED) $(CABI_CORE) $(CABI_GUARD) $(BUILD)/libreachwire.a

# Go knows when its archive is out of date, and leaves the copy alone if it is not.
$(CABI_OBJECTS)/go.a: cabi-always
	@mkdir -p $(@D)
	CGO_ENABLED=1 CC='$(CC)' $(GO) build -trimpath -buildvcs=false -tags $(CABI_TAGS) $(CABI_GOFLAGS) -ldflags='$(CABI_LDFLAGS)' \
		-buildmode=c-archive -o $(@D)/built.a ./cabi
	@cmp -s $(@D)/built.a $@ || cp $(@D)/built.a $@

$(CABI_OBJECTS)/core.o: $(CABI_OBJECTS)/go.a
	$(CC) -r -nostdlib -o $@ -Wl,--whole-archive $<

vpath %.c cabi/front cabi/guard
$(CABI_OBJECTS)/%.o: %.c $(wildcard cabi/*.h cabi/front/*.h cabi/guard/*.h)
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror $(CPPFLAGS) $(CFLAGS) -fPIC -fno-lto -c -o $@ $<

# Neither can be unloaded: the core's threads run its code, and the front holds the fork guard.
$(CABI_CORE): $(CABI_OBJECTS)/core.o cabi/packaging/core.map
	$(CC) -shared $(LDFLAGS) -Wl,-soname,$(@F),--version-script=$(lastword $^),-z,nodelete,-z,defs -o $@ $< -pthread

$(CABI_SHARED): $(CABI_FRONT) $(CABI_OBJECTS)/start.o $(CABI_OBJECTS)/load_shared.o cabi/packaging/libreachwire.map
	$(CC) -shared $(LDFLAGS) -Wl,-soname,libreachwire.so.1,--version-script=$(lastword $^),-z,nodelete,-z,defs \
		-o $@ $(filter %.o,$^) -pthread -ldl
	ln -sf $(@F) $(BUILD)/libreachwire.so.1
	ln -sf libreachwire.so.1 $(BUILD)/libreachwire.so

# The guard holds a front of its own, and starts it in its own way.
$(CABI_GUARD): $(patsubst cabi/guard/%.c,$(CABI_OBJECTS)/%.o,$(wildcard cabi/guard/*.c)) $(CABI_FRONT) \
		$(CABI_OBJECTS)/load_shared.o cabi/packaging/guard.map
	$(CC) -shared $(LDFLAGS) -Wl,-soname,$(@F),--version-script=$(lastword $^),-z,nodelete,-z,defs,-z,now \
		-o $@ $(filter %.o,$^) -pthread -ldl

# One object with only the public symbols global, so that it can be linked beside another Go archive.
# The runtime's constructor becomes plain data, which cabi/front/load_static.c calls.
$(BUILD)/libreachwire.a: $(CABI_OBJECTS)/core.o $(CABI_FRONT) $(CABI_OBJECTS)/start.o $(CABI_OBJECTS)/load_static.o
	$(OBJCOPY) --rename-section .init_array=.data.rel.ro.go_constructor \
		--add-symbol front_go_constructor=.data.rel.ro.go_constructor:0,global,object $< $(CABI_OBJECTS)/lazy-core.o
	$(CC) -r -nostdlib -o $(CABI_OBJECTS)/reachwire.o $(CABI_OBJECTS)/lazy-core.o $(filter-out $<,$^)
	$(OBJCOPY) --wildcard --keep-global-symbol='!reachwire_core' --keep-global-symbol='reachwire_*' $(CABI_OBJECTS)/reachwire.o
	rm -f $@
	$(AR) rcs $@ $(CABI_OBJECTS)/reachwire.o

install: $(BUILD)/reachwire install-lib
	install -d '$(DESTDIR)$(BINDIR)'
	install $< '$(DESTDIR)$(BINDIR)'

cabi-fill = sed -e 's|@PREFIX@|$(abspath $(PREFIX))|' -e 's|@LIBDIR@|$(abspath $(LIBDIR))|' \
	-e 's|@INCLUDEDIR@|$(abspath $(INCLUDEDIR))|' -e 's|@VERSION@|$(CABI_VERSION)|' -e 's|@RPATH@|$(RPATH)|' \
	cabi/packaging/$(2).in >$(CABI_OBJECTS)/$(2) && install -m 644 $(CABI_OBJECTS)/$(2) '$(DESTDIR)$(LIBDIR)/$(1)'

install-lib: libreachwire
	install -d '$(DESTDIR)$(INCLUDEDIR)' '$(DESTDIR)$(LIBDIR)/pkgconfig' '$(DESTDIR)$(LIBDIR)/cmake/reachwire'
	install -m 644 cabi/reachwire.h '$(DESTDIR)$(INCLUDEDIR)'
	install $(CABI_SHARED) $(CABI_CORE) $(CABI_GUARD) '$(DESTDIR)$(LIBDIR)'
	install -m 644 $(BUILD)/libreachwire.a '$(DESTDIR)$(LIBDIR)'
	ln -sf $(notdir $(CABI_SHARED)) '$(DESTDIR)$(LIBDIR)/libreachwire.so.1'
	ln -sf libreachwire.so.1 '$(DESTDIR)$(LIBDIR)/libreachwire.so'
	$(call cabi-fill,pkgconfig,reachwire.pc)
	$(call cabi-fill,cmake/reachwire,reachwireConfig.cmake)
	$(call cabi-fill,cmake/reachwire,reachwireConfigVersion.cmake)

conformance-cabi: libreachwire
	$(GO) test -tags conformance -count 1 -run Long ./cabi
	conformance/cabi/rig.py check $(BUILD)

bench-cabi: libreachwire
	conformance/cabi/rig.py bench $(BUILD)

GUARD_TEST = $(GO) test -tags conformance -count 1 -timeout 0 -v ./conformance/guard -build $(abspath $(BUILD))

conformance-guard: libreachwire $(BUILD)/reachwire
	$(GUARD_TEST)

conformance-guard-short: export SEED ?= 2
conformance-guard-short: libreachwire $(BUILD)/reachwire
	$(GUARD_TEST) -short -damaged 4000

conformance-guard-softroce: libreachwire $(BUILD)/reachwire
	conformance/guard/softroce $(BUILD)

bench-guard: libreachwire $(BUILD)/reachwire
	$(GUARD_TEST) -run '^$$' -bench . -benchtime 1x

fuzz-cabi:
	$(GO) test -tags conformance -count 1 -timeout 0 -v -run LibFuzzer ./cabi -libfuzzer $(or $(FUZZTIME),1m)
