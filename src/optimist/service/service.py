"""The state of one running service."""

from optimist.files import PathLike
from optimist.service.access import AccessControl
from optimist.service.group_commit import GroupCommitWorker
from optimist.service.metrics import Metrics
from optimist.service.scheduler import Scheduler
from optimist.service.worker import Worker
from optimist.storage.connect import open_store

POOL_SIZE = 4


class Service:
    def __init__(self, store_location: PathLike, access_control: AccessControl) -> None:
        self.store_location, self.access_control = store_location, access_control
        # Separate pools, so that slow reports delay neither decisions nor a health check.
        self.decision_scheduler = self._create_scheduler(GroupCommitWorker, POOL_SIZE)
        self.admin_scheduler = self._create_scheduler(Worker, POOL_SIZE)
        self.health_scheduler = self._create_scheduler(Worker, 1)
        self.store_description = self.health_scheduler.workers[0].store.description
        self.metrics = Metrics(self.decision_scheduler)

    def close(self) -> None:
        for scheduler in (self.decision_scheduler, self.admin_scheduler, self.health_scheduler):
            scheduler.close()

    def _create_scheduler[WorkerType: Worker](
        self, worker_type: type[WorkerType], worker_count: int
    ) -> Scheduler[WorkerType]:
        # Every store is opened now: opening one later would create a new, empty database if the
        # first had been moved. The spare workers disconnect until their first transaction.
        workers = [worker_type(open_store(self.store_location))]
        for _ in range(worker_count - 1):
            with open_store(self.store_location) as store:
                workers.append(worker_type(store))
        return Scheduler(workers)
