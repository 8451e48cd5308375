"""All that is needed to use a store of an earlier format. No chunk is rewritten."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING

from .group import BAD_DATA
from .keys import result_id_of, stage_of

if TYPE_CHECKING:
    from .store import Store


def upgrade(store: "Store", old_format: int) -> None:
    """Safe to repeat, so a killed upgrade starts again."""
    for video_key in store.video_keys():
        if old_format == 1:
            _make_scales_real(store, video_key)
        if ids := find_former_ids(store, video_key):
            store.objects.put(f"renamed/{video_key}", json.dumps(ids).encode())


def find_former_ids(store: "Store", video_key: str) -> dict[str, str]:
    """The ids of a video's masks of formats 1 and 2, by those that they would get today.

    Their keys held the setting `ignore`. They keep their ids, from which those of all later stages
    and the stamps of exports derive.
    """
    found = {}
    for old_id in (each for each in store.result_ids(video_key) if stage_of(each) == "masks"):
        if described := store.result(old_id).description():
            version, inputs = described["version"], described["inputs"]
            settings = {k: value for k, value in described["settings"].items() if k != "ignore"}
            old, new = (
                result_id_of(video_key, "masks", version, content, inputs)
                for content in ({"ignore": [], **settings}, settings)
            )
            if old == old_id:
                found[new] = old_id
    return found


def _make_scales_real(store: "Store", video_key: str) -> None:
    """Format 1 could hold a whole-numbered scale, with which xarray cannot read an array."""
    for result_id in store.result_ids(video_key):
        if stage_of(result_id) == "consensus":
            with suppress(*BAD_DATA):
                path = f"results/{result_id}/score/zarr.json"
                metadata = json.loads(store.read(path) or b"")
                metadata["attributes"]["scale_factor"] *= 1.0
                store.objects.put(path, json.dumps(metadata).encode())
