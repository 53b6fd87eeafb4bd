import io

import numpy as np
import pytest
import torch
from PIL import Image

from imgdenoise import sample
from imgdenoise.training import examples, jpeg
from imgdenoise.training.losses import patch_loss, total_variation
from imgdenoise.training.muon import MOMENTUM, Muon, orthogonalize
from imgdenoise.training.patches import PatchPool
from imgdenoise.training.recipes import recipe_for

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_patches_are_windows_of_the_images_in_all_eight_orientations():
    image = torch.arange(20 * 30).reshape(1, 20, 30) / 65535
    patches = (PatchPool([image], 16, [1], CPU).sample(200)[:, 0] * 65535).round()
    moves = {(p.diff(dim=0).unique().item(), p.diff(dim=1).unique().item()) for p in patches}
    straight = {(down, across) for down in (30, -30) for across in (1, -1)}
    assert moves == straight | {move[::-1] for move in straight}
    assert (patches.min(), patches.max()) == (0, 599)


def test_every_image_is_drawn_even_one_smaller_than_a_patch():
    images = [torch.full((3, 5, 7), 0.25), torch.full((3, 40, 40), 0.75)]
    patches = PatchPool(images, 16, [1, 0.5], CPU).sample(64)
    assert patches.shape == (64, 3, 16, 16)
    assert patches.round(decimals=3).unique().tolist() == [0.25, 0.75]


def test_white_noise_has_its_sigma_and_is_clipped_only_where_flagged():
    made = examples.with_white_noise(torch.zeros(200, 1, 32, 32), (10, 50), 1.0, 0.25)
    clipped = made.clipped.flatten().bool()
    assert 30 < clipped.sum() < 70
    assert made.noisy[clipped].min() == 0
    deviation = made.noisy[~clipped].std(dim=(1, 2, 3))
    assert torch.allclose(deviation, made.sigma.flatten()[~clipped], rtol=0.1)


def test_overstated_patches_have_less_noise_than_told_and_lose_faint_detail_but_no_tone():
    clean = 0.5 + torch.tensor([-0.004, 0.004]).repeat(200, 1, 32, 16)
    honest = examples.with_white_noise(clean, (25, 25), 1.0, 0.0)
    made = examples.with_some_overstated(honest, 0.5)
    overstated = (made.noisy != honest.noisy).flatten(1).any(1)
    assert 70 < overstated.sum() < 130
    ratios = ((made.noisy - clean).std(dim=(1, 2, 3)) / made.sigma.flatten())[overstated]
    assert ratios.min() < 0.05
    assert 0.7 < ratios.max() < 1
    assert torch.equal(made.target[~overstated], clean[~overstated])
    assert made.target[overstated].std() < clean.std() / 2
    assert abs(made.target[overstated].mean() - 0.5) < 1e-4


@pytest.mark.parametrize("channels", [1, 3])
def test_camera_noise_runs_from_none_to_heavy_and_is_correlated(channels):
    noisy, scene, *_ = examples.with_camera_noise(torch.full((200, channels, 32, 32), 0.5))
    assert 0 <= noisy.min() <= noisy.max() <= 1
    noise = noisy - scene
    level = noise.square().mean(dim=(1, 2, 3)).sqrt() * 255
    assert level.min() < 0.5
    assert level.max() > 20
    neighbours = (noise[..., 1:] * noise[..., :-1]).mean(dim=(1, 2, 3)) * 255**2 / level**2
    assert neighbours[level > 2].min() < 0.1
    assert neighbours[level > 2].max() > 0.7


def test_camera_scenes_hold_colours_and_edges_that_the_photographs_lack():
    ramp = torch.linspace(0.4, 0.6, 32).expand(400, 3, 32, 32)
    _, scene, *_ = examples.with_camera_noise(ramp)
    assert 0 <= scene.min() <= scene.max() <= 1
    step = scene.diff(dim=3).abs().mean(2).amax(dim=(1, 2))
    saturation = (scene.amax(1) - scene.amin(1)).mean(dim=(1, 2))
    assert 0.05 < (step > 0.1).float().mean() < 0.3
    assert saturation.min() < 0.01 < 0.6 < saturation.max()


