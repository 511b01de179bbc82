import re

from minicrawl.utils.template import *

CAMELCASE_INVALID_CHARS = re.compile(r"[^a-zA-Z\d]")
