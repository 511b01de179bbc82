"""What is behind ``minicrawl trace``, ``components`` and ``why``. A plain crawl imports none of it.

``observer`` is how a crawl is watched. ``tracer`` follows one request with it, and ``snapshots``
says what each step changed. ``recorder`` notes the fate of every request, ``record`` keeps that
in a file, and ``answers`` reads it. ``chains`` lists the components.
"""
