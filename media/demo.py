"""A short clip with a known answer, made from photographs that come with scikit-image."""

from io import BytesIO

import av
import cv2
import numpy as np
from skimage import data

WIDTH, HEIGHT = 480, 270
FRAME_RATE = 24


def demo_scene(length: int = 36) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """A cat's head drifts past a rocket while the camera pans: RGB frames and their true masks."""
    backdrop, cat = data.rocket(), data.chelsea()
    head = np.zeros(cat.shape[:2], np.uint8)
    cv2.ellipse(head, ((240, 150), (300, 270), 0), [255], cv2.FILLED)
    frames, masks = [], []
    for progress in np.linspace(0, 1, length):
        pan = np.array([[1, 0, -20 - 60 * progress], [0, 1, -140]])
        place = cv2.getRotationMatrix2D((240, 150), 20 - 40 * progress, 0.42)
        place[:, 2] += (-130 + 250 * progress, -15 + 30 * np.sin(2 * np.pi * progress))
        alpha = cv2.warpAffine(head, place, (WIDTH, HEIGHT))[..., None] / 255
        front = cv2.warpAffine(cat, place, (WIDTH, HEIGHT))
        back = cv2.warpAffine(backdrop, pan, (WIDTH, HEIGHT))
        frames.append(np.rint(alpha * front + (1 - alpha) * back).astype(np.uint8))
        masks.append(alpha[..., 0] > 0.5)
    return frames, masks


def encode_clip(frames: list[np.ndarray]) -> bytes:
    """The frames as an H.264 MP4 file."""
    content = BytesIO()
    with av.open(content, "w", "mp4") as container:
        stream = container.add_stream("libx264", FRAME_RATE, {"crf": "14", "threads": "1"})
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return content.getvalue()
