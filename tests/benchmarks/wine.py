"""Run the checks of ``on_windows.py`` with Windows' Python under wine.

    python -m tests.benchmarks.wine FOLDER [CHECK...]

It needs micromamba, uv, and Debian's wine, wine64 and gcc-mingw-w64-x86-64-win32. FOLDER keeps
conda-forge's Python and wine's files for the next run, and takes about 2 GB.
"""

import configparser
import os
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[2]
PYTHON = "3.12"
# Extensions written in Rust import ProcessPrng, which wine 8 lacks.
FORWARDER = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"


def run(*command, **options):
    subprocess.run([str(word) for word in command], check=True, **options)


def install(home):
    if not (home / "python.exe").exists():
        where = ("--prefix", home, "--platform", "win-64", "--channel", "conda-forge")
        run("micromamba", "create", "--yes", *where, f"python={PYTHON}")
    setup = configparser.ConfigParser()
    setup.read(PROJECT / "setup.cfg")
    needs = setup["options"]["install_requires"].strip().splitlines()
    system = ("--python-platform", "x86_64-pc-windows-msvc", "--python-version", PYTHON)
    target = ("--python", sys.executable, "--target", home / "Lib" / "site-packages")
    run("uv", "pip", "install", "--quiet", *system, *target, *needs, "trustme")
    exports = home / "bcryptprimitives.def"
    exports.write_text(FORWARDER)
    run("x86_64-w64-mingw32-gcc", "-shared", "-o", exports.with_suffix(".dll"), exports)


def main(folder, *checks):
    folder = Path(folder).absolute()
    home = folder / "win"
    install(home)
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "LC_ALL": "C.UTF-8",
        "WINEPREFIX": str(folder / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",  # Or wine offers to download Mono and Gecko.
        "WINEPATH": f"Z:{home / 'Library' / 'bin'}",
        "PYTHONPATH": f"Z:{PROJECT}",
        "PYTHONPYCACHEPREFIX": f"Z:{folder / 'bytecode'}",
    }
    command = ["wine", home / "python.exe", "-m", "tests.benchmarks.on_windows", *checks]
    # Through pipes, since Python under wine cannot start with a file for its output.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        for line in process.stdout:
            print(line.decode("cp1252", "replace").rstrip(), flush=True)
    return process.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
