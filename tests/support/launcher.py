"""Run commands that a page of the site may have to kill."""

from tests.support import cli


class Launcher:
    """Runs one command at a time. ``pid`` is that of the latest."""

    @property
    def pid(self):
        return self._process.pid

    def run(self, *words, cwd, env=None):
        with cli.start(*words, cwd=cwd, env=env) as self._process:
            return cli.finish(self._process)

    def kill(self):
        """Kill the command that ``run`` is waiting for in another thread."""
        self._process.kill()
