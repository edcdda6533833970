"""A DataFrame as the bytes of each format, written by other libraries."""

import bz2
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import pandas as pd
import xlwt

from kdeclf.tables.extras import zstd


def csv(frame):
    return frame.to_csv(index=False).encode()


def through(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def jsonl(frame):
    return "".join(json.dumps(record, default=str) + "\n" for record in records(frame)).encode()


def xls(frame):
    sheet = (book := xlwt.Workbook()).add_sheet("data")
    dated = xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
    for i, row in enumerate([frame.columns, *(record.values() for record in records(frame))]):
        for j, value in enumerate(row):
            sheet.write(i, j, value, *[dated] * isinstance(value, pd.Timestamp))
    return through(book.save)


def arff(frame):
    header = "".join(
        f"@attribute '{name}' {'numeric' if frame[name].dtype.kind in 'if' else 'string'}\n" for name in frame
    )

    def value(cell):
        return "?" if cell is None else repr(cell if isinstance(cell, int | float) else str(cell))

    rows = "".join(",".join(map(value, record.values())) + "\n" for record in records(frame))
    return f"@relation table\n{header}@data\n{rows}".encode()


FORMATS = {
    "gzip": lambda frame: gzip.compress(csv(frame)),
    "bzip2": lambda frame: bz2.compress(csv(frame)[:99]) + bz2.compress(csv(frame)[99:]),
    "xz": lambda frame: lzma.compress(csv(frame)),
    "zstd": lambda frame: zstd("a test").compress(csv(frame)),
    "zip": lambda frame: zipped(table=csv(frame)),
    "parquet": lambda frame: through(
        lambda buffer: frame.to_parquet(buffer, row_group_size=17, write_page_checksum=True)
    ),
    "xlsx": lambda frame: through(lambda buffer: frame.to_excel(buffer, index=False, engine="openpyxl")),
    "xls": xls,
    "jsonl": jsonl,
    "jsonl.gz": lambda frame: gzip.compress(jsonl(frame)),
    "arff": arff,
}


def mixed_table(seed, rows=60):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=rows)
    columns = {
        "size": np.where(
            rng.random(rows) < 0.1, np.nan, (rng.normal(size=rows) + labels).round(4) * 10.0 ** rng.integers(3)
        ).round(6),
        "count": rng.poisson(3 + labels),
        "kind": rng.choice(["owl", "red fox", "a, b", "it's", "héron", None], rows),
        "code": rng.choice(["007", "012", "340"], rows),
        "on": rng.random(rows) < 0.3 + 0.4 * labels,
        "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(10**5, size=rows) + 10**5 * labels, "m"),
    }
    return pd.DataFrame(columns).sample(frac=1, axis=1, random_state=seed).assign(y=labels + 9)
