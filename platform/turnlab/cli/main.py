"""The `turnlab` command."""

import atexit
import gc
import logging
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

from turnlab import __version__
from turnlab.cli import windows
from turnlab.cli.arguments import Parser
from turnlab.errors import (
    FilesSkipped,
    Terminated,
    UserError,
    WorkFailed,
    interruption,
    is_full_disk,
)
from turnlab.system.addresses import without_passwords
from turnlab.system.memory import rare_collections

COMMANDS = {
    "run": "train and evaluate a recipe",
    "tune": "search a recipe's settings with Optuna",
    "transcribe": "turn recordings into transcripts",
    "predict": "draft annotations with a model",
    "label": "correct drafts in the browser while a model learns",
    "count": "count acts, and correct drafts by an audit",
    "agree": "compare coders, or a model with them",
    "embed": "export the embeddings of user turns as .npz",
    "evaluate": "score a model on a labelled corpus",
    "score": "score any system's output",
    "corpus": "list, fetch, count and convert corpora",
    "report": "compare runs in one HTML file, or export tables",
    "ui": "browse runs in the MLflow UI, or studies in Optuna's",
    "models": "list registered versions, aliases and scores",
    "register": "keep a chain, a folder or a class as a registered version",
    "promote": "make a version the champion, if it is better",
    "export": "copy a model to a folder, for a colleague",
    "serve": "answer HTTP requests with a model",
    "chat": "talk to a model, in the terminal or by voice in the browser",
    "simulate": "measure an assistant by simulated calls",
    "copy-store": "copy the store, with its runs and models",
}
"""Each has a module of its name here, which is imported only if that command is given."""


def make_parser(command: str | None = None) -> Parser:
    """Return the parser, with the options of this one command."""
    parser = Parser(
        prog="turnlab", description="Code conversations, build dialogue systems and compare models."
    )
    parser.add_argument("--version", action="version", version=f"turnlab {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        if name == command:
            import_module(f"turnlab.cli.{name.replace('-', '_')}").add_command(commands)
        else:
            commands.add_parser(name, help=purpose)
    return parser


@rare_collections()
def main(arguments: Sequence[str] | None = None, parser: Parser | None = None) -> int:
    """Carry out a command line, and turn how it ended into an exit status."""
    if arguments is None:
        windows.use_utf8_in_pipes()
        arguments = windows.as_under_unix(sys.argv[1:]) if os.name == "nt" else sys.argv[1:]
    _log_to_stderr()
    atexit.register(gc.freeze)  # Python's last collection would walk all of PyTorch, for a second.
    on_terminate = signal.signal(signal.SIGTERM, _terminate)
    try:
        options = (parser or make_parser(next(iter(arguments), None))).parse_args(arguments)
        from turnlab.system.temporary import (
            clear_abandoned,  # After `--help`, which needn't wait for it.
        )

        clear_abandoned()
        options.execute(options)
    except BrokenPipeError:  # As under `| head`. Python would flush, and fail, again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except WorkFailed as failed:
        print(f"error: these failed:{failed}", file=sys.stderr)
        return 1
    except FilesSkipped as skipped:
        print(f"error: these files were skipped:{skipped}", file=sys.stderr)
        return 1
    except BaseException as error:
        if stop := interruption(error):
            print("Interrupted.", file=sys.stderr)
            return 128 + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT)
        if isinstance(error, SystemExit):  # As argparse ends `--help` and `--version`.
            raise
        if isinstance(error, OSError) and error.filename:
            error = UserError(f"{error.filename}: {error.strerror}")
        elif is_full_disk(error):
            error = UserError(
                f"{getattr(error, 'strerror', 'A disk is full')}. Free some space for the output, "
                "the store and the temporary folder (TMPDIR)."
            )
        elif isinstance(error, ModuleNotFoundError) and _is_dependency(error.name or ""):
            error = UserError(
                f"this needs the package {error.name}, which isn't installed. In turnlab's clone, "
                "`pip install .` installs all that turnlab uses."
            )
        if type(error).__module__.startswith("mlflow."):  # Such as a server that is down.
            error = UserError(f"cannot use the store: {' '.join(str(error).split())[:400]}")
        if not isinstance(error, UserError):
            print(without_passwords(traceback.format_exc()), end="", file=sys.stderr)
            return 1
        print(f"error: {without_passwords(str(error))}", file=sys.stderr)
        return 2
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
    return 0


def _is_dependency(module: str) -> bool:
    """Tell the libraries that the environment of an exported model leaves out."""
    heavy = ("lightning", "mlflow", "optuna", "pandas", "plotly", "sacrebleu", "scipy", "torch")
    return module.partition(".")[0] in (*heavy, "alembic", "jsonargparse", "sqlalchemy")


def _terminate(number: int, frame: object) -> None:
    raise Terminated


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(self.format(record), sys.stderr)


def _log_to_stderr() -> None:
    for log in map(logging.getLogger, ("turnlab", "turnlab_modules")):
        log.handlers, log.propagate = [_AboveProgressBars()], False
        log.setLevel(logging.INFO)
