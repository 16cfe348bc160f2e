"""What `turnlab agree` finds: how far coders, or a model and coders, agree."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from turnlab.analysis import coefficients, settling
from turnlab.analysis.alignment import AlignedDialogue, Origin, Rating, align
from turnlab.analysis.coefficients import Answers, Decisions, count_matrix
from turnlab.analysis.comparable import NO_CODE, independent, with_blanks
from turnlab.analysis.tally import Numbering
from turnlab.analysis.wording import notes_by_dimension
from turnlab.codebook import TAKES, Codebook, Dimension, Takes
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats.reading import Blanks
from turnlab.labels import codes_of
from turnlab.system.memory import no_collection
from turnlab.text.tokens import count_words

_LEAST_DIALOGUES = 5
_STRETCHES = 10
"""With fewer dialogues than `_LEAST_DIALOGUES`, the clusters are this many stretches of rows."""
_MOST_CLUSTERS = 500
"""Further dialogues join these in turn, which hardly changes an interval and saves memory."""


@dataclass(frozen=True)
class Coefficients:
    """Agreement on some rows, with 95% limits. Kappa is None where all gave the same answer."""

    rows: int = 0
    agreement: float | None = None
    """The percentage of pairs of coders that gave just the same codes, averaged over the rows."""
    kappa: float | None = None
    kappa_low: float | None = None
    kappa_high: float | None = None
    alpha: float | None = None
    alpha_low: float | None = None
    alpha_high: float | None = None
    ac1: float | None = None
    ac1_low: float | None = None
    ac1_high: float | None = None
    is_lopsided: bool = False
    """True if one answer dominates, so that AC1 is worth reporting beside kappa."""
    kappa_rows: int = 0
    kappa_coders: int = 0
    """Kappa is over the `kappa_rows` that have this number of coders, which is the commonest."""


@dataclass(frozen=True)
class OnOneLabel:
    """Agreement on one code against its absence, or on where to cut."""

    uses: int
    agreement: float
    """The percentage of the other coders who chose the code when one coder did."""
    kappa: float | None


@dataclass(frozen=True)
class OnOneCode(OnOneLabel):
    """Agreement on one code, on the rows that can have it. A parent stands for all below it."""

    kappa_low: float | None
    kappa_high: float | None
    ac1: float | None
    ac1_low: float | None
    ac1_high: float | None
    is_lopsided: bool
    """True if it is so rare or so common that AC1 is worth reporting beside kappa."""
    dimension: str
    act: str
    is_parent: bool


@dataclass(frozen=True, kw_only=True)
class OnOneDimension(Coefficients):
    """Agreement in one dimension. If it takes several codes, over their yes-or-no decisions."""

    takes: Takes
    by_role: dict[str, Coefficients]


@dataclass(frozen=True, kw_only=True)
class Agreement(Coefficients):
    """The agreement figures. All fields but the last three are those of `turnlab agree --json`."""

    is_yes_or_no: bool
    """True if the coefficients are over a yes-or-no decision for each code of each row."""
    intervals_over: str
    """The units that the intervals take for independent: `dialogues` or `stretches of rows`."""
    kappa_of: str
    """Whose kappa it is: `Cohen` or `Fleiss`."""
    coders: list[str]
    by_role: dict[str, Coefficients]
    by_dimension: dict[str, OnOneDimension]
    by_act: dict[str, OnOneCode]
    """Each code's figures. With several dimensions, the keys are `DIMENSION: CODE`."""
    by_coder: dict[str, float | None]
    """Cohen's kappa with the other coders, averaged by the rows that they share."""
    cuts: OnOneLabel | None
    """Agreement on cutting, over the gaps between a turn's words. It is None if all cut alike."""
    rows_of_one_coder: int
    """The rows that were left out because only one person coded them."""
    rows_not_independent: int
    """The rows that were left out because they lack two acts that were chosen independently."""
    notes: list[str]
    coded: list[AlignedDialogue] = field(repr=False)
    compared: Mapping[Rating, Rating] = field(repr=False)
    """Maps each rating of `coded` that counts to one with only its independent coders."""
    codebook: Codebook = field(repr=False)

    def as_json(self) -> dict[str, Any]:
        """Return what `turnlab agree --json` prints."""
        fields = asdict(replace(self, coded=[], compared={}, codebook=Codebook()))
        return {n: x for n, x in fields.items() if n not in ("coded", "compared", "codebook")}

    def to_settle(self, is_hidden: settling.IsHidden = lambda *row: False) -> Iterator[Dialogue]:
        """Yield the shared dialogues, with a draft wherever the coders disagree."""
        return settling.to_settle(self.coded, self.codebook, is_hidden)


