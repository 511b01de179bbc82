"""Pages that need a browser."""

import json

from tests.support.site import Reply


def app(script, body='<div id="root"></div>'):
    return f"<!doctype html><title>Shop</title><body>{body}<script>{script}</script>"


def showing(expression):
    """A page that shows a value, or what a promise gives, in a heading."""
    return app(
        f"Promise.resolve({expression}).catch(() => 'failed').then((text) => "
        "root.appendChild(document.createElement('h1')).append(text))"
    )


def text_of(url, options="{}"):
    return f"fetch('{url}', {options}).then((reply) => reply.text())"


def data(value):
    return Reply(json.dumps(value), headers={"Content-Type": "application/json"})


def heading(response):
    if isinstance(response, Exception):
        raise response
    return response.css("h1::text").get()
