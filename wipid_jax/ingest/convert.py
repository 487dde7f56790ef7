"""Turns capture files into a dataset."""

import dataclasses
from pathlib import Path

import numpy as np
import tqdm

from wipid_jax.base import storage
from wipid_jax.base.errors import WipidError, require_at_least
from wipid_jax.base.memory import read_in_blocks
from wipid_jax.base.wording import name_some
from wipid_jax.capture import ReadOptions
from wipid_jax.capture.inspection.signal import MIN_WINDOW
from wipid_jax.capture.inspection.survey import odd_subcarriers
from wipid_jax.capture.reading import settle_field
from wipid_jax.data.dataset import MANIFEST, Dataset, is_npz
from wipid_jax.data.simulate import MARKER
from wipid_jax.ingest import labels, layouts
from wipid_jax.ingest.importer import Importer
from wipid_jax.ingest.manifest import by_manifest
from wipid_jax.ingest.outcome import Conversion, Fate, Outcome

_STRAY = "not captures"


def convert(
  source: storage.PathLike,
  out: storage.PathLike,
  *,
  window: int | None = None,
  windows_per_recording: int | None = None,
  layout: str | None = None,
  pattern: str | None = None,
  manifest: storage.PathLike | None = None,
  unlabelled: bool = False,
  options: ReadOptions | None = None,
  complex: bool = False,
) -> Conversion:
  """Converts a folder of captures, one capture, or a `.npz` of labelled windows.

  Args:
    source: By default, a folder of `<person>/[<session>/]<recording>`.
    out: A new folder, or a new file ending in `.npz`.
    window: Packets in a window; 500 unless the layout has its own.
    windows_per_recording: Keeps only the first so many.
    layout: Takes labels from the file names of this public data set.
    pattern: Takes them from this regular expression's named groups.
    manifest: Takes them from this CSV file.
    unlabelled: Takes every file, with no labels. One capture never has any.
    options: What the files' content leaves open, and how many streams to keep.
    complex: Whether to keep the phase too.
  """
  source, out = storage.as_path(source), storage.as_path(out)
  storage.require_vacant(out)
  require_at_least(MIN_WINDOW, window=window)
  require_at_least(1, windows_per_recording=windows_per_recording)
  if not source.exists():
    raise WipidError(f"{source} does not exist. Check the path.")
  if out.suffix.lower() in (".npy", ".mat", ".h5", ".csv"):
    raise WipidError(f"`out=` is {out}. Name a folder, or a file that ends in .npz.")
  if storage.holds_windows(source) or (source / MANIFEST).exists():
    flags = windows_per_recording, layout, pattern, manifest, unlabelled, complex
    return _convert_dataset(source, out, window, has_flags=any(flags))
  is_one_file = not source.is_dir()
  chosen = _choose_layout(layout, pattern, manifest, unlabelled or is_one_file)
  chosen = chosen.overridden(window, options or ReadOptions())
  if is_one_file:
    listing = labels.Listing("", [(source.name, labels.Label(""))])
    source = source.parent
  else:
    listing = chosen.list_files(source)
  if not listing.labelled:
    raise _unlabelled(source, listing)
  paths = [source / name for name, _ in listing.labelled]
  chosen = chosen.overridden(window, settle_field(paths, chosen.reading))
  # A `.npz` is drafted beside itself, since a temporary folder may be held in memory.
  draft = (
    storage.scratch_folder(out.parent) if is_npz(out) else storage.atomic_folder(out)
  )
  with draft as folder:
    importer = Importer(source, folder, chosen, windows_per_recording, complex)
    strict = bool(manifest) or is_one_file
    importer, outcomes = _import(importer, listing, strict=strict)
    assert importer.writer
    simulated = any(Path(name).name == MARKER for name in listing.stray)
    dataset = importer.writer.finish(
      chosen.window,
      reading=importer.layout.reading,
      given_shows=chosen.shows,
      simulated=simulated,
    )
    schema = next(iter(dataset.reading.schemas), None)
    odd = odd_subcarriers(_some_packets(dataset), schema)
    notes = listing.notes + ([odd] if odd else [])
    if is_npz(out):
      dataset.save(out)
    else:
      dataset.write_manifest(folder)
    # Windows neither renames nor deletes a folder whose arrays are still mapped.
    blank = np.broadcast_to(np.float32(0), dataset.amplitude.shape)
    dataset = dataclasses.replace(
      dataset, amplitude=blank, time=np.array(dataset.time), csi=None, path=out
    )
  return Conversion(out, dataset, outcomes + _passed_over(listing), notes)


