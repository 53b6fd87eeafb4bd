import pytest
import torch

from imgdenoise import models
from imgdenoise.errors import ImgdenoiseError
from imgdenoise.models import planes
from imgdenoise.models.int8 import KERNEL_LIMIT, SIGNED, Int8Conv2d


@pytest.mark.parametrize(
    ("name", "channels", "convolutions", "parameters"),
    [
        ("dilated", 1, 10, 3.0e5),
        ("dilated", 3, 12, 3.7e5),
        ("dncnn", 1, 17, 5.6e5),
        ("dncnn", 3, 20, 6.7e5),
        ("elu-tv", 1, 32, 6.2e5),
    ],
)
def test_the_papers_networks_have_their_depth_and_size(name, channels, convolutions, parameters):
    network = models.build(name, channels)
    assert sum(isinstance(layer, torch.nn.Conv2d) for layer in network.layers) == convolutions
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(parameters, abs=5e3)


def test_kernels_start_with_msra_variance():
    kernel = models.build("dilated", 1).layers[2].weight
    assert kernel.var().item() == pytest.approx(2 / (64 * 9), rel=0.05)


@pytest.mark.parametrize("name", models.NAMES)
@pytest.mark.parametrize("channels", [1, 3])
def test_the_halo_is_the_least_that_covers_what_a_tile_sees(name, channels):
    network = models.build(name, channels).eval().double()
    for parameter in network.parameters():
        if not parameter.any():
            torch.nn.init.normal_(parameter, std=0.01)
    stride, margin = network.stride, network.halo + 2 * network.stride
    noisy = torch.rand(1, channels, stride, 2 * margin + stride).double().requires_grad_()
    level = torch.full((1, 1, 1, 1), 0.1).double()
    network(noisy, level, level)[..., margin : margin + stride].sum().backward()
    seen = noisy.grad.abs().sum(dim=(0, 1, 2)).nonzero().flatten()
    reach = max(margin - seen[0], seen[-1] - (margin + stride - 1))
    assert network.halo - stride < reach <= network.halo


def test_depth_to_space_undoes_space_to_depth():
    image = torch.rand(2, 3, 4, 6)
    blocks = planes.space_to_depth(image, 2)
    assert torch.equal(blocks[:, 3:6], image[:, :, ::2, 1::2])
    assert torch.equal(planes.depth_to_space(blocks, 2), image)


def test_an_int8_convolution_rounds_in_training_and_learns_its_range():
    conv = Int8Conv2d(4, 4, 3, 1, 1, SIGNED)
    kernel, _ = conv.integer_kernel()
    assert kernel.abs().max().item() == pytest.approx(KERNEL_LIMIT)
    tiny = torch.full((1, 4, 5, 5), 0.4 * conv.input_step().item())
    assert torch.equal(conv(tiny), conv(tiny * 0))
    assert not torch.equal(conv.eval()(tiny), conv(tiny * 0))
    conv.train()(torch.full((1, 4, 5, 5), 1000.0)).sum().backward()
    assert conv.log_range.grad != 0


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("nope", {}, "choose from unet"),
        ("dilated", {"colour": 1}, "cannot be built"),
        ("unet", {"int8": "most"}, "true, false or all"),
    ],
)
def test_a_network_that_does_not_exist_is_named(name, arguments, message):
    with pytest.raises(ImgdenoiseError, match=message):
        models.build(name, 3, **arguments)
