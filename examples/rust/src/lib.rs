//! An mcprt guest on the native ABI, for a server that has a `read_text_file` tool.

mod host;
mod json;

use host::Error;
use json::{quote, Json};

/// Runs before any request. Every call starts from the state that this leaves.
#[no_mangle]
pub extern "C" fn _initialize() {
    host::report_panics();
    // The host reuses an instance only if a call did not grow its memory, so grow the heap now.
    std::hint::black_box(Vec::<u8>::with_capacity(256 << 10));
}

/// Serves one request.
#[no_mangle]
pub extern "C" fn handle(request_len: usize) {
    let request = host::receive(request_len);
    match serve(Json::new(&request)) {
        Ok(json) => host::answer(&json),
        Err(error) => host::fail(&error),
    }
}

fn serve(request: Json) -> Result<String, Error> {
    let arguments = request.get("arguments");
    match request.get("type").string().as_deref() {
        Some("describe") => Ok(include_str!("manifest.json").into()),
        Some("call") => match request.get("tool").string().as_deref() {
            Some("hello") => hello(arguments),
            Some("first_line") => first_line(arguments),
            _ => Err(Error::new("not_found", "no such operation")),
        },
        _ => Err(Error::new("guest_fault", "unknown type of request")),
    }
}

fn hello(arguments: Json) -> Result<String, Error> {
    let greeting = format!("Hello, {}!", required(arguments, "name")?);
    Ok(format!(r#"{{"greeting":{}}}"#, quote(&greeting)))
}

fn first_line(arguments: Json) -> Result<String, Error> {
    let path = quote(&required(arguments, "path")?);
    let result = host::call_tool("read_text_file", &format!(r#"{{"path":{path},"head":1}}"#))?;

    // A tool that ran and failed is a result, not an error of the host's.
    let result = Json::new(&result);
    let text = result.get("content").first().get("text").string();
    if result.get("isError").raw() == "true" {
        host::attach_result(result.raw());
        return Err(Error::new(
            "tool_error",
            text.as_deref().unwrap_or("read_text_file failed"),
        ));
    }
    let line = text.ok_or_else(|| Error::new("tool_error", "read_text_file returned no text"))?;
    Ok(format!(r#"{{"line":{}}}"#, quote(&line)))
}

/// Returns a string argument. A caller can skip the schema's check, so this checks again.
fn required(arguments: Json, key: &str) -> Result<String, Error> {
    let value = arguments.get(key).string();
    value.ok_or_else(|| Error::new("invalid_arguments", &format!("{key} must be a string")))
}
