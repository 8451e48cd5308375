"""OpenCV's builds share one folder, so installing another silently removes the contrib modules."""

import cv2

from ...errors import UsageError


def require_contrib_opencv() -> None:
    if not hasattr(getattr(cv2, "ximgproc", None), "guidedFilter"):
        raise UsageError(
            "Another OpenCV package has overwritten the contrib build. Mend it with: "
            "pip uninstall -y opencv-python opencv-python-headless && "
            "pip install --force-reinstall --no-deps opencv-contrib-python-headless"
        )
