"""Tells the manual's builder that a Flax module is a dataclass, with a constructor."""

import griffe


class FlaxConstructors(griffe.Extension):
  def on_class_instance(self, *, cls, **_):
    if "nn.Module" in map(str, cls.bases):
      name = griffe.ExprName("dataclass", griffe.ExprName("dataclasses"))
      cls.decorators.append(griffe.Decorator(name, lineno=None, endlineno=None))