@no_collection()
def agree(
    files: Mapping[str, Iterable[Dialogue]],
    blanks: Blanks | None = None,
    with_drafts: bool = False,
    codebooks: Sequence[Codebook] = (),
) -> Agreement:
    """Compare the coders of these files, by name. A file that names no coders is one coder.

    `blanks` says what an empty cell means. `with_drafts` also counts the acts that were chosen
    with a draft in view. The files' `codebooks` are looked at once all dialogues are read.
    """
    notes: list[str] = []
    coded = with_blanks(align(files, notes), blanks)
    rows = Counter(rating for dialogue in coded for rating in dialogue.ratings)
    if not (shared := [rating for rating in rows if len(rating.acts) > 1]):
        raise UserError(
            "no row has acts from two coders. Name a file for each coder, or one with a column "
            "or a row for each, as with --columns act=Ana+Bo or --columns coder=NAME."
        )
    kept = {rating: rating for rating in shared} if with_drafts else independent(rows, notes)
    if with_drafts and any(rating.draft_shown_to for rating in shared):
        notes.append(
            "These figures include acts that were chosen with a draft in view, so they don't "
            "measure reliability."
        )
    coders = sorted({coder for rating in kept.values() or shared for coder in rating.acts})
    listed = Codebook()
    for given in codebooks:
        listed |= given
    codebook = listed.including(a for rating in rows for a in rating.acts.values() if a != NO_CODE)

    cuts, independent_rows = _on_cuts(coded, kept), sum(rows[rating] for rating in kept)
    kept = {rating: own for rating, own in kept.items() if not own.goes_on}
    counts, has_few_dialogues = _by_cluster(coded, kept)
    ratings, times = list(kept.values()), [rows[rating] for rating in kept]
    every = [
        _Compared(dimension, listed, codebook.is_simple, ratings, counts, coders)
        for dimension in codebook.dimensions.values()
    ]
    notes += notes_by_dimension({one.name: one.notes for one in every})
    notes += ["No coder gave any code."] * (not every)
    dimensions = [one for one in every if one.answers]
    if cuts:
        notes.append(
            "The coders cut the turns differently, so each stretch between any coders' cuts "
            "counts as a row."
        )
    lone = sum(
        rows[r] for r in rows if len(r.origins) == 1 and Origin.MODEL not in r.origins.values()
    )
    if lone:
        hint = "" if blanks else " If an empty cell means that no code applies, add --blanks none."
        notes.append(f"Rows left out, as only one coder coded them: {lone:,}.{hint}")

    is_yes_or_no = len(dimensions) > 1 or any(one.takes == "several" for one in dimensions)
    by_dimension, by_act = dict[str, OnOneDimension](), dict[str, OnOneCode]()
    for one in dimensions:
        found, by_role = _coefficients([one], one.takes == "several", ratings, times)
        by_dimension[one.name] = OnOneDimension(**vars(found), takes=one.takes, by_role=by_role)
        prefix = f"{one.name}: " if len(dimensions) > 1 else ""
        by_act |= {prefix + code.act: code for code in one.on_each_code()}
    if not dimensions:
        found, by_role = Coefficients(), {}
    elif len(dimensions) > 1:
        found, by_role = _coefficients(dimensions, True, ratings, times)
    return Agreement(
        **vars(found),
        is_yes_or_no=is_yes_or_no,
        intervals_over="stretches of rows" if has_few_dialogues else "dialogues",
        kappa_of="Cohen" if len(coders) == 2 else "Fleiss",
        coders=coders,
        by_role=by_role,
        by_dimension=by_dimension,
        by_act=by_act,
        by_coder=_by_coder(dimensions, is_yes_or_no, coders),
        cuts=cuts,
        rows_of_one_coder=lone,
        rows_not_independent=sum(rows[rating] for rating in shared) - independent_rows,
        notes=notes,
        coded=coded,
        compared=kept,
        codebook=codebook,
    )


def _by_cluster(
    dialogues: list[AlignedDialogue], kept: Mapping[Rating, Rating]
) -> tuple[csc_array, bool]:
    """Count each cluster's rows with each rating, and tell if dialogues were too few for that."""
    numbers = {rating: number for number, rating in enumerate(kept)}
    dialogues = sorted(dialogues, key=lambda d: d.fields.id)  # Formats order them differently.
    rows = [found for d in dialogues if (found := [numbers[r] for r in d.ratings if r in numbers])]
    ratings = np.array([number for found in rows for number in found], np.int64)
    if has_few := len(rows) < _LEAST_DIALOGUES:
        clusters = np.arange(len(ratings)) * _STRETCHES // max(len(ratings), 1)
    else:
        clusters = np.repeat(np.arange(len(rows)) % _MOST_CLUSTERS, list(map(len, rows)))
    shape = _MOST_CLUSTERS, len(kept)
    return csc_array((np.ones(len(ratings)), (clusters, ratings)), shape), has_few


