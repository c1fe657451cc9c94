"""The work of `masame fit`: read, compare on folds, save, and print."""

import shlex
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from masame.cli import terminal
from masame.cli.describing import model_data, print_model
from masame.cli.feeding import rows_as_in_file
from masame.cli.settings import Tuning
from masame.cli.suspicions import warn_of_leaks, warn_of_marks_as_levels, warn_of_twin_levels
from masame.data.files.names import resolve_names
from masame.data.files.options import Options
from masame.data.notes import listed, note
from masame.data.reading import TableFile
from masame.data.table import Table
from masame.fit.comparison import MODELS, Candidate, Comparison, candidates, compare_table
from masame.fit.roles import table_from_frame
from masame.model.model import Model
from masame.model.storage import save

_MOST_LEAVES_PRINTED = 64


@dataclass(frozen=True)
class Job:
    """What to fit, as the flags say it."""

    file: str
    options: Options
    target: str
    model: str
    task: str | None
    features: list[str] | None
    drop: list[str]
    weight: str | None
    group: str | None
    time: str | None
    cv: int
    seed: int
    jobs: int | None
    tuning: Tuning


def fit_file(job: Job, out: Path | None, report: Path | None, lang: str, as_json: bool) -> None:
    job.tuning.check(job.model)
    table, habits = _read(job)
    warn_of_twin_levels(table.schema)
    warn_of_marks_as_levels(table.schema)
    warn_of_leaks(table)
    comparison, kept = _compare(job, table, with_rivals=job.model == "auto" or report is not None)
    for message in kept.notes:
        note(message)
    model = replace(kept.model, record=structs.replace(kept.model.record, reading=habits))
    _mention_filled_gaps(model, kept.name)
    if out is not None:
        save(model, out)
        terminal.say(f"Saved the model to {out}.")
    if report is not None:
        _write_report(job, model, table, comparison, report, lang)
    if as_json:
        scores = comparison.to_dict()
        if job.model != "auto":
            scores |= {"chosen": kept.name, "reason": f"--model {kept.name} was given."}
            scores["models"] = [
                row | {"chosen": row["model"] == kept.name} for row in scores["models"]
            ]
        terminal.print_json(model_data(model) | {"comparison": scores, "notes": terminal.notes})
    else:
        print_model(
            model,
            most_leaves=None
            if job.tuning.max_depth or job.tuning.max_leaves
            else _MOST_LEAVES_PRINTED,
        )
        _print_scores(comparison, kept, job.model == "auto")


def _read(job: Job) -> tuple[Table, dict[str, Any]]:
    with TableFile(job.file, job.options) as source:

        def named(*given: str | None) -> list[str]:
            return resolve_names(
                [name for name in given if name is not None], source.names, source.owner
            )

        target, *others = named(job.target)
        if others:
            raise ValueError("--target takes one column. Fit each of them on its own.")
        dropped, features = named(*job.drop), named(*job.features or ())
        needed = {target, *features, *named(job.weight, job.group, job.time)}
        unused = [n for n in source.names if n not in needed and (features or n in dropped)]
        with terminal.progress("Reading") as advance:
            frame = source.read(unused=unused, needed=needed, advance=advance)
    nested = [c.name for c in frame if c.dtype.is_nested() and c.name not in {*needed, *unused}]
    if nested:
        note(f"Left out {listed(nested)}: a list or a record cannot be an input.")
    marked = [name for name in named(*job.options.categorical) if name in frame]
    with rows_as_in_file(source.row_numbers):
        table = table_from_frame(
            frame,
            target,
            task=job.task,
            features=features or None,
            drop=[name for name in (*dropped, *nested) if name in frame],
            weight=job.weight,
            group=job.group,
            time=job.time,
            categorical=marked,
        )
    return table, source.habits()


def _compare(job: Job, table: Table, with_rivals: bool) -> tuple[Comparison, Candidate]:
    names = MODELS if with_rivals else ("constant", job.model)
    defaults = candidates(table, names, seed=job.seed, n_jobs=job.jobs)
    settings = {
        name: job.tuning.applied(name, own, table.schema, name == job.model)
        for name, own in defaults.items()
    }
    with terminal.progress("Cross-validating") as advance:
        comparison = compare_table(
            table,
            settings,
            cv=job.cv,
            seed=job.seed,
            progress=lambda done, total, _: advance(done / total),
            needed=[job.model, *job.tuning.singled_out()],
        )
    asked = (candidate for candidate in comparison.candidates if candidate.name == job.model)
    return comparison, next(asked, comparison.kept)


def _mention_filled_gaps(model: Model, name: str) -> None:
    gappy = [c.name for c in model.schema.columns if c.has_gaps and not c.is_category]
    if name == "linear" and gappy:
        note(
            f"Filled the gaps in {listed(gappy)} with the training mean, "
            'and added an "is missing" term.'
        )


def _write_report(
    job: Job, model: Model, table: Table, comparison: Comparison, path: Path, lang: str
) -> None:
    from masame.report.page import write_table_report

    command = shlex.join(["masame", *sys.argv[1:]])
    write_table_report(
        model,
        table,
        path,
        comparison=comparison,
        lang=lang,
        source=job.file,
        notes=list(terminal.notes),
        command=command,
    )
    terminal.say(f"Wrote the report to {path}.")


def _print_scores(comparison: Comparison, kept: Candidate, with_reason: bool) -> None:
    marks = [" ", *("*" if candidate is kept else " " for candidate in comparison.candidates)]
    rows = [
        [f"{mark} {name}", *rest]
        for mark, (name, *rest) in zip(marks, comparison.cells(), strict=True)
    ]
    print(f"\n{comparison.caption}")
    terminal.print_table(rows, right=range(1, len(rows[0]) - 1))
    if with_reason:
        print(comparison.reason)
