/* SPDX-License-Identifier: GPL-2.0-only */
/* With IBT the final link sees only vmlinux.o, so files are put in order as that is made. */
SECTIONS {
	.noinstr.text 0 : {
		INCLUDE include/generated/mountain-noinstr.lds
		*(.noinstr.text)
	}
	.sched.text 0 : {
		INCLUDE include/generated/mountain-sched.lds
		*(.sched.text)
	}
}
INSERT AFTER .text;
