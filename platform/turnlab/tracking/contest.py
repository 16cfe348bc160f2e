"""Scores a candidate against the champion, on dialogues that neither was trained on."""

import json
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlflow.entities.model_registry import ModelVersion

from turnlab.analysis.integrity import require_whole_audit
from turnlab.codebook import Codebook
from turnlab.corpora import load_corpus
from turnlab.corpora.levels import cut_levels
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats import ReadOptions
from turnlab.inference.evaluation import EvalSet
from turnlab.inference.fair_tests import fair_references, unlearned
from turnlab.inference.schemes import (
    described,
    has_codes,
    in_dimensions,
    names_its_dimensions,
    scheme_of,
)
from turnlab.inference.stored_model import StoredModel
from turnlab.metrics.metric import Score
from turnlab.metrics.scorer import Scorer
from turnlab.metrics.significance import Bootstrap, Estimate
from turnlab.system.temporary import temporary_folder
from turnlab.tasks import Task
from turnlab.tracking.model_address import fetch_model
from turnlab.tracking.references import read_references
from turnlab.tracking.registry import run_of
from turnlab.tracking.runs import read_config
from turnlab.tracking.store import Store
from turnlab.tracking.version_files import TEST_TAG, version_tags

log = logging.getLogger(__name__)

LEAST_DIALOGUES = 5
_ENLARGE = "Enlarge the audit with `predict --audit`, check it, and name its file with --on."
_GET_MORE = (
    "Train both versions again with a larger dev split, or label new dialogues and name their "
    "file with --on."
)
FORCE = "--force moves the alias all the same."


class OtherTask(UserError):
    """The candidate can't replace the champion, however well it scores."""


@dataclass(frozen=True)
class ContestCorpus:
    """The labelled dialogues that the user names with `--on`."""

    source: str
    reading: ReadOptions


@dataclass(frozen=True)
class Contest:
    """A candidate's and a champion's scores on the same dialogues."""

    score: Score
    candidate: float
    champion: float
    difference: Estimate
    dialogues: int
    left_out: int
    """How many more were offered, but are training or test dialogues of either model."""
    is_on_asr: bool = False
    advice: str = _GET_MORE
    """How to get a clearer contest."""

    @property
    def is_judged(self) -> bool:
        """Whether there were enough dialogues for a verdict."""
        return self.dialogues >= LEAST_DIALOGUES

    @property
    def objection(self) -> str | None:
        """Why the candidate hasn't won, as the rest of a sentence about it."""
        if not self.is_judged:
            return (
                f"can't be judged on {self.dialogues} dialogues, as a comparison needs "
                f"{LEAST_DIALOGUES} or more. {self.advice}"
            )
        if self.difference.value == 0:
            return "is no better than the champion, which stays."
        if self.difference.includes_zero:
            return f"isn't clearly better than the champion, which stays. {self.advice}"
        if self.score.as_loss(self.difference.value) > 0:
            return "is worse than the champion, which stays."
        return None

    def __str__(self) -> str:
        difference = self.difference
        text = (
            f"{self.score.name} {self.candidate:.2f} against the champion's {self.champion:.2f} on "
            f"{'what was heard of ' * self.is_on_asr}"
            f"{self.dialogues} dialogues: {difference.value:+.2f}, 95% interval "
            f"{difference.low:+.2f} to {difference.high:+.2f}."
        )
        if difference.includes_zero:
            text += " The interval includes zero, so the difference may be chance."
        if self.left_out:
            text += f" Left out, as training or test dialogues: {self.left_out}."
        return text


@dataclass(frozen=True)
class _Contestant:
    model: StoredModel
    tags: dict[str, str]
    data: dict[str, Any]
    """The data settings of its run. Empty, once `mlflow gc` has removed that."""


