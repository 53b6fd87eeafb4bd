"""The public API, on the weights that ship."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from small_weights import write_small

import imgdenoise
from imgdenoise import Denoiser, denoise, psnr, sample
from imgdenoise.noise import add_white_noise


@pytest.fixture(scope="module")
def clean():
    with Image.open(sample.CLEAN) as image:
        return np.asarray(image)[60:220, 140:340]


@pytest.fixture(scope="module")
def blotchy(clean):
    grain = np.random.default_rng(0).normal(0, 3, clean.shape)
    for axis in (0, 1, 0, 1):
        grain = (grain + np.roll(grain, 1, axis)) * 0.8
    return (clean + grain).round().clip(0, 255).astype(np.uint8)


def gain(noisy, result, truth):
    return psnr(result.astype(float), truth) - psnr(noisy.astype(float), truth)


def test_importing_the_package_loads_nothing_heavy_and_denoising_needs_no_torch():
    script = """
import sys, imgdenoise
assert "numpy" not in sys.modules
import numpy
imgdenoise.denoise(numpy.random.default_rng(0).random((32, 32, 3)), device="cpu")
assert not {"torch", "scipy", "huggingface_hub"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_public_name_exists_and_no_other():
    assert all(getattr(imgdenoise, name) for name in imgdenoise.__all__)
    assert not hasattr(imgdenoise, "denoize")


@pytest.mark.parametrize("channels", [np.s_[:], 1], ids=["colour", "gray"])
def test_white_noise_goes_with_or_without_its_sigma(clean, channels):
    clean = clean[..., channels]
    noisy = add_white_noise(clean, 25, clipped=True)
    told = psnr(denoise(noisy, 25), clean)
    assert told > psnr(noisy, clean) + 6
    assert psnr(denoise(noisy), clean) > told - 0.1


@pytest.mark.parametrize("model", ["unet", "unet-large"])
@pytest.mark.parametrize("channels", [np.s_[:], 0], ids=["colour", "gray"])
@pytest.mark.parametrize("actual", [0, 12])
def test_too_high_a_sigma_shifts_no_tones(model, channels, actual):
    colours = np.uint8([[30, 30, 30], [60, 200, 40], [165, 180, 140], [225, 225, 225]])
    bands = np.tile(colours.repeat(64, 0), (64, 1, 1))[..., channels]
    noisy = add_white_noise(bands, actual, clipped=True)
    shift = Denoiser(model).run(noisy, 25).image - bands.astype(float)
    assert max(np.abs(band.mean((0, 1))).max() for band in np.hsplit(shift, 4)) < 2


def test_blotchy_noise_goes_with_no_sigma(clean, blotchy):
    assert psnr(denoise(blotchy), clean) > psnr(blotchy, clean) + 1.5


def test_the_large_model_is_cleaner_than_the_default_with_no_sigma(clean):
    noisy = add_white_noise(clean, 25, clipped=True)
    assert psnr(denoise(noisy, model="unet-large"), clean) > psnr(denoise(noisy), clean)


def test_the_large_model_borrows_the_camera_weights_and_says_so(blotchy):
    result = Denoiser("unet-large").run(blotchy)
    assert np.array_equal(result.image, denoise(blotchy))
    assert result.notes == [f"unet-large has no camera weights, so {result.weights} was used"]
    assert Denoiser("unet-large-color").run(blotchy).model == "unet-large"


def test_the_ensemble_is_the_mean_over_orientations_and_is_cleaner(clean):
    clean = clean[:32, :64] / np.float32(255)
    noisy = add_white_noise(clean, 25)
    results = [
        np.rot90(denoise(np.rot90(noisy[::flip], turns), 25), -turns)[::flip]
        for flip in (1, -1)
        for turns in range(4)
    ]
    ensemble = denoise(noisy, 25, ensemble=True)
    assert np.abs(ensemble - np.mean(results, axis=0)).max() < 1e-4
    assert psnr(ensemble, clean) > np.mean([psnr(result, clean) for result in results])


def test_the_ensemble_does_not_depend_on_the_tiling(clean):
    noisy = add_white_noise(clean[:21], 25, clipped=True)
    whole, tiled = (denoise(noisy, 25, ensemble=True, tile=tile) for tile in (None, 32))
    assert np.abs(whole.astype(int) - tiled).max() <= 1


@pytest.mark.parametrize("model", ["dilated", "elu-tv-color-blind"])
@pytest.mark.parametrize("tone", [5, 250])
def test_the_papers_networks_keep_shadows_and_highlights_under_clipped_noise(model, tone):
    noisy = add_white_noise(np.full((64, 64, 3), tone, np.uint8), 50, clipped=True)
    assert abs(noisy.mean() - tone) > 15
    assert denoise(noisy, 50, model).mean() == pytest.approx(tone, abs=2)


@pytest.mark.parametrize("shape", [(96, 96), (96, 96, 3)])
def test_white_stays_white_under_more_noise_than_the_weights_know(shape):
    noisy = add_white_noise(np.full(shape, 250, np.uint8), 110, clipped=True)
    assert denoise(noisy, 110).mean() == pytest.approx(250, abs=6)


@pytest.mark.parametrize("shipped", [True, False], ids=["unet", "dilated"])
def test_tiled_is_within_one_level_of_untiled(clean, shipped, tmp_path):
    model = None if shipped else write_small(tmp_path / "a.safetensors", channels=3, depth=5)
    noisy = add_white_noise(np.tile(clean[:64], (1, 3, 1)), 25, clipped=True)
    whole, tiled = (denoise(noisy, 25, model, tile=tile) for tile in (None, 100))
    assert np.abs(whole.astype(int) - tiled).max() <= 1


@pytest.mark.parametrize("told", [True, False])
@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [("u2", 200, 1000), ("u2", 30000, 30200), ("i2", -1000, 3000), ("f4", 0, 4000), ("f8", -3, -2)],
)
def test_scientific_ranges_gain_as_much_as_a_picture(clean, dtype, black, white, told):
    truth, plain = clean[..., 1] / 255, add_white_noise(clean[..., 1], 15).astype(float)
    expected = gain(plain, denoise(plain, 15), truth)
    truth, noisy = (black + (white - black) * image for image in (truth, plain))
    noisy = noisy.astype(dtype) if "f" in dtype else noisy.round().astype(dtype)
    sigma = 15 * (white - black) / imgdenoise.full_range(dtype) if told else None
    assert gain(noisy, denoise(noisy, sigma), truth) > expected - 0.25


