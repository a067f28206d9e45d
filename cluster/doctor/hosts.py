"""Checks whether each host can run its ranks."""

import json
import re
import secrets
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace

from sigfleet import _kernel
from sigfleet.cluster.doctor.examination import Answers, Questions, inspect_host
from sigfleet.cluster.doctor.finding import Finding
from sigfleet.cluster.hostfile import Host
from sigfleet.cluster.installation import Mpi
from sigfleet.cluster.network import addresses_on, chosen_interface, is_this_host, subnet_of
from sigfleet.cluster.ssh import run_on

_MEBIBYTE = 1 << 20
_SHARED_BYTES_PER_RANK = 16 * _MEBIBYTE
_SECONDS_TO_ANSWER = 20
_HOSTS_AT_ONCE = 32
# The status with which ssh itself fails.
_SSH_FAILED = 255
_SSH_REMEDIES = {
    "Host key verification failed": "ssh would ask whether to trust it. Run `ssh {host}` once, "
    "and check its fingerprint.",
    "Permission denied": "ssh would ask for a password. Run `ssh-copy-id {host}`, and `ssh-add` if "
    "your key has a passphrase.",
    "Could not resolve": "Correct its name in the hostfile, or give its address.",
}
_UNREACHABLE = "See that it is up and runs sshd, so that `ssh {host} true` ends without a question."


def check_hosts(hosts: Sequence[Host], mpi: Mpi) -> Iterator[Finding]:
    interface = chosen_interface()
    paths = list(filter(None, [mpi.mpiexec, mpi.library]))
    here = Questions(paths, interface, addresses=[], port=0, word=secrets.token_hex(8))
    if not is_this_host(hosts[0].name):
        remedy = f"List first the machine that you run the command on: {socket.gethostname()}."
        yield Finding(hosts[0].name, "it is first in the hostfile, but is not this host", remedy)
    if all(is_this_host(host.name) for host in hosts):
        for host in hosts:
            yield from _findings(host, here, inspect_host(here))
        return
    with _serving(here.word) as port, ThreadPoolExecutor(_HOSTS_AT_ONCE) as pool:
        remote = replace(here, addresses=addresses_on(interface), port=port)

        def check(host: Host) -> list[Finding]:
            answers = inspect_host(here) if is_this_host(host.name) else _ask(host, remote)
            return [answers] if isinstance(answers, Finding) else _findings(host, remote, answers)

        for findings in pool.map(check, hosts):
            yield from findings


@contextmanager
def _serving(word: str) -> Iterator[int]:
    """Yields a port that sends `word` to each client. Like MPI, it listens on every address."""

    def greet_callers() -> None:
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    connection.sendall(word.encode())

    with socket.create_server(("", 0), backlog=1024) as listener:
        threading.Thread(target=greet_callers, daemon=True).start()
        yield listener.getsockname()[1]


def _ask(host: Host, questions: Questions) -> Answers | Finding:
    module, asked = "sigfleet.cluster.doctor.examination", json.dumps(asdict(questions))
    try:
        done = run_on(host, [sys.executable, "-P", "-m", module, asked], _SECONDS_TO_ANSWER)
    except subprocess.TimeoutExpired:
        observed = f"no answer by ssh within {_SECONDS_TO_ANSWER} s"
        return Finding(host.name, observed, _UNREACHABLE.format(host=host.name))
    except OSError as error:
        return Finding(host.name, f"cannot run ssh: {error.strerror}", "Install an ssh client.")

    cause = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
    if done.returncode == _SSH_FAILED:
        remedies = (remedy for sign, remedy in _SSH_REMEDIES.items() if sign in done.stderr)
        return Finding(host.name, cause, next(remedies, _UNREACHABLE).format(host=host.name))
    install = f"Install sigfleet {_kernel.VERSION} there, for the Python at {sys.executable}."
    # A login script may print something first.
    if not (found := re.search(r'\{"version": "([^"]*)".*\}\s*\Z', done.stdout)):
        return Finding(host.name, f"sigfleet does not run there: {cause}", install)
    if found[1] != _kernel.VERSION:
        return Finding(host.name, f"it has sigfleet {found[1]}", install)
    return Answers(**json.loads(found[0]))


def _findings(host: Host, questions: Questions, answers: Answers) -> list[Finding]:
    faults = [Finding(host.name, *fault) for fault in _faults(host, questions, answers)]
    slots = f"{host.slots} {'rank' if host.slots == 1 else 'ranks'}"
    return faults or [Finding(host.name, f"{slots}, {answers.backend} backend")]


def _faults(host: Host, questions: Questions, answers: Answers) -> Iterator[tuple[str, str]]:
    for path in answers.missing_paths:
        yield f"it lacks {path}", "Install the same Open MPI at the same path on every host."

    free, needed = answers.free_shared_bytes, host.slots * _SHARED_BYTES_PER_RANK
    if free < needed:
        yield (
            f"/dev/shm has {free // _MEBIBYTE} MiB free, and its ranks map {needed // _MEBIBYTE}",
            "Enlarge it: `--shm-size` of `docker run`, `shm_size` in a compose file, or "
            f"`mount -o remount,size={max(256, 2 * needed // _MEBIBYTE)}m /dev/shm`.",
        )

    if questions.interface and not answers.addresses:
        yield (
            f"it has no address on {questions.interface}; {answers.choices}",
            "Give --interface a subnet that all hosts are on.",
        )
    elif answers.unreached:
        reached = [each for each in questions.addresses if each not in answers.unreached]
        yield (
            f"it cannot reach this host at {', '.join(answers.unreached)}, which MPI may try",
            f"Keep MPI on the network that works: --interface {subnet_of(reached[0])}"
            if reached
            else "Choose another --interface, or let the firewall pass TCP between the hosts.",
        )
