"""The run folder and its older formats. `train` and `load` join the other packages."""
