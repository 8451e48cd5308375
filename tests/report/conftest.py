import numpy as np
import pytest
from clips import write_frames
from pages import FRAMES, MASKS

from motionmask.store.store import Store


@pytest.fixture
def visit(browser):
    """Opens a page, which must raise no error or dialog and ask for nothing but itself."""
    page, trouble, requests = browser.new_page(), [], []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(path):
        requests.clear()
        page.goto(path.as_uri())
        page.evaluate("Promise.all([...document.images].map(image => image.decode()))")
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        return page

    open_page.trouble = trouble
    yield open_page
    page.close()
    assert not trouble


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Store.open(tmp_path_factory.mktemp("store"))


@pytest.fixture
def dataset(tmp_path):
    """The same frames twice. The truth of `wrong` lies beside the square."""
    root = tmp_path / "set"
    for name, masks in {"right": MASKS, "wrong": np.roll(MASKS, 9, axis=1)}.items():
        write_frames(root / "frames" / name, FRAMES)
        write_frames(root / "masks" / name, masks)
    return root
