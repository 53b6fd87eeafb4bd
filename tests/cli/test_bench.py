import json
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from small_weights import write_small
from typer.testing import CliRunner

from imgdenoise import sample
from imgdenoise.catalog import manifest
from imgdenoise.cli import app
from imgdenoise.errors import ImgdenoiseError


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    Image.open(sample.CLEAN).crop((200, 0, 264, 48)).save("photos/a.png")


def bench(*arguments):
    result = CliRunner().invoke(app, ["bench", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def records():
    return json.loads(Path("out.json").read_text())


def test_the_default_model_cleans_a_folder():
    shown = bench("--data", "photos", "--sigma", 25, "--json", "out.json", "--sheet", "out.png")
    (record,) = records()
    assert record["model"] == "unet"
    assert record["psnr"] > record["noisy_psnr"] + 5
    assert f"{record['psnr']:.2f}" in shown
    assert f"{record['ssim']:.4f}" in shown
    assert Image.open("out.png").width > 3 * 512


def test_an_ensemble_is_scored_and_labelled_as_one():
    bench("--data=photos", "--sigma=25", "--json=out.json")
    (single,) = records()
    shown = bench("--data=photos", "--sigma=25", "--json=out.json", "--overwrite", "--ensemble")
    (ensemble,) = records()
    assert (single["ensemble"], ensemble["ensemble"]) == (False, True)
    assert ensemble["psnr"] > single["psnr"]
    assert "eight flips" in shown


def test_several_folders_models_and_levels_in_one_call():
    for name in ("a", "b", "c,d"):
        write_small(Path(f"{name}.safetensors"))
    models = ["--model", "a.safetensors,b.safetensors", "--model", "c,d.safetensors"]
    data = ["--data", "photos", "--data", "photos/a.png"]
    bench(*data, *models, "--sigma", "15,50", "--gray", "--no-ssim", "--json", "out.json")
    assert len({(r["data"], r["model"], r["sigma"]) for r in records()}) == 12
    assert {r["ssim"] for r in records()} == {None}


def test_a_perfect_score_is_still_valid_json():
    weights = write_small(Path("a.safetensors"), channels=3)
    bench("--data=photos", "--pairs=photos", "--sigma=9", "--model", weights, "--json=out.json")
    assert records()[0]["noisy_psnr"] is None


def test_names_stay_text_in_markdown_and_on_the_terminal():
    name = "[b] _x_ |*y* <i>&amp;`z`"
    Path("photos").rename(name + "\x1b")
    weights = write_small(Path(f"{name}.safetensors"), channels=3)
    shown = bench("--data", name + "\x1b", "--model", weights, "--sigma=25", "--markdown=out.md")
    assert rf"{name}\x1b: 1 image" in shown
    tokens = MarkdownIt().enable("table").parse(Path("out.md").read_text())
    parts = [part for token in tokens for part in token.children or []]
    assert {part.type for part in parts} == {"text"}
    assert {rf"{name}\x1b: 1 image", weights.name} <= {part.content for part in parts}


def test_tables_two_and_three(installed):
    for model, depth in (("dilated", 3), ("dncnn", 4)):
        manifest.record(write_small(installed / f"{model}.safetensors", model, depth=depth))
    shown = " ".join(bench("--model", "dilated,dncnn", "--json", "out.json").split())
    assert "dilated gray 38,209 (0.51x) 38,016 (0.51x)" in shown
    assert "dilated gray, paper 300,000 (0.54x) - 1.00 (0.50x)" in shown
    assert "dilated gray, paper - 9.3 (0.45x) 0.610 (0.55x) -" in shown
    assert "projected" in shown
    dilated = records()[0]
    pixels = dilated["training_hours"] * 3600 * dilated["training_pixels_per_second"]
    assert pixels == pytest.approx(40 * 1600 * 128 * 40 * 40)


def test_the_asm_table_needs_no_model():
    assert "paper, BSD 400" in bench("--asm", "--data", "photos")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--sigma 25", "need --data"),
        ("--data missing", "cannot read missing"),
        ("--data .", "holds no images"),
        ("--data photos --sigma 25,x", "--sigma takes levels"),
        ("--data photos --sigma nan", "must be above 0"),
        ("--data photos --model unet,nope", "no weights for 'nope'"),
        ("--data photos --sheet out.jpg", r"must end in \.png"),
        ("--data photos --json photos", "is a folder"),
        ("--data photos --json out --markdown ./out", "already an input or an output"),
        ("--data photos --sheet photos/a.png --overwrite", "already an input"),
        ("--data photos --asm --model unet", "--asm takes no"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(ImgdenoiseError, match=cause):
        bench(*arguments.split())


def test_an_output_is_replaced_only_on_request():
    Path("out.json").write_text("mine")
    with pytest.raises(ImgdenoiseError, match="add --overwrite"):
        bench("--asm", "--data=photos", "--json=out.json")
    assert Path("out.json").read_text() == "mine"
    bench("--asm", "--data=photos", "--json=out.json", "--overwrite")
    assert len(records()) == 2


def test_sixteen_bit_images_are_scored_at_their_own_depth():
    ramp = np.linspace(0, 65535, 48 * 48).reshape(48, 48).astype(np.uint16)
    Image.fromarray(ramp).save("deep.png")
    bench("--data=deep.png", "--sigma=25", "--json=out.json")
    assert records()[0]["noisy_psnr"] == pytest.approx(20.17, abs=0.4)
    assert records()[0]["psnr"] > 28
