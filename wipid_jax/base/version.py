"""The release, which the newest entry of CHANGELOG.md describes."""

__version__ = "0.4.0"
