"""The `wipid` command line: flags and printing only."""
