"""Error bounds, plans and certificates for Q-learning, TD(0) and other noisy fixed-point iterations.

Each command of `sa` is a function here, with its options as keywords.
"""

from typing import TYPE_CHECKING, Any

from ._envelope import envelope
from ._native import VERSION
from .commands import bound, certify, compare, evaluate, learn, merge, plan, problems, solve, validate
from .contraction import Certifier, Contraction, Iteration, Operator, audit
from .errors import DataError, Error, NoGuaranteeError, Note, OccupiedError, SettingError
from .live import Simulator
from .model import Model
from .regression import Regression
from .results import (
    Audit,
    Bounds,
    Catalogue,
    Certificate,
    Comparison,
    Envelope,
    Evaluation,
    Learnt,
    Plan,
    Record,
    Result,
    Solution,
    Validation,
)

if TYPE_CHECKING:
    from .monitor import Monitor as Monitor
    from .monitor import VectorMonitor as VectorMonitor

__version__ = VERSION

# The monitors are left out, so that `import *` does not need Gymnasium.
__all__ = [
    "Audit",
    "Bounds",
    "Catalogue",
    "Certificate",
    "Certifier",
    "Comparison",
    "Contraction",
    "DataError",
    "Envelope",
    "Error",
    "Evaluation",
    "Iteration",
    "Learnt",
    "Model",
    "NoGuaranteeError",
    "Note",
    "OccupiedError",
    "Operator",
    "Plan",
    "Record",
    "Regression",
    "Result",
    "SettingError",
    "Simulator",
    "Solution",
    "Validation",
    "audit",
    "bound",
    "certify",
    "compare",
    "envelope",
    "evaluate",
    "learn",
    "merge",
    "plan",
    "problems",
    "solve",
    "validate",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in ("Monitor", "VectorMonitor"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ._extras import extra

        extra("gymnasium")
        from . import monitor

        return getattr(monitor, name)