def test_faint_noise_on_a_steep_slope_goes_everywhere():
    truth = np.linspace(5000.0, 60000.0, 256) + np.zeros((96, 1))
    noisy = np.random.default_rng(0).normal(truth, 40).round().astype(np.uint16)
    result = denoise(noisy)
    for part in np.split(np.arange(256), 4):
        assert gain(noisy[:, part], result[:, part], truth[:, part]) > 4


def test_a_drawn_pattern_is_nearly_left_alone():
    colours = np.uint8([[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0]])
    pattern = colours[np.add.outer(np.arange(32) // 4, np.arange(32) // 4) % 4]
    assert np.abs(denoise(pattern).astype(int) - pattern).max() <= 12


def test_more_strength_removes_more(clean):
    noisy = add_white_noise(clean, 25, clipped=True)
    distances = [psnr(denoise(noisy, strength=s), noisy) for s in (0.3, 0.7, 1, 1.5, 3)]
    assert distances == sorted(distances, reverse=True)


@pytest.mark.parametrize("colours", [1, 3])
def test_alpha_is_kept_and_what_it_hides_does_not_bleed(clean, colours):
    noisy = add_white_noise(clean[..., :colours], 25, clipped=True)
    alpha = np.random.default_rng(0).integers(1, 256, (*clean.shape[:2], 1), np.uint8)
    alpha[:, :50] = 0
    image = np.dstack([noisy, alpha])
    other = np.where(alpha == 0, np.uint8([255] * colours + [0]), image)
    result, other_result = denoise(image, 25), denoise(other, 25)
    assert np.array_equal(result[..., -1:], alpha)
    assert np.array_equal(result[:, :50], image[:, :50])
    assert np.array_equal(result[:, 50:], other_result[:, 50:])
    assert gain(noisy[:, 50:], result[:, 50:, :-1], clean[:, 50:, :colours].astype(float)) > 6


def test_floats_from_0_to_255_with_an_8_bit_sigma_draw_a_warning(clean):
    with pytest.warns(UserWarning, match="sigma 25 was given"):
        denoise(add_white_noise(clean, 25) * 255, 25)
