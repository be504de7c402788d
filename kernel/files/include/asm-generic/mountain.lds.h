/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * CONFIG_MOUNTAIN_STABLE_LAYOUT: a block of text at a multiple of a cache way.
 *
 * The listed functions come first. Code that has to stay within the bounds of
 * a section of its own follows, a whole section at a time, with the sections
 * that are least likely to change in size ahead of the others.
 */
#ifndef _ASM_GENERIC_MOUNTAIN_LDS_H
#define _ASM_GENERIC_MOUNTAIN_LDS_H

#define MOUNTAIN_CACHE_WAY	0x10000

/* What a profile taken on x86 cannot name: thunks, and routines in assembly. */
#if defined(CONFIG_X86)
#define MOUNTAIN_ARCH_TEXT						\
		*(.text..__x86.indirect_thunk)				\
		*(.text..__x86.return_thunk)
#elif defined(CONFIG_ARM64)
#define MOUNTAIN_ARCH_TEXT						\
		*arch/arm64/lib/mem*.o(.text)				\
		*arch/arm64/mm/cache.o(.text)
#else
#define MOUNTAIN_ARCH_TEXT						\
		*arch/arm/lib/mem*.o(.text)				\
		*arch/arm/lib/csumpartial.o(.text)			\
		*arch/arm/mm/cache-v7.o(.text)
#endif

/* Cold text is taken last of all here, or TEXT_MAIN would mix it with the rest. */
#define MOUNTAIN_HOT_TEXT						\
		. = ALIGN(MOUNTAIN_CACHE_WAY);				\
		__mountain_hot_start = .;				\
		INCLUDE include/generated/mountain-hot.lds		\
		MOUNTAIN_ARCH_TEXT					\
		ALIGN_FUNCTION();					\
		__lock_text_start = .;					\
		*(.spinlock.text)					\
		__lock_text_end = .;					\
		ALIGN_FUNCTION();					\
		__noinstr_text_start = .;				\
		*(.noinstr.text)					\
		__cpuidle_text_start = .;				\
		*(.cpuidle.text)					\
		__cpuidle_text_end = .;					\
		__noinstr_text_end = .;					\
		ALIGN_FUNCTION();					\
		__sched_text_start = .;					\
		*(.sched.text)						\
		__sched_text_end = .;					\
		__mountain_hot_end = .;					\
		*(.text.unlikely .text.unlikely.*)

#undef LOCK_TEXT
#define LOCK_TEXT
#undef NOINSTR_TEXT
#define NOINSTR_TEXT
#undef SCHED_TEXT
#define SCHED_TEXT

/* The other functions of a file with a hot one have sections of their own too. */
#undef TEXT_MAIN
#define TEXT_MAIN .text .text.[0-9a-zA-Z_]*

#endif /* _ASM_GENERIC_MOUNTAIN_LDS_H */
