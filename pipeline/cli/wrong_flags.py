"""Point from a flag that a command lacks to the command that has it."""

from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand

from caifeng.pipeline.cli.terminal import complain

USAGE_ERROR = 2


def flags_of(command: Any) -> set[str]:
    return {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}


def pointing(advise: Callable[[str], str | None]) -> type[TyperCommand]:
    """A kind of command that asks `advise` about a flag that it lacks. Other errors are left to Typer."""

    class Command(TyperCommand):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            try:
                return super().parse_args(ctx, args)
            except typer.TyperException as error:
                flag, own = getattr(error, "option_name", ""), flags_of(self)
                if not flag.startswith("--") or flag in own or not (advice := advise(flag)):
                    raise
                longer = sorted(name for name in own if name.startswith(flag))
                guess = f" Or did you mean {longer[0]}?" if longer else ""
                complain(f"`caifeng {self.name}` has no {flag}. {advice}{guess}")
                raise typer.Exit(USAGE_ERROR) from None

    return Command
