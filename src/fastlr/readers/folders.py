"""A folder of data files, as Spark writes them; or of texts, with a folder for each class."""

import os
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from fastlr.cells.arrow import strings
from fastlr.readers.files import File, named_format
from fastlr.readers.sheet import UNTYPED, Request, Sheet

# Texts in one batch: a few megabytes of reviews or messages.
BATCH_TEXTS = 2000


class TextFolder(File):
    """A text in each of `members`."""

    def __init__(self, path: str, encoding: str | None, members: list[Path]) -> None:
        self.path = self.name = path
        self.encoding, self.members, self.keys = encoding or "utf-8", members, {}

    def size(self) -> int:
        return sum(map(os.path.getsize, self.members))

    def text(self, member: Path) -> str:
        return b"".join(File(member, self.encoding, once=False).blocks()).decode().strip()


def open_files(path: str | os.PathLike[str], encoding: str | None, once: bool) -> list[File]:
    """The file, or what a folder holds. Names that begin with `_` or `.` are no data."""
    if path == "-" or not os.path.isdir(path):
        return [File(path, encoding, once)]
    folder = os.fspath(path)
    listed = _listing(folder)
    parts = {
        file: keys
        for file, keys in listed.items()
        if keys or named_format(file.name) or file.name.startswith("part-")
    }
    if files := [File(file, encoding, once, parts[file]) for file in parts if file.stat().st_size]:
        return files
    depths = {file: len(file.relative_to(folder).parts) for file in listed}
    if parts or not depths:
        raise ValueError(f"the folder {folder} holds no data")
    if (deepest := max(depths.values())) > 2:
        inner = max(depths, key=depths.__getitem__).parents[1]
        raise ValueError(f"{folder} has folders within folders; name one such as {inner}")
    return [TextFolder(folder, encoding, [file for file in listed if depths[file] == deepest])]


def _listing(folder: str) -> dict[Path, dict[str, str | None]]:
    """Each file, with the values of its `key=value` folders. None of them is opened."""
    from pyarrow import dataset, fs

    root = Path(folder).absolute().as_posix()
    options = dataset.FileSystemFactoryOptions(root, dataset.HivePartitioning.discover())
    found = fs.LocalFileSystem(), fs.FileSelector(root, recursive=True), dataset.IpcFileFormat()
    try:
        keys = dataset.FileSystemDatasetFactory(*found, options).inspect(fragments=0).names
    except pa.ArrowInvalid as error:
        raise ValueError(f"the folder {folder} cannot be read: {error}") from None
    schema = pa.schema([(key, pa.string()) for key in keys])  # 007 is not to become 7
    hive = dataset.HivePartitioning(schema)
    files = dataset.dataset(root, schema, "ipc", partitioning=hive).get_fragments()
    return {
        Path(folder, os.path.relpath(file.path, root)): dict.fromkeys(keys)
        | dataset.get_partition_keys(file.partition_expression)
        for file in files
    }


def with_keys(sheet: Sheet, keys: dict[str, str | None]) -> Sheet:
    """The sheet with a column for each of its folders' keys."""
    keys = {key: value for key, value in keys.items() if key not in sheet.schema.names}

    def batches(names: list[str]) -> Iterator[pa.Table]:
        for batch in sheet.batches([n for n in names if n not in keys] or sheet.schema.names[:1]):
            for key in keys.keys() & names:
                batch = batch.append_column(key, pa.repeat(strings([keys[key]])[0], len(batch)))
            yield batch

    fields = [*sheet.schema, *(pa.field(key, pa.string(), metadata=UNTYPED) for key in keys)]
    return sheet._replace(schema=pa.schema(fields), batches=batches) if keys else sheet


def open_texts(folder: File, request: Request) -> Sheet:
    """Columns `text`; `label`, which is its folder's name; and `file`, if that is asked for."""
    assert isinstance(folder, TextFolder)
    readers = {"text": folder.text}
    if folder.members[0].parent != Path(folder.path):
        readers["label"] = lambda member: member.parent.name
    if request.expects("file"):
        readers["file"] = lambda member: member.relative_to(folder.path).as_posix()

    def batches(names: list[str]) -> Iterator[pa.Table]:
        for start in range(0, len(folder.members), BATCH_TEXTS):
            members = folder.members[start : start + BATCH_TEXTS]
            yield pa.table({name: strings(list(map(readers[name], members))) for name in names})

    return Sheet(pa.schema([(name, pa.string()) for name in readers]), batches, typed=True)
