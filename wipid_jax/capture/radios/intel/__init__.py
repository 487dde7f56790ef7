"""Intel 5300 logs, as the Linux 802.11n CSI Tool writes and streams them."""

from wipid_jax.capture.radios.intel.decoding import with_length
