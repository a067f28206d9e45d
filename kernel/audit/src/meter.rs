//! The rules for OCMF: `meter_status`, `open_transaction` and `register_fell`.

use sigfleet_records::{Energy, Reading, Step};

use crate::finding::{Example, Finding, Findings, MAX_EXAMPLES};
use crate::history::Mark;

/// Of one device. Further ones are not followed, so that a device cannot fill the memory.
const MAX_METERS: usize = 256;
const MAX_REGISTERS: usize = 64;

pub fn check_status(page: &Mark, findings: &mut Findings) {
    let fault = |reading: &Reading| match (reading.bad_status, reading.error_flag) {
        (Some(status), _) => Some(("status", status)),
        (None, flag) => Some("error flag").zip(flag),
    };
    if let Some((kind, letter)) = page.readings.iter().find_map(fault) {
        findings.add(Finding::MeterStatus, || {
            page.example(format!("{kind} {}", letter.escape_ascii()))
        });
    }
}

/// Follows the meters that one device signs for, page by page.
#[derive(Default)]
pub struct Meters(Vec<Meter>);

impl Meters {
    /// Takes the copies of a page that has readings.
    pub fn visit(&mut self, copies: &[Mark], findings: &mut Findings) {
        let serial = copies[0].readings[0].meter;
        if let Some(meter) = self.0.iter_mut().find(|meter| meter.serial == serial) {
            meter.visit(copies, findings);
        } else if self.0.len() < MAX_METERS {
            self.0.push(Meter { serial, ..Meter::default() });
            self.visit(copies, findings);
        }
    }

    /// The missing pages may have ended one transaction and begun another.
    pub fn note_gap(&mut self) {
        self.0.iter_mut().for_each(|meter| meter.stretch += 1);
    }

    /// The next page is compared with none before it, as at the edge of the input.
    pub fn start_afresh(&mut self) {
        for meter in &mut self.0 {
            meter.transaction = Transaction::default();
            meter.registers.iter_mut().for_each(|register| register.last = None);
        }
    }

    /// Only now is it known which registers restart with each transaction.
    pub fn finish(self, findings: &mut Findings) {
        let registers = self.0.into_iter().flat_map(|meter| meter.registers);
        for register in registers.filter(|register| register.always_begins_at_zero != Some(true)) {
            for example in register.falls_between_transactions {
                findings.add(Finding::RegisterFell, || example);
            }
        }
    }
}

/// One serial number.
#[derive(Default)]
struct Meter {
    serial: u32,
    transaction: Transaction,
    /// Two readings with the same number here are surely of one transaction.
    stretch: u64,
    registers: Vec<Register>,
}

/// The latest transaction.
#[derive(Default)]
struct Transaction {
    /// The `moment` of its begin reading.
    moment: Option<u32>,
    /// The page of that reading, until the transaction ends.
    begin: Option<Example>,
    /// It may be running with no begin in the input.
    is_running: bool,
    /// Whether any begin or end came yet. Until then, an end's begin may precede the input.
    is_past_edge: bool,
    /// The two copies of its begin, if each is in a frame. One must be beside the end.
    framed_copies: Option<[Example; 2]>,
}

/// One OBIS code of a meter.
#[derive(Default)]
struct Register {
    id: u32,
    /// Its value in milliwatt hours, and the meter's `stretch` at the time.
    last: Option<(i64, u64)>,
    /// `None` until it has been read at a begin.
    always_begins_at_zero: Option<bool>,
    falls_between_transactions: Vec<Example>,
}

impl Meter {
    fn visit(&mut self, copies: &[Mark], findings: &mut Findings) {
        let page = &copies[0];
        if page.counter.is_some_and(|counter| counter.is_fiscal) {
            self.stretch += 1;
            return page.readings.iter().for_each(|reading| self.compare(reading, page, findings));
        }
        let mut repeats_earlier_pages = false;
        for readings in page.readings.chunk_by(|a, b| a.step == b.step) {
            let step = readings[0].step;
            if step == Step::Begin {
                repeats_earlier_pages |= self.begin(readings[0].moment, copies, findings);
                readings.iter().for_each(|reading| self.note_begin_value(reading));
            }
            if !repeats_earlier_pages {
                readings.iter().for_each(|reading| self.compare(reading, page, findings));
            } else if step == Step::Begin {
                self.compare_last_values(page, findings);
            }
            self.transaction.is_running = step != Step::End;
            if step == Step::End {
                self.end(copies, findings);
            }
        }
        if repeats_earlier_pages {
            compare_within(page, findings);
        }
    }

