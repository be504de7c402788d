# shellcheck shell=dash
#
#   client -- router ==== isp
#
# The router has two lasting uplinks and one that comes and goes. It and the client keep
# opening TCP and UDP flows, and ping, over both IP versions.
bb=/run/busybox
mac=02:00:00:00:00:01
rounds=3

cable() { # device, subnet, namespace at the other end
	echo "link add $1 address $mac type veth peer name $1 address $mac netns $3" >"/run/tmp/$1"
	for end in 1 2; do
		cat <<-END >>"/run/tmp/$1$([ $end = 1 ] || echo .far)"
			link set $1 arp off up
			address add 10.0.$2.$end/24 dev $1
			address add fd00:$2::$end/64 dev $1 nodad
			neighbour add fd00:$2::$((3 - end)) lladdr $mac dev $1
		END
	done
	ip -n "${4:-router}" -batch "/run/tmp/$1"
	ip -n "$3" -batch "/run/tmp/$1.far"
	rm "/run/tmp/$1.far"
}

routes() { # namespace, subnets of the uplinks
	local node="$1" four='' six='' n
	shift
	for n; do
		four="$four nexthop via 10.0.$n.2 weight $n"
		six="$six nexthop via fd00:$n::2 weight $n"
	done
	printf 'route replace %s\n' "0.0.0.0/0 $four" "::/0 $six" | ip -n "$node" -batch -
}

settings() { # namespace, NAME=VALUE under /proc/sys/net
	local node="$1"
	shift
	# shellcheck disable=SC2016
	ip netns exec "$node" $bb sh -ec 'for s; do echo "${s#*=}" >"/proc/sys/net/${s%=*}"; done' - "$@"
}

# Behind the script in priority: on the debug kernel this alone can fill four emulated CPUs.
traffic() ( # namespace
	read -r self _ </proc/self/stat
	$bb renice 19 -p "$self"
	for target in 10.0.9.9 fd00:9::9; do
		ip netns exec "$1" $bb ping -q -i 0.2 $target >/dev/null 2>&1 &
		ip netns exec "$1" bash -c "
			exec 4<>/run/tmp/never; exec 3<>/dev/udp/$target/9
			while :; do
				echo >&3; echo >/dev/udp/$target/9; echo >/dev/udp/$target/10
				read -rt 0.2 -u 4
			done" 2>/dev/null &
		ip netns exec "$1" bash -c "
			exec 4<>/run/tmp/never
			while :; do echo >/dev/tcp/$target/9; read -rt 0.4 -u 4; done" 2>/dev/null &
	done
)

end() { # namespace
	# shellcheck disable=SC2046
	kill -9 $(ip netns pids "$1") 2>/dev/null || :
	ip netns delete "$1"
}

finish() {
	ip netns exec router cat /proc/net/mountain >counters
	for node in client router isp; do end $node; done
	sleep 3
}

echo 1 >/proc/sys/net/mountain/ecmp
mkfifo /run/tmp/never # to wait on, since starting a program is slow
printf 'netns add %s\n' client router isp | ip -batch -
settings router ipv4/ip_forward=1 ipv6/conf/all/forwarding=1 ipv4/fib_multipath_hash_policy=1
cable up1 1 isp
cable up2 2 isp
cable lan 7 client
printf 'route add %s\n' '0.0.0.0/0 via 10.0.7.1' '::/0 via fd00:7::1' | ip -n client -batch -
ip -n isp -batch - <<-END
	link set lo up
	address add 10.0.9.9 dev lo
	address add fd00:9::9 dev lo
	route add 0.0.0.0/0 via 10.0.1.1
	route add ::/0 via fd00:1::1
END
ip netns exec router nft 'add table ip nat
	add chain ip nat out { type nat hook postrouting priority srcnat; }
	add rule ip nat out oifname "up*" masquerade'
routes router 1 2
traffic client
traffic router

for round in $($bb seq $rounds); do
	echo "churn: round $round"
	cable up3 3 isp
	routes router 1 2 3
	settings router mountain/ecmp_link_cost/up1=100 mountain/ecmp_link_cost/up2=100
	sleep 2
	routes router 3
	sleep 2

	echo "churn: groups"
	ip -n router -batch - <<-END
		nexthop add id 1 via 10.0.1.2 dev up1
		nexthop add id 3 via 10.0.3.2 dev up3
		nexthop add id 11 via fd00:1::2 dev up1
		nexthop add id 12 via fd00:2::2 dev up2
		nexthop add id 13 via fd00:3::2 dev up3
	END
	ip -n router -batch - <<-END
		nexthop add id 4 group 1/3 type resilient buckets 8 idle_timer 0
		nexthop add id 6 group 11/12/13
		route add 10.0.9.0/24 nhid 4
		route add fd00:9::/64 nhid 6
	END
	sleep 1
	for _ in $($bb seq 20); do
		echo "nexthop replace id 4 group 1,3/3 type resilient
			nexthop replace id 6 group 13/11
			nexthop replace id 4 group 3,3/1 type resilient
			nexthop replace id 6 group 11/12/13"
	done | ip -n router -batch -
	ip -n router nexthop flush >/dev/null
	for _ in $($bb seq 20); do
		echo "route delete fd00:9::/64
			route add fd00:9::/64 nexthop via fd00:2::2 nexthop via fd00:3::2
			route append fd00:9::/64 via fd00:1::2
			route delete fd00:9::/64 via fd00:2::2
			route replace 10.0.9.0/24 nexthop via 10.0.3.2 nexthop via 10.0.2.2
			route delete 10.0.9.0/24"
	done | $bb tail -n +2 | ip -n router -batch -
	printf '%s\n' 'route delete fd00:9::/64' 'link set up3 down' 'link set up3 name gone' \
		"link set gone netns client" | ip -n router -batch -
	ip -n client link delete gone
	routes router 1 2

	settings router mountain/ecmp_max_flows=1
	sleep 1
	ip netns exec router cat /proc/net/mountain_paths >/dev/null
	settings router mountain/ecmp=0 mountain/ecmp_max_flows=65536
	sleep 1
	settings router mountain/ecmp=1 "ipv4/fib_multipath_hash_policy=$((round % 2))"

	# A namespace goes while it has flows, hops and an upkeep.
	echo "churn: a namespace"
	ip netns add passing
	cable up4 4 isp passing
	cable up5 5 isp passing
	routes passing 4 5
	traffic passing
	until ip netns exec passing grep -q 'ecmp_new_flows [1-9]' /proc/net/mountain; do sleep 1; done
	end passing
	while ip -n isp link show up4 >/dev/null 2>&1; do sleep 1; done
done

# A hop that no route names any more is found by reading them all, once it has been idle.
ip -n router route replace 0.0.0.0/0 via 10.0.1.2
signal() { for node in client router; do ip netns pids $node | xargs kill "$1"; done; }
signal -STOP
sleep 100
signal -CONT
for try in $($bb seq 30) last; do
	ip netns exec router grep -q 'up2 10.0.2.2' /proc/net/mountain_paths || break
	echo "churn: waiting for the census"
	[ "$try" != last ]
	sleep 5
done
routes router 1 2
