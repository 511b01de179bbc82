"""Values that subclasses import."""

import re
from importlib.util import find_spec

from twisted.copyright import version

twisted_version = tuple(map(int, re.findall(r"\d+", version)[:3]))

IS_BOTO3_AVAILABLE = find_spec("boto3") is not None
XHTML_NAMESPACE = "http://www.w3.org/1999/xhtml"
# The arguments that XmlRpcRequest hands to xmlrpc.client.dumps().
DUMPS_ARGS = ["params", "methodname", "methodresponse", "encoding", "allow_none"]

LOCAL_SCHEMES = ("about", "blob", "data", "filesystem")
POLICY_NO_REFERRER = "no-referrer"
POLICY_NO_REFERRER_WHEN_DOWNGRADE = "no-referrer-when-downgrade"
POLICY_ORIGIN = "origin"
POLICY_ORIGIN_WHEN_CROSS_ORIGIN = "origin-when-cross-origin"
POLICY_SAME_ORIGIN = "same-origin"
POLICY_SCRAPY_DEFAULT = "scrapy-default"
POLICY_STRICT_ORIGIN = "strict-origin"
POLICY_STRICT_ORIGIN_WHEN_CROSS_ORIGIN = "strict-origin-when-cross-origin"
POLICY_UNSAFE_URL = "unsafe-url"

# A signal. An extension may connect to it, though there is no console to send it.
update_telnet_vars = object()
