"""What `demo` does and says."""

from pathlib import Path
from statistics import mean

from ..configs.exports import parse_exports
from ..configs.schema import Settings
from ..flows.orders import Request, Site, place_orders
from ..media.demo import demo_scene, encode_clip
from ..media.documents import Document
from ..media.images import list_images, read_mask
from ..scoring.metrics import region_similarity
from .console import results
from .segmenting import run_orders, summarise


def demonstrate(out: Path, settings: Settings, site: Site) -> bool:
    frames, truth = demo_scene()
    clip = Document(out, "demo.mp4").write(encode_clip(frames))
    request = Request(settings, out, parse_exports(["preview"]))
    orders = place_orders([clip], request, site.store)
    if not run_orders(orders, site, "demo", request):
        return False
    summarise(orders, request, site.store, as_json=False)
    masks = map(read_mask, list_images(out / "masks" / "demo"))
    overlap = mean(region_similarity(*pair) for pair in zip(masks, truth, strict=True))
    results.print(f"Overlap with the true masks (IoU): {overlap:.3f}", soft_wrap=True)
    results.print(f"Play {out / 'preview' / 'demo.mp4'} to see them.", soft_wrap=True)
    return True
