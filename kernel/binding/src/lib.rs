//! `sigfleet._kernel`. It only converts: one call per batch, without the GIL while it works.
//! The types are documented in `sigfleet/_kernel.pyi`.

mod allocator;
mod arrow;
mod audit;
mod buffers;
mod ecdsa;
mod framing;
mod heap;
mod inspecting;
mod keyrings;
mod options;
mod pairing;
mod reading;
mod replay;
mod tables;
mod values;
mod verdicts;
mod verifier;
mod verifying;

#[pyo3::pymodule]
mod _kernel {
    use pyo3::prelude::*;
    use sigfleet_ecdsa::{Backend, Curve};
    use sigfleet_records::{Hash, Reason};

    #[pymodule_export]
    use super::audit::{Audit, DeviceRows, Overview};
    #[pymodule_export]
    use super::buffers::buffer;
    #[pymodule_export]
    use super::framing::{Framer, bytes_in, select};
    #[pymodule_export]
    use super::keyrings::{with_key_added, with_key_revoked};
    #[pymodule_export]
    use super::options::{Options, hash_named, parse_time};
    #[pymodule_export]
    use super::pairing::Pairing;
    #[pymodule_export]
    use super::reading::{Parsed, Reader};
    #[pymodule_export]
    use super::replay::Counters;
    #[pymodule_export]
    use super::tables::{fields_in_column, is_text_or_binary, pack_rows};
    #[pymodule_export]
    use super::verdicts::{VerdictColumns, size_with_escapes};
    #[pymodule_export]
    use super::verifier::Verifier;
    #[pymodule_export]
    use super::verifying::{count_operations, curve_parameters, largest_group};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const COSIGNER_SUFFIX: &str = sigfleet_verdicts::COSIGNER_SUFFIX;
    #[pymodule_export]
    const FISCAL_SUFFIX: &str = sigfleet_verdicts::FISCAL_SUFFIX;
    #[pymodule_export]
    const TABLE_SIZES: usize = sigfleet_ecdsa::TABLE_SIZES;

    #[pymodule_init]
    fn add_tables(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let reasons = Reason::ALL.iter().map(|reason| (reason.verdict(), reason.code()));
        module.add("REASONS", reasons.collect::<Vec<_>>())?;
        module.add("BACKENDS", Backend::available().map(Backend::name).collect::<Vec<_>>())?;
        module.add("HASHES", Hash::NAMES)?;
        module.add("CURVES", Curve::ALL.map(Curve::name))
    }
}