def hold_contest(
    store: Store,
    candidate: ModelVersion,
    champion: ModelVersion,
    on: ContestCorpus | None,
    trust_code: bool,
    asr: bool = False,
) -> Contest:
    """Score both on the input that the champion is used on: an audit, `on`, or dev dialogues.

    With `asr`, or for a candidate that was chosen on `dev_asr`, that is the recogniser's output.
    """
    with temporary_folder() as scratch:
        new, old = (_fetch(store, v, scratch, trust_code) for v in (candidate, champion))
        if not set(old.model.tasks) <= set(new.model.tasks):
            raise OtherTask(
                f"{new.model.source} is for another task: it answers "
                f"{' and '.join(new.model.tasks)}, and the champion "
                f"{' and '.join(old.model.tasks)}"
            )
        if new.tags.get("data.levels") != old.tags.get("data.levels"):
            raise OtherTask(
                f"{new.model.source} is for another task: its acts have other data.levels"
            )
        ours, theirs = new.model.codebook, old.model.codebook
        lacking = not theirs.is_simple and theirs.dimensions.keys() - ours.dimensions.keys()
        if lacking or (Task.ACTS in old.model.tasks and ours.is_simple != theirs.is_simple):
            raise OtherTask(
                f"{new.model.source} is for another task: its codebook has other dimensions than "
                "the champion's"
            )
        if new.data and old.data and new.data.get("recode") != old.data.get("recode") and not on:
            raise UserError(
                f"{new.model.source} was trained with another data.recode, so its dev dialogues "
                "may have acts that the champion never had. Name a labelled file with --on."
            )
        given_segments = old.tags.get("data.given_segments") == "true"
        selected = [side.tags.get("select", "").partition("/")[::2] for side in (new, old)]
        annotators = [side.model.load(device=None) for side in (new, old)]
        asr, tasks = asr or selected[0][0] == "dev_asr", tuple(annotators[1].tasks)
        scorer = Scorer(tasks, given_segments, asr)
        wanted = [*(name for _, name in selected), tasks[0].metric.selected_on, *scorer.names]
        score = next(name for name in wanted if name in scorer.names)

        task, notes = scorer.task_of(score), list[str]()
        offered = _read(on, new, old) if on else _stored_dialogues(store, new, old, task)
        task.check_labels(offered, on.source if on else "the store")
        is_audit = False
        if task is Task.ACTS:
            if on:  # The store holds only an audit's own turns, which were whole in their run.
                require_whole_audit(offered)
            offered, is_audit = fair_references(offered, notes)
        scheme = Codebook()
        if Task.ACTS in tasks and (has_codes(offered) or not theirs.is_simple):
            scheme = scheme_of(offered, theirs | ours)
            if theirs.is_simple:
                raise UserError(f"the models give each segment one act, but {described(scheme)}")
            offered = in_dimensions(offered, theirs)
            # With many codes, hardly any label is wholly right, however good the model is.
            score = "kappa" if score == Task.ACTS.metric.selected_on else score
        for note in notes:
            log.info("%s", note)
        if asr and not (offered := [d for d in offered if any(t.asr is not None for t in d.turns)]):
            raise UserError("the dialogues to compare on have no recogniser output")
        unseen = labelled = [dialogue for dialogue in offered if task.is_labelled(dialogue)]
        for manifest in (new.model.manifest, old.model.manifest):
            seen = set(manifest.training_dialogues)
            if is_audit:
                unseen = list(unlearned(unseen, seen, manifest.learned_in_part))
            else:
                seen.update(manifest.test_dialogues if on else [])  # No champion is chosen on test.
                unseen = [d for d in unlearned(unseen, seen, {}) if d.split != "test"]
        if not unseen:
            raise UserError(
                f"no dialogue is left to compare on: {len(labelled)} have {task}, and each is a "
                "training or test dialogue. Test dialogues are barred, since choosing a champion "
                f"on them would make its test score too good. {_GET_MORE} {FORCE}"
            )
        eval_set = EvalSet(unseen, given_segments, asr, scheme)
        scored = list(map(eval_set.evaluate, annotators))
    if len({side.scorer.signatures(unseen)[task] for side in scored}) > 1:
        raise OtherTask(f"{new.model.source} defines the labels or scores of {task} differently")
    if score not in scored[0].scores:
        raise UserError(f"the dialogues to compare on have no labels to compute {score} from")
    bootstrap = Bootstrap(scorer, score, range(len(unseen)))
    samples = (bootstrap.sample([dict(enumerate(side.counts))]) for side in scored)
    figures = [side.scores[score] for side in scored]
    left_out = len(labelled) - len(unseen)
    return Contest(
        scorer.score(score),
        figures[0],
        figures[1],
        bootstrap.difference(*samples),
        len(unseen),
        left_out,
        asr,
        _ENLARGE if is_audit else _GET_MORE,
    )


def _fetch(store: Store, version: ModelVersion, scratch: Path, trust_code: bool) -> _Contestant:
    address, run = f"models:/{version.name}/{version.version}", run_of(store, version)
    model = fetch_model(address, store, scratch / str(version.version), trust_code)
    tags = (version_tags(run) if run else {}) | version.tags
    data = read_config(store, run).get("data", {}) if run else {}
    return _Contestant(model, tags, data)


def _read(on: ContestCorpus, new: _Contestant, old: _Contestant) -> list[Dialogue]:
    """Read it as the models' runs read their corpus, with their levels, roles and codes."""
    users = [side for side in (old, new) if side.data.get("corpus") == on.source]
    options = users[0].data["options"] if users else None
    roles = on.reading.roles or (new.data.get("roles") or {}) | (old.data.get("roles") or {})
    recode = on.reading.recode or old.data.get("recode") or {}
    reading = replace(on.reading, roles=roles, recode=recode)
    levels = json.loads(old.tags.get("data.levels", "null"))
    if not (
        reading.codebook
        or levels
        or old.model.codebook.is_simple
        or names_its_dimensions(on.source)
    ):
        codebook, blanks = new.model.codebook | old.model.codebook, old.data.get("blanks")
        reading = replace(reading, codebook=codebook, blanks=reading.blanks or blanks)
    dialogues = load_corpus(on.source, options, reading).dialogues
    return [cut_levels(dialogue, levels) for dialogue in dialogues] if levels else dialogues


def _stored_dialogues(
    store: Store, new: _Contestant, old: _Contestant, task: Task
) -> list[Dialogue]:
    """Return the audit that the candidate was tested on, or else dev dialogues.

    Those are the candidate's, unless it had the champion's corpus in another form, such as lower
    case.
    """
    if new.tags.get(TEST_TAG) == "none":
        raise UserError(
            f"{new.model.source} had only rows that were picked as doubtful, which are not a fair "
            "test. Check an audit (`predict --audit 200`), and name its file with --on."
        )
    same_corpus, same_form = (new.data.get(k) == old.data.get(k) for k in ("corpus", "options"))
    tags = old.tags if same_corpus and not same_form else new.tags
    part = "dev"
    if new.tags.get(TEST_TAG) == "audit":
        tags, part = new.tags, "test"
    signature = tags.get(f"signature.{part}.{task}")
    found = read_references(store, tags["experiment_id"], signature) if signature else None
    if found is None:
        raise UserError(
            "the store doesn't hold the candidate's dialogues. Name a labelled file with --on."
        )
    return found
