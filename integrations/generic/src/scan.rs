//! The loops that go over every byte of a result, sixteen bytes at a time.

use core::arch::wasm32::*;

/// How many bytes after a text may be read. The heap keeps that much memory after its newest block.
pub const SLACK: usize = 16;

/// Returns the sixteen bytes at `at`, which is at most the length of a text on the heap. The
/// bytes past the text's end may be anything.
#[inline(always)]
fn load(text: &[u8], at: usize) -> v128 {
    // SAFETY: the heap is one region with SLACK at its end, and a load needs no alignment.
    unsafe { v128_load((text.as_ptr() as usize + at) as *const v128) }
}

/// Returns the bytes of a text from `at` to `end`, or the first sixteen of them, and then zeros.
#[inline(always)]
fn load_within(text: &[u8], at: usize, end: usize) -> v128 {
    let offsets = u8x16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    v128_and(load(text, at), u8x16_lt(offsets, u8x16_splat((end - at).min(16) as u8)))
}

/// Returns a bit for each of the bytes that equals `wanted`. The first byte has the lowest bit.
#[inline(always)]
fn bits(bytes: v128, wanted: u8) -> u32 {
    u8x16_bitmask(u8x16_eq(bytes, u8x16_splat(wanted))).into()
}

/// Returns the end of the string, array or object that opens at `start`, in valid JSON.
///
/// It finds the quotes that are not escaped, and from those the brackets outside strings,
/// by arithmetic on bits. So a text that is full of escapes is as quick as any other.
pub fn nested_end(text: &[u8], start: usize) -> usize {
    const ODD: u32 = 0xAAAA;
    let is_string = text[start] == b'"';
    let mut depth = 0;
    // What the sixteen bytes before say of these: whether the first is escaped, and whether it is in a string.
    let (mut first_escaped, mut in_string) = (0, 0);
    let mut at = start + usize::from(is_string);
    while at < text.len() {
        let bytes = load(text, at);
        // The subtraction carries through each run of backslashes, and shows whether its length is odd.
        let backslashes = bits(bytes, b'\\') & !first_escaped;
        let runs = ((backslashes << 1 | ODD).wrapping_sub(backslashes)) ^ ODD;
        let escaped = runs ^ (backslashes | first_escaped);
        first_escaped = (runs & backslashes) >> 15 & 1;
        let quotes = bits(bytes, b'"') & !escaped;
        if is_string {
            if quotes != 0 {
                return at + quotes.trailing_zeros() as usize + 1;
            }
        } else {
            // A byte is in a string if the number of quotes up to it is odd.
            let mut inside = quotes ^ in_string;
            for shift in [1, 2, 4, 8] {
                inside ^= inside << shift;
            }
            in_string = inside >> 15 & 1;
            let folded = v128_or(bytes, u8x16_splat(0x20)); // [ becomes {, and ] becomes }
            let opening = bits(folded, b'{');
            let mut brackets = (opening | bits(folded, b'}')) & !inside;
            while brackets != 0 {
                let offset = brackets.trailing_zeros();
                depth += if opening >> offset & 1 == 1 { 1 } else { -1 };
                if depth == 0 {
                    return at + offset as usize + 1;
                }
                brackets &= brackets - 1;
            }
        }
        at += 16;
    }
    text.len()
}

/// Returns the offset of the next quote, backslash or control character. At the end of the
/// text, it returns that end.
#[inline(always)]
pub fn next_special(text: &[u8], mut at: usize) -> usize {
    while at < text.len() {
        let bytes = load(text, at);
        let controls = u32::from(u8x16_bitmask(u8x16_lt(bytes, u8x16_splat(b' '))));
        let special = bits(bytes, b'"') | bits(bytes, b'\\') | controls;
        if special != 0 {
            at += special.trailing_zeros() as usize;
            break;
        }
        at += 16;
    }
    at.min(text.len())
}

/// Moves text back from `from` to `to`, and drops the backslash of each `\"` on the way. It
/// stops at any other escape, or near the end, and returns both offsets as they then are.
#[inline(never)]
pub fn move_back(text: &mut [u8], mut from: usize, mut to: usize) -> (usize, usize) {
    // Sixteen bytes are written at a time, so they must end before the first byte that is still needed.
    while from + 17 < text.len() && (from - to > 16 || from == to) {
        let bytes = load(text, from);
        // SAFETY: to is at most from, which is over sixteen bytes before the end.
        unsafe { v128_store(text.as_mut_ptr().add(to).cast(), bytes) };
        let count = (bits(bytes, b'\\') | 1 << 16).trailing_zeros() as usize;
        (from, to) = (from + count, to + count);
        if count < 16 {
            // SAFETY: from has grown by at most fifteen.
            if unsafe { *text.get_unchecked(from + 1) } != b'"' || from == to {
                break;
            }
            from += 1;
        }
    }
    (from, to)
}

/// Reports whether two texts are the same. The compiler's own comparison takes a byte at a time.
pub fn equal(one: &[u8], other: &[u8]) -> bool {
    let mut at = 0;
    while one.len() == other.len()
        && at < one.len()
        && !v128_any_true(v128_xor(load_within(one, at, one.len()), load_within(other, at, one.len())))
    {
        at += 16;
    }
    one.len() == other.len() && at >= one.len()
}

/// Hashes a text, starting from `seed`.
#[inline(always)]
pub fn hash(seed: u64, text: &[u8], start: usize, end: usize) -> u64 {
    let mut digest = mix(seed, (end - start) as u64);
    let mut at = start;
    while at < end {
        let bytes = load_within(text, at, end);
        digest = mix(mix(digest, u64x2_extract_lane::<0>(bytes)), u64x2_extract_lane::<1>(bytes));
        at += 16;
    }
    digest
}

/// Mixes two digests, in an order that matters.
#[inline(always)]
pub fn mix(first: u64, second: u64) -> u64 {
    let mixed = (first.wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ second).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    mixed ^ mixed >> 31
}
