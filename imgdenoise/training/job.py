"""Everything that a user can ask of a training run. Needs no torch."""

import json
import math
import shlex
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from imgdenoise.choices import RecipeName
from imgdenoise.errors import ImgdenoiseError

DEFAULT_MINUTES = 10.0
SMALLEST_PATCH = 16
_POSITIVE = ("minutes", "steps", "batch", "rate")


@dataclass(frozen=True)
class Job:
    """The fields are the options of `imgdenoise train`. None leaves the choice to the recipe."""

    data: list[Path]
    output: Path
    model: str | None = None
    gray: bool = False
    sigma: tuple[float, float] | None = None
    noise: Literal["white", "camera"] = "white"
    pairs: Path | None = None
    init: str | None = None
    teacher: str | None = None
    set: dict[str, Any] = field(default_factory=dict)
    recipe: RecipeName = "fast"
    minutes: float | None = None
    steps: int | None = None
    batch: int | None = None
    patch: int | None = None
    rate: float | None = None
    weight_decay: float | None = None
    tv: float | None = None
    scales: tuple[float, ...] = (1.0,)
    seed: int = 0

    def __post_init__(self) -> None:
        for name in _POSITIVE:
            value = getattr(self, name)
            _require(value is None or 0 < value < math.inf, f"--{name} must be above 0")
        for name in ("weight_decay", "tv", "seed"):
            value = getattr(self, name)
            _require(value is None or 0 <= value < math.inf, f"{_flag(name)} must be 0 or more")
        low, high = self.sigma or (0, 1)
        _require(0 <= low <= high <= 255 and high > 0, "--sigma must lie within 0-255, low first")
        _require(all(0 < scale <= 4 for scale in self.scales), "--scales must lie between 0 and 4")
        _require(
            self.patch is None or self.patch >= SMALLEST_PATCH,
            f"--patch must be {SMALLEST_PATCH} or more",
        )
        _require(not (self.minutes and self.steps), "give --minutes or --steps, not both")
        _require(not (self.pairs and self.noise == "camera"), "give --pairs or --noise, not both")
        _require(
            not (self.sigma and (self.pairs or self.noise == "camera")),
            "--sigma is for white noise: leave it out with --pairs or --noise camera",
        )
        _require(not (self.pairs and self.teacher), "give --pairs or --teacher, not both")
        _require(not self.pairs or self.scales == (1.0,), "--scales would change the pairs' noise")
        _require(self.output.suffix == ".safetensors", "the output's name must end in .safetensors")

    @property
    def checkpoint(self) -> Path:
        return self.output.with_suffix(".checkpoint")

    @property
    def log(self) -> Path:
        return self.output.with_suffix(".log.csv")

    @property
    def curve(self) -> Path:
        return self.output.with_suffix(".curve.png")

    def data_names(self) -> list[str]:
        return [path.resolve().name for path in self.data]

    def command(self) -> str:
        """The command for this job. Paths are cut to their last part, since weights get shared."""
        words = ["imgdenoise", "train", *self.data_names()]
        for option in fields(self)[2:]:
            value = getattr(self, option.name)
            if option.name == "set":
                for key, item in value.items():
                    words += ["--set", f"{key}={json.dumps(item, separators=(',', ':'))}"]
            elif value is True:
                words.append(_flag(option.name))
            elif value != option.default:
                words += [_flag(option.name), _spelled(option.name, value)]
        return shlex.join([*words, "-o", self.output.name])


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _spelled(name: str, value: Any) -> str:
    if name == "sigma":
        return "-".join(f"{level:g}" for level in sorted(set(value)))
    if name == "scales":
        return ",".join(f"{scale:g}" for scale in value)
    return f"{value:g}" if isinstance(value, float) else Path(str(value)).name


def _require(condition: object, message: str) -> None:
    if not condition:
        raise ImgdenoiseError(message)
