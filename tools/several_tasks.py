"""Whether heads for the movement and, reversed, for the room help in another room.

python -m tools.several_tasks --data=moves --workdir=DIR --seeds=3

Each room is tested in turn, on its even repeats. Its odd repeats train only the head
for the room, without their people or movements.
"""

import re

import jax
import numpy as np
import optax
from flax import linen as nn

import wipid_jax
from tools import experiments
from wipid_jax.cli import runtime

STEPS, BATCH = 300, 32
TASKS = {
  "The person alone": ("person",),
  "With the movement": ("person", "movement"),
  "With the movement, and the room reversed": ("person", "movement", "session"),
}


class Tasks(nn.Module):
  base: nn.Module

  @nn.compact
  def __call__(self, windows, *, train):
    person, embedding, _ = self.base.network_outputs(windows, train=train)
    reversed_ = 2 * jax.lax.stop_gradient(embedding) - embedding
    movement, session = nn.Dense(8)(embedding), nn.Dense(2)(reversed_)
    return {"person": person, "movement": movement, "session": session}


def labelled_tasks(outputs, labels):
  """A label of -1 counts for nothing."""
  return sum(
    optax.softmax_cross_entropy(
      logits, jax.nn.one_hot(labels[task], logits.shape[1])
    ).mean()
    for task, logits in outputs.items()
  )


def accuracies(dataset, split, seed):
  """For each row of `TASKS`, those of the person and of the movement."""
  config = wipid_jax.load_config("default", {"model.statistics": 0})
  run = wipid_jax.train(dataset, None, config, split=split, seed=seed)
  every, (raw, _) = dataset.windows(), dataset.arrays()
  names = (dataset.segments[index].recording for index in every.segment)
  movement, repeat = np.array([re.findall(r"(\w+)_(\d+)\.", n)[0] for n in names]).T
  truth = {"person": every.person, "session": every.session}
  truth["movement"] = np.unique(movement, return_inverse=True)[1]
  is_away = np.isin(every.segment, [span.segment for span in split.test])
  is_tested = is_away & (repeat.astype(int) % 2 == 0)
  for tasks in TASKS.values():
    hidden = {
      task: is_away & (task != "session") | (task not in tasks) for task in truth
    }
    labels = {task: np.where(hidden[task], -1, truth[task]) for task in truth}
    seen = np.flatnonzero(~is_tested if "session" in tasks else ~is_away)
    state = wipid_jax.create_train_state(
      Tasks(run.module), jax.random.key(seed), raw, optax.adam(1e-3)
    )
    for rows in np.random.default_rng(seed).choice(seen, (STEPS, BATCH)):
      own = {task: each[rows] for task, each in labels.items()}
      state, _ = wipid_jax.train_step(state, raw[rows], own, labelled_tasks)
    found = wipid_jax.eval_step(state, raw[is_tested])
    yield [
      float(np.mean(found[task].argmax(axis=1) == truth[task][is_tested]))
      for task in ("person", "movement")
    ]


def main():
  runtime.start()
  dataset = wipid_jax.Dataset.open(experiments.DATA.value)
  found = np.array([
    list(accuracies(dataset, split, seed))
    for split in wipid_jax.folds(dataset, "session")
    for seed in range(experiments.SEEDS.value)
  ])  # fmt: skip
  rows = [
    [name, person.mean(), (person.min(), person.max()), movement.mean()]
    for name, (person, movement) in zip(TASKS, found.transpose(1, 2, 0), strict=True)
  ]
  header = ["Trained on", "Person", "Lowest and highest", "Movement"]
  experiments.publish("several_tasks.md", experiments.table(header, rows))


if __name__ == "__main__":
  experiments.run_tool(main)
