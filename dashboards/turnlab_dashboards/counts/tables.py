"""The findings as tables, with the headings that journals use."""

import math
from itertools import groupby

from turnlab.analysis import wording
from turnlab.analysis.agreement import Agreement, Coefficients, OnOneCode
from turnlab.analysis.counting import CountedDimension, Counts
from turnlab.analysis.methods import Findings
from turnlab.analysis.wording import RESIDUALS, code_name, interval, said_by, units_noun
from turnlab.labelling.wording import for_page
from turnlab_dashboards.report.tables import Cell, Column, Table, text_cell

FREQUENCIES, DIFFERENCES, REGRESSION = "Frequencies", "Group differences", "Regression"
CO_OCCURRENCE, SEQUENCES = "Co-occurrence", "Sequences"
_THESE = Column("95% CI, these dialogues", csv_names=("low", "high"))


def tables(findings: Findings, for_print: bool) -> dict[str, list[Table]]:
    """Return the tables that have any row, by their sections.

    In print, they have only the strongest pairs of codes, and no advice on open differences.
    """
    counts, most_pairs = findings.counts, 30 if for_print else 5000
    sections = {
        FREQUENCIES: [_frequencies(counts, dimension) for dimension in counts.dimensions],
        DIFFERENCES: [_differences(counts, with_advice=not for_print)],
        REGRESSION: [_regression(counts)],
        "Reliability": [_reliability(findings.agreement)] if findings.agreement else [],
        CO_OCCURRENCE: [_co_occurrences(counts, most_pairs)],
        SEQUENCES: [_sequences(counts, most_pairs, with_untested=not for_print)],
    }
    filled = {name: [table for table in found if table.rows] for name, found in sections.items()}
    return {name: found for name, found in filled.items() if found}


def notes(findings: Findings) -> list[str]:
    """Return what was counted and what wasn't, without any advice to type a command."""
    counts = findings.counts
    lacks_sequences = counts.shares and counts.basis != "labels" and not counts.sequences
    said = [*counts.notes, *[f"No sequences. {counts.sequence_note}"] * bool(lacks_sequences)]
    return list(map(for_page, said))


def _generalising(counts: Counts) -> Column:
    name = f"95% CI, generalising to new {units_noun(counts.unit)}"
    return Column(name, csv_names=("others low", "others high"))


def _texts(*names: str | None) -> list[Column]:
    return [Column(name, is_text=True) for name in names if name]


def _code(counts: Counts, role: str | None, dimension: str, code: str) -> Cell:
    return text_cell(said_by(role, code_name(counts, dimension, code)))


def _figure(value: float | None, form: str = ".1f") -> Cell:
    return Cell("" if value is None else format(value, form).replace("-", "−"), (value,))


def _interval(low: float | None, high: float | None, form: str = ".1f") -> Cell:
    return Cell(interval(low, high, form).replace("-", "−"), (low, high))


def _frequencies(counts: Counts, dimension: CountedDimension) -> Table:
    has_audit, has_intervals = dimension.basis == "audit", dimension.basis != "checked rows"
    of_dimension = (share for share in counts.shares if share.dimension == dimension.name)
    by_role = [list(shares) for _, shares in groupby(of_dimension, lambda share: share.role)]
    shares = [share for of_role in by_role for _, share in wording.in_tree_order(of_role)]
    has_parents = any(share.is_parent for share in shares)
    rows = [
        [
            text_cell(said_by(share.role, share.act)),
            *[text_cell(share.parent or "")] * has_parents,
            *[text_cell(str(share.group))] * bool(counts.by),
            _figure(share.count, ",.0f"),
            _figure(share.share),
            *[_interval(share.low, share.high)] * has_audit,
            *[_interval(share.others_low, share.others_high)] * has_intervals,
        ]
        for share in shares
    ]
    columns = [
        *_texts("Code", "Parent code" * has_parents, counts.by),
        Column("Estimated n" if has_audit else "n"),
        Column("%"),
        *[_THESE] * has_audit,
        *[_generalising(counts)] * has_intervals,
    ]
    within = ["role"] * any(share.role for share in shares) + ["group"] * bool(counts.by)
    whose = f" of that {' and '.join(within)}" * bool(within)
    caption = f"n = segments; % = percentage of the segments{whose}. "
    caption += {
        "optional": "A segment may have no code. ",
        "several": "A segment may have several codes. ",
    }.get(dimension.takes, "")
    caption += wording.on_intervals(counts, dimension.basis) + f" {wording.PARENTS}" * has_parents
    title = "Frequencies of codes" + f" in {dimension.name}" * (len(counts.dimensions) > 1)
    return Table(title + f", by {counts.by}" * bool(counts.by), columns, rows, caption)


