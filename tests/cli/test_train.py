import shlex
import shutil
import sys
from pathlib import Path

import pytest

from imgdenoise import sample, weightfile
from imgdenoise.cli import main


@pytest.fixture
def train(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder in ("photos", "empty"):
        Path(folder).mkdir()
    shutil.copy(sample.CLEAN, "photos")

    def run(arguments):
        words = ["imgdenoise", "train", "-o", "a.safetensors", *shlex.split(arguments)]
        monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capsys.readouterr()

    return run


def test_the_recorded_command_trains_the_same_weights_again(train):
    status, report, progress = train(
        "photos --gray --sigma 5-30 --steps 2 --set levels=[[16,1,0]] --scales 1,0.5 --rate 1e-3"
    )
    assert status == 0
    assert "Wrote a.safetensors: 2 steps" in report
    assert "validation PSNR" in progress
    first = weightfile.load(Path("a.safetensors"))
    assert (first.info.channels, first.info.sigma) == (1, (5, 30))
    again = first.info.training[0].command.removeprefix("imgdenoise train")
    assert "exists: add --overwrite" in train(again)[2]
    assert train(again + " --overwrite")[0] == 0
    second = weightfile.load(Path("a.safetensors"))
    assert all((second.tensors[name] == tensor).all() for name, tensor in first.tensors.items())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing", "missing does not exist"),
        ("empty", "no usable images in empty"),
        ("photos --sigma loud", "--sigma takes numbers"),
        ("photos --sigma 50-10", "low first"),
        ("photos --sigma nan", "within 0-255"),
        ("photos --minutes 0", "--minutes must be above 0"),
        ("photos --minutes 1 --steps 1", "not both"),
        ("photos --model nope", "unknown model"),
        ("photos --recipe paper", "the paper recipe is for"),
        ("photos --patch 30", "a multiple of 8"),
        ("photos --noise camera --sigma 5", "--sigma is for white noise"),
        ("photos --init unet --model dilated", "holds unet, not dilated"),
        ("photos --init unet --set levels=[[16,1,0]]", "changes the network's shape"),
        ("photos --init unet --set block=2", "changes the network's shape"),
        ("photos --init unet --set expansion=1", "changes the network's shape"),
        ("photos --teacher nope", "no weights for 'nope'"),
        ("photos --teacher unet-gray", "is for 1 channels, not 3"),
        ("photos --teacher unet-color-camera", "is for camera noise, not white noise"),
        ("photos --teacher unet --sigma 50-100", "knows only sigma 0 to 75"),
        ("photos --teacher unet --model dilated --patch 30", "a multiple of 8"),
        ("photos --teacher unet --pairs photos", "--pairs or --teacher, not both"),
        ("photos --set wide", "NAME=VALUE"),
        ("photos --resume", "no a.checkpoint"),
        ("photos -o photos/clean.png", "must end in .safetensors"),
    ],
)
def test_bad_input_gets_one_line(train, arguments, message):
    status, report, error = train(arguments)
    assert (status, report) == (1, "")
    assert message in error
    assert error.count("\n") == 1
