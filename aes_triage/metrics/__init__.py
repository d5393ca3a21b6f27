"""Agreement, confidence quality and fairness, as pure functions of arrays. Only NumPy is imported."""

from aes_triage.metrics.agreement import pearson, qwk, smd
from aes_triage.metrics.assessment import FIGURES, assess
from aes_triage.metrics.calibration import ece, ece_floor
from aes_triage.metrics.labels import macro_f1
from aes_triage.metrics.means import overall
from aes_triage.metrics.ranking import aurc, rcc_auc, roc_auc, rpp
from aes_triage.metrics.raters import prmse

__all__ = [
    "FIGURES",
    "assess",
    "aurc",
    "ece",
    "ece_floor",
    "macro_f1",
    "overall",
    "pearson",
    "prmse",
    "qwk",
    "rcc_auc",
    "roc_auc",
    "rpp",
    "smd",
]
