"""The flag --plugin."""

import sys
from contextlib import redirect_stdout
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from regmodel.cli.flags import Command, option
from regmodel.errors import RegmodelError
from regmodel.plugin_files import PluginFile, using_plugins
from regmodel.registry import BACKENDS, LOSSES, RULES

Plugins = Annotated[
    list[Path] | None,
    option(
        "Run a Python file, and know its rules, losses and backends by name. Repeat for more.",
        "--plugin",
        metavar="FILE.py",
    ),
]


def with_plugins(command: Command) -> Command:
    """Runs a command with the files of its parameter `plugins` in use."""

    @wraps(command)
    def call(**given: Any) -> None:
        with redirect_stdout(sys.stderr):  # what a file prints must not spoil --json
            plugins = [PluginFile.read(path) for path in given["plugins"] or ()]
        for plugin in plugins:
            _require_some_use(plugin)
        with using_plugins(plugins):
            command(**given)

    return call


def _require_some_use(plugin: PluginFile) -> None:
    # Each registry is asked, and not only up to the first that finds a class, since each refuses its own faulty ones.
    offers = [registry.offered_by(plugin) for registry in (RULES, LOSSES, BACKENDS)]
    if not any(offers):
        raise RegmodelError(
            f"The plugin {plugin.path!r} defines no rule, loss or backend. At its top level, subclass Constraint, or "
            "subclass Loss, Family or Backend and set `name`."
        )
