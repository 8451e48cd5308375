import numpy as np
import pytest
from clips import moving_square, write_frames
from results import KnownResult

from motionmask.configs.options import ExportOptions
from motionmask.errors import InputError
from motionmask.exports import export
from motionmask.media.search import find_sources
from motionmask.media.sources import Source
from motionmask.scoring.layouts import open_dataset
from motionmask.scoring.true_masks import truth_around, truth_in

FRAMES, MASKS = moving_square(4)
SIZE = (96, 64)


@pytest.mark.parametrize(
    "name",
    ["davis2016-train", "segtrack-v1", "segtrack-v2-part", "fbms-part", "youtube-objects-part"],
)
def test_a_benchmarks_sequence_has_the_truth_that_evaluate_uses(data, name):
    sequence = open_dataset(data / name).sequences[0]
    truth = truth_around(find_sources([sequence.images[0].parent])[0])
    assert list(truth.scored) == sequence.scored_frames()
    last = max(sequence.labels)
    assert np.array_equal(truth.read(last), sequence.truth(last))


def test_a_stray_image_does_not_shift_the_truth(tmp_path):
    frames = write_frames(tmp_path / "JPEGImages" / "clip", FRAMES)
    (write_frames(tmp_path / "GroundTruth" / "clip", MASKS) / "00000.png").unlink()
    truth = truth_around(find_sources([frames])[0])
    assert list(truth.labelled) == [1, 2, 3]
    assert np.array_equal(truth.read(1), MASKS[1])


def test_another_clips_masks_and_our_own_are_no_truth(tmp_path):
    [source] = find_sources([write_frames(tmp_path / "frames" / "clip", FRAMES)])
    write_frames(tmp_path / "frames" / "other", FRAMES)
    write_frames(tmp_path / "masks" / "other", MASKS)
    assert truth_around(source) is None
    export(source, KnownResult(MASKS), ExportOptions(), tmp_path)
    assert (tmp_path / "masks" / "clip" / "00000.png").is_file()
    assert truth_around(source) is None


def test_a_videos_masks_pair_by_number_and_its_own_folder_wins(tmp_path):
    write_frames(tmp_path, MASKS[:1])
    write_frames(tmp_path / "cam" / "clip", MASKS[:2], "{}0.png")
    truth = truth_in(tmp_path, Source("cam/clip", tmp_path / "clip.mp4"), SIZE, 11)
    assert list(truth.labelled) == [0, 10]
    assert np.array_equal(truth.read(10), MASKS[1])


@pytest.mark.parametrize(
    ("names", "complaint"),
    [
        ([], "holds no masks"),
        (["first.png"], "matches no frame"),
        (["4.png"], "matches no frame"),
        (["1.png", "01.png"], "same frame"),
    ],
)
def test_masks_that_do_not_pair_are_refused(tmp_path, names, complaint):
    for name in names:
        write_frames(tmp_path, MASKS[:1], name)
    with pytest.raises(InputError, match=complaint):
        truth_in(tmp_path, Source("clip", tmp_path / "clip.mp4"), SIZE, 4)
