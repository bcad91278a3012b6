//! Lists a folder in the order of its names, or in the reverse.

use core::ffi::{CStr, c_char, c_int, c_long, c_void};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicI8, AtomicPtr};

use crate::log::Event;
use crate::sys::{self, next};

/// A `DIR *`.
type Folder = *mut c_void;

/// A `struct dirent`.
#[repr(C)]
struct Entry {
    inode: u64,
    offset: i64,
    length: u16,
    kind: u8,
    name: [c_char; 256],
}

/// All the entries of an open folder, and how many of them have been handed out.
struct Listing {
    entries: *mut Entry,
    count: usize,
    given: usize,
    /// What ended the reading, if not the folder's end.
    error: c_int,
}

struct Slot {
    folder: AtomicPtr<c_void>,
    listing: AtomicPtr<Listing>,
}

/// 1 for sorted, -1 for reversed, 0 to leave the order alone.
static DIRECTION: AtomicI8 = AtomicI8::new(0);
/// The folders that are being read. Any beyond this many at once keep the system's order.
static SLOTS: [Slot; 256] =
    [const { Slot { folder: AtomicPtr::new(null_mut()), listing: AtomicPtr::new(null_mut()) } }; 256];
static LISTED: Event = Event::new("listed");

pub fn init() {
    match sys::variable(c"FLAKEHOST_FILE_ORDER").map(CStr::to_bytes) {
        Some(b"sorted") => DIRECTION.store(1, Relaxed),
        Some(b"reversed") => DIRECTION.store(-1, Relaxed),
        _ => {}
    }
}

fn slot_of(folder: Folder) -> Option<&'static Slot> {
    SLOTS.iter().find(|slot| !folder.is_null() && slot.folder.load(Acquire) == folder)
}

unsafe fn read_next(folder: Folder) -> *mut Entry {
    // SAFETY: that is the function's type, and the caller's folder is open.
    unsafe { next!(c"readdir64" as unsafe extern "C" fn(Folder) -> *mut Entry)(folder) }
}

/// Reads the rest of an open folder, and sorts it.
unsafe fn read_all(folder: Folder) -> *mut Listing {
    let allocated = |memory: *mut c_void| if memory.is_null() { sys::abort() } else { memory };
    let (mut entries, mut count) = (null_mut::<Entry>(), 0_usize);
    let errno = sys::replace_errno(0);
    // SAFETY: `entries` grows before each entry that it has no room for, and only the first `count` are read. glibc's
    // record may be shorter than an `Entry`, so no more than its own length is copied. Its name ends within that.
    unsafe {
        loop {
            sys::replace_errno(0);
            let entry = read_next(folder);
            if entry.is_null() {
                break;
            }
            if count == 0 || count.is_power_of_two() {
                entries = allocated(sys::realloc(entries.cast(), (2 * count).max(1) * size_of::<Entry>())).cast();
            }
            entries.add(count).write_bytes(0, 1);
            let length = usize::from((*entry).length).min(size_of::<Entry>());
            entries.add(count).cast::<u8>().copy_from(entry.cast(), length);
            count += 1;
        }
        let error = sys::replace_errno(errno);
        if count > 0 {
            let all = core::slice::from_raw_parts_mut(entries, count);
            all.sort_unstable_by(|a, b| CStr::from_ptr(a.name.as_ptr()).cmp(CStr::from_ptr(b.name.as_ptr())));
            if DIRECTION.load(Relaxed) < 0 {
                all.reverse();
            }
        }
        let listing = allocated(sys::malloc(size_of::<Listing>())).cast::<Listing>();
        listing.write(Listing { entries, count, given: 0, error });
        listing
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn readdir64(folder: Folder) -> *mut Entry {
    let claim = || {
        let is_claimed = |slot: &&Slot| slot.folder.compare_exchange(null_mut(), folder, AcqRel, Relaxed).is_ok();
        let slot = SLOTS.iter().find(is_claimed)?;
        LISTED.happened();
        // SAFETY: the caller's folder is open.
        slot.listing.store(unsafe { read_all(folder) }, Release);
        Some(slot)
    };
    let slot = if DIRECTION.load(Relaxed) == 0 { None } else { slot_of(folder).or_else(claim) };
    // SAFETY: a listing lives until its folder is closed or moved in, and one thread at a time may read a folder.
    unsafe {
        match slot.and_then(|slot| slot.listing.load(Acquire).as_mut()) {
            None => read_next(folder),
            Some(listing) if listing.given < listing.count => {
                listing.given += 1;
                listing.entries.add(listing.given - 1)
            }
            Some(listing) => {
                if listing.error != 0 {
                    sys::replace_errno(listing.error);
                }
                null_mut()
            }
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn readdir(folder: Folder) -> *mut Entry {
    // SAFETY: on 64-bit systems the two are one function.
    unsafe { readdir64(folder) }
}

fn forget(folder: Folder) {
    let Some(slot) = slot_of(folder) else { return };
    let listing = slot.listing.swap(null_mut(), AcqRel);
    if !listing.is_null() {
        // SAFETY: both came from the allocator in `read_all`, and the swap took the only pointer to them.
        unsafe {
            sys::free((*listing).entries.cast());
            sys::free(listing.cast());
        }
    }
    slot.folder.store(null_mut(), Release);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn closedir(folder: Folder) -> c_int {
    forget(folder);
    // SAFETY: the caller's own call.
    unsafe { next!(c"closedir" as unsafe extern "C" fn(Folder) -> c_int)(folder) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rewinddir(folder: Folder) {
    forget(folder);
    // SAFETY: the caller's own call.
    unsafe { next!(c"rewinddir" as unsafe extern "C" fn(Folder))(folder) }
}

/// In a sorted folder, a position is the number of entries that have been handed out.
#[unsafe(no_mangle)]
unsafe extern "C" fn telldir(folder: Folder) -> c_long {
    // SAFETY: as in `readdir64`; otherwise the caller's own call.
    unsafe {
        match slot_of(folder).and_then(|slot| slot.listing.load(Acquire).as_ref()) {
            Some(listing) => listing.given as c_long,
            None => next!(c"telldir" as unsafe extern "C" fn(Folder) -> c_long)(folder),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn seekdir(folder: Folder, position: c_long) {
    // SAFETY: as in `readdir64`; otherwise the caller's own call.
    unsafe {
        match slot_of(folder).and_then(|slot| slot.listing.load(Acquire).as_mut()) {
            Some(listing) => listing.given = position as usize,
            None => next!(c"seekdir" as unsafe extern "C" fn(Folder, c_long))(folder, position),
        }
    }
}
