"""Wrong usage gets a short, clear error before any work starts."""

import codecs
import tomllib
from pathlib import Path

import numpy as np
import pytest
from commands import chunks
from PIL import Image
from tiny import HU, clip, stored_clip

from motionmask.configs.load import PRESETS
from motionmask.tasks.pipeline.settings import load_settings


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("missing.mp4", 2, "missing.mp4: no such file"),
        ("nothing", 2, "holds no videos"),
        ("empty.mp4", 1, "empty.mp4: the file is empty"),
        ("text.mp4", 1, "text.mp4: not a video"),
        ("clip.mp4 --preset hu", 2, "hu2018"),
        ("clip.mp4 --set flow.metod=dis", 2, "Did you mean flow.method?"),
        ("clip.mp4 --set flow.method=raft", 2, "flow.method cannot be 'raft'"),
        ("clip.mp4 --set superpixels.size=-3", 2, "superpixels.size cannot be -3"),
        ("clip.mp4 --set superpixels.size=nan", 2, "superpixels.size cannot be nan"),
        ("clip.mp4 --set superpixels.size", 2, "has no value"),
        ("clip.mp4 --preset zhang2016 --set diffusion.window=9", 2, "has no stage diffusion"),
        ("clip.mp4 --config missing.toml", 2, "missing.toml"),
        ("clip.mp4 --config text.mp4", 2, "line 1"),
        ("clip.mp4 --frames 5", 2, "A:B"),
        ("clip.mp4 --frames 99999999999999999999:", 2, "beyond the end of any video"),
        pytest.param("clip.mp4 -o " + "o" * 300, 2, "too long for a file name", id="long folder"),
        ("clip.mp4 --frames 5:5", 2, "is empty"),
        ("clip.mp4 --export cutuot", 2, "Did you mean cutout?"),
        ("clip.mp4 --export cutout:mp4", 2, "no alpha"),
        ("clip.mp4 --mask small.png", 2, "FRAME=FILE"),
        ("clip.mp4 --mask 0=missing.png", 2, "missing.png"),
        ("clip.mp4 --mask 0=small.png", 2, "is 20×10, but clip is 96×64"),
        ("clip.mp4 --mask 1=small.png --frames 2:4", 2, "run 2 to 3"),
        ("clip.mp4 text.mp4 --mask 0=small.png", 2, "a single video"),
        ("clip.mp4 --ignore 1,2,3", 2, "frames.ignore"),
        ("clip.mp4 --ignore 1,2,0,4", 2, "sizes must be positive"),
        ("clip.mp4 --ignore missing.png", 2, "missing.png"),
        ("clip.mp4 --ignore 0,0,96,64", 1, "leave nothing"),
        ("clip.mp4 --roi small.png", 1, "is 20×10, but its frames are 96×64"),
        pytest.param("clip.mp4 --roi " + "1,2," * 1001, 2, "at most 1000 corners", id="polygon"),
        ("clip.mp4 --step 0", 2, "frames.step cannot be 0"),
        ("clip.mp4 --point 12,40", 2, "FRAME:X,Y"),
        ("clip.mp4 --box 0:12,40", 2, "FRAME:X,Y,W,H"),
        ("clip.mp4 --box 0:12,40,0,5", 2, "width"),
        ("clip.mp4 --not 0:96,10", 2, "outside the picture: clip is 96×64"),
        ("clip.mp4 --point 1:5,5 --frames 2:4", 2, "run 2 to 3"),
        ("clip.mp4 --point 1:5,5 --step 2", 2, "--step takes frames 0, 2, 4"),
        ("clip.mp4 --point 0:5,5 --preset hu2018", 2, "hu2018 takes masks and id edits"),
        ("clip.mp4 text.mp4 --point 0:5,5", 2, "a single video"),
        ("clip.mp4 --corrections missing.json", 2, "missing.json"),
        ("clip.mp4 --corrections small.png", 2, "not valid JSON"),
        ("clip.mp4 --step 2 --mask 1=small.png", 2, "--step takes frames 0, 2, 4"),
        ("clip.mp4 --step 2 --flow nothing", 2, "cannot be used with --step"),
        ("clip.mp4 --flow nothing", 1, "holds no .flo files"),
        ("clip.mp4 --store text.mp4", 2, "cannot hold the store"),
        ("clip.mp4 -o text.mp4", 2, "is not a folder"),
        ("https://127.0.0.1/clip.mp4", 2, "not supported"),
    ],
)
def test_refusals(command, arguments, status, message):
    clip(length=4)
    Path("nothing").mkdir()
    Path("empty.mp4").touch()
    Path("text.mp4").write_text("no video")
    Image.fromarray(np.zeros((10, 20), np.uint8)).save("small.png")

    error = command("segment", *arguments.split(), expect=status).err

    assert message in error
    assert len(error.splitlines()) == 1
    assert chunks("store") == {}


