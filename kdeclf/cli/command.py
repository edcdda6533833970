"""Every command's help, and what it does with a flag given twice, of which the parser would keep only the last."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from kdeclf.cli.headings import FLAGS, write_sections

LISTS = ("A,B", "LIST")


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = {each: row for each in self.get_params(ctx) if (row := each.get_help_record(ctx))}
        flags = {max(each.opts, key=len)[2:]: rows.pop(each) for each in list(rows) if each.param_type_name == "option"}
        with formatter.section("Arguments"):
            formatter.write_dl(list(rows.values()))
        write_sections(formatter, flags, FLAGS)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Lists are joined. Any other flag must repeat its value."""
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        given: Counter[Any] = Counter(self.make_parser(ctx).parse_args(list(args))[2])
        for flag in [each for each, times in given.items() if times > 1 and not (each.multiple or each.is_flag)]:
            flag.multiple = True
            values, flag.multiple = self.make_parser(ctx).parse_args(list(args))[0][flag.name], False
            if flag.metavar in LISTS:
                end = args.index("--") if "--" in args else len(args)
                args = [*args[:end], flag.opts[0], ",".join(dict.fromkeys(values)), *args[end:]]
            elif len(set(values)) > 1:
                ctx.fail(f"{flag.opts[0]} takes one value, and was given {' and '.join(map(repr, values))}.")
        return super().parse_args(ctx, args)
