//! The loops that go over every byte of a result, sixteen bytes at a time.

use core::arch::wasm32::*;

/// Returns the sixteen bytes at `at`. Those past the end of the text are zero.
#[inline(always)]
fn load(text: &[u8], at: usize) -> v128 {
    match text.get(at..at + 16) {
        // SAFETY: the slice has sixteen bytes, and a load needs no alignment.
        Some(bytes) => unsafe { v128_load(bytes.as_ptr().cast()) },
        None => load_end(text, at),
    }
}

#[inline(never)]
fn load_end(text: &[u8], at: usize) -> v128 {
    let mut padded = [0; 16];
    for (into, byte) in padded.iter_mut().zip(text.iter().skip(at)) {
        *into = *byte;
    }
    // SAFETY: as in load.
    unsafe { v128_load(padded.as_ptr().cast()) }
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
    loop {
        let bytes = load(text, at);
        let controls = u32::from(u8x16_bitmask(u8x16_lt(bytes, u8x16_splat(b' '))));
        let special = bits(bytes, b'"') | bits(bytes, b'\\') | controls;
        if special != 0 {
            return at + special.trailing_zeros() as usize;
        }
        at += 16;
    }
}

/// Moves the bytes from `from` up to the next backslash back to `to`, and returns how many there were.
#[inline(always)]
pub fn move_to_backslash(text: &mut [u8], from: usize, to: usize) -> usize {
    let mut moved = 0;
    while from + moved < text.len() {
        let bytes = load(text, from + moved);
        let count = (bits(bytes, b'\\') | 1 << 16).trailing_zeros() as usize;
        let count = count.min(text.len() - from - moved);
        if from - to >= 16 {
            // All sixteen may be written, since they end before the first byte that is still needed.
            // SAFETY: the slice has sixteen bytes, and a store needs no alignment.
            unsafe { v128_store(text[to + moved..][..16].as_mut_ptr().cast(), bytes) };
        } else if from != to {
            text.copy_within(from + moved..from + moved + count, to + moved);
        }
        moved += count;
        if count < 16 {
            break;
        }
    }
    moved
}

/// Reports whether two texts are the same. The compiler's own comparison takes a byte at a time.
pub fn equal(one: &[u8], other: &[u8]) -> bool {
    let mut at = 0;
    while one.len() == other.len() && at < one.len() && !v128_any_true(v128_xor(load(one, at), load(other, at))) {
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
        let offsets = u8x16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        let bytes = v128_and(load(text, at), u8x16_lt(offsets, u8x16_splat((end - at).min(16) as u8)));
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
