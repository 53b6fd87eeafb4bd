import errno
import itertools
import threading
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from imgdenoise import batch, images
from imgdenoise.batch import pipeline
from imgdenoise.denoiser import Result
from imgdenoise.engines import lanes
from imgdenoise.errors import ImgdenoiseError


class Brightener:
    """Stands in for the network, with a result that is known exactly."""

    def __init__(self, before_each=lambda image: None):
        self.before_each, self.sigmas = before_each, []

    def run(self, image, sigma, **_):
        self.before_each(image)
        self.sigmas.append(sigma)
        return Result(image + 10, "model", "weights", sigma or 5, "white", "", "cpu", "fp32", [])


def run(source, denoiser=None, reference=None, **settings):
    planned = batch.plan([Path(source)], "out", reference=reference)
    records = batch.run(planned, denoiser or Brightener(), batch.Settings(**settings))
    return {record.input.name: record for record in records}


def statuses(records):
    return {name: record.status for name, record in records.items()}


@pytest.mark.parametrize("large_bytes", [0, pipeline.LARGE_BYTES])
def test_a_damaged_image_is_named_and_the_rest_go_on(make, monkeypatch, large_bytes):
    monkeypatch.setattr(pipeline, "LARGE_BYTES", large_bytes)
    make("in/a.png", "in/b.png", "in/c.txt", "in/d.bmp")
    Path("in/b.png").write_bytes(Path("in/a.png").read_bytes()[:50])
    records = run("in")
    expected = {"a.png": "denoised", "b.png": "failed", "c.txt": "skipped", "d.bmp": "denoised"}
    assert statuses(records) == expected
    assert "b.png: damaged" in records["b.png"].message
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.png", "d.bmp"]
    assert (np.asarray(Image.open("out/d.bmp")) == 50).all()


def test_a_rerun_resumes_unless_told_to_overwrite(make):
    make("in/a.png", "in/b.png", "out/a.png")
    assert statuses(run("in")) == {"a.png": "skipped", "b.png": "denoised"}
    assert np.max(Image.open("out/a.png")) == 40
    run("in", overwrite=True)
    assert np.max(Image.open("out/a.png")) == 50


def test_overwriting_a_link_spares_what_it_points_to(make):
    make("in/a.png", "out/b.png", "elsewhere.png")
    Path("out/a.png").symlink_to("../elsewhere.png")
    run("in", overwrite=True)
    assert (np.max(Image.open("out/a.png")), np.max(Image.open("elsewhere.png"))) == (50, 40)


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_write_that_stops_halfway_leaves_the_old_output(make, monkeypatch, fault):
    def half_written(picture, file, *_):
        file.write(b"half")
        raise fault

    make("a.png", "out/a.png")
    monkeypatch.setattr(images, "encode", half_written)
    if isinstance(fault, OSError):
        assert "No space left" in run("a.png", overwrite=True)["a.png"].message
    else:
        with pytest.raises(KeyboardInterrupt):
            run("a.png", overwrite=True)
    assert list(Path("out").iterdir()) == [Path("out/a.png")]
    assert np.max(Image.open("out/a.png")) == 40


def test_the_network_runs_while_other_files_are_read_and_written(make, monkeypatch):
    make("in/a.png", "in/b.png", "in/c.png")
    meeting = threading.Barrier(3, timeout=20)

    def meeting_on_call(number, function):
        calls = iter(range(1, 99))

        def wrapped(*arguments):
            if next(calls) == number:
                meeting.wait()
            return function(*arguments)

        return wrapped

    monkeypatch.setattr(images, "read", meeting_on_call(3, images.read))
    monkeypatch.setattr(images, "encode", meeting_on_call(1, images.encode))
    records = run("in", Brightener(meeting_on_call(2, len)))
    assert set(statuses(records).values()) == {"denoised"}


def test_many_small_files_are_denoised_side_by_side_and_reported_in_order(make, monkeypatch):
    monkeypatch.setattr(lanes, "COUNT", 2)
    names = [f"{index:02}.png" for index in range(pipeline.MANY_FILES + 2)]
    make(*(f"in/{name}" for name in names))
    Path("in/05.png").write_bytes(Path("in/00.png").read_bytes()[:50])
    meeting, calls = threading.Barrier(2, timeout=20), itertools.count()
    records = run("in", Brightener(lambda image: next(calls) in (1, 2) and meeting.wait()))
    assert list(records) == names
    assert records.pop("05.png").status == "failed"
    assert all(np.min(Image.open(record.output)) == 50 for record in records.values())


def test_bad_settings_stop_the_run_but_one_unsuitable_image_does_not(make):
    def refuse(image, only_gray=False):
        if image.ndim == 2 or not only_gray:
            raise ImgdenoiseError("will not do")

    make("in/b.png")
    Image.new("L", (8, 8)).save("in/a.png")
    with pytest.raises(ImgdenoiseError, match="will not do"):
        run("in", Brightener(refuse))
    records = run("in", Brightener(lambda image: refuse(image, only_gray=True)))
    assert statuses(records) == {"a.png": "failed", "b.png": "denoised"}


def test_sigma_in_file_units_follows_each_files_white(make):
    make("in/a.png")
    Path("in/b.pgm").write_bytes(b"P5 2 2 1020\n" + bytes(8))
    tifffile.imwrite("in/c.tif", np.zeros((8, 8), np.float32))
    denoiser = Brightener()
    records = run("in", denoiser, sigma=8, file_units=True)
    assert denoiser.sigmas == pytest.approx([8, 2, 2040])
    assert [record.sigma_in_file_units for record in records.values()] == pytest.approx([8] * 3)


def test_premultiplied_colour_does_not_pass_its_alpha(make):
    tifffile.imwrite("a.tif", np.array([[[0, 15, 20, 20]]], np.uint8), extrasamples=["assocalpha"])
    run("a.tif")
    assert tifffile.imread("out/a.tif").tolist() == [[[10, 20, 20, 20]]]


def test_a_reference_of_another_size_is_noted_in_a_batch_and_an_error_alone(make):
    make("in/a.png", "in/b.png", "clean/a.png")
    Image.new("RGB", (9, 8)).save("clean/b.png")
    alone = run("in/b.png", reference=Path("clean"))["b.png"]
    assert alone.status == "failed"
    assert "9x8" in alone.message
    records = run("in", reference=Path("clean"))
    assert records["a.png"].psnr_after == pytest.approx(20 * np.log10(255 / 10))
    assert records["b.png"].status == "denoised"
    assert "not scored" in records["b.png"].notes[0]
