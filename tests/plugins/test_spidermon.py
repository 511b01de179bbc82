from tests.support.mail import mail_server


def test_items_are_validated_and_a_failed_monitor_sends_mail(project, catalogue, crawl, mode):
    project["monitors.py"] = """
        from spidermon import MonitorSuite
        from spidermon.contrib.actions.email.smtp import SendSmtpEmail
        from spidermon.contrib.scrapy.monitors import ErrorCountMonitor, ItemCountMonitor

        class AtTheEnd(MonitorSuite):
            monitors = [ItemCountMonitor, ErrorCountMonitor]
            monitors_failed_actions = [SendSmtpEmail]
    """
    with mail_server(password="secret") as inbox:
        project.configure(
            EXTENSIONS={"spidermon.contrib.scrapy.extensions.Spidermon": 500},
            ITEM_PIPELINES={"spidermon.contrib.scrapy.pipelines.ItemValidationPipeline": 800},
            SPIDERMON_ENABLED=True,
            SPIDERMON_SPIDER_CLOSE_MONITORS=["shop.monitors.AtTheEnd"],
            SPIDERMON_MIN_ITEMS=10,
            SPIDERMON_MAX_ERRORS=0,
            SPIDERMON_VALIDATION_SCHEMAS=[{"properties": {"name": {"enum": ["a", "b"]}}}],
            SPIDERMON_VALIDATION_ADD_ERRORS_TO_ITEMS=True,
            SPIDERMON_SMTP_HOST="127.0.0.1",
            SPIDERMON_SMTP_PORT=inbox.port,
            SPIDERMON_SMTP_USER="crawler",
            SPIDERMON_SMTP_PASSWORD="secret",
            SPIDERMON_EMAIL_SENDER="crawler@shop.test",
            SPIDERMON_EMAIL_TO=["owner@shop.test"],
            SPIDERMON_EMAIL_SUBJECT="Too few teas",
            SPIDERMON_BODY_TEXT_TEMPLATE=str(project.folder / "shop" / "mail.jinja"),
        )
        project["mail.jinja"] = "{{ data.stats.item_scraped_count }} scraped"
        items = crawl("teas")
    assert {item["name"]: "_validation" in item for item in items} == {
        "a": False,
        "b": False,
        "c": True,
    }
    runs = 2 if mode == "job" else 1
    assert [message["Subject"] for message in inbox.messages] == ["Too few teas"] * runs
    assert inbox.envelopes[-1].rcpt_tos == ["owner@shop.test"]
    assert "3 scraped" in inbox.messages[-1].get_content()
