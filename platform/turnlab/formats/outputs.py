"""Writes dialogues in the format that a path's ending or the user names, whole or not at all."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from pathlib import Path
from typing import Self

from turnlab.atomic import check_target, staged, staged_files
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError, unknown
from turnlab.formats import dialogue_file
from turnlab.formats.label_studio import writing as label_studio
from turnlab.formats.tables import delimited

_BY_ENDING = {
    ".jsonl": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".xlsx": "xlsx",
    ".eaf": "eaf",
    ".json": "label-studio",
}


@dataclass(frozen=True)
class Output:
    path: Path
    format: str
    overwrite: bool = True

    @classmethod
    def at(cls, path: Path, format: str | None = None, overwrite: bool = True) -> Self:
        if format is not None and format not in _BY_ENDING.values():
            raise unknown("output format", format, _BY_ENDING.values())
        if not (format := format or _BY_ENDING.get(path.suffix.lower())):
            raise UserError(
                f"{path}: the file's name must end in {', '.join(_BY_ENDING)}, "
                "or --to must name its format"
            )
        return cls(path, format, overwrite)

    @property
    def holds_only_acts(self) -> bool:
        return self.format not in ("jsonl", "label-studio")

    @property
    def paths(self) -> list[Path]:
        is_pair = self.format == "label-studio"
        return [self.path, *([label_studio.config_path(self.path)] if is_pair else [])]

    def check(self, inputs: Sequence[Path]) -> None:
        """Refuse it before the work that would fill it."""
        if self.format == "eaf" and self.path.is_dir():
            for file in sorted(self.path.glob("*.eaf")):
                check_target(file, self.overwrite, [own for own in inputs if own.name == file.name])
        else:
            for path in self.paths:
                check_target(path, self.overwrite, inputs)

    def check_size(self, dialogues: int, rows: int) -> None:
        if self.format == "xlsx":
            from turnlab.formats.tables.workbook_writing import require_room

            require_room(rows, self.path)
        if self.format == "eaf" and dialogues > 1 and self.path.is_file():
            raise UserError(f"{self.path} is a file, and {dialogues:,} EAF files need a folder")

    def beside(self) -> Self:
        """For an incomplete output, which replaces nothing."""
        paths = (
            f"{self.path.stem}.partial{n if n > 1 else ''}{self.path.suffix}" for n in count(1)
        )
        outputs = chain([self], (replace(self, path=self.path.with_name(name)) for name in paths))
        free = (output for output in outputs if not any(path.exists() for path in output.paths))
        return replace(next(free), overwrite=False)

    def write(self, dialogues: Iterable[Dialogue], acts: Mapping[str, str] | None = None) -> None:
        """`acts` are offered to whoever corrects it, each with a readable name or with ""."""
        acts = acts or {}
        if self.format == "eaf":
            self._write_eaf(dialogues, acts)
        elif self.format == "label-studio":
            with staged_files(self.path.parent, self.overwrite) as folder:
                label_studio.write(dialogues, folder / self.path.name, acts)
        else:
            with staged(self.path, self.overwrite) as draft:
                self._write_file(dialogues, draft, acts)

    def _write_file(
        self, dialogues: Iterable[Dialogue], path: Path, acts: Mapping[str, str]
    ) -> None:
        if self.format == "jsonl":
            dialogue_file.write(dialogues, path)
        elif self.format == "xlsx":
            from turnlab.formats.tables import workbook_writing  # Its library takes time.

            workbook_writing.write(dialogues, path, acts)
        else:
            delimited.write(dialogues, path, acts, "\t" if self.format == "tsv" else ",")

    def _write_eaf(self, dialogues: Iterable[Dialogue], acts: Mapping[str, str]) -> None:
        """A file holds one dialogue, so several make a folder."""
        from turnlab.formats.elan import writing

        first = list(islice(remaining := iter(dialogues), 2))
        is_file = self.path.suffix.lower() == ".eaf" or self.path.is_file()
        if len(first) == 1 and is_file and not self.path.is_dir():
            with staged(self.path, self.overwrite) as draft:
                writing.write(first[0], draft, acts)
        else:
            with staged_files(self.path, self.overwrite) as folder:
                writing.write_folder(chain(first, remaining), folder, acts)


def write_dialogues(dialogues: Iterable[Dialogue], path: Path) -> None:
    Output.at(path).write(dialogues)
