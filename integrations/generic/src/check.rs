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

/// After a fault a checker is at the end of its text, so every loop stops.
struct Checker<'a> {
    text: &'a [u8],
    at: usize,
    failed: bool,
    /// Without this, only keys get a digest.
    digests_values: bool,
    deepest: u32,
    has_duplicates: bool,
    /// The keys of the objects that are open.
    keys: Vec<Digest>,
    sought: Sought,
}

impl<'a> Checker<'a> {
    fn new(text: &'a [u8], digests_values: bool) -> Self {
        let sought = Sought { sorted: Vec::new(), found: Vec::new() };
        Checker { text, at: 0, failed: false, digests_values, deepest: 0, has_duplicates: false, keys: Vec::new(), sought }
    }

    #[inline(never)]
    fn document(&mut self) -> Option<Digest> {
        let digest = self.value(0);
        self.next_token();
        (!self.failed && self.at == self.text.len()).then_some(digest)
    }

    #[inline(always)]
    fn require(&mut self, holds: bool) {
        if !holds {
            (self.failed, self.at) = (true, self.text.len());
        }
    }

    /// Returns the next byte, or 0 at the end.
    #[inline(always)]
    fn peek(&self) -> u8 {
        self.text.get(self.at).copied().unwrap_or(0)
    }

    /// Passes over white space, and returns the next byte.
    #[inline(always)]
    fn next_token(&mut self) -> u8 {
        while self.peek() <= b' ' && json::is_space(self.peek()) {
            self.at += 1;
        }
        self.peek()
    }

    /// Consumes the next token if it is `wanted`.
    #[inline(always)]
    fn take(&mut self, wanted: u8) -> bool {
        let matches = self.next_token() == wanted;
        self.at += usize::from(matches);
        matches
    }

    #[inline(always)]
    fn value(&mut self, depth: u32) -> Digest {
        match self.next_token() {
            b'"' => self.string(self.digests_values),
            b'{' => self.container(b'}', depth + 1),
            b'[' => self.container(b']', depth + 1),
            _ => self.scalar(),
        }
    }

    #[inline(never)]
    fn container(&mut self, closer: u8, depth: u32) -> Digest {
        self.at += 1;
        self.require(depth <= MAX_DEPTH);
        self.deepest = self.deepest.max(depth);
        let (mut digest, outer_keys) = (Digest::from(closer), self.keys.len());
        if self.take(closer) {
            return digest;
        }
        let is_object = closer == b'}';
        let holds_parts = if is_object { depth == 1 } else { depth == 2 && outer_keys > 0 };
        while !self.failed {
            let key = if is_object { self.key() } else { 0 };
            let value = self.value(depth);
            // A sum ignores the order of an object's members.
            digest = if is_object { digest.wrapping_add(scan::mix(key, value)) } else { scan::mix(digest, value) };
            if holds_parts && self.digests_values && !self.failed {
                self.sought.mark(value);
            }
            if !self.take(b',') {
                break;
            }
        }
        let closed = self.take(closer);
        self.require(closed);
        self.has_duplicates |= is_object && !self.digests_values && has_repeats(&mut self.keys[outer_keys..]);
        self.keys.truncate(outer_keys);
        digest
    }

    /// Checks a key and its colon.
    #[inline(always)]
    fn key(&mut self) -> Digest {
        let key = if self.next_token() == b'"' { self.string(true) } else { self.fail() };
        let has_colon = self.take(b':');
        self.require(has_colon);
        self.keys.push(key);
        key
    }

    fn fail(&mut self) -> Digest {
        self.require(false);
        0
    }

    #[inline(never)]
    fn string(&mut self, wants_digest: bool) -> Digest {
        let (text, start) = (self.text, self.at);
        let (mut at, mut has_escapes) = (start + 1, false);
        loop {
            at = scan::next_special(text, at);
            match text[at..] {
                [b'"', ..] => break,
                [b'\\', letter, ..] if json::short_escape(letter).is_some() || json::hex_escape(text, at).is_some() => {
                    (at, has_escapes) = (at + 2, true);
                }
                _ => return self.fail(),
            }
        }
        self.at = at + 1;
        match (wants_digest, has_escapes) {
            (false, _) => 0,
            (true, false) => scan::hash(b'"'.into(), text, start + 1, at),
            (true, true) => string_digest(&json::text(&text[start..self.at])),
        }
    }

    #[inline(never)]
    fn scalar(&mut self) -> Digest {
        let start = self.at;
        match self.text[start..] {
            [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => self.at += 4,
            [b'f', b'a', b'l', b's', b'e', ..] => self.at += 5,
            _ => self.number(),
        }
        if self.digests_values { scan::hash(b'0'.into(), self.text, start, self.at) } else { 0 }
    }

    fn number(&mut self) {
        self.at += usize::from(self.peek() == b'-');
        if self.peek() == b'0' {
            self.at += 1;
        } else {
            self.digits();
        }
        if self.peek() == b'.' {
            self.at += 1;
            self.digits();
        }
        if matches!(self.peek(), b'e' | b'E') {
            self.at += 1;
            self.at += usize::from(matches!(self.peek(), b'+' | b'-'));
            self.digits();
        }
    }

    #[inline(always)]
    fn digits(&mut self) {
        let start = self.at;
        while self.peek().is_ascii_digit() {
            self.at += 1;
        }
        self.require(self.at > start);
    }
}

/// Reports whether a digest occurs twice. It may reorder the digests.
fn has_repeats(digests: &mut [Digest]) -> bool {
    const FEW: usize = 32; // for which to compare all pairs is quicker than a sort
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
