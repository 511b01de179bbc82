"""What ``doctor`` does: it builds a crawl without running it, and reads the code that would run.

``rehearsal`` builds a spider's components, while ``guard`` keeps them from touching files and
servers. ``sources`` finds the code that those reach; ``reader`` notes each use that it makes of
our objects, with the ``conditions`` that it stands under; and ``judge`` tries those ``uses`` on the
objects that were built. What none of them can decide goes in the ``findings`` too.
"""
