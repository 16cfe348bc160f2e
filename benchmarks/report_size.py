"""How the report's time grows with the runs, and the size of SwitchBoard's."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import turnlab
from measuring import least_seconds, report
from turnlab.cli.main import main


def filled(folder: Path, recipe: str, settings: dict[str, Any]) -> Path:
    """Fill a store by training a recipe in it, and return its folder."""
    turnlab.train(recipe, settings=settings, store=folder, workers=2)
    return folder


def report_bytes(folder: Path) -> int:
    """Write a store's report, and return its size in bytes."""
    if main(["report", "--store", str(folder), "-o", str(folder / "report.html")]):
        raise RuntimeError("the report failed")
    return (folder / "report.html").stat().st_size


def measure_growth(scratch: Path) -> None:
    """Compare the time that the report takes for 1,000 runs and for 100."""
    stores = []
    for variants in (10, 100):
        grid = {"model.weight": [1 + n / variants for n in range(variants)]}
        settings: dict[str, Any] = {"grid": grid, "choose": {}, "seeds": list(range(10))}
        settings |= {"data.corpus": "helpdesk", "model.states": 1, "trainer.max_epochs": 2}
        stores.append(filled(scratch / str(variants), "hmm", settings))
    few, many = least_seconds(*(partial(report_bytes, store) for store in stores))
    figure = f"{many / few:.1f} times, {many:.1f} s against {few:.1f} s"
    report("The report of 1,000 runs against 100", figure, "at most 12 times", many <= 12 * few)


def measure_switchboard(scratch: Path) -> None:
    """Report the size of a report on SwitchBoard's folds."""
    settings = {"grid.model.states": [1, 4], "model.weight": 2}
    size = report_bytes(filled(scratch / "swda", "hmm-table-swda", settings)) / 1e6
    report("SwitchBoard's report, 4 systems in 11 folds", f"{size:.1f} MB", "15 MB", size < 15)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        measure_growth(Path(folder))
        measure_switchboard(Path(folder))
