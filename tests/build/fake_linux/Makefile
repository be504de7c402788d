# Imitates the parts of kbuild that Mountain relies on.
VERSION = 6
PATCHLEVEL = 12
SUBLEVEL = 5

objects := $(patsubst %.c,$(O)/%.o,$(shell find net -name '*.c' | sort))

tinyconfig:
	@test ! -e .config || { echo '*** The source tree is not clean'; exit 1; }
	@echo CONFIG_TINY=y >$(O)/.config

# Keeps the last word on each option that Kconfig lists.
olddefconfig:
	@for name in $$(cat Kconfig); do grep -w CONFIG_$$name $(O)/.config | tail -1; done >$(O)/.new
	@mv $(O)/.new $(O)/.config

mrproper:
	@rm -rf .config include/config

modules:
	@touch $(O)/modules.order

vmlinux: $(objects)
	@mkdir -p $(O)/include/config
	@echo $(VERSION).$(PATCHLEVEL).$(SUBLEVEL) >$(O)/include/config/kernel.release
	@ld -e 0 -o $(O)/vmlinux $^

$(O)/%.o: %.c
	@echo '  CC      $*.o'
	@mkdir -p $(@D)
	@gcc $(KCFLAGS) -c -o $@ $<

modules:
	@touch $(O)/modules.order
