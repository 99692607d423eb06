import json
import os
import subprocess
import sys
import zlib
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastlr.predictor import storage


def read(path):
    with storage.reading(path) as document:
        return document


def forge(path, header, body=b"", version=1):
    """A file with a right checksum, laid out as docs/model-files.md says."""
    header = header if isinstance(header, bytes) else json.dumps(header).encode()
    header += b" " * (-(32 + len(header)) % 64)
    sizes = (32 + len(header) + len(body)).to_bytes(8, "little") + len(header).to_bytes(8, "little")
    rest = sizes + header + body
    checksum = zlib.crc32(rest).to_bytes(4, "little")
    path.write_bytes(b"\x89fastlr\n" + version.to_bytes(4, "little") + checksum + rest)
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastlr"


def test_values_come_back_with_their_types(path):
    values = [
        None,
        True,
        2**70,
        0.1,
        float("inf"),
        "好\ud83d",
        b"\0\xff",
        (1, [2]),
        Decimal("1.50"),
    ]
    values += [date(2020, 1, 2), datetime(2020, 1, 2, 3, 4), {1: "a", (2, 3): {"array": 4}}]
    storage.write(path, {"values": values})
    back = read(path)["values"]
    assert back == values
    assert list(map(type, back)) == list(map(type, values))


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6, dtype=np.float32).reshape(2, 3).T,
        np.arange(3, dtype=">i4"),
        np.array(["a", "好吃"]),
        np.array([b"ab", b"c"]),
        np.array(["a", 1, None], object),
        np.array(["2020-01-02"], "M8[ns]"),
        np.array([("newton", 0.5)], [("solver", "U18"), ("gap", "f8")]),
        np.empty((0, 3)),
        np.array(2.5),
    ],
)
def test_arrays_come_back(path, array):
    storage.write(path, {"array": array})
    back = read(path)["array"]
    assert back.dtype == array.dtype.newbyteorder("=")
    assert back.shape == array.shape
    assert back.flags.aligned and back.flags.writeable
    assert_array_equal(back, array)


def test_mostly_zero_arrays_are_small_and_keep_every_bit(path):
    array = np.zeros((1_000_000, 2))
    array[[5, 999_999, 7], [0, 1, 1]] = 1 / 3, 5e-324, -0.0
    storage.write(path, {"array": array})
    assert path.stat().st_size < 500
    assert read(path)["array"].tobytes() == array.tobytes()


def test_an_array_past_the_free_allowance_is_padded_so_that_it_loads(path, monkeypatch):
    monkeypatch.setattr(storage, "FREE_BYTES", 1000)
    storage.write(path, {"array": np.zeros(100_000)})
    assert 7990 <= path.stat().st_size <= 8000
    assert read(path)["array"].shape == (100_000,)


def test_every_cut_and_every_altered_byte_is_refused(path):
    storage.write(path, {"array": np.arange(5.0), "name": "x"})
    whole = path.read_bytes()
    cuts = [whole[:size] for size in range(len(whole))]
    flips = [whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in range(len(whole))]
    for damaged in [*cuts, *flips, whole + b"\0"]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="model.fastlr"):
            read(path)


def test_the_message_names_the_fault(path):
    assert read(forge(path, {"dict": [["a", 1]]})) == {"a": 1}
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match="cut short"):
        read(path)
    with pytest.raises(ValueError, match="format 3, newer .* upgrade"):
        read(forge(path, {"dict": []}, version=3))
    path.write_bytes(b"\x80\x04cos\nsystem\n.")
    with pytest.raises(ValueError, match="not a fastlr model"):
        read(path)


def test_a_small_file_cannot_unpack_to_gigabytes(path):
    empty = [{"array": ["<u4", [0], 0]}, {"array": ["<f8", [0], 0]}]
    with pytest.raises(ValueError, match="unpack to 8,000,000,000 bytes"):
        read(forge(path, {"sparse": [[10**9, 1], *empty]}))
    with pytest.raises(ValueError, match="unpack"):
        read(forge(path, [{"sparse": [[2**24], *empty]}] * 100))


@pytest.mark.parametrize(
    "header",
    [
        b"{",
        b"[" * 100_000,
        {"pickle": "x"},
        {"array": ["|O", [1], 0]},
        {"array": ["<f8", [100], 0]},
        {"array": ["<f8", [-1], 0]},
        {"array": ["<f8", [1], -64]},
        {"array": ["<f8", [0, 10**15], 0]},
        {"array": ["<f8", [["x"], 10**15], 0]},
        {"array": ["<U1", [1], 0]},
        [{"array": ["<f8", [8], 0]}] * 2,
        {"sparse": [[3], {"array": ["<u1", [1], 0]}, [1.0]]},
        {"Decimal": "x"},
    ],
    ids=lambda header: str(header)[:40],
)
def test_nonsense_under_a_right_checksum_is_refused(path, header):
    with pytest.raises(ValueError, match="cannot be loaded"):
        read(forge(path, header, b"\xff" * 64))


def test_a_value_that_cannot_be_stored_leaves_the_earlier_file(path):
    storage.write(path, {"a": 1})
    with pytest.raises(TypeError, match="cannot hold"):
        storage.write(path, {"a": object()})
    assert read(path) == {"a": 1}


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
def test_a_save_that_runs_out_of_room_leaves_the_earlier_file(path):
    storage.write(path, {"a": 1})
    script = (
        "import resource, sys, numpy; from fastlr.predictor import storage;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096));"
        "storage.write(sys.argv[1], {'a': numpy.ones(10000)})"
    )
    done = subprocess.run(
        [sys.executable, "-B", "-c", script, path], capture_output=True, text=True
    )
    assert "OSError" in done.stderr
    assert read(path) == {"a": 1}
    assert os.listdir(path.parent) == [path.name]


def test_a_kill_during_a_save_leaves_the_earlier_file(path):
    storage.write(path, {"a": 1})
    script = (
        "import os, sys, time, numpy; from fastlr.predictor import storage;"
        "os.fsync = lambda _: (print(flush=True), time.sleep(60));"  # a slow disk
        "storage.write(sys.argv[1], {'a': numpy.ones(10000)})"
    )
    with subprocess.Popen([sys.executable, "-c", script, path], stdout=subprocess.PIPE) as saving:
        assert saving.stdout.readline()
        saving.kill()
    assert read(path) == {"a": 1}
    storage.write(path, {"a": 2})
    assert read(path) == {"a": 2}
