"""`turnlab serve`: answer HTTP requests with a model."""

from argparse import Namespace

from turnlab.cli import model_options
from turnlab.cli.arguments import Commands, Parser


def add_command(commands: "Commands[Parser]") -> None:
    parser = commands.add_parser("serve", help="answer HTTP requests with a model")
    model_options.add_model(parser)
    parser.add_argument("--port", type=int, default=5001, help="on 127.0.0.1 (default: 5001)")
    parser.set_defaults(execute=execute)


def execute(options: Namespace) -> None:
    from turnlab.loopback import require_free

    require_free(options.port)

    model = model_options.open_model(options)

    from turnlab.shipping.server import serve

    serve(model.annotator, options.model, options.port)
