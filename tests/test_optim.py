"""AdamS, AdamUCB and AdamCB as ordinary torch optimizers."""

import copy
import io
import random

import numpy as np
import pytest
import torch
from helpers import ByFormula, Step, flat

from uci_dropout.optim import AdamCB, AdamS, AdamUCB

each_class = pytest.mark.parametrize("kind", [AdamS, AdamUCB, AdamCB])


def problem():
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Linear(3, 5), torch.nn.Tanh(), torch.nn.Linear(5, 1)
    ).double()
    return model, torch.randn(12, 20, 3, dtype=torch.float64)


def backward(model, x):
    model.zero_grad()
    loss = (model(x) - x[:, :1] ** 2).square().mean()
    loss.backward()
    return loss


def train(model, optimizer, batches):
    for x in batches:
        optimizer.step(lambda x=x: backward(model, x))
    return flat(model.parameters())


@each_class
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"eta": 0.7, "weight_decay": 0.1, "amsgrad": True, "betas": (0.8, 0.5)},
        {"weight_decay": 0.5, "decoupled_weight_decay": True},
    ],
)
def test_follows_the_formulas(kind, options):
    model, batches = problem()
    twin = copy.deepcopy(model)
    formula = ByFormula(kind.__name__.lower(), list(twin.parameters()), **options)
    for step, x in enumerate(batches, 1):
        formula(
            backward(twin, x).item(),
            Step(None, None, np.random.default_rng([7, 0, step]).standard_normal(4)),
        )
    found = train(model, kind(model.parameters(), seed=7, **options), batches)
    np.testing.assert_allclose(found, flat(twin.parameters()), atol=1e-6)


@each_class
def test_a_computed_loss_works_like_a_closure_and_nothing_else_is_touched(kind):
    model, batches = problem()
    twin = copy.deepcopy(model)
    optimizer = kind(model.parameters(), weight_decay=0.1)
    before = torch.get_rng_state(), np.random.get_state()[1:3], random.getstate()  # noqa: NPY002
    for x in batches:
        loss = backward(model, x)
        gradients = flat(p.grad for p in model.parameters())
        assert optimizer.step(lambda loss=loss: loss) is loss
        np.testing.assert_array_equal(flat(p.grad for p in model.parameters()), gradients)
    assert torch.equal(torch.get_rng_state(), before[0])
    np.testing.assert_equal(np.random.get_state()[1:3], before[1])  # noqa: NPY002
    assert random.getstate() == before[2]
    np.testing.assert_array_equal(
        flat(model.parameters()), train(twin, kind(twin.parameters(), weight_decay=0.1), batches)
    )


@each_class
def test_a_state_dict_resumes_exactly(kind):
    model, batches = problem()
    model, batches = model.float(), batches.float()
    optimizer = kind(model.parameters(), eta=0.5, amsgrad=True)
    train(model, optimizer, batches[:5])
    file, twin = io.BytesIO(), copy.deepcopy(model)
    torch.save(optimizer.state_dict(), file)
    resumed = kind(twin.parameters(), seed=99)
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    np.testing.assert_array_equal(
        train(twin, resumed, batches[5:]), train(model, optimizer, batches[5:])
    )


@each_class
def test_groups_and_schedulers(kind):
    model, batches = problem()
    frozen = flat(model[0].parameters())
    optimizer = kind(
        [{"params": model[0].parameters(), "lr": 0.0}, {"params": model[2].parameters()}]
    )
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, gamma=0)
    start, moved = flat(model.parameters()), train(model, optimizer, batches)
    np.testing.assert_array_equal(flat(model[0].parameters()), frozen)
    assert not np.array_equal(start, moved)
    scheduler.step()
    np.testing.assert_array_equal(train(model, optimizer, batches), moved)


def test_bad_use_is_explained():
    model, _ = problem()
    with pytest.raises(ValueError, match="needs the loss"):
        AdamS(model.parameters()).step()
    for bad in ({"lr": -1}, {"betas": (0.9, 1.0)}, {"eta": float("nan")}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            AdamS(model.parameters(), **bad)
