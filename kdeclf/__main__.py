"""The program's entry. Until the commands are imported, an interrupt simply ends it."""

import signal


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from kdeclf.cli.main import main as run

    run()


if __name__ == "__main__":
    main()
