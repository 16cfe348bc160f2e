"""Describes how a study's counts were made, as the methods section of a paper does.

Each sentence rests on something that the files record. What they don't is marked in brackets.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import turnlab
from turnlab.analysis.agreement import Agreement, Coefficients
from turnlab.analysis.alignment import Origin
from turnlab.analysis.audit import Draw
from turnlab.analysis.counting import Counts
from turnlab.analysis.wording import interval, units_noun

NOT_RECORDED = "[Not recorded: "
_REFERENCES = {
    "Angelopoulos et al., 2023": "Angelopoulos, A. N., Duchi, J. C., & Zrnic, T. (2023). PPI++: "
    "Efficient prediction-powered inference. arXiv:2311.01453.",
    "Cohen, 1960": "Cohen, J. (1960). A coefficient of agreement for nominal scales. Educational "
    "and Psychological Measurement, 20(1), 37–46.",
    "Fieller, 1954": "Fieller, E. C. (1954). Some problems in interval estimation. Journal of the "
    "Royal Statistical Society, Series B, 16(2), 175–185.",
    "Fleiss, 1971": "Fleiss, J. L. (1971). Measuring nominal scale agreement among many raters. "
    "Psychological Bulletin, 76(5), 378–382.",
    "Gwet, 2008": "Gwet, K. L. (2008). Computing inter-rater reliability and its variance in the "
    "presence of high agreement. British Journal of Mathematical and Statistical Psychology, "
    "61(1), 29–48.",
    "Haberman, 1973": "Haberman, S. J. (1973). The analysis of residuals in cross-classified "
    "tables. Biometrics, 29(1), 205–220.",
    "Korn & Graubard, 1998": "Korn, E. L., & Graubard, B. I. (1998). Confidence intervals for "
    "proportions with small expected number of positive counts estimated from survey data. Survey "
    "Methodology, 24(2), 193–201.",
    "Krippendorff, 2004": "Krippendorff, K. (2004). Content analysis: An introduction to its "
    "methodology (2nd ed.). Sage.",
    "MacKinnon & White, 1985": "MacKinnon, J. G., & White, H. (1985). Some heteroskedasticity-"
    "consistent covariance matrix estimators with improved finite sample properties. Journal of "
    "Econometrics, 29(3), 305–325.",
    "Newcombe, 1998": "Newcombe, R. G. (1998). Interval estimation for the difference between "
    "independent proportions: Comparison of eleven methods. Statistics in Medicine, 17(8), "
    "873–890.",
    "Wilson, 1927": "Wilson, E. B. (1927). Probable inference, the law of succession, and "
    "statistical inference. Journal of the American Statistical Association, 22(158), 209–212.",
}


@dataclass(frozen=True)
class Findings:
    """All that a paper reports of a study."""

    counts: Counts
    agreement: Agreement | None = None
    """It is None unless some rows were coded independently."""
    source: str = ""
    """The names of the files that were counted."""
    is_teams: bool = False
    """True if the labels are the final ones of a work file with several coders."""
    recode: Mapping[str, str] = field(default_factory=dict)

    def methods(self) -> list[str]:
        """Return a paragraph each on the coding, its reliability and the analysis."""
        return [" ".join(part(self)) for part in (_coding, _reliability, _analysis)]

    def references(self) -> list[str]:
        """Return the works that the methods cite, in alphabetical order."""
        text = " ".join(self.methods())
        return [reference for cited, reference in _REFERENCES.items() if cited in text]


def _coding(findings: Findings) -> Iterator[str]:
    counts, tally = findings.counts, findings.counts.tally
    units = f", from {counts.units:,} independent units ({counts.unit})" if counts.unit else ""
    yield f"The data comprised {_counted(counts.dialogues_counted, 'dialogue')}{units}."
    if others := counts.dialogues - counts.dialogues_counted:
        yield f"The analysis left out {_counted(others, 'further dialogue')}."
    said = {}
    for one in counts.dimensions:
        checked, total = one.checked_rows, one.checked_rows + one.draft_rows
        said[one.name] = {
            "labels": f"coders coded all {checked:,} segments that were analysed.",
            "checked rows": f"only the {checked:,} segments that coders had coded were analysed. "
            "They are not known to be a random sample, and need not represent the others.",
            "audit": f"coders coded {checked:,} of the {total:,} segments that were analysed, "
            f"including an audit sample of {one.audit_rows:,}. The other {one.draft_rows:,} "
            "had only a model's draft codes.",
        }[one.basis]
    for text in dict.fromkeys(said.values()):
        names = [name for name in said if said[name] == text]
        yield f"For {_listed(names)}, {text}" if len(said) > 1 else text[0].upper() + text[1:]

    if shown := tally.rows_checked_with_drafts:
        yield f"Coders had a draft in view for {shown:,} of the segments that they coded."
    has_audit = any(one.basis == "audit" for one in counts.dimensions)
    if has_audit or shown:
        models = {draw.model for draw in counts.draws} or {None}
        if named := sorted(filter(None, models)):
            yield f"The drafts{' that were audited' * bool(shown)} came from {_listed(named)}."
        if None in models:
            yield f"{NOT_RECORDED}the model that made {'some of ' * bool(named)}the drafts.]"
    if has_audit:
        yield from _sampling(counts.draws, has_roles=any(role for _, role in tally.cells))
        if shown := tally.rows_audited_with_drafts:
            yield f"Of the audit's segments, {shown:,} were coded with their drafts in view."
        else:
            yield "The audit's segments were coded without their drafts in view."
        if tally.progress.counted_rows < tally.progress.rows:
            yield (
                f"The audit was not finished: of the {tally.progress.rows:,} segments that were "
                "drawn, only those before the first uncoded turn in its random order were used."
            )
    if merged := [f"{old} as {new}" for old, new in findings.recode.items() if new.strip()]:
        yield f"The analysis counted {_listed(merged)}."
    if dropped := [old for old, new in findings.recode.items() if not new.strip()]:
        yield f"These codes were left out: {_listed(dropped)}."


def _sampling(draws: list[Draw], has_roles: bool) -> Iterator[str]:
    described = []
    for draw in draws:
        strata = ["speaker role"] * has_roles + list(draw.by)
        how = f"stratified by {_listed(strata)}" if strata else "without stratification"
        described.append(how + f" (seed {draw.seed})" * (draw.seed is not None))
    batches = f" in {len(draws)} batches" * (len(draws) > 1)
    yield (
        f"The audit was a random sample of the drafted turns{batches}, "
        f"{_listed(dict.fromkeys(described))}."
    )
    if any(draw.seed is None for draw in draws):  # Such a record doesn't name its groups either.
        yield f"{NOT_RECORDED}any further strata, and the seed.]"


def _reliability(findings: Findings) -> Iterator[str]:
    if not (found := findings.agreement):
        yield f"{NOT_RECORDED}agreement between coders who worked blind.]"
    else:
        origins = {
            rating.origins[coder] for rating in found.compared.values() for coder in rating.acts
        }
        who = " (a model among them)" * (Origin.MODEL in origins)
        count = len(found.coders)
        coders = "two coders" if count == 2 else f"at least two of {count} coders"
        yield (
            f"Reliability was assessed on {_counted(found.rows, 'segment')}, each coded blind "
            f"(independently, and with no draft recorded as in view) by {coders}{who}."
        )
        kappa = {"Cohen": "Cohen's κ (Cohen, 1960)", "Fleiss": "Fleiss' κ (Fleiss, 1971)"}
        over = "Pooled over the presence or absence of each code, " * found.is_yes_or_no
        yield (
            f"{over}{kappa[found.kappa_of]} was {_kappa(found)}, and Krippendorff's α "
            f"(Krippendorff, 2004) was {_figure(found, 'alpha')}"
            + f" over all {found.rows:,}" * (found.kappa_rows < found.rows)
            + "."
        )
        if found.is_lopsided:
            yield (
                "Because one category dominated, AC1 (Gwet, 2008) was also computed, and was "
                f"{_figure(found, 'ac1')}."
            )
        if len(found.by_role) > 1:
            roles = (_kappa(one, f" for {role}") for role, one in found.by_role.items())
            yield f"By speaker role, κ was {_listed(roles)}."
    if findings.is_teams:
        yield (
            "Where coders disagreed, the code on which they had reached consensus was used. "
            "Without a consensus, the majority's code was used, and in a tie the first coder's."
        )
    elif found:
        yield f"{NOT_RECORDED}how disagreements were resolved.]"


def _analysis(findings: Findings) -> Iterator[str]:
    counts, units = findings.counts, units_noun(findings.counts.unit)
    bases = {one.name: one.basis for one in counts.dimensions}
    whose = "each speaker role's" if any(share.role for share in counts.shares) else "the"
    yield (
        f"Each code's frequency is a percentage of {whose} segments"
        f"{f', by {counts.by}' if counts.by else ''}."
    )
    if "audit" in bases.values():
        yield (
            "The drafts were corrected with the audit by prediction-powered inference (PPI++; "
            "Angelopoulos et al., 2023), with each audited turn weighted by the inverse of its "
            "inclusion probability, and the weight of the drafts estimated from the audit."
        )
        if counts.tally.has_probabilities:
            yield (
                "The model's predicted probabilities were used in place of its codes where they "
                "fitted the audit better."
            )
    if set(bases.values()) != {"checked rows"} or counts.differences:
        yield (
            "The 95% confidence intervals (CIs) are score intervals (Wilson, 1927) at the "
            f"effective sample size (Korn & Graubard, 1998). Those that generalise to new {units} "
            f"treat the {units} as independent clusters."
        )
    if "audit" in bases.values():
        yield (
            "Those for these dialogues reflect only the audit's sampling error. Both kinds were "
            "widened for drafting errors that the audit may have missed."
        )
    if counts.differences:
        rule = f", with Bonferroni's correction for {counts.comparisons:,} comparisons,"
        is_adjusted = counts.comparisons > 1
        yield (
            "CIs of differences between groups combine those of the two groups (Newcombe, 1998). A "
            f"difference was taken as significant if its CI for new {units}{rule * is_adjusted} "
            "excluded zero."
        )
        if not is_adjusted:
            yield "No correction for multiple comparisons was made."
    if counts.slopes:
        yield (
            f"Across {units}, {counts.outcome} was regressed on each code's percentage in turn, "
            "by least squares, without covariates or a correction for the number of codes."
        )
        fitted = {bases[slope.dimension] for slope in counts.slopes}
        if "labels" in fitted:
            where = "Where all segments were coded, the" if len(fitted) > 1 else "The"
            yield f"{where} slopes have robust standard errors (HC3; MacKinnon & White, 1985)."
        if "audit" in fitted:
            yield (
                f"{'Elsewhere, the' if len(fitted) > 1 else 'The'} audit corrected both the "
                "covariance and the predictor's "
                "variance, and the CI is that of their ratio (after Fieller, 1954)."
            )
    if any(pair.residual is not None for pair in counts.sequences):
        yield (
            "Lag-1 sequences were explored with adjusted residuals (Haberman, 1973), which allow "
            "neither for clustering nor for the number of pairs."
        )
    yield f"The analysis was carried out with turnlab {turnlab.__version__}."


def _kappa(found: Coefficients, whose: str = "") -> str:
    """Return kappa, and say which rows it is over unless that is all of them."""
    rows = f" over the {_counted(found.kappa_rows, 'segment')} with {found.kappa_coders} coders"
    return _figure(found, "kappa") + whose + rows * (found.kappa_rows < found.rows)


def _figure(found: Coefficients, name: str) -> str:
    """Return a coefficient with its interval, as in `0.74 (95% CI 0.69 to 0.77)`."""
    value, low, high = (getattr(found, name + ending) for ending in ("", "_low", "_high"))
    limits = interval(low, high, ".2f")
    return "undefined" if value is None else f"{value:.2f}" + f" (95% CI {limits})" * bool(limits)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _listed(parts: Iterable[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last
