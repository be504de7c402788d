/* SPDX-License-Identifier: GPL-2.0-only */
/* When the final link sees only vmlinux.o, as with IBT, files are ordered as that is made. */
SECTIONS {
	.noinstr.text 0 : {
		INCLUDE include/generated/mountain-noinstr.lds
		*(.noinstr.text)
	}
	.sched.text 0 : {
		INCLUDE include/generated/mountain-sched.lds
		*(.sched.text)
	}

	/*
	 * Only listed functions keep a section. objtool takes an overridden weak
	 * function for unreachable code unless some symbol comes before it.
	 */
	INCLUDE include/generated/mountain-apart.lds
	.text.unlikely 0 : { *(.text.unlikely .text.unlikely.*) }
	.text.mountain.unlisted 0 : { *(.text.[0-9a-zA-Z_]*) }
}
INSERT AFTER .text;
