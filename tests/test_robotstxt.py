import pytest

from minicrawl import robotstxt
from minicrawl.robotstxt import ProtegoRobotParser, forbidding_rule


def group(agents, paths):
    lines = [f"User-agent: {agent}" for agent in agents] + [f"Disallow: {path}" for path in paths]
    return "\n".join([*lines, ""]).encode()


def test_a_rule_counts_towards_the_limit_once_for_each_agent_of_its_group(monkeypatch):
    monkeypatch.setattr(robotstxt, "MAX_RULES", 100)
    crowd, paths = [f"bot{n}" for n in range(49)], ["/a", "/b", "/c"]
    shared = ProtegoRobotParser(group([*crowd, "*"], paths))
    apart = ProtegoRobotParser(group(crowd, ["/"]) + group(["*"], paths))
    assert [shared.allowed(f"http://a.test{path}", "us") for path in paths] == [False, False, True]
    assert [apart.allowed(f"http://a.test{path}", "us") for path in paths] == [False] * 3


@pytest.mark.parametrize(
    ("path", "agent", "rule"),
    [
        ("/a/b/c", "any", "line 4: Disallow: /a/b"),
        ("/a/x", "any", "line 3: Disallow: /a"),
        ("/x.pdf", "any", "line 6: disallow: /*.pdf$"),
        ("/a/open", "any", None),
        ("/a/b/c/d", b"Special/1.0", "line 9: Disallow: /a/b/c/"),
        ("/a/x", "special", None),
    ],
)
def test_the_rule_that_forbids_a_url(path, agent, rule):
    text = (
        "# Rules\nUser-agent: *\nDisallow: /a\nDisallow: /a/b  # why not\nAllow: /a/open\n"
        "disallow: /*.pdf$\n\nUser-agent: special\nDisallow: /a/b/c/\n"
    )
    assert forbidding_rule(text, f"http://site.test{path}", agent) == rule


@pytest.mark.parametrize(
    ("agent", "named", "is_chosen"),
    [
        ("TeaBot/1.0 (+https://a.test)", "teabot", True),
        ("teabot", "TeaBot/2.1 # ours", True),
        ("MJ12bot/1.4", "mj12bot", True),
        ("Mozilla/5.0 (compatible; Tea/2.1; +http://a.test)", "tea", True),
        ("Mozilla/5.0 (X11) AppleWebKit/5 (KHTML, like Gecko); compatible; Tea/1", "tea", True),
        ("Mozilla/5.0 (X11; Linux) Gecko/20100101 Firefox/130.0 tea/1", "tea", True),
        ("Mozilla/5.0 (Macintosh) Version/17 Safari/605 (Teabot/0.1)", "teabot", True),
        ("Mozilla/5.0 (X11; Linux) Gecko/20100101 Firefox/130.0", "Mozilla", True),
        ("Mozilla/5.0 (X11; Linux) Gecko/20100101 Firefox/130.0", "linux", False),
        ("Mozilla/5.0 (X11; Linux)", "Mozilla/4.0 (compatible; MSIE 4.0; Windows 95)", False),
        ("Mozilla/5.0 (compatible; Tea/2.1)", "mozilla", False),
        ("Mozilla/5.0 (compatible; +https://lamp.test/)", "lamp", False),
        ("teabot/1.0 (+https://www.lamp.test/; lamp@a.test)", "lamp", False),
        ("teabot/1.0 lamp/2", "lamp", False),
        ("teabot", "tea", False),
        ("teabot", "bot", False),
        ("teabot-news", "teabot", False),
    ],
)
def test_a_group_is_chosen_by_the_product_token(agent, named, is_chosen):
    text = "User-agent: *\nDisallow: /\nCrawl-delay: 1\n"
    text += f"User-agent: {named}\nDisallow: /own\nCrawl-delay: 2"
    rules = ProtegoRobotParser(text.encode())
    assert rules.allowed("http://a.test/page", agent) is is_chosen
    assert rules.crawl_delay(agent) == (2 if is_chosen else 1)
    rule = forbidding_rule(text, "http://a.test/own", agent)
    assert rule == ("line 5: Disallow: /own" if is_chosen else "line 2: Disallow: /")


def test_a_last_group_without_rules_allows_everything():
    rules = ProtegoRobotParser(group(["*"], ["/"]) + group(["tea"], []))
    assert [rules.allowed("http://a.test/a", agent) for agent in ("tea", "lamp")] == [True, False]
