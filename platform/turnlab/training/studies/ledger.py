"""A study's trials in Optuna's storage: which are open, what comes next, and how each ended.

The command asks Optuna for trials and tells it their results, so an interrupted trial resumes under
its own number.
"""

import time
import warnings
from collections.abc import Iterator
from typing import Any

import optuna
from optuna.exceptions import ExperimentalWarning
from optuna.pruners import BasePruner
from optuna.samplers import TPESampler
from optuna.trial import FrozenTrial, TrialState

from turnlab.errors import UserError
from turnlab.text.fingerprints import fingerprint, named_files_fingerprints
from turnlab.tracking import importance
from turnlab.tracking.links import run_page_from_optuna
from turnlab.tracking.runs import Run
from turnlab.tracking.study_storage import StudyStorage
from turnlab.training.job import Failure
from turnlab.training.studies.space import Space

_RECORD_EVERY_SECONDS = 10
_NOTE_START = "[Open its run in MLflow]"


class Ledger:
    """The command asks and tells Optuna, so that a trial that was cut off keeps its number."""

    def __init__(self, storage: StudyStorage, name: str, searched: Space) -> None:
        """Opens the study, or creates it. One that sought something else is refused."""
        study, objective = searched.study, searched.objective
        self.storage, self.name, self._seed = storage, name, study.sampler_seed
        self._objective, self._score = objective, searched.score
        self.study = optuna.create_study(
            storage=storage.open(),
            study_name=name,
            direction="maximize" if searched.score.higher_is_better else "minimize",
            load_if_exists=True,
        )
        self._recorded_at = time.monotonic()
        self._began = self._recorded_at - self.study.user_attrs.get("seconds", 0)
        space = study.model_dump(mode="json")["space"] | {"per_act": study.per_act}
        if (earlier := self._first_said("objective", objective)) != objective:
            raise self._refusal(f"has the objective {earlier}, not {objective}")
        if (earlier := self._first_said("space", space)) != space:
            changed = [key for key in earlier | space if earlier.get(key) != space.get(key)]
            raise self._refusal(f"has another space, in {', '.join(changed)}")
        for key in ("pruning", "prune_after", "sampler_seed"):
            if (earlier := self._first_said(key, getattr(study, key))) != getattr(study, key):
                raise self._refusal(f"has {key} set to {earlier}")
        files = named_files_fingerprints(space)
        if self._first_said("files", files) != files:
            raise self._refusal("has a file in its space that has changed since")

    @property
    def id(self) -> int:
        """Its number in the storage, which the dashboard's addresses use."""
        return self.study._study_id

    @property
    def trials(self) -> list[FrozenTrial]:
        every = self.study.get_trials(deepcopy=False)
        return [trial for trial in every if trial.state != TrialState.WAITING]

    @property
    def seconds(self) -> float:
        """Spent on trials by all commands so far."""
        return float(time.monotonic() - self._began)

    @property
    def failures(self) -> list[Failure]:
        failed = [trial for trial in self.trials if trial.state == TrialState.FAIL]
        return [Failure(f"trial {t.number}", t.user_attrs.get("reason", "failed")) for t in failed]

    def require_run(self, run_id: str | None) -> None:
        """Or this command would take the living trials of another store's study for dead ones."""
        if self.study.user_attrs.get("run_id", run_id) != run_id:
            raise self._refusal("belongs to a run that this store doesn't have")

    def begin(self, run_id: str, first_params: dict[str, Any]) -> None:
        self._first_said("run_id", run_id)
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            self.study.set_metric_names([self._objective])  # For the dashboard's axes.
        if not self.study.get_trials(deepcopy=False):
            self.study.enqueue_trial(first_params)

    def link(self, noted: optuna.Study | optuna.Trial, run: Run, experiment_id: str) -> None:
        """Name the MLflow run of the study or a trial, and link to it from the dashboard's note."""
        from optuna_dashboard import get_note, save_note

        page = run_page_from_optuna(run.store, experiment_id, run.id)
        about = f"`{self._objective}`: {self._score.explanation}"
        if isinstance(noted, optuna.Study):
            about += f" {importance.EXPLANATION}"
        # The first paragraph is turnlab's, and any others are the user's.
        earlier = get_note(noted)
        kept = earlier.partition("\n\n")[2] if earlier.startswith(_NOTE_START) else earlier
        if (note := f"{_NOTE_START}({page}). {about}\n\n{kept}") != earlier:
            save_note(noted, note)
        noted.set_user_attr("run_id", run.id)

    def unfinished(self) -> Iterator[optuna.Trial]:
        for trial in self.trials:
            if trial.state == TrialState.RUNNING:
                self._seed_sampler(trial.number)
                yield optuna.Trial(self.study, trial._trial_id)

    def ask(self, number: int) -> optuna.Trial:
        self._seed_sampler(number)
        return self.study.ask()

    def tell(self, trial: optuna.Trial, result: float | Failure | None) -> None:
        """End a trial with its value, its failure, or None if it was pruned."""
        if isinstance(result, Failure):
            trial.set_user_attr("reason", result.reason)
            self.study.tell(trial, state=TrialState.FAIL)
        elif result is None:
            self.study.tell(trial, state=TrialState.PRUNED)
        else:
            self.study.tell(trial, result)

        if time.monotonic() - self._recorded_at > _RECORD_EVERY_SECONDS:
            self.record_time()

    def progress(self, trial: optuna.Trial) -> dict[int, float]:
        """Return what `should_prune` was told of a trial, by step."""
        return self.storage.open().get_trial(trial._trial_id).intermediate_values

    def record_time(self) -> None:
        self._recorded_at = time.monotonic()
        self.study.set_user_attr("seconds", self.seconds)

    def _seed_sampler(self, number: int) -> None:
        """Seed by the trial's number, or resuming would draw the first trials again."""
        self.study.sampler = TPESampler(seed=int(fingerprint([self._seed, number]), 16) % 2**32)

    def _first_said(self, key: str, value: Any) -> Any:
        if key not in self.study.user_attrs:
            self.study.set_user_attr(key, value)
        return self.study.user_attrs[key]

    def _refusal(self, reason: str) -> UserError:
        return UserError(f"the study '{self.name}' {reason}. Start a new one with --name.")


def should_prune(
    storage: StudyStorage, name: str, trial_id: int, pruner: BasePruner, step: int, value: float
) -> bool:
    """Report a trial's score after an epoch or a fold, from whichever process runs it."""
    study = optuna.load_study(study_name=name, storage=storage.open(), pruner=pruner)
    trial = optuna.Trial(study, trial_id)
    if step not in storage.open().get_trial(trial_id).intermediate_values:  # As after a restart.
        trial.report(value, step)
    return trial.should_prune()
