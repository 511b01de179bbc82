import pytest
import scrapy.spiders
from scrapy.commands.parse import Command
from scrapy.core.scheduler import Scheduler
from scrapy.extensions.periodic_log import PeriodicLog
from scrapy.utils.misc import load_object
from scrapy.utils.test import get_crawler

from minicrawl.compat import names


@pytest.mark.parametrize("path", names.UNSUPPORTED)
def test_an_import_of_what_is_left_out_gives_its_advice(path):
    module, _, name = f"scrapy.{path}".rpartition(".")
    with pytest.raises(ImportError) as error:
        exec(f"from {module} import {name}")
    assert names.UNSUPPORTED[path] in str(error.value)


def test_a_name_that_is_left_out_is_absent_and_says_why_in_a_setting():
    assert not hasattr(scrapy.spiders, "BaseSpider")
    with pytest.raises(NameError, match=r"Use scrapy\.Spider"):
        load_object("scrapy.spiders.BaseSpider")


def test_a_member_that_is_left_out_gives_advice():
    with pytest.raises(AttributeError, match=r"Command\.print_items.*minicrawl\.testing"):
        Command().print_items()


def test_arguments_that_are_left_out_give_advice():
    with pytest.raises(TypeError, match=r"dqclass.*JOBDIR"):
        Scheduler(None, dqclass=list, crawler=get_crawler())
    with pytest.raises(TypeError, match=r"PeriodicLog.*Give it the crawler"):
        PeriodicLog(get_crawler().stats, 60)
