"""What `pumice analyze` says of programs that span devices: channels, companions and gathered operations."""

from collections.abc import Sequence
from pathlib import Path

from pumice import _tables
from pumice._arrays import TensorType
from pumice._extension import Report
from pumice._memory_tables import place
from pumice._tables import Cell, Row, Table
from pumice._text import counted


def gathered(module: Report) -> Table:
    rows = [Row([Cell(operation["name"]), Cell(place(operation))]) for operation in module["gathered"]]
    return Table("Gathered and run whole on every device", ["operation", "source"], rows)


def as_text(report: Report, files: Sequence[Path], limit: int) -> str:
    def where(instruction: Report) -> str:
        file = files[instruction["module"]]
        return f"{file} ({place(instruction)})" if instruction["file"] else str(file)

    def channel_row(channel: Report) -> Row:
        arrays = ", ".join(str(TensorType(**array)) for array in channel["arrays"]) or "none"
        texts = [where(channel["send"]), where(channel["recv"]), arrays, " > ".join(channel["nest"]) or "entry"]
        return Row([Cell(str(channel["id"]), channel["id"]), *map(Cell, texts)])

    channels, sets = report["channels"], report["companions"]
    companions = [Row([Cell(members[0]["name"]), Cell(", ".join(map(where, members)))]) for members in sets]
    tables = [
        Table("Channels", ["channel", "send", "recv", "arrays", "nest"], list(map(channel_row, channels))),
        Table("Companions", ["kind", "instructions"], companions),
    ]
    heading = f"module group: {counted(len(channels), 'channel')}, {counted(len(sets), 'set')} of companions"
    return _tables.as_text([heading], tables, limit)
