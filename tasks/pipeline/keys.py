"""Joins a source, its settings and its corrections into a pipeline, and works out every key."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from ...configs.corrections import Correction, Mark, Mask, as_entry, names_in
from ...errors import UsageError
from ...media.sources import OPEN_END, Source
from ...store.keys import key_of, result_id_of, stage_of
from ...store.store import Store
from ..devices import gpu_errors
from ..model_settings import model_settings
from ..stage import Gate, Outputs, Stage
from ..stage_inputs import StageInputs
from ..stages import STAGES
from ..stages.common.frames import AREA_ARRAYS, SHOTS, Frames
from ..stages.common.idle import SHOTS_FROM_IDLE
from ..stages.common.imported_flow import imported_flow
from ..units import Blocks, FlowOrigin, Scan, Unit, WholeVideo, Windows
from .corrections import (
    adds,
    in_order,
    index_of,
    with_correcting_stages,
)
from .joining import joined
from .settings import Settings, load_settings
from .source import identify
from .steps import ALL_FRAMES, Pipeline, Span, Step
from .survey import as_set, chosen_content, frames_content, surveyed


class _Declared(NamedTuple):
    """A stage with its settings, before it is joined to what it reads."""

    stage: Stage[Any]
    values: dict[str, Any]
    content: Any
    """What its key has besides its inputs."""
    unit: Unit
    compute: Callable[[StageInputs], Outputs]
    is_users: bool
    class_names: Mapping[int, str] = {}


def make_pipeline(
    source: Source,
    settings: Settings,
    store: Store,
    *,
    span: Span = ALL_FRAMES,
    given: Mapping[int, np.ndarray] | None = None,
    corrections: Sequence[Correction] = (),
    flow_folder: Path | None = None,
    outputs: Sequence[str] | None = None,
) -> Pipeline:
    """Work out every key. `given` has the user's masks by source frame, which `corrections` lack.

    It leaves out the stages that neither the products nor the user's own stages need. `outputs`
    names the only products that are wanted, besides the timeline and any corrections of ids.
    """
    frames = settings.sections["frames"]
    assert isinstance(frames, Frames)
    source, key = identify(as_set(source, frames), store)
    source, footage = joined(source, store) if source.videos else (source, [key])
    if frames.stream > 1:  # To the store and to the exports, it is another video.
        footage = [key_of(each, frames.stream) for each in footage]
    video_key = footage[0]
    if flow_folder and frames.step > 1:
        raise UsageError("--flow is between consecutive frames, so it cannot be used with --step.")
    taken = range(span[0], OPEN_END, frames.step)
    masks = {index_of(frame, taken): mask for frame, mask in sorted((given or {}).items())}
    ordered = in_order(masks, corrections, taken)
    source = surveyed(source, footage[-1], span, frames, store)
    declared: list[_Declared] = []
    contents: list[object] = [video_key]
    sections = {**settings.sections, **model_settings(settings.sections)}
    detected: dict[int, str] = {}
    """The classes of the latest detector."""

    for stage in with_correcting_stages(settings.stages):
        if stage.takes:
            if any(isinstance(each, stage.takes) for each in ordered):
                if stage.name in settings.stages:
                    raise UsageError(
                        f"Corrections use a built-in stage called {stage.name}. Rename yours."
                    )
                compute = partial(_compute, stage.compute, section := stage.settings())
                names = names_in(each for each in ordered if isinstance(each, stage.takes))
                unit = stage.unit_for(section)
                declared.append(_Declared(stage, {}, {}, unit, compute, False, names))
            continue
        name = stage.name
        if name == "class_votes" and not detected:  # A user's detector need not name any.
            continue
        if name == "probes" and _replaces_motion(settings):
            continue
        is_from_idle = stage is SHOTS and "idle" in settings.stages
        stage: Stage[Any] = SHOTS_FROM_IDLE if is_from_idle else stage
        section = stage.pin(sections[name])
        values, unit = section.model_dump(mode="json"), stage.unit_for(section)
        compute = partial(_compute_on_gpu if stage.gpu else _compute, stage.compute, section)
        content = values
        if name == "frames":
            content = frames_content(source, frames)
            stage = replace(
                stage, writes={**stage.writes, **(AREA_ARRAYS if source.analysed else {})}
            )
        if user_stage := settings.user_stages.get(name):
            compute = partial(user_stage.compute, settings=values)
            content = [values, user_stage.name, user_stage.code]
        if name == "flow" and flow_folder:
            if user_stage:
                raise UsageError(f"Give either --flow or the stage {user_stage.path}.")
            compute, content = imported_flow(flow_folder.absolute(), source, span[0], store)
        names = _class_names(stage, section)
        if "detections" in (name, stage.role):
            detected = names
        if name == "class_votes":
            names = detected
            content = [content, sorted(names.items())]
        # A survey depends on the frames taken, so what it finds is no setting.
        chosen = chosen_content(source, frames) if name == "frames" else content
        contents.append([name, stage.version, chosen])
        if isinstance(unit, Blocks) and (unit.follows_pace or unit.reach > 1):
            unit = replace(unit, flow_origin=_flow_origin(settings, flow_folder))
        if isinstance(unit, Blocks) and unit.follows_pace and (gap := source.survey.gap) > 1:
            unit, origin = replace(unit, gap=gap), unit.flow_origin
            content = [content, gap] if origin == "preset" else [content, gap, origin]
        declared.append(_Declared(stage, values, content, unit, compute, bool(user_stage), names))

    former_ids = store.former_ids(video_key)

    def result_id(name: str, *parts: Any) -> str:
        found = result_id_of(video_key, name, *parts)
        return former_ids.get(found, found)

    def extent(files: int = len(footage)) -> list[Any]:
        """Which frames are taken, of which files."""
        starts = [str(part.start) for part in source.parts[:files]]
        return [*span, footage[files - 1], starts] if starts else [*span]

    def steps_with(some: Sequence[Correction], marks_skip_idle: bool) -> dict[str, Step]:
        return _join(declared, result_id, extent(), some, marks_skip_idle=marks_skip_idle)[0]

    def build(*, marks_skip_idle: bool) -> Pipeline:
        steps, ids = _join(declared, result_id, extent(), ordered, marks_skip_idle=marks_skip_idle)
        wanted = {
            ids[stage.name]
            for stage, *_ in declared
            if stage.product
            and (outputs is None or stage.name in outputs or stage.timeline or stage.takes)
        }
        needed = _needed(steps, [*wanted, *(steps[name].id for name in settings.user_stages)])
        steps = {name: step for name, step in steps.items() if step.id in needed}
        ids = {name: key for name, key in ids.items() if key in needed or name == "given"}
        read = {result_id for step in steps.values() for result_id in step.inputs.values()}
        products = [n for n, step in steps.items() if step.id in wanted or step.id not in read]
        return Pipeline(
            source,
            footage,
            span,
            masks,
            settings,
            steps,
            ids,
            key_of(contents),
            products,
            steps_with,
            lambda files: _join(declared, result_id, extent(files), ())[0],
            ordered,
        )

    pipeline = build(marks_skip_idle=True)
    applied = [each for step in pipeline.steps.values() for each in step.corrections]
    if unapplied := [each for each in ordered if isinstance(each, Mark) and each not in applied]:
        is_replaced = any(isinstance(unapplied[0], each.stage.takes or ()) for each in declared)
        solver = "Your solver" if is_replaced else f"Preset {settings.preset}"
        raise UsageError(
            f"{solver} takes masks and id edits, but no points, boxes or strokes. "
            "Use --mask, or --preset default, fast or best."
        )
    if "idle" in pipeline.steps and any(map(adds, ordered)):
        return replace(pipeline, unskipped=build(marks_skip_idle=False))
    return pipeline


def _join(
    declared: Sequence[_Declared],
    result_id: Callable[..., str],
    extent: Sequence[Any],
    corrections: Sequence[Correction],
    *,
    marks_skip_idle: bool = True,
) -> tuple[dict[str, Step], dict[str, str]]:
    """The steps, and the result that each name and role stands for after the last."""
    ids: dict[str, str] = {}
    steps: dict[str, Step] = {}
    labelled: dict[str, bool] = {}
    """By id, the results that depend on a solver, and whether they skip idle frames."""
    taken_by: dict[str, set[int]] = {}
    """By id, the places in `corrections` of those on which a result depends."""

    for stage, values, content, unit, compute, is_users, class_names in declared:
        name, inputs = stage.name, _inputs(stage, unit, ids)
        own = [i for i, each in enumerate(corrections) if isinstance(each, stage.takes or ())]
        if stage.takes and not own:
            continue
        taken = sorted(set(own).union(*(taken_by[each] for each in inputs.values())))
        # A user's correction, solver or filter may mark something in frames that look idle.
        marks_idle = not marks_skip_idle and any(adds(corrections[i]) for i in taken)
        solved = [labelled[each] for each in inputs.values() if each in labelled]
        skips_idle = stage.skips_idle and "idle" in ids and not marks_idle and all(solved)
        reads = _reads(stage, unit, inputs, is_users=is_users)
        if name == "masks" and not is_users and _is_by_pixel(steps[stage_of(inputs["scores"])]):
            reads = tuple(each for each in reads if each != stage_of(inputs["superpixels"]))
        if skips_idle or (stage.locates_change and "idle" in ids):
            inputs["idle"] = ids["idle"]
        content = [as_entry(corrections[i]) for i in own] or content
        if own and taken[-len(own) :] != own:  # A later correction may overrule one of its own.
            content = [content, [taken.index(i) for i in own]]
        key = result_id(name, stage.version, content, extent if name == "frames" else inputs)
        ids[name] = ids[stage.role or name] = key
        taken_by[key] = set(taken)
        if solved or (stage.role or name) in ("scores", "masks", "objects"):
            labelled[key] = skips_idle
        steps[name] = Step(
            name,
            key,
            inputs,
            stage.version,
            values,
            stage.writes,
            unit,
            compute,
            stage.gpu,
            reads,
            skips_idle,
            stage.decoded,
            stage.timeline,
            stage.bytes_per_pixel,
            tuple(corrections[i] for i in taken),
            _depends_on(stage, unit, [steps[each] for each in reads]),
            stage.corrects,
            class_names,
            _gate(stage, inputs),
        )
        masks = {i: each for i, each in enumerate(corrections) if isinstance(each, Mask)}
        if name == "frames" and masks:
            ids["given"] = result_id("given", key, [(m.frame, m.file) for m in masks.values()])
            taken_by[ids["given"]] = set(masks)
    return steps, ids


def _reads(
    stage: Stage[Any], unit: Unit, inputs: Mapping[str, str], *, is_users: bool
) -> tuple[str, ...]:
    """Every stage has the frames as an input, but a built-in window may need only their size."""
    is_fed = isinstance(unit, Scan) or (unit == Blocks() and set(inputs) <= {"frames"})
    if stage.decoded and not is_fed:
        raise UsageError(
            f"The stage {stage.name} is `decoded`, so it may read only frames, in plain `Blocks()`."
        )
    reads_frames = "frames" in stage.reads or is_users or isinstance(unit, Blocks)
    unplanned = ("given",) if reads_frames else ("given", "frames")
    return tuple(stage_of(key) for name, key in inputs.items() if name not in unplanned)


def _is_by_pixel(solver: Step) -> bool:
    return "score" in solver.writes and len(solver.writes["score"].dims) == 2


def _gate(stage: Stage[Any], inputs: Mapping[str, str]) -> Gate | None:
    if not stage.gate or stage.gate.stage not in inputs:
        return None
    return stage.gate._replace(reads=[stage_of(inputs[n]) for n in stage.gate.reads if n in inputs])


def _depends_on(
    stage: Stage[Any], unit: Unit, read: Sequence[Step]
) -> Literal["shot", "earlier shots", "video"]:
    upstream = {step.depends_on for step in read if step.corrections}
    if not stage.within_shot or isinstance(unit, WholeVideo) or "video" in upstream:
        return "video"
    is_chained = isinstance(unit, Windows) and unit.chain == "forward"
    return "earlier shots" if is_chained or "earlier shots" in upstream else "shot"


def _inputs(stage: Stage[Any], unit: Unit, ids: Mapping[str, str]) -> dict[str, str]:
    # The frames fix the length and size of every result, and the cuts fix its windows.
    names = [*stage.reads, *stage.may_read, "frames"]
    names += ["shots"] if isinstance(unit, Windows) else []
    return {name: ids[name] for name in names if name in ids}


def _replaces_motion(settings: Settings) -> bool:
    """Whether a stage of the user's stands in for one of those that `probes` may spare."""
    names = list(settings.stages)
    later = names[names.index("flow") : names.index("subtraction") + 1]
    own = (settings.stages[name] for name in settings.user_stages)
    return any(each.name in STAGES or each.role for each in own if each.name in later)


