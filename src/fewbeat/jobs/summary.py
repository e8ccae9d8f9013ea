"""What the commands say when they finish."""

import shlex
from collections import Counter
from pathlib import Path

import numpy as np

from fewbeat.encoder.folder import EmbeddedFolder
from fewbeat.heads.statements import STATEMENTS
from fewbeat.io.folder import describe_skipped
from fewbeat.io.text import counted, printable
from fewbeat.jobs.outlook import describe_outlook
from fewbeat.run.counts import count_classes
from fewbeat.run.evaluation import Evaluation
from fewbeat.run.findings import Exploration
from fewbeat.run.run import Run
from fewbeat.run.tables import Findings

_MOST_LISTED = 20


def describe_folder(folder: EmbeddedFolder, most_listed: int | None = None) -> str:
    lines = [describe_skipped(folder.skipped[:most_listed])] if folder.skipped else []
    lines.append(f"Read {counted(len(folder.records), 'record')}; skipped {len(folder.skipped):,}.")
    if unusable := int(np.isnan(folder.record_embeddings[:, 0]).sum()):
        lines.append(f"No usable signal in {unusable:,} of them: fewbeat inspect says why.")
    return "\n".join(lines)


def describe_findings(findings: Findings, most_listed: int | None = None) -> str:
    found = "The labels are numbers, so a number is predicted. If they name classes, pass --task classes."
    if counts := count_classes(findings):
        found = _listed("Labels", {count.label: count.labelled for count in counts})
        if more := {count.label: count.present for count in counts if count.present != count.labelled}:
            found += "\n" + _listed("With findings that co-occur (the is_ columns)", more)
    if beats := Counter(each.label for each in findings.predictions.episodes if each.beats):
        found += "\n" + _listed("Beats or runs, each a row of the segments table", beats)
    return f"{describe_folder(findings.folder, most_listed)}\n{found}"


def _listed(title: str, counts: dict[str, int]) -> str:
    shown = {name for name, _ in Counter(counts).most_common(_MOST_LISTED)}
    rest = f", and {len(counts) - len(shown):,} rarer classes" if len(counts) > len(shown) else ""
    listed = ", ".join(f"{name} {count:,}" for name, count in counts.items() if name in shown)
    return printable(f"{title}: {listed}{rest}.")


def describe_run(run: Run, output: Path) -> str:
    unused = [
        printable(f"Not used as an example: {label.record}. {reason}")
        for part in run.parts
        for label, reason in part.examples.unused
    ]
    closing = f"Open {output / 'report.html'}. The table is {output / 'predictions.csv'}."
    found, outlook = describe_findings(run.findings, _MOST_LISTED), map(printable, describe_outlook(run))
    return "\n".join([*unused, *filter(None, [run.notice]), found, *outlook, closing])


def describe_exploration(exploration: Exploration, output: Path) -> str:
    likely = list(exploration.likely.items())
    lines = [describe_folder(exploration.run.folder, _MOST_LISTED)]
    if likely:
        lines.append("Records in which a finding is likely (one may have several):")
        lines += [
            f"{count:>9,}  {STATEMENTS[code].words} (p_{code})" for code, count in likely[:_MOST_LISTED]
        ]
    lines.append(f"Open {output / 'report.html'}. The table is {output / 'findings.csv'}.")
    return "\n".join(
        [*lines, f"To search it and teach a class of your own: fewbeat review {shlex.quote(str(output))}"]
    )


def describe_evaluation(evaluation: Evaluation) -> str:
    lines = [f"Scored {counted(evaluation.scored, 'record')}."]
    lines += [f"Left out {count:,} labels {reason}." for reason, count in evaluation.left_out.items()]
    lines += evaluation.notes
    width = max(len("label"), *(len(figure.label) for figure in evaluation.figures))
    lines.append(f"{'label':<{width}}  {'metric':<18} value  95% interval    guessing  records")
    lines += [
        f"{label:<{width}}  {metric.replace('_', ' '):<18} {value:.3f}  "
        f"{low:.3f} to {high:.3f}  {guess:<8.3f}  {count:,}"
        for label, metric, value, low, high, guess, count in evaluation.figures
    ]
    return "\n".join(map(printable, lines))