class _Compared:
    """The rows that two or more coded in one dimension, where it applies to the speaker's role."""

    def __init__(
        self,
        dimension: Dimension,
        listed: Codebook,
        is_simple: bool,
        ratings: Sequence[Rating],
        counts: csc_array,
        coders: Sequence[str],
    ) -> None:
        """`dimension` has the codes in use too, and `listed` is what the codebooks say."""
        self.name, self._dimension, self._coders = (name := dimension.name), dimension, coders
        given: list[Answers] = []
        self._codes = defaultdict[str | None, set[str]](set)
        for rating in ratings:
            cells = ((coder, codes_of(act).get(name)) for coder, act in sorted(rating.acts.items()))
            given.append(tuple((coder, codes) for coder, codes in cells if codes is not None))
            self._codes[rating.role].update(code for _, codes in given[-1] for code in codes)
        # Without a codebook, a dimension is for the roles that were given any of its codes.
        is_for_all = is_simple or name in listed.dimensions or not any(self._codes.values())
        for role, codes in self._codes.items():
            codes.update(dimension.codes_for(role) if codes or is_for_all else ())

        distinct, times = Numbering[tuple[str | None, Answers]](), counts.sum(0)
        self.of_rating: dict[int, Answers] = {}
        """The answers of each rating that counts here, by its number."""
        columns, lone, sizes = [list[int]() for _ in ratings], 0, Counter[int]()
        for number, (rating, answers) in enumerate(zip(ratings, given, strict=True)):
            if self._codes[rating.role] and len(answers) > 1:
                self.of_rating[number] = answers
                columns[number].append(distinct[rating.role, answers])
                sizes[len(answers)] += int(times[number])
            elif self._codes[rating.role] and answers:
                lone += int(times[number])
        self.counts = csc_array(counts @ count_matrix(columns, len(distinct)))
        self.roles = [role for role, _ in distinct]
        self.answers = [answers for _, answers in distinct]
        self.decisions = np.array([len(self._codes[role]) for role in self.roles], float)

        lengths = {len(codes) for answers in self.answers for _, codes in answers}
        shown: Takes = "several" if lengths - {0, 1} else "optional" if 0 in lengths else "one"
        said = listed.dimensions[name].takes if name in listed.dimensions else shown
        self.takes = max(said, shown, key=TAKES.index)
        self.notes = []
        if len(sizes) > 1:
            [(size, n)] = sizes.most_common(1)
            self.notes += [
                f"Kappa is computed on the {n:,} rows with {size} coders, and alpha on all rows."
            ]
        if lone:
            self.notes += [f"Rows left out, as only one coder coded this dimension: {lone:,}."]
        elif ratings and not self.answers:
            self.notes += ["No row has two coders in this dimension."]

    def decided(self, as_yes_or_no: bool) -> Decisions:
        """Return a decision for each code of a row, or one for each row."""
        if as_yes_or_no:
            return Decisions.yes_or_no(self.answers, self.counts, self._coders, self.decisions)
        return Decisions.among(self.answers, self.counts, self._coders)

    def on_each_code(self) -> Iterator[OnOneCode]:
        """Yield the agreement on each code that a coder chose, and on each parent of those."""
        used = {code for answers in self.answers for _, codes in answers for code in codes}
        lines = {code: [code, *self._dimension.ancestors(code)] for code in used}
        names = sorted({name for line in lines.values() for name in line})
        numbers, roles = {name: n for n, name in enumerate(names)}, Numbering[str | None]()
        chosen = [
            [n for _, codes in answers for n in {numbers[x] for c in codes for x in lines[c]}]
            for answers in self.answers
        ]
        of_role = count_matrix([[roles[role]] for role in self.roles], len(roles))
        allowed = np.zeros((len(roles), len(names)))
        for role, number in roles.items():
            allowed[number, [numbers[x] for c in self._codes[role] & used for x in lines[c]]] = 1
        sizes = np.array(list(map(len, self.answers)), float)
        found = coefficients.on_each_code(
            self.counts, sizes, count_matrix(chosen, len(names)), of_role, allowed
        )
        parents = set(self._dimension.parents)
        for n, name in enumerate(names):
            yield OnOneCode(
                round(found.uses[n]),
                100 * float(found.agreement[n]),
                *found.kappas[n],
                *found.ac1s[n],
                is_lopsided=bool(found.is_lopsided[n]),
                dimension=self.name,
                act=name,
                is_parent=name in parents,
            )