def test_frames_past_the_end_are_reported(pipeline):
    Image.fromarray(np.zeros((64, 96), np.uint8)).save("mask.png")
    segment = ("segment", stored_clip(length=4), *HU)

    assert "has no frame 9" in pipeline(*segment, "--frames", "9:", expect=1).err
    assert "ends at frame 3" in pipeline(*segment, "--mask", "4=mask.png", expect=1).err


def test_names_are_not_read_as_markup(command):
    path = stored_clip("[red]'日本語' {x} :smile:.mp4", 4)
    assert f"{path.stem}: 4 frames" in command("segment", path, *HU).err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_of_inputs(command, encoding):
    clip("lists/near by.mp4", 2)
    far = clip("far.mp4", 2).absolute()
    text = f'# My clips\r\nnear by.mp4\r\n\r\n  "{far}"  \r\n'
    Path("lists/all.txt").write_bytes(text.encode(encoding))

    videos = command("segment", "lists/all.txt", "--dry-run", "--json").json["videos"]

    assert [video["name"] for video in videos] == ["near by", "far"]


@pytest.mark.parametrize("preset", PRESETS)
def test_config_prints_a_file_that_gives_the_same_settings(command, preset):
    text = command("config", "--preset", preset, "--set", "superpixels.size=21").out
    Path("mine.toml").write_text(text, "utf-8")

    assert load_settings(config="mine.toml") == load_settings(
        preset, None, {"superpixels.size": 21}
    )
    assert tomllib.loads(text)["superpixels"]["size"] == 21
    assert "# Largest working size" in text


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + b"[superpixels]\r\nsize = 21\r\n",
        "[superpixels]\nsize = 21".encode("utf-16"),
        "# Größe\nsuperpixels.size = 21.0".encode("cp1252"),
        b'"superpixels.size" = "21"',
    ],
)
def test_config_files_as_people_save_them(tmp_path, content):
    (tmp_path / "mine.toml").write_bytes(content)
    expected = load_settings(overrides={"superpixels.size": 21})
    assert load_settings(config=tmp_path / "mine.toml") == expected


@pytest.mark.parametrize("option", ["--flow", "--store", "--workers", "--scheduler"])
def test_config_refuses_options_that_are_no_settings(command, option):
    assert "No such option" in command("config", option, "1", expect=2).err


def test_options_outrank_the_config_file(tmp_path):
    (tmp_path / "mine.toml").write_text('preset = "zhang2016"\nsuperpixels.size = 21')
    settings = load_settings("hu2018", tmp_path / "mine.toml", {"superpixels.size": 22})

    assert settings.preset == "hu2018"
    assert settings.as_dict()["superpixels"]["size"] == 22


def test_a_range_may_end_at_any_number(command):
    command("segment", stored_clip(length=4), "--frames", "0:" + "9" * 5000, *HU)
    assert len(list(Path("motionmask-out/masks/clip").iterdir())) == 4


def test_a_name_that_leaves_no_room_for_a_suffix_is_refused_before_any_work(command):
    error = command("segment", clip("a" * 251 + ".mp4", 2), "--export=coco", expect=2).err
    assert "a.json is too long for a file name" in error
    assert not chunks("store")


@pytest.mark.parametrize("name", ["report", "review"])
def test_a_file_in_place_of_the_output_folder_is_named(command, name):
    error = command(name, clip(length=2), "-o", "clip.mp4", expect=2).err
    assert "Errno" not in error
    assert "Choose another" in error
    assert not chunks("store")


def test_control_characters_in_a_name_do_not_reach_the_terminal(command):
    video = stored_clip("a\x1b[2J\x9bb.mp4", 4)
    for options in [], ["--dry-run"]:
        said = command("segment", video, *options, *HU)
        assert "a%1B[2J%9Bb" in said.out + said.err
        assert not {"\x1b", "\x9b"} & set(said.out + said.err)
