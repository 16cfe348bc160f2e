"""Equations 1 to 5 over sequences of any lengths, laid end to end, with an `nn.LSTMCell`'s weights.

On the CPU, `nn.LSTM` either computes padding or adds up its weights' gradient at every step. This
does neither. It also gives c at every step, and projects a word that recurs in a batch only once.

Without padding, batches can be random. Batches of turns of one length would be a poor substitute,
since short turns are nearly all the same few phrases.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn


class State(NamedTuple):
    """An LSTM's output m and cell state c, each [rows, size]."""

    m: Tensor
    c: Tensor

    def rows(self, index: Any) -> "State":
        """Select the same rows of m and c."""
        return State(self.m[index], self.c[index])


def end_to_end(rows: Sequence[Sequence[int]], device: torch.device) -> Tensor:
    """Concatenate sequences of numbers into one tensor."""
    return torch.tensor(list(chain.from_iterable(rows)), device=device)


def input_gates(cell: nn.LSTMCell, inputs: Tensor) -> Tensor:
    """Return the inputs' share of the four gates, with both biases."""
    return nn.functional.linear(inputs, cell.weight_ih, cell.bias_ih + cell.bias_hh)


def word_gates(cell: nn.LSTMCell, embedding: nn.Module, words: Tensor) -> Tensor:
    """Compute `input_gates` for words, projecting each distinct word only once."""
    distinct, places = words.unique(return_inverse=True)
    return nn.functional.embedding(places, input_gates(cell, embedding(distinct)))


def unroll(
    cell: nn.LSTMCell,
    gates: Tensor,
    lengths: Sequence[int],
    start: State | None = None,
    backward: bool = False,
) -> State:
    """Run the LSTM over the sequences, and return the state after each input.

    No sequence may be empty, and `start` has a row for each.
    """
    counts = np.array(lengths)
    longest_first = np.argsort(-counts, kind="stable")
    steps, ranks = np.nonzero(np.arange(counts.max())[:, None] < counts[longest_first])
    rows = longest_first[ranks]
    ends = np.cumsum(counts)[rows]
    by_step = ends - 1 - steps if backward else ends - counts[rows] + steps
    there, back, order = (
        torch.from_numpy(index).to(gates.device)
        for index in (by_step, np.argsort(by_step), longest_first)
    )
    weight = cell.weight_hh
    if start is None:
        start = State(*weight.new_zeros(2, len(lengths), cell.hidden_size))
    with torch.autocast(gates.device.type, enabled=False):
        m, c = _Recurrence.apply(  # type: ignore[no-untyped-call]
            gates.to(weight.dtype).index_select(0, there),
            weight,
            *start.rows(order),
            np.bincount(steps).tolist(),
        )
    return State(m.index_select(0, back), c.index_select(0, back))


class _Recurrence(torch.autograd.Function):
    """The LSTM's loop. Tensors hold step after step, each of `sizes[step]` rows, longest first."""

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, m: Tensor, c: Tensor, sizes: list[int]
    ) -> tuple[Tensor, Tensor]:
        gates = inputs.clone()
        ms, cs, squashed = (gates.new_empty(len(gates), weight.shape[1]) for _ in range(3))
        ms_before, cs_before, transposed = [], [], weight.T
        for step_gates, i, f, g, o, new_m, new_c, tanh_c in _by_step(
            sizes, gates, *gates.chunk(4, dim=1), ms, cs, squashed
        ):
            if step_gates.shape[0] < m.shape[0]:
                m, c = m[: step_gates.shape[0]], c[: step_gates.shape[0]]
            ms_before.append(m)
            cs_before.append(c)
            step_gates.addmm_(m, transposed)
            c = torch.mul(f.sigmoid_(), c, out=new_c).addcmul_(i.sigmoid_(), g.tanh_())
            m = torch.mul(o.sigmoid_(), torch.tanh(c, out=tanh_c), out=new_m)
        ctx.save_for_backward(gates, weight, squashed, torch.cat(ms_before), torch.cat(cs_before))
        ctx.sizes = sizes
        return ms, cs

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, None]:
        gates, weight, squashed, ms_before, cs_before = ctx.saved_tensors
        i, f, g, o = gates.chunk(4, dim=1)
        m_to_c = torch.addcmul(o, o * squashed, squashed, value=-1)
        # Each gate's gradient but for a factor, which is the gradient of c, or for o that of m.
        d_gates = torch.addcmul(gates, gates, gates, value=-1)
        d_i, d_f, d_g, d_o = d_gates.chunk(4, dim=1)
        d_i *= g
        d_f *= cs_before
        d_o *= squashed
        torch.addcmul(i, i * g, g, value=-1, out=d_g)
        d_ifg = d_gates.unflatten(1, (4, -1))[:, :3]
        d_m, d_c = gates.new_zeros(2, ctx.sizes[0], weight.shape[1])
        steps = _by_step(ctx.sizes, *gradients, m_to_c, f, d_gates, d_ifg, d_o)
        for outer_m, outer_c, to_c, forget, step_d_gates, step_d_ifg, step_d_o in reversed(steps):
            step_d_m = d_m[: step_d_gates.shape[0]].add_(outer_m)
            step_d_c = d_c[: step_d_gates.shape[0]].add_(outer_c).addcmul_(step_d_m, to_c)
            step_d_ifg *= step_d_c.unsqueeze(1)
            step_d_o *= step_d_m
            torch.mm(step_d_gates, weight, out=step_d_m)
            step_d_c *= forget
        return d_gates, d_gates.T @ ms_before, d_m, d_c, None


def _by_step(sizes: list[int], *tensors: Tensor) -> list[tuple[Tensor, ...]]:
    return list(zip(*(tensor.split_with_sizes(sizes) for tensor in tensors), strict=True))
