# SPDX-License-Identifier: GPL-2.0-only
# Print the part of the linker script that places the hot functions.
# Variables: align and prefix, in bytes, and seed, which is 0 for the list's order.

# Park and Miller's generator, which unlike rand() is the same in every awk.
function draw(limit)
{
	state = state * 48271 % 2147483647
	return int(state / 2147483647 * limit)
}

# Align the function's entry, which lies prefix bytes into its section.
function place(pattern)
{
	printf ". += (__mountain_hot_start - . - %d) & %d; %s\n", prefix, align - 1, pattern
}

END {
	for (i = 1; i <= count; i++)
		order[i] = i

	# Neighbouring seeds give like numbers at first.
	state = seed
	for (i = 0; i < 4; i++)
		draw(1)
	for (i = count; seed && i > 1; i--) {
		j = 1 + draw(i)
		swapped = order[i]
		order[i] = order[j]
		order[j] = swapped
	}

	for (i = 1; i <= count; i++) {
		j = order[i]
		if (seed)
			printf ". += %d;\n", draw(8) * 64
		if (sub(/\.S$/, "", source[j])) {
			sub(/.*\//, "", source[j])
			place("*(.text.asm." source[j] ")")
		} else {
			place("*(.text." name[j] ")")
			# gcc's own versions of it: .isra.0, .constprop.0, .part.0
			place("*(.text." name[j] ".*)")
		}
	}
}
