"""From HTML to a tree, and from a tree to text and data. Nothing here knows of responses."""
