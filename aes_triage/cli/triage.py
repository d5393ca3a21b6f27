"""`aes-triage triage`."""

from aes_triage.cli import options as o


def command(
    run: o.RunFolder,
    defer_below: o.DeferBelow = None,
    max_error: o.MaxError = None,
    review_budget: o.ReviewBudget = None,
    rank_by: o.RankBy = "confidence",
    tolerance: o.Tolerance = None,
    pass_mark: o.PassMark = None,
    audit: o.Audit = None,
    seed: o.Seed = 0,
    no_guards: o.NoGuards = False,
    allow_unfit: o.AllowUnfit = False,
    max_deferred: o.MaxDeferred = None,
    report_text: o.ReportText = False,
    input: o.MovedInput = None,
    as_json: o.Json = False,
) -> None:
    """Decide a run again under another policy, without scoring again."""
    options = {name: value for name, value in locals().items() if name != "as_json"}
    from aes_triage.cli.results import show_runs
    from aes_triage.commands.triage import triage

    show_runs(triage(**options), as_json)