def _differences(counts: Counts, with_advice: bool) -> Table:
    has_audit = any(dimension.basis == "audit" for dimension in counts.dimensions)
    is_adjusted = counts.comparisons > 1
    pairs = list(dict.fromkeys((gap.group, gap.other_group) for gap in counts.differences))
    rows = [
        [
            _code(counts, gap.role, gap.dimension, gap.act),
            *[text_cell(_contrast(gap.group, gap.other_group))] * (len(pairs) > 1),
            _figure(gap.difference, "+.1f"),
            *[_interval(gap.low, gap.high)] * has_audit,
            _interval(gap.others_low, gap.others_high),
            *[_interval(gap.adjusted_low, gap.adjusted_high)] * is_adjusted,
            text_cell("yes" if gap.is_settled else "no"),
            *[text_cell(gap.verdict)] * with_advice,
        ]
        for gap in counts.differences
    ]
    adjusted = Column("Bonferroni-adjusted CI", csv_names=("adjusted low", "adjusted high"))
    columns = [
        *_texts("Code", "Contrast" * (len(pairs) > 1)),
        Column(
            "Difference" + "".join(f" ({_contrast(*pair)})" for pair in pairs if len(pairs) == 1)
        ),
        *[_THESE] * has_audit,
        _generalising(counts),
        *[adjusted] * is_adjusted,
        *_texts("Significant", "Verdict" * with_advice),
    ]
    caption = (
        "Differences are in percentage points. A difference is significant if its confidence "
        f"interval (CI) for new {units_noun(counts.unit)} excludes zero"
    )
    caption += (
        f" after Bonferroni's correction for {counts.comparisons:,} comparisons, at a family-wise "
        "α of .05."
        if is_adjusted
        else ", with no correction for multiple comparisons."
    )
    return Table(f"Differences in the codes' percentages, by {counts.by}", columns, rows, caption)


def _contrast(*groups: str) -> str:
    return " − ".join(f"[{group}]" if " × " in group else group for group in groups)


def _regression(counts: Counts) -> Table:
    # All rows get the decimals that show the narrowest interval to three digits.
    narrowest = min((s.high - s.low for s in counts.slopes if s.high > s.low + 1e-9), default=1)
    form = f".{max(2 - math.floor(math.log10(min(narrowest, 100))), 0)}f"
    rows = [
        [
            _code(counts, found.role, found.dimension, found.act),
            _figure(found.slope, f"+{form}"),
            _interval(found.low, found.high, form),
            _figure(found.units, ","),
        ]
        for found in counts.slopes
    ]
    units = Column(f"n ({units_noun(counts.unit)})")
    columns = [*_texts("Predictor"), Column("Slope (b)"), _generalising(counts), units]
    title = f"Regressions of {counts.outcome} on each code's percentage"
    return Table(title, columns, rows, wording.on_slopes(counts))


