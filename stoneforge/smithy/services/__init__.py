"""Putting a particular agent on a particular task, from Python.

These only write to the store. The leader starts the sessions, so its limits hold here too.
"""

from stoneforge.smithy.services.dispatch import Dispatched, DispatchService, NoticeType
from stoneforge.smithy.services.worker_task import Completed, Started, WorkerTaskService

__all__ = [
    "Completed",
    "DispatchService",
    "Dispatched",
    "NoticeType",
    "Started",
    "WorkerTaskService",
]
