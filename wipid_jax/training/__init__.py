"""From a dataset to variables and a history. Start with `loop`, which calls `step`."""
