import pytest

from minicrawl.downloadermiddlewares.proxylist import read_proxies
from minicrawl.exceptions import ConfigurationError
from minicrawl.settings import Settings

TEXT = "# ours\n\n one:1 \nSOCKS5://u:p#@two:2/ # slow\nthree:3:u:p@\none:1\n"


def read(tmp_path, data):
    (path := tmp_path / "proxies.txt").write_bytes(data)
    return read_proxies(Settings({"PROXY_LIST_FILE": str(path)}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    assert read(tmp_path, TEXT.replace("\n", newline).encode(encoding)) == [
        "http://one:1",
        "socks5://u:p%23@two:2",
        "http://u:p%40@three:3",
    ]


@pytest.mark.parametrize("line", ["u:secret@h:x", "ftp://u:secret@h:1", "h:1 secret", "word", ":1"])
def test_a_bad_line_is_named_but_not_quoted(tmp_path, line):
    with pytest.raises(ConfigurationError, match=r"Line 2 of .*proxies\.txt") as error:
        read(tmp_path, f"one:1\n{line}\n".encode())
    assert "secret" not in str(error.value)


def test_an_empty_or_missing_file_never_means_going_direct(tmp_path):
    with pytest.raises(ConfigurationError, match="names no proxy"):
        read(tmp_path, b"# none\n")
    with pytest.raises(ConfigurationError, match="PROXY_LIST_FILE"):
        read_proxies(Settings({"PROXY_LIST_FILE": str(tmp_path / "missing")}))
