//! Parses strictly, for text that may or may not be JSON.

use crate::{json, scan};
use alloc::vec::Vec;

/// The deepest nesting that counts as valid.
const MAX_DEPTH: u32 = 1000;
/// The deepest nesting at which a text is taken for JSON.
const MAX_TEXT_DEPTH: u32 = 64;

/// A digest stands for a value whatever its spacing, escapes and order of keys. It lets two
/// values be compared in one pass over each.
pub type Digest = u64;

/// Reports whether text is an object or an array that a parser can take without losing any of it.
pub fn is_decodable(text: &[u8]) -> bool {
    let mut checker = Checker::new(text, false);
    matches!(text.first(), Some(b'{' | b'['))
        && checker.document().is_some()
        && !checker.has_duplicates
        && checker.deepest <= MAX_TEXT_DEPTH
}

/// Returns the digest of a text that is valid JSON.
pub fn digest(text: &[u8]) -> Option<Digest> {
    Checker::new(text, true).document()
}

/// Returns the digest of the JSON string that has this content.
#[inline(never)]
pub fn string_digest(content: &[u8]) -> Digest {
    scan::hash(b'"'.into(), content, 0, content.len())
}

/// A set of digests, and which of them have been found.
pub struct Sought {
    sorted: Vec<Digest>,
    found: Vec<bool>,
}

impl Sought {
    /// Looks for digests in structured content: as the whole, as a field, or as an element of
    /// a field. A server that wraps a list as `{"result": [...]}` may send a text for each element.
    pub fn search(mut digests: Vec<Digest>, structured: &[u8]) -> Sought {
        sort(&mut digests);
        let mut checker = Checker::new(structured, true);
        checker.sought.found.resize(digests.len(), false);
        checker.sought.sorted = digests;
        if let Some(whole) = checker.document() {
            checker.sought.mark(whole);
        }
        checker.sought
    }

    pub fn was_found(&self, digest: Digest) -> bool {
        self.place(digest).is_some_and(|place| self.found[place])
    }

    fn mark(&mut self, digest: Digest) {
        if let Some(place) = self.place(digest) {
            self.found[place] = true;
        }
    }

    #[inline(never)]
    fn place(&self, digest: Digest) -> Option<usize> {
        self.sorted.binary_search(&digest).ok()
    }
}

/// Checks that a text is JSON. Each method takes an offset in the text, and returns the offset after
/// what it has checked, or FAILED. A method that is given FAILED returns it, so callers need no test.
struct Checker<'a> {
    text: &'a [u8],
    /// Without this, only keys get a digest.
    digests_values: bool,
    /// The digest of what the last step has checked.
    digest: Digest,
    deepest: u32,
    has_duplicates: bool,
    /// The keys of the objects that are open.
    keys: Vec<Digest>,
    sought: Sought,
}

const FAILED: usize = usize::MAX;

/// Returns the byte at an offset, or 0 past the end.
#[inline(always)]
fn byte_at(text: &[u8], at: usize) -> u8 {
    text.get(at).copied().unwrap_or(0)
}

/// Passes over white space, and returns the next byte and its offset.
#[inline(always)]
fn next_token(text: &[u8], mut at: usize) -> (u8, usize) {
    loop {
        let byte = byte_at(text, at);
        if byte > b' ' || !json::is_space(byte) {
            return (byte, at);
        }
        at += 1;
    }
}

impl<'a> Checker<'a> {
    fn new(text: &'a [u8], digests_values: bool) -> Self {
        let sought = Sought { sorted: Vec::new(), found: Vec::new() };
        Checker { text, digests_values, digest: 0, deepest: 0, has_duplicates: false, keys: Vec::new(), sought }
    }

    #[inline(never)]
    fn document(&mut self) -> Option<Digest> {
        let end = self.value(0, 0);
        (next_token(self.text, end).1 == self.text.len()).then_some(self.digest)
    }

    #[inline(always)]
    fn value(&mut self, at: usize, depth: u32) -> usize {
        match next_token(self.text, at) {
            (b'"', at) => self.string(at, self.digests_values),
            (b'{', at) => self.container(at, b'}', depth + 1),
            (b'[', at) => self.container(at, b']', depth + 1),
            (_, at) => self.scalar(at),
        }
    }

