"""Scores a candidate against the champion, on dialogues that neither was trained on."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import Run as StoredRun
from mlflow.entities.model_registry import ModelVersion

from turnlab.corpora import load_corpus
from turnlab.data.levels import cut_levels
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.experiments.evaluation import Exam
from turnlab.fingerprints import words_fingerprint
from turnlab.formats import ReadOptions
from turnlab.metrics.scorer import loss, task_of
from turnlab.metrics.significance import Bootstrap, Estimate
from turnlab.tasks import Task
from turnlab.tracking.model_folder import Fitted, load_model
from turnlab.tracking.references import read_references
from turnlab.tracking.registry import fetch_model, run_of
from turnlab.tracking.store import Store

_USUAL_SCORES = {Task.ACTS: "segdaer", Task.CONCEPTS: "cver", Task.RESPONSE: "bleu"}


@dataclass(frozen=True)
class Given:
    """Labelled dialogues that the user names."""

    corpus: str
    reading: ReadOptions

    def read(self, params: Mapping[str, str]) -> list[Dialogue]:
        """With the levels and roles of the candidate's run, and its options for its own corpus."""
        is_own = params.get("data.corpus") == self.corpus
        options = json.loads(params.get("data.options", "null")) if is_own else None
        roles = self.reading.roles or json.loads(params.get("data.roles", "null")) or {}
        dialogues = load_corpus(self.corpus, options, replace(self.reading, roles=roles)).dialogues
        levels = json.loads(params.get("data.levels", "null"))
        return [cut_levels(dialogue, levels) for dialogue in dialogues] if levels else dialogues


@dataclass(frozen=True)
class Contest:
    score: str
    candidate: float
    champion: float
    difference: Estimate
    dialogues: int
    left_out: int
    """As training or test dialogues."""

    @property
    def is_won(self) -> bool:
        return loss(self.score, self.difference.value) < 0

    def __str__(self) -> str:
        own = self.difference
        text = (
            f"{self.score} {self.candidate:.2f} against the champion's {self.champion:.2f} on "
            f"{self.dialogues} dialogues: {own.value:+.2f}, 95% interval {own.low:+.2f} to "
            f"{own.high:+.2f}."
        )
        if own.includes_zero:
            text += " The interval includes zero, so the difference may be chance."
        if self.left_out:
            text += f" Left out, as training or test dialogues: {self.left_out}."
        return text


def hold_contest(
    store: Store, candidate: ModelVersion, champion: ModelVersion, given: Given | None
) -> Contest:
    """On the given dialogues, or else on the candidate's dev dialogues."""
    with TemporaryDirectory() as scratch:
        new, old = (_fetched(store, version, Path(scratch)) for version in (candidate, champion))
        if not set(old.tasks) <= set(new.tasks):
            raise UserError(
                f"{new.source} is for another task: it answers {' and '.join(new.tasks)}, "
                f"and the champion {' and '.join(old.tasks)}"
            )
        run, rival = (run_of(store, version) for version in (candidate, champion))
        params = run.data.params if run else {}
        if run and rival and params.get("data.levels") != rival.data.params.get("data.levels"):
            raise UserError(f"{new.source} is for another task: its acts have other data.levels")
        score = params.get("select", "").removeprefix("dev/")
        if not score or task_of(score) not in old.tasks:
            score = _USUAL_SCORES[old.tasks[0]]
        task, seen = task_of(score), {*new.training_dialogues, *old.training_dialogues}
        if given:  # No champion is chosen on test.
            seen.update(new.test_dialogues, old.test_dialogues)
        offered = _dev_dialogues(store, run, task) if given is None else given.read(params)
        labelled = [dialogue for dialogue in offered if task.is_labelled(dialogue)]
        unseen = [d for d in labelled if d.split != "test" and words_fingerprint(d) not in seen]
        if not unseen:
            raise UserError(
                f"no dialogue is left to compare on: {len(labelled)} have {task}, and each is a "
                "training or test dialogue. Name a labelled file of other dialogues with --on."
            )
        exam = Exam(unseen, given_segments=params.get("data.given_segments") == "true")
        scored = [exam.evaluate(load_model(fitted.folder)) for fitted in (new, old)]
    if score not in scored[0].scores:
        raise UserError(f"the dialogues to compare on have no labels to compute {score} from")
    bootstrap = Bootstrap(score, range(len(unseen)))
    samples = (bootstrap.sample([dict(enumerate(own.counts))]) for own in scored)
    ours, theirs = (own.scores[score] for own in scored)
    left_out = len(labelled) - len(unseen)
    return Contest(score, ours, theirs, bootstrap.difference(*samples), len(unseen), left_out)


def _fetched(store: Store, version: ModelVersion, scratch: Path) -> Fitted:
    address = f"models:/{version.name}/{version.version}"
    return Fitted(fetch_model(address, store, scratch / str(version.version)), address)


def _dev_dialogues(store: Store, run: StoredRun | None, task: Task) -> list[Dialogue]:
    signature = run.data.tags.get(f"signature.dev.{task}") if run else None
    found = read_references(store, run.info.experiment_id, signature) if run and signature else None
    if found is None:
        raise UserError(
            "the store doesn't hold the candidate's dev dialogues. Name a labelled file with --on."
        )
    return found
