//! Finds the value in an MCP result, and says what that value leaves out.

use crate::blocks::{Blocks, Span, span_of};
use crate::check::{self, Digest, Sought};
use crate::json::{self, Items, Writer};
use crate::{host, scan};
use alloc::vec::Vec;

/// These end a note about a result and about a failure. They are the guest SDK's own words.
const WHOLE_RESULT: &[u8] = b"; for the whole result, use --json, or {raw: true} in a script)";
const WHOLE_FAILURE: &[u8] = b"; for the whole result, call the tool directly with --json)";

/// Answers with a tool's result. Its value is the structured content; else a sole text that
/// holds a JSON object or array; else the texts, in order; else the array of blocks.
pub fn answer_call(result: &mut [u8]) {
    let (mut failed, mut structured) = (false, None);
    let (mut blocks, mut content) = (Blocks::default(), 0..result.len()); // a result of an unknown shape is its own value
    let mut items = Items { rest: result };
    items.step(b'{');
    while let Some(key) = items.next() {
        if json::is_text(key, "content") {
            (blocks, content) = Blocks::take(&mut items, result);
            continue;
        }
        let value = items.next().unwrap_or_default();
        if json::is_text(key, "structuredContent") && value != b"null" {
            structured = Some(span_of(value, result));
        } else if json::is_text(key, "isError") {
            failed = value == b"true";
        }
    }
    blocks.unescape(result);
    if failed {
        return report_failure(result, &blocks, structured);
    }
    if let Some(structured) = structured {
        host::output_json(&result[structured.clone()]);
        note_new_texts(result, &blocks, &result[structured]);
        return note(blocks.mention_others(WHOLE_RESULT));
    }
    match &blocks.texts[..] {
        [] if result[content.clone()] == *b"null" => return host::output_json(b"[]"),
        [] => return host::output_json(&result[content]),
        [sole] if check::is_decodable(json::trim(&result[sole.clone()])) => host::output_json(json::trim(&result[sole.clone()])),
        _ => output_texts(result, &blocks),
    }
    note(blocks.mention_resources(WHOLE_RESULT));
    note(blocks.mention_others(WHOLE_RESULT));
}

/// Answers with a resource. Its value is its text, never decoded; or, if any part is
/// binary, the array of its contents.
pub fn answer_read(result: &mut [u8]) {
    let contents = json::get(result, "contents");
    if contents.is_empty() {
        return host::output_text(b"");
    }
    let (mut blocks, _) = Blocks::take(&mut Items { rest: contents }, result);
    if blocks.has_others() {
        return host::output_json(contents);
    }
    blocks.unescape(result);
    output_texts(result, &blocks);
    note(blocks.mention_resources(WHOLE_RESULT));
}

fn output_texts(result: &mut [u8], blocks: &Blocks) {
    let joined = blocks.join(result);
    host::output_text(&result[joined]);
}

#[inline(never)]
fn note(note: Option<Writer>) {
    if let Some(note) = note {
        host::output_note(&note.0);
    }
}

/// Returns the digests of a text as a string, and as JSON. A text may repeat a value in either way.
#[inline(never)]
fn digests_of(text: &[u8]) -> [Digest; 2] {
    let as_string = check::string_digest(text);
    [as_string, check::digest(text).unwrap_or(as_string)]
}

/// Makes a note of each text that repeats no part of the structured content.
fn note_new_texts(result: &[u8], blocks: &Blocks, structured: &[u8]) {
    let (mut candidates, mut digests) = (Vec::new(), Vec::new());
    for place in &blocks.texts {
        let text = &result[place.clone()];
        if !scan::equal(text, structured) && !json::trim(text).is_empty() {
            candidates.push(place.clone());
            for digest in digests_of(text) {
                digests.push(digest);
            }
        }
    }
    if candidates.is_empty() {
        return;
    }
    let sought = Sought::search(digests.clone(), structured);
    for (i, place) in candidates.iter().enumerate() {
        if !sought.was_found(digests[2 * i]) && !sought.was_found(digests[2 * i + 1]) {
            host::output_note(&result[place.clone()]);
        }
    }
}

/// Reports a failed result's text, and mentions each thing that the text leaves out.
fn report_failure(result: &mut [u8], blocks: &Blocks, structured: Option<Span>) {
    const MOST_QUOTED: usize = 2000; // a model reads the structured content itself as well
    let says_more = structured.clone().filter(|place| !texts_say_all(result, blocks, &result[place.clone()]));
    let text = blocks.join(result);
    let others = blocks.mention_others(WHOLE_FAILURE);
    let (mut message, mut mention) = (Writer::default(), Writer::default());
    match (text.is_empty(), structured) {
        (true, None) => {
            message.bytes(b"the tool reported failure");
            if let Some(others) = others {
                message.bytes(b" ").bytes(&others.0);
            }
            return report(&message.0, b"");
        }
        (true, Some(structured)) => message.bytes(&result[structured]),
        (false, _) => message.bytes(&result[text.clone()]),
    };
    match says_more.filter(|_| !text.is_empty()) {
        Some(structured) if structured.len() > MOST_QUOTED => {
            mention.bytes(b"\n(the result has ").number(structured.len()).bytes(b" bytes of structured content").bytes(WHOLE_FAILURE);
        }
        Some(structured) => {
            mention.bytes(b"\n(the result has structured content: ");
            for line in result[structured].split(|byte| matches!(byte, b'\n' | b'\r')) {
                mention.bytes(line); // JSON has line breaks only between its tokens
            }
            mention.bytes(b")");
        }
        None => {}
    }
    if let Some(others) = others {
        mention.bytes(b"\n").bytes(&others.0);
    }
    report(&message.bytes(&mention.0).0, &mention.0);
}

#[inline(never)]
fn report(message: &[u8], mention: &[u8]) {
    let mut report = Writer::default();
    report.bytes(br#"{"kind":"tool_error","message":"#).quoted(message).bytes(br#","mention":"#).quoted(mention).bytes(b"}");
    host::output_error(&report.0);
}

/// Reports whether structured content says no more than the texts: it is empty, or equals a
/// text, or only wraps a text as `{"error": "…"}` does.
fn texts_say_all(result: &[u8], blocks: &Blocks, structured: &[u8]) -> bool {
    let mut members = json::members(structured);
    let wrapped = match (members.next(), members.next()) {
        (None, _) if structured.starts_with(b"{") => return true,
        (Some((_, value)), None) if json::is_string(value) => check::digest(value),
        _ => None,
    };
    let whole = check::digest(structured);
    blocks.texts.iter().any(|place| digests_of(&result[place.clone()]).iter().any(|digest| [whole, wrapped].contains(&Some(*digest))))
}
