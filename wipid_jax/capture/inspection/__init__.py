"""Whether a capture is any good, and why a file gives no packets."""
