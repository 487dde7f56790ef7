"""The name of everything in a run's folder, but its checkpoints and curves."""

VERSION = 4  # Of a run.

MANIFEST = "run.json"
LOCK = ".wipid-lock"
ANCESTRY = "ancestry.npz"  # What the runs that it started from have seen.
MODEL = "model"  # It appears whole, at the end.

# Inside `MODEL`.
MODEL_DOCUMENT = "model.json"
WEIGHTS = "weights.npz"
PEOPLE = "people.npz"
BASELINE = "baseline.npz"
HISTORY = "history.json"
TRAITS = "traits.npz"  # From format 3 on.
SEEN = "seen.npy"
IMPOSTORS = "impostors.npz"  # In formats 1 and 2 only.
