"""The shop over HTTPS, compressed, with a session cookie that every reply sets anew."""

import shop


class Workload(shop.Workload):
    name = "secure"
    scheme = "https"
    gzip = True
    cookies = True
