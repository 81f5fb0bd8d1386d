"""A small table with a response of each kind, which the tests of JAGS share."""

import numpy as np
import pandas as pd

ROWS = 8
X = np.linspace(-1, 1.5, ROWS)
DOSE = np.array([0, 0, 0.5, 1, 2, 3, 4, 6])
FRAME = pd.DataFrame(
    {
        "x": X,
        "dose": DOSE,
        "g": np.arange(ROWS) % 2,
        "n": [5, 3, 6, 4, 7, 5, 6, 8],
        "real": [0.62, 0.71, 0.55, 0.93, 0.68, 0.81, 0.74, 0.88],
        "bit": [0, 1, 0, 0, 1, 1, 0, 1],
        "count": [1, 1, 2, 1, 4, 3, 2, 6],
        "hits": [0, 0, 2, 1, 4, 3, 5, 7],
    }
)
