"""Exact neighbour search against one pynndescent index, on the superpixels of a real clip.

python benchmarks/neighbours.py DAVIS [--sequence NAME] [--store DIR]
"""

import argparse
import time
from pathlib import Path

import numpy as np

import motionmask
from motionmask.tasks.stages.hu import Neighbours
from motionmask.tasks.threads import one_thread
from motionmask.vision.hu.neighbours import exact_neighbours, indexed_neighbours


def compare(descriptors: np.ndarray) -> None:
    """Print the CPU time a frame of each search over (frames, K, n) descriptors."""
    settings = Neighbours()
    count, reach, middle = settings.count, settings.range, len(descriptors) // 2
    everything = np.concatenate(descriptors)
    in_range = descriptors[max(0, middle - reach) : middle + reach + 1]
    indexed_neighbours(everything[:5000], count=count)  # Compiling is not timed.
    exact_neighbours(everything[:10], everything[:10], count=count)

    print("| search | frames searched | CPU ms a frame | recall |\n|---|---|---|---|")
    for name, searched in [
        (f"exact, stride {settings.stride}", in_range[:: settings.stride]),
        ("exact, stride 1", in_range),
        ("exact, whole window", descriptors),
    ]:
        start = time.process_time()
        exact, _ = exact_neighbours(descriptors[middle], np.concatenate(searched), count=count)
        print(f"| {name} | {len(searched)} | {1000 * (time.process_time() - start):.0f} | 1 |")

    start = time.process_time()
    found, _ = indexed_neighbours(everything, count=count)
    cost = 1000 * (time.process_time() - start) / len(descriptors)
    found = found.reshape(len(descriptors), -1, count)[middle]
    recall = (exact[:, :, None] == found[:, None]).any(axis=2).mean()
    print(f"| pynndescent, whole window | {len(descriptors)} | {cost:.0f} | {recall:.3f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("davis", type=Path, help="the folder that holds JPEGImages")
    parser.add_argument("--sequence", default="horsejump-low")
    parser.add_argument("--store", help="keep the descriptors here, and not in the usual store")
    arguments = parser.parse_args()
    folder = arguments.davis / "JPEGImages" / "480p" / arguments.sequence
    motionmask.segment(folder, "hu2018", store=arguments.store)
    features = motionmask.open(folder, "hu2018", store=arguments.store)["features"]
    descriptors = features["descriptor"].values.astype(np.float32)
    with one_thread():
        compare(descriptors)


if __name__ == "__main__":
    main()
