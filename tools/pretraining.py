"""Whether pretraining the autoencoder helps `paper` when labels are few.

python -m tools.pretraining --data=DATA --workdir=DIR [--seeds=3] [--sizes=1,3]
"""

from pathlib import Path

import numpy as np
from absl import flags

import wipid_jax
from tools import experiments
from wipid_jax.base.table import signed_lead
from wipid_jax.cli import runtime

SIZES = flags.DEFINE_list("sizes", "1,3", "Labelled training windows a person.")


def score(dataset, size, seed, *, pretrained):
  """The evaluation of one run. Pretraining sees the whole training part, unlabelled."""
  root = Path(experiments.WORKDIR.value)
  start = None
  if pretrained:
    start = wipid_jax.pretrain(dataset, root / f"autoencoder{seed}", seed=seed)
  settings = {"train.windows_per_person": size}
  config = wipid_jax.load_config("paper", settings)
  folder = root / f"{'pretrained' if pretrained else 'fresh'}-{size}-{seed}"
  run = wipid_jax.train(dataset, folder, config, seed=seed, init_from=start)
  return wipid_jax.evaluate(run, dataset)


def main():
  runtime.start()
  dataset, rows = wipid_jax.Dataset.open(experiments.DATA.value), []
  for size in map(int, SIZES.value):
    hits = {}
    for pretrained in (False, True):
      seeds = range(experiments.SEEDS.value)
      found = [score(dataset, size, seed, pretrained=pretrained) for seed in seeds]
      hits[pretrained] = np.array([e.named == e.sample.person for e in found], float)
    lead = hits[True] - hits[False]
    interval = found[0].sample.interval(lead, lowest=-1)
    means = [float(each.mean()) for each in hits.values()]
    rows.append([size, *means, *signed_lead(float(lead.mean()), interval)])
  header = ["Labelled windows a person", "Fresh", "Pretrained", "Lead", "95% interval"]
  experiments.publish("pretraining.md", experiments.table(header, rows))


if __name__ == "__main__":
  experiments.run_tool(main)
