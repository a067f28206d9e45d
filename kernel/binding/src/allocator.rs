//! The kernel's allocator, and what happens when memory runs out.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::io::Write;

use mimalloc::MiMalloc;

use crate::heap;

/// The status of a job that could not finish, as in `common/errors.py`.
const COULD_NOT_FINISH: i32 = 2;

/// mimalloc, which puts tables on huge pages and reuses each batch's buffers without new page faults.
///
/// Rust cannot turn a failed allocation into an exception, and would abort. This ends the process
/// with a message and the usual status instead.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every call goes to mimalloc unchanged, and so does every result that is returned.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        heap::record(layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        checked(unsafe { MiMalloc.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        heap::record(layout.size() as isize);
        // SAFETY: as above.
        checked(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        heap::record(size as isize - layout.size() as isize);
        // SAFETY: as above.
        checked(unsafe { MiMalloc.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        heap::record(-(layout.size() as isize));
        // SAFETY: as above.
        unsafe { MiMalloc.dealloc(memory, layout) }
    }
}

thread_local! {
    static CALLER_HANDLES_FAILURE: Cell<bool> = const { Cell::new(false) };
}

/// An empty buffer of this capacity, or `None` if there is no memory for it.
pub fn try_buffer(capacity: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    CALLER_HANDLES_FAILURE.set(true);
    let reserved = bytes.try_reserve_exact(capacity);
    CALLER_HANDLES_FAILURE.set(false);
    reserved.ok().map(|()| bytes)
}

fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() && !CALLER_HANDLES_FAILURE.get() {
        exit_for_lack_of_memory();
    }
    memory
}

/// It must not allocate. The lock is never released, so only one thread reports.
#[cold]
fn exit_for_lack_of_memory() -> ! {
    let mut stderr = std::io::stderr().lock();
    _ = match address_space_limit() {
        Some((flag, bytes)) => writeln!(
            stderr,
            "sigfleet: out of memory; `ulimit {flag}` allows a process only {} MiB, so try raising that",
            bytes >> 20
        ),
        None => writeln!(stderr, "sigfleet: out of memory"),
    };
    // SAFETY: it takes no pointer. Unlike `exit`, it runs no handler while other threads work.
    unsafe { libc::_exit(COULD_NOT_FINISH) }
}

/// The tighter of the two limits that count memory when it is reserved, and its flag of `ulimit`.
fn address_space_limit() -> Option<(&'static str, libc::rlim_t)> {
    let limits = [("-v", libc::RLIMIT_AS), ("-d", libc::RLIMIT_DATA)].map(|(flag, resource)| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: it writes only to `limit`.
        unsafe { libc::getrlimit(resource, &mut limit) };
        (flag, limit.rlim_cur)
    });
    limits
        .into_iter()
        .filter(|(_, bytes)| *bytes != libc::RLIM_INFINITY)
        .min_by_key(|limit| limit.1)
}

/// By default mimalloc reserves a gibibyte at a time, and glibc 64 MiB for each thread. Under a
/// limit, that would leave nothing for the rest of the process.
#[cfg(target_os = "linux")]
extern "C" fn reserve_little_if_limited() {
    const ARENA_KIB: libc::c_long = 32 << 10;
    if address_space_limit().is_some() {
        mimalloc::option_set(mimalloc::sys::mi_option_arena_reserve, ARENA_KIB);
        #[cfg(target_env = "gnu")]
        // SAFETY: it takes no pointer, and locks what it changes.
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
}

// SAFETY: the loader calls this when it loads the library, which is before the first allocation.
#[cfg(target_os = "linux")]
#[unsafe(link_section = ".init_array")]
#[used]
static ON_LOAD: extern "C" fn() = reserve_little_if_limited;
