//! Every path of verification, on cases that chance never gives. These run with bounds asserted.

mod admission;
mod equations;
mod lanes;
mod oracle;
