"""Output folders that an earlier release wrote keep working."""

from pathlib import Path

import pytest
from clips import moving_square
from outputs import contents, put
from results import KnownResult

from motionmask.configs.options import ExportOptions
from motionmask.errors import UsageError
from motionmask.exports import export, list_exports, parse_exports
from motionmask.exports.destination.manifest import manifest_path
from motionmask.exports.destination.upgrade import identity_in_0_1
from motionmask.exports.documents import Document
from motionmask.media.sources import Source

_, MASKS = moving_square(6)

# The values below come from the released code. Users' output folders hold them, so they stay.
RECORDS = ".motionmask/c14548f843f7a075"
TRACKS = (
    b"frame,name,time,object,left,top,width,height,centre_x,centre_y,area\r\n"
    b"0,00000,0.0,1,12,16,21,21,22.0,26.0,441\r\n"
)
RELEASED = {
    "tracks/cam/clip.csv": TRACKS,
    f"{RECORDS}/tracks-csv.json": (
        b'{"identity": "82a06e15ad02e75c3556d2786e891982f0453c6213880d5b0b0c0e358cebdca4", '
        b'"files": [{"path": "tracks/cam/clip.csv", "size": 110, '
        b'"sha256": "aef67f910590f8cd6ac50a3fc50426fab712d9af14372388653a906f702c02aa"}]}'
    ),
}


def test_a_released_output_folder_is_ours_and_its_tracks_gain_columns(source, out):
    options = ExportOptions(kinds=("tracks",))
    for name, content in RELEASED.items():
        put(out, name, content)

    export(source, KnownResult(MASKS[:1]), options, out)

    header, row = TRACKS.splitlines()
    assert contents(out)["tracks/cam/clip.csv"].split() == [
        header + b",speed,heading,length,axis,quality",
        row + b",,,21.0,0.0,0.5",
    ]


@pytest.mark.parametrize(
    ("spec", "manifest", "identity"),
    [
        ("masks:zarr", "masks-zarr", "82a06e15ad02e75c"),
        ("colmap", "colmap-png", "13353f22d98d7639"),
        ("composite", "composite-mp4", "8411eb48a37ffca2"),
    ],
)
def test_the_identities_of_release_0_1_are_recognised(spec, manifest, identity):
    *_, last = list_exports(Source("cam/clip", Path()), parse_exports([spec]))
    assert str(manifest_path(last)) == f"{RECORDS}/{manifest}.json"
    assert identity_in_0_1(last, "first").startswith(identity)


def test_a_released_document_is_replaced_until_it_is_edited(folder):
    put(folder, "scores.csv", b"a,b\n")
    put(
        folder,
        ".motionmask/documents/a8edeb792edcc115.json",
        b'{"identity": null, "files": [{"path": "scores.csv", "size": 4, '
        b'"sha256": "5be08c9684a1d25efcee09318204824278b08bbfb4aef973ffefd0b9d7478313"}]}',
    )
    document = Document(folder, "scores.csv")
    assert document.write("c,d\n").read_text() == "c,d\n"
    assert document.write("a,b\n").read_text() == "a,b\n"

    put(folder, "scores.csv")
    with pytest.raises(UsageError, match="is not motionmask's, or was edited"):
        document.write("c,d\n")
