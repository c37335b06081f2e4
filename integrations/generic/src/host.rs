//! The host's functions.

use crate::json;
use alloc::vec::Vec;

mod imports {
    #[link(wasm_import_module = "mcprt.v1")]
    unsafe extern "C" {
        pub fn read_message(into: *mut u8);
        pub safe fn call_tool(message: *const u8, len: usize) -> usize;
        pub safe fn list_tools(message: *const u8, len: usize) -> usize;
        pub safe fn read_resource(message: *const u8, len: usize) -> usize;
        pub safe fn wait(message: *const u8, len: usize) -> usize;
        #[link_name = "log"]
        pub safe fn log_line(message: *const u8, len: usize) -> usize;
        pub safe fn output_json(message: *const u8, len: usize) -> usize;
        pub safe fn output_text(message: *const u8, len: usize) -> usize;
        pub safe fn output_note(message: *const u8, len: usize) -> usize;
        pub safe fn output_result(message: *const u8, len: usize) -> usize;
        pub safe fn output_error(message: *const u8, len: usize) -> usize;
    }
}

/// Takes the message that the host holds, which has `len` bytes.
pub fn read_message(len: usize) -> Vec<u8> {
    let mut message = Vec::with_capacity(len);
    // SAFETY: the host writes exactly the len bytes that it has announced.
    unsafe {
        imports::read_message(message.as_mut_ptr());
        message.set_len(len);
    }
    message
}

/// The host's reply: `{"result":…}` or `{"error":…}`, with no white space of its own.
pub struct Reply(Vec<u8>);

impl Reply {
    /// Returns the result, which it finds without a scan.
    pub fn result(&mut self) -> Option<&mut [u8]> {
        const START: &[u8] = br#"{"result":"#;
        let end = self.0.len() - 1;
        self.0.starts_with(START).then(|| &mut self.0[START.len()..end])
    }

    pub fn error(&self) -> &[u8] {
        json::get(&self.0, "error")
    }
}

pub fn call_tool(request: &[u8]) -> Reply {
    Reply(read_message(imports::call_tool(request.as_ptr(), request.len())))
}

pub fn read_resource(request: &[u8]) -> Reply {
    Reply(read_message(imports::read_resource(request.as_ptr(), request.len())))
}

pub fn list_tools() -> Reply {
    Reply(read_message(imports::list_tools(core::ptr::null(), 0)))
}

pub fn wait(request: &[u8]) {
    imports::wait(request.as_ptr(), request.len());
}

pub fn log(line: &[u8]) {
    imports::log_line(line.as_ptr(), line.len());
}

pub fn output_json(value: &[u8]) {
    imports::output_json(value.as_ptr(), value.len());
}

pub fn output_text(value: &[u8]) {
    imports::output_text(value.as_ptr(), value.len());
}

pub fn output_note(note: &[u8]) {
    imports::output_note(note.as_ptr(), note.len());
}

pub fn output_result(result: &[u8]) {
    imports::output_result(result.as_ptr(), result.len());
}

pub fn output_error(report: &[u8]) {
    imports::output_error(report.as_ptr(), report.len());
}
