"""Tell who is in a room from WiFi channel state information.

Names load on first use, so reading captures never imports JAX. `__init__.pyi`
lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
