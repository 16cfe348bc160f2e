"""What `turnlab run` prints when it ends: the scores, perhaps an example, and what to try next."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from turnlab.cli.terminal import console, show_code_tables, show_lines, show_table, show_turn
from turnlab.system.addresses import without_passwords
from turnlab.tasks import Task
from turnlab.training.recipe import Recipe

if TYPE_CHECKING:
    from turnlab.training.runner import Result


def as_json(result: "Result", failed: list[str]) -> dict[str, Any]:
    """Return what `--json` prints."""
    optional = {"model": result.model, "failed": failed, "codes": result.codes}
    given = {key: value for key, value in optional.items() if value}
    return {"run_id": result.run_id, "metrics": result.metrics, **given}


def show_result(
    result: "Result", recipe: Recipe, store: str | None, more_steps: dict[str, str] | None = None
) -> None:
    """Print the scores in words and as a table, and the commands to try next."""
    if result.table.header:
        show_lines(["", *result.table.in_words, ""])
        show_table(result.table.title, result.table.header, result.table.rows)
    console().print(f"{result.table.caption} {recipe.description}".strip())
    print(f"This run's ID is {result.run_id}.")
    if result.code_tables:
        print()
        show_code_tables(result.code_tables)
    if example := result.example:
        print(f"\nA turn of dev dialogue '{example.id}', as the model annotates it:")
        show_turn(max(example.turns, key=lambda turn: len(turn.segments or [])))

    where = f" --store {shlex.quote(store)}" if store and store == without_passwords(store) else ""
    steps = {
        "Compare the models, and see their errors": f"report{where}",
        "Browse the runs": f"ui{where}",
    }
    steps = steps if result.table.header else {}
    steps |= {purpose: command + where for purpose, command in (more_steps or {}).items()}
    if result.model and Task.SIMULATION in result.tasks:
        steps["Talk to it"] = f"chat {shlex.quote(result.model)} --browser{where}"
        steps["Let simulated callers try it"] = f"simulate {shlex.quote(result.model)}{where}"
    elif result.model:
        kind = "jsonl" if {Task.CONCEPTS, Task.RESPONSE, Task.STATE} & {*result.tasks} else "xlsx"
        model = shlex.quote(result.model)
        steps["Annotate new transcripts"] = f"predict {model} calls/ -o drafts.{kind}{where}"
    print("\nNext:" * bool(steps or recipe.next_steps))
    for purpose, command in (steps | recipe.next_steps).items():
        print(f"  # {purpose}\n  {_program()} {command}")


def _program() -> str:
    """Say how to call turnlab from here, also where its environment isn't activated."""
    script = Path(sys.executable).with_name("turnlab")
    if shutil.which("turnlab") or not script.exists():
        return "turnlab"
    return shlex.quote(
        os.path.relpath(script) if script.is_relative_to(Path.cwd()) else str(script)
    )
