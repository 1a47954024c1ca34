"""The `caifeng` command, and `python -m caifeng`."""

import sys

INTERRUPTED = 130  # the exit status that shells give to Ctrl-C


def main() -> None:
    try:
        from caifeng.pipeline import cli  # in here, since Ctrl-C may come while its libraries load

        cli.main()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    main()
