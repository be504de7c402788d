# shellcheck shell=dash
# Make a root of unpacked packages fit for Linux's tests: do what their scripts would have.
bb=/run/busybox
$bb mount -t tmpfs tmpfs /tmp
$bb mount -t debugfs debugfs /sys/kernel/debug
$bb mount -t cgroup2 cgroup2 /sys/fs/cgroup

$bb mkdir /run/bin
PATH=$PATH:/run/bin
$bb ln -s /usr/bin/gawk /run/bin/awk
$bb ln -s /usr/bin/which.debianutils /run/bin/which
$bb ln -s $bb /run/bin/ifconfig
$bb ln -s /usr/bin/true /run/bin/udevadm # there is no udev to wait for
for name in iptables iptables-save ip6tables ip6tables-save; do
	$bb ln -s /usr/sbin/xtables-nft-multi /run/bin/$name
done

# User-mode Linux pads 64-bit netlink attributes, which 6.12's Python library cannot decode.
$bb sed -i 's/type: pad$/type: binary/' linux/Documentation/netlink/specs/netdev.yaml

$bb cp -a /etc /run/etc
$bb mount --bind /run/etc /etc
printf '%s\n' root:x:0:0::/tmp:/bin/sh tcpdump:x:100:100::/:/bin/false >/etc/passwd
$bb mount -t tmpfs tmpfs /var
$bb ln -s /run /var/run

# modprobe succeeds for what it knows to be built in.
export MODPROBE_OPTIONS="--dirname /run"
modules=/run/lib/modules/$($bb uname -r)
$bb mkdir -p "$modules"
$bb cp /run/lab/modules.builtin* "$modules"
: >"$modules/modules.order"
depmod --basedir /run
