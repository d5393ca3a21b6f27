"""Figures for unordered classes."""

import numpy as np
from numpy.typing import ArrayLike

from aes_triage.metrics.bootstrap import Floats, Indexes, Resampler, distinct, ratio


def macro_f1(human: ArrayLike, machine: ArrayLike) -> float:
    """The mean F1 of the classes that either side used."""
    wanted, given = class_indexes(human, machine)
    return float(resampled_macro_f1(wanted, given, Resampler(len(wanted)))[0])


def class_indexes(human: ArrayLike, machine: ArrayLike) -> tuple[Indexes, Indexes]:
    """Both sides' labels as indexes into one list of classes."""
    wanted, given = np.split(distinct(np.concatenate([np.asarray(human), np.asarray(machine)]))[1], 2)
    return wanted, given


def resampled_macro_f1(human: Indexes, machine: Indexes, resampler: Resampler) -> Floats:
    classes, right = int(np.maximum(human, machine).max(initial=0)) + 1, human == machine
    uses = resampler.count(human, classes) + resampler.count(machine, classes)
    f1 = ratio(2 * resampler.count(human[right], classes, right), uses)
    return ratio(np.nansum(f1, axis=1), np.sum(uses > 0, axis=1))
