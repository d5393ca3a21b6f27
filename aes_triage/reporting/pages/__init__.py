"""Pages that stand alone in one file: a run's report, an evaluation and a model card.

Python only adds up. The browser draws the charts, so a page's size does not grow with the items.
"""

from aes_triage.reporting.pages.quality_page import write_evaluation_page, write_model_page
from aes_triage.reporting.pages.run_page import write_run_page

__all__ = ["write_evaluation_page", "write_model_page", "write_run_page"]