def test_simulated_jpeg_spans_the_damage_of_real_jpeg():
    photo = Image.open(sample.NOISY).crop((100, 100, 164, 164))
    pixels = np.array(photo) / 255
    batch = torch.tensor(pixels).float().permute(2, 0, 1).expand(100, -1, -1, -1)
    simulated = (jpeg.compress(batch, batch)[0] - batch).std(dim=(1, 2, 3))
    for quality, subsampling in ((95, "4:4:4"), (85, "4:2:0")):
        photo.save(file := io.BytesIO(), "JPEG", quality=quality, subsampling=subsampling)
        assert simulated.min() < (np.array(Image.open(file)) / 255 - pixels).std() < simulated.max()


def test_simulated_jpeg_halves_the_colour_of_the_target_with_that_of_the_picture():
    stripes = torch.full((100, 3, 32, 32), 0.5)
    stripes[:, 2, :, ::2] = 0.9
    compressed, target = jpeg.compress(stripes, stripes)
    picture_halved, target_halved = (
        images[:, 2, 8:24, 8:24].std(dim=(1, 2)) < 0.1 for images in (compressed, target)
    )
    assert 30 < target_halved.sum() < 90
    assert torch.equal(picture_halved, target_halved)


def test_total_variation_is_the_length_of_the_gradient():
    ramp = (3 * torch.arange(5.0) + 4 * torch.arange(5.0)[:, None])[None, None]
    assert total_variation(ramp).item() == pytest.approx(5 * 16)
    assert patch_loss(ramp, ramp + 2, torch.tensor(0.5)).item() == pytest.approx(50 + 40)


def test_total_variation_has_a_finite_gradient_on_a_flat_image():
    flat = torch.ones(1, 1, 4, 4, requires_grad=True)
    total_variation(flat).backward()
    assert flat.grad.isfinite().all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(2, 8, 40), (2, 40, 8)])
def test_orthogonalize_evens_the_singular_values(shape, dtype):
    values = torch.linalg.svdvals(orthogonalize(torch.randn(shape, dtype=dtype) * 1e-4).float())
    assert 0.6 < values.min() <= values.max() < 1.25


def test_muon_steps_as_torchs_own_does():
    kernels = [torch.randn(8, 4, 3, 3, requires_grad=True) for _ in range(2)]
    matrices = [kernel.detach().flatten(1).clone().requires_grad_() for kernel in kernels]
    ours = Muon(kernels, torch.tensor(0.1), 0.02, torch.float32)
    theirs = torch.optim.Muon(matrices, lr=0.1, weight_decay=0.02, momentum=MOMENTUM)
    for _ in range(3):
        for kernel, matrix in zip(kernels, matrices, strict=True):
            kernel.grad = torch.randn_like(kernel)
            matrix.grad = kernel.grad.flatten(1).clone()
        ours.step()
        theirs.step()
    for kernel, matrix in zip(kernels, matrices, strict=True):
        assert torch.allclose(kernel.flatten(1), matrix, atol=5e-3)


def test_the_paper_recipe_turns_after_epoch_thirty():
    recipe = recipe_for("elu-tv", 3, "paper")
    assert (recipe.batch, recipe.patch, recipe.steps) == (128, 50, 50 * 3000)
    schedule = [
        (recipe.rate * recipe.rate_factor(0, epoch / 50), recipe.tv_weight(epoch / 50))
        for epoch in (29.9, 30.1)
    ]
    assert schedule == [(1e-3, 1e-4), (1e-4, 5e-4)]
    assert recipe_for("elu-tv", 3, "fast").tv == recipe.tv
    assert recipe_for("dilated", 1, "paper").steps == 40 * 1600
