"""Who may see the page, and what its state holds."""

import base64
import contextlib
import http.client
import json
import socket
from urllib.parse import urlsplit

import numpy as np
import pytest

from tests.capture import samples
from tests.live.rig import visit
from wipid_jax.capture.radios.intel.writer import encode
from wipid_jax.live.page.server import Page
from wipid_jax.live.page.state import page_state


@pytest.fixture
def serve(bench):
  bench.send(visit(0))
  with contextlib.ExitStack() as stack:
    yield lambda *address, **options: stack.enter_context(
      Page(lambda: bench.tracker.view, *address, **options)
    )


def get(page, path, host=None):
  """Always over loopback, whatever the Host header says."""
  connection = http.client.HTTPConnection("127.0.0.1", urlsplit(page.url).port, 30)
  with contextlib.closing(connection):
    connection.request("GET", path, headers={"Host": host} if host else {})
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_by_default_it_is_on_loopback_and_needs_no_token(serve):
  page = serve()
  assert urlsplit(page.url)[1:4] == (f"127.0.0.1:{urlsplit(page.url).port}", "/", "")
  assert json.loads(get(page, "/state")[1])["status"]["person"] == "sim01"


def test_it_answers_only_to_its_own_names(serve):
  page = serve()
  for host in ("localhost:9000", "127.0.0.1", "[::1]:80"):
    assert get(page, "/state", host)[0] == 200
  for host in ("other.test", "localhost.other.test", "192.0.2.1", "["):
    assert {get(page, path, host)[0] for path in ("/", "/state")} <= {400, 403}


def test_on_any_other_address_it_needs_the_token(serve):
  page = serve("0.0.0.0")
  query = urlsplit(page.url).query
  assert len(query) > 25
  assert query != urlsplit(serve("0.0.0.0").url).query
  for path in ("/", "/state"):
    for wrong in ("", "?token=", "?token=%C3%A9", f"?{query[:-1]}"):
      assert get(page, path + wrong)[0] == 403
    assert get(page, f"{path}?{query}", "192.0.2.1")[0] == 200
    assert get(page, f"{path}?{query}", "other.test")[0] == 403


def test_a_stalled_or_broken_browser_holds_up_nobody(serve, capfd):
  page = serve()
  place = "127.0.0.1", urlsplit(page.url).port
  with socket.create_connection(place) as stalled:
    stalled.sendall(b"GET /state HTTP/1.1\r\nHost: localhost\r\n\r\n" * 300)
    with socket.create_connection(place) as broken:
      broken.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
      broken.recv(99)
    assert get(page, "/state")[0] == 200
  assert not capfd.readouterr().err


def test_the_name_expires_even_if_the_tracker_is_held_up(bench):
  bench.send(visit(0))
  early, late = (page_state(bench.tracker.view, bench.now + s) for s in (2.9, 3.1))
  assert (early["status"]["person"], late["status"]["person"]) == ("sim01", None)
  assert late["status"]["state"] == "no signal"


def test_the_heat_map_follows_the_amplitude_and_leaves_absent_antennas_blank(bench):
  csi = samples.random_csi(1, 2, 1, 30, limit=90).repeat(40, axis=0)
  bench.send(encode(csi, np.arange(40) / 100, permutation=(0, 2)))
  heat = page_state(bench.tracker.view, bench.now)["heat"]
  levels = np.frombuffer(base64.b64decode(heat["levels"]), np.uint8).reshape(40, 3, 30)
  assert (heat["shape"], heat["width"]) == ((40, 3, 30), 100)
  assert not levels[:, 1].any()
  assert np.corrcoef(levels[:, ::2].ravel(), abs(csi).ravel())[0, 1] > 0.999


def test_a_change_needs_the_pages_origin_and_the_token_on_loopback_too(serve):
  asked = []
  page = serve(ask=asked.append)
  url = urlsplit(page.url)

  def post(query=url.query, origin=f"http://{url.netloc}", **fields):
    body = json.dumps({"action": "forget", "name": "Ada"} | fields)
    connection = http.client.HTTPConnection("127.0.0.1", url.port, 30)
    with contextlib.closing(connection):
      headers = {"Origin": origin} if origin else {}
      connection.request("POST", f"/change?{query}", body, headers)
      return connection.getresponse().status

  assert {post(""), post("token=guess"), post(origin=None)} == {403}
  assert {post(origin="http://other.test"), post(origin="http://127.0.0.1:1")} == {403}
  assert {post(action="x"), post(name=0), post(seconds=1e9), post(name="a" * 999)} == {
    400
  }
  assert not asked and not json.loads(get(page, "/state")[1])["may_change"]
  assert (post(), asked) == (202, [("forget", "Ada", 30, None)])


def test_idle_connections_cannot_use_up_the_files_of_live(serve):
  page = serve()
  place = "127.0.0.1", urlsplit(page.url).port
  with contextlib.ExitStack() as stack:
    idle = [
      stack.enter_context(socket.create_connection(place, 30)) for _ in range(300)
    ]
    assert get(page, "/state")[0] == 200
    assert [connection.recv(1) for connection in idle[:150]] == [b""] * 150
