"""Every generated page, by its file's name."""

from pathlib import Path

from django.urls import get_resolver

from apps.api import openapi
from apps.gateway.upstreams.schema import UpstreamsFile
from apps.kernel.model.schema import Configuration
from apps.kernel.simulation.workload import Workload
from capacity_platform.settings.variables import VARIABLES
from scripts.reference import api, shapes
from scripts.reference.client import client
from scripts.reference.commands import commands
from scripts.reference.markdown import glossary, page

FOLDER = Path(__file__).parents[2] / "docs/reference"


def pages() -> dict[str, str]:
    assert get_resolver().url_patterns  # Loading them puts the routes on the router.
    return api.pages(openapi.document()) | {
        "configuration.md": page(
            "Configuration",
            "These are the fields of [the configuration](../how-to/change-the-configuration.md), whether it "
            "comes from a file, a sheet, the admin or the API. Counts are whole numbers, durations are "
            "milliseconds, and money has at most nine decimal places. [Files and sheets](files.md) says how "
            "they are written.",
            shapes.of_file(Configuration),
        ),
        "upstreams.md": page(
            "Upstreams file",
            "`CAPACITY_UPSTREAMS` names this YAML or JSON file, which the [gateway](gateway.md) reads "
            "when it "
            "starts.",
            shapes.of_file(UpstreamsFile),
        ),
        "workloads.md": page(
            "Workload file",
            "[`capacity simulate`](../how-to/try-a-change.md) reads this YAML or JSON file, of up to 20 "
            "million "
            "jobs. Times in milliseconds count from the start. Beside these keys it may have a "
            "[`configuration`](configuration.md), in place of the one in service.",
            shapes.of_file(Workload),
        ),
        "commands.md": commands(),
        "environment.md": page(
            "Environment",
            "These variables are the service's only settings. An empty one counts as not set.",
            glossary("Variable", VARIABLES),
        ),
        "client.md": client(),
    }
