"""Measures an assistant by simulated calls."""

import logging
from collections import Counter
from collections.abc import Mapping
from itertools import cycle, islice
from typing import Unpack

from turnlab.api import transfer
from turnlab.api.arguments import CorpusLike, PathLike, Reading, loaded, read_options
from turnlab.api.evaluation import Scores
from turnlab.api.prediction import ModelLike, load
from turnlab.assistant.generation import generated_calls
from turnlab.assistant.voices import RecordedVoice
from turnlab.corpora import NAMED
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.inference.fair_tests import unlearned
from turnlab.inference.simulation import Simulator
from turnlab.metrics.scorer import Scorer
from turnlab.system.progress import ProgressCallback, reporting_to, tracked
from turnlab.tasks import Task

log = logging.getLogger(__name__)


def simulate(
    model: ModelLike,
    corpus: CorpusLike | None = None,
    *,
    calls: int = 1000,
    asr: bool = False,
    hypotheses: int | None = None,
    seed: int = 0,
    output: PathLike | None = None,
    overwrite: bool = False,
    database: PathLike | None = None,
    options: Mapping[str, str] | None = None,
    store: PathLike | None = None,
    trust_code: bool = False,
    device: str | None = None,
    progress: ProgressCallback | None = None,
    **reading: Unpack[Reading],
) -> Scores:
    """Let simulated callers talk to a model, and return `success`, `turns` and `false_statements`.

    The callers have the goals and the turns of a corpus's test dialogues: by default, of the named
    corpus that the model learned from. Without one, their goals are drawn from the table. With
    `asr` the model hears n-best lists, cut to `hypotheses` entries. The calls are written to
    `output`.
    """
    if calls < 1 or (hypotheses is not None and (hypotheses < 1 or not asr)):
        raise UserError("--calls and --hypotheses must be 1 or more, and --hypotheses needs --asr")
    target = transfer.named_output(output, None, overwrite)
    if target:
        target.check([])
    ready = load(
        model,
        store,
        trust_code=trust_code,
        device=device,
        database=database,
        encoding=read_options(reading).encoding,
    )
    if not {Task.STATE, Task.RESPONSE} <= set(ready.tasks) or ready.domain is None:
        raise UserError(
            "callers need a model that tracks the state and replies from a table: an assistant, or "
            "a chain such as TRACKER+REPLIES with --database"
        )
    if corpus is None and ready.corpus not in NAMED:
        title, goals = "goals from its table", generated_calls(ready.domain, "test", calls)
    else:
        found = loaded(
            ready.corpus if corpus is None else corpus, read_options(reading), options, None
        )
        test = [dialogue for dialogue in found.dialogues if dialogue.split == "test"]
        title, goals = found.title, list(unlearned(test or found.dialogues, ready.seen, {}))
    if asr and all(turn.asr is None for dialogue in goals for turn in dialogue.turns):
        raise UserError("--asr needs a corpus whose user turns have recogniser output")
    simulator = Simulator(ready.domain, [_cut(dialogue, hypotheses) for dialogue in goals], asr)
    if not (goals := list(filter(Task.SIMULATION.is_labelled, simulator.dialogues))):
        raise UserError(
            f"{title} has no goals that the model hasn't learned from: {Task.SIMULATION.needs}"
        )

    counts, played = Counter[str](), []
    with reporting_to(progress):
        for number, goal in enumerate(
            tracked(islice(cycle(goals), calls), "Calling", calls, "calls")
        ):
            outcome = simulator.play(
                session := ready.session(), goal, f"{seed} {number // len(goals)}"
            )
            counts.update(outcome, n=1)
            if target:
                about = {"goal": Task.SIMULATION.goal(goal), "simulation": outcome}
                played.append(session.dialogue.replace(id=f"call-{number + 1}", **about))
    if isinstance(voice := simulator.voice, RecordedVoice) and voice.written_turns:
        log.info(
            "%d of %d turns were generated in English, as the corpus has no turn with that "
            "meaning.",
            voice.written_turns,
            voice.written_turns + voice.real_turns,
        )
    if target:
        target.write(played)
    stored = {Task.SIMULATION.count_prefix + name: count for name, count in counts.items()}
    return Scores(Scorer((Task.SIMULATION,)), stored, title, goals)


def _cut(dialogue: Dialogue, hypotheses: int | None) -> Dialogue:
    return dialogue.replace(
        turns=[t.replace(asr=t.asr and t.asr[:hypotheses]) for t in dialogue.turns]
    )
