//! Sorts a tool's content, or a resource's, into texts and the rest.

use crate::json::{self, Items, Writer};
use alloc::vec::Vec;
use core::ops::Range;

/// A place in the MCP result.
pub type Span = Range<usize>;

/// Returns where a part of the result lies in it.
pub fn span_of(part: &[u8], result: &[u8]) -> Span {
    let start = part.as_ptr() as usize - result.as_ptr() as usize;
    start..start + part.len()
}

#[derive(Default)]
pub struct Blocks {
    /// The texts of text blocks and of resources, in order.
    pub texts: Vec<Span>,
    /// The URIs of the resources among the texts.
    resources: Tally,
    /// The type of each other block, with any URI.
    others: Tally,
}

/// The members of a block that matter. Of a repeated member, the last counts.
#[derive(Default)]
struct Fields<'a> {
    kind: &'a [u8],
    uri: &'a [u8],
    text: &'a [u8],
    resource: &'a [u8],
}

/// Takes the next value, and returns its fields. A value that is no object has none.
#[inline(never)]
fn take_fields<'a>(items: &mut Items<'a>) -> Fields<'a> {
    let mut fields = Fields::default();
    if !items.step(b'{') {
        items.next();
        return fields;
    }
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        if json::is_text(key, "type") {
            fields.kind = value;
        } else if json::is_text(key, "text") {
            fields.text = value;
        } else if json::is_text(key, "uri") {
            fields.uri = value;
        } else if json::is_text(key, "resource") {
            fields.resource = value;
        }
    }
    items.step(b'}');
    fields
}

impl Blocks {
    /// Takes the next value in the result, and sorts it if it is an array. It also returns where the value lies.
    #[inline(never)]
    pub fn take(items: &mut Items, result: &[u8]) -> (Blocks, Span) {
        let mut blocks = Blocks::default();
        items.peek();
        let start = span_of(items.rest, result).start;
        let is_array = items.step(b'[');
        if !is_array {
            items.next();
        }
        while is_array && !items.step(b']') {
            let mut fields = take_fields(items);
            let kind = json::text(fields.kind);
            if kind == b"resource" {
                fields = take_fields(&mut Items { rest: fields.resource });
            }
            let uri = json::text(fields.uri);
            // A resource's contents have no type.
            if json::is_string(fields.text) && matches!(&kind[..], b"text" | b"resource" | b"") {
                blocks.texts.push(span_of(&fields.text[1..fields.text.len() - 1], result));
                if !uri.is_empty() {
                    blocks.resources.add(&uri);
                }
            } else {
                let mut name = Writer::default();
                name.bytes(if kind.is_empty() { b"binary" } else { &kind }).bytes(b" ").bytes(&uri);
                // SAFETY: the host sends only UTF-8, and unescaping keeps it so.
                blocks.others.add(unsafe { str::from_utf8_unchecked(&name.0) }.trim().as_bytes());
            }
        }
        (blocks, start..span_of(items.rest, result).start)
    }

    /// Unescapes the texts where they lie. Their blocks are then no longer valid JSON.
    pub fn unescape(&mut self, result: &mut [u8]) {
        for text in &mut self.texts {
            text.end = text.start + json::unescape(&mut result[text.clone()]);
        }
    }

    pub fn has_others(&self) -> bool {
        self.others.count > 0
    }

    /// Joins the texts with line breaks, where the first of them lies, and returns that place.
    /// There is room, since each text had quotes around it. The other texts are overwritten.
    #[inline(never)]
    pub fn join(&self, result: &mut [u8]) -> Span {
        let mut joined = self.texts.first().cloned().unwrap_or_default();
        for text in self.texts.iter().skip(1) {
            result[joined.end] = b'\n';
            result.copy_within(text.clone(), joined.end + 1);
            joined.end += 1 + text.len();
        }
        joined
    }

    /// Returns a note on the blocks that are not text, if there are any. The hint ends the note.
    #[inline(never)]
    pub fn mention_others(&self, hint: &[u8]) -> Option<Writer> {
        self.has_others().then(|| {
            let mut note = Writer::default();
            let noun: &[u8] = if self.others.count == 1 { b" more block: " } else { b" more blocks: " };
            note.bytes(b"(the result has ").number(self.others.count).bytes(noun).bytes(&self.others.list.0).bytes(hint);
            note
        })
    }

    /// Returns a note if the text runs several resources together.
    #[inline(never)]
    pub fn mention_resources(&self, hint: &[u8]) -> Option<Writer> {
        (self.resources.count > 1).then(|| {
            let mut note = Writer::default();
            note.bytes(b"(the text joins ").number(self.resources.count).bytes(b" resources: ");
            note.bytes(&self.resources.list.0).bytes(hint);
            note
        })
    }
}

/// Counts blocks, and lists the first of their distinct names.
#[derive(Default)]
struct Tally {
    count: usize,
    list: Writer,
    /// Where each name lies in the list.
    names: Vec<Span>,
}

impl Tally {
    #[inline(never)]
    fn add(&mut self, whole_name: &[u8]) {
        const MOST_NAMES: usize = 20;
        const LONGEST_NAME: usize = 200; // a URI may hold a whole file
        const ELLIPSIS: &[u8] = "…".as_bytes();
        self.count += 1;
        let mut name = Writer::default();
        if whole_name.len() > LONGEST_NAME {
            let is_within_character = |at: &usize| whole_name[*at] & 0xC0 == 0x80;
            let end = (0..=LONGEST_NAME).rev().find(|at| !is_within_character(at)).unwrap_or(0);
            name.bytes(&whole_name[..end]).bytes(ELLIPSIS);
        } else {
            name.bytes(whole_name);
        }
        if self.names.len() > MOST_NAMES || self.names.iter().any(|listed| self.list.0[listed.clone()] == name.0) {
            return;
        }
        if !self.names.is_empty() {
            self.list.bytes(b", ");
        }
        let start = self.list.0.len();
        self.list.bytes(if self.names.len() == MOST_NAMES { ELLIPSIS } else { &name.0 });
        self.names.push(start..self.list.0.len());
    }
}
