"""Adds the files that are ready in a tray to their study: all of them, or none."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats.batch import Batch, read_batch
from turnlab.formats.sound_links import Link, linked, links_of
from turnlab.labelling.adopting import allow
from turnlab.labelling.contents import recordings_folder
from turnlab.labelling.opening import LAYOUT, take_in
from turnlab.labelling.previews import Choices, logged, unread
from turnlab.labelling.settlements import is_from_sheet
from turnlab.labelling.tray import Tray, Waiting
from turnlab.labelling.uploads import free_place
from turnlab.labelling.work import Work
from turnlab.system.privacy import make_private
from turnlab.text.fingerprints import words_fingerprint

_REMEMBERED, _MOST_REMEMBERED = "readings", 12


def add_ready(tray: Tray, work: Work, names: Sequence[str], keeps_both: bool) -> list[str]:
    """Add these files with their recordings, take them out of the tray, and say what was done.

    Args:
        keeps_both: Add a call under a new name if the study has other words under its own.
    """
    with tray.lock, logged(logging.INFO) as messages:
        tray.refresh()
        tray.plan()
        files = [tray.file(name) for name in names]
        if not files:
            raise UserError("no file is ready to be added")
        if unready := [file.name for file in files if file.state != "ready"]:
            raise UserError(f"{unready[0]} is no longer ready, so nothing was added")
        has_codebook = any(file.choices.is_codebook for file in files)
        if not has_codebook and any(file.choices.is_codebook for file in tray.files.values()):
            raise UserError("the waiting codebook can't be read. Correct it, or take it away.")
        with ExitStack() as stack:
            batches = [
                (choices, stack.enter_context(batch))
                for choices, batch in _batches(files, tray.codebook)
            ]
            listed = Codebook()
            for _, batch in batches:
                listed |= batch.codebook
            recordings = stack.enter_context(_Recordings(tray))
            dialogues = (
                recordings.kept(_unclashed(work, d) if keeps_both else d)
                for choices, batch in batches
                for d in map(choices.renamed, batch)
            )
            with work.transaction():
                has_segments = any(file.choices.given_segments for file in files)
                codebook = tray.codebook if has_codebook else None
                added = take_in(
                    work,
                    dialogues,
                    listed,
                    codebook,
                    has_segments,
                    keeps_own=True,
                    takes_labels=True,
                )
                for choices, _ in batches:
                    if choices.takes and tray.codebook is None:
                        allow(work, choices.takes)
                for file in files:
                    if file.sound_for and file.source:
                        links = [Link(path) for path in file.source.paths]
                        header = linked(work.header(file.sound_for), links)
                        work.set_header(file.sound_for, recordings.kept(header))
                    if file.table:
                        file.table.add_to(work)
                    else:
                        remember(work, file.name, file.choices)
        # With them go their recordings, and any codebook that theirs has replaced.
        taken = set(names)
        others = (f for f in tray.files.values() if f.reason in taken or f.choices.is_codebook)
        tray.withdraw([*names, *(file.name for file in others)])
        tray.refresh()
    done = [f"New calls: {added:,}."] * bool(batches) + ["The codebook was added."] * has_codebook
    done += [f"Recordings are kept in {recordings.folder.name}."] * bool(recordings.places)
    return [*done, *(message for message in messages if not message.startswith("New dialogues"))]


def remembered(work: Work) -> dict[str, dict[str, Any]]:
    """Return the choices with which files were added, by the name of the first such file."""
    first = {"the first files": {"layout": layout}} if (layout := work.setting(LAYOUT)) else {}
    return first | dict(work.setting(_REMEMBERED, default={}))


def remember(work: Work, name: str, choices: Choices) -> None:
    """Keep choices for later files, without the speakers' names that the user has replaced."""
    roles = {speaker: r for speaker, r in choices.roles.items() if not choices.names.get(speaker)}
    layout = dict(choices.layout)
    if any(choices.names.values()):
        layout.pop("speakers", None)
    kept = choices.model_copy(
        update={"names": {}, "roles": roles, "layout": layout, "is_no_copy": False}
    )
    fields, earlier = kept.model_dump(exclude_defaults=True), remembered(work)
    if fields and not choices.is_codebook and fields not in earlier.values():
        latest = [*earlier.items(), (name, fields)][-_MOST_REMEMBERED:]
        work.set_setting(_REMEMBERED, dict(latest))


def _batches(
    files: Sequence[Waiting], codebook: Codebook | None
) -> Iterator[tuple[Choices, AbstractContextManager[Batch]]]:
    """Files with the same choices are read together, which joins coders' copies of a call."""
    groups: dict[tuple[bool, str], list[Waiting]] = {}
    for file in files:
        if file.report and not (file.choices.is_codebook or file.sound_for or file.table):
            key = (
                file.report.settles,
                file.choices.model_dump_json() + file.name * file.report.settles,
            )
            groups.setdefault(key, []).append(file)
    for _, group in sorted(groups.items(), key=lambda item: item[0][0]):
        choices = group[0].choices
        sources = [unread(file.source) for file in group if file.source]
        options = replace(choices.options(codebook), quiet=True)
        yield choices, read_batch(sources, options, skip_bad=False)


def _unclashed(work: Work, dialogue: Dialogue) -> Dialogue:
    """Return a dialogue under the first name that the work doesn't have for other words."""
    if is_from_sheet(dialogue):
        return dialogue
    words, named = words_fingerprint(dialogue), dialogue
    for number in count(2):
        if (namesake := work.find_dialogue(named)) is None or namesake[1] == words:
            break
        named = dialogue.replace(id=f"{dialogue.id} ({number})")
    return named


class _Recordings:
    """Moves recordings from the tray to the study's folder for them, and back after an error."""

    def __init__(self, tray: Tray) -> None:
        self._tray, self.folder = tray, recordings_folder(tray.work_path)
        self.places: dict[Path, Path] = {}

    def __enter__(self) -> "_Recordings":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        for path, place in self.places.items() if error else ():
            if not path.exists():
                place.replace(path)

    def kept(self, dialogue: Dialogue) -> Dialogue:
        """Return a dialogue whose links lead to the lasting places of its recordings."""
        links = links_of(dialogue)
        if not any(link.path.is_relative_to(self._tray.folder) for link in links):
            return dialogue
        return linked(dialogue, [link._replace(path=self._place(link.path)) for link in links])

    def _place(self, path: Path) -> Path:
        if path not in self.places and path in (file.path for file in self._tray.files.values()):
            self.folder.mkdir(mode=0o700, exist_ok=True)
            place = self.places[path] = free_place(self.folder / path.name, path)
            if not place.exists():
                make_private(path.replace(place))
        return self.places.get(path, path)
