//! Takes JSON apart without checking it, since the host sends only valid JSON. An absent value is an empty slice.

use crate::scan;
use alloc::vec::Vec;

pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\t' | b'\r')
}

pub fn trim(mut text: &[u8]) -> &[u8] {
    while let [first, rest @ ..] = text
        && is_space(*first)
    {
        text = rest;
    }
    while let [rest @ .., last] = text
        && is_space(*last)
    {
        text = rest;
    }
    text
}

/// A place in an array or an object. It yields an array's values, or an object's keys and
/// values in turn. To enter a value, in place of taking it, spares a pass over the value.
pub struct Items<'a> {
    pub rest: &'a [u8],
}

fn separates(byte: &u8) -> bool {
    is_space(*byte) || matches!(byte, b',' | b':')
}

impl Items<'_> {
    /// Goes to the next item or closing bracket, and returns its first byte.
    #[inline(never)]
    pub fn peek(&mut self) -> Option<u8> {
        self.rest = &self.rest[self.rest.iter().position(|byte| !separates(byte))?..];
        Some(self.rest[0])
    }

    /// Steps over the next byte if it is this bracket: into a value, or out of one.
    pub fn step(&mut self, bracket: u8) -> bool {
        let is_next = self.peek() == Some(bracket);
        self.rest = &self.rest[usize::from(is_next)..];
        is_next
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = &'a [u8];

    #[inline(never)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let end = match self.peek()? {
            b']' | b'}' => return None,
            b'"' | b'[' | b'{' => scan::nested_end(self.rest, 0),
            _ => self.rest.iter().position(|byte| separates(byte) || matches!(byte, b']' | b'}'))?,
        };
        let item;
        (item, self.rest) = self.rest.split_at(end);
        Some(item)
    }
}

fn items(value: &[u8], bracket: u8) -> Items<'_> {
    let mut items = Items { rest: value };
    if items.step(bracket) { items } else { Items { rest: &[] } }
}

/// Returns the values in an array. Any other value has none.
pub fn elements(array: &[u8]) -> Items<'_> {
    items(array, b'[')
}

/// Returns the keys, still quoted, and the values of an object. Any other value has none.
pub fn members(object: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut all = items(object, b'{');
    core::iter::from_fn(move || Some((all.next()?, all.next()?)))
}

/// Returns the value of an object's first member with that name.
#[inline(never)]
pub fn get<'a>(object: &'a [u8], name: &str) -> &'a [u8] {
    members(object).find(|(key, _)| is_text(key, name)).map_or(&[], |(_, value)| value)
}

pub fn is_string(value: &[u8]) -> bool {
    value.first() == Some(&b'"')
}

/// Reports whether a value is a string with that content, however it is escaped.
#[inline(never)]
pub fn is_text(value: &[u8], wanted: &str) -> bool {
    const LONGEST_ESCAPE: usize = r"\u0000".len();
    match value {
        [b'"', inside @ .., b'"'] if inside.len() == wanted.len() => inside == wanted.as_bytes(),
        _ => value.len() <= wanted.len() * LONGEST_ESCAPE + 2 && value.contains(&b'\\') && text(value) == wanted.as_bytes(),
    }
}

/// Returns a string's content. Any other value has none.
#[inline(never)]
pub fn text(value: &[u8]) -> Vec<u8> {
    let [b'"', inside @ .., b'"'] = value else {
        return Vec::new();
    };
    let mut content = inside.to_vec();
    let len = unescape(&mut content);
    content.truncate(len);
    content
}

/// Returns the byte that a letter after a backslash stands for, unless that is `u`.
#[inline(always)]
pub fn short_escape(letter: u8) -> Option<u8> {
    match letter {
        b'"' | b'\\' | b'/' => Some(letter),
        b'n' => Some(b'\n'),
        b't' => Some(b'\t'),
        b'r' => Some(b'\r'),
        b'b' => Some(0x08),
        b'f' => Some(0x0C),
        _ => None,
    }
}

/// Reads the `\uXXXX` at `at`, if there is one.
#[inline(never)]
pub fn hex_escape(text: &[u8], at: usize) -> Option<u32> {
    let [b'\\', b'u', digits @ ..] = text.get(at..at + 6)? else {
        return None;
    };
    digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)?))
}

/// Undoes the escapes of a string's inside, in place, and returns its new length. Half of a
/// surrogate pair becomes U+FFFD.
#[inline(never)]
pub fn unescape(text: &mut [u8]) -> usize {
    let (mut from, mut to) = (0, 0);
    loop {
        (from, to) = scan::move_back(text, from, to);
        let plain = scan::next_special(text, from) - from;
        text.copy_within(from..from + plain, to);
        (from, to) = (from + plain, to + plain);
        if from == text.len() {
            return to;
        }
        if text[from] == b'"' {
            text[to] = b'"'; // move_back has dropped its backslash
            (from, to) = (from + 1, to + 1);
            continue;
        }
        if let Some(byte) = short_escape(text[from + 1]) {
            text[to] = byte;
            (from, to) = (from + 2, to + 1);
            continue;
        }
        let mut code = hex_escape(text, from).unwrap();
        from += 6;
        if let (0xD800..0xDC00, Some(low @ 0xDC00..0xE000)) = (code, hex_escape(text, from)) {
            code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
            from += 6;
        }
        to += char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER).encode_utf8(&mut text[to..]).len();
    }
}

/// Text that is being written.
#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    #[inline(never)]
    pub fn bytes(&mut self, more: &[u8]) -> &mut Self {
        self.0.extend_from_slice(more);
        self
    }

    #[inline(never)]
    pub fn number(&mut self, number: usize) -> &mut Self {
        if number >= 10 {
            self.number(number / 10);
        }
        self.bytes(&[b'0' + (number % 10) as u8])
    }

    /// Writes text as a JSON string.
    #[inline(never)]
    pub fn quoted(&mut self, mut text: &[u8]) -> &mut Self {
        const HEX: &[u8; 16] = b"0123456789abcdef";
        self.bytes(b"\"");
        loop {
            let (plain, rest) = text.split_at(scan::next_special(text, 0));
            self.bytes(plain);
            match rest.first() {
                None => return self.bytes(b"\""),
                Some(b'\n') => self.bytes(br"\n"),
                Some(&byte @ (b'"' | b'\\')) => self.bytes(&[b'\\', byte]),
                Some(&byte) => self.bytes(br"\u00").bytes(&[HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 0xF)]]),
            };
            text = &rest[1..];
        }
    }
}
