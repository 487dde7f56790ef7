"""Files and folders appear whole or not at all."""

from pathlib import Path

import pytest

from wipid_jax import WipidError, storage


def test_a_failed_write_keeps_the_old_file(tmp_path):
  (tmp_path / "file").write_text("old")
  with pytest.raises(KeyboardInterrupt), storage.atomic_file(tmp_path / "file") as file:
    file.write(b"new")
    raise KeyboardInterrupt
  assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_failed_folder_leaves_nothing(tmp_path):
  with pytest.raises(KeyboardInterrupt), storage.atomic_folder(tmp_path / "a") as draft:
    (draft / "half").touch()
    raise KeyboardInterrupt
  assert not any(tmp_path.iterdir())


def test_a_killed_writers_folder_is_removed_and_no_other(tmp_path):
  writers = [storage.atomic_folder(tmp_path / name) for name in "ab"]
  killed, other = (writer.__enter__() for writer in writers)
  (killed / "half").touch()
  storage.remove_drafts(tmp_path / "a")
  assert list(tmp_path.iterdir()) == [other]


def test_a_write_through_a_link_keeps_the_link(tmp_path):
  (tmp_path / "link").symlink_to(tmp_path / "file")
  with storage.atomic_file(tmp_path / "link") as file:
    file.write(b"new")
  assert (tmp_path / "link").is_symlink()
  assert (tmp_path / "file").read_text() == "new"


def test_the_current_folder_is_never_replaced(tmp_path, monkeypatch):
  monkeypatch.chdir(tmp_path)
  with pytest.raises(WipidError, match="folder inside it"), storage.atomic_folder("."):
    pass
  assert Path().samefile(tmp_path)


def test_a_document_of_another_kind_is_refused(tmp_path):
  storage.write_document(tmp_path / "a.json", "run", 1, {"key": 3})
  assert storage.read_document(tmp_path / "a.json", "run", 1)["key"] == 3
  with pytest.raises(WipidError, match="does not describe a wipid dataset"):
    storage.read_document(tmp_path / "a.json", "dataset", 1)
