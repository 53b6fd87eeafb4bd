import numpy as np
import pytest

from imgdenoise.tiling import plan_tiles


@pytest.mark.parametrize("seed", range(200))
def test_cores_cover_the_image_once_with_a_full_halo_on_the_stride(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(int(2 ** rng.uniform(0, 9)) for _ in range(2))
    stride = int(rng.choice([1, 2, 8]))
    halo = stride * int(rng.integers(0, 8))
    tile = int(rng.integers(3, 200)) if seed % 2 else None
    tiling = plan_tiles(shape, stride, halo, int(rng.integers(100, 40_000)), tile)
    untiled = plan_tiles(shape, stride, halo, 10**9)

    covered = np.zeros(shape, int)
    for spans in tiling.tiles:
        covered[spans[0].core, spans[1].core] += 1
        for span, length, side, padded in zip(
            spans, shape, tiling.window_shape, untiled.window_shape, strict=True
        ):
            assert span.window.stop - span.window.start == side
            assert span.window.start % stride == side % stride == 0
            assert 0 <= span.window.start <= max(span.core.start - halo, 0)
            assert min(span.core.stop + halo, padded) <= span.window.stop <= padded
            assert span.core.start < span.core.stop <= length
    assert (covered == 1).all()


def test_tile_is_the_side_of_the_core_rounded_up_to_the_stride():
    tiling = plan_tiles((100, 300), stride=8, halo=16, max_pixels=10**6, tile=61)
    assert tiling.window_shape == (96, 96)
    assert sorted({columns.core.start for _, columns in tiling.tiles}) == [0, 64, 128, 192, 256]


def test_thumbnails_share_a_few_shapes_unless_the_network_has_no_stride():
    sides = range(65, 129)
    shapes = {plan_tiles((side, 100), 8, 48, 10**6).window_shape for side in sides}
    assert shapes == {(96, 128), (128, 128)}
    assert plan_tiles((65, 100), 1, 20, 10**6).window_shape == (65, 100)


def test_an_image_that_fits_is_one_tile():
    tiling = plan_tiles((321, 481), stride=8, halo=96, max_pixels=328 * 488)
    assert (tiling.window_shape, len(tiling.tiles)) == ((328, 488), 1)


@pytest.mark.parametrize(
    ("shape", "most_work"),
    [((1024, 1536), 1.13), ((3000, 4000), 1.4), ((64, 200_000), 1.02), ((200_000, 8), 1.01)],
)
def test_windows_fit_the_budget_and_waste_little(shape, most_work):
    tiling = plan_tiles(shape, stride=8, halo=96, max_pixels=1 << 20)
    pixels = np.prod(tiling.window_shape)
    assert pixels <= 1 << 20
    assert pixels * len(tiling.tiles) <= most_work * np.prod(shape)
