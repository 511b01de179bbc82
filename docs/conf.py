project = "minicrawl"
extensions = ["myst_parser"]
exclude_patterns = ["examples"]
myst_heading_anchors = 3
