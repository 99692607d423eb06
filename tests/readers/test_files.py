import bz2
import io
import lzma
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastlr import read
from fastlr.readers import Source

TEXT = b"n\tword\n" + b"".join(b"%d\ta, b\n" % n for n in range(300))


def zipped(content, names=("inner.tsv", "__MACOSX/._inner.tsv")):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return packed.getvalue()


PACKERS = {
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


@pytest.mark.parametrize("extension", PACKERS)
def test_a_compressed_file_is_read_and_a_cut_one_refused(save, extension):
    packed, plain = PACKERS[extension](TEXT), Source(save(TEXT, "a.tsv"))
    for name in f"a.tsv.{extension}", f"A.{extension.upper()}":
        source = Source(save(packed, name))
        assert source.table() == plain.table() and source.estimate_bytes()
        assert plain.shared_file(source) == source.name
    with pytest.raises(ValueError, match=f"cannot be unpacked as .{extension}"):
        read(save(packed[:-20], f"cut.{extension}"))


def test_an_archive_of_several_files_is_refused(save, tmp_path):
    with pytest.raises(ValueError, match="holds 2 files, not one; unzip"):
        read(save(zipped(TEXT, ["train.tsv", "test.tsv"]), "both.zip"))
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(save(TEXT), "a.tsv")
    with pytest.raises(ValueError, match="tar archive"):
        read(tmp_path / "a.tar.gz")


def test_files_that_differ_only_at_their_ends_are_no_copies(save, small_blocks):
    assert Source(save(TEXT, "a")).shared_file(Source(save(TEXT + b"1\tc\n", "b"))) is None


def test_the_keys_of_a_partitioned_folder_are_columns(tmp_path):
    rows = {"x": [1, 2, 3], "shop": ["007", "a/b", None], "year": [2023, 2024, 2024]}
    pq.write_to_dataset(pa.table(rows), tmp_path / "out", ["shop", "year"])
    (tmp_path / "out" / "_SUCCESS").touch()
    assert read(tmp_path / "out").sort_by("x").to_pydict() == rows
    assert sorted(read(tmp_path / "out", columns=["year"])["year"].to_pylist()) == rows["year"]


def test_a_folder_of_csv_parts(save, tmp_path):
    for name, text in {
        "part-1.csv": "x,y\n3,4\n",
        "part-0.csv": "x,y\n1,2\n",
        "part-2.csv": "",
    }.items():
        save(text, name)
    save("notes", "README.md"), save("junk", ".part-0.csv.crc")
    assert read(tmp_path).to_pydict() == {"x": [1, 3], "y": [2, 4]}


def test_a_folder_for_each_class(save, tmp_path):
    for name, text in {"bad/1.txt": "cold,\nlate\n", "bad/2.txt": "", "good/a": "好吃"}.items():
        (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        save(text, f"set/{name}")
    save("about", "set/README")
    assert read(tmp_path / "set").to_pydict() == {
        "text": ["cold,\nlate", "", "好吃"],
        "label": ["bad", "bad", "good"],
    }
    assert read(tmp_path / "set/good", columns=["file", "text"]).to_pylist() == [
        {"file": "a", "text": "好吃"}
    ]
    with pytest.raises(ValueError, match="folders within folders; name one such as .*set"):
        read(tmp_path)
    (tmp_path / "empty").mkdir()
    with pytest.raises(ValueError, match="holds no data"):
        read(tmp_path / "empty")
