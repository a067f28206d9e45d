"""`python -m tests.audit.measure`: the CPU time and memory of `audit`, beside those of `verify`."""

import os
import statistics
import subprocess
from pathlib import Path
from random import Random

import click

from sigfleet.common.curves import curve_named
from sigfleet.experiments.signers.ecdsa import Key, Signer
from tests.support.commands import SIGFLEET


def sensor_line(signer: Signer, key: Key, name: str, n: int) -> str:
    message = f'{{"sensor":"{name}","seq":{n},"celsius":21.5,"rh":40}}'
    signature, quoted = signer.sign(key, message.encode()).signature, message.replace('"', '\\"')
    return f'{{"key_id":"{name}","message":"{quoted}","signature":"{signature.hex()}"}}\n'


def meter_line(signer: Signer, key: Key, name: str, n: int) -> str:
    payload = (
        f'{{"FV":"1.0","GI":"A charger","GS":"G1","PG":"T{n}","MS":"{name}","IS":false,"IT":"NONE",'
        f'"RD":[{{"TM":"2026-06-01T10:00:00,{n % 1000:03}+0000 S","TX":"{"BE"[n % 2]}","RV":{n}.5,'
        '"RI":"1-b:1.8.0","RU":"kWh","EF":"","ST":"G"}]}'
    )
    return f'OCMF|{payload}|{{"SD":"{signer.sign(key, payload.encode()).signature.hex()}"}}\n'


def write_fleet(
    records_path: Path, keys_path: Path, records: int, devices: int, ocmf: bool
) -> None:
    """A sound fleet, whose rounds and devices come in a random order."""
    rng, line = Random(0), meter_line if ocmf else sensor_line
    signer = Signer(curve_named("P-256"), rng, nonces=10_007)
    fleet = [(key, f"device-{n}") for n, key in enumerate(signer.keys(devices))]
    with records_path.open("w") as file:
        for n in rng.sample(range(records // devices), records // devices):
            file.writelines(line(signer, *device, n) for device in rng.sample(fleet, devices))
    rows = (f"{name},{key.public.hex()}\n" for key, name in fleet)
    keys_path.write_text("key_id,public_key\n" + "".join(rows))


def cost_of(*arguments: object) -> tuple[float, int]:
    """CPU seconds, and peak memory in MiB."""
    quiet = subprocess.DEVNULL
    child = subprocess.Popen([SIGFLEET, *map(str, arguments)], stdout=quiet, stderr=quiet)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        raise click.ClickException(f"sigfleet {arguments[0]} did not find the fleet sound")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10


@click.command()
@click.argument("records", type=int)
@click.argument("devices", type=int)
@click.option("--ocmf", is_flag=True, help="Meters' pages, in place of sensors' JSON.")
@click.option("--repeats", default=3)
@click.option("--folder", type=Path, default="out/audit", help="The input is kept here.")
def measure(records: int, devices: int, ocmf: bool, repeats: int, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{records}-{devices}-{'ocmf' if ocmf else 'json'}"
    if not (keys := path.with_suffix(".csv")).exists():
        write_fleet(path, keys, records, devices, ocmf)
    common, ratios = [path, "--keys", keys, "-o", os.devnull], []
    for _ in range(repeats):
        costs = cost_of("verify", *common), cost_of("audit", *common, "--counter-field", "seq")
        ratios.append(costs[1][0] / costs[0][0])
        click.echo("verify {:.2f} s, {} MiB; audit {:.2f} s, {} MiB".format(*costs[0], *costs[1]))
    click.echo(f"median ratio of CPU time: {statistics.median(ratios):.2f}")


if __name__ == "__main__":
    measure()
