"""The `stridepack` command."""

import signal
import sys

from . import _core, accelerator_path


def main() -> int:
    # Restore the default signal handling. Python's SIGINT handler cannot run while the Rust command does, and a program
    # started by `stridepack run` would inherit Python's ignored SIGXFSZ.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    return _core.main(["stridepack", *sys.argv[1:]], accelerator_path().parent)


if __name__ == "__main__":
    sys.exit(main())
