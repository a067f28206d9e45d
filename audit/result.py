"""What an audit found, as the terminal and the page show it."""

from dataclasses import dataclass

from sigfleet._kernel import Overview
from sigfleet.pipeline.report import Report

# From the most urgent.
MEANINGS = {
    "silent": "A key is in force, and there is no valid record",
    "stopped": "Its last valid record is too long ago",
    "conflict": "A counter is reused: a restart, or a cloned key",
    "meter_status": "The meter signed a bad status or an error flag",
    "register_fell": "A cumulative register is lower on a later page",
    "gap": "Counters are missing",
    "open_transaction": "A transaction lacks its begin or its end",
    "duplicate": "One counter twice, with the same message",
    "bad_records": "Some records in its name are not valid",
    "unknown": "The keyring lacks the id",
}


@dataclass(frozen=True)
class Result:
    """The totals of records and of devices, and the worst devices."""

    report: Report
    overview: Overview
    # Records that name no device.
    nameless: int
    looked_for_stops: bool

    def has_findings(self) -> bool:
        return any(self.overview.findings.values())

    def caveats(self) -> list[str]:
        """What a reader could wrongly take for good news."""
        caveats = []
        if self.nameless:
            caveats.append(f"Records that name no device, and so are in no row: {self.nameless:,}.")
        if not self.overview.has_counters and self.report.settings.counter_field is None:
            caveats.append("To find gaps, duplicates and conflicts, give --counter-field.")
        if unread := self.report.tally.by_reason["malformed", "bad_counter"]:
            caveats.append(f"Records with no usable counter at --counter-field: {unread:,}.")
        if not self.looked_for_stops:
            caveats.append("To find devices that stopped, give --silent-after and --time-field.")
        return caveats