def _some_packets(dataset: Dataset) -> np.ndarray:
  """About a thousand, evenly spread."""
  step, blocks = len(dataset.time) // 1000 + 1, read_in_blocks(dataset.amplitude)
  return np.concatenate([block[::step].copy() for block in blocks])


def _convert_dataset(
  source: Path, out: Path, window: int | None, *, has_flags: bool
) -> Conversion:
  dataset = Dataset.open(source)
  if has_flags or window not in (None, dataset.window):
    raise WipidError(
      f"{source} already holds labelled windows of {dataset.window} packets. "
      "Convert it with `out=` alone."
    )
  dataset.save(out)
  outcomes = [Outcome(source.name, Fate.CONVERTED, packets=len(dataset.time))]
  return Conversion(out, dataset, outcomes, [])


def _choose_layout(
  layout: str | None,
  pattern: str | None,
  manifest: storage.PathLike | None,
  unlabelled: bool,
) -> layouts.Layout:
  if sum(map(bool, (layout, pattern, manifest, unlabelled))) > 1:
    raise WipidError(
      "Give only one of `layout=`, `pattern=`, `manifest=` and `unlabelled=True`, and "
      "none of the first three for a single file."
    )
  if unlabelled:
    return layouts.Layout(labels.without_labels)
  if pattern:
    return layouts.Layout(lambda source: labels.by_pattern(source, pattern))
  if manifest:
    return layouts.Layout(lambda source: by_manifest(source, storage.as_path(manifest)))
  return layouts.find_layout(layout) if layout else layouts.Layout()


def _unlabelled(source: Path, listing: labels.Listing) -> WipidError:
  found = "it holds no captures"
  if listing.unlabelled:
    some = name_some(listing.unlabelled, 2)
    found = f"every capture is {listing.why_unlabelled} ({some})"
  return WipidError(
    f"Nothing to convert in {source}: {found}. Arrange captures as "
    "<person>/[<session>/]<recording>, or give `pattern=`, `manifest=`, `layout=` "
    "or `unlabelled=True`."
  )


def _import(
  importer: Importer, listing: labels.Listing, *, strict: bool
) -> tuple[Importer, list[Outcome]]:
  """Imports the files of the commonest hardware; `strict` allows no stray ones."""
  files = tqdm.tqdm(
    listing.labelled, "Converting", unit="file", leave=False, disable=None
  )
  outcomes = [importer.add(name, label) for name, label in files]
  for commonest, count in importer.hardware.most_common(1):
    if importer.writer and count > importer.hardware[importer.writer.hardware]:
      # The first file was the odd one out.
      return _import(importer.restart(commonest), listing, strict=strict)
  _tell_damaged_from_stray(outcomes, strict=strict)
  _require_everyone(outcomes)
  if not importer.writer:
    if listing.unlabelled:
      raise _unlabelled(importer.source, listing)
    raise WipidError(
      f"Nothing to convert in {importer.source}: no file is a capture "
      f"({name_some(o.name for o in outcomes)}). `wipid inspect` may say why."
    )
  return importer, outcomes


def _tell_damaged_from_stray(outcomes: list[Outcome], *, strict: bool) -> None:
  """A file that is named like the captures was meant to be one."""
  suffixes = {Path(o.name).suffix.lower() for o in outcomes if o.packets}
  suffixes |= labels.CAPTURE_SUFFIXES
  for outcome in (each for each in outcomes if each.fate == Fate.STRAY):
    if strict or Path(outcome.name).suffix.lower() in suffixes:
      outcome.fate = Fate.UNREADABLE
    else:
      outcome.reason = _STRAY


def _require_everyone(outcomes: list[Outcome]) -> None:
  kept = {outcome.person for outcome in outcomes if outcome.fate == Fate.CONVERTED}
  lost = [o for o in outcomes if o.person not in kept and o.fate != Fate.STRAY]
  if lost:
    examples = {outcome.person: outcome.reason for outcome in lost[::-1]}
    reasons = "".join(f"\n  {reason}" for reason in [*examples.values()][::-1][:5])
    raise WipidError(
      f"No data is left for {name_some(examples) or 'any file'}, so nothing was "
      f"written. These are the reasons:{reasons}"
    )


def _passed_over(listing: labels.Listing) -> list[Outcome]:
  why = listing.why_unlabelled
  unlabelled = [Outcome(n, Fate.UNLABELLED, reason=why) for n in listing.unlabelled]
  return unlabelled + [Outcome(n, Fate.STRAY, reason=_STRAY) for n in listing.stray]
