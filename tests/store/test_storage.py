"""Uploads in a folder, which reach the disk while later ones arrive."""

import errno
import os
import time
from contextlib import closing

import psutil
import pytest

from earmark.errors import DiskFullError
from earmark.store.storage import FolderStorage

FILES = 30


def receive(folder):
    with closing(FolderStorage(folder).intake("batch")) as intake:
        for index in range(FILES):
            with intake.writing(index) as file:
                file.write(b"x" * (index + 1))
        intake.secure()


def test_every_file_is_whole_on_the_disk_and_then_its_name(tmp_path, monkeypatch):
    synced = []

    def slow_sync(descriptor):
        found = os.fstat(descriptor)
        time.sleep(0.02)
        synced.append(found)

    monkeypatch.setattr(os, "fsync", slow_sync)
    receive(tmp_path)
    *files, folder, root = synced
    assert sorted(file.st_size for file in files) == list(range(1, FILES + 1))
    assert os.path.samestat(folder, (tmp_path / "batch").stat())
    assert os.path.samestat(root, tmp_path.stat())


@pytest.mark.parametrize("size", [1, FILES], ids=["first", "last"])
def test_a_file_that_the_disk_refuses_late_is_reported_and_none_stays_open(
    tmp_path, monkeypatch, size
):
    def sync(descriptor):
        if os.fstat(descriptor).st_size == size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        time.sleep(0.02)

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(DiskFullError):
        receive(tmp_path)
    assert [file for file in psutil.Process().open_files() if str(tmp_path) in file.path] == []