def _flow_origin(settings: Settings, flow_folder: Path | None) -> FlowOrigin:
    own = (settings.stages[name] for name in settings.user_stages)
    if flow_folder or any("flow" in (stage.name, stage.role) for stage in own):
        return "user"
    is_usual = settings.sections["flow"] == load_settings(settings.preset).sections["flow"]
    return "preset" if is_usual else "settings"


def _class_names(stage: Stage[Any], settings: Any) -> dict[int, str]:
    """Each as one line of printable text."""
    names = stage.class_names(settings) if stage.class_names else {}
    return {
        int(number): "".join(each if each.isprintable() else " " for each in name).strip()
        for number, name in sorted(names.items())
    }


def _needed(steps: Mapping[str, Step], wanted: Iterable[str]) -> set[str]:
    needed = set(wanted)
    for step in reversed(list(steps.values())):
        if step.id in needed:
            needed.update(step.inputs.values())
    return needed


def _compute(
    function: Callable[[StageInputs, Any], Outputs], settings: Any, inputs: StageInputs
) -> Outputs:
    return function(inputs, settings)


def _compute_on_gpu(
    function: Callable[[StageInputs, Any], Outputs], settings: Any, inputs: StageInputs
) -> Outputs:
    with gpu_errors():
        yield from function(inputs, settings)
