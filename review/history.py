"""A review's corrections with undo and redo, and its choice of exports. All is saved at once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from filelock import FileLock, Timeout
from pydantic import AfterValidator, BaseModel, ConfigDict, create_model

from ..configs.corrections import Correction, load_corrections, save_corrections
from ..configs.options import Amounts, parse_kept
from ..errors import UsageError
from ..tasks.pipeline.steps import Pipeline
from ..tasks.runs.saved import review_path, saved_path

MOST_STEPS = 200

Corrections = tuple[Correction, ...]


class _Choice(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    exports: list[str] = []
    keep: list[Annotated[int | str, AfterValidator(parse_kept)]] = []
    class_name: str | None = None
    background: str | None = None
    lines: list[str] = []
    zones: list[str] = []
    scale: str | None = None
    start: str | None = None
    include: list[str] = []


if TYPE_CHECKING:
    ExportChoice = _Choice
else:
    _amounts = {each.name: (each.type | None, None) for each in fields(Amounts)}
    ExportChoice = create_model("ExportChoice", __base__=_Choice, **_amounts)
    """The fields are those of a `Request`."""


class _Record(BaseModel):
    video: str
    location: str
    file: str | None = None
    """The corrections file whose steps these are, relative to this record."""
    corrections: list[Correction] = []
    """Each only once, however many steps have it."""
    steps: list[list[int]] = []
    position: int = 0
    choice: ExportChoice = ExportChoice()


class History:
    """The corrections file decides. An edit of it by another program becomes a step."""

    def __init__(self, file: Path, record: Path, pipeline: Pipeline) -> None:
        self.file, self._record = file, record
        self._footage, self._location = pipeline.footage, str(pipeline.source.path.resolve())
        self._file_name = ascii(os.path.relpath(file.resolve(), record.resolve()))
        self._steps: list[Corrections] = []
        self._position = 0
        self.choice = ExportChoice()

    @classmethod
    @contextmanager
    def open(cls, pipeline: Pipeline, out: Path, file: Path | None = None) -> Iterator[Self]:
        name = pipeline.source.name
        record = out / review_path(name)
        history = cls(file or out / saved_path(name), record, pipeline)
        for folder in (record.parent, history.file.parent):
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise UsageError(
                    f"{folder}: cannot save the review there ({error.strerror}). Choose another -o."
                ) from None
        try:
            lock = FileLock(record.with_suffix(".lock")).acquire(blocking=False)
        except Timeout:
            raise UsageError(
                f"{name} is being reviewed in {out} already. Use that page, or stop its command."
            ) from None
        with lock:
            history._restore(is_named=bool(file))
            history.reread()
            yield history

    @property
    def corrections(self) -> Corrections:
        return self._steps[self._position]

    def has_had(self) -> set[Correction]:
        """The corrections of all steps, also those that were undone."""
        return set({id(each): each for step in self._steps for each in step}.values())

    def neighbour(self, by: int) -> Corrections | None:
        """What an undo (-1) or a redo (1) would lead to."""
        at = self._position + by
        return self._steps[at] if 0 <= at < len(self._steps) else None

    def reread(self) -> None:
        found = tuple(load_corrections(self.file)) if self.file.exists() else ()
        if not self._steps or found != self.corrections:
            self.push(found, is_written=self.file.exists())

    def push(self, corrections: Corrections, *, is_written: bool = False) -> None:
        steps = [*self._steps[: self._position + 1][-MOST_STEPS:], corrections]
        self._go_to(steps, len(steps) - 1, is_written=is_written)

    def move(self, by: int) -> None:
        self._go_to(self._steps, self._position + by)

    def choose(self, choice: ExportChoice) -> None:
        self._save_record(self._steps, self._position, choice)
        self.choice = choice

    def _go_to(self, steps: list[Corrections], position: int, *, is_written: bool = False) -> None:
        """A change that cannot be saved is not made."""
        self._save_record(steps, position, self.choice)
        if not is_written:
            save_corrections(self.file, steps[position])
        self._steps, self._position = steps, position

    def _save_record(self, steps: list[Corrections], position: int, choice: ExportChoice) -> None:
        # By identity, since hashing every stroke of every step would take long.
        distinct = {id(each): each for step in steps for each in step}
        numbers = {key: number for number, key in enumerate(distinct)}
        record = _Record(
            video=self._footage[-1],
            location=ascii(self._location),
            file=self._file_name,
            corrections=list(distinct.values()),
            steps=[[numbers[id(each)] for each in step] for step in steps],
            position=position,
            choice=choice,
        )
        draft = self._record.with_suffix(".part")
        draft.write_text(record.model_dump_json(), "utf-8")
        draft.replace(self._record)

    def _restore(self, *, is_named: bool) -> None:
        """A record that is missing or damaged costs only the undo steps."""
        record = None
        with suppress(FileNotFoundError, ValueError, IndexError):
            read = _Record.model_validate_json(self._record.read_bytes())
            steps = [tuple(read.corrections[number] for number in step) for step in read.steps]
            record = read, steps, steps[read.position]
        if record is None:
            return
        read, steps, latest = record
        if read.video in self._footage:
            self.choice = read.choice
            if read.file == self._file_name or not (read.file or is_named):
                self._steps, self._position = steps, read.position
        elif latest and not is_named and self.file.exists():
            raise UsageError(
                f"{self.file} was saved for another video of that name, at {read.location}. "
                "Choose another output folder, or name a file with --corrections."
            )
