import hashlib

import numpy as np
import pytest

from sdcportal.engine.package.packed_files import MIN_PACKED_BYTES, PackedFiles


@pytest.mark.parametrize(
    "content", [b"", b"1,2\n" * MIN_PACKED_BYTES, np.random.default_rng(0).bytes(MIN_PACKED_BYTES)], ids=len
)
def test_a_file_comes_back_as_it_went_in(content):
    table, files = PackedFiles(), PackedFiles()
    table["data.csv"] = content
    files.add(table, "visits/")
    assert dict(files) == {"visits/data.csv": content}
    assert files.checksums(files) == {"visits/data.csv": hashlib.sha256(content).hexdigest()}
