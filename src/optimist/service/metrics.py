"""The Prometheus metrics."""

from collections.abc import Iterator, Mapping
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from optimist.service.group_commit import GroupCommitWorker
from optimist.service.scheduler import Scheduler

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_DURATION_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_COUNT_DESCRIPTIONS = frozendict(
    arms="Active arms.", pulls="Rewarded or expired pulls.", pending="Pending decisions."
)


class Metrics:
    def __init__(self, decision_scheduler: Scheduler[GroupCommitWorker]) -> None:
        self._scheduler, self._registry = decision_scheduler, CollectorRegistry()
        self._counts_by_bandit: Mapping[str, Mapping[str, int]] = {}
        durations = Histogram(
            "optimist_request_seconds",
            "Request duration.",
            ("route", "status"),
            buckets=_DURATION_BUCKETS,
            registry=self._registry,
        )
        self.get_duration_histogram = cache(durations.labels)
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def render_text(self, counts_by_bandit: Mapping[str, Mapping[str, int]]) -> bytes:
        """Render the text exposition format, given `Bandit.get_counts` by bandit name."""
        self._counts_by_bandit = counts_by_bandit
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        scheduler = self._scheduler
        commit_count = sum(worker.commit_count for worker in scheduler.workers)
        yield CounterMetricFamily("optimist_commits", "Groups committed.", commit_count)
        yield GaugeMetricFamily("optimist_waiting", "Work in the queue.", scheduler.queued_weight)
        for key, description in _COUNT_DESCRIPTIONS.items():
            gauge = GaugeMetricFamily(f"optimist_{key}", description, labels=["bandit"])
            for name, counts in self._counts_by_bandit.items():
                gauge.add_metric([name], counts[key])
            yield gauge
