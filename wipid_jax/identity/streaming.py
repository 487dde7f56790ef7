"""One answer for a capture of any length, in bounded memory."""

from collections.abc import Iterable, Iterator

from wipid_jax.capture import Capture, concatenate
from wipid_jax.data.windows import capture_stretches
from wipid_jax.errors import WipidError
from wipid_jax.identity.admission import lack_of_signal
from wipid_jax.identity.identifier import Identifier
from wipid_jax.identity.matching import Answer, Matcher, Pooled

_BLOCK_VALUES, _FEWEST_WINDOWS = 1 << 19, 8


def blocks(pieces: Iterable[Capture], window: int) -> Iterator[Capture]:
  """The same packets, in blocks that end where a `window` of packets does."""
  held = Capture.empty()
  for piece in filter(len, pieces):
    held = concatenate([held, piece])
    size = max(_BLOCK_VALUES // piece.amplitude[0].size, _FEWEST_WINDOWS * window)
    while len(held) >= 2 * size:
      last = capture_stretches(held[:size])[-1]
      spare = len(last) % window
      stop = last[-spare] if spare and last[-spare] > size // 2 else size
      yield held[:stop]
      held = held[stop:]
  yield held


def judge(
  identifier: Identifier,
  matcher: Matcher,
  pieces: Iterable[Capture],
  name: object,
  claim: str | None = None,
) -> Answer:
  """As `Identifier.judge` for all windows of one capture's pieces.

  A block that the model cannot take, such as minutes at another packet rate, is passed
  over, unless most of the capture is like that.
  """
  pooled, lack, refusal, lead = Pooled(), None, None, 0
  for block in blocks(pieces, identifier.packets_per_window):
    try:
      windows = identifier.windows(block, name)
    except WipidError as error:
      refusal, lead = refusal or error.with_traceback(None), lead - len(block)
      continue
    lead += len(block)
    pooled = pooled.plus(identifier.embed(windows))
    lack = lack or lack_of_signal(identifier.as_batch(windows).amplitude)
  if refusal and lead <= 0:
    raise refusal
  return matcher.answer(pooled, claim).without_signal(lack)
