"""How the sources of a project have fared, and when each is next due."""

from datetime import UTC, datetime
from typing import Any

from caifeng.pipeline.crawl.folder import SourceFolder
from caifeng.pipeline.crawl.run import Crawlable, choose_sources

RECENT = 10


def source_status(project: Crawlable) -> list[dict[str, Any]]:
    """For each source: `source`, `schedule`, `next_firing` and `history`, with the latest crawl last."""
    statuses = []
    for name, source in choose_sources(project).items():
        firing = None
        if source.schedule:
            from caifeng.pipeline.settings.cron import cron_trigger, next_firing

            firing = next_firing(cron_trigger(source.schedule, source.timezone), datetime.now(UTC))
        statuses.append(
            {
                "source": name,
                "schedule": source.schedule,
                "next_firing": firing.isoformat() if firing else None,
                "history": SourceFolder(project.root, name).history()[-RECENT:],
            }
        )
    return statuses
