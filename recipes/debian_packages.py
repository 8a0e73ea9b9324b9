"""Files from Debian packages, without installing them."""

import subprocess
import zipfile
from pathlib import Path


def unpacked(package: str, downloads: Path) -> Path:
    folder = downloads / package
    if not folder.exists():
        downloads.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", package], cwd=downloads, check=True)
        archive = next(downloads.glob(f"{package}_*.deb"))
        partial = downloads / f"{package}.partial"
        subprocess.run(["dpkg-deb", "--extract", archive, partial], check=True)
        archive.unlink()
        # Some games keep their sounds in zip files.
        for bundle in list(partial.rglob("*.pk3")):
            with zipfile.ZipFile(bundle) as sounds:
                sounds.extractall(bundle.with_suffix(""))
        partial.rename(folder)
    return folder
