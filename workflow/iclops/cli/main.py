"""The `iclops` command. Each subcommand imports what it needs, so that help is instant."""

import argparse
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from iclops.cli.options import add_choices, parser
from iclops.core.bundle import ROOT
from iclops.core.errors import IclopsError
from iclops.core.notes import Printer, listening


def _place_of_config(words: list[str]) -> int | None:
    """The config is the first word, or a later one that is no value of Snakemake's option."""
    option = ""
    for place, word in enumerate(words):
        is_next = place > 0 and words[place - 1] == option and "=" not in option
        if word.startswith("-"):
            option = word
        elif place == 0:
            return place
        elif word.lower().endswith((".yaml", ".yml")) and "=" not in word:
            takes_it = option.startswith("--configfile") and "=" not in option
            if not (takes_it or (is_next and re.search("config|profile|file|^-s$", option))):
                return place
        elif (ROOT / "config" / f"{word}.yaml").is_file():
            takes_it = is_next and option.startswith("--") and not option.startswith("--dry")
            if not takes_it:
                return place
    return None


def _parse(words: list[str]) -> argparse.Namespace:
    """What `run` does not know, it passes on to Snakemake."""
    if words[:1] != ["run"] or {"-h", "--help"} & set(words):
        return parser().parse_args(words)
    choices = argparse.ArgumentParser(prog="iclops run", add_help=False, allow_abbrev=False)
    add_choices(choices)
    chosen, rest = choices.parse_known_args(words[1:])
    place = _place_of_config(rest)
    config = [] if place is None else [rest.pop(place)]
    arguments = parser().parse_args(["run", *config])
    vars(arguments).update(vars(chosen), snakemake=rest)
    return arguments


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parse(list(sys.argv[1:] if argv is None else argv))
    try:
        with warnings.catch_warnings(), listening(Printer()):
            warnings.showwarning = lambda text, *_, **__: print(f"warning: {text}", file=sys.stderr)
            getattr(import_module(f"iclops.cli.{arguments.home}"), arguments.command)(arguments)
    except (IclopsError, OSError) as error:
        sys.exit(f"iclops: {error}")
