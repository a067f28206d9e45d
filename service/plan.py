"""The configuration of the service."""

from dataclasses import dataclass

from sigfleet.cluster.hostfile import Hostfile
from sigfleet.common.settings import Settings
from sigfleet.service.http.access import Access
from sigfleet.service.mqtt.broker import Subscription


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Everything that the command line says about one run of `serve`."""

    keyring_paths: tuple[str, ...]
    state_path: str | None
    format: str
    settings: Settings
    ranks: int
    hostfile: Hostfile | None
    batch_size: int
    http: Access | None
    mqtt: Subscription | None
    max_request_bytes: int
    max_queue_bytes: int
    client_seconds: float
    drain_seconds: float
