import shutil

import pytest


@pytest.fixture(autouse=True)
def copies(request, tmp_path, monkeypatch):
    """A test works on a copy of the files beside it, which are never written again."""
    shutil.copytree(request.path.parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
