"""Names the person as packets arrive.

    sources -> tracking -> events, in the terminal and on the page

A thread reads the source, another serves the page, and the caller's
does the rest. `replay` is the other end: it plays a recorded log into a source.
"""
