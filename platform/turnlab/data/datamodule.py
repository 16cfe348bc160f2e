"""The DataModule that serves every model."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

from lightning import LightningDataModule, Trainer
from lightning.fabric.utilities.data import sized_len
from torch.utils.data import DataLoader

from turnlab.analysis.integrity import require_whole_audit
from turnlab.annotator import Annotator, UsesCodebook, UsesTable
from turnlab.assistant.domain import Domain
from turnlab.assistant.generation import generated_calls
from turnlab.assistant.logs import fitted
from turnlab.codebook import Codebook, Takes
from turnlab.corpora import Corpus, load_corpus, ontology
from turnlab.corpora.levels import cut_levels
from turnlab.data.details import without_details
from turnlab.data.dialogue_model import DialogueModel, needs_trainer
from turnlab.data.splits import (
    DevUse,
    Division,
    Partition,
    add_to_training,
    divide,
    divide_for_audit,
    limit_training,
)
from turnlab.dialogue import SPLITS, Dialogue
from turnlab.errors import UserError
from turnlab.formats import rows_as_segments
from turnlab.formats.codebooks.files import read_codebook
from turnlab.formats.layout import as_layout
from turnlab.formats.reading import DEFAULT_ENCODING, Blanks, ReadOptions
from turnlab.inference.answering import input_tasks
from turnlab.inference.column_drafts import DraftColumn
from turnlab.inference.devices import without_gradients
from turnlab.inference.evaluation import Counted, EvalSet
from turnlab.inference.fair_tests import Audit, as_coded, without_audit
from turnlab.inference.schemes import at_levels, has_codes, require_learner_of_codes, scheme_of
from turnlab.inference.views import (
    accept_drafts,
    checked_segments,
    input_view,
    require_answers_to_read,
    training_view,
    without_answers,
)
from turnlab.labels import is_composite
from turnlab.metrics.scorer import Scorer
from turnlab.metrics.torch_metric import DialogueMetric
from turnlab.tasks import Task
from turnlab.text.fingerprints import corpus_fingerprint, fingerprint, words_fingerprint

log = logging.getLogger(__name__)

_MOST_UNLABELLED_TURNS = 10_000


class MetricEvalSet(EvalSet):
    """Scores through torchmetrics, as all training and testing does."""

    def count(self, scorer: Scorer, answered: Sequence[Dialogue]) -> Counted:
        # Each process of a fit scores all of dev, so there is nothing to gather from the others.
        metric = DialogueMetric(scorer, sync_on_compute=False)
        metric.update(self.references, answered)
        return metric.counts(), {name: float(score) for name, score in metric.compute().items()}


class DialogueDataModule(LightningDataModule):
    """Loads and divides a corpus. The model makes batches of the dialogues it may learn from."""

    def __init__(
        self,
        corpus: str | None = None,
        options: dict[str, str] | None = None,
        folds: int | None = None,
        group: str | None = None,
        train_dialogues: int | None = None,
        levels: int | None = None,
        given_segments: bool = False,
        drafts: bool = False,
        encoding: str = DEFAULT_ENCODING,
        columns: dict[str, str] | None = None,
        roles: dict[str, str] | None = None,
        format: str | None = None,
        test_fold: int | None = None,
        recode: dict[str, str] | None = None,
        database: str | None = None,
        wording: str | None = None,
        generated_calls: int = 0,
        keep_details: bool = False,
        codebook: str | None = None,
        blanks: Blanks | None = None,
        takes: Takes | None = None,
        layout: str | None = None,
    ) -> None:
        """Describe the data. Nothing is read before `load` or a Trainer asks for it.

        Args:
            corpus: A corpus's name, or the path of a file or folder.
            options: A named corpus's options, as `turnlab corpus list` shows them.
            folds: Cross-validate over this many folds, whatever splits the corpus has.
            group: A field of the dialogues. Those that share its value stay in one split.
            train_dialogues: Train on only this many, for a learning curve. Dev and test stay.
            levels: Keep only this many colon-separated levels of each act.
            given_segments: Evaluate on the references' segments, and report accuracy.
            drafts: Treat drafts as labels.
            encoding: The text encoding of the corpus's files.
            columns: A table's own names for columns such as dialogue, speaker, text and act.
            roles: By speaker's name, such as user or system. `*` stands for all others.
            format: Read a file as this whatever its ending, and of a folder only such files.
            test_fold: With folds, train and test only the one with this number.
            recode: New names for acts. An empty name leaves those rows unlabelled.
            database: A table or SQLite file with a row for each thing on offer.
            wording: A YAML file with other words for the table's columns and values, and replies.
            generated_calls: Add this many calls to training, generated in English from the table.
            keep_details: Let a response model learn and repeat single callers' names and numbers.
            codebook: A file with the codes, their dimensions and their rules.
            blanks: Whether an empty cell is not yet coded (skip), or has no code (none).
            takes: How many codes a segment has, where neither the file nor a codebook shows it.
            layout: A template for transcripts' lines, or a file with one and columns and roles.
        """
        super().__init__()
        if database is None and (generated_calls or wording):
            raise UserError("name the table of what is on offer, with --data.database FILE")
        if corpus is None and generated_calls < 1:
            raise UserError(
                "name a corpus with --data.corpus: a path, or one of `turnlab corpus list`"
            )
        self._database, self._wording, self._generated_calls = database, wording, generated_calls
        self._keep_details = keep_details
        self.domain: Domain | None = None
        if folds is not None and folds < 2:
            raise UserError("data.folds must be 2 or more, or null")
        for name, count in {"levels": levels, "train_dialogues": train_dialogues}.items():
            if count is not None and count < 1:
                raise UserError(f"data.{name} must be 1 or more, or null")
        self._source, self._options, self._has_corpus = (
            str(corpus or database),
            options,
            bool(corpus),
        )
        self._reading = ReadOptions(
            encoding,
            columns=columns or {},
            roles=roles or {},
            format=format,
            recode=recode or {},
            codebook=read_codebook(Path(codebook).expanduser(), encoding) if codebook else None,
            blanks=blanks,
            takes=takes,
            layout=as_layout(layout) if layout else None,
        )
        self._folds, self._group, self._levels, self._drafts = folds, group, levels, drafts
        self.given_segments, self._train_dialogues = given_segments, train_dialogues
        self._test_fold, self._is_loaded = test_fold, False
        self._prepared: Annotator | None = None
        self._finishes_model = False
        self._eval_sets: dict[str, EvalSet] = {}
        self._tuning_sets: dict[str | None, dict[str, EvalSet]] = {}
        self.wrap_train_loader: Callable[[Iterable[Any], Trainer], Iterable[Any]] | None = None

    def load(
        self, tasks: Sequence[Task], dev_use: DevUse = DevUse.ALWAYS, reads: Sequence[Task] = ()
    ) -> None:
        """Read the corpus, and divide the dialogues that have labels for the tasks.

        A column of drafts that a model `reads` is never taken for a person's labels.
        """
        columns = (name for task in reads if isinstance(task, DraftColumn) for name in task.names)
        self._reading = replace(self._reading, draft_columns=tuple(columns))
        self.corpus, generated = self._read()
        dialogues = self.corpus.dialogues
        if self._levels:
            dialogues = [cut_levels(dialogue, self._levels) for dialogue in dialogues]
        tested = dialogues if list(tasks) == [Task.ACTS] and not self._folds else []
        require_whole_audit(tested)
        audit = Audit.of(tested)
        dialogues = [without_audit(dialogue) for dialogue in dialogues]
        for task in tasks:
            task.check_labels(dialogues, self._source)
        if self._drafts:
            dialogues = [accept_drafts(dialogue, tasks) for dialogue in dialogues]
        dialogues, is_picked = as_coded(dialogues, Task.ACTS in tasks)
        self.has_codes = Task.ACTS in tasks and has_codes(dialogues + audit.references)
        self.codebook = Codebook()
        if self.has_codes or (Task.ACTS in tasks and self._reading.codebook):
            # A code that only drafts have is none of the scheme's.
            checked = [training_view(d, partial_turns=True) for d in dialogues + audit.references]
            self.codebook = scheme_of(checked, at_levels(self.corpus.codebook, self._levels))
        labelled = [d for d in dialogues if any(task.is_labelled(d) for task in tasks)]
        begun = [
            dialogue
            for dialogue in (dialogues if Task.ACTS in tasks else [])
            if any(turn.is_partly_checked for turn in dialogue.turns)
            and not any(task.is_labelled(dialogue) for task in tasks)
        ]
        self.unlabelled = _unlabelled(dialogues) if self.codebook else []
        is_ready = list(tasks) == [Task.ACTS] and self._reading.codebook and self.unlabelled
        self.has_only_codebook = bool(is_ready and not (labelled or begun))
        if not self.has_only_codebook:
            for task in tasks:
                self._require_labels(task, dialogues + audit.references + generated)
            if not any(task.is_labelled(d) for task in tasks for d in dialogues + audit.references):
                self._require_labels(tasks[0], dialogues)
        if Task.ACTS in tasks and not audit.references:
            _refuse_codebook(labelled, self._source)
        self.fingerprint = corpus_fingerprint(
            labelled + begun + audit.references + generated + self.unlabelled
        )
        if self.domain:
            self.fingerprint = fingerprint([self.fingerprint, self.domain.to_json()])
        if self.codebook:
            self.fingerprint = fingerprint([self.fingerprint, self.codebook.to_json().decode()])
        self.division = self._divide(labelled, is_picked, audit, dev_use)
        add_to_training(self.division, begun, self._group)
        if self._train_dialogues:
            limit_training(self.division, self._train_dialogues)
        for train in {id(p.train): p.train for p in self.division.by_fold.values()}.values():
            train += generated  # Partitions may share a list.
        if self._has_corpus and not (self.corpus.public or self.has_only_codebook):
            self.division.notes += _remarks(
                dialogues if self._drafts else self.corpus.dialogues,
                len(labelled) + len(begun),
                tasks,
            )
        self.partition: Partition = self.division.partitions[0]
        self._is_loaded = True

    def _read(self) -> tuple[Corpus, list[Dialogue]]:
        """Return the corpus, fitted to any table, and the generated calls that training adds."""
        if self._database is None:
            return load_corpus(self._source, self._options, self._reading, in_recipe=True), []
        self.domain = domain = Domain.read(self._database, self._wording, self._reading.encoding)
        log.info("%s", domain.summary())
        generated = generated_calls(domain, "train", self._generated_calls)
        if self._has_corpus:
            corpus = load_corpus(self._source, self._options, self._reading, in_recipe=True)
            return replace(
                corpus, dialogues=[fitted(d, domain) for d in corpus.dialogues]
            ), generated
        for split in SPLITS[1:]:
            generated += generated_calls(domain, split, max(self._generated_calls // 6, 5))
        return Corpus(
            domain.database.title, generated, caveat="generated, model-labelled calls"
        ), []

    def _divide(
        self,
        labelled: list[Dialogue],
        is_picked: Callable[[Dialogue], bool],
        audit: Audit,
        dev_use: DevUse,
    ) -> Division:
        if self.has_only_codebook:
            division = Division({None: Partition([], [], audit.references)}, audit_rows=audit.rows)
            division.notes += filter(None, [audit.note])
            return division
        fair, picked = ([d for d in labelled if is_picked(d) == kind] for kind in (False, True))
        needed = self._folds or (2 if dev_use is DevUse.NEVER else 3)
        if audit.references or (picked and len(fair) < needed):
            division = divide_for_audit(fair, picked, audit.references, self._group, dev_use)
            division.audit_rows = audit.rows
            division.notes.append(
                f"The test is the audit: {audit.rows:,} rows, which no model learns from."
                if audit.references
                else "There is no test score, since rows that were picked as doubtful are not a "
                "fair test. To get one, check whole dialogues, or draw an audit with `predict "
                "--audit 200`."
            )
        else:
            public, test_fold = self.corpus.public, self._test_fold
            division = divide(fair, self._folds, self._group, public, test_fold, dev_use)
            add_to_training(division, picked, self._group)
            if picked:
                division.notes.append(
                    "Dialogues used for training but not for testing, as their checked rows may "
                    f"have been picked as doubtful: {len(picked):,}."
                )
        division.notes += filter(None, [audit.note])
        return division

    def describe(self) -> str:
        """Return the corpus's title and sizes, and a line for each note on its division."""
        train, dev, test = map(len, vars(self.partition).values())
        of_dev = f", {dev} dev" if dev else ""
        sizes = f"{self.corpus.title}: {train} train{of_dev} and {test} test dialogues"
        if self.has_only_codebook:
            sizes = f"{self.corpus.title}: a codebook, and {len(self.unlabelled):,} dialogues "
            sizes += "without labels" + " but for an audit" * bool(self.division.audit_rows)
        elif self.division.audit_rows:
            sizes = f"{self.corpus.title}: {train} train{of_dev} dialogues, and an audit"
        elif (folds := len(self.division.scored)) > 1:
            sizes += f" in the first of {folds} folds"
        elif self._test_fold:
            sizes += f" in fold {self._test_fold}, the only fold that is tested"
        return "\n".join([sizes, *self.division.notes])

    def for_fold(self, fold: str | None) -> Self:
        """Return a DataModule on the same loaded corpus, which serves one of `division.by_fold`."""
        module = copy(self)
        module.partition = self.division.by_fold[fold]
        # Trials share their eval sets, as building them costs half as much as an HMM's decoding.
        is_shared = fold in self.division.tuning
        module._eval_sets = self._tuning_sets.setdefault(fold, {}) if is_shared else {}
        return module

    def eval_sets(self, model: Annotator | None = None) -> dict[str, EvalSet]:
        """Return `dev` and `test` and, where they have recogniser output, `dev_asr` and `test_asr`.

        A model that reads the answers of the transcripts can't be scored on the last two.
        """
        parts = {"dev": self.partition.dev, "test": self.partition.test}
        for name, dialogues in [] if model and input_tasks(model) else list(parts.items()):
            parts[f"{name}_asr"] = [d for d in dialogues if any(t.asr is not None for t in d.turns)]
        return {
            name: self._eval_sets.setdefault(
                name,
                MetricEvalSet(dialogues, self.given_segments, name.endswith("_asr"), self.codebook),
            )
            for name, dialogues in parts.items()
            if dialogues
        }

    def prepare_model(self, model: Annotator) -> None:
        """Let a model `prepare` on the training dialogues. A plain Trainer does this in `setup`."""
        if not self._is_loaded:
            self.load(model.tasks, reads=model.reads)
        if self.has_codes and Task.ACTS in model.tasks:
            require_learner_of_codes(type(model), self.codebook)
        if isinstance(model, UsesCodebook):
            model.codebook, model.unlabelled = self.codebook, self.unlabelled
        partial_turns = model.learns_from_partial_turns
        for task in input_tasks(model):
            task.check_labels(self.corpus.dialogues, self._source)
        shown = model.tasks, model.reads
        self._train = [
            training_view(require_answers_to_read(d, input_tasks(model)), partial_turns, *shown)
            for d in self.partition.train
        ]
        for task in model.tasks:
            if not (any(map(task.is_labelled, self._train)) or self.suffices_for(type(model))):
                raise UserError(f"the training dialogues have no {task}: {task.needs}")
        if Task.RESPONSE in model.tasks and not (self.corpus.public or self._keep_details):
            self._train = without_details(self._train)
        if isinstance(model, UsesTable):
            model.ontology = (
                ontology(self._source, self._options or {}) if self.corpus.public else {}
            )
            if self.domain:
                model.use_domain(self.domain)
        model.prepare(self._train)
        self._prepared = model

    def suffices_for(self, kind: type[Annotator]) -> bool:
        """Tell whether there is only a codebook, and this kind of model needs no more."""
        return self.has_only_codebook and issubclass(kind, UsesCodebook) and not kind.needs_labels

    def conclude(self, model: Annotator) -> None:
        """Let a trained model `conclude` on dev. After a plain Trainer, `teardown` does this."""
        with without_gradients(model):
            model.conclude(self._dev(model))

    def setup(self, stage: str) -> None:
        model = self._model
        if not self._is_loaded:
            self.load(model.tasks, reads=model.reads)
        if stage == "fit":
            if self._prepared is not model:
                self.prepare_model(model)
                self._finishes_model = True
            model.train()

    def teardown(self, stage: str) -> None:
        """Leave the model ready to annotate, just as its stored form would be."""
        if stage == "fit" and self._finishes_model:
            self.conclude(model := self._model)
            model.restore(model.export().as_stored())
            model.eval()

    def train_dataloader(self) -> Iterable[Any]:
        batches = self._loader(self._train, training=True)
        if needs_trainer(self._model) and sized_len(batches) == 0:
            raise UserError(f"{type(self._model).__name__}.batches gave nothing to train on")
        assert self.trainer is not None
        return self.wrap_train_loader(batches, self.trainer) if self.wrap_train_loader else batches

    def val_dataloader(self) -> Iterable[Any]:
        return self._loader(self._dev(self._model), training=False)

    def test_dataloader(self) -> Iterable[EvalSet]:
        return _as_loader([self.eval_sets()["test"]])

    def predict_dataloader(self) -> Iterable[EvalSet]:
        return self.test_dataloader()

    def _loader(self, dialogues: list[Dialogue], training: bool) -> Iterable[Any]:
        make_batches = partial(self._model.batches, dialogues, training=training)
        batches = make_batches()
        return _EachEpoch(make_batches) if isinstance(batches, Iterator) else _as_loader(batches)

    def _dev(self, model: Annotator) -> list[Dialogue]:
        return [
            training_view(dialogue, False, model.tasks, model.reads)
            for dialogue in self.partition.dev
        ]

    @property
    def _model(self) -> DialogueModel:
        assert self.trainer is not None
        return cast(DialogueModel, self.trainer.lightning_module)

    def _require_labels(self, task: Task, dialogues: Sequence[Dialogue]) -> None:
        if any(map(task.is_labelled, dialogues)):
            return
        if task is Task.ACTS and any(t.is_partly_checked for d in dialogues for t in d.turns):
            raise UserError(
                f"no turn in {self._source} is checked in all its rows, so there is nothing to "
                "test a model on. Check some whole turns, in two dialogues or more."
            )
        if any(task.is_labelled(accept_drafts(dialogue, [task])) for dialogue in dialogues):
            raise UserError(
                f"all {task} in {self._source} are drafts. Mark the {task.per}s that you have "
                f"checked ({task.how_to_check}), or add --data.drafts true."
            )
        raise UserError(
            f"{self._source} has no {task} to learn from: {task.remedy(dialogues)}"
            + ". Without labels, `auto` can start from a --data.codebook." * (task is Task.ACTS)
        )


