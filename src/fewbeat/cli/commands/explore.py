"""fewbeat explore"""

from typer import echo

from fewbeat.cli import app
from fewbeat.cli.options import Cluster, EncoderName, Metadata, Output, Overwrite, Paths, Reading, reads_ecgs


@app.command()
@reads_ecgs
def explore(
    paths: Paths,
    output: Output,
    encoder: EncoderName = "base",
    metadata: Metadata = None,
    cluster: Cluster = None,
    overwrite: Overwrite = False,
    *,
    options: Reading,
) -> None:
    """Take a first look at ECGs, with no labels: findings, measurements, groups and the oddest.

    Example: fewbeat explore ecgs -o look
    """
    from fewbeat.jobs import explore as jobs
    from fewbeat.jobs.summary import describe_exploration

    exploration = jobs.explore(
        paths,
        output,
        encoder=encoder,
        metadata=metadata,
        overwrite=overwrite,
        cluster=cluster,
        **vars(options),
    )
    echo(describe_exploration(exploration, output))
