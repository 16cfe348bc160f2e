"""What `turnlab transcribe` does: recordings to dialogues, and n-best lists for given turns."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path, PurePosixPath
from queue import SimpleQueue
from typing import NamedTuple, Unpack

from turnlab.api import transfer
from turnlab.api.arguments import PathLike, Reading, read_options
from turnlab.dialogue import Dialogue, Hypothesis
from turnlab.errors import FilesSkipped, UserError, missing_extra
from turnlab.formats.batch import read_batch
from turnlab.formats.inputs import find_files, with_sound_paired
from turnlab.formats.reading import ReadOptions, Source
from turnlab.formats.recordings import log_notes
from turnlab.formats.sound_links import Link, linked, links_of
from turnlab.speech import cache
from turnlab.speech.cache import Entry
from turnlab.speech.models import model_folder
from turnlab.speech.process import BadRecording, Transcriber, transcriber
from turnlab.speech.settings import (
    Settings,
    Stretch,
    Transcript,
    default_model,
    is_recording,
    require_engine,
)
from turnlab.system.progress import ProgressCallback, reporting_progress, reporting_to

log = logging.getLogger(__name__)


def transcribe(
    *paths: PathLike,
    output: PathLike | None = None,
    to: str | None = None,
    overwrite: bool = False,
    model: str | None = None,
    language: str | None = None,
    speakers: int | None = None,
    full_lists: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    progress: ProgressCallback | None = None,
    **reading: Unpack[Reading],
) -> list[Dialogue]:
    """Transcribe recordings, and return their dialogues.

    Given a transcript with times, this fills in each turn's `asr` from the recording instead.

    With an `output`, the dialogues are written there and not returned. If some files can't be read,
    the others are then still written, and `FilesSkipped` is raised.
    """
    settings = Settings(
        model or default_model(), language and language.lower(), speakers, full_lists
    )
    target = transfer.named_output(output, to, overwrite)
    files, options = list(map(Path, paths)), read_options(reading)
    work = Transcription(files, settings, options, workers, ray, target.path if target else None)
    with reporting_to(progress):
        if target is None:
            heard = list(work)
            if work.skipped:
                raise UserError(work.skipped[0])
            return heard
        target.check([*filter(Path.is_file, files), *(file.path for file in work.files)])
        if (first := next(dialogues := iter(work), None)) is None:
            raise UserError(
                "\nerror: ".join(work.skipped) or "no speech was heard, so nothing is written"
            )
        target = transfer.beside_if_incomplete(target, work.skipped)
        target.write(transfer.noting_losses(chain([first], dialogues), target))
    log.info("Wrote %s.", target.path)
    if work.skipped:
        raise FilesSkipped(work.skipped)
    return []


def clear_transcripts(*paths: PathLike, **reading: Unpack[Reading]) -> int:
    """Delete the cached transcripts of these recordings, or of all, and return their number."""
    files = [file.path for file in find_files(list(map(Path, paths)), read_options(reading))]
    if not (recordings := list(filter(is_recording, files))) and files:
        raise UserError(f"{paths[0]}: there is no recording")
    count = cache.clear(recordings or None)
    log.info("Cached transcripts deleted from %s: %s.", cache.cache_folder(), f"{count:,}")
    return count


class _Job(NamedTuple):
    path: Path
    given: tuple[Stretch, ...] | None = None
    """The turns to decode, if the recording has a transcript."""


@dataclass
class Transcription:
    """The recordings and transcripts below some paths. Iterating it gives their dialogues."""

    paths: Sequence[Path]
    settings: Settings
    reading: ReadOptions = field(default_factory=ReadOptions)
    workers: int | None = None
    ray: str | None = None
    output: Path | None = None
    """An earlier run's output may lie among the inputs, and is then not read as one."""
    skipped: list[str] = field(default_factory=list)
    """What is wrong with each file that has been left out so far."""

    def __post_init__(self) -> None:
        require_engine("transcribing")
        if self.workers is not None and self.workers < 1:
            raise UserError("workers must be 1 or more")
        output = self.output and self.output.resolve()
        self.files = [
            file
            for file in find_files(self.paths, self.reading)
            if not (
                file.is_in_folder
                and output
                and file.path.resolve().is_relative_to(output)
                and not is_recording(file.path)
            )
        ]

    def __iter__(self) -> Iterator[Dialogue]:
        sources = with_sound_paired(self.files)
        transcripts = [source for source in sources if not is_recording(source.path)]
        recordings = [
            file
            for source in sources
            if is_recording(source.path)
            for file in source.sides.values() or [source]
        ]
        labelled: list[Dialogue] = []
        if transcripts:
            with read_batch(transcripts, self.reading) as batch:
                labelled, self.skipped = _with_recordings(list(batch), recordings), batch.skipped
        used = {link.path.resolve() for dialogue in labelled for link in links_of(dialogue)}
        recordings = [file for file in recordings if file.path.resolve() not in used]
        jobs = [job for dialogue in labelled for _, job in _jobs(dialogue)]
        if used and not (jobs or recordings):
            raise UserError(
                f"{min(used)} is the audio of a transcript that has no times. To transcribe it "
                "afresh, name the recording alone."
            )
        if not (jobs or recordings):
            raise UserError(
                f"{self.paths[0]}: there is no recording. A transcript's recording must be named "
                "like its file or its dialogue."
            )
        failed = self._run([*jobs, *(_Job(file.path) for file in recordings)])
        if untouched := [dialogue.id for dialogue in labelled if not _jobs(dialogue)]:
            log.warning(
                "warning: dialogues left unchanged, as they have no recording or no times: %s, "
                "such as '%s'.",
                f"{len(untouched):,}",
                untouched[0],
            )
        yield from (self._with_lists(dialogue) for dialogue in labelled)
        if heard := with_sound_paired([file for file in recordings if file.path not in failed]):
            heard[0].left_out = {} if transcripts else sources[0].left_out
            with read_batch(heard, replace(self.reading, speech=self.settings)) as batch:
                self.skipped += batch.skipped
                yield from batch

    def _with_lists(self, dialogue: Dialogue) -> Dialogue:
        turns = list(dialogue.turns)
        for positions, job in _jobs(dialogue):
            if not (heard := Entry(job.path).read(self.settings, job.given)):
                continue
            log_notes(job.path, heard)
            for position, stretch in zip(positions, job.given or (), strict=True):
                asr = [
                    Hypothesis(text=text, score=score) for text, score in heard.lists[stretch.key]
                ]
                turns[position] = turns[position].replace(asr=asr)
        return dialogue.replace(turns=turns)

    def _run(self, jobs: Sequence[_Job]) -> set[Path]:
        """Fill the cache with what it lacks. Returns the files that failed."""
        from turnlab.speech.sound import seconds_of

        seconds, failed = dict[_Job, float](), set[Path]()

        def fail(job: _Job, problem: object) -> None:
            self.skipped.append(str(problem))
            failed.add(job.path)

        for job in jobs:
            try:
                if not Entry(job.path).read(self.settings, job.given):
                    seconds[job] = seconds_of(job.path)
            except UserError as error:
                fail(job, error)
            except OSError as error:
                fail(job, f"{job.path}: {error.strerror}")
        if done := len(jobs) - len(seconds) - len(failed):
            log.info("Recordings that were transcribed before: %d of %d.", done, len(jobs))
        if not seconds:
            return failed
        total, shown = round(sum(seconds.values())), dict.fromkeys(seconds, 0)
        with reporting_progress("Transcribing", total, "seconds") as advance:

            def report(job: _Job, share: float) -> None:
                if steps := round(seconds[job] * share) - shown[job]:
                    shown[job] += steps
                    advance(units=steps)

            for job, outcome in (self._on_ray if self.ray else self._here)(list(seconds), report):
                report(job, 1)
                if isinstance(outcome, Transcript):
                    Entry(job.path).write(outcome, job.given)
                else:
                    fail(job, outcome)
        return failed

    def _here(
        self, jobs: list[_Job], report: Callable[[_Job, float], None]
    ) -> Iterator[tuple[_Job, Transcript | str]]:
        if (count := min(self.workers or 1, len(jobs))) == 1:
            with transcriber() as whisper:
                for job in jobs:
                    yield job, _outcome(whisper, job, self.settings, partial(report, job))
            return
        model_folder(self.settings.model)  # One download, with its progress bar.
        free, transcribers = SimpleQueue[Transcriber](), [Transcriber(1) for _ in range(count)]
        for whisper in transcribers:
            free.put(whisper)

        def work(job: _Job) -> tuple[_Job, Transcript | str]:
            whisper = free.get()
            try:
                return job, _outcome(whisper, job, self.settings)
            finally:
                free.put(whisper)

        threads = ThreadPoolExecutor(count)  # Each only waits for a transcriber's process.
        try:
            for future in as_completed([threads.submit(work, job) for job in jobs]):
                yield future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for whisper in transcribers:
                whisper.close()

    def _on_ray(
        self, jobs: list[_Job], report: Callable[[_Job, float], None]
    ) -> Iterator[tuple[_Job, Transcript | str]]:
        if find_spec("ray") is None:
            raise missing_extra("--ray", "ray")
        from turnlab.tracking.work_files import WorkFiles
        from turnlab.training.executors.executor import Resources, Worker  # These import PyTorch.
        from turnlab.training.executors.ray_cluster import RayExecutor

        # The nodes ask for each recording by its whole path, so the folder is of no consequence.
        worker = Worker(None, WorkFiles(Path.cwd()), Resources(threads=1, gpus=0, code_by_class={}))
        waiting, running = deque(jobs), dict[Future[Transcript | str], _Job]()
        with RayExecutor(worker, self.workers, self.ray or "") as executor:
            while waiting or running:
                while waiting and len(running) < executor.slots:
                    name = str((job := waiting.popleft()).path.resolve())
                    running[executor.submit(_hear_on_node, name, job, self.settings)] = job
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    job = running.pop(future)
                    try:
                        yield job, future.result()
                    except executor.worker_deaths as error:
                        if isinstance(cause := getattr(error, "cause", None), UserError):
                            raise cause from None
                        yield (
                            job,
                            f"{job.path}: its worker process died. The same command tries again.",
                        )


