"""What a test host has on top of the image: accounts, sshd's settings, package sources and a `shutdown`."""

from pathlib import Path

KERNEL = "6.1.0-1"
_SHUTDOWN = """#!/bin/sh
[ -e /etc/test-host ] || exit 1
trap "" HUP
(sleep 0.2; kill -TERM 1) >/dev/null 2>&1 &
"""
_SSHD = """AuthorizedKeysFile /etc/ssh/authorized_keys
HostKey /etc/ssh/host_key
KexAlgorithms curve25519-sha256
PrintLastLog no
Subsystem sftp internal-sftp
UsePAM no
"""
# Python compiles each file of a packed module twice.
_COMPILE_ONCE = "import functools, zipimport as z; z._compile_source = functools.lru_cache(z._compile_source)"
_FILES = {
    f"boot/vmlinuz-{KERNEL}": "",
    "etc/apt/sources.list": "".join(
        f"deb [trusted=yes] copy:/srv/repository/apt {suite} main\n" for suite in ("stable", "stable-security")
    ),
    "etc/apt/apt.conf.d/50test": 'APT::Sandbox::User "root"; Acquire::Languages "none"; Acquire::Retries "0";\n',
    "etc/dnf/dnf.conf": "[main]\nbest=True\nskip_if_unavailable=True\n",
    "etc/dnf/plugins/local.conf": "[main]\nenabled=false\n",
    "etc/group": "root:x:0:\nadm:x:4:\nadmin:x:1000:\nnogroup:x:65534:\n",
    "etc/pam.d/other": "",
    "etc/pam.d/sudo": "".join(f"{stage} required pam_permit.so\n" for stage in ("auth", "account", "session")),
    "etc/passwd": "root:*:0:0::/root:/bin/sh\nadmin:*:1000:1000::/var/tmp:/bin/sh\nsshd:*:100:65534::/run/sshd:\n",
    "etc/ssh/sshd_config": _SSHD,
    "etc/sudoers": "Defaults secure_path=/usr/sbin:/usr/bin, !fqdn\nadmin ALL=(ALL) NOPASSWD: ALL\n",
    "etc/test-host": "",
    "etc/yum.repos.d/test.repo": "[test]\nname=test\nbaseurl=file:///srv/rpms\ngpgcheck=0\n",
    "srv/repository/.keep": "",
    "usr/lib/python3/dist-packages/compile-once.pth": _COMPILE_ONCE,
    "usr/sbin/init": (Path(__file__).parent / "init.py").read_text(),
    "usr/sbin/shutdown": _SHUTDOWN,
    "var/lib/dpkg/status": "",
}


def prepare(disk, name, key):
    """`key` serves as the host's, and lets root and admin in."""
    own = {
        "etc/hosts": f"127.0.0.1 localhost {name}\n",
        "etc/ssh/authorized_keys": key.with_suffix(".pub").read_text(),
        "etc/ssh/host_key": key.read_text(),
    }
    modes = {"usr/sbin/shutdown": 0o755, "etc/ssh/host_key": 0o600, "etc/sudoers": 0o440}
    for path, text in {**_FILES, **own}.items():
        (disk / path).parent.mkdir(parents=True, exist_ok=True)
        (disk / path).write_text(text)
        (disk / path).chmod(modes.get(path, 0o644))
