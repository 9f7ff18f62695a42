"""One pass, without dropout, under each of many weight vectors."""

from dataclasses import replace

import numpy as np

from uci_dropout.engines.cpu.jit import kernel
from uci_dropout.engines.cpu.layers import CHUNK, padded
from uci_dropout.engines.cpu.workspace import (
    Net,
    layer_inputs,
    new_net,
    padded_table,
    run_layers,
    take_rows,
)
from uci_dropout.engines.network import Network


def forward(network: Network, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    weights = np.ascontiguousarray(weights, np.float32)
    plain = replace(network, input_dropout=0.0, hidden_dropout=0.0)
    net = new_net(plain, weights[0], x.shape[1], CHUNK)
    net.masks.fill(np.iinfo(np.uint64).max)
    outputs = np.empty((len(weights), network.sizes[-1], len(x)), np.float32)
    _forward(net, weights, padded_table(x), outputs)
    return np.ascontiguousarray(outputs.transpose(1, 2, 0))


@kernel
def _forward(net: Net, weights: np.ndarray, table: np.ndarray, outputs: np.ndarray) -> None:
    layers = len(net.digits)
    last = layer_inputs(net, layers)
    for first in range(0, outputs.shape[2], CHUNK):
        rows = min(CHUNK, outputs.shape[2] - first)
        take_rows(net, table[first:], None, rows)
        for sample in range(len(weights)):
            for i in range(weights.shape[1]):
                net.theta[i] = weights[sample, i]
            run_layers(net, layers, padded(rows), CHUNK, 0)
            for output in range(outputs.shape[1]):
                into = outputs[sample, output, first:]
                for row in range(rows):
                    into[row] = last[output, row]