def _outcome(
    whisper: Transcriber,
    job: _Job,
    settings: Settings,
    advance: Callable[[float], object] = lambda share: None,
) -> Transcript | str:
    """Return the transcript, or what is wrong with the file."""
    try:
        return whisper.hear(job.path, settings, job.given, advance)
    except BadRecording as error:
        return str(error)


def _hear_on_node(name: str, job: _Job, settings: Settings) -> Transcript | str:
    from turnlab.training.executors.executor import current_worker

    with current_worker.get().files.reading(name) as path, transcriber(threads=1) as whisper:
        outcome = _outcome(whisper, job._replace(path=path), settings)
    return outcome.replace(str(path), str(job.path)) if isinstance(outcome, str) else outcome


def _with_recordings(dialogues: list[Dialogue], recordings: Sequence[Source]) -> list[Dialogue]:
    """Give a dialogue without a recording the one that is named after its id, or its speakers'."""
    by_name: dict[str, list[Path]] = defaultdict(list)
    for path in (file.path.absolute() for file in recordings):
        by_name[path.stem].append(path)

    def find(dialogue: Dialogue) -> list[Path]:
        name, speakers = PurePosixPath(dialogue.id).name, {turn.speaker for turn in dialogue.turns}
        names = [
            name,
            *(f"{name}{mark}{speaker}" for speaker in sorted(speakers) for mark in "_- ."),
        ]
        found = [path for name in names for path in by_name.get(name, [])]
        if len(found) > 1 and not all(any(_is_side(p, s) for s in speakers) for p in found):
            raise UserError(
                f"both {found[0]} and {found[1]} could be the recording of '{dialogue.id}'"
            )
        return found

    return [
        dialogue
        if links_of(dialogue) or not (paths := find(dialogue))
        else linked(dialogue, list(map(Link, paths)))
        for dialogue in dialogues
    ]


def _is_side(path: Path, speaker: str) -> bool:
    return path.parent.name == speaker or path.stem.endswith(speaker)


def _jobs(dialogue: Dialogue) -> list[tuple[list[int], _Job]]:
    """Yield the positions of the timed turns in each of its recordings, with their job."""
    links, jobs = links_of(dialogue), []
    for path, offset in links:
        given = {
            position: Stretch(turn.speaker, turn.start_time - offset, turn.end_time - offset)
            for position, turn in enumerate(dialogue.turns)
            if turn.start_time is not None
            and turn.end_time is not None
            and (len(links) == 1 or _is_side(path, turn.speaker))
        }
        if given and path.is_file():
            jobs.append((list(given), _Job(path, tuple(given.values()))))
    return jobs
