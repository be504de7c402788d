# SPDX-License-Identifier: GPL-2.0-only
# The simulator: net/mountain/lib, built for this machine. Give O=FOLDER for what it makes.
O ?= .
MOUNTAIN ?= ../files/net/mountain
CFLAGS ?= -O2 -flto
SOURCES := $(wildcard *.c $(MOUNTAIN)/lib/*.c)
# Each of the kernel's headers that lib/ names is shim.h here.
HEADERS := $(addprefix $(O)/include/,$(shell sed -n 's/^.include <\(.*\)>/\1/p' $(MOUNTAIN)/lib/*))

$(O)/sim: Makefile $(SOURCES) $(wildcard *.h $(MOUNTAIN)/lib/*.h) $(HEADERS)
	$(CC) $(CFLAGS) -g -Wall -Werror -I. -I$(O)/include -I$(MOUNTAIN) -o $@ $(SOURCES) -lm

$(O)/include/%.h:
	@mkdir -p $(@D)
	@echo '#include "shim.h"' >$@
