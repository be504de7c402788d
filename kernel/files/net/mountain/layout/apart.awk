# SPDX-License-Identifier: GPL-2.0-only
# Print the part of vmlinux-o.lds that keeps the sections that order.awk will ask for.

function keep(section, pattern)
{
	if (!kept[section]++)
		printf "%s 0 : { *(%s) }\n", section, pattern
}

END {
	for (i = 1; i <= count; i++) {
		if (sub(/\.S$/, "", source[i])) {
			sub(/.*\//, "", source[i])
			keep(".text.asm." source[i], ".text.asm." source[i])
		} else {
			keep(".text." name[i], ".text." name[i])
			keep(".text." name[i] ".versions", ".text." name[i] ".*")
		}
	}
}
