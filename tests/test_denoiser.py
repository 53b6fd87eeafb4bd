"""The denoiser's contract, on small untrained networks that change every pixel."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from imgdenoise import Denoiser, ImgdenoiseError, catalog, engine_cache, models, weightfile
from imgdenoise.metrics import full_range
from imgdenoise.noise import add_white_noise, lost_tails
from imgdenoise.training.export import export


def write_weights(path, model, channels, noise="white", sigma=(0, 75), seed=0):
    torch.manual_seed(seed)
    size = {"levels": [(8, 1, 0), (8, 1, 0)]} if model == "unet" else {"depth": 3}
    network = models.build(model, channels, **size).eval()
    first, *_, last = (layer for layer in network.modules() if isinstance(layer, torch.nn.Conv2d))
    torch.nn.init.normal_(first.bias)  # or a plain stack would answer alike at every contrast
    torch.nn.init.normal_(last.weight, std=0.1 if model == "unet" else 0.01)
    weightfile.save(path, export(network, model=model, noise=noise, sigma=sigma, training=[]))
    return path


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    designs = {
        "white-1": ("unet", 1),
        "white-3": ("unet", 3),
        "camera-1": ("unet", 1, "camera"),
        "camera-3": ("unet", 3, "camera"),
        "fixed": ("dilated", 1, "white", (25, 25)),
        "blind": ("dilated", 1, "white", (0, 55)),
    }
    return {
        name: write_weights(folder / f"{name}.safetensors", *design, seed=seed)
        for seed, (name, design) in enumerate(designs.items())
    }


@pytest.fixture(autouse=True)
def small_default_model(files, monkeypatch):
    def resolve(model, channels, sigma, noise, **options):
        return model or files[f"{noise}-{channels}"]

    monkeypatch.setattr(catalog, "resolve", resolve)


def run(image, sigma=25, model=None, tile=None, **options):
    return Denoiser(model, tile=tile, precision="fp32").run(image, sigma, **options)


def noisy(shape=(48, 64), dtype=np.float32, sigma=25, seed=0):
    values = np.random.default_rng(seed).normal(0.45, sigma / 255, shape).clip(0, 0.99)
    if np.dtype(dtype).kind == "i":
        values -= 0.5
    return (values * full_range(dtype)).astype(dtype)


def blotchy(shape=(64, 64)):
    grain = noisy(shape)
    grain = grain + np.roll(grain, 1, 0)
    return (grain + np.roll(grain, 1, 1)) / 4


@pytest.mark.parametrize("seed", range(60))
def test_any_size_type_and_tile_gives_the_untiled_result(files, seed):
    rng = np.random.default_rng(seed)
    dtype = np.dtype(["u1", "u2", ">u2", "u4", "u8", "i1", "i2", "i8", "f2", "f4", "f8"][seed % 11])
    shape = [int(2 ** rng.uniform(0, 7)) for _ in range(2)]
    shape += [[], [1], [2], [3], [3], [5]][seed % 6]
    image = noisy(shape, dtype, seed=seed)[::-1]
    image.flags.writeable = False
    model, sigma = rng.choice([None, files["fixed"]]), rng.choice([0.1, 5, 25, 90])

    whole = run(image, sigma, model).image
    tiled = run(image, sigma, model, tile=int(rng.integers(9, 60))).image
    assert (whole.shape, whole.dtype) == (image.shape, dtype)
    step = max(full_range(dtype) * 1e-5, 1 if dtype.kind != "f" else np.finfo(dtype).eps)
    assert np.abs(whole.astype(float) - tiled).max() <= step
    if image.size > 20 and sigma > 1:
        assert not np.array_equal(whole, image)


@pytest.mark.parametrize("shape", [(1, 1), (1, 1, 3), (1, 2), (3, 1, 3), (9, 7)])
def test_the_smallest_images_and_tiles(shape):
    image = noisy(shape)
    np.testing.assert_allclose(run(image, tile=1).image, run(image).image, atol=1e-6)


@pytest.mark.parametrize(("sigma", "clipped"), [(25, 0.0), (70, 1.0)])
def test_the_result_is_the_image_less_the_networks_prediction(files, sigma, clipped):
    image = noisy((32, 64, 3))
    network = models.from_weights(weightfile.load(files["white-3"]))
    conditions = torch.full((1, 1, 1, 1), sigma / 255), torch.full((1, 1, 1, 1), clipped)
    with torch.no_grad():
        noise = network(torch.tensor(image).permute(2, 0, 1)[None], *conditions)
    expected = (image - noise[0].permute(1, 2, 0).numpy()).clip(0, 1)
    np.testing.assert_allclose(run(image, sigma).image, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("dtype", "scale"), [("u2", 65535), ("u2", 4095), ("i4", 4095), ("f4", 4000), ("f8", 1e-12)]
)
def test_a_picture_in_other_units_gives_the_same_result(dtype, scale):
    image = noisy()
    image[:2, :2], image[-2:, -2:] = 0, 1
    stored = (image.astype(float) * scale).astype(dtype)
    result = run(stored, 25 * scale / full_range(dtype)).image
    np.testing.assert_allclose((result / scale).clip(0, 1), run(image).image, atol=1e-3)


@pytest.mark.parametrize("model", ["fixed", "blind"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_a_papers_network_sees_clipped_values_moved_outwards(files, model, dtype):
    clean = (np.linspace(0, 1, 64) * np.ones((48, 1)) * full_range(dtype)).astype(dtype)
    stored = add_white_noise(clean, 25, clipped=True)
    unit = stored / np.float32(full_range(dtype))
    expected = run(unit + lost_tails(unit, (0, 1), 25 / 255), model=files[model]).image.clip(0, 1)
    for tile in (None, 16):
        result = run(stored, model=files[model], tile=tile).image / full_range(dtype)
        np.testing.assert_allclose(result, expected, atol=0.51 / 255)


def test_unclipped_floats_stay_unclipped():
    image = noisy() - 0.45
    assert run(image).image.min() < -0.1


@pytest.mark.parametrize("sigma", [25, 0.1, None])
def test_nan_and_infinity_stay_where_they_are(sigma):
    image = noisy((64, 64, 3))
    image[5, 5, 0], image[20, 30], image[30, 40] = np.nan, np.inf, -np.inf
    image[50:, :20] = np.nan
    result = run(image, sigma).image
    broken = ~np.isfinite(image)
    assert np.array_equal(~np.isfinite(result), broken)
    np.testing.assert_array_equal(result[broken], image[broken])
    np.testing.assert_allclose(run(image, sigma, tile=16).image, result, atol=1e-5)


def test_hot_pixels_are_kept_and_harm_no_others():
    image = (noisy((96, 96)) * 4095).astype(np.uint16)
    hot = np.zeros(image.shape, bool)
    hot[7::30, 9::30] = True
    result = run(np.where(hot, 65535, image), 25 / 16).image
    assert (result[hot] == 65535).all()
    assert np.array_equal(result[~hot], run(image, 25 / 16, hidden=hot).image[~hot])


def test_a_no_data_marker_does_not_disturb_the_rest():
    results = []
    for marker in (-9999, np.finfo(np.float32).min):
        image = noisy((64, 160))
        image[:, :20] = marker
        results.append(run(image, None).image[:, 80:])
    np.testing.assert_allclose(*results, atol=1e-4)
    assert np.abs(results[0] - image[:, 80:]).mean() > 1e-3


@pytest.mark.parametrize("value", [0, 0.3, 1, 5000, np.nan])
@pytest.mark.parametrize("sigma", [25, None])
def test_a_flat_image_comes_back_as_it_was(value, sigma):
    image = np.full((40, 40, 3), value, np.float32)
    np.testing.assert_array_equal(run(image, sigma).image, image)


def test_hidden_pixels_are_kept_and_affect_no_others():
    image, other = noisy((64, 64, 3), np.uint16), noisy((64, 64, 3), np.uint16)
    hidden = np.zeros((64, 64), bool)
    hidden[:20, :30] = True
    other[hidden] = (65535, 0, 0)
    first, second = (run(array, None, hidden=hidden).image for array in (image, other))
    assert np.array_equal(first[~hidden], second[~hidden])
    assert np.array_equal(second[hidden], other[hidden])


def test_gray_stored_as_rgb_gets_the_gray_weights():
    gray = noisy(dtype=np.uint8)
    image = np.dstack([gray] * 3)
    result = run(image)
    assert result.weights == "white-1.safetensors"
    assert np.array_equal(result.image, np.dstack([run(gray).image] * 3))
    image[-3, -3, 2] += 1
    assert run(image).weights == "white-3.safetensors"


def test_gray_weights_take_colour_a_channel_at_a_time(files):
    image = noisy((32, 32, 3))
    result = run(image, model=files["white-1"])
    np.testing.assert_allclose(result.image[..., 1], run(image[..., 1]).image, atol=1e-6)
    assert "each channel alone" in result.notes[-1]


def test_colour_weights_take_a_gray_image_as_three_equal_channels(files):
    gray = noisy() - 0.4
    nearly_gray = np.dstack([gray, gray, gray + 1e-6])
    result = run(gray, 25, files["white-3"])
    np.testing.assert_allclose(result.image, run(nearly_gray, 25 * 3**0.5).image.mean(2), atol=1e-4)
    assert "is for colour images" in result.notes[-1]


def test_weights_of_one_level_see_the_image_scaled_to_it(files):
    image = noisy(sigma=25) - 0.3
    exact = run(image, 25, files["fixed"])
    scaled = run(0.5 + (image - 0.5) * 0.8, 20, files["fixed"])
    np.testing.assert_allclose(scaled.image, 0.5 + (exact.image - 0.5) * 0.8, atol=1e-5)
    assert exact.notes == []
    assert scaled.notes == [
        "fixed.safetensors is for sigma 25, so the image was scaled by 1.25 to suit it"
    ]


def test_blind_weights_are_named_as_such(files):
    assert run(noisy(), 25, files["blind"]).notes == [
        "blind.safetensors is blind, for sigma 0 to 55"
    ]


def test_a_sigma_past_the_weights_range_is_scaled_into_it():
    image = np.random.default_rng(0).normal(0.5, 150 / 255, (48, 48)).astype(np.float32)
    halved = run(0.5 + (image - 0.5) / 2, 75).image
    np.testing.assert_allclose(run(image, 150).image, 0.5 + (halved - 0.5) * 2, atol=1e-5)


def test_without_sigma_the_noise_chooses_the_weights():
    white = run(noisy((128, 128), np.uint16), None)
    assert (white.noise, white.weights, white.notes) == ("white", "white-1.safetensors", [])
    assert white.sigma == pytest.approx(25, rel=0.03)
    camera = run(blotchy(), None)
    assert (camera.noise, camera.weights) == ("camera", "camera-1.safetensors")


def test_an_image_too_small_to_measure_is_unchanged_and_says_so():
    image = noisy((8, 8))
    result = run(image, None)
    assert np.array_equal(result.image, image)
    assert "give a sigma" in result.doubt


@pytest.mark.parametrize(("sigma", "doubted"), [(10, True), (20, False), (30, False), (50, True)])
def test_a_sigma_far_from_the_measured_one_is_doubted(sigma, doubted):
    result = run(noisy(), sigma)
    assert result.sigma == sigma
    assert any("measures as white noise of about 2" in note for note in result.notes) == doubted


def test_strength_below_one_removes_that_share():
    image = noisy()
    assert np.array_equal(run(image, strength=0).image, image)
    quarter, whole = (run(image, strength=strength).image - image for strength in (0.25, 1))
    np.testing.assert_allclose(quarter, whole / 4, atol=1e-6)


@pytest.mark.parametrize("name", ["white-1", "camera-1", "fixed", "blind"])
def test_strength_above_one_grows_from_nothing(files, name):
    image = blotchy()
    default, *stronger = (
        run(image, None, files[name], strength=strength).image for strength in (1, 1.001, 1.5)
    )
    barely, clearly = (np.abs(result - default).mean() for result in stronger)
    assert 0 < barely < clearly / 100


def test_progress_rises_to_one_over_planes_and_passes(files):
    seen = []
    run(noisy((90, 90, 2)), 25, files["blind"], tile=32, strength=2, on_progress=seen.append)
    assert len(seen) > 8
    assert seen == sorted(seen)
    assert seen[-1] == 1


def test_weights_load_once_until_their_file_is_replaced(tmp_path, monkeypatch):
    loads, load = [], weightfile.load
    monkeypatch.setattr(weightfile, "load", lambda path: loads.append(path) or load(path))
    path = write_weights(tmp_path / "mine.safetensors", "unet", 1)
    first = run(noisy(), model=path).image
    assert np.array_equal(run(noisy(), model=path).image, first)
    assert len(loads) == 1
    write_weights(path, "unet", 1, seed=1)
    assert not np.array_equal(run(noisy(), model=path).image, first)


def test_work_adds_up_until_a_gpu_pays(tmp_path, monkeypatch):
    class Engine:
        def __init__(self, weights, *settings, pixels):
            self.device = "cuda" if pixels > 20_000_000 else "cpu"

    monkeypatch.setattr(engine_cache, "open_engine", Engine)
    model = engine_cache.load(write_weights(tmp_path / "w", "unet", 1), ("auto",) * 3)
    engines = [model.engine_for(3_000_000) for _ in range(20)]
    assert [engine.device for engine in dict.fromkeys(engines)] == ["cpu", "cuda"]


def test_threads_get_the_same_results(tmp_path):
    path = write_weights(tmp_path / "mine.safetensors", "unet", 1)
    images = [noisy((40 + seed, 90), seed=seed) for seed in range(16)]
    denoiser = Denoiser(path, tile=32)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda image: denoiser.run(image, 25).image, images))
    for image, result in zip(images, results, strict=True):
        assert np.array_equal(result, denoiser.run(image, 25).image)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"image": np.zeros(5)}, "shape"),
        ({"image": np.zeros((0, 5))}, "shape"),
        ({"image": np.zeros((2, 5, 5, 3))}, "shape"),
        ({"image": np.zeros((3, 64, 64))}, "channels must come last"),
        ({"image": np.zeros((5, 5), bool)}, "integers or floats"),
        ({"image": np.zeros((5, 5), complex)}, "integers or floats"),
        ({"image": "photo.png"}, "integers or floats"),
        ({"sigma": -1}, "sigma"),
        ({"sigma": np.nan}, "sigma"),
        ({"sigma": "25"}, "sigma"),
        ({"strength": np.inf}, "strength"),
        ({"tile": 0}, "tile"),
        ({"hidden": np.zeros((2, 2), bool)}, "mask"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(ImgdenoiseError, match=cause):
        run(**{"image": noisy()} | arguments)


def test_an_unknown_device_lists_the_known_ones():
    with pytest.raises(ImgdenoiseError, match="auto, cpu, cuda, mps"):
        Denoiser(device="gpu")
