"""The fitted table, supposing that some of its columns had other values."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from harness.data.cells import TRUTH, truth_of
from harness.data.table import Labels, label_of
from harness.errors import listed
from harness.spec.columns import Columns
from harness.spec.syntax import Node


class Supposed(Columns):
    def __init__(
        self, fitted: Columns, values: Mapping[str, Any], means: Mapping[str, Any]
    ) -> None:
        """Some columns are set to `values`. Those in `means` change only as numbers."""
        super().__init__(fitted.vocabulary, fitted.table, fitted.kept, is_training=False)
        self._fitted, self._set, self._as_numbers = fitted, values, {**means, **values}

    def _numbers_of_name(self, name: Node) -> Any:
        if name.value not in self._as_numbers:
            return super()._numbers_of_name(name)
        value = np.asarray(self._as_numbers[name.value], dtype=float)
        return np.broadcast_to(value, len(self.table))

    def _labels_of_name(self, name: Node) -> Labels:
        labels = super()._labels_of_name(name)
        if name.value not in self._set:
            return labels
        value = label_of(self._set[name.value])
        if (pair := self.yes_no(name)) and value.casefold() in (*TRUTH, "0", "1"):
            value = pair[int(truth_of(value))]
        code = self._level(labels, value, name, name)
        return Labels(np.full(len(self.table), code), labels.levels)

    def _labels_of_numbers(self, node: Node) -> Labels:
        labels, fitted = super()._labels_of_numbers(node), self._fitted.labels(node)
        if set(labels.levels) <= set(fitted.levels):
            return labels.regrouped(labels.levels, fitted.levels)
        if self._set.keys() & self.vocabulary.ancestors(node):
            raise node.error(f"the data has no row where this is {listed(labels.levels)}.")
        return fitted