def _coefficients(
    dimensions: Sequence[_Compared], as_yes_or_no: bool, ratings: list[Rating], times: list[int]
) -> tuple[Coefficients, dict[str, Coefficients]]:
    """Return the agreement in these dimensions together, for all rows and for each role's."""
    rows, agreeing = Counter[str | None](), defaultdict[str | None, float](float)
    by_coders = Counter[tuple[str | None, int]]()
    for number, rating in enumerate(ratings):
        for size in {len(one.of_rating.get(number, ())) for one in dimensions}:
            by_coders[rating.role, size] += times[number]
        is_alike: dict[tuple[str, str], bool] = {}
        for dimension in dimensions:
            for (one, a), (other, b) in combinations(dimension.of_rating.get(number, ()), 2):
                is_alike[one, other] = a == b and is_alike.get((one, other), True)
        if is_alike:
            rows[rating.role] += times[number]
            agreeing[rating.role] += times[number] * sum(is_alike.values()) / len(is_alike)

    def of(found: Decisions, whose: Sequence[str | None]) -> Coefficients:
        count, alike = sum(rows[role] for role in whose), sum(agreeing[role] for role in whose)
        ac1, is_lopsided = coefficients.ac1(found)
        kappa, alpha = coefficients.kappa(found), coefficients.alpha(found)
        size = coefficients.commonest_coders(found)
        kappa_rows = sum(by_coders[role, size] for role in whose)
        figures = (*kappa, *alpha, *ac1)
        return Coefficients(count, 100 * alike / count, *figures, is_lopsided, kappa_rows, size)

    decided = Decisions.joined([dimension.decided(as_yes_or_no) for dimension in dimensions])
    roles = np.array([role for dimension in dimensions for role in dimension.roles], object)
    by_role = {role: of(decided.only(roles == role), [role]) for role in sorted(filter(None, rows))}
    return of(decided, list(rows)), by_role


def _by_coder(
    dimensions: Sequence[_Compared], as_yes_or_no: bool, coders: list[str]
) -> dict[str, float | None]:
    tables = defaultdict[tuple[str, str], Counter[tuple[Hashable, Hashable]]](Counter)
    for dimension in dimensions:
        times = dimension.counts.sum(0).astype(int).tolist()
        for answers, codes, n in zip(dimension.answers, dimension.decisions, times, strict=True):
            for (one, a), (other, b) in combinations(answers, 2):
                table = tables[one, other]
                if as_yes_or_no:
                    both = len(set(a).intersection(b))
                    table[True, True] += n * both
                    table[True, False] += n * (len(a) - both)
                    table[False, True] += n * (len(b) - both)
                    table[False, False] += n * (int(codes) - len(a) - len(b) + both)
                else:
                    table[a, b] += n
    sums, weights = dict.fromkeys(coders, 0.0), dict.fromkeys(coders, 0)
    for pair, table in tables.items():
        first, second, total = Counter[Hashable](), Counter[Hashable](), table.total()
        for (answer, other_answer), n in table.items():
            first[answer] += n
            second[other_answer] += n
        by_chance = sum(first[answer] * second[answer] for answer in first) / total**2
        if by_chance < 1:
            observed = sum(table[answer, answer] for answer in first) / total
            for coder in pair:
                sums[coder] += total * (observed - by_chance) / (1 - by_chance)
                weights[coder] += total
    return {coder: sums[coder] / weights[coder] if weights[coder] else None for coder in coders}


def _on_cuts(dialogues: list[AlignedDialogue], kept: Mapping[Rating, Rating]) -> OnOneLabel | None:
    """Return Fleiss' (1971) kappa for a cut against none, over the gaps between words."""
    if all(len(set(rating.cuts.values())) < 2 for rating in kept.values()):
        return None
    cuts, agreeing, decisions = 0, 0.0, 0
    for dialogue in dialogues:
        for text, original in zip(dialogue.texts, dialogue.ratings, strict=True):
            if rating := kept.get(original):
                decisions += len(rating.acts) * max(count_words(text) - 1, 0)
                if (size := len(rating.cuts)) > 1:
                    decisions += size
                    cuts += (here := sum(rating.cuts.values()))
                    agreeing += here * (here - 1) / (size - 1)
    observed, by_chance = agreeing / cuts, cuts / decisions
    return OnOneLabel(cuts, 100 * observed, (observed - by_chance) / (1 - by_chance))
