//! Safe wrappers for the host functions that this guest uses.

use crate::json::{quote, Json};

#[link(wasm_import_module = "mcprt.v1")]
extern "C" {
    fn read_message(ptr: *mut u8);
    #[link_name = "call_tool"]
    fn send_call(ptr: *const u8, len: usize) -> usize;
    fn log(ptr: *const u8, len: usize) -> usize;
    fn output_json(ptr: *const u8, len: usize) -> usize;
    fn output_error(ptr: *const u8, len: usize) -> usize;
    fn output_result(ptr: *const u8, len: usize) -> usize;
}

/// A failure, whose kind decides mcprt's exit code.
pub struct Error {
    kind: String,
    message: String,
}

impl Error {
    pub fn new(kind: &str, message: &str) -> Self {
        Error {
            kind: kind.into(),
            message: message.into(),
        }
    }
}

/// Takes the message that the host holds. `len` must be the length that the host gave.
pub fn receive(len: usize) -> String {
    let mut message = vec![0; len];
    unsafe { read_message(message.as_mut_ptr()) };
    String::from_utf8_lossy(&message).into_owned()
}

/// Calls a tool of the integration's own server, and returns the MCP result as JSON.
pub fn call_tool(tool: &str, arguments: &str) -> Result<String, Error> {
    let request = format!(r#"{{"tool":{},"arguments":{arguments}}}"#, quote(tool));
    let reply = receive(unsafe { send_call(request.as_ptr(), request.len()) });
    let reply = Json::new(&reply);
    let error = reply.get("error");
    match error.get("kind").string() {
        Some(kind) => Err(Error {
            kind,
            message: error.get("message").string().unwrap_or_default(),
        }),
        None => Ok(reply.get("result").raw().into()),
    }
}

pub fn answer(json: &str) {
    unsafe { output_json(json.as_ptr(), json.len()) };
}

/// Gives the MCP result behind the answer, which `--json` prints.
pub fn attach_result(json: &str) {
    unsafe { output_result(json.as_ptr(), json.len()) };
}

pub fn fail(error: &Error) {
    let json = format!(
        r#"{{"kind":{},"message":{}}}"#,
        quote(&error.kind),
        quote(&error.message)
    );
    unsafe { output_error(json.as_ptr(), json.len()) };
}

/// Puts a panic's message and place in the call's error, since this target has no stderr.
/// It logs them too, which is all that a guest can do while it initializes.
pub fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let text = panic.to_string();
        unsafe { log(text.as_ptr(), text.len()) };
        fail(&Error::new("guest_fault", &text));
    }));
}
