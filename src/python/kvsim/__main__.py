"""The `kvsim` command, with Python policies, --ray and --with-vllm."""

import signal
import sys

from kvsim.session import Session


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return Session().embedder().main(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
