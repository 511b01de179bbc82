"""What is behind ``minicrawl trace``, ``components`` and ``why``. A plain crawl imports none of it.

``tracer`` and ``recorder`` listen to a crawl. The first follows one request, and ``snapshots``
says what each step changed. The second notes the fate of every request, ``record`` keeps that
in a file, and ``answers`` reads it. ``chains`` lists the components.
"""
