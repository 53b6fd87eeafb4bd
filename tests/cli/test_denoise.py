import io
import json
import os
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import imgdenoise
from imgdenoise.cli import main
from imgdenoise.metrics import psnr
from imgdenoise.noise import add_white_noise

CLEAN = np.asarray(Image.open(files("imgdenoise") / "sample/clean.png"))[64:192, 64:192]
NOISY = add_white_noise(CLEAN, 25, clipped=True)


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(CLEAN).save("clean.png")
    Image.fromarray(NOISY).save("photo.png")


@pytest.fixture
def denoise(monkeypatch, capsys):
    """Run the command in this process, and give its status, output and errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["imgdenoise", "denoise", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capsys.readouterr()

    return run


def pixels_of(path):
    return np.asarray(Image.open(path))


def test_the_ensemble_is_that_of_the_api(denoise):
    assert denoise("photo.png", "--sigma=25", "--ensemble")[0] == 0
    expected = imgdenoise.denoise(NOISY, 25, ensemble=True)
    assert np.array_equal(pixels_of("photo_denoised.png"), expected)


@pytest.mark.parametrize("output", ["out.png", "out.jpg"])
def test_the_report_scores_the_file_that_was_written(denoise, output):
    status, report, _ = denoise("photo.png", "--sigma=25", "--reference=clean.png", "-o", output)
    before, after = psnr(NOISY, CLEAN), psnr(pixels_of(output), CLEAN)
    assert status == 0
    assert after > before + 4
    assert "128x128; sigma 25; unet" in report
    assert f"PSNR {before:.2f} -> {after:.2f} dB, SSIM" in report


def test_without_sigma_it_says_what_it_measured(denoise):
    _, report, _ = denoise("photo.png", "--compare")
    assert "measured white noise, sigma 2" in report
    assert psnr(pixels_of("photo_denoised.png"), CLEAN) > psnr(NOISY, CLEAN) + 4
    assert Image.open("photo_denoised_compare.png").width > 1024


def test_strength_0_changes_nothing(denoise):
    denoise("photo.png", "--strength=0")
    assert np.array_equal(pixels_of("photo_denoised.png"), NOISY)


def test_hidden_colour_does_not_bleed_and_alpha_is_exact(denoise):
    alpha = np.tile(np.arange(128, dtype=np.uint8) * 2, (128, 1))
    alpha[40:80] = 0
    visible = []
    for name, colour in [("red", (255, 0, 0)), ("green", (0, 255, 0))]:
        original = np.dstack([NOISY, alpha])
        original[alpha == 0, :3] = colour
        Image.fromarray(original).save(f"{name}.png")
        denoise(f"{name}.png")
        result = pixels_of(f"{name}_denoised.png")
        assert np.array_equal(result[..., 3], alpha)
        visible.append(result[alpha > 0, :3])
    assert np.array_equal(*visible)
    assert psnr(visible[0], CLEAN[alpha > 0]) > psnr(NOISY, CLEAN) + 4


def test_a_twelve_bit_stack_takes_sigma_in_its_own_units(denoise):
    clean, noisy = (np.moveaxis(each, 2, 0).astype(np.uint16) * 16 for each in (CLEAN, NOISY))
    tifffile.imwrite("stack.tif", noisy, imagej=True, metadata={"axes": "ZYX"})
    _, report, _ = denoise("stack.tif", "--sigma=400", "--file-units")
    assert "3 frames; sigma 1.56 (400 in file units)" in report
    assert psnr(tifffile.imread("stack_denoised.tif"), clean) > psnr(noisy, clean) + 3


def test_a_folder_gives_json_records_and_fails_if_any_image_did(denoise):
    Path("broken.png").write_bytes(Path("photo.png").read_bytes()[:200])
    Path("notes.txt").write_text("words")
    status, output, errors = denoise(".", "-o=out", "--sigma=25", "--json", "--reference=.")
    records = {record["input"]: record for record in map(json.loads, output.splitlines())}
    assert status == 1
    assert [records[name]["status"] for name in sorted(records)] == [
        "failed",
        "denoised",
        "skipped",
        "denoised",
    ]
    assert records["photo.png"]["psnr_before"] is None
    assert "error: broken.png: damaged" in errors
    assert "2 denoised, 1 skipped, 1 failed" in errors


def test_names_are_printed_as_they_are(denoise):
    name = "[red] 写真 :smile: [/b"
    Path(name).parent.mkdir()
    Path("photo.png").rename(f"{name}.png")
    assert f"{name}.png -> {name}_denoised.png" in denoise(f"{name}.png", "--sigma=25")[1]
    status, report, _ = denoise(f"{name}.png", "--sigma=25")
    assert status == 0
    assert f"{name}_denoised.png exists" in report


def test_what_a_format_cannot_hold_is_one_line(denoise):
    Image.fromarray(NOISY).save("photo.png", dpi=(300, 300), icc_profile=b"profile")
    assert "  not kept: ICC, DPI\n" in denoise("photo.png", "--sigma=25", "--format=PNM")[1]
    assert pixels_of("photo_denoised.pnm").shape == NOISY.shape


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("gone.png", "No such file"),
        ("notes.txt", "not an image"),
        ("photo.png --sigma=-1", "--sigma"),
        ("photo.png --sigma=nan", "--sigma"),
        ("photo.png --strength=inf", "--strength"),
        ("photo.png --file-units", "--sigma"),
        ("photo.png clean.png --model=nothing", "unet"),
        ("photo.png --hub=not/a/valid/name", "not/a/valid/name"),
        ("photo.png --tile=0", "--tile"),
        ("photo.png --format=gif", "choose from"),
        ("photo.png --shard=0/4", "from 1 to N"),
        ("photo.png --max-pixels=16k", "16,384 pixels is over the limit of 16,000"),
        ("photo.png --max-pixels=many", "--max-pixels"),
        ("photo.png --reference=gone.png", "gone.png"),
        ("photo.png -o photo.png --overwrite", "it is an input"),
        ("photo.png -o notes.txt/out.png", "cannot write"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(denoise, arguments, cause):
    Path("notes.txt").write_text("words")
    status, output, errors = denoise(*arguments.split())
    assert status != 0
    assert (output, len(errors.splitlines())) == ("", 1)
    assert cause in errors
    assert sorted(os.listdir()) == ["clean.png", "notes.txt", "photo.png"]  # noqa: PTH208
    assert np.array_equal(pixels_of("photo.png"), NOISY)


def test_a_pipe_carries_only_the_image_and_needs_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "imgdenoise", "denoise", "-", "--sigma=25"]
    done = subprocess.run(command, input=Path("photo.png").read_bytes(), capture_output=True)
    assert done.stdout.startswith(b"\x89PNG")
    assert done.stdout.endswith(b"IEND\xaeB`\x82")
    assert psnr(pixels_of(io.BytesIO(done.stdout)), CLEAN) > psnr(NOISY, CLEAN) + 4
    assert (b" torch\n" in done.stderr) == (b"(openvino," not in done.stderr)


def test_a_terminal_gets_a_bar_with_the_time_left(run_program):
    terminal = os.environ | {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm"}
    done = run_program("denoise", "photo.png", "clean.png", "--sigma=25", env=terminal)
    assert "Denoising 2/2" in done.stderr
    assert "0:00:00" in done.stderr


def test_a_full_disk_leaves_no_partial_image_in_any_format(run_program):
    resource = pytest.importorskip("resource")
    Path("in").mkdir()
    suffixes = ["png", "jpg", "tif", "webp", "bmp", "avif", "ppm"]
    for suffix in suffixes:
        Image.fromarray(NOISY[:48, :48]).save(f"in/a.{suffix}")
    done = run_program(
        *("denoise", "in", "--sigma=0"),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert done.returncode == 1
    assert done.stderr.count("File too large") == len(suffixes)
    assert not any(Path("in_denoised").iterdir())


def test_the_hub_can_come_from_the_environment(denoise, monkeypatch):
    monkeypatch.setenv("IMGDENOISE_HUB", "not/a/valid/name")
    assert "not/a/valid/name" in denoise("photo.png")[2]
