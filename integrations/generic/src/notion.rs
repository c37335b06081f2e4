//! Repeats a read that Notion turned away with a rate limit. The operations in
//! ../notion follow the same rules for their own calls.

use crate::host::{self, Reply};
use crate::json::{self, Writer};

const MOST_RETRIES: usize = 3;
const MOST_WAITING_MS: usize = 30_000; // in all, for one call
const DEFAULT_WAIT_MS: usize = 1000;

/// Returns the reply to the last try. A read that asks for a longer wait than is left keeps its error.
pub fn retry(request: &[u8], mut reply: Reply) -> Reply {
    let mut waited = 0;
    for _ in 0..MOST_RETRIES {
        let Some(wait) = reply.result().and_then(|result| rate_limit(result)) else {
            break;
        };
        waited += wait;
        if waited > MOST_WAITING_MS || !is_read(json::get(request, "tool")) {
            break;
        }
        host::log(&Writer::default().bytes(b"rate-limited; waiting ").number(wait).bytes(b" ms").0);
        host::wait(&Writer::default().bytes(br#"{"ids":[],"timeout_ms":"#).number(wait).bytes(b"}").0);
        reply = host::call_tool(request);
    }
    reply
}

/// Returns the milliseconds to wait, if a result is Notion's rate limit.
fn rate_limit(result: &[u8]) -> Option<usize> {
    if json::get(result, "isError") != b"true" {
        return None;
    }
    let detail = json::get(json::get(result, "structuredContent"), "error");
    json::is_text(json::get(detail, "code"), "rate_limited")
        .then(|| milliseconds(json::get(detail, "retry_after_seconds")).unwrap_or(DEFAULT_WAIT_MS))
}

/// Reads a JSON number of seconds, up to an hour. The library's parser would double the module's size.
fn milliseconds(seconds: &[u8]) -> Option<usize> {
    let digits = |text: &[u8]| text.iter().filter(|byte| byte.is_ascii_digit()).fold(0.0, |n, digit| n * 10.0 + f64::from(digit - b'0'));
    match seconds.first()? {
        b'-' => return Some(0),
        b'0'..=b'9' => {}
        _ => return None,
    }
    let (mantissa, exponent) = seconds.split_at(seconds.iter().position(|byte| byte | 0x20 == b'e').unwrap_or(seconds.len()));
    let decimals = mantissa.iter().rev().position(|byte| *byte == b'.').unwrap_or(0);
    let exponent = if exponent.contains(&b'-') { -digits(exponent) } else { digits(exponent) };
    let scale = (exponent + 3.0 - decimals as f64).clamp(-400.0, 400.0) as i32;
    let scaled = (0..scale.abs()).fold(digits(mantissa), |n, _| if scale < 0 { n / 10.0 } else { n * 10.0 });
    Some((scaled as usize).min(3_600_000))
}

/// Reports whether a tool is safe to repeat. A write may have got part of the way before it met the limit.
fn is_read(quoted_name: &[u8]) -> bool {
    if json::is_text(quoted_name, "notion-search") || json::is_text(quoted_name, "notion-fetch") {
        return true;
    }
    let name = json::text(quoted_name);
    host::list_tools().result().is_some_and(|listing| {
        json::elements(json::get(listing, "tools"))
            .find(|tool| json::text(json::get(tool, "name")) == name)
            .is_some_and(|tool| json::get(json::get(tool, "annotations"), "readOnlyHint") == b"true")
    })
}
