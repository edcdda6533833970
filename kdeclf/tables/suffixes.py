"""This file checks that an output's name does not promise another format than the one that is written.

An unknown suffix, as in scores.2024 or out.tmp, promises none.
"""

import os
import re

from kdeclf.errors import OptionError

TABLES = ".csv .tsv .json .jsonl .ndjson .parquet .xlsx"
PAGES = ".html .htm"
MODELS = ".pkl .pickle .joblib"
_NEVER_WRITTEN = (
    ".xls .xlsm .xlsb .ods .numbers .xml .yaml .yml .toml .feather .arrow .ipc .orc .avro .pq .parq .db .sqlite "
    ".sqlite3 .duckdb .sql .dbf .arff .h5 .hdf5 .npy .npz .mat .rds .rdata .dta .sav .sas7bdat .onnx .pmml "
    ".pdf .doc .docx .png .jpg .jpeg .svg .zip .7z .rar .tar .tgz .lz4 .lz .lzma .lzo .br .snappy .z .gzip .bzip2 .zstd"
)
_KNOWN = f"{TABLES} {PAGES} {MODELS} {_NEVER_WRITTEN}".split()


def refuse_other_formats(path: str, content: str, fitting: str) -> None:
    """Raise an OptionError if the path's suffix promises a format that does not suit the content.

    `content` is in words, such as "a model". `fitting` holds the suffixes that suit it, with spaces between. Only a
    table may be compressed.
    """
    uncompressed = re.sub(r"\.(gz|bz2|xz|zst)$", "", path.lower())
    if uncompressed != path.lower() and fitting != TABLES:
        raise OptionError(f"{path}: kdeclf does not compress {content}. End the name in {fitting.split()[0]}.")
    suffix = os.path.splitext(uncompressed)[1]
    if suffix in _KNOWN and suffix not in fitting.split():
        best = ".xlsx" if fitting == TABLES and suffix.startswith((".xls", ".ods")) else fitting.split()[0]
        raise OptionError(f"{path}: kdeclf does not write {content} as {suffix}. End the name in {best}.")
