"""Serves the page, and the state that it polls, to those who may see them.

Nothing is pushed, so a stalled browser holds up nothing and fills no queue.
"""

import asyncio
import base64
import hashlib
import logging
import secrets
import socket
import threading
import time
from collections.abc import Callable
from importlib import resources
from typing import Self, get_args
from urllib.parse import urlencode, urlsplit

import jinja2
from aiohttp import web
from aiohttp.typedefs import Handler

from wipid_jax.live.page.state import page_state
from wipid_jax.live.sources.address import Address, ip_address
from wipid_jax.live.tracking.events import Action, Request, View
from wipid_jax.live.tracking.page_requests import SHORTEST_S

_LONGEST_NAME, _SECONDS = 200, (SHORTEST_S, 300)
_MOST_CONNECTIONS = 64


class Page:
  """Serves from a thread for the length of a `with` block.

  Attributes:
    url: Where to find it, with the token if it needs one.
  """

  def __init__(
    self,
    view: Callable[[], View],
    host: str = "127.0.0.1",
    port: int = 0,
    *,
    token: str | None = None,
    title: str = "",
    ask: Callable[[Request], None] | None = None,
  ) -> None:
    """`ask` takes the page's changes, which always need the `token`.

    Looking needs it off loopback, or if one is given. Without one it is made up.
    """
    self._view, self._title, self._ask = view, title, ask
    self._html, self._policy = _document()
    self._socket, address = Address("http", host, port).listen("--host and --port")
    bound = ip_address(self._socket.getsockname()[0])
    assert bound
    self._loopback = bound.is_loopback
    self._token = token or secrets.token_urlsafe(16)
    self._is_open = self._loopback and not token
    self._names = {"localhost", host.lower()}
    if not self._loopback:
      own = socket.gethostname().lower()
      self._names |= {own, f"{own}.local"}
    if bound.is_unspecified:
      address = address._replace(host=socket.gethostname())
    query = f"?{urlencode({'token': self._token})}" if ask or not self._is_open else ""
    self.url = f"{address}/{query}"

  def __enter__(self) -> Self:
    application = web.Application(middlewares=[self._guard], client_max_size=1 << 12)
    application.add_routes([web.get("/", self._page), web.get("/state", self._state)])
    application.add_routes([web.post("/change", self._change)])
    # aiohttp would print a traceback for each malformed request, token and all.
    logger = logging.Logger(__name__, logging.CRITICAL)
    self._runner = web.AppRunner(
      application, access_log=None, logger=logger, shutdown_timeout=0.2
    )
    self._loop = asyncio.new_event_loop()
    self._loop.run_until_complete(self._start())
    self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
    self._thread.start()
    return self

  async def _start(self) -> None:
    await self._runner.setup()
    self._listener = await self._loop.create_server(
      self._make_handler, sock=self._socket, backlog=_MOST_CONNECTIONS // 2
    )

  def _make_handler(self) -> web.RequestHandler:
    """Hangs up on the oldest connections, which could use up the process's files.

    A browser simply connects again.
    """
    server = self._runner.server
    assert server
    for handler in server.connections[:-_MOST_CONNECTIONS]:
      handler.force_close()
    return server()

  async def _stop(self) -> None:
    self._listener.close()
    await self._runner.cleanup()

  def __exit__(self, *_: object) -> None:
    asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
    self._loop.call_soon_threadsafe(self._loop.stop)
    self._thread.join()
    self._loop.close()

  @web.middleware
  async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
    if not self._is_own_host(request.headers.get("Host", "")):
      raise web.HTTPForbidden(text="Open this page by the address that wipid printed.")
    if not (self._is_open or self._is_token(request.query.get("token", ""))):
      raise web.HTTPForbidden(text="Open this page with the token that wipid printed.")
    response = await handler(request)
    response.headers.update(
      {
        "Cache-Control": "no-store",
        "Content-Security-Policy": self._policy,
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
      }
    )
    return response

  def _is_token(self, given: str) -> bool:
    return secrets.compare_digest(_bytes(given), _bytes(self._token))

  def _is_own_host(self, header: str) -> bool:
    """Another site can point its name at this computer, and then read the page.

    It cannot do so with a number. Any port will do, since a tunnel changes it.
    """
    try:
      host = urlsplit(f"//{header}").hostname or ""
    except ValueError:
      return False
    if number := ip_address(host):
      return number.is_loopback or not self._loopback
    return host in self._names

  async def _page(self, request: web.Request) -> web.Response:
    return web.Response(body=self._html, content_type="text/html", charset="utf-8")

  async def _state(self, request: web.Request) -> web.Response:
    may_change = bool(self._ask) and self._is_token(request.query.get("token", ""))
    own = {"title": self._title, "may_change": may_change}
    return web.json_response(page_state(self._view(), time.monotonic()) | own)

  async def _change(self, request: web.Request) -> web.Response:
    """Another site can send a request here, and another user can read the page."""
    if request.headers.get("Origin") != f"http://{request.headers['Host']}":
      raise web.HTTPForbidden(text="Only the page itself may change the gallery.")
    if not (self._ask and self._is_token(request.query.get("token", ""))):
      raise web.HTTPForbidden(text="Open the link that wipid live printed last.")
    try:
      asked = Request(**await request.json())
      name, (least, most) = asked.name or "", _SECONDS
      sound = (
        len(str.encode(name)) <= 4 * _LONGEST_NAME and least <= asked.seconds <= most
      )
      sound &= asked.name is None or isinstance(asked.name, str)
    except (ValueError, TypeError, RecursionError):
      sound = False
    if not (sound and asked.action in get_args(Action)):
      raise web.HTTPBadRequest(
        text=f"Give a name of at most {_LONGEST_NAME} letters, and {_SECONDS[0]} to "
        f"{_SECONDS[1]} seconds."
      )
    self._ask(asked)
    return web.Response(status=202)


def _document() -> tuple[bytes, str]:
  """The whole page, and a policy that lets it run its own script and load nothing."""
  html, style, script = (
    resources.files("wipid_jax.live.page").joinpath(f"page.{kind}").read_text("utf-8")
    for kind in ("html", "css", "js")
  )
  page = jinja2.Template(html, autoescape=True).render(style=style, script=script)
  policy = (
    f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
    "connect-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'; "
    "form-action 'none'"
  )
  return _bytes(page), policy


def _digest(text: str) -> str:
  return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _bytes(text: str) -> bytes:
  return text.encode(errors="backslashreplace")
