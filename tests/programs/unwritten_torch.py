"""Triton's kernels on tensors that PyTorch's own kernels and cuBLAS have written, or that nothing has."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def row_sums(rows, sums, width, block: tl.constexpr):
    columns = tl.arange(0, block)
    row = tl.load(rows + tl.program_id(0) * width + columns, columns < width, 0)  # FAULT
    tl.store(sums + tl.program_id(0), tl.sum(row.to(tl.float32)))


def total(rows):
    sums = torch.empty(len(rows), device="cuda")
    row_sums[(len(rows),)](rows, sums, rows.shape[1], 128)
    return sums.sum().item()


torch.manual_seed(1)
first = torch.randn(100, 100, device="cuda")
if sys.argv[1] == "faulty":
    del first
    rows = torch.empty(100, 100, device="cuda")  # ORIGIN
    rows[:99] = 1
    total(rows)
else:
    print(total(first @ first), total(first.half().relu()), total(first > 0), total(first.to(torch.uint8)))
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        second = first.T.contiguous()
    side.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        third = second * 2
    graph.replay()
    print(total(third))
