"""The executor that runs tasks in this process, one batch after another, without Ray."""

from collections.abc import Generator
from contextlib import ExitStack

from tabsweep.orchestrator.execution.backlog import Backlog
from tabsweep.orchestrator.execution.executor import Ended, Work
from tabsweep.orchestrator.observer import Observer
from tabsweep.workers.process import borrowed
from tabsweep.workers.runner import Runner


class InProcessExecutor(ExitStack):
    def __init__(self, observer: Observer) -> None:
        super().__init__()
        self.observer = observer
        self._runner: Runner | None = None

    def run(self, work: Work) -> Generator[Ended, None, None]:
        job = work.plan.job
        runner = Runner(work.plan.data.__getitem__, job.resources.device, job.timeout_s)
        if self._runner and self._runner.device == runner.device:
            runner.take_models_of(self._runner)
        self._runner = runner
        backlog, threads = Backlog(work), job.resources.cpus_per_actor
        while not backlog.common_cause and (batch := backlog.take(actors=1)):
            # Loading imports libraries, and only those that are imported can be held to `threads`.
            if (model := backlog.model_of(batch)) and model.digest not in runner.models:
                with borrowed(threads):
                    runner.load(model)
            with borrowed(threads):
                result = runner.run(*backlog.contents(batch))
            yield backlog.finish(batch, result)
        yield from backlog.give_up(self.observer.say)
