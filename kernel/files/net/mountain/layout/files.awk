# SPDX-License-Identifier: GPL-2.0-only
# Print the part of the linker script that takes one section from each listed file.
# Variable: section.

END {
	for (i = 1; i <= count; i++) {
		sub(/[cS]$/, "o", source[i])
		if (!taken[source[i]]++)
			printf "*%s(%s)\n", source[i], section
	}
}
