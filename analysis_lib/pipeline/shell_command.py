"""The command at a page's foot, written so that any system's shell reads it alike."""

import json
import re
import shlex
import sys
from pathlib import Path
from typing import Any

import yaml

from .settings import PATHS, Settings, whole_path

_ON_ONE_LINE: dict = {"default_flow_style": True, "width": 10**9}
_ON_ONE_LINE |= {"allow_unicode": True, "sort_keys": False}


def repeating_command(settings: Settings) -> str:
    """From the data's folder, with no path outside it. The gates are in the report's gates.csv."""
    files = list(map(whole_path, settings.files))
    folders = (own for file in files[:1] for own in file.parents if own.is_dir())
    home = next((own for own in folders if all(f.is_relative_to(own) for f in files)), Path.cwd())

    def shown(place: Any) -> str:
        path = whole_path(place)
        return path.relative_to(home).as_posix() if path.is_relative_to(home) else path.name

    changed, words = settings.changed, ["mixcount", "run", *map(shown, files)]
    # A bare command would run the demo.
    for name, value in (changed if changed or files else {"seed": settings.seed}).items():
        words += ["-p", name, shown(value) if name in PATHS else _typed(value)]
    return " ".join(map(_quoted, words))


def _typed(value: Any) -> str:
    """As `-p` reads it, and without double quotes, which no two shells escape alike."""
    if isinstance(value, list | dict):
        return yaml.dump(value, **_ON_ONE_LINE).strip()
    return value if isinstance(value, str) else json.dumps(value)


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w./+-]+", word):
        return word
    if not re.search(r'["$`\\!]', word):
        return f'"{word}"'
    # No quoting of these characters suits every shell, so it is this system's.
    return '"' + word.replace('"', '""') + '"' if sys.platform == "win32" else shlex.quote(word)