def _unlabelled(dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    """Return the views of a sample of the dialogues without labels, with each row as a segment."""
    views, room = [], _MOST_UNLABELLED_TURNS
    for dialogue in sorted(dialogues, key=words_fingerprint):
        if room > 0 and dialogue.split != "test" and not checked_segments([dialogue]):
            views.append(input_view(rows_as_segments(without_answers(dialogue))))
            room -= len(dialogue.turns)
    return views


def _refuse_codebook(labelled: Sequence[Dialogue], source: str) -> None:
    """Refuse a codebook that was given as the corpus, in which each label occurs only once."""
    acts = [act for dialogue in labelled for act in dialogue.acts()]
    are_rows = len(labelled) == 1 or all(len(dialogue.turns) == 1 for dialogue in labelled)
    if are_rows and len(set(acts)) == len(acts) > 1 and not any(map(is_composite, acts)):
        raise UserError(
            f"{source} has each of its {len(acts):,} acts only once, so no model can be tested on "
            "it. If it is a codebook, name it with --data.codebook, and your transcripts with "
            "--data.corpus. They need no labels."
        )


def _remarks(dialogues: Sequence[Dialogue], labelled: int, tasks: Sequence[Task]) -> Iterator[str]:
    """Say what became of a user's corpus, and how they could get more out of it."""
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    for task in (task for task in tasks if task.has_own_labels):
        asked = [unit for d in dialogues for unit in task.units(d) if task.is_asked(unit)]
        answered = list(filter(task.is_answered, asked))
        drafts = sum(map(task.is_draft, answered))
        yield (
            f"{task.per.capitalize()}s for {task}: {len(answered) - drafts:,} checked, {drafts:,} "
            f"drafts, {len(asked) - len(answered):,} unlabelled. Only checked ones are used for "
            "training and scoring."
        )
    if Task.ACTS in tasks and (partly := sum(turn.is_partly_checked for turn in turns)):
        yield (
            f"Turns that are partly checked: {partly:,}. `auto` and `tagger` learn from their "
            "checked rows, but only whole turns are scored."
        )
    if labelled < len(dialogues):
        yield f"Dialogues left out, as unlabelled or drafts: {len(dialogues) - labelled:,}."
    if not any(turn.evident_role for turn in turns):
        yield (
            "No turn has a role. If the speakers have different roles, such as user and system, "
            "add a 'role' column or --roles 'Sam=system,*=user': models ignore speakers' names."
        )


class _EachEpoch:
    """A generator is spent after one epoch, so the model is asked for a new one."""

    def __init__(self, make_batches: Callable[[], Iterable[Any]]) -> None:
        self._make_batches = make_batches

    def __iter__(self) -> Iterator[Any]:
        return iter(self._make_batches())


def _as_loader(batches: Any) -> Iterable[Any]:
    # Lightning would take a plain list for a list of loaders.
    if isinstance(batches, list):
        return DataLoader(cast(Any, batches), batch_size=None, collate_fn=lambda batch: batch)
    return cast(Iterable[Any], batches)
