import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from iclops.io.datasets import read
from iclops.training import networks
from iclops.training.loop import Session
from iclops.transport.autoencoders import losses
from iclops.transport.autoencoders.losses import chamfer, ssim
from iclops.transport.autoencoders.networks import Autoencoder
from iclops.transport.autoencoders.pretraining import pretrain, restore
from iclops.transport.autoencoders.settings import AutoencoderSettings
from support import ROOT


def test_ssim_equals_its_definition(rng):
    x = rng.random((28, 20))
    y = np.clip(x + 0.2 * rng.standard_normal(x.shape), 0, 1)
    mx, my, xx, yy, xy = (
        gaussian_filter(v, 1.5, radius=5)[5:-5, 5:-5] for v in (x, y, x * x, y * y, x * y)
    )
    top = (2 * mx * my + 1e-4) * (2 * (xy - mx * my) + 9e-4)
    expected = np.mean(top / ((mx**2 + my**2 + 1e-4) * (xx - mx**2 + yy - my**2 + 9e-4)))
    assert ssim(*(torch.tensor(v)[None, ..., None] for v in (x, y))).item() == pytest.approx(
        expected
    )


@pytest.mark.parametrize("form", [chamfer, losses._by_all_distances], ids=["cpu", "gpu"])
def test_chamfer_equals_nearest_neighbour_search(form, rng):
    first, second = rng.standard_normal((3, 40, 3)), rng.standard_normal((3, 25, 3))
    both_ways = [(a, b) for pair in zip(first, second, strict=True) for a, b in (pair, pair[::-1])]
    expected = sum(np.mean(KDTree(a).query(b)[0] ** 2) for a, b in both_ways) / 3
    assert form(torch.tensor(first), torch.tensor(second)).item() == pytest.approx(expected)
    few = [torch.tensor(points[:, :5], requires_grad=True) for points in (first, second)]
    assert torch.autograd.gradcheck(form, few)


@pytest.mark.parametrize(("shape", "saturating"), [((8, 8, 1), 8), ((5, 3), 4)])
def test_a_saturated_output_keeps_its_gradient_in_bfloat16(shape, saturating, monkeypatch):
    monkeypatch.setattr(networks, "has_bfloat16", lambda device: True)
    network = Autoencoder(shape, 2, None)
    *_, weight, bias = network.decoder.parameters()
    weight.data.zero_()
    bias.data.fill_(saturating)
    network(torch.rand(2, *shape)).sum().backward()
    assert bias.grad.min() > 0


def test_a_clouds_code_ignores_the_order_of_its_points(rng):
    network, cloud = Autoencoder((30, 3), 4, None).eval(), rng.standard_normal((1, 30, 3))
    np.testing.assert_allclose(
        network.encode(cloud), network.encode(rng.permutation(cloud, axis=1)), atol=1e-6
    )


@pytest.mark.parametrize("ssim_weight", [None, 0.25])
def test_an_autoencoder_learns_and_standardises_its_codes(ssim_weight):
    data = read(ROOT / "config/examples/inputs/bars.npz")
    settings = AutoencoderSettings(steps=200, batch=16, ssim=ssim_weight)
    fit = pretrain(data.x_train, 3, settings, Session())
    network = restore(fit.weights, list(data.x_train.shape[1:]), None)
    codes = network.encode(data.x_train)
    np.testing.assert_allclose([codes.mean(0), codes.std(0)], [[0] * 3, [1] * 3], atol=1e-4)
    error = np.mean((network.decode(network.encode(data.x_test)) - data.x_test) ** 2)
    assert error < data.x_test.var() / 4


def test_an_autoencoder_learns_where_each_cloud_is(rng):
    clouds = rng.uniform(-3, 3, (200, 1, 2)) + 0.05 * rng.standard_normal((200, 8, 2))
    settings = AutoencoderSettings(steps=200, channels=(16, 16, 16))
    network = restore(pretrain(clouds[:150], 3, settings, Session()).weights, [8, 2], [16, 16, 16])
    error = network.decode(network.encode(clouds[150:])).mean(axis=1) - clouds[150:].mean(axis=1)
    assert np.mean(error**2) < clouds.var() / 20


def test_decoding_undoes_the_scaling_of_samples_and_of_codes(rng):
    images = rng.uniform(5, 7, (10, 8, 8, 1)).astype(np.float32)
    fit = pretrain(images, 2, AutoencoderSettings(steps=10, batch=4), Session())
    network, low, extent = restore(fit.weights, [8, 8, 1], None), images.min(), np.ptp(images)
    direct = network.decoder(network.encoder(torch.tensor((images - low) / extent))).detach()
    np.testing.assert_allclose(
        network.decode(network.encode(images)), low + extent * direct.numpy(), atol=1e-4
    )
