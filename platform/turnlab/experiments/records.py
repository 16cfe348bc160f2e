"""What a recipe's runs hold: their names, parameters, tags and files (docs/tracking.md)."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import yaml

from turnlab.dialogue import Dialogue
from turnlab.experiments.evaluation import Choice, Evaluation
from turnlab.experiments.outcome import Outcome, outcome_key
from turnlab.experiments.plan import Plan, Variant
from turnlab.metrics.scorer import Scorer
from turnlab.tasks import Task
from turnlab.tracking.references import log_references
from turnlab.tracking.runs import OUTCOME_FILE, Run, closing_run, create_run

JOB_TAG = "job.key"


@dataclass(frozen=True)
class Records:
    """Writes and reads the children of one parent run. Plain data, so workers can be sent it."""

    plan: Plan
    parent: Run
    experiment_id: str
    tags: dict[str, str]
    keep_text: bool
    """Whether references and predictions, which hold the transcripts, may enter the store."""

    def run_name(self, variant: Variant, seed: int, fold: str | None) -> str:
        of_fold = "" if fold is None else f" fold={fold}"
        return f"{variant.name or self.plan.recipe.name}{of_fold} seed={seed}"

    @contextmanager
    def child(
        self, variant: Variant, seed: int, fold: str | None, first_stage: str | None
    ) -> Iterator[Run]:
        tags = self.tags | {"variant": variant.name or self.plan.recipe.name}
        tags[JOB_TAG], name = outcome_key(variant, seed, fold), self.run_name(variant, seed, fold)
        optional = {"fold": fold, "first_stage.source": first_stage}
        run = create_run(self.parent.store, self.experiment_id, name, tags, self.parent.id)
        with closing_run(run):
            run.log_params(parameters(self.plan, variant) | {"seed": seed})
            run.log_params({key: value for key, value in optional.items() if value})
            yield run

    def log_outcome(self, run: Run, outcome: Outcome) -> None:
        fields = ("seed", "fold", "tasks", "chosen", "totals")
        own = {name: getattr(outcome, name) for name in fields}
        run.log_json(OUTCOME_FILE, {"variant": outcome.variant.name, **own})

    def finished(self, keys: Collection[str] | None = None) -> dict[str, Outcome]:
        """What earlier attempts have done, by key. A run counts once it is FINISHED."""
        variants, outcomes = {variant.name: variant for variant in self.plan.variants}, {}
        for stored in self.parent.children("status = 'FINISHED'"):
            if (key := stored.data.tags.get(JOB_TAG)) and (keys is None or key in keys):
                run = Run(self.parent.store, stored.info.run_id)
                fields = json.loads(run.read_text(OUTCOME_FILE))
                fields["variant"] = variants[fields["variant"]]
                fields["tasks"] = tuple(map(Task, fields["tasks"]))
                outcomes[key] = Outcome(run_id=run.id, **fields)
        return outcomes

    def close_attempts(self, keys: Collection[str]) -> None:
        for stored in self.parent.children("status = 'RUNNING'"):
            if stored.data.tags.get(JOB_TAG) in keys:
                Run(self.parent.store, stored.info.run_id).end("KILLED")

    def example(self, outcome: Outcome) -> Dialogue | None:
        """A dev dialogue as the model annotated it."""
        if not self.keep_text:
            return None
        lines = Run(self.parent.store, outcome.run_id).read_text("predictions/dev.jsonl")
        return Dialogue.model_validate_json(lines.partition("\n")[0])

    def log_choice(
        self, run: Run, variant: Variant, seed: int, choice: Choice, first_stage: str | None
    ) -> None:
        run.log_params({f"model.{name}": value for name, value in choice.settings.items()})
        if choice.settings:
            run.log_json("choices.json", choice.tried)
        config = {
            "model": vars(variant.decoder(choice.settings)),
            **({"first_stage": {"source": first_stage}} if first_stage else {}),
            "data": self.plan.data,
            "trainer": variant.trainer,
            "seeds": [seed],
            "select": f"dev/{variant.select}",
            "threads": self.plan.recipe.threads,
        }
        run.log_text("config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))

    def log_evaluation(self, run: Run, part: str, evaluation: Evaluation) -> None:
        references = evaluation.exam.references
        signatures = signature_tags(part, evaluation.scorer, references)
        run.set_tags(signatures)
        run.log_metrics({f"{part}/{name}": score for name, score in evaluation.scores.items()})
        rows = (
            {"id": dialogue.id, "split": dialogue.split, "counts": counts}
            for dialogue, counts in zip(references, evaluation.counts, strict=True)
        )
        run.log_text(f"counts/{part}.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
        if self.keep_text:
            run.log_dialogues(f"predictions/{part}.jsonl", evaluation.predictions())
            for signature in signatures.values():
                log_references(self.parent.store, self.experiment_id, signature, references)


def signature_tags(part: str, scorer: Scorer, references: Sequence[Dialogue]) -> dict[str, str]:
    return {f"signature.{part}.{task}": own for task, own in scorer.signatures(references).items()}


def parameters(plan: Plan, variant: Variant) -> dict[str, Any]:
    """The settings by their keys on the command line, but for those yet to be chosen on dev."""
    sections: Mapping[str, Mapping[str, Any]] = {
        "model": {"class_path": variant.model.class_path, **variant.model.init_args},
        "data": plan.data,
        "trainer": variant.trainer,
    }
    flat = {f"{name}.{k}": v for name, section in sections.items() for k, v in section.items()}
    flat |= {"select": f"dev/{variant.select}", "threads": plan.recipe.threads}
    unchosen = {f"model.{name}" for name in variant.choices[0]}
    return {key: value for key, value in flat.items() if key not in unchosen}
