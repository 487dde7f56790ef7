"""Captures that were saved as `.npy`, `.npz`, `.mat` or HDF5 arrays."""
