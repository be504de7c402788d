# SPDX-License-Identifier: GPL-2.0-only
# Name the listed functions that the link did not place. Variable: map, the System.map.

function report(what, names, words)
{
	if (names)
		printf "warning: stable layout: %d of %d hot functions %s:%s\n",
		       split(names, words), count, what, names
}

function within(at, bounds)
{
	return at >= address[bounds "_start"] && at < address[bounds "_end"]
}

END {
	# Addresses are all of one length, and too large for awk: compare them as text.
	while ((getline <map) > 0)
		address[$3] = "@" $1
	close(map)

	while ((getline <map) > 0) {
		at = "@" $1
		sub(/\..*/, "", $3)
		if ($2 !~ /^[tTwW]$/ || !($3 in listed))
			continue
		present[$3]
		# x86-64 aligns its entry code to 2 MiB itself.
		if (within(at, "__mountain_hot") || within(at, "__sched_text") ||
		    within(at, "__entry_text"))
			placed[$3]
	}

	for (i = 1; i <= count; i++) {
		if (!(name[i] in present))
			absent = absent " " name[i]
		else if (!(name[i] in placed))
			astray = astray " " name[i]
	}
	report("are absent (inlined, in a module or not configured)", absent)
	report("are not placed (in another file or a section of their own)", astray)
}