    /// Gives whether the page may repeat earlier ones. Many meters sign the begin again with the end.
    fn begin(&mut self, moment: u32, copies: &[Mark], findings: &mut Findings) -> bool {
        let (page, transaction) = (&copies[0], &mut self.transaction);
        let is_same = transaction.moment.replace(moment) == Some(moment);
        let goes_on = page.readings.iter().any(|reading| reading.step != Step::Begin);
        let may_repeat = is_same || goes_on && transaction.is_running;
        if !is_same && let Some(begin) = transaction.begin.take() {
            findings.add(Finding::OpenTransaction, || begin);
            self.stretch += 1;
        }
        self.stretch += u64::from(!may_repeat);
        if transaction.begin.is_none() {
            transaction.begin = Some(page.example("a begin without its end"));
            transaction.framed_copies = match copies {
                [a, b] if !goes_on && a.is_in_list && b.is_in_list => {
                    Some([a, b].map(|it| it.example("")))
                }
                _ => None,
            };
        }
        transaction.is_past_edge = true;
        may_repeat
    }

    fn end(&mut self, copies: &[Mark], findings: &mut Findings) {
        let transaction = &mut self.transaction;
        if transaction.begin.take().is_none() && transaction.is_past_edge {
            findings
                .add(Finding::OpenTransaction, || copies[0].example("an end without its begin"));
        }
        let is_beside = |begin: &Example| copies.iter().any(|end| end.place == begin.place);
        if let Some(begins) = transaction.framed_copies.take()
            && !begins.iter().any(is_beside)
        {
            begins.into_iter().for_each(|begin| findings.add(Finding::Duplicate, || begin));
        }
        transaction.is_past_edge = true;
        self.stretch += 1;
    }

    fn note_begin_value(&mut self, reading: &Reading) {
        if let Some(energy) = reading.energy
            && let Some(register) = self.register(energy)
        {
            *register.always_begins_at_zero.get_or_insert(true) &= energy.milliwatt_hours == 0;
        }
    }

    /// Of a page that repeats earlier ones, only each register's last value is new.
    fn compare_last_values(&mut self, page: &Mark, findings: &mut Findings) {
        let mut seen = Vec::new();
        for reading in page.readings.iter().rev().filter(|reading| reading.step != Step::Begin) {
            if let Some(Energy { register, .. }) = reading.energy
                && seen.len() < MAX_REGISTERS
                && !seen.contains(&register)
            {
                seen.push(register);
                self.compare(reading, page, findings);
            }
        }
    }

    fn compare(&mut self, reading: &Reading, page: &Mark, findings: &mut Findings) {
        let (Some(energy), stretch) = (reading.energy, self.stretch) else { return };
        let (Some(register), value) = (self.register(energy), energy.milliwatt_hours) else {
            return;
        };
        let Some((before, since)) = register.last.replace((value, stretch)) else { return };
        if value >= before {
            return;
        }
        let [from, to] = [before, value].map(|milli| milli as f64 / 1e3);
        let example = || page.example(format!("from {from} to {to} Wh"));
        if since == stretch {
            findings.add(Finding::RegisterFell, example);
        } else if !energy.restarts && register.falls_between_transactions.len() < MAX_EXAMPLES {
            register.falls_between_transactions.push(example());
        }
    }

    fn register(&mut self, energy: Energy) -> Option<&mut Register> {
        let position = self.registers.iter().position(|register| register.id == energy.register);
        let position = position.unwrap_or(self.registers.len());
        if position == self.registers.len() && position < MAX_REGISTERS {
            self.registers.push(Register { id: energy.register, ..Register::default() });
        }
        self.registers.get_mut(position)
    }
}

/// A page's own values must rise from each begin on, whatever earlier pages said.
fn compare_within(page: &Mark, findings: &mut Findings) {
    let mut alone = Meter::default();
    for reading in page.readings.iter() {
        if reading.step == Step::Begin
            && let Some(register) = reading.energy.and_then(|energy| alone.register(energy))
        {
            register.last = None;
        }
        alone.compare(reading, page, findings);
    }
}
