"""Runs the service: start-up, signals, readiness, and the drain at shutdown."""

import asyncio
import gc
import os
import signal
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING

from sigfleet import _kernel
from sigfleet.cluster.messages import Start
from sigfleet.common.errors import SigfleetError, describe
from sigfleet.common.events import Event
from sigfleet.pipeline.engines import Engine, start_engine
from sigfleet.pipeline.pipeline import Pipeline, max_open_for
from sigfleet.pipeline.replay.guard import ReplayGuard
from sigfleet.service import log
from sigfleet.service.backlog import Backlog
from sigfleet.service.batcher import MIN_SHARE, Batcher
from sigfleet.service.handler import RequestHandler
from sigfleet.service.http.server import HttpServer
from sigfleet.service.keys import KeyringWatch
from sigfleet.service.metrics import Metrics
from sigfleet.service.mqtt.bridge import MqttBridge
from sigfleet.service.plan import Plan

if TYPE_CHECKING:
    from sigfleet.cluster.world import World

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_WATCH_SECONDS, _WATCH_SECONDS_IN_TROUBLE = 1.0, 0.1


def serve(plan: Plan, world: "World | None") -> None:
    """Serves until SIGTERM or SIGINT. Raises on a failure that the engine cannot recover from."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # Until its reload handler is installed.
    log.start()
    metrics = Metrics()
    keys = KeyringWatch(plan.keyring_paths, plan.settings, metrics)
    start = Start(plan.settings, keys.first, MIN_SHARE)
    on_event = partial(_note_event, metrics)
    guard = ReplayGuard(plan.state_path, checks_counters=plan.settings.counter_field is not None)
    with (
        closing(guard),
        guard.saving(),
        closing(start_engine(start, plan.ranks, world, plan.hostfile, on_event)) as engine,
    ):
        keys.log_notes(engine)
        service = _Service(plan, engine, guard, keys, metrics)
        gc.freeze()  # Or each full collection would hold up all clients while it walks the modules.
        try:
            asyncio.run(service.run())
        except BaseExceptionGroup as failures:
            raise _first_of(failures) from None
        finally:
            for number in (*_STOP_SIGNALS, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)  # Stopping ranks and saving must finish.
        if unverified := service.handler.batcher.records:
            raise SigfleetError(
                f"the drain took over {plan.drain_seconds:g} s (--drain-timeout); "
                f"records not verified, and so neither answered nor acknowledged: {unverified:,}"
            )
        if engine.is_ready():
            engine.finish()
    log.info("stopped")


class _Service:
    """The parts of the service that run on the event loop."""

    def __init__(
        self, plan: Plan, engine: Engine, guard: ReplayGuard, keys: KeyringWatch, metrics: Metrics
    ) -> None:
        self._plan, self._engine, self._keys = plan, engine, keys
        self._is_asked_to_stop = asyncio.Event()
        pipeline = Pipeline(engine, guard, max_open_for(engine.nodes()))
        batcher = Batcher(pipeline, plan.batch_size)
        backlog = Backlog(plan.max_queue_bytes)
        self.handler = RequestHandler(plan, backlog, batcher, guard, metrics)
        self._mqtt = MqttBridge(self.handler, plan.mqtt) if plan.mqtt else None
        self._http = plan.http and HttpServer(self.handler, engine, plan.http, self._troubles)
        metrics.follow_nodes(engine.nodes)
        metrics.gauge("ready", "Whether the service can answer", lambda: not self._troubles())
        metrics.gauge("queue_bytes", "Bytes accepted and not answered", lambda: backlog.bytes)
        metrics.gauge("queue_limit_bytes", "The limit of queue_bytes", lambda: backlog.max_bytes)
        metrics.gauge("queue_records", "Records accepted and not verified", lambda: batcher.records)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        for number in _STOP_SIGNALS:
            loop.add_signal_handler(number, self._is_asked_to_stop.set)
        loop.add_signal_handler(signal.SIGHUP, self._reload)
        url = self._http.listener.start() if self._http else None
        broker = self._plan.mqtt and self._plan.mqtt.broker
        fields = {"version": _kernel.VERSION, "pid": os.getpid(), "ranks": self._plan.ranks}
        log.info("started", http=url, mqtt=broker, **fields)
        try:
            async with asyncio.TaskGroup() as group:
                duties = [self.handler.batcher.run(), self._keys.run(self._engine), self._watch()]
                duties += [self._mqtt.run()] if self._mqtt else []
                tasks = [group.create_task(duty) for duty in duties]
                await self._is_asked_to_stop.wait()
                await self._drain()
                for task in tasks:
                    task.cancel()
        finally:
            self.handler.is_stopping = True
            if self._http:
                await self._http.listener.close()

    def _troubles(self) -> list[str]:
        present = {
            "stopping": self.handler.is_stopping,
            "no_workers": not self._engine.is_ready(),
            "state_not_saved": self.handler.state_trouble(),
            "no_broker": self._mqtt and not self._mqtt.is_connected(),
        }
        return [trouble for trouble, is_present in present.items() if is_present]

    async def _watch(self) -> None:
        last: list[str] | None = None
        while True:
            self._engine.check()
            if (troubles := self._troubles()) != last and not self.handler.is_stopping:
                if not troubles:
                    log.info("ready")
                elif last is not None:
                    log.warning("not_ready", troubles=troubles, detail=self.handler.state_trouble())
            last = troubles
            await asyncio.sleep(_WATCH_SECONDS_IN_TROUBLE if troubles else _WATCH_SECONDS)

    def _reload(self) -> None:
        self._keys.ask()
        try:
            if self._plan.http:
                self._plan.http.reload()
        except SigfleetError as error:
            log.warning("access_refused", detail=f"{describe(error)}; the old one stays in force")

    async def _drain(self) -> None:
        """Answers the requests that were accepted, while new ones get 503."""
        backlog = self.handler.backlog
        self.handler.is_stopping = True
        log.info("draining", requests=backlog.requests)
        if self._mqtt:
            self._mqtt.drop_refused()
        with suppress(TimeoutError):
            await asyncio.wait_for(backlog.until_empty(), self._plan.drain_seconds)
        if backlog.requests:
            detail = "they were not acknowledged, and their counters have not moved"
            log.warning("abandoned", requests=backlog.requests, detail=detail)


def _note_event(metrics: Metrics, event: Event) -> None:
    metrics.events.labels(event.kind).inc()
    log.warning(event.kind, rank=event.rank, host=event.host, detail=event.detail)


def _first_of(error: BaseException) -> BaseException:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
