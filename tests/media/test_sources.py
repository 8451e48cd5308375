import pickle
import subprocess
import sys

import numpy as np
import pytest
from clips import moving_square, truncate, write_frames

from motionmask.errors import InputError, UsageError
from motionmask.media.search import Search, find_sources
from motionmask.media.sources import decode, probe


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def names(*inputs, **options):
    return [source.name for source in find_sources(inputs, **options)]


def test_a_tree_names_its_sources_by_relative_path(tmp_path):
    touch(tmp_path, "cam1/clip.mp4", "cam2/clip.MOV", "cam2/._clip.MOV", "cam10/take/1.png")
    touch(tmp_path, "a.b.webm", ".cache/x.mp4", "notes.txt")
    assert names(tmp_path) == ["a.b", "cam1/clip", "cam2/clip", "cam10/take"]


def test_a_source_names_its_frames(tmp_path, monkeypatch):
    touch(tmp_path, "clip.mp4", "take.2/10.JPG", "take.2/9.png")
    monkeypatch.chdir(tmp_path / "take.2")
    video, folder = find_sources(["../clip.mp4", "."])
    assert (video.name, video.files) == ("clip", (tmp_path / "clip.mp4",))
    assert [video.frame_name(7), video.frame_name(123456)] == ["00007", "123456"]
    assert (folder.name, folder.frame_name(0), folder.frame_name(1)) == ("take.2", "9", "10")
    assert pickle.loads(pickle.dumps(folder)) == folder


@pytest.mark.parametrize("posters", [["poster.jpg"], ["a1.jpg", "a2.jpg", "a3.jpg", "logo.png"]])
def test_posters_are_no_frame_folder(tmp_path, posters):
    touch(tmp_path, "a1.mp4", "more/a2.mp4", *posters)
    assert names(tmp_path) == ["a1", "more/a2"]


def test_annotations_within_a_frame_folder_are_not_footage(tmp_path):
    touch(tmp_path / "bear", "1.png", "2.png", "3.png", "truth/1.png", "original.mp4")
    assert names(tmp_path / "bear") == ["bear", "original"]


def test_output_and_store_are_not_input(tmp_path):
    touch(tmp_path, "clip.mp4", "out/mine.mp4", "store/x/0.png")
    search = Search([tmp_path / "store"], out=tmp_path / "out")
    assert [source.name for source in search.find([tmp_path])] == ["clip"]
    assert search.left_out == {str(tmp_path / "out/mine.mp4"): "in the output folder"}


def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "tree/a.mp4", "elsewhere/b.mp4")
    (tmp_path / "tree/loop").symlink_to(tmp_path / "tree")
    (tmp_path / "tree/link").symlink_to(tmp_path / "elsewhere")
    assert names(tmp_path / "tree") == ["a", "link/b"]


def test_a_name_cannot_lead_out_of_the_output_folder(tmp_path):
    touch(tmp_path, "...mp4")
    assert names(tmp_path / "...mp4") == ["...mp4"]


def test_an_input_given_twice_counts_once(tmp_path):
    touch(tmp_path, "a.mp4")
    assert names(tmp_path / "a.mp4", tmp_path) == ["a"]


@pytest.mark.parametrize(
    ("files", "inputs", "message"),
    [
        ([], ["gone.mp4"], "gone.mp4: no such"),
        (["d/Thumbs.db"], ["d"], "no videos and no frames"),
        (["1.png"], ["1.png"], "Give the folder"),
        (["a/clip.mp4", "b/Clip.mov"], ["a/clip.mp4", "b/Clip.mov"], "a/clip.mp4 and .*b/Clip.mov"),
        (["d/clip.mp4", "d/clip/1.png"], ["d"], "d/clip and .*clip.mp4"),
        (["d/1.png", "d/1.jpg"], ["d"], "1.jpg and 1.png"),
    ],
)
def test_wrong_inputs_are_named(tmp_path, files, inputs, message):
    touch(tmp_path, *files)
    with pytest.raises(UsageError, match=message):
        find_sources([tmp_path / name for name in inputs])


def test_a_folder_decodes_in_numeric_order(tmp_path):
    frames, _ = moving_square(12)
    (source,) = find_sources([write_frames(tmp_path / "動画 [1] 'a'", frames, "{}.PNG")])
    assert probe(source) == (96, 64)
    assert np.array_equal([frame.image for frame in decode(source)], frames)
    part = list(decode(source, 9, 99, size=(48, 32)))
    assert [frame.time for frame in part] == [9 / 24, 10 / 24, 11 / 24]
    assert np.abs(part[0].image - frames[9].reshape(32, 2, 48, 2, 3).mean((1, 3))).max() <= 1


def test_frames_of_mixed_sizes_are_named(tmp_path):
    frames, _ = moving_square(3)
    (source,) = find_sources([write_frames(tmp_path, [*frames, frames[0][:50]])])
    with pytest.raises(InputError, match=r"00000.png is 96×64, but 00003.png is 96×50"):
        probe(source)


def test_a_broken_frame_is_named_with_the_part_before_it(tmp_path):
    (source,) = find_sources([write_frames(tmp_path, moving_square(4)[0])])
    truncate(tmp_path / "00002.png", 0.5)
    with pytest.raises(InputError, match=r"00002.png.*--frames 0:2"):
        list(decode(source))


def test_planning_loads_no_decoder():
    code = "import sys, motionmask.exports; print({'av', 'cv2', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
