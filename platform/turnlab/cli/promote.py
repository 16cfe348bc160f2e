"""`turnlab promote`: make a version the champion, if it is better."""

from argparse import Namespace

from turnlab.cli import arguments
from turnlab.cli.arguments import Commands, Parser
from turnlab.errors import UserError


def add_command(commands: "Commands[Parser]") -> None:
    parser = commands.add_parser("promote", help="make a version the champion, if it is better")
    parser.add_argument("name", metavar="NAME", help="a registered model")
    parser.add_argument("--version", metavar="V", type=int, help="the candidate (default: newest)")
    parser.add_argument("--reason", metavar="TEXT", help="recorded on the version")
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--on", metavar="FILE", help="compare on these labelled dialogues, not on dev")
    how.add_argument("--force", action="store_true", help="move the alias without a contest")
    how.add_argument("--rollback", action="store_true", help="go back to the previous champion")
    arguments.add_reading(parser)
    arguments.add_store(parser)
    parser.set_defaults(execute=execute)


def execute(options: Namespace) -> None:
    if options.rollback and options.version is not None:
        raise UserError("--rollback takes no --version. To go to a given one, use --force.")

    from turnlab.shipping.contest import Given
    from turnlab.shipping.promotion import Promotion
    from turnlab.tracking.store import Store

    given = Given(options.on, arguments.reading(options)) if options.on else None
    promotion = Promotion.begin(Store.locate(options.store), options.name, options.reason)
    address, champion = f"models:/{options.name}@champion", promotion.champion
    if options.rollback:
        print(f"{address} is version {promotion.roll_back().version} again.")
        return
    candidate = promotion.candidate(None if options.version is None else str(options.version))
    if champion and champion.version == candidate.version:
        print(f"{address} is version {candidate.version} already.")
        return
    if options.force:
        grounds = "Forced, without a contest."
    elif contest := promotion.contest(candidate, given):
        print(grounds := f"Version {candidate.version} has {contest}", flush=True)
        if not contest.is_won:
            verdict = "worse" if contest.difference.value else "no better"
            raise UserError(
                f"version {candidate.version} is {verdict} than the champion, which stays. "
                "--force moves it all the same."
            )
    else:
        grounds = "The first champion needs no contest."
    promotion.crown(candidate, grounds)
    print(f"{address} is now version {candidate.version}.")
