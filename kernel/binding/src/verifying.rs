//! ECDSA verification of a parsed batch.

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use sigfleet_ecdsa::{
    self as ecdsa, Algorithm, Answer, Backend, Curve, Int, Method, Outcome, Plan, Search,
    SelfTestFailed, TABLE_SIZES, from_be_bytes,
};

use crate::ecdsa::big_endian;
use crate::heap;
use crate::reading::Parsed;
use crate::verifier::Verifier;

fn unknown(what: &str, name: &str) -> PyErr {
    PyValueError::new_err(format!("there is no {what} named {name:?} here"))
}

#[pyfunction]
pub fn curve_parameters(name: &str) -> PyResult<(&'static str, [Vec<u8>; 6])> {
    let curve = Curve::from_name(name).ok_or_else(|| unknown("curve", name))?.params();
    let numbers = [&curve.p, &curve.a, &curve.b, &curve.n, &curve.gx, &curve.gy];
    Ok((curve.name, numbers.map(big_endian)))
}

fn method_and_search(algorithm: &str, as_published: bool) -> PyResult<(Method, Search)> {
    let method = match algorithm {
        "a1" => Method::A1,
        "a2" => Method::A2,
        "a3" => Method::A3,
        _ => return Err(unknown("algorithm", algorithm)),
    };
    Ok((method, if as_published { Search::AsPublished } else { Search::Halved }))
}

#[pyfunction]
#[pyo3(signature = (algorithm, as_published = false))]
pub fn largest_group(algorithm: &str, as_published: bool) -> PyResult<usize> {
    let (method, search) = method_and_search(algorithm, as_published)?;
    Ok(Plan::largest_group(method, search))
}

fn plan(algorithm: &str, as_published: bool, group_size: usize) -> PyResult<Plan> {
    let (method, search) = method_and_search(algorithm, as_published)?;
    if !(1..=Plan::largest_group(method, search)).contains(&group_size) {
        return Err(PyValueError::new_err(format!("{algorithm} has no groups of {group_size}")));
    }
    Ok(Plan { method, search, group_size })
}

fn outcome(
    py: Python<'_>,
    work: impl FnOnce() -> Result<Outcome, SelfTestFailed> + Send,
) -> PyResult<Outcome> {
    py.detach(work).map_err(|failure| PyRuntimeError::new_err(failure.to_string()))
}

/// Whether each signature holds, the groups, and the fallbacks.
type Counted = (Vec<u8>, usize, usize);

fn counted(outcome: Outcome) -> Counted {
    (outcome.holds.into_iter().map(u8::from).collect(), outcome.groups, outcome.fallbacks)
}

fn integers(big_endian: &[Vec<u8>]) -> Vec<Int> {
    big_endian.iter().filter_map(|z| from_be_bytes(z)).collect()
}

/// Products, those of them in the search for signs, inversions, roots, and peak bytes.
type Operations = (u64, u64, u64, u64, usize);

#[pyfunction]
pub fn count_operations(
    parsed: &Parsed,
    algorithm: &str,
    multipliers: Vec<Vec<u8>>,
) -> PyResult<(Vec<u8>, Operations)> {
    let (verifier, batch) = (ecdsa::Verifier::new(Backend::COUNTING, 0), &parsed.ecdsa().packed);
    // A3 as printed does nothing to a group of one but verify it singly.
    let algorithm = if algorithm == "individual" { "a3" } else { algorithm };
    let plan = plan(algorithm, true, multipliers.len())?;
    let multipliers = integers(&multipliers);
    let verify = || verifier.verify_by_textbook(batch, plan, Some(&multipliers));
    let ((outcome, counts), peak) = heap::with_peak(|| ecdsa::counted(verify));
    let search_products = outcome.search_products;
    let operations = (counts.products, search_products, counts.inversions, counts.roots, peak);
    Ok((counted(outcome).0, operations))
}

#[pymethods]
impl Verifier {
    #[new]
    #[pyo3(signature = (backend, table_bytes, table_size = None))]
    fn new(backend: &str, table_bytes: usize, table_size: Option<usize>) -> PyResult<Self> {
        let found = Backend::available().find(|known| known.name() == backend);
        let backend = found.ok_or_else(|| unknown("backend", backend))?;
        Ok(Self(match table_size {
            None => ecdsa::Verifier::new(backend, table_bytes),
            Some(size @ ..TABLE_SIZES) => {
                ecdsa::Verifier::with_table_size(backend, table_bytes, size)
            }
            Some(size) => return Err(PyValueError::new_err(format!("no table has size {size}"))),
        }))
    }

    fn verify(
        &self,
        py: Python<'_>,
        parsed: &Parsed,
        algorithm: &str,
        group_size: usize,
    ) -> PyResult<Counted> {
        let algorithm = match algorithm {
            "lanes" => Algorithm::Lanes,
            "individual" => Algorithm::Individual,
            "ecdsa-star" => Algorithm::Star(group_size.max(1)),
            _ => Algorithm::Groups(plan(algorithm, false, group_size)?.method, group_size),
        };
        outcome(py, || self.0.verify(&parsed.ecdsa().packed, algorithm)).map(counted)
    }

    /// For experiments and tests, like the next two. All three can accept forgeries.
    fn verify_unsound(
        &self,
        py: Python<'_>,
        parsed: &Parsed,
        algorithm: &str,
        group_size: usize,
    ) -> PyResult<Counted> {
        let plan = plan(algorithm, true, group_size)?;
        outcome(py, || {
            self.0.verify_unsound(&parsed.ecdsa().packed, plan, &vec![Int::ONE; group_size])
        })
        .map(counted)
    }

    fn verify_by_textbook(
        &self,
        py: Python<'_>,
        parsed: &Parsed,
        algorithm: &str,
        group_size: usize,
        is_unsound: bool,
    ) -> PyResult<Counted> {
        let (plan, batch) = (plan(algorithm, true, group_size)?, &parsed.ecdsa().packed);
        let ones = is_unsound.then(|| vec![Int::ONE; group_size]);
        Ok(counted(py.detach(|| self.0.verify_by_textbook(batch, plan, ones.as_deref()))))
    }

    fn group_answers(
        &self,
        py: Python<'_>,
        parsed: &Parsed,
        algorithm: &str,
        multipliers: Vec<Vec<u8>>,
        as_published: bool,
    ) -> PyResult<Vec<&'static str>> {
        let plan = plan(algorithm, as_published, multipliers.len())?;
        let multipliers = integers(&multipliers);
        let name = |answer| match answer {
            Answer::Accept => "accept",
            Answer::Fail => "fail",
            Answer::Undecided => "undecided",
        };
        let outcome =
            outcome(py, || self.0.verify_unsound(&parsed.ecdsa().packed, plan, &multipliers))?;
        Ok(outcome.answers.into_iter().map(name).collect())
    }

    fn table_use(&self) -> (usize, usize, usize) {
        let tables = self.0.table_use();
        (tables.bytes, tables.built, tables.evicted)
    }
}
