"""What `demo` does and says."""

from dataclasses import replace
from pathlib import Path
from statistics import mean

from ..exports.documents import Document
from ..media.demo import demo_scene, encode_clip
from ..media.formats.masks import read_mask
from ..media.formats.names import list_images
from ..scoring.metrics import region_similarity
from ..tasks.runs.request import Request
from ..tasks.runs.videos import plan_runs
from .console import results
from .segmenting import carry_out, succeeded, summarise


def demonstrate(request: Request, out: Path) -> bool:
    frames, truth = demo_scene()
    clip = Document(out, "demo.mp4").write(encode_clip(frames))
    request = replace(request, inputs=[str(clip)], out=str(out), exports=["preview"])
    runs = carry_out(request, plan_runs(request))
    if not succeeded(runs):
        return False
    summarise(runs, as_json=False)
    masks = map(read_mask, list_images(out / "masks" / "demo"))
    overlap = mean(region_similarity(*pair) for pair in zip(masks, truth, strict=True))
    results.print(f"Overlap with the true masks (IoU): {overlap:.3f}", soft_wrap=True)
    results.print(f"Play {out / 'preview' / 'demo.mp4'} to see them.", soft_wrap=True)
    return True
