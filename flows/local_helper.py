"""The program behind the helper process: `python -m motionmask.flows.local_helper`.

It calls the pickled functions that arrive on its standard input, and ends when that closes.
"""

import os
import pickle
import sys
import threading
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue

import cloudpickle

from .children import quick_start


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # So that no library prints into them.
    requests: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    with quick_start():
        import_module("..tasks.jobs", __package__)
    while True:
        request = requests.get()
        try:
            reply = pickle.loads(request)(), None
        except Exception as error:
            reply = None, error
        pickle.dump(cloudpickle.dumps(reply), replies)
        replies.flush()


if __name__ == "__main__":
    main()
