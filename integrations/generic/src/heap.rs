//! An allocator that only moves a pointer. Each call starts from a clean state, so nothing
//! needs to be freed. Only the newest block can be freed, or grown in place.

use core::alloc::{GlobalAlloc, Layout};
use core::arch::wasm32::{memory_grow, memory_size};
use core::cell::Cell;

const PAGE: usize = 64 << 10;
/// No type here needs more.
const ALIGN: usize = 8;

unsafe extern "C" {
    /// The linker puts this after the stack and the data.
    static __heap_base: u8;
}

struct Heap {
    /// The address after the newest block, or 0 before the first.
    top: Cell<usize>,
}

// SAFETY: a guest has one thread.
unsafe impl Sync for Heap {}

#[global_allocator]
static HEAP: Heap = Heap { top: Cell::new(0) };

impl Heap {
    /// Makes the block at `start` the newest, with `size` bytes. It traps at the memory limit.
    fn claim(&self, start: usize, size: usize) -> *mut u8 {
        let end = start.checked_add(size.next_multiple_of(ALIGN)).unwrap();
        let missing = (end + crate::scan::SLACK).div_ceil(PAGE).saturating_sub(memory_size(0));
        assert!(missing == 0 || memory_grow(0, missing) != usize::MAX);
        self.top.set(end);
        start as *mut u8
    }

    fn is_newest(&self, block: *mut u8, layout: Layout) -> bool {
        block as usize + layout.size().next_multiple_of(ALIGN) == self.top.get()
    }
}

// SAFETY: a block lies between the top of the heap before it was claimed and the top after.
unsafe impl GlobalAlloc for Heap {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.claim(self.top.get().max(&raw const __heap_base as usize), layout.size())
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if self.is_newest(block, layout) {
            self.top.set(block as usize);
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if self.is_newest(block, layout) {
            return self.claim(block as usize, size);
        }
        let moved = self.claim(self.top.get(), size);
        // SAFETY: both blocks have that many bytes, and the new block is above the old.
        unsafe { moved.copy_from_nonoverlapping(block, layout.size().min(size)) };
        moved
    }
}
