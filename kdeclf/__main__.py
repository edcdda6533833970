"""The program starts here. Until the commands are imported, an interrupt simply ends it."""

import gc
import signal


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Imports make hundreds of thousands of objects and no garbage, and nothing needs collecting at the exit.
    gc.set_threshold(200_000)
    from kdeclf.cli.main import main as run

    try:
        run()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
