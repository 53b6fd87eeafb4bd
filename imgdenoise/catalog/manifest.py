"""manifest.json: what the weight files beside it are, so that one can be chosen unopened."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from imgdenoise.atomic import atomic_path
from imgdenoise.errors import ImgdenoiseError
from imgdenoise.weightfile import NoiseKind, Stage, read_info

FILE_NAME = "manifest.json"
FORMAT_VERSION = 1
SHA256_PATTERN = "[0-9a-f]{64}"


@dataclass(frozen=True)
class Entry:
    file: str
    model: str
    channels: int
    noise: NoiseKind
    sigma: tuple[float, float]
    size: int
    sha256: str
    training: list[Stage]
    scores: dict[str, float]

    @property
    def name(self) -> str:
        return self.file.removesuffix(".safetensors")

    def answers_to(self, name: str) -> bool:
        return name in (self.model, self.name)

    def matches(self, path: Path) -> bool:
        """Whether `path` holds exactly the file that this entry describes."""
        try:
            status = path.stat()
            version = status.st_ino, status.st_mtime_ns, status.st_ctime_ns
            return status.st_size == self.size and _sha256_once(path, version) == self.sha256
        except OSError:
            return False


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache
def _sha256_once(path: Path, version: tuple[int, ...]) -> str:
    """Weights are looked up for every image of a batch, and hashed again only if they change."""
    return sha256_of(path)


def read(path: Path) -> list[Entry]:
    try:
        return list(_parse_once(path.read_bytes(), str(path)))
    except OSError as error:
        raise ImgdenoiseError(f"cannot read {path}: {error.strerror or error}") from error


@lru_cache(4)
def _parse_once(content: bytes, origin: str) -> tuple[Entry, ...]:
    return tuple(parse(content, origin))


def parse(content: bytes, origin: str) -> list[Entry]:
    try:
        manifest = json.loads(content)
        if manifest["format_version"] > FORMAT_VERSION:
            raise ImgdenoiseError(
                f"{origin} has manifest format {manifest['format_version']}, and this release "
                f"reads up to {FORMAT_VERSION}: upgrade imgdenoise"
            )
        return [_parse_entry(fields) for fields in manifest["weights"]]
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        raise ImgdenoiseError(
            f"{origin} is damaged or is not an imgdenoise manifest ({error})"
        ) from error


def describe(weight_file: Path) -> Entry:
    info = read_info(weight_file)
    return Entry(
        file=weight_file.name,
        model=info.model,
        channels=info.channels,
        noise=info.noise,
        sigma=info.sigma,
        size=weight_file.stat().st_size,
        sha256=sha256_of(weight_file),
        training=info.training,
        scores={},
    )


def record(weight_file: Path, scores: dict[str, float] | None = None) -> None:
    """Add or replace the file's entry in the manifest beside it.

    Scores already recorded for the very same bytes are kept, unless `scores` renews them.
    """
    from filelock import FileLock

    path = weight_file.with_name(FILE_NAME)
    try:
        with FileLock(weight_file.with_name(".manifest.lock")):
            entries = {entry.file: entry for entry in (read(path) if path.exists() else [])}
            entry = describe(weight_file)
            earlier = entries.get(entry.file)
            kept = earlier.scores if earlier and earlier.sha256 == entry.sha256 else {}
            entries[entry.file] = replace(entry, scores=kept | (scores or {}))
            # An entry whose file is gone would be published as a download that fails.
            present = [name for name in sorted(entries) if (path.parent / name).exists()]
            _write(path, [entries[name] for name in present])
    except OSError as error:
        raise ImgdenoiseError(f"cannot write {path}: {error.strerror or error}") from error


def _write(path: Path, entries: list[Entry]) -> None:
    manifest = {"format_version": FORMAT_VERSION, "weights": [asdict(entry) for entry in entries]}
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def _parse_entry(fields: dict[str, Any]) -> Entry:
    file, sha256, (low, high) = fields["file"], fields["sha256"], fields["sigma"]
    # Both become parts of a path in the cache, and a hub's manifest is a stranger's text.
    if Path(file).name != file or file in ("", "..") or "\0" in file:
        raise ValueError(f"{file!r} is not a plain file name")
    if not re.fullmatch(SHA256_PATTERN, sha256):
        raise ValueError(f"{sha256!r} is not a SHA-256")
    return Entry(
        file=file,
        model=str(fields["model"]),
        channels=int(fields["channels"]),
        noise=fields["noise"],
        sigma=(float(low), float(high)),
        size=int(fields["size"]),
        sha256=sha256,
        training=[Stage(**stage) for stage in fields["training"]],
        scores={name: float(score) for name, score in fields["scores"].items()},
    )
