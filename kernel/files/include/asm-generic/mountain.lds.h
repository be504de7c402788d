/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * CONFIG_MOUNTAIN_STABLE_LAYOUT: the head of the kernel's text.
 *
 *	boot and exception entry, as the architecture has them
 *	.sched.text		at a multiple of a quarter of a way
 *	padding
 *	listed functions	at a multiple of a way
 *	thunks and routines in assembly
 *	.spinlock.text
 *	.noinstr.text
 *
 * The named sections hold hot code that must stay within their bounds. Drivers
 * add to .sched.text and .noinstr.text too, so listed files come first in each,
 * and nothing hot follows either: the padding takes up the growth of the first.
 */
#ifndef _ASM_GENERIC_MOUNTAIN_LDS_H
#define _ASM_GENERIC_MOUNTAIN_LDS_H

#define MOUNTAIN_CACHE_WAY	0x10000

/* What a profile of the x86 lab cannot name. */
#if defined(CONFIG_X86)
#define MOUNTAIN_ARCH_TEXT						\
		*(.text..__x86.indirect_thunk)				\
		*(.text..__x86.return_thunk)
#elif defined(CONFIG_ARM64)
#define MOUNTAIN_ARCH_TEXT						\
		*arch/arm64/lib/memcpy.o(.text)				\
		*arch/arm64/lib/memset.o(.text)				\
		*arch/arm64/lib/csum.o(.text)				\
		*arch/arm64/mm/cache.o(.text)				\
		*lib/checksum.o(.text)					\
		*kernel/time/sched_clock.o(.text)
#else
#define MOUNTAIN_ARCH_TEXT						\
		*arch/arm/lib/memcpy.o(.text)				\
		*arch/arm/lib/memmove.o(.text)				\
		*arch/arm/lib/memset.o(.text)				\
		*arch/arm/lib/csumpartial.o(.text)			\
		*arch/arm/lib/csumpartialcopy.o(.text)			\
		*arch/arm/mm/cache-v7.o(.text)				\
		*kernel/time/sched_clock.o(.text)
#endif

/* The last line keeps unlikely text together, which TEXT_MAIN below would scatter. */
#define MOUNTAIN_HOT_TEXT						\
		. = ALIGN(MOUNTAIN_CACHE_WAY / 4);			\
		__sched_text_start = .;					\
		INCLUDE include/generated/mountain-sched.lds		\
		*(.sched.text)						\
		__sched_text_end = .;					\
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
		INCLUDE include/generated/mountain-noinstr.lds		\
		*(.noinstr.text)					\
		__cpuidle_text_start = .;				\
		*(.cpuidle.text)					\
		__cpuidle_text_end = .;					\
		__noinstr_text_end = .;					\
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
