"""Lays out a leaderboard as a table, with a caption that explains its statistics."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from turnlab.metrics.metric import Score
from turnlab.metrics.significance import Estimate
from turnlab_dashboards.report.leaderboard import Board, Row
from turnlab_dashboards.report.tables import (
    SEEDS,
    SYSTEM,
    Cell,
    Column,
    Table,
    mean_cell,
    mean_column,
    score_cell,
    seeds_cell,
    text_cell,
)
from turnlab_dashboards.report.wording import SPREAD, score_name

_ALL_SCORES, _BESIDE_TRANSCRIPTS = "All scores", "Beside transcripts"

_Columns = Iterator[tuple[Column, Callable[[Row], Cell]]]
"""Columns, each with the function that gives a row's cell in it."""


def board_table(board: Board, corpus: str) -> Table:
    """Make the table of a leaderboard, with every score that any of its systems has."""
    figures = [*_main_score(board), *_transcripts(board), *_other_scores(board), *_tests(board)]
    rows = [
        [text_cell(row.system.label), seeds_cell(row.system), *(cell(row) for _, cell in figures)]
        for row in board.rows
    ]
    rows += [[text_cell(s.label), seeds_cell(s), *[Cell()] * len(figures)] for s in board.unscored]
    columns = [SYSTEM, SEEDS, *(column for column, _ in figures)]
    return Table(f"{corpus}. {board.title}", columns, rows, _caption(board))


def _main_score(board: Board) -> _Columns:
    score, name = board.score, score_name(board.score)
    has_dev = any(board.dev(row) is not None for row in board.rows)
    if has_dev:
        meaning = f"The mean {name} on dev. Some systems may have been chosen by another score."
        yield Column("dev", meaning), lambda row: score_cell(score, board.dev(row))
    yield mean_column(board.part, score), partial(_mean, board.part, score)
    meaning = f"The 95% confidence interval of the mean {name}, over dialogues and seeds."
    yield (
        Column("95% interval", meaning, ("95% interval low", "95% interval high")),
        lambda row: Cell(_span(score, row.interval), (row.interval.low, row.interval.high)),
    )
    if has_dev:
        meaning = f"The test {name} of the seed that is best on dev."
        yield Column("test, chosen seed", meaning), partial(_best_seed, board)


def _transcripts(board: Board) -> _Columns:
    if not board.is_recognised:
        return
    score, name = board.score, score_name(board.score)
    column = mean_column("transcript", score, _BESIDE_TRANSCRIPTS)
    meaning = f"{name} on the same dialogues, when the system reads what people transcribed."
    yield replace(column, meaning=meaning), lambda row: mean_cell(score, row.on_transcripts)
    meaning = f"How far the recogniser's errors move {name}."
    yield (
        Column("ASR minus transcript", meaning, on_request=_BESIDE_TRANSCRIPTS),
        partial(_asr_effect, score),
    )


def _other_scores(board: Board) -> _Columns:
    for score in board.other_scores:
        shown = ("macro_f1", "accuracy") if board.has_codes else board.scorer.headline_names
        on_request = "" if score.name in shown else _ALL_SCORES
        yield mean_column(board.part, score, on_request), partial(_mean, board.part, score)


def _tests(board: Board) -> _Columns:
    """Yield the last three columns, which web/boards.js fills anew for another baseline."""
    name = "against baseline"
    meaning = f"Test {score_name(board.score)} minus the baseline's, with its 95% interval."
    yield (
        Column(name, meaning, (name, f"{name} low", f"{name} high")),
        partial(_difference, board.score),
    )
    yield (
        Column(
            "p",
            "The probability of so large a difference if both systems were equally good.",
        ),
        _p,
    )
    meaning = "Better or worse than the baseline if p is below 0.05, and otherwise unclear."
    yield Column("verdict", meaning, is_text=True), lambda row: text_cell(board.verdict(row))


def _mean(part: str, score: Score, row: Row) -> Cell:
    return mean_cell(score, row.system.values(f"{part}/{score.name}"))


def _best_seed(board: Board, row: Row) -> Cell:
    if board.dev(row) is None:
        return Cell()
    return score_cell(board.score, row.system.summary.best_seed_scores.get(board.metric))


def _asr_effect(score: Score, row: Row) -> Cell:
    if row.transcript_score is None:
        return Cell()
    difference = row.interval.value - row.transcript_score
    return Cell(score.format(difference, "+"), (difference,))


def _difference(score: Score, row: Row) -> Cell:
    if (difference := row.difference) is None:
        return Cell()
    text = f"{score.format(difference.value, '+')} ({_span(score, difference, '+')})"
    return Cell(text, (difference.value, difference.low, difference.high))


def _p(row: Row) -> Cell:
    if row.difference is None:
        return Cell()
    return Cell("<0.001" if row.p < 0.001 else f"{row.p:.3f}", (row.p,))


def _span(score: Score, estimate: Estimate, sign: str = "") -> str:
    return f"{score.format(estimate.low, sign)} to {score.format(estimate.high, sign)}"


def _caption(board: Board) -> str:
    # web/boards.js rewrites the first sentence when another baseline is chosen.
    caption = f"The baseline is {board.baseline.system.label}. " if board.rows else ""
    caption += f"{board.dialogues:,} test dialogues, signature {board.signature}; "
    caption += f"{board.score.direction}. Figures are means, and {SPREAD}. "
    if len({system.parent.corpus_fingerprint for system in board.systems}) > 1:
        caption += "The systems learned from different data, as their names say. "
    if board.has_codes:
        caption += "Kappa and macro-F1 are means over the codebook's dimensions. "
    if board.is_recognised:
        caption += "ASR means that systems read a speech recogniser's output. "
    for system in (system for system in board.unscored if system.runs):
        caption += f"{system.label} has no score, as it is undefined in at least one seed. "
    for row in (row for row in board.rows if "reads" in row.system.settings):
        caption += f"{row.system.label} read the corpus's own {row.system.settings['reads'][0]}. "
    if any(board.dev(row) is not None for row in board.rows):
        caption += "The chosen seed is the one that is best on dev. "
    caption += "Intervals are from a paired bootstrap over dialogues and seeds"
    if (comparisons := len(board.rows) - 1) > 1:
        caption += f", and p is corrected for {comparisons} comparisons (Holm)"
    caption += "."
    if any(len(row.system.runs) == 1 for row in board.rows):
        caption += (
            " With 1 seed they leave out the variance between training runs, and may be too narrow."
        )
    return caption
