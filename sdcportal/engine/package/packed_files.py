"""A candidate's files in memory. Those of a million records come to gigabytes, so large ones are held compressed."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa

MIN_PACKED_BYTES = 4_000_000


@dataclass(frozen=True)
class _File:
    checksum: str
    size: int
    held: bytes
    """Compressed, if it is shorter than `size`."""


class PackedFiles(Mapping[str, bytes]):
    def __init__(self) -> None:
        self._files: dict[str, _File] = {}

    def __getitem__(self, path: str) -> bytes:
        file = self._files[path]
        return file.held if len(file.held) == file.size else pa.decompress(file.held, file.size, "zstd", asbytes=True)

    def __setitem__(self, path: str, content: bytes) -> None:
        packed = pa.compress(content, "zstd", asbytes=True) if len(content) >= MIN_PACKED_BYTES else content
        self._files[path] = _File(hashlib.sha256(content).hexdigest(), len(content), min(content, packed, key=len))

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __contains__(self, path: object) -> bool:
        return path in self._files

    def add(self, files: Mapping[str, bytes], folder: str = "") -> None:
        if isinstance(files, PackedFiles):
            self._files |= {folder + path: file for path, file in files._files.items()}
            return
        for path, content in files.items():
            self[folder + path] = content

    def checksums(self, paths: Iterable[str]) -> dict[str, str]:
        return {path: self._files[path].checksum for path in paths}
