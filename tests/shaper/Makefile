# SPDX-License-Identifier: GPL-2.0-only
# The shaper's simulator and fuzzer. Give O=FOLDER for what they are built into.
O ?= .
CFLAGS ?= -O2 -flto
SHAPER := ../../daemon/shaper
FLOWS := ../../kernel/sim
MOUNTAIN := ../../kernel/files/net/mountain
REASONING := $(addprefix $(SHAPER)/,packet.c servers.c hops.c gauge.c lane.c delay.c \
	     capacity.c limit.c cut.c verdict.c burst.c control.c pilot.c)
SOURCES := $(wildcard sim/*.c $(MOUNTAIN)/lib/*.c) $(REASONING) \
	   $(addprefix $(FLOWS)/,flow.c sender.c receiver.c cubic.c)
# Each of the kernel's headers that lib/ names is kernel/sim's shim.h here.
HEADERS := $(addprefix $(O)/include/,$(shell sed -n 's/^.include <\(.*\)>/\1/p' $(MOUNTAIN)/lib/*))

$(O)/sim: Makefile $(SOURCES) $(HEADERS) \
	  $(wildcard sim/*.h $(SHAPER)/*.h $(FLOWS)/*.h $(MOUNTAIN)/lib/*.h)
	$(CC) $(CFLAGS) -g -Wall -Werror -I$(FLOWS) -I$(SHAPER) -I$(O)/include -I$(MOUNTAIN) \
		-o $@ $(SOURCES) -lm

$(O)/fuzz: Makefile fuzz.c $(REASONING) $(wildcard $(SHAPER)/*.h)
	$(CC) $(CFLAGS) -g -Wall -Werror -I$(SHAPER) -o $@ fuzz.c $(REASONING)

$(O)/include/%.h:
	@mkdir -p $(@D)
	@echo '#include "shim.h"' >$@
