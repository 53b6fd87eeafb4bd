import numpy as np
import pytest
import torch

from imgdenoise.noise import add_white_noise, block_rms, lost_tails


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_unclipped_noise_is_seeded_float_on_the_unit_range(dtype):
    clean = np.zeros((100, 100, 3), dtype)
    noisy = add_white_noise(clean, 25, seed=1)
    assert noisy.dtype == np.float32
    assert noisy.std() == pytest.approx(25 / 255, rel=0.02)
    assert noisy.min() < 0
    assert np.array_equal(noisy, add_white_noise(clean, 25, seed=1))
    assert not np.array_equal(noisy, add_white_noise(clean, 25, seed=2))


def test_clipped_noise_is_the_same_noise_as_a_file_holds_it():
    clean = np.arange(256, dtype=np.uint8).repeat(40).reshape(256, 40)
    stored = add_white_noise(clean, 50, seed=3, clipped=True)
    assert stored.dtype == np.uint8
    assert np.abs(stored - add_white_noise(clean, 50, seed=3).clip(0, 1) * 255).max() < 0.501


@pytest.mark.parametrize("tone", [0, 15, 40, 128, 215, 255])
def test_with_its_lost_tails_clipped_noise_keeps_the_tone(tone):
    stored = add_white_noise(np.full((400, 400), tone, np.uint8), 50, clipped=True)
    assert (stored + lost_tails(stored, (0, 255), 50)).mean() == pytest.approx(tone, abs=2.1)


@pytest.mark.parametrize("library", [np.asarray, torch.tensor])
def test_block_rms_is_the_residual_of_a_least_squares_plane(library):
    rng = np.random.default_rng(0)
    design = np.stack([np.ones(256), *np.divmod(np.arange(256), 16)], axis=1)
    blocks = design @ rng.normal(0, 3, (2, 5, 3, 3)) + rng.normal(0, 2, (2, 5, 256, 3))
    residual = blocks - design @ np.linalg.pinv(design) @ blocks
    expected = np.sqrt((residual**2).mean(axis=(2, 3)))
    np.testing.assert_allclose(block_rms(library(blocks)), expected)
