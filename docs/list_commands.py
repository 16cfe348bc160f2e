"""Prints docs/commands.md from the commands' own parsers. `make docs` runs it."""

from argparse import SUPPRESS, Action, ArgumentParser, _SubParsersAction
from collections import Counter
from collections.abc import Iterator

from turnlab.cli import arguments, run, tune
from turnlab.cli.main import COMMANDS, make_parser

_OPENING = """# Commands

`make docs` generates this page from the code. `turnlab COMMAND --help` prints the same in a terminal.
Options in brackets are [shared by several commands](#shared-arguments), and READING stands for the [options for reading files](#reading-files).

The exit status is 0 after success, and 2 after a mistake in the input or the settings. It is 1 after a failed job, a skipped file or a crash,
130 after Ctrl-C, and 143 after SIGTERM."""  # noqa: E501
_SHARED_BY = 2
"""An argument that this many commands have is described only once."""


def _subcommands(parser: ArgumentParser) -> "_SubParsersAction[ArgumentParser] | None":
    return next((a for a in parser._actions if isinstance(a, _SubParsersAction)), None)


def _commands() -> Iterator[tuple[str, str, list[Action]]]:
    """Yield each command's name, purpose and arguments."""
    # These two parse their words only once they have read the file that is named.
    late = {"run": run.make_parser(is_lightning=False), "tune": tune.make_parser()}
    for name, purpose in COMMANDS.items():
        commands = _subcommands(make_parser(name))
        assert commands is not None
        parser = late.get(name, commands.choices[name])
        if inner := _subcommands(parser):
            for one in inner._choices_actions:
                yield f"{name} {one.dest}", one.help or "", inner.choices[one.dest]._actions
        else:
            yield name, purpose, parser._actions


def _written(action: Action) -> str:
    """Return an argument as it is typed, such as `--port N`."""
    choices = "|".join(map(str, action.choices or ()))
    value = "" if action.nargs == 0 else str(action.metavar or choices or action.dest.upper())
    return " ".join([*action.option_strings[:1], value]).strip()


def _line(action: Action) -> str:
    return f"- `{_written(action)}`: {(action.help or '').replace('%%', '%')}"


def page() -> str:
    """Return the text of the page."""
    arguments.add_reading(reader := ArgumentParser(add_help=False))
    reading = list(map(_line, reader._actions))
    commands = [
        (name, purpose, [a for a in actions if a.dest != "help" and a.help != SUPPRESS])
        for name, purpose, actions in _commands()
    ]
    uses = Counter(_line(action) for *_, actions in commands for action in actions if action.help)
    shared = [line for line, n in uses.items() if n >= _SHARED_BY and line not in reading]
    parts = [_OPENING]
    for name, purpose, actions in commands:
        usage = ["turnlab", name, *(_written(a) for a in actions if not a.option_strings)]
        usage += [
            f"[{a.option_strings[0]}]" for a in actions if a.option_strings and _line(a) in shared
        ]
        if {*reading} <= {*map(_line, actions)}:
            usage.append("[READING]")
        own = [_line(a) for a in actions if a.help and _line(a) not in (*shared, *reading)]
        parts += [f"## {name}", f"`{' '.join(usage)}`: {purpose}.", "\n".join(own)]
    parts += ["## Shared arguments", "\n".join(shared), "## Reading files", "\n".join(reading)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    print(page(), end="")