def _reliability(found: Agreement) -> Table:
    is_uneven = found.kappa_rows < found.rows

    def row(name: str, part: Coefficients | OnOneCode) -> list[Cell]:
        whole = part if isinstance(part, Coefficients) else None
        return [
            text_cell(name),
            _figure(whole.rows if whole else None, ","),
            _figure(part.agreement),
            *[_figure(whole.kappa_rows if whole else None, ",")] * is_uneven,
            _figure(part.kappa, ".2f"),
            _interval(part.kappa_low, part.kappa_high, ".2f"),
            _figure(whole.alpha if whole else None, ".2f"),
        ]

    rows = [row("Overall", found)]
    for name, dimension in found.by_dimension.items() if len(found.by_dimension) > 1 else ():
        rows.append(row(f"Dimension: {name}", dimension))
    if len(found.by_role) > 1:
        rows += (row(f"Role: {role}", part) for role, part in found.by_role.items())
    rows += (row(f"Code: {name}", code) for name, code in found.by_act.items())
    columns = [
        *_texts("Scope"),
        *map(Column, ("n", "Agreement, %", *["n for κ"] * is_uneven, "κ")),
        Column("95% CI of κ", csv_names=("kappa low", "kappa high")),
        Column("Krippendorff's α"),
    ]
    caption = (
        f"n = segments that two or more of the {len(found.coders)} coders coded blind. κ is "
        + ("Cohen's, and for a single code Fleiss'" if found.kappa_of == "Cohen" else "Fleiss'")
        + ". A code's agreement is how often the others chose it where one coder did, and its κ "
        "is for the code's presence or absence. The CIs allow for clustering in "
        f"{found.intervals_over}."
    )
    caption += is_uneven * (
        " Fleiss' κ needs equal numbers of coders, so where an n for κ is given, κ covers only "
        "the segments with the commonest number of coders."
    )
    caption += " Several codes are compared as yes-or-no decisions." * found.is_yes_or_no
    return Table("Inter-coder reliability", columns, rows, caption)


def _co_occurrences(counts: Counts, most: int) -> Table:
    has_audit = any(pair.basis == "audit" for pair in counts.co_occurrences)
    rows = [
        [
            _code(counts, pair.role, pair.dimension, pair.act),
            _code(counts, None, pair.other_dimension, pair.other_act),
            *[text_cell(str(pair.group))] * bool(counts.by),
            _figure(pair.count, ",.0f"),
            _figure(pair.expected, ",.1f"),
            _figure(pair.share),
            *[_interval(pair.low, pair.high)] * has_audit,
        ]
        for pair in sorted(counts.co_occurrences, key=lambda pair: -round(pair.count, 6))[:most]
    ]
    columns = [
        *_texts("Code", "Co-occurring code", counts.by),
        *map(Column, ("Estimated n" if has_audit else "Observed n", "Expected n", "%")),
        *[_THESE] * has_audit,
    ]
    caption = (
        f"Percentages are of the segments that are coded in both dimensions. {wording.TOGETHER}"
    )
    if any(pair.basis == "checked rows" for pair in counts.co_occurrences):
        caption += " Where a dimension's drafts have no audit, only the checked rows count."
    if len(rows) < len(counts.co_occurrences):
        caption += f" These are the {len(rows):,} commonest pairs."
    return Table("Co-occurrence of codes within segments", columns, rows, caption)


def _sequences(counts: Counts, most: int, with_untested: bool) -> Table:
    pairs = [pair for pair in counts.sequences if with_untested or pair.residual is not None]
    rows = [
        [
            _code(counts, pair.role, pair.dimension, pair.act),
            _code(counts, pair.next_role, pair.next_dimension, pair.next_act),
            *[text_cell(str(pair.group))] * bool(counts.by),
            _figure(pair.count, ","),
            _figure(pair.expected),
            _figure(pair.residual),
        ]
        for pair in sorted(pairs, key=lambda pair: -abs(pair.residual or 0))[:most]
    ]
    columns = [
        *_texts("Antecedent", "Consequent", counts.by),
        *map(Column, ("Observed n", "Expected n", "Adjusted residual")),
    ]
    caption = f"{RESIDUALS} {for_page(counts.sequence_note)}"
    if len(rows) < len(counts.sequences):
        caption += f" These are the {len(rows):,} pairs with the largest residuals."
    return Table("Lag-1 sequences of codes", columns, rows, caption)
