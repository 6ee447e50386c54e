"""resplit.py SIDE STEPS FROM TO: Heat changes the axis along which a matrix is split. An axis is 0, 1 or none."""

import sys

import heat

from .steps import timed

side, steps = map(int, sys.argv[1:3])
old, new = (None if axis == "none" else int(axis) for axis in sys.argv[3:5])
heat.random.seed(1)
matrix = heat.random.rand(side, side, split=old)
timed(lambda: heat.resplit(matrix, new).larray.numpy(), steps)
