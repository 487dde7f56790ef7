"""Names the person as packets arrive.

    sources -> inbox -> senders -> windower -> tracker -> events and the page

A thread reads the source into the inbox, another serves the page, and the caller's
does the rest. `replay` is the other end: it plays a recorded log into a source.
"""
