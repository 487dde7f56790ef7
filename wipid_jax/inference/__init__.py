"""From variables and windows to `Outputs`, in batches on all devices, and for files."""
