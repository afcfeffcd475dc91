"""The first process of a test host. It answers SSH on a socket that it inherits, and ends on SIGTERM."""

import ctypes
import os
import signal
import socket
import sys

MNT_DETACH, PR_CAPBSET_DROP = 2, 24
# Those by which root could reach past the namespaces.
CAPABILITIES = {"dac_read_search": 2, "sys_module": 16, "sys_rawio": 17, "sys_admin": 21, "sys_boot": 22}
CAPABILITIES |= {"sys_time": 25, "mknod": 27}


def main():
    libc = ctypes.CDLL(None)
    assert os.getpid() == 1
    assert libc.umount2(b"/run/old", MNT_DETACH) == 0
    assert not any(libc.prctl(PR_CAPBSET_DROP, number, 0, 0, 0) for number in CAPABILITIES.values())
    socket.sethostname(sys.argv[2])
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Which reaps them.
    listener = socket.socket(fileno=int(sys.argv[1]))
    listener.set_inheritable(False)
    while True:
        with listener.accept()[0] as connection:
            os.posix_spawn(
                "/usr/sbin/sshd",
                ["/usr/sbin/sshd", "-i", "-E", "/var/log/sshd.log"],
                {},
                file_actions=[(os.POSIX_SPAWN_DUP2, connection.fileno(), stream) for stream in (0, 1)],
                setsigdef=[signal.SIGCHLD, signal.SIGPIPE],
            )


if __name__ == "__main__":
    main()
