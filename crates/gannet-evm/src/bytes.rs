//! Copies of short byte strings that were just written, where `memcpy` would cost a call and a stall.

use gannet_jit::in_register;

/// Longer strings go to `memcpy`.
const SHORT: usize = 256;

/// Copies whole limbs counted from the end, which is how ABI data lies behind a selector.
///
/// # Safety
/// `to` must have room for `source` and must not overlap it.
#[inline(always)]
unsafe fn copy_to(to: *mut u8, source: &[u8]) {
    let (from, size) = (source.as_ptr(), source.len());
    // SAFETY: every access lies within the first `size` bytes of either side.
    unsafe {
        if size > SHORT || size & 27 != 0 {
            return to.copy_from_nonoverlapping(from, size);
        }
        let mut offset = size % 32;
        if offset > 0 {
            to.copy_from_nonoverlapping(from, 4);
        }
        while offset < size {
            for _ in 0..4 {
                let limb = in_register(from.add(offset).cast::<u64>().read_unaligned());
                to.add(offset).cast::<u64>().write_unaligned(limb);
                offset += 8;
            }
        }
    }
}

#[inline(always)]
pub(crate) fn append(buffer: &mut Vec<u8>, source: &[u8]) {
    buffer.reserve(source.len());
    // SAFETY: the room was reserved, and is initialised before the length covers it.
    unsafe {
        copy_to(buffer.as_mut_ptr().add(buffer.len()), source);
        buffer.set_len(buffer.len() + source.len());
    }
}

/// Copies as much as fits, and gives the rest of `destination`.
#[inline(always)]
pub(crate) fn copy<'a>(destination: &'a mut [u8], source: &[u8]) -> &'a mut [u8] {
    let (copied, rest) = destination.split_at_mut(source.len().min(destination.len()));
    // SAFETY: the lengths match, and a unique borrow overlaps nothing.
    unsafe { copy_to(copied.as_mut_ptr(), &source[..copied.len()]) };
    rest
}

/// Copies `source` from `offset` on into `destination`, with zeros where it runs out.
#[inline(always)]
pub(crate) fn copy_padded(destination: &mut [u8], source: &[u8], offset: u64) {
    let rest = copy(destination, &source[offset.min(source.len() as u64) as usize..]);
    if !rest.is_empty() {
        rest.fill(0);
    }
}
