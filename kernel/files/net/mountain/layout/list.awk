# SPDX-License-Identifier: GPL-2.0-only
# Read the hot list into source[1..count] and name[1..count].

NR == 1 {
	sub(/^\357\273\277/, "")	# a byte order mark
}

{
	sub(/#.*/, "")
	gsub(/\r/, "")
}

NF == 0 {
	next
}

NF != 2 || $1 !~ /^[A-Za-z0-9_][A-Za-z0-9_.\/-]*\.[cS]$/ || $2 !~ /^[A-Za-z_][A-Za-z0-9_]*$/ {
	printf "%s:%d: error: expected a source file and a function\n", FILENAME, NR >"/dev/stderr"
	failed = 1
	exit 1
}

!($2 in listed) {
	listed[$2]
	source[++count] = $1
	name[count] = $2
}

END {
	if (failed)
		exit 1
}
