"""Installs the control plane's programs from conda-forge, with no conda present."""

import asyncio
import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KUBERNETES = "1.34.3"
PACKAGES = [f"kubernetes-server=={KUBERNETES}", f"kubernetes-client=={KUBERNETES}", "etcd==3.4.16"]
PREFIX = ROOT / ".tools" / f"kubernetes-{KUBERNETES}"
BIN = PREFIX / "bin"


async def install():
    import rattler  # Slow to import, and the tests want only the paths above.

    cache = ROOT / ".tools" / "conda-cache"
    records = await rattler.solve(
        ["conda-forge"],
        PACKAGES,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, PREFIX, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(install())
    # rattler's native threads outlive the install, and can crash the interpreter while it shuts down.
    os._exit(0)
