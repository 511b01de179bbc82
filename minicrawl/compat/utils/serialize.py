import json

from minicrawl.utils.serialize import *

ScrapyJSONDecoder = json.JSONDecoder
