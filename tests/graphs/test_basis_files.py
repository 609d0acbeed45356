import chex
import numpy as np
import pytest

import jgb
from jgb.core.arm_data import unlabelled


@pytest.fixture
def basis():
    return jgb.eigenbasis(jgb.erdos_renyi(30, 0.06, weighted=True), 20)


@pytest.fixture
def path(basis, tmp_path):
    jgb.save_basis(basis, tmp_path / "low.basis")
    return tmp_path / "low.basis"


def test_a_basis_comes_back_exactly_and_from_the_name_given(basis, path):
    assert list(path.parent.iterdir()) == [path]
    chex.assert_trees_all_equal(jgb.load_basis(str(path)), unlabelled(basis), strict=True)


def test_a_failed_write_keeps_the_old_file(basis, path, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"PK")
        raise OSError("no space left")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        jgb.save_basis(basis.truncate(19), path)
    assert jgb.load_basis(path).rank == 20
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-40], lambda b: b"", lambda b: b[:900] + b"flipped" + b[907:]]
)
def test_a_damaged_file_is_refused(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match="is damaged"):
        jgb.load_basis(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"jgb_basis_version": 2}, "format 2"),
        ({"values": np.array([{}], object)}, "not written by jgb.save_basis"),
        ({"values": np.zeros(3)}, "do not form a basis"),
        ({"values": np.ones(20)}, "do not form a basis"),
        ({"vectors": np.full((30, 20), np.nan)}, "do not form a basis"),
    ],
)
def test_other_contents_are_refused(path, change, message):
    with np.load(path) as archive:
        np.savez(path.with_suffix(".npz"), **dict(archive) | change)
    with pytest.raises(ValueError, match=message):
        jgb.load_basis(path.with_suffix(".npz"))


def test_wrong_arguments_are_named(basis, tmp_path):
    with pytest.raises(TypeError, match="and then a path"):
        jgb.save_basis(tmp_path / "low", basis)
    with pytest.raises(FileNotFoundError, match="create the folder"):
        jgb.save_basis(basis, tmp_path / "absent" / "low")
