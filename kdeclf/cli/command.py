"""This module lays out a command's help, and deals with a flag that is given twice."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from kdeclf.cli.headings import FLAGS, write_sections

LISTS = ("A,B", "LIST")
"""A flag with one of these metavars takes a list with commas."""


class Command(TyperCommand):
    """This is Typer's command, with its flags under headings in the help and with a check of repeated flags."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = {each: row for each in self.get_params(ctx) if (row := each.get_help_record(ctx))}
        flags = {max(each.opts, key=len)[2:]: rows.pop(each) for each in list(rows) if each.param_type_name == "option"}
        with formatter.section("Arguments"):
            formatter.write_dl(list(rows.values()))
        write_sections(formatter, flags, FLAGS)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Return what Typer's parser returns, once any repeated flags are settled.

        The parser would keep only a flag's last value. Here the values of a list are joined, and any other flag must
        have the same value each time.
        """
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        _, _, in_order = self.make_parser(ctx).parse_args(list(args))
        given: Counter[Any] = Counter(in_order)
        repeated = [each for each, times in given.items() if times > 1 and not (each.multiple or each.is_flag)]
        for flag in repeated:
            # The parser keeps every value of a flag only while it is marked as `multiple`.
            flag.multiple = True
            values = self.make_parser(ctx).parse_args(list(args))[0][flag.name]
            flag.multiple = False
            if flag.metavar in LISTS:
                end = args.index("--") if "--" in args else len(args)
                args = [*args[:end], flag.opts[0], ",".join(dict.fromkeys(values)), *args[end:]]
            elif len(set(values)) > 1:
                ctx.fail(f"{flag.opts[0]} takes one value, and was given {' and '.join(map(repr, values))}.")
        return super().parse_args(ctx, args)
