from minicrawl.commands._arguments import arglist_to_dict, feed_process_params_from_cli
from minicrawl.middleware import build_component_list
from minicrawl.settings._project import closest_scrapy_cfg, get_config

__all__ = [
    "arglist_to_dict",
    "build_component_list",
    "closest_scrapy_cfg",
    "feed_process_params_from_cli",
    "get_config",
]
