# shellcheck shell=dash
# Two hosts on rough paths, and everything that can be changed under their traffic.
# It lasts for at least $SECONDS_WANTED and $CONNECTIONS_WANTED.
bb=/run/busybox
mount -t debugfs none /sys/kernel/debug
cd /run/tmp || exit

# Starting a program takes this kernel seconds, so commands go in batches.
# Paths have no ARP and one address, so they work as soon as they are up.
add_path() { # number, IPv4 group, IPv6 group
	local mac=02:00:00:00:00:01 host
	ip link add "p$1" up arp off address $mac netns far type veth peer "p$1" address $mac netns near
	for host in near far; do
		tc -n $host qdisc add dev "p$1" root netem limit 60 rate 400kbit delay 15ms 3ms \
			loss 1% reorder 2% duplicate 1% corrupt 1%
		ip -n $host -batch - <<-END
			link set p$1 arp off up
			nexthop add id 4$1 dev p$1
			nexthop add id 6$1 via fe80::1 dev p$1
			nexthop replace id 4 group $2
			nexthop replace id 6 group $3
			route replace default nhid 4
			route replace ::/0 nhid 6
		END
	done
}

add_host() { # name, number
	ip netns add "$1"
	ip -n "$1" -batch - <<-END
		link set lo up
		address add 10.7.0.$2/32 dev lo
		address add fd07::$2/128 dev lo
		netns exec $1 $bb sysctl -qw net.ipv4.tcp_fin_timeout=10 \
			net.ipv4.fib_multipath_hash_policy=1 \
			net.ipv6.fib_multipath_hash_policy=1 net.ipv6.conf.default.addr_gen_mode=1
	END
}

# Each gets values in and out of its range, and mostly its own default.
flip_settings() { # host
	# shellcheck disable=SC2016
	ip netns exec "$1" $bb sh -c '
		for file in /proc/sys/net/mountain/* /proc/sys/net/ipv4/lowpower_* \
			/sys/module/tcp_bbr3/parameters/*
		do
			[ -f "$file" ] || continue
			read -r was <"$file"
			for value in 0 1 90 1024 2000000000 -1 "$was" 1 "$was"; do
				echo "$value" >"$file"
			done 2>/dev/null
		done
		[ ! -e /proc/sys/net/mountain/ecmp ] || echo 1 >/proc/sys/net/mountain/ecmp'
}

churn_network() {
	step add_path 3 41/42,3/43 61,2/62/63
	ip netns add passing
	step flip_settings far
	step flip_settings passing
	ss -N near -tin >/dev/null
	step ip -n near link delete p3
	ip netns delete passing
}

reload_modules() {
	local module
	: >unloading
	for module in tcp_bbr3vanilla tcp_lossy; do
		until $bb rmmod $module 2>/dev/null; do $bb sleep 2; done
		$bb insmod /run/lab/$module.ko
	done
	$bb rm unloading
}

# Only those that may not sleep, so this script is spared.
fail_allocations() {
	echo 3 >/sys/kernel/debug/failslab/probability
	$bb sleep 15
	echo 0 >/sys/kernel/debug/failslab/probability
}

step() { # command
	"$@"
	kill -0 "$transfers"
	read -r now _ </proc/uptime
	read -r whole _ <totals
	elapsed=$((${now%.*} - ${began%.*}))
	echo "torture: $*, $elapsed s, $whole connections"
}

add_host near 1
add_host far 2
add_path 1 41 61
add_path 2 41/42 61/62
echo 0 >/sys/kernel/debug/failslab/verbose
echo -1 >/sys/kernel/debug/failslab/times

# The traffic takes all the CPU that it is left.
nice -n 19 /run/lab/transfers &
transfers=$!
read -r began _ </proc/uptime
elapsed=0 whole=0 budget=1
until [ $elapsed -ge "$SECONDS_WANTED" ] && [ "$whole" -ge "$CONNECTIONS_WANTED" ]; do
	step churn_network
	step fail_allocations
	budget=$((1 - budget))
	echo $budget >/proc/sys/net/mountain/napi_budget
	step flip_settings near
	step reload_modules
	step sleep 20
done

: >stop
wait $transfers
cp totals /run/lab
ip netns exec near cat /proc/net/mountain >/run/lab/counters
ip netns delete near
ip netns delete far
