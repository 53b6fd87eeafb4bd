import pytest
import torch
from torch import nn

from imgdenoise.training import winograd
from imgdenoise.training.winograd import WinogradConvolutions


def result_and_gradients(conv, images):
    result = conv(images)
    weighting = torch.randn(result.shape, generator=torch.Generator().manual_seed(1))
    return result, *torch.autograd.grad(result, [images, *conv.parameters()], weighting)


def operators_used(conv, images):
    with torch.profiler.profile() as profile, WinogradConvolutions():
        conv(images)
    return {event.name for event in profile.events()}


@pytest.mark.parametrize("dilation", [1, 2, 3])
@pytest.mark.parametrize("size", [(8, 16), (13, 5), (1, 1)])
def test_results_and_gradients_are_those_of_a_plain_convolution(size, dilation, monkeypatch):
    monkeypatch.setattr(winograd, "VALUES_AT_ONCE", 15_000)  # so that the batch is split unevenly
    torch.manual_seed(0)
    conv = nn.Conv2d(48, 56, 3, padding=dilation, dilation=dilation, bias=dilation == 1)
    images = torch.randn(3, 48, *size, requires_grad=True)
    with WinogradConvolutions():
        ours = result_and_gradients(conv, images)
    for got, expected in zip(ours, result_and_gradients(conv, images), strict=True):
        assert (got - expected).norm() < 1e-5 * expected.norm()


@pytest.mark.parametrize(
    ("changes", "suits"),
    [
        ({}, True),
        ({"out_channels": 3}, False),
        ({"kernel_size": 1}, False),
        ({"stride": 2}, False),
        ({"padding": 0}, False),
        ({"groups": 2}, False),
    ],
)
def test_only_convolutions_that_suit_the_method_go_through_it(changes, suits):
    conv = nn.Conv2d(96, **{"out_channels": 96, "kernel_size": 3, "padding": 1} | changes)
    assert ("imgdenoise::winograd" in operators_used(conv, torch.ones(1, 96, 8, 8))) == suits
