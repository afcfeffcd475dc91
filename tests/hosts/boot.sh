#!/bin/sh
# One boot of a test host. It runs in the host's folder, as the first process of new namespaces.
set -eu
[ $$ = 1 ] || { echo "This would change the mounts of the machine itself." >&2; exit 1; }

mount -t overlay overlay -o lowerdir=image,upperdir=disk,workdir=work root
mount -t tmpfs -o mode=755 tmpfs root/run
mount -t tmpfs -o mode=755 tmpfs root/dev
cp -a /dev/null /dev/zero /dev/random /dev/urandom /dev/tty root/dev
mkdir root/dev/pts root/run/sshd root/run/old
mkdir -m 1777 root/dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts root/dev/pts
ln -s pts/ptmx root/dev/ptmx
ln -s /proc/self/fd root/dev/fd
mount --bind -o ro repository root/srv/repository

mount -t proc proc root/proc
mount --bind -o ro root/proc/sys root/proc/sys
[ ! -e root/proc/sysrq-trigger ] || mount --bind /dev/null root/proc/sysrq-trigger
mount --bind -o ro boot_id root/proc/sys/kernel/random/boot_id
printf '%s\n' root/boot/vmlinuz-* | sort -V | sed -n '$s/.*vmlinuz-//p' > osrelease
mount --bind -o ro osrelease root/proc/sys/kernel/osrelease

cd root
pivot_root . run/old
exec /usr/bin/python3 /usr/sbin/init "$@"
