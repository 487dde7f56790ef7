import pytest

from wipid_jax.capture import read_capture


@pytest.fixture
def read(tmp_path):
  """Reads bytes as a file whose name says nothing of its format."""

  def run(*parts, **options):
    path = tmp_path / "capture.bin"
    path.write_bytes(b"".join(parts))
    return read_capture(path, **options)

  return run
