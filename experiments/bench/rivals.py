"""The peers as contenders. Only `cryptography` is sure to be installed."""

from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

import cryptography

from sigfleet.experiments.bench.contender import Contender, Counted, Sampler, Unavailable, timed
from sigfleet.experiments.bench.peers import openssl
from sigfleet.experiments.bench.workloads import Workload


@dataclass(frozen=True)
class Peer:
    """Another library's verifier, which is imported only when it is needed."""

    name: str
    module: str
    packages: str
    # The size of its sample as a multiple of OpenSSL's, so that both take about as long.
    sample: float

    def load(self) -> ModuleType:
        try:
            return import_module(f"sigfleet.experiments.bench.peers.{self.module}")
        except (ImportError, OSError) as error:
            advice = f"To install it: pip install {self.packages}"
            raise Unavailable(f"{self.name} cannot be loaded ({error}). {advice}") from None

    def contender(self, openssl_sample: int) -> Contender:
        """It gets digests, decoded keys and signatures, and any tables that it can use."""

        def sample(workload: Workload) -> float:
            first = workload.signatures[: max(1, int(self.sample * openssl_sample))]
            digested = [each.digested() for each in first]
            return timed(self.load().prepare(workload.curve, digested), digested)

        return Contender(self.name, lambda: sample)


ECDSA = Peer("ecdsa", "python_ecdsa", "ecdsa", sample=0.125)
LIBSECP256K1 = Peer("libsecp256k1", "libsecp256k1", "coincurve", sample=4)
CRYPTO_MB = Peer("crypto_mb", "crypto_mb", "ipp-crypto intel-cmplr-lib-rt", sample=8)


def openssl_sampler(counted: Counted, signatures: int) -> Sampler:
    """OpenSSL hashes, and decodes the keys in records, only if the row's contender does."""

    def sample(workload: Workload) -> float:
        first = workload.signatures[:signatures]
        given = first if counted.hashing else [each.digested() for each in first]
        loads_keys = counted.parsing and workload.keyring is None
        verify = openssl.prepare(workload.curve, given, loads_keys)
        if not loads_keys:
            verify()  # A key's first use is slower, and a sample uses most keys only once.
        return timed(verify, given)

    return sample


def versions() -> list[str]:
    found = [f"cryptography {cryptography.__version__} ({openssl.VERSION})"]
    for peer in (ECDSA, LIBSECP256K1, CRYPTO_MB):
        with suppress(Unavailable):
            found.append(f"{peer.name} {peer.load().VERSION}")
    return found
