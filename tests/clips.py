"""Small clips with a known answer, written in the ways that cameras and programs write them."""

import os
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

SAMPLE_RATE = 48000
DEFAULT_CODECS = {".webm": "libvpx-vp9", ".gif": "gif", ".avi": "mpeg4"}
FAST_AND_CLEAN = {
    "libx264": {"crf": "12", "preset": "veryfast"},
    "libx265": {"crf": "12", "preset": "ultrafast", "x265-params": "log-level=none:pools=none"},
    "libvpx-vp9": {"crf": "12", "b": "0", "deadline": "realtime", "cpu-used": "8"},
    "libsvtav1": {"crf": "12", "preset": "12", "svtav1-params": "lp=1"},
    "mpeg4": {"qmax": "2"},
    "mjpeg": {"qmax": "2"},
}


def texture(width, height, *, seed=0, low=0, high=255):
    """Smooth random colours, (y, x, 3) uint8, with enough detail for optical flow."""
    coarse = np.random.default_rng(seed).uniform(low, high, (height // 8 + 2, width // 8 + 2, 3))
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR).astype(np.uint8)


def moving_square(count=12, width=96, height=64, *, seed=0):
    """A warm square that crosses a cool, still background: lists of RGB frames and bool masks."""
    side = max(min(width, height) // 3, 1)
    background = texture(width, height, seed=seed, low=(0, 40, 90), high=(70, 160, 220))
    square = texture(side, side, seed=seed + 1, low=(190, 40, 0), high=(255, 220, 70))
    frames, masks = [], []
    for left in np.linspace(width // 8, width - width // 8 - side, count).astype(int):
        place = np.s_[height // 4 : height // 4 + side, left : left + side]
        frames.append(background.copy())
        masks.append(np.zeros((height, width), bool))
        frames[-1][place], masks[-1][place] = square, True
    return frames, masks


def write_frames(folder, frames, names="{:05d}.png"):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / names.format(index))
    return folder


def beep(seconds, at):
    """Mono float32 silence with a 50 ms tone that starts `at` seconds in."""
    time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE - at
    return (0.8 * np.sin(2000 * np.pi * time) * ((time >= 0) & (time < 0.05))).astype(np.float32)


def write_video(
    path,
    frames,
    *,
    rate=25,
    times=None,
    codec=None,
    pix_fmt=None,
    rotation=0,
    mirror=False,
    aspect=None,
    colour=None,
    sound=None,
    sound_codec=None,
    channels=1,
    options=None,
    container_options=None,
):
    """Encode RGB frames as they are given, and return the path.

    `times` are seconds, for a variable rate. A player turns the frames by `rotation` degrees
    counter-clockwise, then mirrors them, and stretches them by the pixel `aspect`. `colour` is a
    matrix and a range, such as ("ITU709", "JPEG"). `sound` is mono samples, as from `beep`.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    codec = codec or DEFAULT_CODECS.get(path.suffix.lower(), "libx264")
    height, width = frames[0].shape[:2]
    odd = codec == "libx264" and (width % 2 or height % 2)
    pix_fmt = pix_fmt or ("rgb8" if codec == "gif" else "yuv444p" if odd else "yuv420p")
    time_base = 1 / Fraction(rate) if times is None else Fraction(1, 1000)
    matrix, value_range = colour or (None, None)

    with av.open(f"file:{path}", "w", container_options=container_options or {}) as container:
        settings = FAST_AND_CLEAN.get(codec, {}) | (options or {})
        stream = container.add_stream(codec, Fraction(rate), settings, time_base=time_base)
        stream.width, stream.height, stream.pix_fmt = width, height, pix_fmt
        stream.codec_context.thread_count = 1
        if aspect:
            stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        packets = []
        if sound is not None:
            default = "libopus" if path.suffix == ".webm" else "aac"
            layout = {1: "mono", 2: "stereo", 6: "5.1"}[channels]
            audio = container.add_stream(sound_codec or default, SAMPLE_RATE, layout=layout)
            for first in range(0, len(sound), 1024):
                block = av.AudioFrame.from_ndarray(sound[None, first : first + 1024], "flt", "mono")
                block.sample_rate, block.pts = SAMPLE_RATE, first
                block.time_base = Fraction(1, SAMPLE_RATE)
                packets += audio.encode(block)
            packets += audio.encode()
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24").reformat(
                format=pix_fmt, dst_colorspace=matrix, dst_color_range=value_range, threads=1
            )
            if colour and index == 0:
                stream.colorspace, stream.color_range = frame.colorspace, frame.color_range
            frame.pts = index if times is None else round(times[index] * 1000)
            frame.time_base = time_base
            packets += stream.encode(frame)
        packets += stream.encode()
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    if codec == "libsvtav1" and hasattr(os, "sched_setscheduler"):
        # As root it makes this thread real-time, and later tests' servers would starve each other.
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    return path


def read_video(path, format="rgb24"):
    """A video's frames as stored, and their exact times, read without motionmask."""
    with av.open(f"file:{path}") as container:
        stream = container.streams.video[0]
        decoder = stream.codec_context
        if decoder.name == "vp9":  # FFmpeg's own decoder drops the alpha.
            decoder = av.CodecContext.create("libvpx-vp9", "r")
        frames = [frame for packet in container.demux(stream) for frame in decoder.decode(packet)]
        images = [frame.to_ndarray(format=format, threads=1) for frame in frames]
        return images, [frame.pts * stream.time_base for frame in frames]


def beep_time(path):
    """Seconds from a video's first frame to the start of its beep, or None if it is silent."""
    first_frame = read_video(path)[1][0]
    with av.open(f"file:{path}") as container:
        resampler = av.AudioResampler("flt", "mono")
        for block in container.decode(audio=0):
            for mono in resampler.resample(block):
                loud = np.flatnonzero(np.abs(mono.to_ndarray()[0]) > 0.25)
                if loud.size:
                    return block.time + loud[0] / mono.sample_rate - first_frame
    return None


def truncate(path, share):
    """Keep the first `share` of a file's bytes, as a broken download does."""
    data = Path(path).read_bytes()
    Path(path).write_bytes(data[: int(len(data) * share)])
    return path