    #[inline(never)]
    fn container(&mut self, start: usize, closer: u8, depth: u32) -> usize {
        if depth > MAX_DEPTH {
            return FAILED;
        }
        self.deepest = self.deepest.max(depth);
        let (text, is_object, outer_keys) = (self.text, closer == b'}', self.keys.len());
        let holds_parts = self.digests_values && if is_object { depth == 1 } else { depth == 2 && outer_keys > 0 };
        let mut digest = Digest::from(closer);
        let (mut next, mut at) = next_token(text, start + 1);
        while next != closer {
            let mut key = 0;
            if is_object {
                at = self.key(at);
                key = self.digest;
            }
            at = self.value(at, depth);
            if self.digests_values {
                // A sum ignores the order of an object's members.
                digest = if is_object { digest.wrapping_add(scan::mix(key, self.digest)) } else { scan::mix(digest, self.digest) };
                if holds_parts && at != FAILED {
                    self.sought.mark(self.digest);
                }
            }
            (next, at) = next_token(text, at);
            if next == b',' {
                at += 1;
            } else if next != closer {
                return FAILED;
            }
        }
        self.has_duplicates |= is_object && !self.digests_values && has_repeats(&mut self.keys[outer_keys..]);
        self.keys.truncate(outer_keys);
        self.digest = digest;
        at + 1
    }

    /// Checks a key and its colon.
    #[inline(always)]
    fn key(&mut self, at: usize) -> usize {
        let (b'"', at) = next_token(self.text, at) else {
            return FAILED;
        };
        let end = self.string(at, true);
        self.keys.push(self.digest);
        match next_token(self.text, end) {
            (b':', at) => at + 1,
            _ => FAILED,
        }
    }

    #[inline(always)]
    fn string(&mut self, start: usize, wants_digest: bool) -> usize {
        let end = scan::next_special(self.text, start + 1);
        if byte_at(self.text, end) != b'"' {
            return self.escaped_string(start, end, wants_digest);
        }
        if wants_digest {
            self.digest = scan::hash(b'"'.into(), self.text, start + 1, end);
        }
        end + 1
    }

    /// Checks the rest of a string, from its first special character on.
    #[inline(never)]
    fn escaped_string(&mut self, start: usize, mut at: usize, wants_digest: bool) -> usize {
        let text = self.text;
        while byte_at(text, at) != b'"' {
            if byte_at(text, at) != b'\\' || json::short_escape(byte_at(text, at + 1)).is_none() && json::hex_escape(text, at).is_none() {
                return FAILED;
            }
            at = scan::next_special(text, at + 2);
        }
        if wants_digest {
            self.digest = string_digest(&json::text(&text[start..=at]));
        }
        at + 1
    }

    #[inline(never)]
    fn scalar(&mut self, start: usize) -> usize {
        let end = match self.text.get(start..) {
            Some([b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..]) => start + 4,
            Some([b'f', b'a', b'l', b's', b'e', ..]) => start + 5,
            _ => number(self.text, start),
        };
        if self.digests_values && end != FAILED {
            self.digest = scan::hash(b'0'.into(), self.text, start, end);
        }
        end
    }
}

fn number(text: &[u8], mut at: usize) -> usize {
    at += usize::from(byte_at(text, at) == b'-');
    at = if byte_at(text, at) == b'0' { at + 1 } else { digits(text, at) };
    if byte_at(text, at) == b'.' {
        at = digits(text, at + 1);
    }
    if matches!(byte_at(text, at), b'e' | b'E') {
        at = digits(text, at + 1 + usize::from(matches!(byte_at(text, at + 1), b'+' | b'-')));
    }
    at
}

#[inline(always)]
fn digits(text: &[u8], start: usize) -> usize {
    let mut at = start;
    while byte_at(text, at).is_ascii_digit() {
        at += 1;
    }
    if at > start { at } else { FAILED }
}

/// Reports whether a digest occurs twice. It may reorder the digests.
fn has_repeats(digests: &mut [Digest]) -> bool {
    const FEW: usize = 32; // up to this many, comparing all pairs is quicker than sorting
    if digests.len() <= FEW {
        return (1..digests.len()).any(|i| digests[..i].iter().any(|earlier| *earlier == digests[i]));
    }
    sort(digests);
    digests.windows(2).any(|pair| pair[0] == pair[1])
}

/// A heap sort. The library's sort would add a third to the module's size.
#[inline(never)]
fn sort(digests: &mut [Digest]) {
    let (mut unsifted, mut end) = (digests.len() / 2, digests.len());
    while end > 1 {
        if unsifted > 0 {
            unsifted -= 1;
        } else {
            end -= 1;
            digests.swap(0, end);
        }
        let mut parent = unsifted;
        while 2 * parent + 1 < end {
            let left = 2 * parent + 1;
            let child = left + usize::from(left + 1 < end && digests[left] < digests[left + 1]);
            if digests[parent] >= digests[child] {
                break;
            }
            digests.swap(parent, child);
            parent = child;
        }
    }
}
